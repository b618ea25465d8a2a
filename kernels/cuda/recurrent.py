"""Recurrences: for each time step, a matrix product and a kernel over the sequences that last."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from oarlock.kernels.cuda import grids
from oarlock.kernels.cuda.blas import Operand
from oarlock.kernels.cuda.family import Calls, CudaFamily, operation
from oarlock.kernels.cuda.launch import CudaLaunch
from oarlock.kernels.cuda.native import formulas
from oarlock.kernels.cuda.native import recurrent as native
from oarlock.kernels.cuda.native.rows import look_up
from oarlock.kernels.cuda.replay import StreamCall
from oarlock.kernels.cuda.tables import starts_of
from oarlock.kernels.reference.recurrent import RecurrentKernels
from oarlock.kernels.types import Array, Cell

_Stage: TypeAlias = Callable[[int, int], StreamCall]  # of a step's shift and live sequences


class _Schedule:
    """The sequences of a batch, ranked from the longest, and the calls of one of their steps."""

    def __init__(self, family: CudaFamily, cell: Cell, lengths: Array, size: int) -> None:
        self._family = family
        self._size = size
        self._shape = (len(lengths), size)
        order = np.argsort(-lengths.astype(np.int64), kind="stable")
        starts = starts_of(lengths)
        firsts = starts[1:] - 1 if cell.reversed else starts[:-1]
        tables = family.gpu.table(np.stack([order, firsts[order], np.argsort(order)]))
        self.order, self.firsts, self._ranks = tables
        live = len(lengths) - np.bincount(lengths, minlength=1).cumsum()[:-1]
        # Each step's distance from a sequence's first row, and how many sequences reach it.
        self.steps = [(-t if cell.reversed else t, count) for t, count in enumerate(live.tolist())]

    def room(self, name: str, blocks: int = 1) -> Array:
        return self._family.gpu.temporary(name, blocks * math.prod(self._shape))

    def ranking(self, states: Array, ranked: Array) -> CudaLaunch:
        return self._family.on_cells(look_up, self._shape, states, self.order, ranked)

    def unranking(self, ranked: Array, states: Array) -> CudaLaunch:
        return self._family.on_cells(look_up, self._shape, ranked, self._ranks, states)

    def kernel(self, kernel: Any, *arguments: Any) -> _Stage:
        model = self._family.launch(kernel, grids.cells(*self._shape), *arguments, self._size, 0, 0)
        grid = functools.cache(lambda live: grids.cells(live, self._size))
        return lambda shift, live: model.ending_with(grid(live), shift, live)

    def product(
        self, a: Array, w: Array, c: Array, *, back: bool = False, adds: bool = False
    ) -> _Stage:
        """c = a @ w or, going back, a @ w.T."""
        columns, depth = w.shape if back else w.shape[::-1]
        operands = Operand(a, depth), Operand(w, w.shape[1], back), Operand(c, columns)

        @functools.cache
        def for_rows(live: int) -> StreamCall:
            return self._family.multiplying((live, columns, depth), *operands, adds=adds)

        return lambda shift, live: for_rows(live)

    def forward(self, *stages: _Stage) -> Calls:
        return (stage(*step) for step in self.steps for stage in stages)

    def backward(self, *stages: _Stage) -> Calls:
        return (stage(*step) for step in reversed(self.steps) for stage in stages)


def _codes(*names: str) -> list[int]:
    return [formulas.NAMES.index(name) for name in names]


class CudaRecurrent(CudaFamily, RecurrentKernels):
    """The recurrences on the GPU, with the sequences sorted by length."""

    @operation
    def lstm(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: Array,
        bias: Array,
        peepholes: Array,
        states: tuple[Array, Array],
        before: tuple[Array, Array],
        gates: Array,
        h: Array,
        c: Array,
    ) -> Calls:
        time = _Schedule(self, cell, lengths, len(w))
        ranked = time.room("first")
        z = time.room("second", 4)
        given = *_codes(cell.candidate, cell.gate, cell.state), time.order, time.firsts, x, z
        results = ranked, *states, *before, gates, h, c
        yield time.ranking(states[0], ranked)
        yield from time.forward(
            time.product(ranked, w, z), time.kernel(native.lstm, *given, bias, peepholes, *results)
        )

    @operation
    def lstm_backward(
        self,
        cell: Cell,
        lengths: Array,
        w: Array,
        peepholes: Array,
        gates: Array,
        c_before: Array,
        c: Array,
        dh: Array,
        dc: Array | None,
        dx: Array,
        dstates: tuple[Array, Array],
    ) -> Calls:
        time = _Schedule(self, cell, lengths, len(w))
        ranked = time.room("first")
        dz = time.room("second", 4)
        settings = *_codes(cell.candidate, cell.gate, cell.state), time.order, time.firsts
        given = peepholes, gates, c_before, c, dh, dh if dc is None else dc, dc is not None
        yield self.clearing(ranked)
        yield self.clearing(dstates[1])
        yield from time.backward(
            time.kernel(native.lstm_backward, *settings, *given, ranked, dstates[1], dx, dz),
            time.product(dz, w, ranked, back=True),
        )
        yield time.unranking(ranked, dstates[0])

    @operation
    def gru(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: tuple[Array, Array],
        bias: Array,
        state: Array,
        before: Array,
        gates: Array,
        reset: Array,
        h: Array,
    ) -> Calls:
        time = _Schedule(self, cell, lengths, len(w[1]))
        ranked = time.room("first")
        z = time.room("second", 2)
        ranked_reset = time.room("third")
        candidate, gate = _codes(cell.candidate, cell.gate)
        given = (time.firsts, x, z, bias)
        yield time.ranking(state, ranked)
        yield from time.forward(
            time.product(ranked, w[0], z),
            time.kernel(native.gru_gates, gate, *given, ranked, before, gates, reset, ranked_reset),
            time.product(ranked_reset, w[1], z),
            time.kernel(native.gru_state, candidate, time.order, *given, ranked, state, gates, h),
        )

    @operation
    def gru_backward(
        self,
        cell: Cell,
        lengths: Array,
        w: tuple[Array, Array],
        gates: Array,
        before: Array,
        dh: Array,
        dx: Array,
        dstate: Array,
    ) -> Calls:
        time = _Schedule(self, cell, lengths, len(w[1]))
        ranked = time.room("first")
        dz_gates = time.room("second", 2)
        dz_candidate = time.room("third")
        dreset = time.room("fourth")
        candidate, gate = _codes(cell.candidate, cell.gate)
        given = (gate, time.firsts, gates, before)
        results = (ranked, dx, dz_gates)
        yield self.clearing(ranked)
        yield from time.backward(
            time.kernel(native.gru_state_backward, candidate, *given, dh, *results, dz_candidate),
            time.product(dz_candidate, w[1], dreset, back=True),
            time.kernel(native.gru_gates_backward, *given, dreset, *results),
            time.product(dz_gates, w[0], ranked, back=True, adds=True),
        )
        yield time.unranking(ranked, dstate)

    def plain(
        self,
        cell: Cell,
        lengths: Array,
        x: Array,
        w: Array,
        bias: Array,
        state: Array,
        before: Array,
        h: Array,
    ) -> None:
        if cell.candidate not in formulas.NAMES:
            super().plain(cell, lengths, x, w, bias, state, before, h)
            return
        time = _Schedule(self, cell, lengths, len(w))
        ranked = time.room("first")
        z = time.room("second")
        given = *_codes(cell.candidate), time.order, time.firsts, x, z, bias
        steps = time.forward(
            time.product(ranked, w, z), time.kernel(native.plain, *given, ranked, state, before, h)
        )
        self.submit([time.ranking(state, ranked), *steps])

    def plain_backward(
        self, cell: Cell, lengths: Array, w: Array, h: Array, dh: Array, dx: Array, dstate: Array
    ) -> None:
        if cell.candidate not in formulas.NAMES:
            super().plain_backward(cell, lengths, w, h, dh, dx, dstate)
            return
        time = _Schedule(self, cell, lengths, len(w))
        ranked = time.room("first")
        dz = time.room("second")
        given = *_codes(cell.candidate), time.firsts, h, dh
        steps = time.backward(
            time.kernel(native.plain_backward, *given, ranked, dx, dz),
            time.product(dz, w, ranked, back=True),
        )
        self.submit([self.clearing(ranked), *steps, time.unranking(ranked, dstate)])
