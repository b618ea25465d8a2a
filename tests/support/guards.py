"""Guard values around every buffer that the CPU back end makes, scratch and plans included."""

import math
import sys
import weakref

import numpy as np

from oarlock.kernels import cpu  # noqa: F401 (so that its modules are there to be patched)
from oarlock.kernels.cpu import launch, threads
from oarlock.runtime.buffers import Buffers

MARGIN, FILLING = 256, 0xFF  # bytes; as floats they are NaN, so that reading one shows too


def install(patch):
    """After each native call, every guard must be whole."""
    live, plain_zeros, plain_run = [], threads.aligned_zeros, threads.ThreadPool.run

    def guarded_zeros(size, dtype=np.float32):
        length = size * np.dtype(dtype).itemsize
        whole = plain_zeros(length + 2 * MARGIN, np.uint8)
        whole[:MARGIN] = whole[MARGIN + length :] = FILLING
        raw = whole.base
        start = whole.ctypes.data - raw.ctypes.data
        live.append((weakref.ref(raw), start, start + MARGIN + length))
        return whole[MARGIN : MARGIN + length].view(dtype)

    def checked_run(pool, program, length, scratch_floats, parallel):
        with pool._lock:
            pool._reserve(scratch_floats)  # no more than was asked for
        plain_run(pool, program, length, scratch_floats, parallel)
        live[:] = [each for each in live if each[0]() is not None]
        for reference, *starts in live:
            for start in starts if (raw := reference()) is not None else ():
                assert (raw[start : start + MARGIN] == FILLING).all(), (
                    "a kernel wrote out of bounds"
                )

    def exact_block(buffers, shape, dtype=None):
        return buffers._kernels.zeros(math.prod(shape), dtype).reshape(shape)

    def exact_temporary(family, name, size):
        array = guarded_zeros(size)
        array.fill(np.nan)  # it holds whatever an earlier operation left
        return array

    for name, module in list(sys.modules.items()):
        if name.startswith("oarlock.kernels.cpu") and hasattr(module, "aligned_zeros"):
            patch.setattr(module, "aligned_zeros", guarded_zeros)
    patch.setattr(threads.ThreadPool, "run", checked_run)
    patch.setattr(launch.NativeFamily, "temporary", exact_temporary)
    patch.setattr(Buffers, "take", exact_block)
    patch.setattr(Buffers, "give_back", lambda buffers, array: None)
