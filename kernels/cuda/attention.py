"""Attention in CuPy, on padded blocks of many sequences."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock.kernels.cuda.padding import PaddedBlock, Upload, similar_lengths
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference.attention import AttentionKernels, Heads, SequenceBlock
from oarlock.kernels.types import Array

MOST_PAIRS = 1 << 24  # of steps, in all the heads, whose scores a device holds at once


class CudaAttention(AttentionKernels):
    """The reference's formulas, for a block of sequences at a time. It has no kernel of its own."""

    def __init__(self, recorder: Recorder, xp: Any, upload: Upload) -> None:
        super().__init__(recorder, xp)
        self._upload = upload
        # The backward pass, and other layers, pad the same way.
        self._padded = functools.lru_cache(8)(self._pad)

    def _blocks(
        self, heads: Heads, lengths: Array, key_lengths: Array
    ) -> Iterable[tuple[SequenceBlock, SequenceBlock]]:
        both = np.array([lengths, key_lengths], np.int64)
        return self._padded(both.tobytes(), MOST_PAIRS / heads.queries)

    def _pad(
        self, length_bytes: bytes, most_pairs: float
    ) -> list[tuple[SequenceBlock, SequenceBlock]]:
        own, other = np.frombuffer(length_bytes, np.int64).reshape(2, -1)
        longer = np.where(np.minimum(own, other) > 0, np.maximum(own, other), 0)
        blocks: list[tuple[SequenceBlock, SequenceBlock]] = []
        for numbers in similar_lengths(longer, most_pairs):
            queries = PaddedBlock(self._upload, own, numbers)
            is_alike = np.array_equal(own, other)
            keys = queries if is_alike else PaddedBlock(self._upload, other, numbers)
            blocks.append((queries, keys))
        return blocks
