"""Reads a whole table through a pipeline, or finds it in the cache."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data import cache
from oarlock.data.dataset import Dataset, Stored
from oarlock.data.encoders.categories import Category
from oarlock.data.images.column import ImageColumn
from oarlock.data.pipeline import Pipeline
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.data.splits import by_row
from oarlock.data.store import Store, stored
from oarlock.data.table import Chunk, Table, TableSource
from oarlock.errors import DataError, listed
from oarlock.system.ranks import ALONE, Ranks

_log = logging.getLogger(__name__)
_PART, _METRIC_INPUT = ":part", ":metric"  # no layer has a colon in its name


def _metric_inputs(
    pipeline: Pipeline, rows: Chunk, chosen: by_row.Flags
) -> Iterator[tuple[str, Any]]:
    """What each target's metrics need besides: its unseen labels, or a forecast's baseline."""
    windows = [each for each in pipeline.windows if not each.entry.log]
    for target in pipeline.targets:
        metric_input = target.metric_input(rows)
        for window in windows:
            if target.entry.type == "number" and set(target.columns) <= set(window.columns):
                positions = [list(window.columns).index(name) for name in target.columns]
                latest = window.latest[chosen][:, positions]
                info = target.target_info()
                metric_input = np.nan_to_num((latest - info.means) / info.spreads)
        if metric_input is not None:
            yield target.entry.layer + _METRIC_INPUT, metric_input


def read_labelled(
    pipeline: Pipeline,
    source: TableSource,
    is_training_file: bool,
    ranks: Ranks = ALONE,
    **overrides: Any,
) -> tuple[Dataset, np.ndarray[Any, Any]]:
    """The rows that have a target, and each one's part in the split."""
    with open_table(source, pipeline.read_options(is_training_file, **overrides)) as table:
        entry = None
        if isinstance(source, Path):
            entry = cache.Entry(source.resolve(), pipeline.recipe(table, is_training_file))
        cached = stored(entry) if entry else None
        columns, warnings = cached or _store(pipeline, table, source, entry, is_training_file)
    for message in warnings:
        _log.warning("%s", message)
    for layer, column in columns.items():
        if isinstance(column, ImageColumn):  # faults in a test file are to be found before training
            own = [
                (each.entry, each.role) for each in pipeline.encoders if each.entry.layer == layer
            ]
            origin = source.resolve() if isinstance(source, Path) else source.name
            column.remember((origin, layer), own, not is_training_file, ranks)
    parts = np.asarray(columns.pop(_PART))
    metric_inputs = {
        name.removesuffix(_METRIC_INPUT): columns.pop(name)
        for name in list(columns)
        if name.endswith(_METRIC_INPUT)
    }
    return Dataset(columns, metric_inputs), parts


def _store(
    pipeline: Pipeline,
    table: Table,
    source: TableSource,
    entry: cache.Entry | None,
    is_training_file: bool,
) -> tuple[dict[str, Stored], list[str]]:
    store = Store(entry)
    images = dict[str, ImageColumn]()
    is_held = (
        pipeline.chooser(source) if is_training_file else lambda rows: np.zeros(len(rows), bool)
    )
    for chunk, labelled in pipeline.labelled(table):
        rows = chunk.where(labelled)
        if not len(rows):
            for window in pipeline.windows:
                window.follow(chunk)
            continue
        columns: dict[str, Any] = pipeline.encode(chunk, labelled)
        columns |= dict(_metric_inputs(pipeline, rows, labelled))
        columns[_PART] = is_held(rows).astype(np.int8)
        if is_training_file:
            for window in pipeline.windows:
                columns[_PART][~window.has_history[labelled]] = by_row.UNUSED
            _require_known_classes(pipeline, rows, columns[_PART])
        else:
            pipeline.warn_of_short_history(chunk)
        for layer in [name for name, column in columns.items() if isinstance(column, ImageColumn)]:
            new = columns.pop(layer)
            if images.setdefault(layer, new) is not new:
                images[layer].sources += new.sources
        store.add(columns)
    # The validation part is bound to have the odd value that the rest lacks.
    warnings = table.warnings.messages(
        without=("unknown", "missing", "far") if is_training_file else ()
    )
    whole = store.finish(warnings, keep=not images and all(file.is_file() for file in table.files))
    if not whole:
        raise DataError(f"{table.name}: it has no row with a target. {' '.join(warnings)}".strip())
    return whole | images, warnings


def _require_known_classes(pipeline: Pipeline, rows: Chunk, parts: npt.NDArray[np.int8]) -> None:
    """A training row must not be taught as a class that it is not."""
    for each in pipeline.targets:
        if not isinstance(each, Category):
            continue
        unknown = each.unknown(rows) & (parts == by_row.TRAINING)
        if each.entry.min_count > 1:
            rows.warn("rare", each.columns[0], unknown, "is rarer than min_count, and is skipped.")
            parts[unknown] = by_row.UNUSED
        elif unknown.any():
            problem = (
                f"is not one of the model's classes, {listed(each.target_info().classes)}. To "
                "learn it, start a new run, without --resume; if you listed the classes "
                "yourself, remove `fitted` from their entry of data.columns."
            )
            raise DataError(rows.about(int(unknown.argmax()), each.columns[0], problem))


def place_of(pipeline: Pipeline, source: TableSource, options: ReadOptions, sample: int) -> str:
    """The file and the line of a sample from `read_labelled`. It reads the file again."""
    if isinstance(source, Table) or source.is_file() or source.is_dir():
        with open_table(source, options) as table:
            left = sample
            for chunk, labelled in pipeline.labelled(table):
                rows = np.flatnonzero(labelled)
                if left < len(rows):
                    return chunk.place(int(rows[left]))
                left -= len(rows)
    return f"{source}, sample {sample + 1}"
