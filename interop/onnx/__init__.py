"""Export to ONNX: an exporter for each layer, and model.py, which puts them together.

Its modules need the `onnx` extra. This file does not.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class OnnxOutput(NamedTuple):
    """One output that an exported model is to have."""

    name: str
    value: str  # of our graph
    about: Mapping[str, Any]  # for the metadata
    means: Sequence[float] = ()  # with the spreads, they give the target's own units
    spreads: Sequence[float] = ()
