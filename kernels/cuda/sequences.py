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
)
from oarlock.kernels.types import Array


class CudaSequences(SequenceKernels):
    """The reference's formulas, for a block of sequences at a time. It has no kernel of its own."""

    def __init__(self, recorder: Recorder, xp: Any, upload: Upload) -> None:
        super().__init__(recorder, xp)
        self._upload = upload

        @functools.lru_cache(4)  # the backward pass, and other layers, pad the same way
        def pad(length_bytes: bytes) -> list[PaddedBlock]:
            lengths = np.frombuffer(length_bytes, np.int64)
            groups = similar_lengths(lengths, math.inf)
            return [PaddedBlock(upload, lengths, numbers) for numbers in groups]

        self._pad = pad

    def _blocks(self, lengths: Array) -> list[PaddedBlock]:
        return self._pad(lengths.astype(np.int64).tobytes())

    def _indices(self, values: Array) -> Array:
        return self._upload(values)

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
