"""Kernels of ensembles and of embedded numbers. Gradients go by the names of their values."""

from __future__ import annotations

from oarlock.kernels.cpu.native.lowlevel import Floats, helper, share
from oarlock.kernels.cpu.native.simd import add_scaled, copy, fill_zeros, load, store
from oarlock.kernels.cpu.target import LANES


@helper
def _add_product(a: Floats, b: Floats, target: Floats, count: int) -> None:
    for i in range(0, count, LANES):
        left = count - i
        store(target + i, load(target + i, left) + load(a + i, left) * load(b + i, left), left)


def scale(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    scales: Floats,
    y: Floats,
    samples: int,
    members: int,
    x_members: int,
    size: int,
) -> None:
    start, stop = share(samples, task, tasks)
    for sample in range(start, stop):
        for member in range(members):
            source = x + (sample * x_members + min(member, x_members - 1)) * size
            own = scales + member * size
            target = y + (sample * members + member) * size
            for i in range(0, size, LANES):
                store(target + i, load(source + i, size - i) * load(own + i, size - i), size - i)


def scale_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    scales: Floats,
    y: Floats,
    samples: int,
    members: int,
    x_members: int,
    size: int,
) -> None:
    start, stop = share(samples, task, tasks)
    for sample in range(start, stop):
        fill_zeros(x + sample * x_members * size, x_members * size)
        for member in range(members):
            target = x + (sample * x_members + min(member, x_members - 1)) * size
            source = y + (sample * members + member) * size
            _add_product(source, scales + member * size, target, size)


def scale_gradient(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    scales: Floats,
    y: Floats,
    samples: int,
    members: int,
    x_members: int,
    size: int,
) -> None:
    start, stop = share(members, task, tasks)
    fill_zeros(scales + start * size, (stop - start) * size)
    for sample in range(samples):
        for member in range(start, stop):
            source = x + (sample * x_members + min(member, x_members - 1)) * size
            gradient = y + (sample * members + member) * size
            _add_product(source, gradient, scales + member * size, size)


@helper
def _place(value: float, bins: int) -> float:
    """A value from 0 to 1, counted in bins. NaN counts as 0."""
    return min(value, 1.0) * bins if value > 0 else 0.0


def embed(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    slopes: Floats,
    rises: Floats,
    y: Floats,
    rows: int,
    values: int,
    bins: int,
    width: int,
) -> None:
    """It makes a value's vector at each edge of a bin, in `scratch`, and then interpolates."""
    start, stop = share(values, task, tasks)
    for value in range(start, stop):
        slope = slopes + value * width
        own = rises + value * bins * width
        fill_zeros(scratch, width)
        add_scaled(slope, -1.0, scratch, width)
        for j in range(bins):
            add_scaled(own + j * width, -0.5, scratch, width)
        for j in range(bins):
            edge = scratch + (j + 1) * width
            copy(scratch + j * width, edge, width)
            add_scaled(own + j * width, 1.0, edge, width)
            add_scaled(slope, 2 / bins, edge, width)
        for row in range(rows):
            place = _place(x[row * values + value], bins)
            j = min(int(place), bins - 1)
            target = y + (row * values + value) * width
            for i in range(0, width, LANES):
                below = load(scratch + j * width + i, width - i)
                above = load(scratch + (j + 1) * width + i, width - i)
                store(target + i, below + (above - below) * (place - j), width - i)


def embed_backward(
    task: int,
    tasks: int,
    scratch: Floats,
    x: Floats,
    slopes: Floats,
    rises: Floats,
    y: Floats,
    rows: int,
    values: int,
    bins: int,
    width: int,
) -> None:
    """A bin's gradient is that of the edges above it, less half of that of all the edges."""
    start, stop = share(values, task, tasks)
    for value in range(start, stop):
        fill_zeros(scratch, (bins + 1) * width)
        for row in range(rows):
            place = _place(x[row * values + value], bins)
            j = min(int(place), bins - 1)
            source = y + (row * values + value) * width
            add_scaled(source, 1 - (place - j), scratch + j * width, width)
            add_scaled(source, place - j, scratch + (j + 1) * width, width)
        for j in range(bins - 1, -1, -1):
            add_scaled(scratch + (j + 1) * width, 1.0, scratch + j * width, width)
        slope = slopes + value * width
        fill_zeros(slope, width)
        for j in range(bins):
            own = rises + (value * bins + j) * width
            copy(scratch + (j + 1) * width, own, width)
            add_scaled(scratch, -0.5, own, width)
            add_scaled(own, 2 / bins, slope, width)
