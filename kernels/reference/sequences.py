"""Operations within each sequence, one sequence at a time: softmax and maximum."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.activation import softmax, softmax_gradient
from oarlock.kernels.types import Array


def _filled(lengths: Array) -> tuple[Array]:
    return (np.flatnonzero(lengths),)


def filled_spans(lengths: Array) -> dict[int, slice]:
    """The rows of each sequence that is not empty, by its number."""
    pairs = zip(lengths.cumsum().tolist(), lengths.tolist(), strict=True)
    return {k: slice(end - length, end) for k, (end, length) in enumerate(pairs) if length}


class SequenceKernels(Family):
    """Operations over the steps of sequences, which are stacked rows."""

    @recorded
    def softmax(self, lengths: Array, x: Array, y: Array) -> None:
        """y = the softmax of x over the steps of each sequence. Both are [rows, 1]."""
        for span in filled_spans(lengths).values():
            y[span, 0] = softmax(x[span, 0])

    @recorded
    def softmax_backward(self, lengths: Array, y: Array, dy: Array, dx: Array) -> None:
        for span in filled_spans(lengths).values():
            dx[span, 0] = softmax_gradient(y[span, 0], dy[span, 0])

    @recorded
    def max(self, lengths: Array, x: Array, y: Array, winners: Array) -> None:
        """y[k] = the maximum of each column over sequence k, or 0 if that is empty.

        `winners`, int32 like y, gets the row of each maximum. The first of tied steps wins.
        """
        columns = self.xp.arange(x.shape[1])
        y[...] = 0
        for k, span in filled_spans(lengths).items():
            winners[k] = span.start + x[span].argmax(0)
            y[k] = x[winners[k], columns]

    def max_backward(self, lengths: Array, dy: Array, winners: Array, dx: Array) -> None:
        (filled,) = self.recorder.spare_rows.tables(_filled, lengths, most=len(lengths))
        columns = self._indices(np.arange(dx.shape[1]))

        def scatter(filled: Array, dx: Array) -> None:
            dx[...] = 0
            dx[winners[filled], columns] = dy[filled]

        self.recorder.compute_on(scatter, self._indices(filled), dx)

    def _indices(self, values: Array) -> Array:
        """A NumPy array of indices, as one of the back end's."""
        indices: Array = self.xp.asarray(values)
        return indices
