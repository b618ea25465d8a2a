"""How a recurrence is shared out: mostly, each thread takes its sequences through every step."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.kernels.cpu import loader
from oarlock.kernels.cpu.arguments import BASIC_CODES, CellCodes, ProductTeam, Schedule
from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily
from oarlock.kernels.cpu.tables import shared, shared_steps
from oarlock.kernels.cpu.target import LANES, PANEL
from oarlock.kernels.cpu.threads import thread_pool
from oarlock.kernels.reference.recurrent import RecurrentKernels
from oarlock.kernels.spare_rows import Tables
from oarlock.kernels.types import Array, Cell

_BLOCKS = {"lstm": 4, "gru": 3, "recurrent": 1}  # square matrices of weights
_WEIGHTS_WORTH_A_PART = 32_768
_SEQUENCES_THAT_HIDE_READING = 4  # with fewer, a task spends its time waiting for the weights


@functools.lru_cache(64)
def _shares(sequences: int, tasks: int) -> tuple[Array, Array]:
    """The sequences' ranks by length, task after task, and where each task's start.

    They go to the tasks in turn, forth and back, so that each task gets about as many steps.
    """
    turns, places = np.divmod(np.arange(sequences), tasks)
    owners = np.where(turns % 2, tasks - 1 - places, places)
    counts = np.bincount(owners, minlength=tasks)
    return owners.argsort(kind="stable"), np.concatenate([[0], counts.cumsum()])


def _sequence_order(lengths: Array, size: int, tasks: int) -> Tables:
    """The first row, the last row, the length and the state's place of each task's sequences."""
    order = (-lengths).argsort(kind="stable")[_shares(len(lengths), tasks)[0]]
    own = lengths[order]
    ends = lengths.cumsum()[order]
    return ends - own, ends - 1, own, order * size


def _codes(cell: Cell, size: int) -> CellCodes:
    activations = (BASIC_CODES[name] for name in (cell.candidate, cell.gate, cell.state))
    return CellCodes(size, -1 if cell.reversed else 1, *activations)


class CpuRecurrent(NativeFamily, RecurrentKernels):
    """The recurrences, each as one kernel that runs all the time steps."""

    def _schedule(self, cell: Cell, lengths: Array, size: int, tasks: int) -> Schedule:
        bounds = _shares(len(lengths), tasks)[1]
        tables = self.recorder.spare_rows.tables(
            _sequence_order, np.asarray(lengths, np.int64), size, tasks
        )
        firsts, lasts, ordered_lengths, state_rows = map(shared, tables)
        return Schedule(
            bounds=shared(bounds),
            firsts=lasts if cell.reversed else firsts,
            lengths=ordered_lengths,
            state_rows=state_rows,
            work_rows=shared_steps(-(-len(lengths) // tasks), 4 * size),
            units=shared_steps(4 * size),
            vectors=shared_steps(4 * size // LANES + 1, LANES),
        )

    def _split(self, sequences: int, rows: int, size: int, weights: int) -> tuple[int, int]:
        """The tasks that split the sequences, and the parts that split each step's product.

        Parts meet at every step, but each has only its share of the weights to keep in its cache.
        """
        parts = min(self.threads, -(-size // PANEL), weights // _WEIGHTS_WORTH_A_PART)
        if parts > 1 and sequences < _SEQUENCES_THAT_HIDE_READING * parts:
            return 1, parts
        work = rows * weights // PRODUCTS_PER_VALUE
        return self.tasks_for(work, sequences, per_thread=1), 1

    def _launch_steps(
        self, kernel: str, cell: Cell, lengths: Array, size: int, /, **arrays: Any
    ) -> None:
        rows = len(arrays["x" if "x" in arrays else "dx"])
        weights = _BLOCKS[kernel.partition(".")[0]] * size * size
        tasks, parts = self._split(len(lengths), rows, size, weights)
        gemm = loader.load("gemm.product").address
        panels = loader.load("recurrent.panels").address
        self.launch(
            kernel,
            tasks,
            scratch=-(-len(lengths) // tasks) * 4 * size,
            shares_out=parts > 1,
            team=ProductTeam(thread_pool(self.threads).board_address, gemm, panels, parts),
            cell=_codes(cell, size),
            schedule=self._schedule(cell, lengths, size, tasks),
            **arrays,
        )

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
    ) -> None:
        self._launch_steps(
            "lstm.forward",
            cell,
            lengths,
            len(w),
            x=x,
            w=self.packed_matrix(w, False),
            bias=bias,
            peepholes=peepholes,
            h_state=states[0],
            c_state=states[1],
            h_before=before[0],
            c_before=before[1],
            gates=gates,
            h=h,
            c=c,
        )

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
    ) -> None:
        self._launch_steps(
            "lstm.backward",
            cell,
            lengths,
            len(w),
            w=self.packed_matrix(w, True),
            zeros=self.bias_or_zeros(None, len(w)),
            peepholes=peepholes,
            gates=gates,
            c_before=c_before,
            c=c,
            dh=dh,
            dc=dh if dc is None else dc,
            has_dc=dc is not None,
            dx=dx,
            dh_state=dstates[0],
            dc_state=dstates[1],
        )

    def lstm_step(
        self,
        cell: Cell,
        x: Array,
        peepholes: Array,
        before: Array,
        gates: Array,
        h: Array,
        c: Array,
    ) -> None:
        self._launch_rows("lstm.step", cell, peepholes, gates, x=x, before=before, h=h, c=c)

    def lstm_step_backward(
        self,
        cell: Cell,
        peepholes: Array,
        gates: Array,
        before: Array,
        c: Array,
        dh: Array,
        dc: Array | None,
        dx: Array,
        dbefore: Array,
    ) -> None:
        given = {"dh": dh, "dc": dh if dc is None else dc, "has_dc": dc is not None}
        arrays = {"before": before, "c": c, "dx": dx, "dbefore": dbefore}
        self._launch_rows("lstm.step_backward", cell, peepholes, gates, **given, **arrays)

    def _launch_rows(
        self, kernel: str, cell: Cell, peepholes: Array, gates: Array, **arguments: Any
    ) -> None:
        rows, width = gates.shape
        tasks = self.tasks_for(gates.size, rows, per_thread=1)
        codes = _codes(cell, width // 4)
        self.launch(
            kernel, tasks, cell=codes, rows=rows, peepholes=peepholes, gates=gates, **arguments
        )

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
    ) -> None:
        self._launch_steps(
            "gru.forward",
            cell,
            lengths,
            len(w[1]),
            x=x,
            w_gates=self.packed_matrix(w[0], False),
            w_candidate=self.packed_matrix(w[1], False, "candidate"),
            bias=bias,
            state=state,
            before=before,
            gates=gates,
            reset=reset,
            h=h,
        )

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
    ) -> None:
        self._launch_steps(
            "gru.backward",
            cell,
            lengths,
            len(w[1]),
            w_gates=self.packed_matrix(w[0], True),
            w_candidate=self.packed_matrix(w[1], True, "candidate"),
            zeros=self.bias_or_zeros(None, len(w[1])),
            gates=gates,
            before=before,
            dh=dh,
            dx=dx,
            dstate=dstate,
        )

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
        if cell.candidate not in BASIC_CODES:
            super().plain(cell, lengths, x, w, bias, state, before, h)
            return
        arrays = {"x": x, "bias": bias, "state": state, "before": before, "h": h}
        self._launch_steps(
            "recurrent.forward", cell, lengths, len(w), w=self.packed_matrix(w, False), **arrays
        )

    def plain_backward(
        self, cell: Cell, lengths: Array, w: Array, h: Array, dh: Array, dx: Array, dstate: Array
    ) -> None:
        if cell.candidate not in BASIC_CODES:
            super().plain_backward(cell, lengths, w, h, dh, dx, dstate)
            return
        arrays = {
            "zeros": self.bias_or_zeros(None, len(w)),
            "h": h,
            "dh": dh,
            "dx": dx,
            "dstate": dstate,
        }
        packed = self.packed_matrix(w, True)
        self._launch_steps("recurrent.backward", cell, lengths, len(w), w=packed, **arrays)
