"""The operations that lowering makes of a graph, and the keys that name their values."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oarlock.graph.rewrite import Edits
from oarlock.layers.base import Layer
from oarlock.layers.data import Data
from oarlock.values.spec import Spec

OF_MEMBERS = "of members"  # the stage of a cost that scores each member of an ensemble


class Key(NamedTuple):
    """Names a value: a layer's output, or with a stage, another form of it."""

    layer: str
    stage: str = ""


def key_of(value: str) -> Key:
    """The key of `layer` or `layer:extra`."""
    layer, _, extra = value.partition(":")
    return Key(layer, extra)


@dataclass(frozen=True)
class Operation:
    """One layer as it runs: a layer of the graph, a part of one, or a step that lowering adds."""

    owner: str  # the layer of the graph that it is part of
    layer: Layer
    inputs: tuple[Key, ...]
    output: Key
    extras: Mapping[str, Key] = field(default_factory=dict)
    in_place: bool = False
    is_gradient_in_place: bool = False  # the gradient of its first input overwrites that input
    is_bias_cancelled: bool = False  # so that its gradient is zero
    fused_sum: str = ""  # the addto that it does first, whose inputs it has

    @functools.cached_property
    def outputs(self) -> dict[Key, Spec]:
        """The values that it writes, as the buffers hold them."""
        return {self.output: self.stored} | {
            key: self.layer.extras[name] for name, key in self.extras.items()
        }

    def reading(self, inputs: Sequence[Key]) -> Operation:
        return replace(self, inputs=tuple(inputs))

    @functools.cached_property
    def is_data(self) -> bool:
        return isinstance(self.layer, Data)

    @functools.cached_property
    def stored(self) -> Spec:
        """The output as its buffer holds it. Data stays in the order in which it is fed."""
        return self.layer.output.flat if self.is_data else self.layer.output


Operations = Edits[Key, Operation]
