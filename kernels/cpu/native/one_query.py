"""Attention from one query for each sequence. `shares` has each head's weights side by side."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import AttentionShape
from oarlock.kernels.cpu.native.activation import softmax_row
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import add_scaled, fill_zeros, load, splat, total
from oarlock.kernels.cpu.target import LANES


@helper
def _dot(a: Floats, b: Floats, size: int) -> Any:
    sums = splat(0)
    for i in range(0, size, LANES):
        sums = sums + load(a + i, size - i) * load(b + i, size - i)
    return total(sums)


@helper
def _first_key(shape: AttentionShape, row: int, head: int) -> int:
    return (
        row * shape.kv_step + shape.key_start + head * shape.key_heads // shape.heads * shape.size
    )


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    shape: AttentionShape,
    scale: float,
    starts: Ints,
    stops: Ints,
    q: Floats,
    kv: Floats,
    shares: Floats,
    y: Floats,
) -> None:
    size = shape.size
    first, last = share(shape.sequences * shape.heads, task, tasks)
    for item in range(first, last):
        k = item // shape.heads
        head = item % shape.heads
        count = stops[k] - starts[k]
        query = q + (k * shape.q_step + head * size)
        keys = kv + _first_key(shape, starts[k], head)
        values = keys + shape.key_heads * size
        own = shares + (starts[k] * shape.heads + head * count)
        for j in range(count):
            own[j] = scale * _dot(query, keys + j * shape.kv_step, size)
        if count:
            softmax_row(own, own, count)
        fill_zeros(y + item * size, size)
        for j in range(count):
            add_scaled(values + j * shape.kv_step, own[j], y + item * size, size)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    shape: AttentionShape,
    scale: float,
    starts: Ints,
    stops: Ints,
    q: Floats,
    kv: Floats,
    shares: Floats,
    dy: Floats,
    dq: Floats,
    dkv: Floats,
) -> None:
    """A task takes all the heads that share some keys, so that it alone adds to those."""
    size = shape.size
    sharing = shape.heads // shape.key_heads
    to_values = shape.key_heads * size
    first, last = share(shape.sequences * shape.key_heads, task, tasks)
    for item in range(first * sharing, last * sharing):
        k = item // shape.heads
        head = item % shape.heads
        count = stops[k] - starts[k]
        query = k * shape.q_step + head * size
        keys = _first_key(shape, starts[k], head)
        own = shares + (starts[k] * shape.heads + head * count)
        given = dy + item * size
        along = 0.0
        for j in range(count):
            along += own[j] * _dot(given, kv + (keys + j * shape.kv_step + to_values), size)
        for j in range(count):
            key = keys + j * shape.kv_step
            dscore = scale * own[j] * (_dot(given, kv + (key + to_values), size) - along)
            add_scaled(kv + key, dscore, dq + query, size)
            add_scaled(q + query, dscore, dkv + key, size)
            add_scaled(given, own[j], dkv + (key + to_values), size)
