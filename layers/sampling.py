"""Random draws that follow from the step and the row alone, and the layer that draws a class."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

from oarlock.kernels.reference.rows import dropout_hash
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Input, require_numbers
from oarlock.layers.ids import Decision
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


def uniform(xp: Any, random_key: Array, owner: str, rows: int, count: int) -> Array:
    """[rows, count] float64 from 0 to below 1. A row gets the same ones on whichever rank it is."""
    key = random_key.view(xp.uint32)
    key0, key1 = key[:2] ^ xp.uint32(zlib.crc32(owner.encode()))
    positions = xp.arange(rows * count, dtype=xp.uint32) + key[2:] * xp.uint32(count)
    draws: Array = dropout_hash(positions, key0, key1).reshape(rows, count) / 2.0**31
    return draws


@register
class SamplingId(Decision):
    """Draws a class for each row, from the row's probabilities.

    It is the first at which their running sum exceeds a uniform number, or else the last. They are
    not normalised. It draws in testing too, by the seed and the step. The output is ids.
    """

    type_names = ("sampling_id",)
    fields = ("size",)
    example = "{type: sampling_id}"
    takes_spare_rows = True
    is_random = True

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self._name = config.name
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((inputs[0].spec.size,), ids=True)

    def forward(self, call: Call) -> None:
        def draw(x: Array, key: Array, y: Array) -> None:
            sums = x.cumsum(1, dtype="float64")
            is_past = sums > uniform(call.kernels.xp, key, self._name, len(x), 1)
            is_past[:, -1] = True
            y[...] = is_past.argmax(1)

        call.kernels.compute_on(draw, call.inputs[0], call.random_key, call.output)
