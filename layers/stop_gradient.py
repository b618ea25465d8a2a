"""A value that the backward pass treats as a constant. x, y: [rows, *shape]"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.layers.base import Call, Input, require_numbers
from oarlock.layers.ids import Decision
from oarlock.layers.join import copy
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class StopGradient(Decision):
    """Hands its input on, and no gradient back.

    The layers before it learn nothing from those after it. `oarlock checkgrad` checks the network
    as if it were not there.
    """

    type_names = ("stop_gradient",)
    fields = ("size",)
    takes_spare_rows = True
    keeps_signs = True
    example = "{type: stop_gradient}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = Spec(inputs[0].spec.shape)
        self.reads = [self.output]

    def forward(self, call: Call) -> None:
        copy(call.kernels, call.inputs[0], call.output)
