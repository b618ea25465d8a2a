"""Costs, one value for each row."""

from __future__ import annotations

from oarlock.kernels.cpu.native.activation import softmax_row
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, share
from oarlock.kernels.cpu.native.simd import load, splat, store, total
from oarlock.kernels.cpu.target import LANES


def softmax_cross_entropy(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    ids: Ints,
    p: Floats,
    cost: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        largest, log_sum = softmax_row(x + row * width, p + row * width, width)
        cost[row] = log_sum + (largest - x[row * width + ids[row]])


def softmax_cross_entropy_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    p: Floats,
    ids: Ints,
    dcost: Floats,
    dx: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        end = (row + 1) * width
        for i in range(row * width, end, LANES):
            store(dx + i, load(p + i, end - i) * dcost[row], end - i)
        dx[row * width + ids[row]] -= dcost[row]


def square_error(
    task: int,
    tasks: int,
    scratch: Floats,
    a: Floats,
    b: Floats,
    cost: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        sums = splat(0)
        end = (row + 1) * width
        for i in range(row * width, end, LANES):
            difference = load(a + i, end - i) - load(b + i, end - i)
            sums = sums + difference * difference
        cost[row] = total(sums)


def square_error_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    a: Floats,
    b: Floats,
    dcost: Floats,
    da: Floats,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        scale = splat(2 * dcost[row])
        end = (row + 1) * width
        for i in range(row * width, end, LANES):
            store(da + i, (load(a + i, end - i) - load(b + i, end - i)) * scale, end - i)
