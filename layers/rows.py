"""How the rows of a batch form sequences, and what a layer needs of that."""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from oarlock.errors import DataError
from oarlock.kernels.types import Array
from oarlock.values.spec import Rows


class Kind(enum.Enum):
    """What the rows of a layer's input or output stand for."""

    ROWS = "any rows"  # sequences or not, as the layer's other ROWS are
    STEPS = "a row for each step"
    ONE_EACH = "one row for each sequence"
    ANY = "rows that the layer checks itself"


def lengths_of(rows: Rows) -> Array:
    """The lengths of a value's sequences. It raises a DataError if it has none."""
    if rows.lengths is None:
        raise DataError(
            f"it needs sequences, and {rows.name!r} has no lengths. Feed oarlock.Ragged(values, "
            "lengths), or put an array `<name>.lengths` in the .npz file."
        )
    return rows.lengths


def sublengths_of(rows: Rows) -> Array:
    """The lengths of a value's sub-sequences. It raises a DataError if it has none."""
    if rows.sublengths is None:
        raise DataError(
            f"it needs nested sequences, and {rows.name!r} has no sublengths. Feed "
            "oarlock.Ragged(values, lengths, sublengths), or put an array `<name>.sublengths` in "
            "the .npz file."
        )
    return rows.sublengths


def require_same_count(first: Rows, other: Rows) -> None:
    count = len(lengths_of(first))
    found = len(lengths_of(other))
    if found != count:
        raise DataError(f"{first.name!r} has {count} sequences, but {other.name!r} has {found}.")


def require_aligned(first: Rows, other: Rows) -> None:
    if first.lengths is other.lengths and first.total == other.total:
        return
    if first.lengths is not None and other.lengths is not None:
        require_same_count(first, other)
        if (differ := first.lengths != other.lengths).any():
            k = int(differ.argmax())
            raise DataError(
                f"sequence {k} has {first.lengths[k]} steps in {first.name!r}, but "
                f"{other.lengths[k]} in {other.name!r}. Give both the same lengths."
            )
    if first.total != other.total:
        raise DataError(
            f"{first.name!r} has {first.total} rows, but {other.name!r} has {other.total}. "
            "Feed as many of each."
        )


def require_one_each(rows: Rows, sequences: Rows) -> None:
    if rows.total != (count := len(lengths_of(sequences))):
        raise DataError(
            f"{rows.name!r} has {rows.total} rows, but it needs one for each of the {count} "
            f"sequences of {sequences.name!r}."
        )


def repeated_lengths(count: int, length: int) -> Array:
    """The lengths of so many sequences that are all as long."""
    return np.full(count, length, np.int64)


def places(host: Any, lengths: Array) -> tuple[Array, Array]:
    """The sequence of each row, and its step in that sequence."""
    sequences = host.repeat(host.arange(len(lengths)), lengths)
    return sequences, host.arange(len(sequences)) - (lengths.cumsum() - lengths)[sequences]


def spans(lengths: Array) -> list[slice]:
    """The rows of each sequence."""
    ends = lengths.cumsum().tolist()
    return [slice(end - length, end) for end, length in zip(ends, lengths.tolist(), strict=True)]
