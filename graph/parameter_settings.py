"""Matches the parameters that layers declare with the config's entries for them."""

from __future__ import annotations

import copy
import math
from collections.abc import Container, Iterable
from typing import NamedTuple

from oarlock.errors import out_of_range, suggest
from oarlock.graph.node import Node
from oarlock.graph.wiring import layer_error
from oarlock.kernels.weights import WeightUse
from oarlock.layers.base import LayerError, ParameterSpec
from oarlock.proto import ModelConfig, ParameterConfig
from oarlock.proto.source import Source
from oarlock.system.patterns import matching

_RANGES = {
    "learning_rate": (0, math.inf),
    "momentum": (0, 1),
    "adam_epsilon": (0, math.inf),
    "decay_rate": (0, math.inf),
    "decay_rate_l1": (0, math.inf),
    "gradient_clipping_threshold": (0, math.inf),
    "initial_mean": (-1e30, 1e30),
    "initial_std": (0, 1e30),
    "initial_strategy": (0, 2),
}


_INITIALIZERS = ("he", "lecun", "xavier", "orthogonal", "bilinear", "constant")


class ParameterSettings(NamedTuple):
    """A parameter as its layer declares it, with what the config says of it."""

    spec: ParameterSpec
    layer: str  # the first that uses it
    config: ParameterConfig  # empty if the model has no entry for it
    is_shared: bool = False
    uses: frozenset[WeightUse] = frozenset()  # by all its layers

    @property
    def size(self) -> int:
        return math.prod(self.spec.shape)

    @property
    def learns(self) -> bool:
        """Whether it has a gradient."""
        return not (self.config.is_static or self.spec.is_statistic)


def collect_parameters(
    nodes: Iterable[Node], model: ModelConfig, source: Source, repeated: Container[str] = ()
) -> dict[str, ParameterSettings]:
    """Every parameter of these layers by name, with the entries of model.parameters merged in.

    The `repeated` layers run many times in a pass, and so share their parameters with themselves.
    """
    found: dict[str, ParameterSettings] = {}
    places: dict[str, int] = {}
    for node in nodes:
        places[node.name] = node.index
        for spec in node.layer.parameters:
            is_shared = spec.name in found or node.name in repeated
            first = found.get(spec.name) or ParameterSettings(spec, node.name, ParameterConfig())
            found[spec.name] = first._replace(is_shared=is_shared, uses=first.uses | {spec.use})
            if first.spec.shape != spec.shape:
                problem = (
                    f"it needs {spec.name!r} to be {list(spec.shape)}, but {first.layer!r} "
                    f"({source.where(('model', 'layers', places[first.layer]))}) shares it as "
                    f"{list(first.spec.shape)}. Give one of them another parameter name."
                )
                raise layer_error(source, model, node.index, LayerError(problem))
    listed: set[str] = set()
    for index, entry in enumerate(model.parameters):
        names = matching(entry.name, found)
        problems = [_problem(entry, found[name]) for name in names]
        if entry.name in listed:
            problems = [("name", "it is listed twice. Merge the two entries.")]
        elif not names:
            problems = [("name", f"no layer has it. {suggest(entry.name, found)}")]
        for key, problem in filter(None, problems):
            raise source.error(
                ("model", "parameters", index, key), f"parameter {entry.name!r}: {problem}"
            )
        listed.add(entry.name)
        for name in names:
            _merge(entry, found[name])
    return found


def _merge(entry: ParameterConfig, known: ParameterSettings) -> None:
    own = copy.deepcopy(entry)
    spec = known.spec
    if entry.name != spec.name:  # a pattern is not meant to scramble statistics, scales and biases
        if spec.is_statistic:
            for key in ("initializer", "initial_mean", "initial_std"):
                own.ClearField(key)
        elif len(spec.shape) < 2 and entry.initializer != "constant":
            own.ClearField("initializer")
    if own.initializer:
        known.config.ClearField("initial_std")
    known.config.MergeFrom(own)


def _problem(entry: ParameterConfig, known: ParameterSettings) -> tuple[str, str] | None:
    """The field at fault, and what is wrong with it."""
    if entry.initializer not in ("", *_INITIALIZERS):
        hint = suggest(entry.initializer, _INITIALIZERS)
        return "initializer", f"unknown initializer {entry.initializer!r}. {hint}"
    if entry.initializer and entry.HasField("initial_std"):
        return (
            "initial_std",
            f"the initializer {entry.initializer} sets the spread itself. Remove one.",
        )
    if entry.initializer == "orthogonal" and entry.initial_mean:
        return "initial_mean", "orthogonal values have no mean to set. Remove one."
    if entry.initializer == "bilinear" and len(known.spec.shape) != 4:
        return "initializer", "bilinear is for the filters of a convolution. Name those alone."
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
