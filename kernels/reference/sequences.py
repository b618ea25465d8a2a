"""Operations within each sequence, one sequence at a time: softmax, maximum and attention."""

from __future__ import annotations

import math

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


def attention_weights(q: Array, k: Array, visible: Array | None) -> Array:
    """softmax(q @ k.T / sqrt(depth)), over the keys that are `visible`; None hides none."""
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    if visible is not None:
        scores = np.where(visible, scores, -math.inf)
    return softmax(scores)


def attention_gradients(qkv: Array, visible: Array | None, dy: Array, dqkv: Array) -> None:
    """Overwrites dqkv. It and qkv are [3, ..., steps, depth], and dy is [..., steps, depth]."""
    q, k, v = qkv
    # Computed again: kept from the forward pass, they would take memory by the length squared.
    weights = attention_weights(q, k, visible)
    dscores = softmax_gradient(weights, dy @ v.swapaxes(-1, -2))
    dscores /= math.sqrt(q.shape[-1])
    dqkv[0] = dscores @ k
    dqkv[1] = dscores.swapaxes(-1, -2) @ q
    dqkv[2] = weights.swapaxes(-1, -2) @ dy


def _by_head(steps: Array, heads: int, depth: int) -> Array:
    """A view of one sequence, as [q, k, v or just one, heads, steps, depth]."""
    return steps.reshape(len(steps), -1, heads, depth).transpose(1, 2, 0, 3)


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

    def attention(self, lengths: Array, heads: int, causal: bool, x: Array, y: Array) -> None:
        """y = softmax(q @ k.T / sqrt(D / heads)) @ v, for each sequence and head.

        x: [rows, 3D], as q, k, v.   y: [rows, D].   If `causal`, a step sees no later one.
        """
        spans = filled_spans(lengths).values()
        depth = y.shape[1] // heads

        def step() -> None:
            for span in spans:
                q, k, v = _by_head(x[span], heads, depth)
                weights = attention_weights(q, k, self._causal_mask(q) if causal else None)
                _by_head(y[span], heads, depth)[0] = weights @ v

        self.recorder.compute(step)

    def attention_backward(
        self, lengths: Array, heads: int, causal: bool, x: Array, dy: Array, dx: Array
    ) -> None:
        spans = filled_spans(lengths).values()
        depth = dy.shape[1] // heads

        def step() -> None:
            for span in spans:
                qkv, dys, dqkv = (_by_head(array[span], heads, depth) for array in (x, dy, dx))
                attention_gradients(qkv, self._causal_mask(qkv) if causal else None, dys[0], dqkv)

        self.recorder.compute(step)

    def _causal_mask(self, q: Array) -> Array:
        """[steps, steps]: whether the key (column) comes no later than the query (row)."""
        mask: Array = self.xp.tri(q.shape[-2], dtype=bool)
        return mask

    def _indices(self, values: Array) -> Array:
        """A NumPy array of indices, as one of the back end's."""
        indices: Array = self.xp.asarray(values)
        return indices
