"""A fully connected layer that computes only the columns that each row selects.

x_i: [rows, in_i]   selection: [rows, size]   w_i: [size, in_i]   y: [rows, num_selected]
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.errors import DataError
from oarlock.kernels.types import Array
from oarlock.layers.base import (
    Call,
    Gradients,
    Input,
    Layer,
    LayerError,
    require_numbers,
    require_size,
)
from oarlock.layers.picked_units import PickedUnits
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class SelectiveFc(Layer):
    """An fc of `size` columns, of which each row computes and outputs only num_selected.

    The last input is the selection, a row of `size` with a 1 at each of those columns and 0
    elsewhere. They come out in rising order, and the activation sees only them. Each other input
    has weights, [size, input size].
    """

    type_names = ("selective_fc",)
    fields = ("size", "num_selected", "active_type", *PickedUnits.fields)
    input_counts = (2, math.inf)
    example = "{type: selective_fc, size: 4, num_selected: 2, inputs: [out, x]}"
    takes_spare_rows = True
    runs_on_host = True  # to count what each row selects

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        self.declared_size = size = require_size(config, "the columns to select from")
        require_numbers(inputs)
        last = len(inputs) - 1
        self._name = config.name
        self._selection, selection = inputs[last]
        if selection.size != size:
            raise LayerError(
                f"its last input selects among {size} columns, but {self._selection!r} is "
                f"{selection}. List the selection last, with that size.",
                "inputs",
                last,
            )
        if config.num_selected > size:
            problem = f"num_selected is {config.num_selected}. Give at most the size, {size}."
            raise LayerError(problem, "num_selected")
        self._units = PickedUnits(config, inputs, last, size)
        self.reads = [source.spec.flat for source in inputs]
        self.output = Spec((config.num_selected or size,))
        self.parameters = self._units.parameters
        self.constant_inputs = (last,)
        self.flops = 2 * self._units.fan_in * self.output.size

    @classmethod
    def expects_in(cls, config: LayerConfig, earlier: Sequence[Input]) -> Spec | None:
        return Spec((config.size,)) if len(earlier) == len(config.inputs) - 1 else None

    def _columns(self, call: Call) -> Array:
        return call.scratch("columns", call.output.shape, "int32", rows_of=call.output)

    def forward(self, call: Call) -> None:
        def find(selection: Array, columns: Array) -> None:
            is_selected = call.kernels.fetch(selection) > 0.5
            counts = is_selected.sum(1)
            if (wrong := counts[counts != self.output.size]).size:
                raise DataError(
                    f"layer {self._name!r}: a row of {self._selection!r} selects {wrong[0]} "
                    f"columns, but num_selected is {self.output.size}. Select as many in every "
                    "row, and set num_selected to that number."
                )
            call.kernels.put(columns, is_selected.nonzero()[1].reshape(columns.shape))

        call.kernels.compute_on(find, call.inputs[-1], self._columns(call))
        self._units.forward(call, self._columns(call), call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        self._units.backward(call, gradients, self._columns(call), gradients.output)
