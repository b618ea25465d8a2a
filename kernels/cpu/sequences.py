"""Launches of the operations within each sequence."""

from __future__ import annotations

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.sequences import SequenceKernels, filled_spans
from oarlock.kernels.types import Array


class CpuSequences(NativeFamily, SequenceKernels):
    """The softmax over steps, compiled. The reference computes the rest."""

    def softmax(self, lengths: Array, x: Array, y: Array) -> None:
        for span in filled_spans(lengths).values():
            steps = span.stop - span.start
            self.launch("activation.softmax", 1, x=x[span], y=y[span], rows=1, width=steps)
