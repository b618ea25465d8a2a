"""Matches the parameters that layers declare with the config's entries for them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from oarlock.errors import out_of_range, suggest
from oarlock.graph.node import Node
from oarlock.graph.wiring import layer_error
from oarlock.layers.base import LayerError, ParameterSpec
from oarlock.proto import ModelConfig, ParameterConfig
from oarlock.proto.source import Source

_RANGES = {
    "learning_rate": (0, math.inf),
    "momentum": (0, 1),
    "decay_rate": (0, math.inf),
    "gradient_clipping_threshold": (0, math.inf),
    "initial_mean": (-1e30, 1e30),
    "initial_std": (0, 1e30),
    "initial_strategy": (0, 2),
}


class ParameterSettings(NamedTuple):
    spec: ParameterSpec
    layer: str  # the first that uses it
    config: ParameterConfig  # empty if the model has no entry for it
    is_shared: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.spec.shape)


def collect_parameters(
    nodes: Iterable[Node], model: ModelConfig, source: Source
) -> dict[str, ParameterSettings]:
    found: dict[str, ParameterSettings] = {}
    for node in nodes:
        for spec in node.layer.parameters:
            if spec.name in found:
                found[spec.name] = found[spec.name]._replace(is_shared=True)
            first = found.setdefault(
                spec.name, ParameterSettings(spec, node.name, ParameterConfig())
            )
            if first.spec.shape != spec.shape:
                problem = (
                    f"it needs {spec.name!r} to be {list(spec.shape)}, but {first.layer!r} shares "
                    f"it as {list(first.spec.shape)}. Give one of them another parameter name."
                )
                raise layer_error(source, model, node.index, LayerError(problem))
    for index, entry in enumerate(model.parameters):
        if fault := _fault(entry, found):
            key, problem = fault
            path = ("model", "parameters", index, key)
            raise source.error(path, f"parameter {entry.name!r}: {problem}")
        found[entry.name] = found[entry.name]._replace(config=entry)
    return found


def _fault(entry: ParameterConfig, found: dict[str, ParameterSettings]) -> tuple[str, str] | None:
    """The field at fault, and what is wrong with it."""
    if entry.name not in found:
        return "name", f"no layer has it. {suggest(entry.name, found)}"
    known = found[entry.name]
    if known.config.name:
        return "name", "it is listed twice. Merge the two entries."
    for key, size in (("size", entry.size), ("dims", math.prod(entry.dims) if entry.dims else 0)):
        if size not in (0, known.size):
            return key, (
                f"{key} says {size} values, but layer {known.layer!r} needs {known.size}, as "
                f"{list(known.spec.shape)}. Correct it or leave it out."
            )
    for key, limits in _RANGES.items():
        if problem := out_of_range(key, getattr(entry, key), *limits):
            return key, problem
    if entry.is_sparse:
        return "is_sparse", "this version does not support is_sparse."
    return None
