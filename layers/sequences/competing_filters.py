"""Features of a series from random filters that compete, as in Hydra (Dempster and others, 2023).

x: [steps, channels]   filters: [levels, taps, channels, rivals, groups]
y: [sequences, levels * 2 * rivals * groups]
"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.kernels.reference.sequences import RIVALS, TAPS, competing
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
from oarlock.layers.rows import Kind
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_MOST_LEVELS = 16


@register
class CompetingFilters(Layer):
    """Describes a series by how often each of many random filters answers most, and least.

    The filters have 9 taps, and compete in groups of 8. Each of the `levels` has num_filters of
    them, with twice the dilation of the level before. At each step, the filter with the highest
    answer adds that answer to its first feature, and the one with the lowest adds 1 to its second;
    one that all but ties gets a part of that. The output is the roots of the means over the steps.

    The filters never learn, and no gradient goes back through the layer. So a linear head on it is
    hard to overfit, even with a few dozen series. With of_changes, it reads the differences of
    neighbouring steps.
    """

    type_names = ("competing_filters",)
    fields = ("levels", "num_filters", "of_changes", "inputs.input_parameter_name", "size")
    input_kinds = (Kind.STEPS,)
    output_kind = Kind.ONE_EACH
    differentiable = False
    example = "{type: competing_filters, levels: 4, num_filters: 256}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if not 1 <= config.levels <= _MOST_LEVELS:
            raise LayerError(f"it needs levels, from 1 to {_MOST_LEVELS}.", "levels")
        groups, rest = divmod(config.num_filters, RIVALS)
        if rest or groups < 1:
            raise LayerError(f"it needs num_filters, a multiple of {RIVALS}.", "num_filters")
        self.of_changes = config.of_changes
        self.reads = [inputs[0].spec.flat]
        self.output = Spec((config.levels * 2 * RIVALS * groups,))
        shape = (config.levels, TAPS, inputs[0].spec.size, RIVALS, groups)
        self.parameters = [ParameterSpec(weight_name(config), shape, 1, 1, is_statistic=True)]
        self.flops = TAPS * inputs[0].spec.size * self.output.size  # of one step

    def forward(self, call: Call) -> None:
        xp = call.kernels.xp
        (drawn,) = call.parameters
        filters = call.scratch("filters", drawn.shape)
        call.kernels.compute(lambda: xp.copyto(filters, competing(drawn)))
        y = call.output.reshape(len(call.output), len(drawn), 2, RIVALS, -1)
        call.kernels.sequences.compete(call.lengths, call.inputs[0], filters, self.of_changes, y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("it is not differentiable")
