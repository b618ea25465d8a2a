"""What every back end offers. Layers and optimizers are written against this file alone.

Arrays are C-contiguous, and images are [N, H, W, C]. An operation overwrites its output unless
it says otherwise. Nothing here checks sizes: the caller has.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Pair: TypeAlias = tuple[int, int]  # (y, x)
Program: TypeAlias = Callable[[], None]
Step: TypeAlias = Callable[[], None]

# The activations whose derivative follows from their output, so that they can run in place.
IN_PLACE_ACTIVATIONS = (
    "relu",
    "sigmoid",
    "tanh",
    "softmax",
    "stanh",
    "brelu",
    "exponential",
    "sqrt",
    "reciprocal",
)
ACTIVATIONS = (*IN_PLACE_ACTIVATIONS, "softrelu", "abs", "square", "log")


class Window(NamedTuple):
    """A sliding window. The arrays give the number of windows, so rounding is the caller's."""

    size: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)

    def reach(self, axis: int, windows: int = 1) -> int:
        """The cells that so many windows cover along one axis, padding included."""
        return (windows - 1) * self.stride[axis] + (self.size[axis] - 1) * self.dilation[axis] + 1


class ConvKernels(Protocol):
    """x: [N, H, W, C]   w: [F, C / groups, fh, fw]   y: [N, OH, OW, F]. Outside x are zeros."""

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        """y = the cross-correlation of x with w, plus bias [F]."""

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        """x = the adjoint of `forward` applied to y, plus bias [C]."""

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None: ...


class PoolKernels(Protocol):
    """x: [N, H, W, C]   y: [N, OH, OW, C]. Windows are not dilated."""

    def max(self, x: Array, y: Array, winners: Array, window: Window) -> None:
        """Also stores where each maximum was, as int32 row * W + column; -1 for an empty window.

        The first of tied cells wins, and a NaN beats any number.
        """

    def max_backward(self, dy: Array, winners: Array, dx: Array) -> None: ...

    def average(self, x: Array, y: Array, window: Window) -> None:
        """The divisor counts the padding, but not what overhangs it."""

    def average_backward(self, dy: Array, dx: Array, window: Window) -> None: ...


class MatrixKernels(Protocol):
    def multiply(
        self,
        a: Array,
        b: Array,
        c: Array,
        bias: Array | None = None,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
    ) -> None:
        """c = a @ b + bias."""

    def sum_rows(self, x: Array, total: Array) -> None:
        """Sums x, read as rows of total.size values."""

    def add(self, x: Array, y: Array) -> None:
        """y += x, with y read as rows of x.size values."""

    def product(self, a: Array, b: Array, c: Array) -> None:
        """c = a * b, element by element."""

    def transpose(self, x: Array, y: Array) -> None:
        """x: [N, A, B]   y: [N, B, A]."""


class ActivationKernels(Protocol):
    """Arrays are [rows, size]. For IN_PLACE_ACTIVATIONS, y may be x and dx may be dy."""

    def forward(self, name: str, x: Array, y: Array) -> None: ...

    def backward(self, name: str, x: Array, y: Array, dy: Array, dx: Array) -> None: ...


class CostKernels(Protocol):
    """Inputs are [rows, size], ids int32 [rows], and cost and dcost [rows, 1]."""

    def cross_entropy(self, p: Array, ids: Array, cost: Array) -> None:
        """cost = -ln p[id]."""

    def cross_entropy_backward(self, p: Array, ids: Array, dcost: Array, dp: Array) -> None: ...

    def softmax_cross_entropy(self, x: Array, ids: Array, p: Array, cost: Array) -> None:
        """p = softmax(x), and cost = -ln p[id], which stays finite where p underflows."""

    def softmax_cross_entropy_backward(
        self, p: Array, ids: Array, dcost: Array, dx: Array
    ) -> None: ...

    def square_error(self, a: Array, b: Array, cost: Array) -> None:
        """cost = the sum of (a - b)^2 over each row."""

    def square_error_backward(self, a: Array, b: Array, dcost: Array, da: Array) -> None: ...


class UpdateKernels(Protocol):
    """Arrays are flat. The settings come in an array because they change between replays."""

    def momentum(self, w: Array, dw: Array, velocity: Array, settings: Array) -> None:
        """settings: rate, decay, momentum."""

    def adam(self, w: Array, dw: Array, mean: Array, square: Array, settings: Array) -> None:
        """settings: rate, decay, 1 - beta1, 1 - beta2, epsilon; the caller corrects for bias."""


class Kernels(Protocol):
    """A back end. An operation runs at once or, within `record`, whenever its program does."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def conv(self) -> ConvKernels: ...
    @property
    def pool(self) -> PoolKernels: ...
    @property
    def matrix(self) -> MatrixKernels: ...
    @property
    def activation(self) -> ActivationKernels: ...
    @property
    def cost(self) -> CostKernels: ...
    @property
    def update(self) -> UpdateKernels: ...

    def zeros(self, size: int, dtype: Any = None) -> Array:
        """A flat array, of `self.dtype` by default, aligned as the kernels like it."""

    def record(self) -> AbstractContextManager[list[Step]]:
        """Collects the operations that are called, in place of running them."""

    def link(self, steps: Sequence[Step]) -> Program:
        """Joins recorded steps into one call that replays them on the same arrays."""
