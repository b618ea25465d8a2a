"""Launches of the kernels on whole rows."""

from __future__ import annotations

import numpy as np

from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.cpu.packed import PackedFloats, PackedInt8
from oarlock.kernels.reference.rows import RowKernels, drop_threshold
from oarlock.kernels.types import Array
from oarlock.kernels.weights import BLOCK, Packed


class CpuRows(NativeFamily, RowKernels):
    """Row sums, embedding look-ups and dropout, compiled."""

    def combine(self, x: Array, y: Array, targets: Array, sources: Array, weights: Array) -> None:
        self.launch(
            "rows.combine",
            self.tasks_for(y.size, len(y), per_thread=1),
            x=x,
            y=y,
            rows=self.in_use(y),
            width=y.shape[1],
            targets=np.ascontiguousarray(targets, np.int32),
            sources=np.ascontiguousarray(sources, np.int32),
            weights=np.ascontiguousarray(weights, np.float32),
            count=self.in_use(targets),
        )

    def look_up(self, table: Array | Packed, ids: Array, y: Array) -> None:
        tasks = self.tasks_for(y.size, len(y), per_thread=1)
        rows = {"ids": ids, "count": self.in_use(y), "width": y.shape[1], "y": y}
        if isinstance(table, PackedInt8):
            rows |= {"words": table.words, "scales": table.scales}
            self.launch("int8.look_up", tasks, scratch=BLOCK, **rows)
        elif isinstance(table, PackedFloats):
            self.launch("packing.look_up", tasks, packed=table.panels, columns=len(table), **rows)
        else:
            self.launch("rows.look_up", tasks, table=table, **rows)

    def pick(self, table: Array, ids: Array, y: Array) -> None:
        if y.itemsize % 4:
            super().pick(table, ids, y)
        else:
            self._move("rows.pick", table, ids, y)

    def place(self, x: Array, ids: Array, table: Array) -> None:
        if x.itemsize % 4:
            super().place(x, ids, table)
        else:
            self._move("rows.place", table, ids, x)

    def _move(self, kernel: str, table: Array, ids: Array, rows: Array) -> None:
        table, rows = table.view(np.float32), rows.view(np.float32)  # the bits are only copied
        tasks = self.tasks_for(rows.size, rows.size, per_thread=1)
        sizes = {"size": self.in_use(rows, rows.size), "width": rows.shape[1]}
        self.launch(kernel, tasks, table=table, ids=ids, rows=rows, **sizes)

    def look_up_backward(self, dy: Array, ids: Array, dtable: Array, used: Array) -> None:
        self.launch(
            "rows.look_up_backward",
            self.tasks_for(dy.size, len(dtable), per_thread=1),
            dy=dy,
            ids=ids,
            count=self.in_use(ids),
            dtable=dtable,
            used=used,
            rows=len(dtable),
            width=dtable.shape[1],
        )

    def bag(self, offsets: Array, table: Array, ids: Array, factors: Array, y: Array) -> None:
        width = y.shape[1]
        self.launch(
            "rows.bag",
            self.tasks_for(len(ids) * width, len(y)),
            offsets=offsets,
            sequences=len(y),
            table=table,
            ids=ids,
            factors=factors,
            width=width,
            y=y,
        )

    def bag_backward(
        self, offsets: Array, dy: Array, ids: Array, factors: Array, dtable: Array, used: Array
    ) -> None:
        width = dy.shape[1]
        self.launch(
            "rows.bag_backward",
            self.tasks_for(len(ids) * width, len(dtable), per_thread=1),
            offsets=offsets,
            sequences=len(dy),
            dy=dy,
            ids=ids,
            factors=factors,
            dtable=dtable,
            used=used,
            rows=len(dtable),
            width=width,
        )

    def dropout(self, x: Array, y: Array, key: Array, salt: int, rate: float, scale: float) -> None:
        self.launch(
            "rows.dropout",
            self.tasks_for(x.size, x.size),
            x=x,
            y=y,
            size=self.in_use(x, x.size),
            width=x.shape[1],
            key=key,
            salt=salt,
            threshold=drop_threshold(rate),
            scale=scale,
        )
