"""Launches of the kernels on whole rows."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.rows import RowKernels, drop_threshold
from oarlock.kernels.types import Array


class CpuRows(NativeFamily, RowKernels):
    """Row sums, embedding look-ups and dropout, compiled."""

    def combine(self, x: Array, y: Array, targets: Array, sources: Array, weights: Array) -> None:
        self.launch(
            "rows.combine",
            self.tasks_for(y.size, len(y), per_thread=1),
            x=x,
            y=y,
            rows=len(y),
            width=y.shape[1],
            targets=targets.astype(np.int32),
            sources=sources.astype(np.int32),
            weights=weights.astype(np.float32),
            count=len(targets),
        )

    def look_up(self, table: Array, ids: Array, y: Array) -> None:
        tasks = self.tasks_for(y.size, len(y), per_thread=1)
        count, width = y.shape
        self.launch("rows.look_up", tasks, table=table, ids=ids, count=count, width=width, y=y)

    def look_up_backward(self, dy: Array, ids: Array, dtable: Array, used: Array) -> None:
        self.launch(
            "rows.look_up_backward",
            self.tasks_for(dy.size, len(dtable), per_thread=1),
            dy=dy,
            ids=ids,
            count=len(ids),
            dtable=dtable,
            used=used,
            rows=len(dtable),
            width=dtable.shape[1],
        )

    def dropout(self, x: Array, y: Array, key: Array, salt: int, rate: float, scale: float) -> None:
        self.launch(
            "rows.dropout",
            self.tasks_for(x.size, x.size),
            x=x,
            y=y,
            size=x.size,
            width=x.shape[1],
            key=key,
            salt=salt,
            threshold=drop_threshold(rate),
            scale=scale,
        )
