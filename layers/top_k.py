"""The largest values along an axis. x: [rows, *shape]   y: the same, with k along that axis"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Input, LayerError, require_numbers
from oarlock.layers.ids import Decision
from oarlock.layers.images.geometry import require_axis
from oarlock.layers.permute import stored_axes
from oarlock.layers.registry import register
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec

_LOWEST = -3.4e38


@register
class TopK(Decision):
    """The positions of the k largest values along an axis, or those values, largest first.

    Of tied values, the later comes first. Unlike maxid it gives numbers, and not ids. It has no
    gradient.
    """

    type_names = ("top_k",)
    fields = ("k", "axis", "gives_values", "size")
    takes_spare_rows = True
    example = "{type: top_k, k: 2}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        (name, spec) = inputs[0]
        position = require_axis(config, inputs[0])
        shape = list(spec.shape)
        if not 1 <= config.k <= shape[position]:
            problem = f"k is {config.k}, but {name!r} is {spec}. Give 1 to {shape[position]}."
            raise LayerError(problem, "k")
        self.k = shape[position] = config.k
        self.axis = position + 1
        self.gives_values = config.gives_values
        self.reads = [Spec(spec.shape)]
        self.output = Spec(tuple(shape))

    def forward(self, call: Call) -> None:
        xp = call.kernels.xp
        axis = stored_axes(self.output).index(self.axis)

        def choose(x: Array, y: Array) -> None:
            count = x.shape[axis]
            # Backwards, since argmax takes the first of a tie. Not every back end sorts stably.
            lines = xp.moveaxis(x, axis, -1)[..., ::-1].reshape(-1, count)
            left = xp.maximum(lines, _LOWEST)  # above the -inf of those that are taken
            rows = xp.arange(len(lines))
            best = xp.moveaxis(y, axis, 0)
            for rank in range(self.k):
                places = left.argmax(1)
                left[rows, places] = -math.inf
                found = lines[rows, places] if self.gives_values else count - 1 - places
                best[rank] = found.reshape(best.shape[1:])

        call.kernels.compute_on(choose, call.inputs[0], call.output)
