"""A model's outputs as the columns of a table."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable, Sequence

import numpy as np

from oarlock.data.dataset import Column
from oarlock.kernels.types import Array
from oarlock.model.heads import Head
from oarlock.values.ragged import Ragged

Columns = dict[str, list[str]]
_MOST_PROBABILITIES = 100  # past this many classes, only the prediction's own is given
_UNSEEN = "(unseen)"  # the title of the class that stands for any other character


def _numbers(values: Array, digits: int = 7) -> list[str]:
    return [f"{value:.{digits}g}" for value in values.tolist()]


def class_names(head: Head, count: int) -> Sequence[str]:
    return head.target_info.classes or [str(number) for number in range(count)]


def _labels(head: Head, ids: Array) -> list[str]:
    names = head.target_info.classes
    return [names[i] if i < len(names) else str(i) for i in ids.tolist()]


def _probabilities(head: Head, p: Array) -> Columns:
    names = class_names(head, p.shape[1]) if p.shape[1] <= _MOST_PROBABILITIES else []
    return {
        f"probability_{name or _UNSEEN}": _numbers(column)
        for name, column in zip(names, p.T, strict=False)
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
    if p.shape[1] == 1 and not head.target_info.classes:  # a yes or a no
        return {
            "prediction": _labels(head, (p[:, 0] > 0.5).astype(int)),
            "probability_1": _numbers(p[:, 0]),
        }
    names = class_names(head, p.shape[1])
    listed = [
        head.target_info.separator.join(itertools.compress(names, row))
        for row in (p > 0.5).tolist()
    ]
    return {"prediction": listed} | _probabilities(head, p)


def _values(head: Head, values: Array) -> Columns:
    if head.kind == "layer":
        return {f"{head.name}_{number}": _numbers(own, 9) for number, own in enumerate(values.T, 1)}
    meaning, digits = head.target_info, 7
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
    between = {"prediction": head.target_info.separator} if head.kind == "ids" else {}
    return {
        title: [between.get(title, " ").join(cells[a:b]) for a, b in itertools.pairwise([0, *ends])]
        for title, cells in columns.items()
    }


def _for_further_target(head: Head, title: str, probabilities_are_taken: bool) -> str:
    """The title of a column that is not the first target's, which has to say whose it is."""
    has_columns = len(head.target_info.columns) > 1
    if head.kind == "layer" or (head.kind == "numbers" and has_columns and title != "prediction"):
        return title
    if title.startswith("probability_") and not probabilities_are_taken:
        return title
    if head.kind == "flags" and has_columns:  # each column is a label, so none names them all
        return "prediction_labels" if title == "prediction" else title
    return f"{title}_{head.name}"


def side_by_side(parts: Iterable[tuple[Head, Columns]]) -> Columns:
    """The columns of several targets. The first keeps the plain titles."""
    joined: Columns = {}
    for head, columns in parts:
        is_first = not joined
        has_probabilities = any(title.startswith("probability") for title in joined)
        for title, cells in columns.items():
            if not is_first:
                is_ranked = "probability" in columns  # then probability_2 is of a rank, not a class
                title = _for_further_target(head, title, has_probabilities or is_ranked)
            while title in joined:
                title += f"_{head.name}"
            joined[title] = cells
    return joined


def kept_apart(kept: Columns, taken: Container[str]) -> Columns:
    """The input's columns. One whose name is taken by an output is titled NAME_given."""
    renamed: Columns = {}
    for name, cells in kept.items():
        title = name
        while title in taken or title in renamed or (title != name and title in kept):
            title += "_given"
        renamed[title] = cells
    return renamed
