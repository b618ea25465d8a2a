"""Reads a whole file through a pipeline, or finds it in the cache."""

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
from oarlock.data.encoders.series import Window
from oarlock.data.images.column import ImageColumn
from oarlock.data.pipeline import Pipeline
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.data.splits import by_row
from oarlock.data.store import Store, stored
from oarlock.data.table import Chunk, Table
from oarlock.errors import DataError, listed
from oarlock.system.ranks import ALONE, Ranks

_log = logging.getLogger(__name__)
_PART, _ASIDE = ":part", ":aside"  # no layer has a colon in its name


def _metric_inputs(
    pipeline: Pipeline, rows: Chunk, chosen: by_row.Flags
) -> Iterator[tuple[str, Any]]:
    windows = [
        each for each in pipeline.encoders if isinstance(each, Window) and not each.entry.log
    ]
    for target in pipeline.targets:
        aside = target.metric_input(rows)
        for window in windows:  # for a forecast, it is the baseline: the last value that is known
            if target.entry.type == "number" and set(target.columns) <= set(window.columns):
                latest, fits = (
                    window.latest[chosen][
                        :, [list(window.columns).index(c) for c in target.columns]
                    ],
                    target.target_info(),
                )
                aside = np.nan_to_num((latest - fits.means) / fits.spreads)
        if aside is not None:
            yield target.entry.layer + _ASIDE, aside


def gather(
    pipeline: Pipeline, path: Path, is_training_file: bool, ranks: Ranks = ALONE, **told: Any
) -> tuple[Dataset, np.ndarray[Any, Any]]:
    """The rows that have a target, and each one's part in the split."""
    with open_table(path, pipeline.read_options(is_training_file, **told)) as table:
        entry = cache.Entry(path.resolve(), pipeline.recipe(table, is_training_file))
        columns, notes = stored(entry) or _store(pipeline, table, path, entry, is_training_file)
    for message in notes:
        _log.warning("%s", message)
    for layer, column in columns.items():
        if isinstance(column, ImageColumn):  # faults in a test file are to be found before training
            own = [
                (each.entry, each.role) for each in pipeline.encoders if each.entry.layer == layer
            ]
            column.remember((path.resolve(), layer), own, not is_training_file, ranks)
    parts = np.asarray(columns.pop(_PART))
    metric_inputs = {
        name.removesuffix(_ASIDE): columns.pop(name)
        for name in list(columns)
        if name.endswith(_ASIDE)
    }
    return Dataset(columns, metric_inputs), parts


def _store(
    pipeline: Pipeline, table: Table, path: Path, entry: cache.Entry, is_training_file: bool
) -> tuple[dict[str, Stored], list[str]]:
    store, pictures = Store(entry), dict[str, ImageColumn]()
    is_held = pipeline.chooser(path) if is_training_file else lambda rows: np.zeros(len(rows), bool)
    for chunk, labelled in pipeline.labelled(table):
        rows = chunk.where(labelled)
        if not len(rows):
            for window in (each for each in pipeline.encoders if isinstance(each, Window)):
                window.follow(chunk)
            continue
        columns: dict[str, Any] = pipeline.encode(chunk, labelled)
        columns |= dict(_metric_inputs(pipeline, rows, labelled))
        columns[_PART] = is_held(rows).astype(np.int8)
        if not is_training_file:
            pipeline.note_short_history(chunk)
        for window in (e for e in pipeline.encoders if isinstance(e, Window) and is_training_file):
            columns[_PART][~window.has_history[labelled]] = by_row.UNUSED
        if is_training_file:
            _require_known_classes(pipeline, rows, columns[_PART])
        for layer in [name for name, column in columns.items() if isinstance(column, ImageColumn)]:
            new = columns.pop(layer)
            if pictures.setdefault(layer, new) is not new:
                pictures[layer].pictures += new.pictures
        store.add(columns)
    # The validation part is bound to have the odd value that the rest lacks.
    notes = table.notes.messages(without=("unknown", "missing", "far") if is_training_file else ())
    whole = store.finish(notes, keep=not pictures and all(file.is_file() for file in table.files))
    if not whole:
        raise DataError(f"{table.name}: it has no row with a target. {' '.join(notes)}".strip())
    return whole | pictures, notes


def _require_known_classes(pipeline: Pipeline, rows: Chunk, parts: npt.NDArray[np.int8]) -> None:
    """A training row must not be taught as a class that it is not."""
    for each in pipeline.targets:
        if not isinstance(each, Category):
            continue
        unknown = each.unknown(rows) & (parts == by_row.TRAINING)
        if each.entry.min_count > 1:
            rows.note("rare", each.columns[0], unknown, "is rarer than min_count, and is skipped.")
            parts[unknown] = by_row.UNUSED
        elif unknown.any():
            problem = (
                f"is not one of the model's classes, {listed(each.target_info().classes)}. To "
                "learn it, start a new run, without --resume; if you listed the classes "
                "yourself, remove `fitted` from their entry of data.columns."
            )
            raise DataError(rows.about(int(unknown.argmax()), each.columns[0], problem))


def place_of(pipeline: Pipeline, path: Path, options: ReadOptions, sample: int) -> str:
    """The file and the line of one of the samples that `gather` gave. It reads the file again."""
    if path.is_file() or path.is_dir():
        with open_table(path, options) as table:
            left = sample
            for chunk, labelled in pipeline.labelled(table):
                rows = np.flatnonzero(labelled)
                if left < len(rows):
                    return chunk.place(int(rows[left]))
                left -= len(rows)
    return f"{path}, sample {sample + 1}"
