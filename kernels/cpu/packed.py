"""Weights that are held only in the layout which the tiles read."""

from __future__ import annotations

import math
from collections.abc import Iterator, Set

import numpy as np

from oarlock.kernels.cpu.target import DOT, PANEL, WORD, whole_vectors
from oarlock.kernels.cpu.threads import aligned_zeros
from oarlock.kernels.types import Array
from oarlock.kernels.weights import SMALLEST_PACKED, Packed, Quantized, Weight, WeightUse

_SIGN_BIT = np.uint8(0x80 if DOT.has_unsigned_weights else 0)  # flipping it adds 128
_USES_BY_AXIS = {WeightUse.TRANSPOSED, WeightUse.TABLE}, {WeightUse.MATRIX}


def pack(weight: Weight, uses: Set[WeightUse]) -> Packed | None:
    """The weight in a layout that serves all its uses, if there is one that pays."""
    if isinstance(weight, Quantized):
        return PackedInt8(weight) if uses <= _USES_BY_AXIS[weight.axis] else None
    if weight.size < SMALLEST_PACKED:
        return None
    if uses == {WeightUse.MATRIX} and weight.shape[1] >= PANEL:
        return PackedFloats(weight, WeightUse.MATRIX)
    if uses - {WeightUse.TABLE} == {WeightUse.TRANSPOSED} and len(weight) >= PANEL:
        return PackedFloats(weight, WeightUse.TRANSPOSED)
    if uses == {WeightUse.FILTERS} and len(weight) % PANEL == 0:
        return PackedFloats(weight, WeightUse.FILTERS)
    return None


class PackedFloats(Packed):
    """A matrix in the panels of native/packing.py. Filters are [taps * channels, filters]."""

    def __init__(self, weight: Array, use: WeightUse) -> None:
        self.shape = weight.shape
        self._use = use
        self.uses = _USES_BY_AXIS[0] if use is WeightUse.TRANSPOSED else {use}
        matrix = self._columns_last(weight)
        self.panels = aligned_zeros(math.prod(matrix.shape[:-1]) * whole_vectors(matrix.shape[-1]))
        for columns, panel in self._pairs(matrix):
            panel[...] = columns

    def unpacked(self) -> Array:
        weight = np.empty(self.shape, np.float32)
        for columns, panel in self._pairs(self._columns_last(weight)):
            columns[...] = panel
        return weight

    def _columns_last(self, weight: Array) -> Array:
        if self._use is WeightUse.FILTERS:
            return weight.transpose(2, 3, 1, 0)
        return weight.T if self._use is WeightUse.TRANSPOSED else weight

    def _pairs(self, matrix: Array) -> Iterator[tuple[Array, Array]]:
        """Views of some columns of the matrix, and of their place in the panels."""
        depth = math.prod(matrix.shape[:-1])
        for start in range(0, matrix.shape[-1], PANEL):
            columns = matrix[..., start : start + PANEL]
            count = columns.shape[-1]
            panel = self.panels[start * depth :][: depth * whole_vectors(count)]
            yield columns, panel.reshape(*matrix.shape[:-1], -1)[..., :count]


class PackedInt8(Packed):
    """An int8 matrix as [panels, depth / WORD, PANEL] words. A word has values of one channel."""

    def __init__(self, weight: Quantized) -> None:
        self.shape = weight.shape
        self.depth = weight.depth
        self.scales = weight.scales
        self._axis = weight.axis
        self.uses = _USES_BY_AXIS[weight.axis]
        channels, padded_depth = weight.values.shape
        shape = -(-channels // PANEL), padded_depth // WORD, PANEL
        self.words = aligned_zeros(math.prod(shape), np.int32).reshape(shape)
        source = weight.values.view(np.int32)
        for index, panel in enumerate(self.words):
            own = source[index * PANEL : (index + 1) * PANEL]
            panel[:, : len(own)] = own.T
        np.bitwise_xor(self.words.view(np.uint8), _SIGN_BIT, out=self.words.view(np.uint8))

    def unpacked(self) -> Quantized:
        by_channel = np.ascontiguousarray(self.words.transpose(0, 2, 1)).view(np.uint8)
        values = (by_channel ^ _SIGN_BIT).view(np.int8).reshape(-1, by_channel.shape[2])
        return Quantized(values[: len(self.scales)], self.scales, self.shape, self._axis)
