"""The columns that a model wants of each row, with an example of each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from oarlock.data.encoders.base import Encoder
from oarlock.data.forecast.layout import AHEAD, PAST, ForecastLayout
from oarlock.errors import Error
from oarlock.model.data_checks import require_fed
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.serving.json_text import png_text
from oarlock.values.spec import Spec

# What a cell holds, by the type of the encoder that reads it. Any other type reads a text.
_KINDS = {
    "image": "image",
    "mask": "image",
    "series": "series",
    "number": "number",
    "quantiles": "number",
    "window": "number",
    "date": "date",
    "labels": "list",
    "tokens": "list",
    "word_starts": "list",
    "category": "category",
}
# Where several encoders read one column, the first of these kinds holds. An image is first,
# since its encoder would take a text for a path.
_PRECEDENCE = ("image", "series", "number", "date", "list", "category", "text")
_EXAMPLE_STEPS = 16
_EXAMPLE_TEXT = "An example"


class InputColumn(NamedTuple):
    """One column of a request's rows."""

    name: str
    kind: str  # one of _PRECEDENCE
    example: Any
    choices: Sequence[str] = ()  # the categories that training saw
    is_required: bool = True


def input_columns(resolved: ResolvedConfig, layers: dict[str, Spec]) -> list[InputColumn]:
    """The columns that feed the data layers `layers`."""
    data = resolved.config.data
    if data.HasField("text"):
        return [InputColumn("text", "text", _EXAMPLE_TEXT)]
    if not data.columns:
        if [spec.is_image for spec in layers.values()] == [True]:
            return [InputColumn("image", "image", _example_image())]
        raise Error(
            "this model has no data.columns, so it reads arrays, and a request holds rows. Train "
            "it on a table, or call network.forward in a server of your own."
        )
    require_fed(resolved, layers)
    encoders = open_pipeline(resolved.as_config, layers).encoders
    found = [column for each in encoders for column in _of_encoder(each)]
    if any(each.reads_neighbours for each in encoders):
        found += _places([data.group_column], data.time_column, has_dates=True)
    return _merged(found)


def forecast_columns(layout: ForecastLayout) -> list[InputColumn]:
    """The columns of a forecaster's history. A row that is yet to come lacks the optional ones."""
    known = [column for each in layout.encoders(AHEAD) for column in _of_encoder(each)]
    later = [
        column._replace(is_required=False)
        for each in (*layout.encoders(PAST), layout.target)
        for column in _of_encoder(each)
    ]
    places = _places(layout.config.groups, layout.data.time_column, layout.clock.step.is_of_dates)
    return _merged([*places, *known, *later])


def _places(groups: Collection[str], time: str, has_dates: bool) -> list[InputColumn]:
    """The columns that say which series a row is of, and when. Their readers check them."""
    columns = [InputColumn(name, "category", "a") for name in groups if name]
    if time:
        columns.append(InputColumn(time, "category", "2024-01-31" if has_dates else 1))
    return columns


def _merged(columns: Sequence[InputColumn]) -> list[InputColumn]:
    """One entry for each name."""
    by_name: dict[str, InputColumn] = {}
    for column in columns:
        both = by_name.get(column.name, column), column
        chosen = min(both, key=lambda each: _PRECEDENCE.index(each.kind))
        by_name[column.name] = chosen._replace(is_required=any(e.is_required for e in both))
    return list(by_name.values())


def _of_encoder(encoder: Encoder) -> Iterator[InputColumn]:
    entry = encoder.entry
    if not encoder.needs_column and entry.type != "word_starts":
        return  # it describes another entry's columns
    kind = _KINDS.get(entry.type, "text")
    if entry.type == "labels" and len(encoder.columns) > 1:  # each column is a yes or a no
        yield from (InputColumn(name, "category", 0) for name in encoder.columns)
        return
    for position, name in enumerate(encoder.columns):
        has_choices = kind == "category" and entry.fitted
        choices = list(entry.fitted[position].values) if has_choices else []
        example = choices[0] if choices else _example(kind, encoder, position)
        yield InputColumn(name, kind, example, choices)
    if entry.pair_column and len(encoder.columns) == 1:
        yield InputColumn(entry.pair_column, "text", _EXAMPLE_TEXT, is_required=False)


def _example(kind: str, encoder: Encoder, position: int) -> Any:
    """A usual value of one of the encoder's columns."""
    entry = encoder.entry
    if kind == "image":
        return _example_image()
    if kind == "date":
        return str(np.datetime64(int(entry.fitted[0].mean), "s").astype("M8[D]"))
    if kind == "number":
        mean = entry.fitted[position].mean
        return _rounded(np.sign(mean) * np.expm1(abs(mean)) if entry.log else mean)
    if kind == "series":
        means = [_rounded(fit.mean) for fit in entry.fitted]
        channels = np.array_split(means, len(encoder.columns))[position].tolist()
        return [channels if len(channels) > 1 else channels[0]] * _EXAMPLE_STEPS
    if entry.type == "labels":
        return entry.fitted[0].values[:1]
    return _EXAMPLE_TEXT.split() if kind == "list" else _EXAMPLE_TEXT


def _rounded(number: float) -> float:
    return float(f"{number:.6g}")


def _example_image() -> str:
    return png_text(Image.new("L", (8, 8)))
