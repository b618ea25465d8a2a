"""A data layer's numeric preprocessing. Its input has its entries' raw values side by side."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.data.encoders.ngrams import idf_by_ngram
from oarlock.data.encoders.numbers import DATE_PARTS, DAY, YEAR, trend_bounds
from oarlock.data.encoders.quantiles import MISSING_PLACE
from oarlock.data.encoders.scaling import bounds
from oarlock.interop.onnx.writer import DOUBLE, FLOAT, Writer
from oarlock.proto import ColumnConfig

NUMERIC = ("number", "category", "labels", "date", "series", "window")
_FAR = 1e4  # spreads from 0, where float32 steps by a thousandth of one


def raw_width(entry: ColumnConfig, is_sequence: bool) -> int:
    """How many raw values an entry takes for each row."""
    if entry.type == "labels":
        return len(entry.fitted[0].values)
    return len(entry.fitted) * (entry.window if entry.type == "window" and not is_sequence else 1)


def raw_type(entries: Sequence[ColumnConfig]) -> Any:
    """The type of a raw input: float32, or float64 where that would not do.

    float32 would round a date to minutes, and blur any column that is far from 0.
    """
    is_far = any(abs(fit.mean) > _FAR * fit.spread > 0 for entry in entries for fit in entry.fitted)
    return np.float64 if is_far or any(entry.type == "date" for entry in entries) else np.float32


def _numbers(g: Writer, x: str, entry: ColumnConfig, width: int, dtype: Any) -> list[str]:
    fits = list(entry.fitted) * (width // len(entry.fitted))
    gaps = g("IsNaN", x)
    if entry.log:
        x = g("Mul", g("Sign", x), g("Log", g("Add", g("Abs", x), dtype(1))))
    if any(fit.HasField("lowest") for fit in fits):
        least, most = (each.astype(dtype) for each in bounds(fits))
        x = g("Min", g("Max", x, least), most)
    means, spreads = (
        np.array([getattr(fit, key) for fit in fits], dtype) for key in ("mean", "spread")
    )
    scaled = g("Where", gaps, 0.0, g("Cast", g("Div", g("Sub", x, means), spreads), to=FLOAT))
    if entry.soft_clip:
        ratio = g("Clip", g("Div", scaled, entry.soft_clip), -_FAR, _FAR)
        scaled = g(
            "Div",
            g("Mul", ratio, entry.soft_clip),
            g("Sqrt", g("Add", g("Mul", ratio, ratio), 1.0)),
        )
    flagged = [i for i, fit in enumerate(fits) if fit.has_missing and entry.type != "window"]
    return (
        [scaled, g("Gather", g("Cast", gaps, to=FLOAT), flagged, axis=1)] if flagged else [scaled]
    )


def _one_hot(g: Writer, x: str, count: int) -> str:
    return g("Cast", g("Equal", x, np.arange(count, dtype=np.float32)), to=FLOAT)


def _date(g: Writer, seconds: str, entry: ColumnConfig) -> list[str]:
    def within(*periods: float) -> str:
        lengths = np.array(periods, np.float64)
        positive = g("Add", g("Mod", seconds, lengths, fmod=1), lengths)
        return g("Cast", g("Div", g("Mod", positive, lengths, fmod=1), lengths), to=FLOAT)

    def wave(*periods: float) -> str:
        angles = g("Mul", within(*periods), 2 * math.pi)
        return g("Concat", g("Sin", angles), g("Cos", angles), axis=1)

    def part(name: str) -> str:
        if name == "trend":
            trend = _numbers(g, seconds, entry, 1, np.float64)[0]
            return g("Clip", trend, *map(float, trend_bounds(entry.fitted[0])))
        if name == "week":  # half a second on, so that midnight is not rounded to the day before
            return _one_hot(g, g("Floor", g("Add", g("Mul", within(7 * DAY), 7.0), 0.5 / DAY)), 7)
        return wave(YEAR) if name == "year" else wave(DAY, DAY / 2)

    gaps = g("IsNaN", seconds)
    known = g("Where", gaps, 0.0, g("Concat", *map(part, entry.parts or DATE_PARTS), axis=1))
    return [known, g("Cast", gaps, to=FLOAT)] if entry.fitted[0].has_missing else [known]


def preprocessed(g: Writer, x: str, entries: Sequence[ColumnConfig], is_sequence: bool) -> str:
    """The nodes that turn the raw input `x` into what the data layer is fed."""
    parts = []
    start = 0
    for entry in entries:
        width = raw_width(entry, is_sequence)
        own = g("Slice", x, [start], [start + width], [1])
        start += width
        if entry.type == "category":
            places = g("Cast", own, to=FLOAT)
            for position, fit in enumerate(entry.fitted):
                parts.append(_one_hot(g, g("Gather", places, [position], axis=1), len(fit.values)))
        elif entry.type == "labels":
            parts.append(g("Cast", own, to=FLOAT))
        elif entry.type == "date":
            parts += _date(g, own, entry)
        else:
            parts += _numbers(g, own, entry, width, raw_type(entries))
    return g("Concat", *parts, axis=1)


def quantile_places(g: Writer, x: str, entry: ColumnConfig, source: Sequence[ColumnConfig]) -> str:
    """The values of a quantiles entry, from the raw input `x` of the entries `source`."""
    is_number = [each.type == "number" for each in source for _ in range(raw_width(each, False))]
    x = g("Gather", x, np.flatnonzero(is_number), axis=1)
    most = max(len(fit.quantiles) for fit in entry.fitted)
    starts, widths, shares = np.zeros((3, len(entry.fitted), max(most - 1, 1)))
    widths += 1
    for row, fit in enumerate(entry.fitted):
        if count := len(fit.quantiles) - 1:
            starts[row, :count] = fit.quantiles[:-1]
            widths[row, :count] = np.diff(fit.quantiles)
            shares[row, :count] = 1 / count
    within = g("Div", g("Sub", g("Unsqueeze", g("Cast", x, to=DOUBLE), [2]), starts), widths)
    passed = g("Mul", g("Clip", within, np.float64(0), np.float64(1)), shares)
    places = g("Cast", g("ReduceSum", passed, [2], keepdims=0), to=FLOAT)
    return g("Where", g("IsNaN", x), MISSING_PLACE, places)


def described(entry: ColumnConfig) -> dict[str, Any]:
    """What a caller must know to make the input, for the metadata."""
    about: dict[str, Any] = {"type": entry.type, "columns": list(entry.column)}
    if entry.type in ("category", "labels"):
        about["values"] = [list(fit.values) for fit in entry.fitted]
    if entry.type in ("text", "ngrams", "tokens"):
        tokens = filter(None, entry.vocabulary.split(" "))
        about["vocabulary"] = [None, *(token.replace("\xa0", " ") for token in tokens)]
        about["lowercase"] = (
            entry.lowercase if entry.HasField("lowercase") else entry.type != "tokens"
        )
    if entry.type == "ngrams":
        about["idf"] = [0, *idf_by_ngram(entry).values()]
    settings = (
        *("characters", "pairs", "prefix", "suffix", "word_shape", "max_length", "start_id"),
        *("window", "horizon", "white", "crop", "interpolation", "keep_case"),
    )
    return about | {
        field.name: value for field, value in entry.ListFields() if field.name in settings
    }
