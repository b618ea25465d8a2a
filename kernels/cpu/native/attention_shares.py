"""How tasks share the work of attention, which follows from the offsets as a kernel runs.

A unit of work is one key head of one sequence. A sequence that has too much of the batch's work for
that is split in parts: part p has every `parts`th block of steps from block p, which evens out a
causal mask. The units lie in a row, by their work, and each task takes an equal stretch of it.
"""

from __future__ import annotations

from typing import NamedTuple

from numba import int64

from oarlock.kernels.cpu.arguments import AttentionShape
from oarlock.kernels.cpu.native.lowlevel import Ints, helper, share

_OVERHEAD_STEPS = 8  # a sequence costs about as much as if it had so many more steps


class Span(NamedTuple):
    """The rows of one sequence. Its `blind` queries see no key, and come before `first_query`."""

    blind: int
    first_query: int
    queries: int
    first_key: int
    keys: int
    reach: int  # query i sees the keys before i + reach


@helper
def span_of(shape: AttentionShape, query_offsets: Ints, key_offsets: Ints, sequence: int) -> Span:
    first_query = int64(query_offsets[sequence])
    first_key = int64(key_offsets[sequence])
    queries = query_offsets[sequence + 1] - first_query
    keys = key_offsets[sequence + 1] - first_key
    seeing = min(queries, keys) if shape.causal or keys == 0 else queries
    reach = keys - seeing + 1 if shape.causal else keys
    blind = queries - seeing
    return Span(blind, first_query + blind, seeing, first_key, keys, reach)


@helper
def _work(span: Span) -> int:
    return (span.queries + _OVERHEAD_STEPS) * (span.keys + _OVERHEAD_STEPS)


@helper
def most_whole_work(
    shape: AttentionShape, query_offsets: Ints, key_offsets: Ints, tasks: int
) -> int:
    """The most work that a sequence may have and not be split: half a task's, for each head."""
    work = 0
    for sequence in range(shape.sequences):
        work += _work(span_of(shape, query_offsets, key_offsets, sequence))
    return work * shape.key_heads // tasks // 2


@helper
def units_of(shape: AttentionShape, span: Span, most: int, turn: int) -> tuple[int, int, int]:
    """A sequence's parts, its units in this turn, and the work of each.

    The backward pass has a turn for each part. The forward pass, whose turn is -1, does it all.
    """
    work = _work(span)
    parts = shape.parts if work > most else 1
    units = shape.key_heads * parts if turn < parts else 0
    shares = parts if turn < 0 else parts * parts
    return parts, units, work // shares + 1


@helper
def stretch_of(
    shape: AttentionShape,
    query_offsets: Ints,
    key_offsets: Ints,
    most: int,
    turn: int,
    task: int,
    tasks: int,
) -> tuple[int, int]:
    """Where a task's stretch of the work starts and stops."""
    work = 0
    for sequence in range(shape.sequences):
        span = span_of(shape, query_offsets, key_offsets, sequence)
        _, units, each = units_of(shape, span, most, turn)
        work += units * each
    return share(work, task, tasks)


@helper
def units_before(place: int, units: int, each: int) -> int:
    """How many of a sequence's units have their middle before this place in its work."""
    return min(units, (max(0, place) + each // 2) // each)


@helper
def blocks_in_part(steps: int, block: int, part: int, parts: int) -> int:
    """How many blocks of a sequence's steps are in one part."""
    blocks = (steps + block - 1) // block
    return (blocks - part + parts - 1) // parts
