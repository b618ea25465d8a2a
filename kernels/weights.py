"""The forms that a weight takes once it no longer changes: int8, or packed for a back end."""

from __future__ import annotations

import enum
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oarlock.kernels.types import Array

BLOCK = 64  # values of a channel that are rotated together; it is part of the file format
LARGEST_WEIGHT = 127
# With 7 bits for the inputs, two products fit the 16 bits in which AVX2 sums them.
LARGEST_INPUT = 63
SMALLEST_PACKED = (1 << 16) + 1  # values; a second copy of a smaller weight costs little
_VALUES_AT_ONCE = 1 << 20  # to keep the working memory small


class WeightUse(enum.Enum):
    """How a layer reads a parameter. The first four promise to give it to one kernel alone."""

    MATRIX = "[depth, channels], for `matrix.multiply`"
    TRANSPOSED = "[channels, depth], for `matrix.multiply`"
    TABLE = "[channels, depth], for `rows.look_up`"
    FILTERS = "[channels, ...], for a convolution with one group"
    CHANNELS = "[channels, ...], in any way"
    ANY = "in any way"


@functools.cache
def _hadamard() -> Array:
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < BLOCK:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return matrix / np.float32(math.sqrt(BLOCK))


def _whole_blocks(count: int) -> int:
    return count + -count % BLOCK


def rotated(rows: Array) -> Array:
    """Each block of each row times a Hadamard matrix, after zeros have filled the last block.

    It keeps dot products, and is its own inverse. It spreads one large value over its block, so
    that the block's scale need not round the others away.
    """
    padded = np.pad(rows.astype(np.float32, copy=False), ((0, 0), (0, -rows.shape[1] % BLOCK)))
    result: Array = (padded.reshape(-1, BLOCK) @ _hadamard()).reshape(padded.shape)
    return result


@dataclass(frozen=True)
class Quantized:
    """A weight in int8, with a scale for each channel."""

    values: Array  # int8 [channels, whole blocks]: the channels, `rotated` and over their scales
    scales: Array  # float32 [channels]
    shape: tuple[int, ...]  # of the weight
    axis: int  # of its channels: 0, or the 1 of a matrix

    def __post_init__(self) -> None:
        channels = self.shape[self.axis] if 0 <= self.axis < len(self.shape) else 0
        if (
            channels < 1
            or self.values.dtype != np.int8
            or self.scales.dtype != np.float32
            or self.scales.shape != (channels,)
            or self.values.shape != (channels, _whole_blocks(self.depth))
        ):
            raise ValueError("the parts of an int8 weight do not fit each other")

    @classmethod
    def of(cls, weight: Array, axis: int) -> Quantized:
        rows = weight.T if axis else weight.reshape(len(weight), -1)
        values = np.empty((len(rows), _whole_blocks(rows.shape[1])), np.int8)
        scales = np.empty(len(rows), np.float32)
        for part in row_spans(values):
            spread = rotated(rows[part])
            scales[part] = np.abs(spread).max(1) / LARGEST_WEIGHT
            divisors = np.maximum(scales[part, None], np.finfo(np.float32).tiny)
            values[part] = np.rint(spread / divisors)
        return cls(values, scales, weight.shape, axis)

    @property
    def depth(self) -> int:
        return math.prod(self.shape) // len(self.scales)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.scales.nbytes

    def floats(self) -> Array:
        """The weight that it stands for."""
        weight = np.empty(self.shape, np.float32)
        rows = weight.T if self.axis else weight.reshape(len(weight), -1)
        for part in row_spans(self.values):
            rows[part] = rotated(self.values[part])[:, : self.depth] * self.scales[part, None]
        return weight


def row_spans(matrix: Array) -> list[slice]:
    """Spans that cover the rows, each with a few MB of values."""
    count = max(1, _VALUES_AT_ONCE // matrix.shape[1])
    return [slice(start, start + count) for start in range(0, len(matrix), count)]


Weight: TypeAlias = "Array | Quantized"


class Packed(ABC):
    """A weight in a back end's own layout. A layer hands it to the kernel of its `WeightUse`."""

    shape: tuple[int, ...]
    uses: Set[WeightUse]  # those that it serves

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def unpacked(self) -> Weight:
        """A copy of what was packed, bit for bit."""
