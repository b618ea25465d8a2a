"""A model's outputs as the columns of a table."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from oarlock.data.dataset import Column
from oarlock.kernels.interface import Array
from oarlock.ragged import Ragged
from oarlock.trainer.heads import Head

Columns = dict[str, list[str]]
_MOST_PROBABILITIES = 100  # past this many classes, only the prediction's own is given
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def as_text(cell: str) -> str:
    """A spreadsheet would run some texts as formulas. A quote in front keeps them text."""
    is_risky = cell.lstrip(" ")[:1] in ("=", "+", "-", "@", "\t", "\r")
    is_risky = is_risky and cell not in ("+", "-") and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_risky else cell


def _numbers(values: Array, digits: int = 7) -> list[str]:
    return [f"{value:.{digits}g}" for value in values.tolist()]


def class_names(head: Head, count: int) -> Sequence[str]:
    return head.meaning.classes or [str(number) for number in range(count)]


def _labels(head: Head, ids: Array) -> list[str]:
    names = head.meaning.classes
    return [names[i] if i < len(names) else str(i) for i in ids.tolist()]


def _probabilities(head: Head, p: Array) -> Columns:
    names = class_names(head, p.shape[1]) if p.shape[1] <= _MOST_PROBABILITIES else []
    return {
        f"probability_{name}": _numbers(column) for name, column in zip(names, p.T, strict=False)
    }


def _classes(head: Head, p: Array, top_k: int | None) -> Columns:
    if not top_k and p.shape[1] <= _MOST_PROBABILITIES:
        return {"prediction": _labels(head, p.argmax(1))} | _probabilities(head, p)
    columns = {}
    for rank, ids in enumerate((-p).argsort(1, kind="stable").T[: top_k or 1], 1):
        suffix = f"_{rank}" * (rank > 1)
        columns[f"prediction{suffix}"] = _labels(head, ids)
        columns[f"probability{suffix}"] = _numbers(p[np.arange(len(p)), ids])
    return columns


def _flags(head: Head, p: Array) -> Columns:
    names = class_names(head, p.shape[1])
    listed = [
        head.meaning.separator.join(itertools.compress(names, row)) for row in (p > 0.5).tolist()
    ]
    return {
        "prediction": _labels(head, (p[:, 0] > 0.5).astype(int)) if names == ["0"] else listed
    } | _probabilities(head, p)


def _values(head: Head, values: Array) -> Columns:
    if head.kind == "layer":
        return {f"{head.name}_{number}": _numbers(own, 9) for number, own in enumerate(values.T, 1)}
    meaning, digits = head.meaning, 7
    if meaning.means:
        values = values.astype(float) * meaning.spreads + meaning.means
        # The network's digits are those of the spread, so a large mean needs more.
        digits += int(np.log10(max(1, *(abs(np.array(meaning.means)) / meaning.spreads))))
    names = (
        meaning.columns
        if len(meaning.columns) == values.shape[1]
        else range(1, values.shape[1] + 1)
    )
    titles = ["prediction", *(f"prediction_{name}" for name in names[1:])]
    return {
        title: _numbers(own, min(digits, 17)) for title, own in zip(titles, values.T, strict=True)
    }


def of_rows(head: Head, values: Array, top_k: int | None) -> Columns:
    """The cells for each row of a value."""
    if head.kind == "ids":
        return {"prediction": _labels(head, values)}
    values = values.reshape(len(values), int(np.prod(values.shape[1:])))
    if head.kind == "margin":
        return {
            "prediction": _labels(head, (values[:, 0] > 0).astype(int)),
            "score": _numbers(values[:, 0]),
        }
    if head.kind == "classes":
        return _classes(head, values, top_k)
    return _flags(head, values) if head.kind == "flags" else _values(head, values)


def of_samples(head: Head, output: Column, top_k: int | None) -> Columns:
    """The cells for each sample. Those of a sequence's steps stand in one, between spaces."""
    if not isinstance(output, Ragged):
        return of_rows(head, output, top_k)
    columns = of_rows(head, output.values, top_k or 1)
    ends = output.lengths.cumsum().tolist()
    between = {"prediction": head.meaning.separator} if head.kind == "ids" else {}
    return {
        title: [between.get(title, " ").join(cells[a:b]) for a, b in itertools.pairwise([0, *ends])]
        for title, cells in columns.items()
    }


def side_by_side(parts: Iterable[tuple[str, Columns]]) -> Columns:
    """The first to have a title keeps it, and the later ones add their own name."""
    joined: Columns = {}
    for name, columns in parts:
        for title, cells in columns.items():
            while title in joined:
                title += f"_{name}"
            joined[title] = cells
    return joined
