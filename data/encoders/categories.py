"""Values from a fixed set: one in a cell, or several."""

from __future__ import annotations

import functools
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from oarlock.data.dataset import Column, Stored
from oarlock.data.encoders.base import Encoder, EntryError, Role, TargetInfo
from oarlock.data.spelling import (
    column_key,
    distinct_values,
    natural_order,
    spelling_key,
    value_key,
)
from oarlock.data.table import Chunk
from oarlock.errors import DataError, listed, suggest
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.proto.yaml_format import named_texts
from oarlock.values.spec import Spec

YES = ("1", "true", "yes", "y", "t", "x")
NO = ("0", "-1", "false", "no", "n", "f", "")
_MOST_VALUES = 1_000_000
_log = logging.getLogger(__name__)


def _with_synonyms(ids: dict[str, int]) -> dict[str, int]:
    """The ids, also under the other spellings of yes and no: true and false, 1 and 0."""
    pairs = (("yes", "no"), ("true", "false"), ("1", "0"))
    known = next((pair for pair in pairs if ids.keys() - {""} == set(pair)), None)
    if known is None:
        return ids
    return ids | {word: ids[own] for pair in pairs for word, own in zip(pair, known, strict=True)}


class _Index:
    """Finds a value among those that are known: by its spelling, or else by what it means."""

    def __init__(self, values: Sequence[str], keep_case: bool) -> None:
        self._keep_case = keep_case
        self._by_spelling = {spelling_key(value, keep_case): i for i, value in enumerate(values)}
        # What is spelled just as in training is found without making its key.
        self._as_spelled = {v: self._by_spelling[spelling_key(v, keep_case)] for v in values}
        keys = [value_key(value, keep_case) for value in values]
        counts = Counter(keys)
        self._by_value_key = _with_synonyms({k: i for i, k in enumerate(keys) if counts[k] == 1})

    def find(self, value: str, exactly: bool = False) -> int:
        """A value's position, or -1."""
        if value in self._as_spelled or not self._as_spelled:
            return self._as_spelled.get(value, -1)
        found = self._by_spelling.get(spelling_key(value, self._keep_case), -1)
        if found >= 0 or exactly:
            return found
        return self._by_value_key.get(value_key(value, self._keep_case), -1)


class _Choice(Encoder):
    """What Category and Labels share: counting values, renaming them, and finding their ids."""

    fields: ClassVar[tuple[str, ...]] = ("min_count", "keep_case", "label_map")
    takes_several = True
    takes_held_out_rows = True

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        renamed = named_texts(entry.label_map)
        self._old_names = _Index(list(renamed), entry.keep_case)
        self._new_names = list(renamed.values())
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)

    def _key(self, value: str) -> str:
        return value_key(value, self.entry.keep_case)

    def _spelled(self, values: Iterable[str], chunk: Chunk) -> dict[str, str]:
        """Each value as it is meant; one that is missing is empty."""
        places = {value: self._old_names.find(value) for value in set(values)}
        renamed = {v: self._new_names[place] if place >= 0 else v for v, place in places.items()}
        return {
            value: ""
            if new.casefold() in chunk.table.missing
            else unicodedata.normalize("NFC", new)
            for value, new in renamed.items()
        }

    def _count(self, position: int, values: list[str], chunk: Chunk) -> None:
        spelled = self._spelled(values, chunk)
        counts = self._counts[position]
        for value, count in Counter(values).items():
            counts[spelled[value]] += count
        if len(counts) > _MOST_VALUES:
            problem = (
                f"has more than {_MOST_VALUES:,} different values. Leave it out, or read it as "
                "text."
            )
            raise EntryError(f"column {self.columns[position]!r} {problem}", "type")

    def _write_values(self, position: int) -> None:
        counts = self._counts[position]
        values = distinct_values(counts, self.entry.keep_case)
        self._warn_of_twins(self.columns[position], values)
        common = (own[0] for own in values if sum(counts[v] for v in own) >= self.entry.min_count)
        self.entry.fitted.add(values=sorted(common, key=natural_order))

    def _warn_of_twins(self, name: str, values: list[list[str]]) -> None:
        if twins := next(
            (own for own in values if len({value_key(v, True) for v in own}) > 1), None
        ):
            _log.warning(
                "column %r: %r is read as %r. If letter case matters, set `keep_case: true` for "
                "it.",
                *(name, twins[1], twins[0]),
            )
        alike = defaultdict(list)
        for own in filter(any, values):
            alike[self._key(own[0]).removesuffix(".")].append(own[0])
        if twins := next((own for own in alike.values() if len(own) > 1), None):
            _log.warning(
                "column %r: %r and %r are read as different values. If they are one, give it a "
                "label_map (init --label-map).",
                *(name, twins[1], twins[0]),
            )

    @functools.cached_property
    def _indexes(self) -> list[_Index]:
        return [_Index(fit.values, self.entry.keep_case) for fit in self.entry.fitted]

    def _ids(self, position: int, values: list[str], chunk: Chunk) -> npt.NDArray[np.int32]:
        """The id of each value, or -1 for one that is not known."""
        index = self._indexes[position]
        ids = {value: index.find(new) for value, new in self._spelled(values, chunk).items()}
        for value in ids:  # what stands for no value here may have been a value in training
            if value.casefold() in chunk.table.missing and index.find(value, exactly=True) >= 0:
                ids[value] = index.find(value)
        return np.array([ids[value] for value in values], np.int32)

    def _names(self, position: int) -> list[str]:
        """A column's values, spelled alike in every model as far as they stay apart."""
        values = self.entry.fitted[position].values
        keys = list(map(self._key, values))
        return keys if len(set(keys)) == len(keys) else list(values)

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        news = []
        for name, fit, old in self._same_columns(earlier):
            added = self._not_among(old.values, fit.values)
            # With a third value, 1 and 0 no longer stand for yes and no.
            added += self._not_among([*old.values, *added], fit.values)
            fit.values[:] = sorted([*old.values, *added], key=natural_order)
            if added:
                news.append(f"{listed(map(repr, added))} in {name!r}")
        return news

    def _not_among(self, known: Sequence[str], values: Sequence[str]) -> list[str]:
        index = _Index(known, self.entry.keep_case)
        alike = Counter(map(self._key, values))
        return [v for v in values if index.find(v, exactly=alike[self._key(v)] > 1) < 0]

    def _warn_of_unseen(self, chunk: Chunk, position: int, rows: npt.NDArray[np.bool_]) -> None:
        name = self.columns[position]
        if not self.role.is_target:
            rare = " or was too rare there," if self.entry.min_count > 1 else ""
            chunk.warn(
                "unknown",
                name,
                rows,
                f"is not in the training data,{rare} so it counts as unknown.",
            )
        elif rows.any():
            hint = suggest(
                chunk.texts(name)[int(rows.argmax())], self.entry.fitted[position].values
            )
            fix = ""
            if hint.endswith("?"):
                fix = f" {hint} --label-map OLD=NEW renames a label (in a config, label_map)."
            chunk.warn(
                "unseen",
                name,
                rows,
                f"is a label that training never saw, so it counts as wrong.{fix}",
            )


class Category(_Choice):
    """An id, or one-hot. As an input, id 0 and all zeros stand for a value that is not known."""

    fields = (*_Choice.fields, "balance")

    def observe(self, chunk: Chunk) -> None:
        if self.entry.balance and not self.role.is_target:
            raise EntryError("balance is for a target, and this is an input. Remove it.", "balance")
        for position, name in enumerate(self.columns):
            self._count(position, chunk.texts(name), chunk)

    def finish(self) -> None:
        for position in range(len(self.columns)):
            self._write_values(position)
        self._write_counts()

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        if not self.entry.balance:
            return super().inherit(earlier)
        fit = self.entry.fitted[0]
        self._counts[0] = Counter(dict(zip(fit.values, fit.counts, strict=False)))
        news = super().inherit(earlier)
        self._write_counts()
        return news

    def _write_counts(self) -> None:
        if self.entry.balance:
            fit = self.entry.fitted[0]
            index = _Index(fit.values, self.entry.keep_case)
            counts = Counter[int]()
            for value, count in self._counts[0].items():
                counts[index.find(value)] += count
            fit.counts[:] = [counts[position] for position in range(len(fit.values))]

    def spec(self) -> Spec:
        if self.role.is_target and len(classes := self.entry.fitted[0].values) < 2:
            problem = f"its only class is {classes[0]!r}" if classes else "it has no class"
            raise EntryError(
                f"column {self.columns[0]!r}: {problem}. There is nothing to tell apart.", "column"
            )
        size = sum(len(fit.values) for fit in self.entry.fitted)
        if (self.role.as_ids or self.role.is_target) and len(self.columns) > 1:
            raise EntryError(
                "a target, or what an embedding reads, is one column. Give each a layer.", "column"
            )
        return Spec((size + (self.role.as_ids and not self.role.is_target),), ids=self.role.as_ids)

    def encode(self, chunk: Chunk) -> Stored:
        parts = []
        for position, (name, fit) in enumerate(zip(self.columns, self.entry.fitted, strict=True)):
            ids = self._ids(position, chunk.texts(name), chunk)
            self._warn_of_unseen(chunk, position, ids < 0)
            if self.role.as_ids:
                return np.maximum(ids, 0) if self.role.is_target else ids + 1
            parts.append(ids[:, None] == np.arange(len(fit.values)))
        return np.concatenate(parts, 1, dtype=np.float32)

    def metric_input(self, chunk: Chunk) -> Column | None:
        return self.unknown(chunk) if self.role.as_ids else None

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        texts = chunk.texts(self.columns[0])
        spelled = self._spelled(texts, chunk)  # a label_map may make a gap of a label, or fill one
        return np.array([not spelled[text] for text in texts], bool)

    def unknown(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        """The rows whose value, in the first column, is not one that it was fitted on."""
        return self._ids(0, chunk.texts(self.columns[0]), chunk) < 0

    def strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool]:
        texts = chunk.texts(self.columns[0])
        keys = {value: self._key(new) for value, new in self._spelled(texts, chunk).items()}
        return np.array([keys[text] for text in texts], str), True

    def target_info(self) -> TargetInfo:
        fit = self.entry.fitted[0]
        # A class that only an earlier model's data had counts as the commonest does.
        weights = [1 / (count or max(fit.counts)) for count in fit.counts]
        return TargetInfo(self.columns, fit.values, decision_weights=weights)

    def owners(self) -> Sequence[str]:
        if self.role.as_ids:
            return self.columns
        fits = zip(self.columns, self.entry.fitted, strict=True)
        return [name for name, fit in fits for _ in fit.values]

    def features(self) -> Sequence[Hashable]:
        if self.role.is_target:
            return self._names(0)
        if self.role.as_ids:
            return [None, *self._names(0)]
        columns = enumerate(map(column_key, self.columns))
        return [(column, value) for position, column in columns for value in self._names(position)]


class Labels(_Choice):
    """Yes or no for each of several labels: those listed in one column, or a column for each."""

    fields = (*_Choice.fields, "separator")

    def _listed(self, chunk: Chunk) -> tuple[list[int], list[str]]:
        """Each label that is given, and its row."""
        cells = chunk.lists(self.columns[0], self.entry.separator)
        found = [(row, label.strip()) for row, labels in enumerate(cells) for label in labels]
        found = [
            (row, label) for row, label in found if label.casefold() not in chunk.table.missing
        ]
        return [row for row, _ in found], [label for _, label in found]

    def _listed_ids(self, chunk: Chunk) -> tuple[npt.NDArray[Any], npt.NDArray[np.int32]]:
        """The row and the id of each label that is given, with -1 for one that is not known."""
        rows, labels = self._listed(chunk)
        return np.array(rows, int), self._ids(0, labels, chunk)

    def metric_input(self, chunk: Chunk) -> Column | None:
        if len(self.columns) > 1 or self.entry.min_count > 1:  # the rare ones are left out
            return None
        owners, ids = self._listed_ids(chunk)
        return np.isin(np.arange(len(chunk)), owners[ids < 0]).astype(np.int8)

    def observe(self, chunk: Chunk) -> None:
        if len(self.columns) == 1:
            self._count(0, self._listed(chunk)[1], chunk)

    def finish(self) -> None:
        if len(self.columns) > 1:
            self.entry.fitted.add(values=self.columns)
        else:
            self._write_values(0)
        if not self.entry.fitted[0].values:
            raise EntryError(f"column {self.columns[0]!r} has no labels in it.", "column")

    def spec(self) -> Spec:
        return Spec((len(self.entry.fitted[0].values),))

    def encode(self, chunk: Chunk) -> Stored:
        flags = np.zeros((len(chunk), self.spec().size), np.float32)
        if len(self.columns) == 1:
            owners, ids = self._listed_ids(chunk)
            unseen = np.isin(np.arange(len(chunk)), owners[ids < 0])
            outcome = "counts as missed" if self.role.is_target else "counts as unknown"
            problem = f"has a label that training never saw, which {outcome}."
            chunk.warn("unseen", self.columns[0], unseen, problem)
            flags[owners[ids >= 0], ids[ids >= 0]] = 1
            return flags
        for position, name in enumerate(self.columns):
            keys = [value_key(text) for text in chunk.texts(name)]
            if (bad := ~np.isin(keys, YES + NO)).any():
                raise DataError(
                    chunk.about(int(bad.argmax()), name, "is neither yes nor no. Write 1 or 0.")
                )
            flags[:, position] = np.isin(keys, YES)
        return flags

    def blanks(self, chunk: Chunk) -> npt.NDArray[np.bool_]:
        """The rows with no target. An empty cell says that no label applies, but NA does not."""
        unknown = [
            chunk.blanks(name) & np.array([bool(text) for text in chunk.texts(name)])
            for name in self.columns
        ]
        return np.asarray(np.any(unknown, 0))

    def target_info(self) -> TargetInfo:
        return TargetInfo(self.columns, self.entry.fitted[0].values, separator=self.entry.separator)

    def features(self) -> Sequence[Hashable]:
        if self.role.is_target:
            return self._names(0)
        return [(column_key(self.columns[0]), value) for value in self._names(0)]

    def inherit(self, earlier: Sequence[ColumnConfig]) -> Sequence[str]:
        if len(self.columns) > 1:  # the columns are its labels
            return []
        return super().inherit([entry for entry in earlier if len(entry.column) == 1])
