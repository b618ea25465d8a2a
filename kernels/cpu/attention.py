"""Launches of attention and of rotary positions."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.kernels.cpu.arguments import AttentionShape
from oarlock.kernels.cpu.launch import PRODUCTS_PER_VALUE, NativeFamily
from oarlock.kernels.cpu.tables import shared_steps
from oarlock.kernels.cpu.target import LANES, PANEL, whole_vectors
from oarlock.kernels.reference.attention import (
    AttentionKernels,
    Heads,
    rotary_angles,
)
from oarlock.kernels.reference.rows import NO_DROPOUT, RowDropout, drop_threshold
from oarlock.kernels.types import Array

STRIP = min(PANEL, 32)  # the queries of one product; a causal mask wastes half its square
QUERY_BLOCK = 128 // STRIP * STRIP
KEY_BLOCK = 64
TILE_STEP = QUERY_BLOCK + 16  # a power of two would put a tile's rows in few sets of the cache


class CpuAttention(NativeFamily, AttentionKernels):
    """Attention in tiles, with memory that does not grow with the length."""

    def forward(
        self,
        heads: Heads,
        lengths: Array,
        key_lengths: Array,
        q: Array,
        kv: Array,
        y: Array,
        log_sums: Array,
        dropout: RowDropout | None = None,
    ) -> None:
        tasks, arguments = self._share_out(heads, lengths, key_lengths, q, kv, dropout)
        self.launch("attention.forward", tasks, y=y, log_sums=log_sums, **arguments)

    def backward(
        self,
        heads: Heads,
        lengths: Array,
        key_lengths: Array,
        q: Array,
        kv: Array,
        y: Array,
        log_sums: Array,
        dy: Array,
        dq: Array,
        dkv: Array,
        dropout: RowDropout | None = None,
    ) -> None:
        tasks, arguments = self._share_out(heads, lengths, key_lengths, q, kv, dropout)
        for turn in range(arguments["shape"].parts):
            self.launch(
                "attention.backward",
                tasks,
                y=y,
                log_sums=log_sums,
                dy=dy,
                dq=dq,
                dkv=dkv,
                dkv_rows=shared_steps(KEY_BLOCK, dkv.shape[1]),
                turn=turn,
                **arguments,
            )

    def rotate(
        self, offsets: Array, heads: int, size: int, base: float, sign: int, x: Array, y: Array
    ) -> None:
        self.launch(
            "rotary.rotate",
            self.tasks_for(x.size, len(x), per_thread=1),
            offsets=offsets,
            sequences=len(offsets) - 1,
            table=_rotary_table(1 << len(x).bit_length(), size, base),
            heads=heads,
            size=size,
            sign=sign,
            x=x,
            y=y,
            width=x.shape[1],
        )

    def rotate_at(
        self, steps: Array, longest: int, heads: int, size: int, base: float, x: Array, y: Array
    ) -> None:
        rows, width = x.shape
        table = _rotary_table(1 << longest.bit_length(), size, base)
        sizes = {"rows": rows, "heads": heads, "size": size, "width": width}
        tasks = self.tasks_for(x.size, rows, per_thread=1)
        self.launch("rotary.rotate_at", tasks, steps=steps, table=table, x=x, y=y, **sizes)

    def one_query(
        self,
        heads: Heads,
        starts: Array,
        stops: Array,
        q: Array,
        kv: Array,
        shares: Array,
        y: Array,
    ) -> None:
        arrays = {"starts": starts, "stops": stops, "shares": shares, "y": y}
        self._launch_one_query("one_query.forward", heads, heads.queries, q, kv, arrays)

    def one_query_backward(
        self,
        heads: Heads,
        starts: Array,
        stops: Array,
        q: Array,
        kv: Array,
        shares: Array,
        dy: Array,
        dq: Array,
        dkv: Array,
    ) -> None:
        arrays = {"starts": starts, "stops": stops, "shares": shares}
        arrays |= {"dy": dy, "dq": dq, "dkv": dkv}
        self._launch_one_query("one_query.backward", heads, heads.keys, q, kv, arrays)

    def _launch_one_query(
        self, kernel: str, heads: Heads, parts: int, q: Array, kv: Array, arrays: dict[str, Any]
    ) -> None:
        """Each sequence is so many `parts` of the work."""
        steps = q.shape[1], kv.shape[1], heads.key_start
        shape = AttentionShape(len(q), *heads[:3], False, *steps, parts, salt=0, threshold=0)
        tasks = self.tasks_for(kv.size, len(q) * parts, per_thread=1)
        self.launch(kernel, tasks, shape=shape, scale=heads.size**-0.5, q=q, kv=kv, **arrays)

    def _share_out(
        self,
        heads: Heads,
        lengths: Array,
        key_lengths: Array,
        q: Array,
        kv: Array,
        dropout: RowDropout | None,
    ) -> tuple[int, dict[str, Any]]:
        """The number of tasks, and the arguments that both passes take."""
        sequences = len(lengths)
        blocks = max(1, len(q) // QUERY_BLOCK)
        # So many parts of each head give all the threads as much of one long sequence.
        parts = min(self.threads // math.gcd(self.threads, heads.keys), blocks)
        products = len(q) * heads.queries * heads.size * (len(kv) // sequences + STRIP)
        tasks = self.tasks_for(products // PRODUCTS_PER_VALUE, sequences * heads.keys * parts)
        key, salt, rate, kept_scale = dropout or NO_DROPOUT
        shape = AttentionShape(
            sequences=sequences,
            heads=heads.queries,
            key_heads=heads.keys,
            size=heads.size,
            causal=heads.causal,
            q_step=q.shape[1],
            kv_step=kv.shape[1],
            key_start=heads.key_start,
            parts=parts,
            salt=salt,
            threshold=drop_threshold(rate),
        )
        longest_table = max(heads.size, QUERY_BLOCK, KEY_BLOCK)
        return tasks, {
            "scratch": _scratch_floats(heads.size),
            "shape": shape,
            "query_offsets": self.offsets(lengths),
            "key_offsets": self.offsets(key_lengths),
            "q": q,
            "kv": kv,
            "random_key": key,
            "scale": 1 / math.sqrt(heads.size),
            "kept_scale": kept_scale,
            "units": shared_steps(longest_table),
            "vectors": shared_steps(longest_table, LANES),
            "head_rows": shared_steps(KEY_BLOCK, heads.size),
            "tile_rows": shared_steps(longest_table, TILE_STEP),
        }


def _scratch_floats(size: int) -> int:
    """What `_work_in` of the kernels lays out."""
    size = whole_vectors(size)
    by_size = 2 * KEY_BLOCK + 4 * QUERY_BLOCK + TILE_STEP
    return size * by_size + KEY_BLOCK * (2 * TILE_STEP + STRIP) + 2 * QUERY_BLOCK + STRIP


@functools.lru_cache(4)
def _rotary_table(steps: int, size: int, base: float) -> Array:
    """[steps, size]: the cosines of each step's angles, and then their sines."""
    angles = rotary_angles(np, np.arange(steps), size, base)
    return np.hstack([np.cos(angles), np.sin(angles)], dtype=np.float32)
