"""Operations within each sequence, one sequence at a time: softmax, maximum and votes."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.activation import softmax, softmax_gradient
from oarlock.kernels.types import Array

TAPS, RIVALS = 9, 8  # of a competing filter, and the filters in one of their groups
# A filter within this share of its group's range from the winner gets a part of a vote. So the
# votes do not leap with the rounding.
TIE = 0.05
LEAST_BAND = 1e-12
ROOT_OFFSET = 1e-4  # a root is too steep at 0


def competing(drawn: Array) -> Array:
    """Random filters [levels, taps, channels, ...] with a sum of 0, and sizes that sum to 1."""
    centred = drawn - drawn.mean(1, keepdims=True)
    filters: Array = centred / (abs(centred).sum((1, 2), keepdims=True) + LEAST_BAND)
    return filters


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

    @recorded
    def compete(self, lengths: Array, x: Array, filters: Array, of_changes: bool, y: Array) -> None:
        """The votes of the layer competing_filters. y is [sequences, levels, 2, rivals, groups].

        A filter reads each tap less the middle one, so that a flat stretch gives exactly nothing.
        """
        xp = self.xp
        y[...] = ROOT_OFFSET**0.5
        for k, span in filled_spans(lengths).items():
            own = xp.diff(x[span], axis=0, prepend=x[span][:1]) if of_changes else x[span]
            steps = xp.arange(len(own))[:, None]
            for level, bank in enumerate(filters):
                places = steps + (xp.arange(TAPS) - TAPS // 2) * 2**level
                is_inside = (places >= 0) & (places < len(own))
                taps = own[places % len(own)] * is_inside[..., None] - own[:, None]
                answers = xp.tensordot(taps, bank, 2)
                highest = answers.max(1, keepdims=True)
                lowest = answers.min(1, keepdims=True)
                band = TIE * (highest - lowest)
                inverse = (band > LEAST_BAND) / xp.maximum(band, LEAST_BAND)
                as_highest = ((answers - highest + band) * inverse).clip(0) * answers.clip(0)
                as_lowest = ((lowest - answers + band) * inverse).clip(0)
                y[k, level] = xp.sqrt(xp.stack([as_highest, as_lowest]).mean(1) + ROOT_OFFSET)

    def _indices(self, values: Array) -> Array:
        """A NumPy array of indices, as one of the back end's."""
        indices: Array = self.xp.asarray(values)
        return indices
