"""Activations that are layers of their own."""

from __future__ import annotations

from collections.abc import Sequence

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
from oarlock.layers.images.geometry import Conf
from oarlock.layers.registry import register
from oarlock.layers.shaping import Identity
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


@register
class JustActivation(Identity):
    """Applies its active_type, and does nothing else.

    Most layers take an active_type themselves, which is quicker. This one is for where the value
    before the activation is needed too.
    """

    type_names = ("activation",)
    fields = ("active_type", "size")
    example = "{type: activation, active_type: relu}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        if not config.active_type:
            raise LayerError("it needs an active_type, such as relu.", "active_type")
        self.output = Spec(inputs[0].spec.shape)
        self.reads = [self.output]


@register
class Prelu(Layer):
    """A leaky ReLU that learns its slopes: x where x > 0, and w0 * x elsewhere.

    There is a slope for each channel of an image, or each value of a vector, and it starts at 0.25.
    With partial_sum, so many values in a row share one, in the order channel, row, column.
    """

    type_names = ("prelu",)
    fields = ("partial_sum", "inputs.input_parameter_name", "size")
    example = "{type: prelu}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        self.output = spec = Spec(inputs[0].spec.shape)
        pixels = spec.size // spec.shape[0] if spec.is_image else 1
        run = config.partial_sum or pixels
        if spec.size % run:
            problem = f"partial_sum is {run}, which does not divide the {spec.size} values of"
            raise LayerError(f"{problem} {inputs[0].name!r}.", "partial_sum")
        # The kernel has a slope for each column: of a pixel if that will do, or else of a row.
        self._step = pixels if run % pixels == 0 else 1
        self.run = run
        self._width = spec.size // self._step
        self.reads = [spec]
        self.flops = spec.size
        self.parameters = [ParameterSpec(weight_name(config), (spec.size // run,), 1, 0, 0.25)]

    def _tables(self, call: Call) -> tuple[Array, Array, Array]:
        """Each column, the slope that it has, and a weight of 1."""
        host = call.kernels.host
        spec = self.output
        places = host.arange(0, spec.size, self._step)
        if spec.is_image and self._step == 1:
            places = places.reshape(spec.shape).transpose(1, 2, 0).ravel()
        return host.arange(self._width), places // self.run, host.ones(self._width)

    def forward(self, call: Call) -> None:
        slopes = call.scratch("slopes", (self._width, 1))
        call.kernels.rows.combine(call.parameters[0][:, None], slopes, *self._tables(call))
        x, y = (a.reshape(-1, self._width) for a in (call.inputs[0], call.output))
        call.kernels.channels.prelu(x, slopes[:, 0], y)

    def backward(self, call: Call, gradients: Gradients) -> None:
        slopes, dslopes = (call.scratch(name, (self._width, 1)) for name in ("slopes", "dslopes"))
        if (dx := gradients.inputs[0]) is None:
            dx = call.scratch("dx", call.output.shape)
        x, dy, dx = (a.reshape(-1, self._width) for a in (call.inputs[0], gradients.output, dx))
        call.kernels.channels.prelu_backward(x, slopes[:, 0], dy, dx, dslopes[:, 0])
        if (dw := gradients.parameters[0]) is not None:
            columns, owners, ones = self._tables(call)
            call.kernels.rows.combine(dslopes, dw[:, None], owners, columns, ones)


@register
class Maxout(Layer):
    """The largest of each group of neighbouring channels.

    Output channel c is the maximum of the channels from c * groups to c * groups + groups - 1. Of
    tied maxima, the first gets the gradient. In a vector, each value is a channel.
    """

    type_names = ("maxout",)
    fields = ("maxout_conf", "active_type", "inputs.maxout_conf", "size", "height", "width")
    example = "{type: maxout, maxout_conf: {groups: 3}}"

    def __init__(self, config: LayerConfig, inputs: Sequence[Input]) -> None:
        require_numbers(inputs)
        message = config.inputs[0].maxout_conf
        spec = Conf(message.image_conf, 0, inputs[0], "maxout_conf", "image_conf").image_or_vector()
        self.groups = message.groups
        channels = spec.stored_shape[-1]
        if not self.groups or channels % self.groups:
            raise LayerError(
                f"groups is {self.groups}. It must divide the {channels} channels of "
                f"{inputs[0].name!r}, as in `maxout_conf: {{groups: 2}}`.",
                *("inputs", 0, "maxout_conf", "groups"),
            )
        shape = list(spec.shape)
        shape[0 if spec.is_image else -1] //= self.groups
        self.reads = [spec]
        self.output = Spec(tuple(shape))

    def forward(self, call: Call) -> None:
        xp = call.kernels.xp
        x = call.inputs[0].reshape(-1, self.groups)
        y = call.output.reshape(-1)

        def take_largest() -> None:
            y[...] = x[:, 0]
            for member in x.T[1:]:
                xp.maximum(y, member, out=y)

        call.kernels.compute(take_largest)

    def backward(self, call: Call, gradients: Gradients) -> None:
        if (dx := gradients.inputs[0]) is None:
            return
        xp = call.kernels.xp
        x = call.inputs[0].reshape(-1, self.groups)

        def pass_to_winners() -> None:
            won = x.argmax(1)[:, None] == xp.arange(self.groups)
            dx.reshape(x.shape)[...] = xp.where(won, gradients.output.reshape(-1, 1), 0)

        call.kernels.compute(pass_to_winners)
