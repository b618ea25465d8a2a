"""The steps by which a Neural Turing Machine finds, shifts and reads the slots of its memory.

A memory is one row, which is read as a matrix [slots, width].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.arithmetic import Cosine
from oarlock.layers.base import Input, LayerError, as_rows, require_numbers
from oarlock.layers.formula import Formula
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def _other_side(inputs: Sequence[Input]) -> int:
    """The side of the second input's matrix that the first input does not give."""
    (name, vector), (other, matrix) = inputs
    side, rest = divmod(matrix.size, vector.size)
    if rest:
        raise LayerError(
            f"{other!r} is read as a matrix, so its {matrix.size} values must be a multiple of the "
            f"{vector.size} of {name!r}. List the vector first, or change a size.",
            "inputs",
            1,
        )
    return side


@register
class SlotCosines(Formula):
    """The cosine between a vector and each row of a matrix, times cos_scale.

    The inputs are the vector and the matrix, [size, the vector's size], laid out as one row. A
    cosine is 0, with no gradient, where either side is all zeros.
    """

    type_names = ("cos_vm",)
    fields = Cosine.fields
    input_counts = (2, 2)
    example = "{type: cos_vm, inputs: [x, out]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [source.spec.flat for source in inputs]
        self.output = Spec((_other_side(inputs),))
        self.cosine = Cosine(config, [inputs[0]] * 2)

    def _pairs(self, xp: Any, inputs: list[Array]) -> list[Array]:
        """The vector beside each slot, with a row for each of those."""
        vector, matrix = inputs
        return [xp.repeat(vector, self.output.size, 0), matrix.reshape(-1, vector.shape[1])]

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        return self.cosine._value(xp, self._pairs(xp, inputs)).reshape(-1, self.output.size)

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        dvectors, dslots = self.cosine._gradients(xp, self._pairs(xp, inputs), dy.reshape(-1, 1))
        return dvectors.reshape(*dy.shape, -1).sum(1), dslots.reshape(len(dy), -1)


@register
class CircularConvolution(Formula):
    """A circular convolution of each row, with a kernel of the row's own.

    The inputs are a, of size N, and the kernel b, of an odd size M. y[i] is the sum of
    b[j] * a[(i + j - (M - 1) / 2) mod N], so the kernel is not flipped.
    """

    type_names = ("conv_shift",)
    fields = ("active_type", "size")
    input_counts = (2, 2)
    example = "{type: conv_shift, inputs: [x, w]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        name, kernel = inputs[1]
        if kernel.size % 2 == 0:
            problem = f"its kernel {name!r} has {kernel.size} values, and so no middle."
            raise LayerError(f"{problem} Give it an odd size.", "inputs", 1)
        self.reads = [source.spec.flat for source in inputs]
        self.output = Spec((inputs[0].spec.size,))
        self.shifts = [kernel.size // 2 - j for j in range(kernel.size)]

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        a, b = inputs
        return sum(b[:, j, None] * xp.roll(a, shift, 1) for j, shift in enumerate(self.shifts))

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        a, b = inputs
        da = sum(b[:, j, None] * xp.roll(dy, -shift, 1) for j, shift in enumerate(self.shifts))
        return da, xp.stack([(dy * xp.roll(a, shift, 1)).sum(1) for shift in self.shifts], 1)


@register
class WeightedSlots(Formula):
    """The weighted sum of the rows of a matrix.

    The inputs are K weights and the matrix, [K, size], laid out as one row. The weights are taken
    as they are, and need not add up to 1.
    """

    type_names = ("convex_comb",)
    fields = ("active_type", "size")
    input_counts = (2, 2)
    example = "{type: convex_comb, inputs: [x, out]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.reads = [source.spec.flat for source in inputs]
        self.output = Spec((_other_side(inputs),))

    def _value(self, xp: Any, inputs: list[Array]) -> Any:
        w, matrix = inputs
        return (w[:, :, None] * matrix.reshape(*w.shape, -1)).sum(1)

    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]:
        w, matrix = inputs
        dw = (dy[:, None] * matrix.reshape(*w.shape, -1)).sum(2)
        return dw, as_rows(w[:, :, None] * dy[:, None])
