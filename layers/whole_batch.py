"""Layers that treat a whole batch as one matrix, and so move values from row to row."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.errors import ConfigError, DataError
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, require_numbers, require_size
from oarlock.layers.registry import register
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Rows, Spec

NEEDS_ONE_PROCESS = (
    "it moves values between the rows of a batch, and under MPI a rank has only some of them. Run "
    "this model in one process."
)


class _Recut(Layer):
    """A layer that cuts all the values of a batch, in some order, into rows of another size."""

    fields = ("size", "active_type")
    output_kind = Kind.ONE_EACH  # which is to say, no sequence
    keeps_signs = True
    needs_whole_batch = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self._name = config.name
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((config.size or 1,))

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        name, total, *_ = inputs[0]
        count, rest = divmod(total * self.reads[0].size, self.output.size)
        if rest:
            raise DataError(
                f"the {total} rows of {name!r}, of {self.reads[0].size} values each, do not fill "
                f"rows of {self.output.size}. Change the size of the batch, or of the layer."
            )
        return count, None

    def _ordered(self, x: Array) -> Array:
        """A view of the input, or of its gradient, in the order of the output."""
        return x

    def idle_forward(self, call: Call) -> None:
        if call.ranks.count > 1:
            raise ConfigError(f"layer {self._name!r}: {NEEDS_ONE_PROCESS}")

    def forward(self, call: Call) -> None:
        self.idle_forward(call)
        x = self._ordered(call.inputs[0])
        call.kernels.compute_on(call.kernels.xp.copyto, call.output.reshape(x.shape), x)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            dx = self._ordered(dx)
            call.kernels.compute_on(call.kernels.xp.copyto, dx, gradients.output.reshape(dx.shape))


@register
class Recut(_Recut):
    """Cuts the values of the whole batch, row after row, into rows of another size.

    They must fill the last row too. The result is no sequence, and it does not run under MPI. To
    resize an image, use bilinear_interp; to keep the rows apart, reshape or seqreshape.
    """

    type_names = ("resize",)
    example = "{type: resize, size: 2}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_size(config, "the values in each new row")
        super().__init__(config, inputs)


@register
class Transpose(_Recut):
    """Transposes the whole batch, so that each of its columns becomes a row.

    Every batch must then have `size` rows. With no size any batch will do, and the transposed
    values come as a single column, for a resize to cut. It does not run under MPI.
    """

    type_names = ("trans",)
    example = "{type: trans, size: 32}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        super().__init__(config, inputs)
        self._rows = config.size

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array | None]:
        name, total, *_ = inputs[0]
        if self._rows not in (0, total):
            raise DataError(
                f"its size is {self._rows}, so each batch needs that many rows, and {name!r} has "
                f"{total}. Feed {self._rows} at a time."
            )
        return super().arrange(inputs)

    def _ordered(self, x: Array) -> Array:
        return x.T
