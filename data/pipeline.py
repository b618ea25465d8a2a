"""From a user's files to a network's data layers, as data.columns says."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from oarlock.data import cache
from oarlock.data.dataset import Dataset, Stored
from oarlock.data.encoders import encoder_for
from oarlock.data.encoders.base import Encoder, EntryError, Role
from oarlock.data.encoders.images import Masks
from oarlock.data.encoders.series import LagWindow
from oarlock.data.encoders.text import Tokens
from oarlock.data.read_options import ReadOptions
from oarlock.data.sources import open_table
from oarlock.data.spelling import USUALLY_MISSING
from oarlock.data.splits import by_row
from oarlock.data.splits.holdout import Chooser, Holdout
from oarlock.data.table import Chunk, Table, TableSource
from oarlock.errors import DataError
from oarlock.proto.config import Config
from oarlock.system.patterns import matching

# These fields describe the training file alone. Any other file is looked at afresh.
_OWN_TO_A_FILE = (
    *("format", "separator", "skip_rows", "header", "quotes", "sheet", "decimal", "date_order"),
    "encoding",
)
_TEXT_TYPES = ("text", "ngrams", "tokens", "symbols", "subwords")


class Pipeline:
    """The encoders of a config's data.columns, which turn chunks of a table into data layers.

    `fit` learns scales, classes and vocabularies from the training rows, and writes them into the
    config. `encode` then makes the arrays of a chunk. `roles` says what the model wants of each
    data layer, and `layers` limits encoding to some of them.

    Use a new one for each table: a window remembers the rows before.
    """

    def __init__(
        self, config: Config, roles: Mapping[str, Role], layers: Collection[str] | None = None
    ) -> None:
        self.config = config
        self.data = config.message.data
        self.roles = roles
        self._all: list[Encoder] = []
        for index, entry in enumerate(self.data.columns):
            with self.reporting(index):
                self._all.append(encoder_for(entry, roles[entry.layer], self.data))
        self.encoders = [each for each in self._all if layers is None or each.entry.layer in layers]
        self.targets = [each for each in self.encoders if each.role.is_target]
        self.windows = [each for each in self.encoders if isinstance(each, LagWindow)]

    @contextlib.contextmanager
    def reporting(self, index: int) -> Iterator[None]:
        """Gives an EntryError the file and the line of this entry of data.columns."""
        try:
            yield
        except EntryError as error:
            layer = self.data.columns[index].layer
            raise self.config.source.error(
                ("data", "columns", index, error.field), f"the column of {layer!r}: {error}"
            ) from None

    def read_options(self, is_training_file: bool = False, **overrides: Any) -> ReadOptions:
        """What the config knows of a file. `overrides` are the user's, for this very file."""
        data = self.data
        inputs = [each for each in self._all if each.needs_column and not each.role.is_target]
        targets = [each for each in self._all if each.needs_column and each.role.is_target]
        input_names = list(dict.fromkeys(name for each in inputs for name in each.columns))
        own = {
            field.name: value
            for field, value in data.ListFields()
            if field.name in _OWN_TO_A_FILE and is_training_file
        }
        if data.format == "conll" or not (
            data.format or any(entry.HasField("type") for entry in data.columns)
        ):
            own["format"] = "conll"
        options = ReadOptions(
            usual_format=data.format,
            usual_encoding=data.encoding,
            usual_decimal=data.decimal,
            usual_date_order=data.date_order,
            channels=inputs[0].role.shape[0] if [e.entry.type for e in inputs] == ["image"] else 0,
            missing_values=tuple(data.missing_values) or USUALLY_MISSING,
            column_names=tuple(data.column_names),
            needs_header=data.needs_header,
            inputs=input_names,
            targets=[name for each in targets for name in each.columns],
            numeric=[
                name
                for each in self._all
                if each.entry.type in ("number", "window")
                for name in each.columns
            ],
            lists=[
                name
                for each in inputs
                if each.entry.type in ("tokens", "subwords", "series", "labels", "image")
                for name in each.columns
            ],
            is_training_file=is_training_file,
            categories={
                name: list(fit.values)
                for each in self._all
                if each.entry.type == "category"
                for name, fit in zip(each.columns, each.entry.fitted, strict=False)
            },
            classes=[
                name
                for each in targets
                if each.is_fitted and each.entry.type != "symbols"
                for name in each.target_info().classes
            ],
            is_text=bool(data.column_names)
            and len(input_names) == 1
            and all(each.entry.type in _TEXT_TYPES for each in inputs),
        )
        return dataclasses.replace(options, **own | overrides)

    @property
    def is_fitted(self) -> bool:
        """Whether all is fitted. Even images need the names of the file's columns."""
        has_names = bool(self.data.column_names) or all(isinstance(e, Tokens) for e in self._all)
        return has_names and all(each.is_fitted for each in self._all)

    def fit(self, source: TableSource) -> None:
        """Fits the entries that are not fitted yet, on the training part alone."""
        with open_table(source, self.read_options(is_training_file=True)) as table:
            if isinstance(source, Table):
                self._fit(table, source)
                return
            entry = cache.Entry(
                ("fit", source.resolve()), self.recipe(table, is_training_file=True)
            )
            if remembered := entry.recall():
                self.data.ParseFromString(remembered)
                return
            self._fit(table, source)
        is_large = sum(file.stat().st_size for file in table.files) > cache.LARGEST_IN_MEMORY
        if is_large and not any(isinstance(each, Masks) for each in self._all):
            entry.remember(self.data.SerializeToString())

    def recipe(self, table: Table, is_training_file: bool) -> list[object]:
        """The key in the cache: all that the encoding of this table depends on."""
        settings = self.data.SerializeToString(deterministic=True), self.roles, table.options
        training = self.config.message.training
        return [
            settings,
            is_training_file and (training.seed, training.refit),
            [each.entry.layer for each in self.encoders],
            *cache.stamps(table.files),
        ]

    def _fit(self, table: Table, source: TableSource) -> None:
        waiting = {index: each for index, each in enumerate(self._all) if not each.is_fitted}
        self._name_columns(table)
        if not waiting:
            return
        is_held = self.chooser(source)
        refits = self.config.message.training.refit
        count = 0
        for chunk, labelled in self.labelled(table):
            rows = chunk.where(labelled)
            training = rows.where(~is_held(rows)) if len(rows) else rows
            count += len(training)
            for index, each in waiting.items():
                with self.reporting(index):
                    if len(own := rows if refits and each.takes_held_out_rows else training):
                        each.observe(own)
                    if isinstance(each, LagWindow) and len(rows):
                        # Rows at the end that await their target are no history.
                        each.follow(chunk.where(labelled[::-1].cumsum()[::-1] > 0))
        if not count:
            raise DataError(f"{source}: it has no row with a target that is left to train on.")
        for key, value in table.parser.settled().items():
            setattr(self.data, key, value)
        for index, each in waiting.items():
            with self.reporting(index):
                each.finish()

    def _name_columns(self, table: Table) -> None:
        """Puts the file's own names in place of numbers and patterns, for later files to go by."""
        data = self.data
        taken = {name for each in self.targets for name in each.columns}
        names = dict.fromkeys(table.names)  # for quick look-ups
        for index, entry in enumerate(data.columns):
            try:
                own = [
                    found
                    for name in entry.column
                    for found in ([n for n in matching(name, names) if n not in taken] or [name])
                ]
                entry.column[:] = [table.names[table.position(name)] for name in own]
            except DataError as error:
                raise self.config.source.error(
                    ("data", "columns", index, "column"), str(error)
                ) from None
        for key in ("time_column", "group_column"):
            if name := getattr(data, key):
                setattr(data, key, table.names[table.position(name)])
        if data.forecast.groups:
            data.forecast.groups[:] = [table.names[table.position(n)] for n in data.forecast.groups]
        data.column_names[:] = table.names
        data.ClearField("needs_header")
        if table.kind == "conll":
            data.format = "conll"

    def labelled(self, table: Table) -> Iterator[tuple[Chunk, by_row.Flags]]:
        """Each chunk, and which of its rows can be trained on or scored."""
        chunks = iter(table)
        chunk = next(chunks, None)
        while chunk is not None:
            following = next(chunks, None)
            chunk = chunk.without_totals() if following is None else chunk
            usable = np.ones(len(chunk), bool)
            for each in self.targets:
                blanks = each.blanks(chunk)
                chunk.warn(
                    "blank",
                    each.columns[0],
                    blanks,
                    "stands for no value, so this row has no target, and is skipped.",
                )
                usable &= ~blanks
            yield chunk, usable
            chunk = following

    def chooser(self, source: TableSource) -> Chooser:
        """A function that says which rows of each chunk of the training file are held out."""
        if not self.data.validation or self.data.HasField("forecast"):  # which splits its series
            return lambda chunk: np.zeros(len(chunk), bool)
        return self.holdout(source).chooser()

    def holdout(self, source: TableSource) -> Holdout:
        """The split of the training file."""

        def chunks() -> Iterator[Chunk]:
            with open_table(source, self.read_options(is_training_file=True)) as table:
                for chunk, labelled in self.labelled(table):
                    if labelled.any():
                        yield chunk.where(labelled)

        seed = self.config.message.training.seed
        # Fitting and encoding must agree on the inputs, though encoding may not need them all.
        encoders = [each for each in self._all if not each.role.is_target] + self.targets
        with open_table(source, self.read_options(is_training_file=True)) as table:
            files = table.files
        return Holdout(self.data, seed, encoders, chunks, files)

    def encode(self, chunk: Chunk, chosen: by_row.Flags) -> dict[str, Stored]:
        """The data layers' values for the chosen rows. Entries of one layer go side by side."""
        rows = chunk.where(chosen)
        parts = dict[str, list[Any]]()
        for each in self.encoders:
            column = each.encode(chunk if each.reads_neighbours else rows)
            if each.reads_neighbours:
                column = next(
                    Dataset({"": column}).part(chosen, True).batches(len(chunk)), {"": column}
                )[""]
            parts.setdefault(each.entry.layer, []).append(column)
        return {layer: own[0] if len(own) == 1 else np.hstack(own) for layer, own in parts.items()}

    def warn_of_short_history(self, chunk: Chunk) -> None:
        """Warns of the rows, in the chunk that was encoded last, that have no earlier row."""
        problem = "has no row before it to predict from, so the mean stands in."
        for window in self.windows:
            chunk.warn("history", window.columns[0], ~window.has_history, problem)
