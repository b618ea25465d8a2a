"""The .ts format of sktime and aeon: a series on each line, with colons between its channels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.data.hints import Hints
from oarlock.data.notes import Notes
from oarlock.data.sources.lines import Lines
from oarlock.data.table import Table, in_parts
from oarlock.errors import DataError


def is_series(head: list[str]) -> bool:
    return any(line.strip().lower() == "@data" for line in head)


def read_series(lines: Lines, hints: Hints, notes: Notes) -> Table:
    settings: dict[str, str] = {}
    for line in lines:
        key, *values = line.lower().split() or [""]
        settings[key] = "".join(values[:1])
        if key == "@data":
            break
    if settings.get("@timestamps") == "true" or "@attribute" in settings:
        kind = "ARFF" if "@attribute" in settings else "a series with time stamps"
        raise DataError(
            f"{lines.name}: this version cannot read {kind}. Save it as CSV or plain .ts."
        )
    is_labelled = "true" in (settings.get("@classlabel"), settings.get("@targetlabel"))

    def rows() -> Iterator[tuple[list[Any], int]]:
        for line in (line for line in map(str.strip, lines) if line and line[0] not in "#%"):
            channels = line.split(":")
            label = (
                [channels.pop()]
                if is_labelled and len(channels) > 1 and "," not in channels[-1]
                else [""] * is_labelled
            )
            yield [_steps(channels, f"{lines.name}:{lines.count}"), *label], lines.count

    names = hints.named("series", "label")[: 1 + is_labelled]
    kind = "classified series" if settings.get("@classlabel") == "true" else "series"
    return Table(lines.name, names, in_parts(rows()), hints, notes, kind=kind)


def _steps(channels: list[str], place: str) -> Any:
    cells = [channel.replace("?", "nan").rstrip(", ").split(",") for channel in channels]
    if len(lengths := {len(channel) for channel in cells}) > 1:
        raise DataError(
            f"{place}: its channels have {min(lengths)} to {max(lengths)} steps. Fill them out "
            "with ?."
        )
    try:
        return np.array(cells, float).T
    except ValueError as error:
        raise DataError(
            f"{place}: {str(error).rpartition(': ')[2]} is not a number. Write ? for a missing one."
        ) from None
