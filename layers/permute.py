"""The axes of a row in another order. x: [rows, *shape]   y: [rows, *shape in that order]"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, require_numbers
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def stored_axes(spec: Spec) -> list[int]:
    """The public number of each axis of a stored array, whose first is the batch."""
    return [0, 2, 3, 1] if spec.is_image else list(range(len(spec.shape) + 1))


@register
class Permute(Layer):
    """Its input, with the axes in another order.

    The batch is axis 0. It stays in front, and the order leaves it out. So [2, 3, 1] makes
    [channels, height, width] into [height, width, channels].
    """

    type_names = ("permute",)
    fields = ("order", "active_type", "size")
    keeps_signs = True
    takes_spare_rows = True
    example = "{type: permute, order: [2, 3, 1]}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        (name, spec) = inputs[0]
        if sorted(config.order) != list(range(1, len(spec.shape) + 1)):
            raise LayerError(
                f"order is {list(config.order)}, but {name!r} is {spec}. List each of the axes 1 "
                f"to {len(spec.shape)} once.",
                "order",
            )
        self.order = [0, *config.order]
        self.reads = [Spec(spec.shape)]
        self.output = Spec(tuple(spec.shape[axis - 1] for axis in config.order))
        stored = stored_axes(spec)
        self._moves = [stored.index(self.order[axis]) for axis in stored]

    def forward(self, call: Call) -> None:
        _transpose(call, call.inputs[0], call.output, self._moves)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            back = [self._moves.index(axis) for axis in range(len(self._moves))]
            _transpose(call, gradients.output, dx, back)


def _transpose(call: Call, x: Array, y: Array, axes: Sequence[int]) -> None:
    def move(x: Array, y: Array) -> None:
        y[...] = x.transpose(axes)

    call.kernels.compute_on(move, x, y)
