"""Layer norm and RMS norm, alone or of a residual sum."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.rows import RowDropout, dropped
from oarlock.kernels.types import Array


class RowNorm(NamedTuple):
    """y = scale * (x - mean) / sqrt(mean of (x - mean)^2 + epsilon) + shift, over each row."""

    scale: Array
    shift: Array | None
    epsilon: float
    centres: bool  # if not, as in RMS norm, the mean is taken as 0


class Residual(NamedTuple):
    """total = x + dropout(branch). In a backward pass, these are their gradients."""

    branch: Array | None
    total: Array | None
    dropout: RowDropout | None


NO_RESIDUAL = Residual(None, None, None)


class NormKernels(Family):
    """Norms of each row of a matrix.

    `statistics` is [rows, 2]: each row's mean, and one over its standard deviation.
    """

    @recorded
    def forward(
        self, norm: RowNorm, x: Array, statistics: Array, y: Array, residual: Residual = NO_RESIDUAL
    ) -> None:
        """y = the norm of x or, with a residual, of the total, which it writes. That may be y."""
        branch, total, dropout = residual
        if branch is not None and total is not None:
            total[...] = x + (dropped(self.xp, branch, dropout) if dropout else branch)
            x = total
        mean = statistics[:, :1]
        rstd = statistics[:, 1:]
        mean[...] = x.mean(1, keepdims=True) if norm.centres else 0
        centred = x - mean
        rstd[...] = 1 / np.sqrt((centred * centred).mean(1, keepdims=True) + norm.epsilon)
        y[...] = centred * rstd * norm.scale
        if norm.shift is not None:
            y += norm.shift

    @recorded
    def backward(
        self,
        norm: RowNorm,
        x: Array,
        statistics: Array,
        dy: Array,
        dx: Array,
        dscale: Array,
        dshift: Array,
        dresidual: Residual = NO_RESIDUAL,
    ) -> None:
        """x is what was normalised: with a residual, the total.

        Any gradient that the total has from its other readers is added to dx, and may be dx. Any
        gradient of the branch is then written from that.
        """
        dbranch, dtotal, dropout = dresidual
        rstd = statistics[:, 1:]
        xhat = (x - statistics[:, :1]) * rstd
        dscale[...] = (dy * xhat).sum(0)
        dshift[...] = dy.sum(0)
        dxhat = dy * norm.scale
        gradient = dxhat - xhat * (dxhat * xhat).mean(1, keepdims=True)
        if norm.centres:
            gradient -= dxhat.mean(1, keepdims=True)
        gradient *= rstd
        dx[...] = gradient if dtotal is None else gradient + dtotal
        if dbranch is not None:
            dbranch[...] = dropped(self.xp, dx, dropout) if dropout else dx
