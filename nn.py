"""Build a network in Python: a function for each layer type, with its fields as keywords.

Given inputs, such a function returns a Value. Given none, it returns a Layer to call later.
"""

from oarlock.api.builder.functions import function_for as __getattr__  # noqa: F401
from oarlock.api.builder.functions import function_names as _function_names
from oarlock.api.builder.values import Layer, Sequential, Value, create_parameter
from oarlock.api.loading import build
from oarlock.proto.initializer_specs import Constant, Initializer, Normal, Uniform

__all__ = [
    "Constant",
    "Initializer",
    "Layer",
    "Normal",
    "Sequential",
    "Uniform",
    "Value",
    "build",
    "create_parameter",
]


def __dir__() -> list[str]:
    return sorted({*__all__, *_function_names()})
