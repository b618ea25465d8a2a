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


class Cell(NamedTuple):
    """The direction and the activations of a recurrence."""

    reversed: bool
    candidate: str
    gate: str = "sigmoid"
    state: str = "tanh"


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

    def copy_columns(self, x: Array, y: Array, x_start: int, y_start: int, count: int) -> None:
        """Copies some columns of one matrix to another, and leaves y's others as they are."""


class RowKernels(Protocol):
    """Arrays are [rows, size]."""

    def combine(self, x: Array, y: Array, targets: Array, sources: Array, weights: Array) -> None:
        """y = 0, then y[targets[j]] += weights[j] * x[sources[j]]. The tables are read at once.

        Swapping the two tables gives the gradient.
        """

    def look_up(self, table: Array, ids: Array, y: Array) -> None: ...

    def look_up_backward(self, dy: Array, ids: Array, dtable: Array, used: Array) -> None:
        """Touches only the rows in `ids`, and those that `used` marks as not zero.

        `used` has an int32 for each row of the table, and is left marking the rows in `ids`.
        """

    def dropout(self, x: Array, y: Array, key: Array, salt: int, rate: float, scale: float) -> None:
        """y = scale * x, or 0 with probability `rate`.

        The choice is a hash of the position, `salt` and the two int32 of `key`. So it is the same
        on every back end and thread, and calling this on a gradient applies the same mask.
        """


class RecurrentKernels(Protocol):
    """Sequences are stacked rows, and `lengths` is read at once. D is the size of the state.

    x is the input, already projected. `states` are [sequences, D]: the initial states going in, and
    the final ones coming out. `before` gets the states that entered each row, and `gates` the
    activated gates; backward passes read both. `dstates` are the initial states' gradients.
    """

    def lstm(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: Array,
        bias: Array,
        peepholes: Array,
        states: tuple[Array, Array],
        before: tuple[Array, Array],
        gates: Array,
        h: Array,
        c: Array,
    ) -> None:
        """x: [rows, 4D], as candidate, input, forget, output.   w: [D, 4D]   peepholes: [3D]."""

    def lstm_backward(
        self,
        cell: Cell,
        lengths: Array,
        w: Array,
        peepholes: Array,
        gates: Array,
        c_before: Array,
        c: Array,
        dh: Array,
        dc: Array | None,
        dx: Array,
        dstates: tuple[Array, Array],
    ) -> None: ...

    def gru(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: tuple[Array, Array],
        bias: Array,
        state: Array,
        before: Array,
        gates: Array,
        reset: Array,
        h: Array,
    ) -> None:
        """x: [rows, 3D], as update, reset, candidate.   w: [D, 2D] and [D, D].

        `reset` gets the reset gate times the state before.
        """

    def gru_backward(
        self,
        cell: Cell,
        lengths: Array,
        w: tuple[Array, Array],
        gates: Array,
        before: Array,
        dh: Array,
        dx: Array,
        dstate: Array,
    ) -> None: ...

    def plain(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: Array,
        bias: Array,
        state: Array,
        before: Array,
        h: Array,
    ) -> None:
        """h = candidate(x + h_before @ w + bias)."""

    def plain_backward(
        self, cell: Cell, lengths: Array, w: Array, h: Array, dh: Array, dx: Array, dstate: Array
    ) -> None: ...


class CrfKernels(Protocol):
    """x: [rows, K] scores.   w: [K + 2, K]: start scores, end scores, and from row to column.

    `lengths` is read at once. cost and dcost are [sequences, 1], and an empty sequence costs 0.
    """

    def forward(
        self, lengths: Array, x: Array, w: Array, ids: Array, alphas: Array, cost: Array
    ) -> None:
        """cost = ln Z less the labelled path's score.

        `alphas` gets the logarithms of the forward sums, less the largest of each row.
        """

    def backward(
        self,
        lengths: Array,
        x: Array,
        w: Array,
        ids: Array,
        alphas: Array,
        dcost: Array,
        dx: Array,
        dw: Array,
    ) -> None: ...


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
    @property
    def rows(self) -> RowKernels: ...
    @property
    def recurrent(self) -> RecurrentKernels: ...
    @property
    def crf(self) -> CrfKernels: ...
    @property
    def xp(self) -> Any:
        """The array namespace, for index tables and for what `compute` runs."""

    def compute(self, step: Step) -> None:
        """Makes an operation of a function that reads and writes arrays through `xp`."""

    def zeros(self, size: int, dtype: Any = None) -> Array:
        """A flat array, of `self.dtype` by default, aligned as the kernels like it."""

    def record(self) -> AbstractContextManager[list[Step]]:
        """Collects the operations that are called, in place of running them."""

    def link(self, steps: Sequence[Step]) -> Program:
        """Joins recorded steps into one call that replays them on the same arrays."""
