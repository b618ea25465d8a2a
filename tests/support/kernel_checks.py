"""Holding a fast kernel to the float64 reference."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.reference import ReferenceKernels

GUARD, GUARD_VALUE = 64, 12345
threads = st.integers(1, 3)
seeds = st.integers(0, 2**32 - 1)
# Around the vector and tile widths of every target.
widths = st.sampled_from([1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 24, 31, 33, 48, 49, 65, 83])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def output(*shape):
    """Full of NaN, so that a cell that a kernel skips, or adds to, shows."""
    return np.full(shape, np.nan, np.float32)


def compare(operation, thread_count, *arrays):
    """Runs `operation(kernels, *arrays)` on both back ends, and compares every array after."""
    wanted = [a.astype(np.float64) if a.dtype.kind == "f" else a.copy() for a in arrays]
    operation(ReferenceKernels(np.float64), *wanted)
    guarded = [np.pad(a.ravel(), GUARD, constant_values=GUARD_VALUE) for a in arrays]
    got = [g[GUARD:-GUARD].reshape(a.shape) for g, a in zip(guarded, arrays, strict=True)]
    kernels = CpuKernels(thread_count)
    with kernels.record() as steps:
        operation(kernels, *got)
    kernels.link(steps)()
    for whole, actual, expected in zip(guarded, got, wanted, strict=True):
        assert (whole[:GUARD] == GUARD_VALUE).all() and (whole[-GUARD:] == GUARD_VALUE).all()
        ordinary = np.abs(expected[np.abs(expected) < 1e30])
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5 * ordinary.max(initial=1))
    return got


def window_counts(image, window, round_up):
    room = [image[a] + 2 * window.padding[a] - window.reach(a) for a in (0, 1)]
    counts = [(room[a] + round_up * (window.stride[a] - 1)) // window.stride[a] + 1 for a in (0, 1)]
    assume(min(counts) >= 1)
    return counts
