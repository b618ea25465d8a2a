"""Batch norm's statistics and sums, over the shares that several ranks have of a batch.

Every array is [C]. Each rank adds up the same numbers in the same order, so all get one result.
"""

from __future__ import annotations

from oarlock.kernels.interface import Array
from oarlock.layers.base import Call


def _from_all(call: Call, rows: int, first: Array, second: Array) -> Array:
    """[3, ranks, C], in float64: each rank's rows, and its two arrays."""
    own = call.kernels.host.zeros((3, len(first)))
    if rows:
        own[0], own[1], own[2] = rows, call.kernels.fetch(first), call.kernels.fetch(second)
    return call.ranks.stack(own).swapaxes(0, 1)


def pool_moments(call: Call, rows: int, mean: Array, variance: Array) -> Array:
    """Changes those of this rank's rows to the whole batch's. Returns the unbiased variance."""
    kernels, unbiased = call.kernels, call.scratch("unbiased", mean.shape)

    def pool() -> None:
        counts, means, variances = _from_all(call, rows, mean, variance)
        total = counts[:, 0].sum()
        centre = (counts * means).sum(0) / total
        squares = (counts * (variances + (means - centre) ** 2)).sum(0)
        kernels.put(mean, centre)
        kernels.put(variance, squares / total)
        kernels.put(unbiased, squares / (total - 1))

    kernels.compute(pool)
    return unbiased


def pooled_sums(call: Call, rows: int, dscale: Array, dshift: Array) -> tuple[Array, Array]:
    """This rank's part of the whole batch's sums: the kernel divides by its own rows."""
    pooled = call.scratch("pooled sums", (2, len(dscale)))

    def pool() -> None:
        totals = _from_all(call, rows, dscale, dshift).sum(1)
        call.kernels.put(pooled, totals[1:] * (rows / totals[0]))

    call.kernels.compute(pool)
    return pooled[0], pooled[1]
