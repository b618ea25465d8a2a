"""Copies to the GPU through pinned memory, so that the host need not wait for them."""

from __future__ import annotations

from collections import defaultdict, deque
from typing import Any, NamedTuple

import numpy as np

from oarlock.kernels.types import Array

SMALLEST = 1 << 12  # bytes in a buffer
LARGEST = 1 << 27
# Of each size. They also bound how far the host runs ahead of the GPU.
MOST_BUFFERS = 64
MOST_BYTES = 1 << 26


class _Buffer(NamedTuple):
    memory: Array
    copied: Any  # an event


class Staging:
    """A pool of pinned buffers, for one thread at a time."""

    def __init__(self, cupy: Any) -> None:
        self._cuda = cupy.cuda
        self._buffers: defaultdict[int, deque[_Buffer]] = defaultdict(deque)  # the oldest first

    def send(self, target: Any, values: Array) -> None:
        """Casts and broadcasts. The target is contiguous, and `values` is free again at once."""
        if target.nbytes > LARGEST:  # not worth keeping pinned
            target.set(np.ascontiguousarray(np.broadcast_to(values, target.shape), target.dtype))
            return
        buffer = self._free_buffer(max(SMALLEST, 1 << (target.nbytes - 1).bit_length()))
        staged = buffer.memory[: target.nbytes].view(target.dtype).reshape(target.shape)
        staged[...] = values
        target.set(staged)
        buffer.copied.record()

    def _free_buffer(self, size: int) -> _Buffer:
        buffers = self._buffers[size]
        most = max(2, min(MOST_BUFFERS, MOST_BYTES // size))
        if buffers and (len(buffers) >= most or buffers[0].copied.done):
            buffers[0].copied.synchronize()
            buffers.rotate(-1)
        else:
            memory = np.frombuffer(self._cuda.alloc_pinned_memory(size), np.uint8, size)
            buffers.append(_Buffer(memory, self._cuda.Event(disable_timing=True)))
        return buffers[-1]
