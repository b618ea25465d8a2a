"""The steps that a Transformer's head reads: a class token, and each word's first subword."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.reference.rows import sequence_of_rows
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    ParameterSpec,
    require_numbers,
    weight_name,
)
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind, lengths_of, places, require_same_count
from oarlock.layers.sequences.steps import RowTable, moves
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec

_TOKEN_STD = 0.02


@register
class ClassToken(Layer):
    """Puts one learned step before each sequence, as a Vision Transformer does.

    The parameter has the size of a step. After the Transformer, `seqlastins` with select_first
    takes that step's output.
    """

    type_names = ("class_token",)
    fields = ("inputs.input_parameter_name", "size")
    input_kinds = (Kind.STEPS,)
    output_kind = Kind.STEPS
    example = "{type: class_token}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((inputs[0].spec.size,))
        self.parameters = [ParameterSpec(weight_name(config), self.output.shape, 1, _TOKEN_STD)]

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        lengths = lengths_of(inputs[0])
        return inputs[0].total + len(lengths), lengths + 1

    def _tables(self, call: Call) -> tuple[RowTable, RowTable]:
        """Where the input's rows go, and where the token does."""
        host = call.kernels.host
        sequences, _ = places(host, call.lengths)
        rows = host.arange(len(sequences))
        firsts = (call.lengths + 1).cumsum() - (call.lengths + 1)
        return moves(host, rows + sequences + 1, rows), moves(host, firsts, 0 * firsts)

    def forward(self, call: Call) -> None:
        of_steps, of_token = self._tables(call)
        tokens = call.scratch("tokens", call.output.shape)
        of_steps.apply(call, call.inputs[0], call.output)
        of_token.apply(call, call.parameters[0][None], tokens)
        call.kernels.matrix.add(tokens, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        of_steps, of_token = self._tables(call)
        if (dx := gradients.inputs[0]) is not None:
            of_steps.apply_backward(call, gradients.output, dx)
        if (dw := gradients.parameters[0]) is not None:
            of_token.apply_backward(call, gradients.output, dw[None])


def _picked_rows(xp: Any, offsets: Array, own_offsets: Array, picks: Array) -> tuple[Array, Array]:
    """The input's row for each pick, or else row 0; and as a column, whether it has one."""
    sequences = sequence_of_rows(xp, own_offsets, len(picks))
    rows = offsets[sequences] + picks
    is_inside = rows < offsets[sequences + 1]
    return xp.where(is_inside, rows, 0), is_inside[:, None]


@register
class PickSteps(Layer):
    """The steps of each sequence that a second input names, by their positions from 0.

    The second input is sequences of ids, and gives the output its lengths. A position past the end
    gives zeros. With a column of the type word_starts, it takes a tagger from subwords to words.
    """

    type_names = ("pick_steps",)
    fields = ("size",)
    input_counts = (2, 2)
    input_kinds = (Kind.STEPS,)
    output_kind = Kind.STEPS
    constant_inputs = (1,)
    example = "{type: pick_steps, inputs: [x, words]}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs, 0)
        name, positions = inputs[1]
        if not positions.ids or positions.grid:
            problem = f"its second input is positions, but {name!r} is {positions}. Give it ids."
            raise LayerError(problem, "inputs", 1)
        self.reads = [inputs[0].spec.flat, positions]
        self.output = Spec((inputs[0].spec.size,))

    @classmethod
    def expects(cls, earlier: Sequence[Input]) -> Spec | None:
        return Spec((0,), ids=True) if earlier else None

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        require_same_count(*inputs)
        return inputs[1].total, lengths_of(inputs[1])

    def forward(self, call: Call) -> None:
        xp = call.kernels.xp
        offsets = call.offsets(0), call.offsets(1)

        def pick(x: Array, picks: Array, y: Array) -> None:
            rows, is_inside = _picked_rows(xp, *offsets, picks)
            y[...] = xp.where(is_inside, x[rows], 0) if len(x) else 0

        call.kernels.compute_on(pick, *call.inputs, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        xp = call.kernels.xp
        offsets = call.offsets(0), call.offsets(1)

        def put_back(picks: Array, dy: Array, dx: Array) -> None:
            rows, is_inside = _picked_rows(xp, *offsets, picks)
            dx[...] = 0
            if len(dx):
                xp.add.at(dx, rows, xp.where(is_inside, dy, 0))

        if (dx := gradients.inputs[0]) is not None:
            call.kernels.compute_on(put_back, call.inputs[1], gradients.output, dx)
