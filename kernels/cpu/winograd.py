"""When Winograd's method pays, how its tiles are shared out, and its transform of the filters."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.kernels.cpu.arguments import FAR, NEAR, NO_FLOOR, POINTS, TILING_BLOCK, Tiling
from oarlock.kernels.cpu.filter_sums import collect_weight_gradient
from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily
from oarlock.kernels.cpu.matrix import CpuMatrix
from oarlock.kernels.cpu.packed import PackedFloats
from oarlock.kernels.cpu.rows import CpuRows
from oarlock.kernels.cpu.tables import grid, steps
from oarlock.kernels.cpu.target import LANES, PANEL, TILE_HEIGHTS, whole_vectors
from oarlock.kernels.recording import Recorder
from oarlock.kernels.reference.conv import ConvKernels
from oarlock.kernels.types import Array, Pair, Window

_SQUARE = POINTS * POINTS
_CHUNK_FLOATS = 32_768  # of transformed tiles, both sides together
_CHUNK_TILES = 12, 72  # the fewest and the most that a bank of filters asks for
_CHANNELS_PER_TILE = 5
_FEWEST_TILES = 24  # in a share
# Costs, as multiply-adds of a vector: transforming a tile's vector, and a vector of the filters.
_TILE_COST, _FILTER_COST, _KEPT_FILTER_COST = 450, 60, 20


@functools.cache
def _filter_transform(size: int, flipped: bool = False) -> Array:
    """[point, tap]: a filter's polynomial at each point, over its distances to the other points."""
    points = np.array([0, NEAR, -NEAR, FAR, -FAR])
    distances = (points[:, None] - points + np.eye(len(points))).prod(1, keepdims=True)
    one_axis = np.vstack([np.vander(points, size, increasing=True) / distances, np.eye(size)[-1]])
    both = np.kron(one_axis, one_axis)
    return np.array(both[:, ::-1] if flipped else both, np.float32, order="C")


def _tile_counts(y: Array, window: Window) -> tuple[int, int, int]:
    span = POINTS + 1 - window.size[0]
    return span, -(-y.shape[1] // span), -(-y.shape[2] // span)


def _chunk(bank: int, v_width: int, m_width: int) -> int:
    """The tiles that go through the products together, for so many channels times filters.

    Few keep the transforms in the cache. But each chunk reads the whole bank, so a large one takes
    more.
    """
    fitting = _CHUNK_FLOATS // (_SQUARE * (v_width + m_width))
    for_bank = int(np.clip(math.isqrt(bank) // _CHANNELS_PER_TILE, *_CHUNK_TILES))
    rows = TILE_HEIGHTS[min(m_width, PANEL) // LANES][-1]
    return round(max(fitting, for_bank) / rows) * rows


class WinogradConv(NativeFamily, ConvKernels):
    """Convolution with 3x3 or 5x5 filters at stride 1, by Winograd's method."""

    def __init__(self, recorder: Recorder, threads: int) -> None:
        super().__init__(recorder, threads)
        self._matrix = CpuMatrix(recorder, threads)
        self._rows = CpuRows(recorder, threads)

    def pays(self, x: Array, w: Array, y: Array, window: Window) -> bool:
        channels = x.shape[3]
        size = window.size[0]
        is_plain = window.stride == window.dilation == (1, 1) and w.shape[1] == channels
        if not is_plain or window.size not in ((3, 3), (5, 5)) or max(window.padding) >= size:
            return False
        tiles = len(y) * math.prod(_tile_counts(y, window)[1:])
        x_vectors, y_vectors = (whole_vectors(n) // LANES for n in (channels, len(w)))
        filter_cost = _KEPT_FILTER_COST if self.recorder.keeps(w) else _FILTER_COST
        products = (tiles + filter_cost) * _SQUARE * channels * y_vectors
        transforms = tiles * _TILE_COST * (x_vectors + y_vectors)
        direct = y.size // len(w) * size * size * channels * y_vectors
        return bool(products + transforms < direct)

    def _tiling(
        self, x: Array, y: Array, window: Window, padding: Pair, shares: int, v_width: int
    ) -> Tiling:
        span, down, across = _tile_counts(y, window)
        tiles = len(y) * down * across
        m_width = min(TILING_BLOCK, whole_vectors(y.shape[3]))
        chunk = _chunk(x.shape[3] * y.shape[3], v_width, m_width)
        # An odd count of vectors apart, or a tile's points would all fall in one set of the cache.
        x_step, y_step = (chunk * width + LANES for width in (v_width, m_width))
        counts = span, down, across, tiles, min(shares, tiles), chunk
        shapes = *x.shape[1:], x[0].size, *y.shape[1:], y[0].size
        return Tiling._make((*shapes, *padding, *counts, x_step, y_step))

    def _tasks(self, x: Array, y: Array, per_thread: int) -> int:
        return self.tasks_for(y.size * x.shape[3] * 4 // PRODUCTS_PER_VALUE, y.size, per_thread)

    def _launch(self, kernel: str, tasks: int, tiling: Tiling, **arguments: Any) -> None:
        self.launch(
            kernel,
            tasks,
            scratch=_SQUARE * (LANES + tiling.x_step + tiling.y_step),
            output=arguments.get("y"),
            tiling=tiling,
            zeros=self.bias_or_zeros(None, TILING_BLOCK),
            units=steps(tiling.channels),
            vectors=steps(TILING_BLOCK // LANES, LANES),
            **arguments,
        )

    def _filters_of_packed(self, w: PackedFloats) -> Array:
        """They are made for each pass, as they are several times the size of the weights."""
        taps = w.shape[2] * w.shape[3]
        each = w.size // taps
        panels = len(w) // PANEL
        by_tap = self.temporary("taps", w.size)
        order = grid(steps(taps), steps(panels, taps)).astype(np.int32)
        self._rows.look_up(w.panels.reshape(len(order), -1), order, by_tap.reshape(len(order), -1))
        u = self.temporary("filters", _SQUARE * each)
        transform = _filter_transform(w.shape[2])
        self._matrix.multiply(transform, by_tap.reshape(taps, each), u.reshape(-1, each))
        return u

    def _filters(self, w: Array | PackedFloats, adjoint: bool) -> Array:
        if isinstance(w, PackedFloats):
            return self._filters_of_packed(w)
        size = w.shape[2]
        taps = w[0, 0].size
        axes = steps(w.shape[1], taps), steps(len(w), w[0].size)
        rows, columns = axes[::-1] if adjoint else axes
        each = len(rows) * whole_vectors(len(columns))

        def fill(u: Array) -> None:
            by_tap = self.temporary("taps", taps * each).reshape(taps, each)
            self.gather(w, taps, 1, rows, columns, by_tap)
            self._matrix.multiply(_filter_transform(size, adjoint), by_tap, u.reshape(-1, each))

        return self.from_weights(w, "filters", adjoint, _SQUARE * each, fill)

    def _convolve(
        self, x: Array, u: Array, bias: Array | None, y: Array, window: Window, padding: Pair
    ) -> None:
        wanted = self._tasks(x, y, per_thread=4)
        v_width = whole_vectors(x.shape[3])
        tiles = len(y) * math.prod(_tile_counts(y, window)[1:])
        shares = min(wanted, tiles // _FEWEST_TILES) // self.threads * self.threads
        parts = 1
        if not shares:  # each task then reads only its own filters
            parts = min(wanted, self.threads, -(-y.shape[3] // TILING_BLOCK))
            shares = min(wanted, self.threads) // parts
        tiling = self._tiling(x, y, window, padding, shares, v_width)
        self._launch(
            "winograd.forward",
            tiling.shares * parts,
            tiling,
            x=x,
            u=u,
            bias=self.bias_or_zeros(bias, y.shape[3]),
            floor=NO_FLOOR,
            y=y,
            v_rows=steps(tiling.chunk, v_width),
            m_rows=steps(tiling.chunk, min(TILING_BLOCK, whole_vectors(y.shape[3]))),
        )

    def forward(self, x: Array, w: Array, bias: Array | None, y: Array, window: Window) -> None:
        self._convolve(x, self._filters(w, adjoint=False), bias, y, window, window.padding)

    def transposed(self, y: Array, w: Array, bias: Array | None, x: Array, window: Window) -> None:
        """A convolution with the filters rotated by 180 degrees, as the stride is 1."""
        top, left = (window.size[0] - 1 - padding for padding in window.padding)
        self._convolve(y, self._filters(w, adjoint=True), bias, x, window, (top, left))

    def weight_gradient(self, x: Array, dy: Array, dw: Array, window: Window) -> None:
        filters, channels, size, _ = dw.shape
        width = whole_vectors(len(dw))
        blocks = -(-channels // TILING_BLOCK) * -(-filters // TILING_BLOCK)
        wanted = self._tasks(x, dy, per_thread=1)
        # Each share has a copy of the sums. The larger the bank of filters, the fewer there are.
        shares = min(wanted // math.gcd(wanted, blocks), -(-4 * wanted // blocks))
        v_width = min(TILING_BLOCK, whole_vectors(channels))
        tiling = self._tiling(x, dy, window, window.padding, shares, v_width)
        sums = self.temporary("sums", tiling.shares * _SQUARE * channels * width)
        self._launch(
            "winograd.weight_gradient",
            tiling.shares * blocks,
            tiling,
            x=x,
            dy=dy,
            sums=sums,
            v_rows=steps(tiling.chunk, TILING_BLOCK),
            last_v_rows=steps(tiling.chunk, whole_vectors(channels % TILING_BLOCK)),
            sum_rows=steps(TILING_BLOCK, width),
        )
        # One product adds up the shares, and takes the points back to taps.
        by_tap = self.temporary("taps", size * size * channels * width).reshape(size * size, -1)
        back = np.tile(_filter_transform(size), (tiling.shares, 1))
        self._matrix.multiply(back, sums.reshape(len(back), -1), by_tap, transpose_a=True)
        collect_weight_gradient(self, by_tap, 1, 1, dw, width)
