"""Launches of layer norm and RMS norm."""

from __future__ import annotations

from typing import Any

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.target import whole_vectors
from oarlock.kernels.reference.norm import NO_RESIDUAL, NormKernels, Residual, RowNorm
from oarlock.kernels.reference.rows import NO_DROPOUT, drop_threshold
from oarlock.kernels.types import Array


def _dropout_arguments(residual: Residual) -> dict[str, Any]:
    key, salt, rate, scale = residual.dropout or NO_DROPOUT
    return {"key": key, "salt": salt, "threshold": drop_threshold(rate), "kept_scale": scale}


class CpuNorm(NativeFamily, NormKernels):
    """The norms, compiled. x stands in for each array that is left out."""

    def forward(
        self, norm: RowNorm, x: Array, statistics: Array, y: Array, residual: Residual = NO_RESIDUAL
    ) -> None:
        rows, width = x.shape
        self.launch(
            "norm.forward",
            self.tasks_for(x.size, rows),
            x=x,
            has_branch=residual.branch is not None,
            branch=x if residual.branch is None else residual.branch,
            **_dropout_arguments(residual),
            summed=x if residual.total is None else residual.total,
            scale=norm.scale,
            shift=self.bias_or_zeros(norm.shift, width),
            epsilon=norm.epsilon,
            centres=norm.centres,
            statistics=statistics,
            y=y,
            rows=self.in_use(x),
            width=width,
        )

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
        rows, width = x.shape
        tasks = self.tasks_for(x.size, rows)
        parts = self.temporary("parts", tasks * 2 * width)
        self.launch(
            "norm.backward",
            tasks,
            scratch=2 * whole_vectors(width),
            x=x,
            scale=norm.scale,
            centres=norm.centres,
            statistics=statistics,
            dy=dy,
            has_dtotal=dresidual.total is not None,
            dtotal=x if dresidual.total is None else dresidual.total,
            dx=dx,
            has_dbranch=dresidual.branch is not None,
            dbranch=x if dresidual.branch is None else dresidual.branch,
            **_dropout_arguments(dresidual),
            parts=parts,
            rows=self.in_use(x),
            width=width,
        )
        self.launch(
            "norm.sum_parts", 1, parts=parts, count=tasks, dscale=dscale, dshift=dshift, width=width
        )
