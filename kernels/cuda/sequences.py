"""The operations within each sequence, in CuPy, on padded blocks of many sequences."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.kernels.cuda.padding import PaddedBlock, Upload, similar_lengths
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference.activation import softmax
from oarlock.kernels.reference.sequences import (
    SequenceKernels,
    attention_gradients,
    attention_weights,
)
from oarlock.kernels.types import Array

MOST_PAIRS = 1 << 24  # of steps, in all the heads, whose scores a device holds at once


def _by_head(block: Array, heads: int, depth: int) -> Array:
    """A view of a padded block, as [q, k, v or just one, sequences, heads, steps, depth]."""
    return block.reshape(*block.shape[:2], -1, heads, depth).transpose(2, 0, 3, 1, 4)


class CudaSequences(SequenceKernels):
    """The reference's formulas, for a block of sequences at a time. It has no kernel of its own."""

    def __init__(self, recorder: Recorder, xp: Any, upload: Upload) -> None:
        super().__init__(recorder, xp)
        self._upload = upload

        @functools.lru_cache(4)  # the backward pass, and other layers, pad the same way
        def pad(length_bytes: bytes, most_pairs: float) -> list[PaddedBlock]:
            lengths = np.frombuffer(length_bytes, np.int64)
            groups = similar_lengths(lengths, most_pairs)
            return [PaddedBlock(upload, lengths, numbers) for numbers in groups]

        self._pad = pad

    def _blocks(self, lengths: Array, most_pairs: float = math.inf) -> list[PaddedBlock]:
        return self._pad(lengths.astype(np.int64).tobytes(), most_pairs)

    def _indices(self, values: Array) -> Array:
        return self._upload(values)

    def _visible(self, block: PaddedBlock, causal: bool, q: Array) -> Array:
        """The keys that each query may see. The causal mask hides the padding too."""
        return self._causal_mask(q) if causal else block.is_real[:, None, None]

    def softmax(self, lengths: Array, x: Array, y: Array) -> None:
        blocks = self._blocks(lengths)

        def step() -> None:
            for block in blocks:
                scores = self.xp.where(block.is_real, block.gather(x[:, 0]), -math.inf)
                block.scatter(softmax(scores), y)

        self.recorder.compute(step)

    def softmax_backward(self, lengths: Array, y: Array, dy: Array, dx: Array) -> None:
        blocks = self._blocks(lengths)

        def step() -> None:
            for block in blocks:
                ys = block.gather(y[:, 0])
                dys = block.gather(dy[:, 0])
                along = self.xp.where(block.is_real, ys * dys, 0).sum(1, keepdims=True)
                block.scatter(ys * (dys - along), dx)

        self.recorder.compute(step)

    def max(self, lengths: Array, x: Array, y: Array, winners: Array) -> None:
        blocks = self._blocks(lengths)
        columns = self._indices(np.arange(x.shape[1]))

        def step() -> None:
            y[...] = 0
            for block in blocks:
                # Padding never wins: it ties with the last step, which comes before it.
                rows = block.rows[:, :1] + block.gather(x).argmax(1).astype("int32")
                winners[block.numbers] = rows
                y[block.numbers] = x[rows, columns]

        self.recorder.compute(step)

    def attention(self, lengths: Array, heads: int, causal: bool, x: Array, y: Array) -> None:
        blocks = self._blocks(lengths, MOST_PAIRS / heads)
        depth = y.shape[1] // heads

        def step() -> None:
            for block in blocks:
                q, k, v = _by_head(block.gather(x), heads, depth)
                weights = attention_weights(q, k, self._visible(block, causal, q))
                block.scatter((weights @ v).swapaxes(1, 2), y)

        self.recorder.compute(step)

    def attention_backward(
        self, lengths: Array, heads: int, causal: bool, x: Array, dy: Array, dx: Array
    ) -> None:
        blocks = self._blocks(lengths, MOST_PAIRS / heads)
        depth = dy.shape[1] // heads

        def step() -> None:
            for block in blocks:
                padded_x = block.gather(x)
                padded_dy = self.xp.where(block.is_real[..., None], block.gather(dy), 0)
                padded_dx = self.xp.empty(padded_x.shape, padded_x.dtype)
                padded = padded_x, padded_dy, padded_dx
                qkv, dys, dqkv = (_by_head(array, heads, depth) for array in padded)
                attention_gradients(qkv, self._visible(block, causal, qkv), dys[0], dqkv)
                block.scatter(padded_dx, dx)

        self.recorder.compute(step)
