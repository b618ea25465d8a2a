"""An ensemble within one graph, as in TabM (Gorishniy and others, 2024).

Each sample becomes a sequence with a step for each member. So the layers in between are ordinary
ones, whose weights the members share.

x: [samples, size]   scales: [members, size]   y: [samples * members, size]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from oarlock.errors import DataError
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    as_rows,
    require_numbers,
    weight_name,
)
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, lengths_of, repeated_lengths
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec

_MOST_MEMBERS = 1024


def _member_count(rows: Rows) -> int:
    """The steps of each sequence, which must all be as long. 0 if there are no sequences."""
    lengths = lengths_of(rows)
    if len(lengths) and not 0 < lengths.min() == lengths.max():
        raise DataError(f"{rows.name!r} has sequences of several lengths, so it is no ensemble's.")
    return int(lengths[0]) if len(lengths) else 0


class _Scaled(Layer):
    """The base of the layers that multiply each member's values by scales of its own."""

    fields: ClassVar[tuple[str, ...]] = ("members", "inputs.input_parameter_name", "size")
    output_kind = Kind.STEPS

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if not 1 <= config.members <= _MOST_MEMBERS:
            raise LayerError(f"it needs members, from 1 to {_MOST_MEMBERS:,}.", "members")
        self.members = config.members
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((inputs[0].spec.size,))
        shape = (self.members, self.output.size)
        self.parameters = [ParameterSpec(weight_name(config), shape, 1, 1)]
        self.flops = self.output.size

    def _by_sample(self, call: Call, array: Array) -> Array:
        return array.reshape(len(call.output) // self.members, -1, self.output.size)

    def forward(self, call: Call) -> None:
        x, y = (self._by_sample(call, each) for each in (call.inputs[0], call.output))
        call.kernels.tabular.scale_members(x, call.parameters[0], y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        x, dy = (self._by_sample(call, each) for each in (call.inputs[0], gradients.output))
        if (dscales := gradients.parameters[0]) is not None:
            call.kernels.tabular.scale_members_scale_gradient(x, dy, dscales)
        if (dx := gradients.inputs[0]) is not None:
            scales = call.parameters[0]
            call.kernels.tabular.scale_members_backward(dy, scales, self._by_sample(call, dx))


@register
class Ensemble(_Scaled):
    """Starts an ensemble: a copy of each row for each member, times that member's own scales.

    The copies are the steps of a sequence, so the members share the layers that follow, and still
    learn different things. The scales are [members, size], and start at random. member_mean ends
    the ensemble.
    """

    type_names = ("ensemble",)
    input_kinds = (Kind.ONE_EACH,)
    example = "{type: ensemble, members: 8}"

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        (rows,) = inputs
        if rows.lengths is not None:
            raise DataError(f"{rows.name!r} has sequences, and an ensemble needs plain rows.")
        return rows.total * self.members, repeated_lengths(rows.total, self.members)


@register
class MemberScale(_Scaled):
    """Multiplies each member's values by further scales of its own, within an ensemble.

    Before the last fc, it gives each member a head of its own.
    """

    type_names = ("member_scale",)
    input_kinds = (Kind.STEPS,)
    example = "{type: member_scale, members: 8}"

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        if (count := _member_count(inputs[0])) not in (0, self.members):
            raise DataError(f"{inputs[0].name!r} has {count} members. Set `members: {count}`.")
        return inputs[0].total, lengths_of(inputs[0])

    def plausible_lengths(self, position: int, first: Array) -> Array:
        return repeated_lengths(len(first), self.members)


@register
class MemberMean(Layer):
    """Ends an ensemble: the mean of its members.

    In training, a cost that reads it scores each member alone, and is the mean of those scores.
    Members that were scored together would lean on each other, and be no better than one.
    """

    type_names = ("member_mean",)
    fields = ("size",)
    input_kinds = (Kind.STEPS,)
    output_kind = Kind.ONE_EACH
    example = "{type: member_mean}"
    keeps_signs = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((inputs[0].spec.size,))

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, None]:
        _member_count(inputs[0])
        return len(lengths_of(inputs[0])), None

    def plausible_lengths(self, position: int, first: Array) -> Array:
        return repeated_lengths(len(first), int(first.max(initial=1)))

    def _shares(self, call: Call) -> tuple[Array, tuple[int, int, int]]:
        """Each member's share of each value, and the shape of the input by sample."""
        members = len(call.inputs[0]) // len(call.output)
        shares = call.kernels.host.full((members, self.output.size), 1 / members)
        return call.kernels.upload(shares), (len(call.output), members, self.output.size)

    def forward(self, call: Call) -> None:
        shares, shape = self._shares(call)
        x = call.inputs[0].reshape(shape)
        call.kernels.tabular.scale_members_backward(x, shares, call.output[:, None])

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            shares, shape = self._shares(call)
            call.kernels.tabular.scale_members(gradients.output[:, None], shares, dx.reshape(shape))


class ForEachMember(Layer):
    """Repeats each row for each member of a second input, which it does not read.

    The network puts one before the target and the weight of a cost that scores each member.
    """

    constant_inputs = (1,)

    def __init__(self, spec: Spec, members: Spec) -> None:
        self.reads = [spec, members]
        self.output = spec

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        rows, members = inputs
        if rows.total != (count := len(lengths_of(members))):
            raise DataError(f"{rows.name!r} has {rows.total} rows, and the ensemble has {count}.")
        return members.total, lengths_of(members)

    def forward(self, call: Call) -> None:
        x = as_rows(call.inputs[0])
        y = call.output.reshape(len(x), -1, x.shape[1])
        call.kernels.compute_on(call.kernels.xp.copyto, y, x[:, None])

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            dy = gradients.output.reshape(len(dx), -1, self.output.size)
            call.kernels.matrix.sum_pixels(dy, dx.reshape(len(dx), 1, -1))
