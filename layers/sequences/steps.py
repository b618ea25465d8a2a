"""Layers that pool, spread or reorder the steps of sequences.

Most are a weighted sum of input rows for each output row, and differ only in the table that says
which. The same table, read the other way, is the gradient.
"""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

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
from oarlock.layers.rows import Kind, lengths_of, places, require_same_count, sublengths_of
from oarlock.proto import LayerConfig
from oarlock.values.ragged import subsequence_counts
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


def is_nested(config: LayerConfig) -> bool:
    """Whether the layer is to work on sub-sequences."""
    if config.trans_type not in ("seq", "non-seq"):
        problem = f"trans_type is {config.trans_type!r}. Write seq or non-seq."
        raise LayerError(problem, "trans_type")
    return config.trans_type == "seq"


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


class _ByWindows(_OverSteps):
    """A layer that takes either whole sequences, or each of some windows of them for a sequence."""

    def _windows(self, rows: Rows) -> Array | None:
        """The lengths of the windows of its last input, if it has any."""
        return sublengths_of(rows) if self.reads_nested else None

    def _on_windows(self, call: Call) -> Call:
        if (windows := self._windows(call.rows[-1])) is None:
            return call
        last = call.rows[-1]._replace(lengths=windows)
        return dataclasses.replace(call, rows=[*call.rows[:-1], last])

    def forward(self, call: Call) -> None:
        super().forward(self._on_windows(call))

    def backward(self, call: Call, gradients: Gradients) -> None:
        super().backward(self._on_windows(call), gradients)


class _Pooling(_ByWindows):
    """A layer that makes one row of each sequence, sub-sequence or window of steps."""

    fields: ClassVar[tuple[str, ...]] = ("trans_type", "seq_pool_stride", *MaybeBiased.fields)

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.reads_nested = is_nested(config)
        self.stride = max(config.seq_pool_stride, 0)
        self.first = config.select_first
        if self.stride and self.reads_nested:
            problem = "it pools either sub-sequences or windows. Remove this or trans_type."
            raise LayerError(problem, "seq_pool_stride")
        self.takes_spare_rows = not (self.stride or self.reads_nested)
        self.output_kind = Kind.ONE_EACH if self.takes_spare_rows else Kind.STEPS

    def _windows(self, rows: Rows) -> Array | None:
        if not self.stride:
            return super()._windows(rows)
        lengths = lengths_of(rows)
        counts = -(-lengths // self.stride)
        sequences, numbers = places(np, counts)
        if self.first:  # the short window comes first
            numbers = counts[sequences] - 1 - numbers
        windows: Array = np.minimum(lengths[sequences] - numbers * self.stride, self.stride)
        return windows

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        if (windows := self._windows(inputs[0])) is None:
            return super().arrange(inputs)
        return len(windows), subsequence_counts(lengths_of(inputs[0]), windows)


@register
class Average(_Pooling, _RowMap):
    """The mean or the sum of each sequence's steps.

    An empty sequence gives zeros.
    """

    type_names = ("average",)
    fields = ("average_strategy", *_Pooling.fields)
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
class LastStep(_Pooling, _RowMap):
    """The last step of each sequence, or the first.

    An empty sequence gives zeros. With select_first, windows are counted from the end.
    """

    type_names = ("seqlastins",)
    fields = ("select_first", *_Pooling.fields)
    example = "{type: seqlastins}"

    def _table(self, host: Any, lengths: Array) -> RowTable:
        filled = host.flatnonzero(lengths)
        picked = lengths.cumsum() - (lengths if self.first else 1)
        return moves(host, filled, picked[filled])


@register
class Maximum(_Pooling):
    """The maximum over each sequence's steps, column by column.

    Of tied steps, the first gets the gradient. An empty sequence gives zeros.
    """

    type_names = ("max",)
    fields = ("output_max_index", *_Pooling.fields)
    keeps_signs = True
    example = "{type: max}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.gives_rows = config.output_max_index
        self.differentiable = not self.gives_rows

    def _winners(self, call: Call) -> Array:
        return call.scratch("winners", call.output.shape, "int32")

    def _unbiased(self, call: Call) -> None:
        winners = self._winners(call)
        if self.gives_rows:
            call.kernels.compute_on(winners.fill, -1)  # for empty sequences
        call.kernels.sequences.max(call.lengths, call.inputs[0], call.output, winners)
        if self.gives_rows:
            call.kernels.compute_on(call.kernels.xp.copyto, call.output, winners)

    def _input_gradients(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            winners = self._winners(call)
            call.kernels.sequences.max_backward(call.lengths, gradients.output, winners, dx)


@register
class Expand(_ByWindows, _RowMap):
    """Repeats a row for every step of a sequence.

    The first input has one row for each sequence. The second gives only its lengths. With
    `trans_type: seq`, the first has a row for each sub-sequence of the second.
    """

    type_names = ("expand",)
    fields = ("trans_type", *MaybeBiased.fields)
    input_counts = (2, 2)
    input_kinds = (Kind.ONE_EACH, Kind.STEPS)
    constant_inputs = (1,)
    example = "{type: expand, inputs: [x, words]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self.reads_nested = is_nested(config)

    def kind_of(self, position: int) -> Kind:
        return Kind.ANY if self.reads_nested and not position else super().kind_of(position)

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        rows, steps = inputs
        if not self.reads_nested:
            return super().arrange(inputs)
        if rows.total != (count := len(sublengths_of(steps))):
            raise DataError(
                f"{rows.name!r} has {rows.total} rows, but it needs one for each of the {count} "
                f"sub-sequences of {steps.name!r}."
            )
        return steps.total, steps.lengths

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
