"""A few units of a wide fully connected layer, with other ones for each row.

z[r, j] = the sum of x_i[r] @ w_i[units[r, j]], plus b[units[r, j]]

x_i: [rows, in_i]   w_i: [width, in_i]   b: [width]   units, z: [rows, picked]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Input, LayerError, weights_and_bias
from oarlock.proto import LayerConfig

# Unless it has this many units for each picked one, multiplying by them all beats gathering.
_SPARSE_FROM = 32


class PickedUnits:
    """The weights of a layer's first `count` inputs, its bias, and the passes through them."""

    fields = ("bias", "bias_parameter_name", "inputs.input_parameter_name")

    def __init__(
        self, config: LayerConfig, inputs: Sequence[Input], count: int, width: int
    ) -> None:
        for position, (name, _) in enumerate(inputs[count:], count):
            if config.inputs[position].input_parameter_name:
                problem = f"its input {name!r} has no weights. Remove its input_parameter_name."
                raise LayerError(problem, "inputs", position)
        self.count = count
        self.width = width
        sizes = [source.spec.size for source in inputs[:count]]
        self.fan_in = sum(sizes)
        shapes = [(width, size) for size in sizes]
        self.parameters = weights_and_bias(config, shapes, self.fan_in, (width,))

    def as_fc(self, inputs: Sequence[str], activation: str = "") -> LayerConfig:
        """The unnamed fc that computes all the units, with the same parameters."""
        names = [spec.name for spec in self.parameters]
        layer = LayerConfig(type="fc", size=self.width, transposed=True, active_type=activation)
        for source, weights in zip(inputs[: self.count], names, strict=False):
            layer.inputs.add(input_layer_name=source, input_parameter_name=weights)
        layer.bias = len(names) > self.count
        if layer.bias:
            layer.bias_parameter_name = names[-1]
        return layer

    def _is_sparse(self, units: Array) -> bool:
        return bool(self.width >= _SPARSE_FROM * units.shape[1])

    def forward(self, call: Call, units: Array, z: Array) -> None:
        """Sets z to the values of these units."""
        xp = call.kernels.xp

        def multiply(xs: list[Array], parameters: list[Array], units: Array, z: Array) -> None:
            z[...] = sum(bias[units] for bias in parameters[self.count :])
            for x, w in zip(xs, parameters, strict=False):
                if self._is_sparse(units):
                    z += (w[units] @ x[:, :, None])[..., 0]
                else:
                    z += xp.take_along_axis(x @ w.T, units, 1)

        xs = list(call.inputs[: self.count])
        call.kernels.compute_on(multiply, xs, list(call.parameters), units, z)

    def backward(self, call: Call, gradients: Gradients, units: Array, dz: Array) -> None:
        """Sets the gradients of the weighted inputs and of the parameters."""
        xp = call.kernels.xp
        through = _gathering_gradients if self._is_sparse(units) else _dense_gradients

        def to_bias(units: Array, dz: Array, db: Array) -> None:
            db.fill(0)
            xp.add.at(db, units, dz)

        for i in range(self.count):
            targets = gradients.inputs[i], gradients.parameters[i]
            arrays = call.inputs[i], call.parameters[i], units, dz, *targets
            call.kernels.compute_on(through, xp, *arrays)
        for db in gradients.parameters[self.count :]:
            if db is not None:
                call.kernels.compute_on(to_bias, units, dz, db)


def _gathering_gradients(
    xp: Any, x: Array, w: Array, units: Array, dz: Array, dx: Array | None, dw: Array | None
) -> None:
    if dx is not None:
        dx[...] = (dz[:, None] @ w[units])[:, 0]
    if dw is not None:
        dw.fill(0)
        xp.add.at(dw, units, dz[:, :, None] * x[:, None])


def _dense_gradients(
    xp: Any, x: Array, w: Array, units: Array, dz: Array, dx: Array | None, dw: Array | None
) -> None:
    dall = xp.zeros((len(x), len(w)), dz.dtype)
    xp.add.at(dall, (xp.arange(len(x))[:, None], units), dz)  # a row may pick a unit twice
    if dx is not None:
        dx[...] = dall @ w
    if dw is not None:
        dw[...] = dall.T @ x
