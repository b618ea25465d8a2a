"""Kernels on whole rows. Each task owns a stretch of the rows that are written, so none collide."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, share
from oarlock.kernels.cpu.native.simd import (
    add_scaled,
    copy,
    dropout_mask,
    fill_zeros,
    load,
    splat,
    store,
    where,
)
from oarlock.kernels.cpu.target import LANES

_BLOCK = 64  # rows of a table


def combine(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    y: Floats,
    rows: int,
    width: int,
    targets: Ints,
    sources: Ints,
    weights: Floats,
    count: int,
) -> None:
    start, stop = share(rows, task, tasks)
    fill_zeros(y + start * width, (stop - start) * width)
    for j in range(count):
        if start <= targets[j] < stop:
            add_scaled(x + sources[j] * width, weights[j], y + targets[j] * width, width)


def look_up(
    task: int,
    tasks: int,
    scratch: Floats,
    table: Floats,
    ids: Ints,
    count: int,
    width: int,
    y: Floats,
) -> None:
    start, stop = share(count, task, tasks)
    for j in range(start, stop):
        copy(table + ids[j] * width, y + j * width, width)


def pick(
    task: int,
    tasks: int,
    scratch: Floats,
    table: Floats,
    ids: Ints,
    rows: Floats,
    size: int,
    width: int,
) -> None:
    """The tasks split the values, so that they can share one long row."""
    at, stop = share(size, task, tasks)
    while at < stop:
        row = at // width
        count = min((row + 1) * width, stop) - at
        if ids[row] < 0:
            fill_zeros(rows + at, count)
        else:
            copy(table + ((ids[row] - row) * width + at), rows + at, count)
        at += count


def place(
    task: int,
    tasks: int,
    scratch: Floats,
    table: Floats,
    ids: Ints,
    rows: Floats,
    size: int,
    width: int,
) -> None:
    at, stop = share(size, task, tasks)
    while at < stop:
        row = at // width
        count = min((row + 1) * width, stop) - at
        if ids[row] >= 0:
            copy(rows + at, table + ((ids[row] - row) * width + at), count)
        at += count


def look_up_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    dy: Floats,
    ids: Ints,
    count: int,
    dtable: Floats,
    used: Ints,
    rows: int,
    width: int,
) -> None:
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        if used[row]:
            used[row] = 0
            fill_zeros(dtable + row * width, width)
    for j in range(count):
        if start <= ids[j] < stop:
            used[ids[j]] = 1
            add_scaled(dy + j * width, 1.0, dtable + ids[j] * width, width)


def bag(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    table: Floats,
    ids: Ints,
    factors: Floats,
    width: int,
    y: Floats,
) -> None:
    start, stop = share(sequences, task, tasks)
    fill_zeros(y + start * width, (stop - start) * width)
    for s in range(start, stop):
        for j in range(offsets[s], offsets[s + 1]):
            add_scaled(table + ids[j] * width, factors[j], y + s * width, width)


def bag_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    offsets: Ints,
    sequences: int,
    dy: Floats,
    ids: Ints,
    factors: Floats,
    dtable: Floats,
    used: Ints,
    rows: int,
    width: int,
) -> None:
    """The tasks own blocks of rows in turn, since a vocabulary starts with its commonest ids."""
    first = task * _BLOCK
    while first < rows:
        for row in range(first, min(first + _BLOCK, rows)):
            if used[row]:
                used[row] = 0
                fill_zeros(dtable + row * width, width)
        first += tasks * _BLOCK
    for s in range(sequences):
        for j in range(offsets[s], offsets[s + 1]):
            if ids[j] // _BLOCK % tasks == task:
                used[ids[j]] = 1
                add_scaled(dy + s * width, factors[j], dtable + ids[j] * width, width)


def dropout(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    y: Floats,
    size: int,
    width: int,
    key: Ints,
    salt: int,
    threshold: int,
    scale: float,
) -> None:
    start, stop = share(size, task, tasks)
    key0 = key[0] ^ salt
    key1 = key[1] ^ salt
    first = key[2] * width
    for i in range(start, stop, LANES):
        kept = dropout_mask(first + i, key0, key1, threshold)
        store(y + i, where(kept, load(x + i, stop - i) * scale, splat(0)), stop - i)
