"""Batch norm on [rows, width], with the residual and the rectifier that follow it.

The passes over x take it in lines of a few rows, with each channel's constants repeated to the
length of a line in scratch. So their loops are long and their vectors full, at any width.
"""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.arguments import ELU, NO_RECTIFIER, PLAIN_RELU, SILU
from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.moments import two_rows
from oarlock.kernels.cpu.native.simd import (
    Vector,
    add_scaled,
    at_least,
    copy,
    fill_zeros,
    load,
    padded_width,
    splat,
    sqrt,
    store,
    where,
)
from oarlock.kernels.cpu.native.vector_math import rectifier_slope, rectify
from oarlock.kernels.cpu.target import LANES


@helper
def _inverse_spread(variance: Floats, epsilon: float, left: int) -> Vector:
    return 1 / sqrt(load(variance, left) + epsilon)


@helper
def _rectified(kind: int, slope: float, z: Vector) -> Vector:
    if kind == NO_RECTIFIER:
        return z
    return at_least(z, splat(0)) if kind == PLAIN_RELU else rectify(kind, splat(slope), z)


@helper
def _rectified_backward(kind: int, slope: float, z: Vector, dy: Vector) -> Vector:
    if kind == NO_RECTIFIER:
        return dy
    if kind == PLAIN_RELU:
        return where(z > 0, dy, splat(0))
    known = rectify(ELU, splat(slope), z) if kind == ELU else z
    return dy * rectifier_slope(kind, splat(slope), known)


@helper
def _count_lines(start: int, stop: int, width: int, line: int) -> int:
    """The lines that hold the rows from `start` to `stop`."""
    return ((stop - start) * width + line - 1) // line


@helper
def _repeat_row(width: int, line: int, values: Floats) -> None:
    """Repeats the first `width` values to the length of a line."""
    for row in range(1, line // width):
        copy(values, values + row * width, width)


@helper
def _fill_constants(norm: Any, width: int, line: int, scratch: Floats) -> Any:
    """The lines for z = (x - centre) * factor + offset, and a line of zeros."""
    mean, variance, epsilon, scale, shift = norm
    step = padded_width(line)
    centres = scratch
    factors = scratch + step
    offsets = scratch + 2 * step
    zeros = scratch + 3 * step
    for c in range(0, width, LANES):
        left = width - c
        inverse = _inverse_spread(variance + c, epsilon, left)
        store(centres + c, load(mean + c, left), LANES)
        store(factors + c, load(scale + c, left) * inverse, LANES)
        store(offsets + c, load(shift + c, left), LANES)
    for i in range(3):
        _repeat_row(width, line, scratch + i * step)
    fill_zeros(zeros, step)
    return centres, factors, offsets, zeros


@helper
def _normalize_vector(kind: int, slope: float, lines: Any, i: int, left: int) -> None:
    x, residual, y, centres, factors, offsets = lines
    centred = load(x + i, left) - load(centres + i, LANES)
    z = centred * load(factors + i, LANES) + load(offsets + i, LANES) + load(residual + i, left)
    store(y + i, _rectified(kind, slope, z), left)


def normalize(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    line: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    has_residual: int,
    residual: Floats,
    kind: int,
    slope: float,
    y: Floats,
) -> None:
    norm = mean, variance, epsilon, scale, shift
    centres, factors, offsets, zeros = _fill_constants(norm, width, line, scratch)
    start, stop = share(rows, task, tasks)
    for n in range(_count_lines(start, stop, width, line)):
        at = start * width + n * line
        count = min(line, stop * width - at)
        addends = residual + at if has_residual else zeros
        lines = x + at, addends, y + at, centres, factors, offsets
        # The common kinds have loops with no branch in them, which are twice as quick.
        whole = count & -LANES
        if kind == NO_RECTIFIER:
            for i in range(0, whole, LANES):
                _normalize_vector(NO_RECTIFIER, slope, lines, i, LANES)
        elif kind == PLAIN_RELU:
            for i in range(0, whole, LANES):
                _normalize_vector(PLAIN_RELU, slope, lines, i, LANES)
        elif kind == SILU:
            for i in range(0, whole, LANES):
                _normalize_vector(SILU, slope, lines, i, LANES)
        else:
            whole = 0
        for i in range(whole, count, LANES):
            _normalize_vector(kind, slope, lines, i, count - i)


@helper
def _sum_vector(kind: int, slope: float, lines: Any, i: int, left: int) -> None:
    x, residual, dy, dz, centres, factors, offsets, dy_offsets, products, plains = lines
    centred = load(x + i, left) - load(centres + i, LANES)
    z = centred * load(factors + i, LANES) + load(offsets + i, LANES) + load(residual + i, left)
    gradient = _rectified_backward(kind, slope, z, load(dy + i, left) + load(dy_offsets + i, LANES))
    store(dz + i, gradient, left)
    store(products + i, load(products + i, LANES) + gradient * centred, left)
    store(plains + i, load(plains + i, LANES) + gradient, left)


def sum_gradients(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    line: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    has_residual: int,
    residual: Floats,
    kind: int,
    slope: float,
    dy: Floats,
    pixels: int,
    daverage: Floats,
    writes_dz: int,
    dz: Floats,
    sums: Floats,
) -> None:
    """Takes dy back through the rectifier, whose input z it computes again, and sums the result.

    `daverage` is the gradient of the average of each `pixels` rows of y.
    """
    norm = mean, variance, epsilon, scale, shift
    centres, factors, offsets, zeros = _fill_constants(norm, width, line, scratch)
    step = padded_width(line)
    dy_offsets = zeros + step
    products = zeros + 2 * step
    plains = zeros + 3 * step
    unwanted = zeros + 4 * step
    fill_zeros(products, 2 * step)
    start, stop = share(rows, task, tasks)
    for sample in range(start // pixels, (stop + pixels - 1) // pixels):
        fill_zeros(dy_offsets, step)
        add_scaled(daverage + sample * width, 1 / pixels, dy_offsets, width)
        _repeat_row(width, line, dy_offsets)
        first = max(start, sample * pixels)
        end = min(stop, (sample + 1) * pixels)
        for n in range(_count_lines(first, end, width, line)):
            at = first * width + n * line
            count = min(line, end * width - at)
            addends = residual + at if has_residual else zeros
            target = dz + at if writes_dz else unwanted
            arrays = x + at, addends, dy + at, target
            lines = (*arrays, centres, factors, offsets, dy_offsets, products, plains)
            whole = count & -LANES
            if kind == NO_RECTIFIER:
                for i in range(0, whole, LANES):
                    _sum_vector(NO_RECTIFIER, slope, lines, i, LANES)
            elif kind == PLAIN_RELU:
                for i in range(0, whole, LANES):
                    _sum_vector(PLAIN_RELU, slope, lines, i, LANES)
            elif kind == SILU:
                for i in range(0, whole, LANES):
                    _sum_vector(SILU, slope, lines, i, LANES)
            else:
                whole = 0
            for i in range(whole, count, LANES):
                _sum_vector(kind, slope, lines, i, count - i)
    own_products, own_plains = two_rows(sums, task, width)
    fill_zeros(own_products, 2 * padded_width(width))
    for row in range(line // width):
        add_scaled(products + row * width, 1.0, own_products, width)
        add_scaled(plains + row * width, 1.0, own_plains, width)


def merge_gradient_sums(
    task: int,
    tasks: int,
    scratch: Floats,
    sums: Floats,
    parts: int,
    width: int,
    variance: Floats,
    epsilon: float,
    dscale: Floats,
    dshift: Floats,
) -> None:
    for c in range(0, width, LANES):
        product = splat(0)
        plain = splat(0)
        for part in range(parts):
            products, plains = two_rows(sums, part, width)
            product = product + load(products + c, LANES)
            plain = plain + load(plains + c, LANES)
        store(dscale + c, product * _inverse_spread(variance + c, epsilon, width - c), width - c)
        store(dshift + c, plain, width - c)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    line: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    dy: Floats,
    dscale: Floats,
    dshift: Floats,
    dx: Floats,
) -> None:
    """dx = (dy - (x - centre) * slope - offset) * factor."""
    norm = mean, variance, epsilon, scale, dshift
    centres, factors, offsets, slopes = _fill_constants(norm, width, line, scratch)
    for c in range(0, width, LANES):
        inverse = _inverse_spread(variance + c, epsilon, width - c)
        store(slopes + c, load(dscale + c, width - c) * inverse, LANES)
    _repeat_row(width, line, slopes)
    start, stop = share(rows, task, tasks)
    for n in range(_count_lines(start, stop, width, line)):
        at = start * width + n * line
        count = min(line, stop * width - at)
        for i in range(0, count, LANES):
            left = count - i
            centred = load(x + (at + i), left) - load(centres + i, LANES)
            through_statistics = centred * load(slopes + i, LANES) + load(offsets + i, LANES)
            gradient = load(dy + (at + i), left) - through_statistics * (1 / rows)
            store(dx + (at + i), gradient * load(factors + i, LANES), left)


def fold(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    rows: int,
    width: int,
    mean: Floats,
    variance: Floats,
    epsilon: float,
    scale: Floats,
    shift: Floats,
    bias: Floats,
    y: Floats,
    new_bias: Floats,
) -> None:
    """Here each row is a filter."""
    start, stop = share(rows, task, tasks)
    for row in range(start, stop):
        store(scratch, scale[row] * _inverse_spread(variance + row, epsilon, 1), LANES)
        factor = scratch[0]
        new_bias[row] = (bias[row] - mean[row]) * factor + shift[row]
        for i in range(0, width, LANES):
            store(y + (row * width + i), load(x + (row * width + i), width - i) * factor, width - i)
