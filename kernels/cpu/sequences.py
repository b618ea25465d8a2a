"""Launches of the operations within each sequence. Each task takes a share of the sequences."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.target import LANES
from oarlock.kernels.reference.sequences import SequenceKernels
from oarlock.kernels.types import Array


class CpuSequences(NativeFamily, SequenceKernels):
    """The softmax, the maximum and the votes of filters over steps, compiled."""

    def _by_sequence(self, kernel: str, lengths: Array, values: int, **arguments: Any) -> None:
        tasks = self.tasks_for(values, len(lengths))
        offsets = self.offsets(lengths)
        self.launch(kernel, tasks, offsets=offsets, sequences=len(lengths), **arguments)

    def softmax(self, lengths: Array, x: Array, y: Array) -> None:
        self._by_sequence("sequences.softmax", lengths, x.size, x=x, y=y)

    def softmax_backward(self, lengths: Array, y: Array, dy: Array, dx: Array) -> None:
        self._by_sequence("sequences.softmax_backward", lengths, y.size, y=y, dy=dy, dx=dx)

    def max(self, lengths: Array, x: Array, y: Array, winners: Array) -> None:
        arrays = {"x": x, "y": y, "winners": winners}
        self._by_sequence("sequences.maximum", lengths, x.size, width=x.shape[1], **arrays)

    def max_backward(self, lengths: Array, dy: Array, winners: Array, dx: Array) -> None:
        arrays = {"dy": dy, "winners": winners, "dx": dx}
        kernel = "sequences.maximum_backward"
        self._by_sequence(kernel, lengths, dx.size, width=dx.shape[1], **arrays)

    def compete(self, lengths: Array, x: Array, filters: Array, of_changes: bool, y: Array) -> None:
        levels, taps, channels, rivals, groups = filters.shape
        self.launch(
            "sequences.compete",
            self.tasks_for(len(x) * filters.size, len(lengths) * levels),
            scratch=rivals * LANES + taps * channels,
            offsets=self.offsets(lengths),
            sequences=len(lengths),
            x=x,
            filters=filters,
            y=y,
            levels=levels,
            channels=channels,
            groups=groups,
            of_changes=int(of_changes),
        )
