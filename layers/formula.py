"""The base of layers that are a formula in array code."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer, as_rows


class Formula(Layer):
    """A layer that is a formula on rows, `_value`, with its `_gradients`.

    Both get the inputs, as matrices, and then any parameters.
    """

    takes_spare_rows = True

    @abstractmethod
    def _value(self, xp: Any, inputs: list[Array]) -> Any: ...

    @abstractmethod
    def _gradients(self, xp: Any, inputs: list[Array], dy: Array) -> Sequence[Any]: ...

    def forward(self, call: Call) -> None:
        def evaluate(inputs: list[Array], y: Array) -> None:
            y[...] = self._value(call.kernels.xp, inputs)

        call.kernels.compute_on(evaluate, _operands(call), as_rows(call.output))

    def backward(self, call: Call, gradients: Gradients) -> None:
        def differentiate(inputs: list[Array], dy: Array, targets: list[Array | None]) -> None:
            found = self._gradients(call.kernels.xp, inputs, dy)
            for target, gradient in zip(targets, found, strict=True):
                if target is not None:
                    target[...] = gradient

        dinputs = (None if dx is None else as_rows(dx) for dx in gradients.inputs)
        targets = [*dinputs, *gradients.parameters]
        call.kernels.compute_on(differentiate, _operands(call), as_rows(gradients.output), targets)


def _operands(call: Call) -> list[Array]:
    return [*map(as_rows, call.inputs), *call.parameters]
