"""Layers that pool, spread or reorder the steps of sequences.

Most are a weighted sum of input rows for each output row, and differ only in the table that says
which. The same table, read the other way, is the gradient.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from oarlock.errors import DataError, suggest
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    LayerError,
    MaybeBiased,
    require_numbers,
    require_size,
    sum_over_inputs,
)
from oarlock.layers.join import copy
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, lengths_of, places, require_same_count
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec

_AVERAGE_POWERS = {"average": 1.0, "sum": 0.0, "squarerootn": 0.5}


class RowTable(NamedTuple):
    """A sparse map of rows: y[targets[j]] += weights[j] * x[sources[j]]."""

    targets: Array
    sources: Array
    weights: Array

    def apply(self, call: Call, x: Array, y: Array) -> None:
        call.kernels.rows.combine(x, y, self.targets, self.sources, self.weights)

    def apply_backward(self, call: Call, dy: Array, dx: Array) -> None:
        call.kernels.rows.combine(dy, dx, self.sources, self.targets, self.weights)


def moves(host: Any, targets: Array, sources: Array) -> RowTable:
    """The table that copies rows as they are."""
    return RowTable(targets, sources, host.ones(len(targets)))


MakeTable: TypeAlias = Callable[[Any, Array], RowTable]  # from NumPy and the lengths


def _as_kernels_read_it(lengths: Array, make: MakeTable, kernels: Kernels) -> RowTable:
    targets, sources, weights = make(kernels.host, lengths)
    return RowTable(targets.astype("int32"), sources.astype("int32"), weights.astype(kernels.dtype))


def table_for(call: Call, position: int, make: MakeTable, per_step: int = 1) -> RowTable:
    """A table that follows the lengths of an input, with at most `per_step` entries for a step."""
    most = per_step * len(call.inputs[position])
    return RowTable(*call.tables(_as_kernels_read_it, position, make, call.kernels, most=most))


class _OverSteps(MaybeBiased):
    input_kinds: ClassVar[tuple[Kind, ...]] = (Kind.STEPS,)

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs, 0)
        self.reads = [source.spec.flat for source in inputs]
        self._set_output(config, Spec((inputs[0].spec.size,)))


class _RowMap(_OverSteps):
    takes_spare_rows = True

    @abstractmethod
    def _table(self, host: Any, lengths: Array) -> RowTable:
        """Where the rows of the first input go, given the lengths of the last."""

    def _unbiased(self, call: Call) -> None:
        table_for(call, -1, self._table).apply(call, call.inputs[0], call.output)

    def _input_gradients(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            table_for(call, -1, self._table).apply_backward(call, gradients.output, dx)


@register
class Average(_RowMap):
    """The mean or the sum of each sequence's steps.

    An empty sequence gives zeros.
    """

    type_names = ("average",)
    fields = ("average_strategy", *MaybeBiased.fields)
    output_kind = Kind.ONE_EACH
    keeps_signs = True
    example = "{type: average, average_strategy: sum}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        if (strategy := config.average_strategy or "average") not in _AVERAGE_POWERS:
            hint = suggest(strategy, _AVERAGE_POWERS)
            raise LayerError(f"unknown average_strategy {strategy!r}. {hint}", "average_strategy")
        self.power = _AVERAGE_POWERS[strategy]

    def _table(self, host: Any, lengths: Array) -> RowTable:
        sequences, _ = places(host, lengths)
        return RowTable(sequences, host.arange(len(sequences)), lengths[sequences] ** -self.power)


@register
class LastStep(_RowMap):
    """The last step of each sequence, or the first.

    An empty sequence gives zeros.
    """

    type_names = ("seqlastins",)
    fields = ("select_first", *MaybeBiased.fields)
    output_kind = Kind.ONE_EACH
    example = "{type: seqlastins}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.first = config.select_first

    def _table(self, host: Any, lengths: Array) -> RowTable:
        filled = host.flatnonzero(lengths)
        picked = lengths.cumsum() - (lengths if self.first else 1)
        return moves(host, filled, picked[filled])


@register
class Maximum(_OverSteps):
    """The maximum over each sequence's steps, column by column.

    Of tied steps, the first gets the gradient. An empty sequence gives zeros.
    """

    type_names = ("max",)
    output_kind = Kind.ONE_EACH
    keeps_signs = True
    example = "{type: max}"
    takes_spare_rows = True

    def _winners(self, call: Call) -> Array:
        return call.scratch("winners", call.output.shape, "int32")

    def _unbiased(self, call: Call) -> None:
        call.kernels.sequences.max(call.lengths, call.inputs[0], call.output, self._winners(call))

    def _input_gradients(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            winners = self._winners(call)
            call.kernels.sequences.max_backward(call.lengths, gradients.output, winners, dx)


@register
class Expand(_RowMap):
    """Repeats a row for every step of a sequence.

    The first input has one row for each sequence. The second gives only its lengths.
    """

    type_names = ("expand",)
    input_counts = (2, 2)
    input_kinds = (Kind.ONE_EACH, Kind.STEPS)
    constant_inputs = (1,)
    example = "{type: expand, inputs: [x, words]}"

    def _table(self, host: Any, lengths: Array) -> RowTable:
        sequences, _ = places(host, lengths)
        return moves(host, host.arange(len(sequences)), sequences)


@register
class Reverse(_RowMap):
    """Reverses the steps of each sequence.

    The sequences keep their order and their lengths.
    """

    type_names = ("sequence_reverse",)
    example = "{type: sequence_reverse}"

    def _table(self, host: Any, lengths: Array) -> RowTable:
        sequences, steps = places(host, lengths)
        return moves(host, host.arange(len(steps)), lengths.cumsum()[sequences] - 1 - steps)


@register
class SequenceConcat(_OverSteps):
    """Each sequence of the first input, followed by the same one of the second.

    The two must have rows of the same size, and as many sequences.
    """

    type_names = ("seqconcat",)
    input_counts = (2, 2)
    example = "{type: seqconcat, inputs: [x, x]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        require_numbers(inputs)
        (a, first), (b, second) = inputs
        if first.size != second.size:
            raise LayerError(
                f"{a!r} is {first}, but {b!r} is {second}. Make them the same.", "inputs"
            )

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        first, second = inputs
        require_same_count(first, second)
        return first.total + second.total, lengths_of(first) + lengths_of(second)

    def _table(self, call: Call, position: int) -> RowTable:
        """Where the rows of one input go."""
        host = call.kernels.host
        first, second = map(lengths_of, call.rows)
        starts = (first + second).cumsum() - (second if position else first + second)
        sequences, steps = places(host, second if position else first)
        return moves(host, starts[sequences] + steps, host.arange(len(steps)))

    def _unbiased(self, call: Call) -> None:
        def place(position: int, y: Array) -> None:
            self._table(call, position).apply(call, call.inputs[position], y)

        sum_over_inputs(call, place)

    def _input_gradients(self, call: Call, gradients: Gradients) -> None:
        for position, dx in enumerate(gradients.inputs):
            if dx is not None:
                self._table(call, position).apply_backward(call, gradients.output, dx)


@register
class SequenceReshape(_OverSteps):
    """The values of each sequence, cut into steps of another size.

    Each sequence's number of values must be a multiple of size.
    """

    type_names = ("seqreshape",)
    example = "{type: seqreshape, size: 3}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [inputs[0].spec.flat]
        self._set_output(config, Spec((require_size(config, "the values in each new step"),)))

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        values = lengths_of(inputs[0]) * self.reads[0].size
        size = self.output.size
        if (uneven := values % size != 0).any():
            k = int(uneven.argmax())
            raise DataError(
                f"sequence {k} has {values[k]} values, which do not make steps of {size}."
            )
        return int(values.sum()) // size, values // size

    def _unbiased(self, call: Call) -> None:
        copy(call.kernels, call.inputs[0].reshape(call.output.shape), call.output)

    def _input_gradients(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            copy(call.kernels, gradients.output.reshape(dx.shape), dx)
