"""The linear-chain conditional random field, in log space."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.sequences import filled_spans
from oarlock.kernels.types import Array


def _shares(scores: Array, axis: int) -> tuple[Array, Array]:
    """The softmax along an axis, and the logarithm of its divisor."""
    top = scores.max(axis, keepdims=True)
    powers = np.exp(scores - top)
    total = powers.sum(axis, keepdims=True)
    return powers / total, (top + np.log(total)).squeeze(axis)


class CrfKernels(Family):
    """The linear-chain conditional random field.

    x: [rows, K] scores.   w: [K + 2, K]: start scores, end scores, and from row to column.

    cost and dcost are [sequences, 1], and an empty sequence costs 0.
    """

    @recorded
    def forward(
        self, lengths: Array, x: Array, w: Array, ids: Array, alphas: Array, cost: Array
    ) -> None:
        """cost = ln Z less the labelled path's score.

        `alphas` gets the logarithms of the forward sums, less the largest of each row.
        """
        cost[...] = 0
        tags = ids.tolist()
        for number, span in filled_spans(lengths).items():
            first = span.start
            end = span.stop
            # A Python float, and the path's score taken off step by step, keep a long sum exact.
            total = -float(w[0, tags[first]])
            arriving = w[0]
            for row in range(first, end):
                if row > first:
                    arriving = _shares(alphas[row - 1, :, None] + w[2:], 0)[1]
                    total -= float(w[2 + tags[row - 1], tags[row]])
                alpha = arriving + x[row]
                alphas[row] = alpha - alpha.max()
                total += float(alpha.max()) - float(x[row, tags[row]])
            cost[number] = total + _shares(alphas[end - 1] + w[1], 0)[1] - w[1, tags[end - 1]]

    @recorded
    def backward(
        self,
        lengths: Array,
        x: Array,
        w: Array,
        ids: Array,
        alphas: Array,
        dcost: Array,
        dx: Array,
        dw: Array,
    ) -> None:
        dw[...] = 0
        tags = ids.tolist()
        for number, span in filled_spans(lengths).items():
            first = span.start
            end = span.stop
            # The chance of each tag is handed back step by step, as the forward sums shared it.
            weight = dcost[number, 0]
            chances = weight * _shares(alphas[end - 1] + w[1], 0)[0]
            for row in reversed(range(first, end)):
                dx[row] = chances
                dx[row, tags[row]] -= weight
                if row > first:
                    pairs = _shares(alphas[row - 1, :, None] + w[2:], 0)[0] * chances
                    dw[2:] += pairs
                    dw[2 + tags[row - 1], tags[row]] -= weight
                    chances = pairs.sum(1)
            dw[0] += dx[first]
            dw[1] += dx[end - 1]
