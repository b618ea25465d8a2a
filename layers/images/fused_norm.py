"""A normalization and the steps after it as one layer: y = activation(norm(x) + residual).

x, residual, y: [rows, H, W, C] or [rows, C]   average: [rows, 1, 1, C]
"""

from __future__ import annotations

from oarlock.kernels.types import Epilogue, Window
from oarlock.layers.activation import Activation
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.values.spec import Spec

AVERAGE = "average"


class FusedNorm(Layer):
    """Batch norm or affine_channel, then an optional residual and an optional activation.

    It keeps no value in between: the backward pass computes them again from x. It can also give
    the average of y over each image, as an extra output whose gradient needs no pass of its own.
    """

    can_overwrite_gradient = True

    def __init__(
        self,
        norm: AffineChannel,
        has_residual: bool,
        activation: Activation | None,
        has_average: bool,
    ) -> None:
        self._norm = norm
        self._has_residual = has_residual
        self._activation = activation
        self.output = norm.output
        self.reads = [norm.output, norm.output] if has_residual else [norm.output]
        self.parameters = norm.parameters
        self.flops = norm.flops
        if has_average:
            self.extras = {AVERAGE: Spec((norm.output.shape[0], 1, 1))}

    def needs_two_rows(self, train: bool) -> bool:
        return self._norm.needs_two_rows(train)

    def _epilogue(self, call: Call) -> Epilogue:
        residual = self._norm.pixels(call.inputs[1]) if self._has_residual else None
        if self._activation is None:
            return Epilogue(residual)
        return Epilogue(residual, self._activation.name, self._activation.slope)

    def forward(self, call: Call) -> None:
        self._norm.forward_with(call, self._epilogue(call))
        if AVERAGE in call.extras:
            _, height, width = self.output.shape
            call.kernels.pool.average(call.output, call.extras[AVERAGE], Window((height, width)))

    def backward(self, call: Call, gradients: Gradients) -> None:
        pixels = self._norm.pixels
        daverage = gradients.extras.get(AVERAGE)
        # The gradient before the activation is the residual's. Or else dx holds it for a while.
        wanted = [each for each in gradients.inputs if each is not None]
        dz = pixels(wanted[-1] if wanted else call.scratch("dz", call.output.shape))
        sums = self._norm.sum_targets(call, gradients)
        call.kernels.fused.normalize_sums(
            pixels(call.inputs[0]),
            self._norm.normalization(call),
            self._epilogue(call),
            pixels(call.output),
            pixels(gradients.output),
            None if daverage is None else pixels(daverage),
            dz,
            *sums,
        )
        self._norm.input_gradient(call, dz, *sums, gradients.inputs[0])

    def idle_forward(self, call: Call) -> None:
        self._norm.idle_forward(call)

    def idle_backward(self, call: Call, gradients: Gradients) -> None:
        self._norm.idle_backward(call, gradients)
