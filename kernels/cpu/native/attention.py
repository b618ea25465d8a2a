"""Attention, a tile of scores at a time, with an online softmax.

A tile is [keys, queries], with the queries across the lanes of a vector. So the softmax never sums
across lanes, and a head of any size fills them. Each product takes a strip of queries, and only
the keys that the strip sees.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from oarlock.kernels.cpu.arguments import NO_FLOOR, AttentionShape
from oarlock.kernels.cpu.attention import KEY_BLOCK, QUERY_BLOCK, STRIP, TILE_STEP
from oarlock.kernels.cpu.native.attention_shares import (
    Span,
    blocks_in_part,
    most_whole_work,
    span_of,
    stretch_of,
    units_before,
    units_of,
)
from oarlock.kernels.cpu.native.gemm import multiply
from oarlock.kernels.cpu.native.lowlevel import Floats, Ints, Offsets, Routine, helper
from oarlock.kernels.cpu.native.packing import pack, panel_width, transpose_matrix
from oarlock.kernels.cpu.native.simd import (
    Vector,
    at_least,
    copy,
    dropout_mask,
    fill_zeros,
    first_lanes,
    load,
    padded_width,
    splat,
    store,
    total,
    where,
)
from oarlock.kernels.cpu.native.vector_math import exp, log
from oarlock.kernels.cpu.target import LANES, PANEL
from oarlock.kernels.reference.attention import KEY_MULTIPLIER

_HIDDEN = -math.inf  # the score of a key that a query does not see
_LOWEST = -3e38  # finite, so that a hidden score less it is not NaN


class _Work(NamedTuple):
    """A thread's scratch, and what its products need."""

    scale: float  # of the scores
    gemm: Routine
    units: Offsets  # 0, 1, 2, ...
    vectors: Offsets  # LANES apart
    head_rows: Offsets  # a head's size apart
    tile_rows: Offsets  # TILE_STEP apart
    zeros: Floats  # [STRIP]
    keys: Floats  # [keys, size]
    values: Floats
    query_strips: Floats  # [size, queries] for each strip, scaled
    dy_strips: Floats
    packed_queries: Floats  # [queries, size] in panels
    packed_dy: Floats
    result: Floats  # [size, TILE_STEP]: y or dq so far
    scores: Floats  # [keys, TILE_STEP]
    dscores: Floats
    strip: Floats  # [keys, queries] of one strip
    shifts: Floats  # [queries]: what is taken off a score before its exponential
    sums: Floats  # [queries]: of the exponentials, or in the backward pass of y * dy


class _Dropout(NamedTuple):
    """The hash of one head's weights; see the reference."""

    threshold: int
    kept_scale: float
    first_row: int  # of the queries' block, in the whole batch
    key0: int
    key1: int
    head: int
    heads: int


@helper
def _work_in(scratch: Floats, size: int, scale: float, gemm: Routine, tables: Any) -> _Work:
    units, vectors, head_rows, tile_rows = tables
    size = padded_width(size)
    keys = scratch + STRIP
    values = keys + KEY_BLOCK * size
    query_strips = values + KEY_BLOCK * size
    dy_strips = query_strips + QUERY_BLOCK * size
    packed_queries = dy_strips + QUERY_BLOCK * size
    packed_dy = packed_queries + QUERY_BLOCK * size
    result = packed_dy + QUERY_BLOCK * size
    scores = result + size * TILE_STEP
    dscores = scores + KEY_BLOCK * TILE_STEP
    strip = dscores + KEY_BLOCK * TILE_STEP
    shifts = strip + KEY_BLOCK * STRIP
    sums = shifts + QUERY_BLOCK
    fill_zeros(scratch, STRIP)
    return _Work(
        scale, gemm, units, vectors, head_rows, tile_rows, scratch, keys, values, query_strips,
        dy_strips, packed_queries, packed_dy, result, scores, dscores, strip, shifts, sums,
    )  # fmt: skip


@helper
def _dropout_of(shape: AttentionShape, key: Ints, scale: float, row: int, head: int) -> _Dropout:
    key0 = key[0] ^ shape.salt
    key1 = key[1] ^ shape.salt
    return _Dropout(shape.threshold, scale, key[2] + row, key0, key1, head, shape.heads)


@helper
def _dropped(dropout: _Dropout, weights: Vector, query: int, key: int) -> Vector:
    """The weights that a vector of queries gives one key, after dropout."""
    if dropout.threshold == 0:
        return weights
    key1 = dropout.key1 ^ ((key * dropout.heads + dropout.head) * KEY_MULTIPLIER)
    is_kept = dropout_mask(dropout.first_row + query, dropout.key0, key1, dropout.threshold)
    return where(is_kept, weights * dropout.kept_scale, splat(0))


@helper
def _clear_rows(target: Floats, step: int, rows: int, width: int) -> None:
    for row in range(rows):
        fill_zeros(target + row * step, width)


@helper
def _take_keys(work: _Work, shape: AttentionShape, first: Floats, count: int) -> None:
    """Copies a block's keys and values, whose rows are too far apart to stay in the cache."""
    size = shape.size
    for key in range(count):
        source = first + key * shape.kv_step
        copy(source, work.keys + key * size, size)
        copy(source + shape.key_heads * size, work.values + key * size, size)


@helper
def _to_strips(
    source: Floats, step: int, count: int, size: int, scale: float, strips: Floats
) -> None:
    """Transposes `count` rows, times `scale`, into strips that zeros pad to whole vectors."""
    for first in range(0, count, STRIP):
        rows = min(STRIP, count - first)
        width = padded_width(rows)
        strip = strips + first * size
        if rows < width:
            _clear_rows(strip + (width - LANES), width, size, LANES)
        transpose_matrix(source + first * step, step, rows, size, strip, width)
    if scale != 1:
        for i in range(0, padded_width(count) * size, LANES):
            store(strips + i, load(strips + i, LANES) * scale, LANES)


@helper
def _rows_by_strip(
    work: _Work, rows: Floats, count: int, size: int, strip: Floats, width: int, tile: Floats
) -> None:
    """tile = rows @ strip, for `count` keys or values."""
    left = (rows, work.head_rows, work.units, size)
    result = (tile, work.tile_rows, work.vectors, work.zeros, NO_FLOOR, 0)
    multiply(work.gemm, left, count, strip, width, result)


@helper
def _add_to_result(
    work: _Work, rows: Floats, count: int, size: int, first: int, width: int, adds: bool
) -> None:
    """Adds rows.T @ work.strip to the result of the strip that starts at query `first`."""
    left = (rows, work.units, work.head_rows, count)
    result = (work.result + first, work.tile_rows, work.vectors, work.zeros, NO_FLOOR, int(adds))
    multiply(work.gemm, left, size, work.strip, width, result)


@helper
def _score(work: _Work, size: int, first: int, width: int, seen: int, reach: int) -> None:
    """Scores the strip from query `first`, whose query i sees the keys before i + reach."""
    scores = work.scores + first
    _rows_by_strip(work, work.keys, seen, size, work.query_strips + first * size, width, scores)
    for i in range(0, width, LANES):
        for key in range(max(0, reach + i), seen):
            at = scores + (key * TILE_STEP + i)
            is_hidden = first_lanes(key + 1 - reach - i)
            store(at, where(is_hidden, splat(_HIDDEN), load(at, LANES)), LANES)


@helper
def _online_softmax(
    work: _Work, size: int, first: int, width: int, first_key: int, seen: int, dropout: _Dropout
) -> None:
    """Puts a strip's exponentials in work.strip, and rescales its sums to their largest score."""
    for i in range(0, width, LANES):
        query = first + i
        scores = work.scores + query
        before = load(work.shifts + query, LANES) if first_key else splat(_LOWEST)
        largest = before
        for key in range(seen):
            largest = at_least(load(scores + key * TILE_STEP, LANES), largest)
        sums = splat(0)
        for key in range(seen):
            powers = exp(load(scores + key * TILE_STEP, LANES) - largest)
            sums = sums + powers
            weights = _dropped(dropout, powers, query, first_key + key)
            store(work.strip + (key * width + i), weights, LANES)
        if first_key:
            factor = exp(before - largest)
            sums = sums + factor * load(work.sums + query, LANES)
            _scale_result(work, size, query, factor)
        store(work.shifts + query, largest, LANES)
        store(work.sums + query, sums, LANES)


@helper
def _scale_result(work: _Work, size: int, query: int, factor: Vector) -> None:
    for column in range(size):
        at = work.result + (column * TILE_STEP + query)
        store(at, load(at, LANES) * factor, LANES)


@helper
def _forward_block(
    work: _Work, shape: AttentionShape, k: Floats, keys: int, count: int, reach: int, dropout: Any
) -> None:
    """Leaves y of a block of queries in work.result, and its log-sums in work.shifts."""
    size = shape.size
    for first_key in range(0, keys, KEY_BLOCK):
        taken = min(KEY_BLOCK, keys - first_key)
        _take_keys(work, shape, k + first_key * shape.kv_step, taken)
        for first in range(0, count, STRIP):
            queries = min(STRIP, count - first)
            own_reach = reach + first - first_key
            seen = min(taken, own_reach + queries - 1)
            if seen > 0:
                width = padded_width(queries)
                _score(work, size, first, width, seen, own_reach)
                _online_softmax(work, size, first, width, first_key, seen, dropout)
                _add_to_result(work, work.values, seen, size, first, width, first_key > 0)
    for query in range(0, count, LANES):
        sums = load(work.sums + query, LANES)
        _scale_result(work, size, query, 1 / sums)
        store(work.shifts + query, load(work.shifts + query, LANES) + log(sums), LANES)


def forward(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    shape: AttentionShape,
    query_offsets: Ints,
    key_offsets: Ints,
    q: Floats,
    kv: Floats,
    y: Floats,
    log_sums: Floats,
    random_key: Ints,
    scale: float,
    kept_scale: float,
    units: Offsets,
    vectors: Offsets,
    head_rows: Offsets,
    tile_rows: Offsets,
) -> None:
    size = shape.size
    heads = shape.heads
    sharing = heads // shape.key_heads
    work = _work_in(scratch, size, scale, gemm, (units, vectors, head_rows, tile_rows))
    most = most_whole_work(shape, query_offsets, key_offsets, tasks)
    start, stop = stretch_of(shape, query_offsets, key_offsets, most, -1, task, tasks)
    for sequence in range(shape.sequences):
        span = span_of(shape, query_offsets, key_offsets, sequence)
        parts, own, each = units_of(shape, span, most, -1)
        for unit in range(units_before(start, own, each), units_before(stop, own, each)):
            key_head = unit // parts
            part = unit % parts
            k = kv + (span.first_key * shape.kv_step + shape.key_start + key_head * size)
            for head in range(key_head * sharing, (key_head + 1) * sharing):
                if part == 0:
                    place = (span.first_query - span.blind) * heads + head
                    _clear_rows(y + place * size, heads * size, span.blind, size)
                    _clear_rows(log_sums + place, heads, span.blind, 1)
                for block in range(blocks_in_part(span.queries, QUERY_BLOCK, part, parts)):
                    first = (block * parts + part) * QUERY_BLOCK
                    count = min(QUERY_BLOCK, span.queries - first)
                    row = span.first_query + first
                    source = q + (row * shape.q_step + head * size)
                    _to_strips(source, shape.q_step, count, size, scale, work.query_strips)
                    reach = span.reach + first
                    keys = min(span.keys, reach + count - 1)
                    dropout = _dropout_of(shape, random_key, kept_scale, row, head)
                    _forward_block(work, shape, k, keys, count, reach, dropout)
                    place = row * heads + head
                    target = y + place * size
                    transpose_matrix(work.result, TILE_STEP, size, count, target, heads * size)
                    for i in range(count):
                        log_sums[place + i * heads] = work.shifts[i]
        start -= own * each
        stop -= own * each


@helper
def _take_outputs(
    work: _Work, shape: AttentionShape, y: Floats, dy: Floats, log_sums: Floats, count: int
) -> None:
    """Lays out what the backward pass needs of the outputs of a block of queries."""
    size = shape.size
    step = shape.heads * size
    _to_strips(dy, step, count, size, 1.0, work.dy_strips)
    pack(dy, step, 0, count, count, size, work.packed_dy)
    fill_zeros(work.shifts, padded_width(count))
    fill_zeros(work.sums, padded_width(count))
    for query in range(count):
        along = splat(0)
        for i in range(0, size, LANES):
            at = query * step + i
            along = along + load(y + at, size - i) * load(dy + at, size - i)
        work.sums[query] = total(along)
        work.shifts[query] = log_sums[query * shape.heads]


@helper
def _softmax_gradient(
    work: _Work, first: int, width: int, first_key: int, seen: int, dropout: _Dropout
) -> None:
    """Turns a strip's scores into its weights, and the weights' gradient into the scores'."""
    scale = splat(work.scale)
    for i in range(0, width, LANES):
        query = first + i
        log_sums = load(work.shifts + query, LANES)
        along = load(work.sums + query, LANES)
        for key in range(seen):
            at = key * TILE_STEP + query
            weights = exp(load(work.scores + at, LANES) - log_sums)
            dropped = _dropped(dropout, weights, query, first_key + key)
            dscores = (dropped * load(work.dscores + at, LANES) - weights * along) * scale
            store(work.scores + at, dropped, LANES)
            store(work.dscores + at, dscores, LANES)
            store(work.strip + (key * width + i), dscores, LANES)


@helper
def _add_to_keys(
    work: _Work, tile: Floats, keys: int, packed: Floats, size: int, queries: Any, result: Any
) -> None:
    """Adds tile @ packed to the rows of some keys, over the queries from `first` to `count`."""
    first, count = queries
    target, target_rows = result
    left = (tile + first, work.tile_rows, work.units, count - first)
    for column in range(0, size, PANEL):
        panel = packed + (column * count + first * panel_width(size - column))
        out = (target + column, target_rows, work.vectors, work.zeros, NO_FLOOR, 1)
        multiply(work.gemm, left, keys, panel, min(PANEL, size - column), out)


@helper
def _backward_tile(
    work: _Work, shape: AttentionShape, keys: Any, count: int, reach: int, dropout: Any, dk: Any
) -> None:
    """Adds one block of keys' share of dq to work.result, and one of queries' to dk and dv."""
    size = shape.size
    first_key, taken = keys
    target, target_rows = dk
    for first in range(0, count, STRIP):
        queries = min(STRIP, count - first)
        seen = min(taken, reach + first + queries - 1)
        if seen > 0:
            width = padded_width(queries)
            _score(work, size, first, width, seen, reach + first)
            dy = work.dy_strips + first * size
            _rows_by_strip(work, work.values, seen, size, dy, width, work.dscores + first)
            _softmax_gradient(work, first, width, first_key, seen, dropout)
            _add_to_result(work, work.keys, seen, size, first, width, True)
    # Each key takes the queries from the first strip that sees it.
    done = 0
    for first in range(0, count, STRIP):
        seen = min(taken, reach + min(first + STRIP, count) - 1)
        if seen > done:
            at = done * TILE_STEP
            later = (first, count)
            dks = (target + done * shape.kv_step, target_rows)
            dvs = (target + (done * shape.kv_step + shape.key_heads * size), target_rows)
            _add_to_keys(
                work, work.dscores + at, seen - done, work.packed_queries, size, later, dks
            )
            _add_to_keys(work, work.scores + at, seen - done, work.packed_dy, size, later, dvs)
            done = seen


@helper
def _clear_keys(shape: AttentionShape, span: Span, dk: Floats, part: int, parts: int) -> None:
    """Clears one part of the gradients of a head's keys and values."""
    for block in range(blocks_in_part(span.keys, KEY_BLOCK, part, parts)):
        first = (block * parts + part) * KEY_BLOCK
        for key in range(first, min(first + KEY_BLOCK, span.keys)):
            row = dk + key * shape.kv_step
            _clear_rows(row, shape.key_heads * shape.size, 2, shape.size)


def backward(
    task: int,
    tasks: int,
    scratch: Floats,
    gemm: Routine,
    shape: AttentionShape,
    query_offsets: Ints,
    key_offsets: Ints,
    q: Floats,
    kv: Floats,
    y: Floats,
    log_sums: Floats,
    dy: Floats,
    dq: Floats,
    dkv: Floats,
    random_key: Ints,
    scale: float,
    kept_scale: float,
    units: Offsets,
    vectors: Offsets,
    head_rows: Offsets,
    tile_rows: Offsets,
    dkv_rows: Offsets,
    turn: int,
) -> None:
    """In each turn, part p of a sequence's queries meets part p + turn of its keys.

    So no two tasks add to the same row at once, and the order of the sums is fixed.
    """
    size = shape.size
    heads = shape.heads
    q_step = shape.q_step
    sharing = heads // shape.key_heads
    work = _work_in(scratch, size, scale, gemm, (units, vectors, head_rows, tile_rows))
    most = most_whole_work(shape, query_offsets, key_offsets, tasks)
    start, stop = stretch_of(shape, query_offsets, key_offsets, most, turn, task, tasks)
    for sequence in range(shape.sequences):
        span = span_of(shape, query_offsets, key_offsets, sequence)
        parts, own, each = units_of(shape, span, most, turn)
        for unit in range(units_before(start, own, each), units_before(stop, own, each)):
            key_head = unit // parts
            part = unit % parts
            key_part = (part + turn) % parts
            k = span.first_key * shape.kv_step + shape.key_start + key_head * size
            if turn == 0:
                _clear_keys(shape, span, dkv + k, key_part, parts)
            for head in range(key_head * sharing, (key_head + 1) * sharing):
                if turn == 0 and part == 0:
                    blind = dq + ((span.first_query - span.blind) * q_step + head * size)
                    _clear_rows(blind, q_step, span.blind, size)
                for block in range(blocks_in_part(span.queries, QUERY_BLOCK, part, parts)):
                    first = (block * parts + part) * QUERY_BLOCK
                    count = min(QUERY_BLOCK, span.queries - first)
                    row = span.first_query + first
                    at = row * q_step + head * size
                    _to_strips(q + at, q_step, count, size, scale, work.query_strips)
                    pack(q + at, q_step, 0, count, count, size, work.packed_queries)
                    place = row * heads + head
                    out = place * size
                    _take_outputs(work, shape, y + out, dy + out, log_sums + place, count)
                    _clear_rows(work.result, TILE_STEP, size, padded_width(count))
                    if turn > 0:
                        transpose_matrix(dq + at, q_step, count, size, work.result, TILE_STEP)
                    reach = span.reach + first
                    keys = min(span.keys, reach + count - 1)
                    dropout = _dropout_of(shape, random_key, kept_scale, row, head)
                    for i in range(blocks_in_part(keys, KEY_BLOCK, key_part, parts)):
                        key = (i * parts + key_part) * KEY_BLOCK
                        taken = min(KEY_BLOCK, keys - key)
                        keys_at = k + key * shape.kv_step
                        _take_keys(work, shape, kv + keys_at, taken)
                        dk = (dkv + keys_at, dkv_rows)
                        _backward_tile(work, shape, (key, taken), count, reach - key, dropout, dk)
                    transpose_matrix(work.result, TILE_STEP, size, count, dq + at, q_step)
        start -= own * each
        stop -= own * each
