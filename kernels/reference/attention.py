"""Scaled dot-product attention, and rotary positions.

q: [query rows, ...], with the heads' queries side by side in its first columns
kv: [key rows, ...], with the keys and then the values from column `heads.key_start`. It may be q.
y: [query rows, heads * size]   log_sums: [query rows, heads]
lengths, key_lengths: NumPy's, for the sequences of q and of kv
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from oarlock.kernels.recording import Family, recorded
from oarlock.kernels.reference.positions import steps_of
from oarlock.kernels.reference.rows import RowDropout, drop_threshold, dropout_hash
from oarlock.kernels.reference.sequences import filled_spans
from oarlock.kernels.types import Array

KEY_MULTIPLIER = 0x27D4EB2F  # odd, so that each key of each head has a hash of its own


class Heads(NamedTuple):
    """The heads of an attention, and where their columns are."""

    queries: int
    keys: int  # it divides `queries`; neighbouring heads of queries share one
    size: int
    key_start: int
    causal: bool = False  # query i of n sees the keys up to i + (number of keys - n)

    @property
    def query_columns(self) -> slice:
        return slice(0, self.queries * self.size)

    @property
    def key_columns(self) -> slice:
        return slice(self.key_start, self.key_start + self.keys * self.size)

    @property
    def value_columns(self) -> slice:
        start = self.key_columns.stop
        return slice(start, start + self.keys * self.size)


class SequenceBlock(Protocol):
    """Some sequences as one array, [sequences, longest, ...]."""

    rows: Array
    is_real: Array

    def gather(self, x: Array) -> Array: ...

    def scatter(self, block: Array, y: Array) -> None: ...


class _OneSequence:
    """A block with no padding."""

    def __init__(self, xp: Any, span: slice) -> None:
        self._span = span
        self.rows = xp.arange(span.start, span.stop)[None]
        self.is_real = xp.ones(self.rows.shape, bool)

    def gather(self, x: Array) -> Array:
        return x[None, self._span]

    def scatter(self, block: Array, y: Array) -> None:
        y[self._span] = block.reshape(-1, y.shape[1])


def _by_head(block: SequenceBlock, x: Array, heads: Heads, size: int) -> Array:
    """A block of x as [sequences, key heads, heads that share each, steps, size]."""
    steps = block.gather(x)
    return steps.reshape(*steps.shape[:2], heads.keys, -1, size).transpose(0, 2, 3, 1, 4)


def _to_rows(block: SequenceBlock, by_head: Array, y: Array) -> None:
    block.scatter(by_head.transpose(0, 3, 1, 2, 4), y)


def rotary_angles(xp: Any, positions: Array, size: int, base: float) -> Array:
    """[positions, size / 2] in float64: the angle by which each pair of columns turns."""
    angles: Array = positions[:, None] * base ** (-xp.arange(0, size, 2) / size)
    return angles


class AttentionKernels(Family):
    """Attention from each sequence of queries to the sequence of keys with the same number."""

    @recorded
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
        """y = dropout(softmax(q @ k.T / sqrt(size))) @ v, for each sequence and head.

        `log_sums` gets the logarithm of each softmax's divisor. A query that sees no key gets
        zeros in both.
        """
        y[...] = 0
        log_sums[...] = 0
        for own, other in self._blocks(heads, lengths, key_lengths):
            qs, ks, vs = self._operands(heads, own, other, q, kv)
            visible = self._visible(heads, own, other)
            scores = qs @ ks.swapaxes(-1, -2) / math.sqrt(heads.size)
            largest = np.where(visible, scores, -math.inf).max(-1, keepdims=True)
            powers = np.where(visible, np.exp(scores - largest), 0)
            sums = powers.sum(-1, keepdims=True)
            sees_any = visible.any(-1, keepdims=True)
            weights = self._dropped(powers / np.where(sees_any, sums, 1), own, dropout)
            _to_rows(own, weights @ vs, y)
            _to_rows(own, np.where(sees_any, largest + np.log(sums), 0), log_sums)

    @recorded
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
        """Overwrites the columns of the queries in dq, and those of the keys and values in dkv."""
        dq = dq[:, heads.query_columns]
        dk = dkv[:, heads.key_columns]
        dv = dkv[:, heads.value_columns]
        for gradient in (dq, dk, dv):
            gradient[...] = 0
        for own, other in self._blocks(heads, lengths, key_lengths):
            qs, ks, vs = self._operands(heads, own, other, q, kv)
            dys = _by_head(own, dy, heads, heads.size)
            # Computed again: kept, the weights would take memory by the length squared.
            scores = qs @ ks.swapaxes(-1, -2) / math.sqrt(heads.size)
            powers = np.exp(scores - _by_head(own, log_sums, heads, 1))
            weights = np.where(self._visible(heads, own, other), powers, 0)
            dropped = self._dropped(weights, own, dropout)
            along = (dys * _by_head(own, y, heads, heads.size)).sum(-1, keepdims=True)
            dscores = dropped * (dys @ vs.swapaxes(-1, -2)) - weights * along
            dscores /= math.sqrt(heads.size)
            _to_rows(own, dscores @ ks, dq)
            _to_rows(other, (dscores.swapaxes(-1, -2) @ qs).sum(2, keepdims=True), dk)
            _to_rows(other, (dropped.swapaxes(-1, -2) @ dys).sum(2, keepdims=True), dv)

    @recorded
    def rotate(
        self, offsets: Array, heads: int, size: int, base: float, sign: int, x: Array, y: Array
    ) -> None:
        """y = x, with each of its first `heads` heads turned by the row's step t in its sequence.

        Columns i and i + size / 2 of a head turn by sign * t / base^(2i / size). So a sign of -1
        gives the gradient.
        """
        self._turn(sign * steps_of(self.xp, offsets, len(x)), heads, size, base, x, y)

    @recorded
    def rotate_at(
        self, steps: Array, longest: int, heads: int, size: int, base: float, x: Array, y: Array
    ) -> None:
        """The same for rows whose steps are given. Those are int32, and below `longest`."""
        self._turn(steps, heads, size, base, x, y)

    @recorded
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
        """Attention from row k of q to the rows of kv from starts[k] to before stops[k].

        Those are int32, and no two stretches overlap. `shares`, [rows of kv, heads], gets the
        softmax's results, in an order that only `one_query_backward` need know.
        """
        if not len(kv):
            y[...] = 0
            return
        rows, is_real = self._stretches(starts, stops, len(kv))
        qs, ks, vs = self._one_query_operands(heads, rows, is_real, q, kv)
        scores = np.where(is_real, qs @ ks.swapaxes(-1, -2) / math.sqrt(heads.size), -math.inf)
        powers = np.where(is_real, np.exp(scores - scores.max(-1, keepdims=True)), 0)
        found = powers / np.maximum(powers.sum(-1, keepdims=True), 1)
        y[...] = (found @ vs).reshape(y.shape)
        shares[...] = 0
        self.xp.add.at(shares, rows, found.transpose(0, 3, 1, 2).reshape(*rows.shape, -1))

    @recorded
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
        """Adds to dq and dkv, whose rows hold only queries, and only keys and values."""
        if not len(kv):
            return
        rows, is_real = self._stretches(starts, stops, len(kv))
        qs, ks, vs = self._one_query_operands(heads, rows, is_real, q, kv)
        found = shares[rows].reshape(*rows.shape, heads.keys, -1).transpose(0, 2, 3, 1) * is_real
        dys = dy.reshape(qs.shape)
        dfound = dys @ vs.swapaxes(-1, -2)
        dscores = found * (dfound - (found * dfound).sum(-1, keepdims=True)) / math.sqrt(heads.size)
        dq += (dscores @ ks).reshape(dq.shape)
        both = np.stack([dscores.swapaxes(-1, -2) @ qs, found.swapaxes(-1, -2) @ dys])
        self.xp.add.at(dkv, rows, both.transpose(1, 3, 0, 2, 4).reshape(*rows.shape, -1))

    def _stretches(self, starts: Array, stops: Array, total: int) -> tuple[Array, Array]:
        """Each query's rows, padded to [queries, longest], and which are real, as scores are."""
        # A device would have to wait to learn the longest.
        longest = max(int((stops - starts).max()), 1) if self.xp is np else total
        rows = starts[:, None] + self.xp.arange(longest)
        is_real = rows < stops[:, None]
        return np.where(is_real, rows, 0), is_real[:, None, None]

    def _one_query_operands(
        self, heads: Heads, rows: Array, is_real: Array, q: Array, kv: Array
    ) -> tuple[Array, Array, Array]:
        """[queries, key heads, heads that share each or keys, size] of q, k and v."""
        own = np.where(is_real[:, 0, 0, :, None], kv[rows], 0)
        ks, vs = (
            own[..., columns].reshape(*rows.shape, heads.keys, -1).swapaxes(1, 2)
            for columns in (heads.key_columns, heads.value_columns)
        )
        return q[:, heads.query_columns].reshape(len(q), heads.keys, -1, heads.size), ks, vs

    def _turn(self, steps: Array, heads: int, size: int, base: float, x: Array, y: Array) -> None:
        angles = rotary_angles(self.xp, steps, size, base)[:, None]
        cos = np.cos(angles).astype(x.dtype)
        sin = np.sin(angles).astype(x.dtype)
        width = heads * size
        halves = x[:, :width].reshape(len(x), heads, 2, -1)
        first = halves[:, :, 0]
        second = halves[:, :, 1]
        turned = np.stack([first * cos - second * sin, second * cos + first * sin], axis=2)
        y[:, :width] = turned.reshape(len(x), width)
        y[:, width:] = x[:, width:]

    def _blocks(
        self, heads: Heads, lengths: Array, key_lengths: Array
    ) -> Iterable[tuple[SequenceBlock, SequenceBlock]]:
        """The queries and the keys of the sequences that have both."""
        key_spans = filled_spans(key_lengths)
        for number, span in filled_spans(lengths).items():
            if number in key_spans:
                yield _OneSequence(self.xp, span), _OneSequence(self.xp, key_spans[number])

    def _operands(
        self, heads: Heads, own: SequenceBlock, other: SequenceBlock, q: Array, kv: Array
    ) -> tuple[Array, Array, Array]:
        """The queries, the keys and the values, by head."""
        return (
            _by_head(own, q[:, heads.query_columns], heads, heads.size),
            _by_head(other, kv[:, heads.key_columns], heads, heads.size),
            _by_head(other, kv[:, heads.value_columns], heads, heads.size),
        )

    def _visible(self, heads: Heads, own: SequenceBlock, other: SequenceBlock) -> Array:
        """[sequences, 1, 1, queries, keys]: whether a query sees a key."""
        visible: Array = (own.is_real[:, :, None] * other.is_real[:, None]) != 0
        if heads.causal:
            _, query_count, key_count = visible.shape
            extra_keys = other.is_real.sum(1) - own.is_real.sum(1)
            last_seen = self.xp.arange(query_count) + extra_keys[:, None]
            visible = visible & (self.xp.arange(key_count) <= last_seen[:, :, None])
        return visible[:, None, None]

    def _dropped(self, weights: Array, own: SequenceBlock, dropout: RowDropout | None) -> Array:
        """The weights after dropout.

        The hash is of the query's row in the whole batch, under a key that differs with the head
        and with the key's step. So it does not depend on how ranks share the batch.
        """
        if dropout is None:
            return weights
        _, key_heads, sharing, _, key_count = weights.shape
        head_count = key_heads * sharing
        words = dropout.key.view(np.uint32)
        key0, key1 = words[:2] ^ np.uint32(dropout.salt)
        numbers = self.xp.arange(key_count * head_count, dtype=np.uint32).reshape(key_count, -1).T
        keys = (numbers * np.uint32(KEY_MULTIPLIER) ^ key1).reshape(key_heads, sharing, 1, -1)
        rows = own.rows.astype(np.uint32)[:, None, None, :, None] + words[2]
        is_kept = dropout_hash(rows, key0, keys) >= drop_threshold(dropout.rate)
        return np.where(is_kept, weights * dropout.scale, 0)
