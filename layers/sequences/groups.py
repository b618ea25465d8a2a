"""The three layers that mark out a recurrent group: its inputs, its memories and its end.

They only describe it. Lowering makes one Scan of them and of the layers between them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, require_size
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.steps import is_nested
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def _as_held(spec: Spec) -> Spec:
    """A value, without what a data layer says of how it is fed."""
    return Spec(spec.shape, spec.ids, grid=spec.grid)


class _Marker(Layer):
    def forward(self, call: Call) -> None:
        raise NotImplementedError("a Scan runs in its place")

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("a Scan runs in its place")


@register
class EachStep(_Marker):
    """One step of a sequence at a time, for the layers of a recurrent_group to read.

    Within the group it has one row for each sequence. With `trans_type: seq` the input is nested,
    and each step is a whole sub-sequence.
    """

    type_names = ("each_step",)
    fields = ("trans_type", "within", "size")
    input_kinds = (Kind.STEPS,)
    example = "{name: step, type: each_step, inputs: x}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        self.output = _as_held(inputs[0].spec)
        self.reads = [self.output]
        self.reads_nested = is_nested(config)
        self.output_kind = Kind.STEPS if self.reads_nested else Kind.ONE_EACH


@register
class Memory(_Marker):
    """The value that the layer `of` had at the step before, within a recurrent_group.

    At the first step it is its input, which has one row for each sequence or is a `parameter`.
    With no input it is zeros of the given size, or with `ids: true` the initial_id. With
    `sequence: true` it holds a whole sequence for each of the batch, and starts as its input.
    """

    type_names = ("memory",)
    fields = ("of", "within", "size", "ids", "initial_id", "sequence")
    input_counts = (0, 1)
    example = "{name: before, type: memory, of: h, size: 64}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        self.of = config.of
        self.initial_id = config.initial_id
        self.output_kind = Kind.STEPS if config.sequence else Kind.ONE_EACH
        self.reads = [_as_held(each.spec) for each in inputs]
        if inputs:
            self.output = self.reads[0]
        elif config.sequence:
            raise LayerError("a memory of sequences needs an input to start as.", "sequence")
        else:
            self.output = Spec((require_size(config, "that of the layer `of`"),), config.ids)
        if self.initial_id >= (self.output.size if self.output.ids and not inputs else 1):
            problem = "initial_id is for a memory of ids with no input, and is below its size."
            raise LayerError(problem, "initial_id")

    def kind_of(self, position: int) -> Kind:
        return self.output_kind

    def carry_obstacle(self) -> str | None:
        return "has an initial state of its own" if self.reads or self.output.ids else None


@register
class RecurrentGroup(_Marker):
    """Runs the layers before it once for each step, and gives their values as sequences.

    The step is every layer that depends on an each_step or a memory, and leads here. It may also
    read layers from outside: a row for each sequence, or whole sequences to attend to. Those are
    computed once. The output is the first input at every step, and `name:LAYER` is a further one.
    """

    type_names = ("recurrent_group",)
    fields = ("reversed", "size")
    input_counts = (1, math.inf)
    input_kinds = (Kind.ANY,)
    output_kind = Kind.STEPS
    example = "{type: recurrent_group, inputs: h}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        if len({name for name, _ in inputs}) < len(inputs):
            raise LayerError("it lists an input twice. Remove one.", "inputs")
        self.reversed = config.reversed
        self.reads = [_as_held(each.spec) for each in inputs]
        self.output = self.reads[0]
        self.extras = {name: _as_held(spec) for name, spec in inputs[1:]}

    def carry_obstacle(self) -> str | None:
        return "runs reversed" if self.reversed else None
