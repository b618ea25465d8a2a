"""The base of layers that have no weights, but may add a bias."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar

from oarlock.layers.base import Call, Gradients, Layer, ParameterSpec, bias_name
from oarlock.proto import LayerConfig
from oarlock.values.spec import Spec


class MaybeBiased(Layer):
    fields: ClassVar[tuple[str, ...]] = ("active_type", "bias", "bias_parameter_name", "size")

    def _set_output(self, config: LayerConfig, spec: Spec) -> None:
        self.output = spec
        if name := bias_name(config, by_default=False):
            self.parameters = [ParameterSpec(name, (spec.size,), 1, 0)]

    @abstractmethod
    def _unbiased(self, call: Call) -> None: ...

    @abstractmethod
    def _input_gradients(self, call: Call, gradients: Gradients) -> None: ...

    def forward(self, call: Call) -> None:
        self._unbiased(call)
        for bias in call.parameters:
            call.kernels.matrix.add(bias, call.output)

    def backward(self, call: Call, gradients: Gradients) -> None:
        for db in gradients.parameters:
            if db is not None:
                call.kernels.matrix.sum_rows(gradients.output, db)
        self._input_gradients(call, gradients)
