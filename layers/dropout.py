"""Dropout, as a layer and as any layer's drop_rate."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from oarlock.errors import out_of_range
from oarlock.kernels.reference.rows import RowDropout
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, Layer, LayerError, as_rows, require_numbers
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class Dropout(Layer):
    """In training, sets each value to 0 with the chance drop_rate.

    The rest are scaled up so that the mean stays, and testing changes nothing. Any other layer that
    outputs numbers, but a cost, takes a drop_rate too.
    """

    type_names = ("dropout",)
    fields = ("drop_rate", "scale_at_test")
    example = "{type: dropout, drop_rate: 0.5}"
    takes_spare_rows = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if not config.HasField("drop_rate"):
            raise LayerError("it needs a drop_rate, such as 0.5.", "drop_rate")
        if problem := out_of_range("drop_rate", config.drop_rate, 0, 1):
            raise LayerError(problem, "drop_rate")
        self.output = Spec(inputs[0].spec.shape)
        self.reads = [self.output]
        self._rate = config.drop_rate
        kept = 1 - config.drop_rate
        self._train_scale = 1 if config.scale_at_test else 1 / kept
        self.test_scale = kept if config.scale_at_test else 1
        self._salt = zlib.crc32(config.name.encode())

    def settings(self, call: Call) -> RowDropout:
        if call.train:
            return RowDropout(call.random_key, self._salt, self._rate, self._train_scale)
        return RowDropout(call.random_key, self._salt, 0, self.test_scale)

    def _mask(self, call: Call, x: Array, y: Array) -> None:
        call.kernels.rows.dropout(as_rows(x), as_rows(y), *self.settings(call))

    def forward(self, call: Call) -> None:
        self._mask(call, call.inputs[0], call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is not None:
            self._mask(call, gradients.output, dx)
