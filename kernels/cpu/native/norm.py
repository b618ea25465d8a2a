"""Layer norm and RMS norm. Each row comes from memory once, and is then read from the cache."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, helper, share
from oarlock.kernels.cpu.native.simd import (
    Vector,
    copy,
    dropout_mask,
    fill_zeros,
    first_lanes,
    load,
    padded_width,
    splat,
    sqrt,
    store,
    total,
    where,
)
from oarlock.kernels.cpu.target import LANES


@helper
def _dropped(
    x: Vector, position: int, key0: int, key1: int, threshold: int, kept_scale: float
) -> Vector:
    if threshold == 0:
        return x * kept_scale
    return where(dropout_mask(position, key0, key1, threshold), x * kept_scale, splat(0))


@helper
def _variance(x: Floats, mean: Vector, width: int) -> float:
    squares = splat(0)
    for j in range(0, width, LANES):
        centred = where(first_lanes(width - j), load(x + j, width - j) - mean, splat(0))
        squares = squares + centred * centred
    return float(total(squares)) / width


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    has_branch: int,
    branch: Floats,
    key: Ints,
    salt: int,
    threshold: int,
    kept_scale: float,
    summed: Floats,
    scale: Floats,
    shift: Floats,
    epsilon: float,
    centres: int,
    statistics: Floats,
    y: Floats,
    rows: int,
    width: int,
) -> None:
    """Normalises `summed`: the total that it writes or, without a branch, x itself."""
    start, stop = share(rows, task, tasks)
    key0 = key[0] ^ salt
    key1 = key[1] ^ salt
    first = key[2] * width
    for row in range(start, stop):
        at = row * width
        sums = splat(0)
        for j in range(0, width, LANES):
            left = width - j
            value = load(x + at + j, left)
            if has_branch:
                term = load(branch + at + j, left)
                value = value + _dropped(term, first + at + j, key0, key1, threshold, kept_scale)
                store(summed + at + j, value, left)
            sums = sums + value
        statistics[2 * row] = total(sums) / width if centres else 0
        mean = splat(statistics[2 * row])
        rstd = 1 / sqrt(splat(_variance(summed + at, mean, width) + epsilon))
        store(statistics + 2 * row + 1, rstd, 1)
        for j in range(0, width, LANES):
            left = width - j
            xhat = (load(summed + at + j, left) - mean) * rstd
            store(y + at + j, xhat * load(scale + j, left) + load(shift + j, left), left)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    scale: Floats,
    centres: int,
    statistics: Floats,
    dy: Floats,
    has_dtotal: int,
    dtotal: Floats,
    dx: Floats,
    has_dbranch: int,
    dbranch: Floats,
    key: Ints,
    salt: int,
    threshold: int,
    kept_scale: float,
    parts: Floats,
    rows: int,
    width: int,
) -> None:
    """Leaves each task's part of dscale, and then of dshift, in its row of `parts`."""
    start, stop = share(rows, task, tasks)
    key0 = key[0] ^ salt
    key1 = key[1] ^ salt
    first = key[2] * width
    # They are summed in scratch, since neighbouring tasks' parts share a cache line.
    dscale = scratch
    dshift = scratch + padded_width(width)
    fill_zeros(scratch, 2 * padded_width(width))
    for row in range(start, stop):
        at = row * width
        mean = splat(statistics[2 * row])
        rstd = splat(statistics[2 * row + 1])
        sums = splat(0)
        products = splat(0)
        for j in range(0, width, LANES):
            left = width - j
            xhat = where(first_lanes(left), (load(x + at + j, left) - mean) * rstd, splat(0))
            gradient = load(dy + at + j, left)
            store(dscale + j, load(dscale + j, LANES) + gradient * xhat, LANES)
            store(dshift + j, load(dshift + j, LANES) + gradient, LANES)
            dxhat = gradient * load(scale + j, left)
            sums = sums + dxhat
            products = products + dxhat * xhat
        mean_dxhat = splat(total(sums) / width if centres else 0)
        mean_product = splat(total(products) / width)
        for j in range(0, width, LANES):
            left = width - j
            xhat = (load(x + at + j, left) - mean) * rstd
            dxhat = load(dy + at + j, left) * load(scale + j, left)
            gradient = (dxhat - mean_dxhat - xhat * mean_product) * rstd
            if has_dtotal:
                gradient = gradient + load(dtotal + at + j, left)
            store(dx + at + j, gradient, left)
            if has_dbranch:
                gradient = _dropped(gradient, first + at + j, key0, key1, threshold, kept_scale)
                store(dbranch + at + j, gradient, left)
    copy(dscale, parts + 2 * task * width, width)
    copy(dshift, parts + (2 * task + 1) * width, width)


def sum_parts(
    task: int,
    tasks: int,
    scratch: Floats,
    parts: Floats,
    count: int,
    dscale: Floats,
    dshift: Floats,
    width: int,
) -> None:
    for j in range(0, width, LANES):
        left = width - j
        scales = splat(0)
        shifts = splat(0)
        for part in range(count):
            scales = scales + load(parts + 2 * part * width + j, left)
            shifts = shifts + load(parts + (2 * part + 1) * width + j, left)
        store(dscale + j, scales, left)
        store(dshift + j, shifts, left)
