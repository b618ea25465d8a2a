"""Batch norm's statistics and sums, over the shares that several ranks have of a batch.

Each rank adds up the same numbers in the same order, so all get one result. Kernels do even this
little arithmetic: between large kernels, each call of NumPy would find nothing in the cache.
"""

from __future__ import annotations

from oarlock.kernels.types import Array
from oarlock.layers.base import Call


def _from_all(call: Call, own: Array, name: str) -> Array:
    """[1, ranks, own.size]. A rank with no rows gives zeros."""
    kernels = call.kernels
    ranks = call.ranks
    every = call.scratch(name, (1, ranks.count, own.size))
    if not len(call.output):
        kernels.matrix.clear(own)
    kernels.compute_on_host(ranks.stacking, own, every)
    return every


def sync_moments(call: Call, moments: Array, pixels: int) -> Array:
    """Changes this rank's mean and variance, [2, C], to the whole batch's.

    Returns the unbiased variance. Each row of the batch has so many `pixels`.
    """
    assert call.division
    matrix = call.kernels.matrix
    fractions, whole_rows, _ = call.division
    channels = moments.shape[1]
    every = _from_all(call, moments, "all moments")
    weighted = call.scratch("weighted", every.shape)
    apart = call.scratch("apart", every.shape)
    between = call.scratch("between", moments.shape)
    unbiased = call.scratch("unbiased", (channels,))
    correction = call.scratch("correction", (1, 1, 1))

    def correct() -> None:
        count = whole_rows() * pixels
        correction.fill(count / max(count - 1, 1))

    def average(of_each: Array, mean: Array) -> None:
        matrix.elementwise("*", of_each, fractions.reshape(1, -1, 1), weighted)
        matrix.sum_rows(weighted[0], mean.reshape(-1))

    call.kernels.compute(correct)
    average(every, moments)
    matrix.elementwise("-", every, moments.reshape(1, 1, -1), apart)
    matrix.product(apart[0], apart[0], every[0])
    average(every, between)
    matrix.add(between[0], moments[1:])  # the variance of the ranks' means
    matrix.elementwise("*", moments[1].reshape(1, 1, -1), correction, unbiased.reshape(1, 1, -1))
    return unbiased


def sync_sums(call: Call, *sums: Array) -> tuple[Array, Array]:
    """Returns this rank's part of the whole batch's two sums: the kernel divides by its rows."""
    assert call.division
    matrix = call.kernels.matrix
    shape = (2, len(sums[0]))
    pooled = call.scratch("pooled sums", shape)
    totals = call.scratch("totals", shape)
    for own, target in zip(sums, pooled, strict=True):
        matrix.copy_columns(own[None], target[None], 0, 0, len(own))
    matrix.sum_rows(_from_all(call, pooled, "all sums")[0], totals.reshape(-1))
    fraction = call.division.fractions[call.ranks.number :][:1]
    matrix.elementwise("*", totals[None], fraction.reshape(1, 1, 1), pooled[None])
    return pooled[0], pooled[1]
