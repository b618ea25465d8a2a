"""Batch norm's statistics and sums, over the shares that several ranks have of a batch.

Each rank adds up the same numbers in the same order, so all get one result. These steps come
between large kernels, where a call of NumPy finds nothing in the cache and takes several
microseconds. So they make few.
"""

from __future__ import annotations

from oarlock.kernels.interface import Array
from oarlock.layers.base import Call


def _division(call: Call) -> tuple[int, Array]:
    assert call.division
    return call.division()


def _from_all(call: Call, own: Array) -> Array:
    """[ranks, own.size]. A rank with no rows has nothing in its array."""
    values = call.kernels.fetch(own).ravel()
    return call.ranks.stack(values if len(call.output) else call.kernels.host.zeros_like(values))


def pool_moments(call: Call, moments: Array, pixels: int) -> Array:
    """Changes this rank's mean and variance, [2, C], to the whole batch's.

    Returns the unbiased variance. Each row of the batch has so many `pixels`.
    """
    kernels, channels = call.kernels, moments.shape[1]
    unbiased = call.scratch("unbiased", (channels,))

    def pool() -> None:
        every, (rows, shares) = _from_all(call, moments), _division(call)
        whole = shares.dot(every)
        apart, variance = every[:, :channels] - whole[:channels], whole[channels:]
        variance += shares.dot(apart * apart)
        if not rows:  # which the moving statistics are not to follow
            whole.fill(kernels.host.nan)
        kernels.put(moments.reshape(-1), whole)
        kernels.put(unbiased, variance * (rows * pixels / max(rows * pixels - 1, 1)))

    kernels.compute(pool)
    return unbiased


def pooled_sums(call: Call, *sums: Array) -> tuple[Array, Array]:
    """This rank's part of the whole batch's two sums: the kernel divides by its own rows."""
    pooled = call.scratch("pooled sums", (2, len(sums[0])))
    for own, target in zip(sums, pooled, strict=True):
        call.kernels.matrix.copy_columns(own[None], target[None], 0, 0, len(own))

    def pool() -> None:
        totals = _from_all(call, pooled).sum(0)
        call.kernels.put(pooled.reshape(-1), totals * _division(call)[1][call.ranks.number])

    call.kernels.compute(pool)
    return pooled[0], pooled[1]
