"""The .ts format of sktime and aeon: a series on each line, with colons between its channels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oarlock.data.cells import CellError
from oarlock.data.lines import Lines
from oarlock.data.read_options import ReadOptions
from oarlock.data.sniff.numbers import NO_NUMBER
from oarlock.data.sniff.parser import SniffingParser
from oarlock.data.sniff.series_cells import SeriesParser
from oarlock.data.sources.chunking import in_parts
from oarlock.data.table import Table, Warnings
from oarlock.errors import DataError


def is_series(head: list[str]) -> bool:
    """Whether these are the first lines of a .ts file."""
    return any(line.strip().lower() == "@data" for line in head)


def read_series(lines: Lines, options: ReadOptions, warnings: Warnings) -> Table:
    """The table of a .ts file: its series, and any labels."""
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

    if options.decimal == ",":
        raise DataError(
            f"{lines.name}: commas stand between the steps of a .ts file, so its decimal mark is "
            "a point. Remove --decimal or data.decimal."
        )
    parser = SeriesParser({"", *NO_NUMBER, *map(str.casefold, options.missing_values)}, ".")

    def rows() -> Iterator[tuple[list[Any], int]]:
        for line in map(str.strip, lines):
            if not line or line[0] in "#%":
                continue
            channels = line.split(":")
            label = []
            if is_labelled:
                has_label = len(channels) > 1 and "," not in channels[-1]
                label.append(channels.pop() if has_label else "")
            yield [_steps(channels, parser, f"{lines.name}:{lines.count}"), *label], lines.count

    names = options.named("series", "label")[: 1 + is_labelled]
    kind = "classified series" if settings.get("@classlabel") == "true" else "series"
    parts = in_parts(rows(), lines.is_waiting if lines.is_stream else None)
    return Table(lines.name, names, parts, options, warnings, kind=kind, parser_type=SniffingParser)


def _steps(channels: list[str], parser: SeriesParser, place: str) -> Any:
    cells = [channel.replace("?", "nan").rstrip(", ").split(",") for channel in channels]
    if len(lengths := {len(channel) for channel in cells}) > 1:
        raise DataError(
            f"{place}: its channels have {min(lengths)} to {max(lengths)} steps. Fill them out "
            "with ?."
        )
    try:
        return parser.numbers(cells).T
    except CellError as error:
        raise DataError(f"{place}: this series {error}") from None
