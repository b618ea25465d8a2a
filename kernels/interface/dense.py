"""The kernels on matrices, rows and flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from oarlock.kernels.interface.arrays import Array

# The activations whose derivative follows from their output, so that they can run in place.
IN_PLACE_ACTIVATIONS = (
    "relu",
    "sigmoid",
    "tanh",
    "softmax",
    "stanh",
    "brelu",
    "relu6",
    "elu",
    "exponential",
    "sqrt",
    "reciprocal",
)
ACTIVATIONS = (
    *IN_PLACE_ACTIVATIONS,
    "softrelu",
    "abs",
    "square",
    "log",
    "leaky_relu",
    "gelu",
    "silu",
)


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

    def clear(self, x: Array) -> None:
        """x = 0."""

    def add(self, x: Array, y: Array) -> None:
        """y += x, with y read as rows of x.size values."""

    def product(self, a: Array, b: Array, c: Array) -> None:
        """c = a * b, element by element."""

    def elementwise(self, sign: str, a: Array, b: Array, c: Array) -> None:
        """c = a + b, a - b or a * b. They are [N, P, C], and an axis of 1 in a or b is repeated."""

    def sum_pixels(self, x: Array, total: Array) -> None:
        """Sums x, [N, P, C], along each axis on which `total` is 1."""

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

        The choice is a hash of the position, `salt` and the first two int32 of `key`. So it is the
        same on every back end and thread, and calling this on a gradient applies the same mask.
        Positions count from row key[2], for an x that is a share of a batch.
        """


class ActivationKernels(Protocol):
    """Arrays are [rows, size]. For IN_PLACE_ACTIVATIONS, y may be x and dx may be dy."""

    def forward(self, name: str, x: Array, y: Array, slope: float = 0) -> None:
        """`slope` is leaky_relu's."""

    def backward(
        self, name: str, x: Array, y: Array, dy: Array, dx: Array, slope: float = 0
    ) -> None: ...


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

    def step(self, rule: str, w: Array, dw: Array, slots: Sequence[Array], settings: Array) -> None:
        """One step of an optimizer. `slots` are what it remembers; the reference has each rule.

        settings: rate, L2 decay, L1 decay, the share of w that is taken off it, and three of the
        rule's own.
        """

    def blend(self, x: Array, mean: Array, gain: Array) -> None:
        """mean += gain[0] * (x - mean). With a gain of 1 it is an exact copy."""
