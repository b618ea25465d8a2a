"""Reads the time column of a forecast, and writes later times in the same way."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.encoders.numbers import times
from oarlock.data.forecast.clock import Step
from oarlock.data.sniff.date_spelling import compact_seconds, spelled_like, telling_example
from oarlock.data.sniff.numbers import looks_like_number
from oarlock.data.table import NOT_A_DATE, Chunk
from oarlock.errors import DataError

_COMPACT_SECONDS = (-2.3e9, 4.2e9)  # about the years 1900 to 2100


def are_compact_dates(texts: Collection[str]) -> bool:
    """Whether all are digits that spell a month or a day, as 202401 does."""
    earliest, latest = _COMPACT_SECONDS
    try:
        return all(len(text) >= 6 and earliest < compact_seconds(text) < latest for text in texts)
    except ValueError:
        return False


def example_of(texts: Sequence[str]) -> str:
    """The cell that shows best how the times are written."""
    return telling_example(texts) if texts else ""


def read_times(chunk: Chunk, name: str, step: Step) -> Floats:
    """The times as this step counts them. Days go by the local clock, and hours by UTC."""
    texts = chunk.texts(name)
    if step.unit == "number":
        found = chunk.numbers(name)
    elif step.unit == "row":
        found = times(chunk, name)
    elif next(filter(None, texts), "").isdecimal():
        found = chunk.parse_texts(name, texts, compact_seconds, NOT_A_DATE)
    else:
        found = chunk.dates(name, in_utc=step.is_within_a_day)
    if (gaps := np.isnan(found)).any():
        problem = "is no time, and each row of a forecast needs one. Fill it in, or remove the row."
        raise DataError(chunk.about(int(gaps.argmax()), name, problem))
    return found


def spelled(moments: Iterable[float], example: str, step: Step, day_order: str) -> list[str]:
    """Times as `read_times` gives them, written as the cell `example` is."""
    moments = list(moments)
    if step.is_of_dates or (example and not looks_like_number(example)):
        in_utc = step.is_within_a_day or step.unit == "row"
        texts = {each: spelled_like(example, each, day_order, in_utc) for each in set(moments)}
        return [texts[each] for each in moments]
    width = len(example) if example.isdecimal() and example.startswith("0") else 0
    mark = "," if "," in example and "." not in example and not step.size.is_integer() else "."
    return [f"{each:0{width}.15g}".replace(".", mark) for each in moments]
