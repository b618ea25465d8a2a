"""Values from a fixed set: one in a cell, or several."""

from __future__ import annotations

import functools
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from oarlock.data.cells.names import natural_order, value_key
from oarlock.data.dataset import Column, Stored
from oarlock.data.encoders.base import Encoder, EntryError, Meaning, Role
from oarlock.data.table import Chunk, as_text
from oarlock.errors import DataError, suggest
from oarlock.proto import ColumnConfig, DataConfig
from oarlock.proto.yaml_format import named_texts
from oarlock.spec import Spec

YES, NO = ("1", "true", "yes", "y", "t", "x"), ("0", "-1", "false", "no", "n", "f", "")
_MOST_VALUES = 1_000_000
_log = logging.getLogger(__name__)


def _with_synonyms(ids: dict[str, int]) -> dict[str, int]:
    """Programs save a column of yes and no as true and false, or as 1 and 0."""
    pairs = (("yes", "no"), ("true", "false"), ("1", "0"))
    known = next((pair for pair in pairs if ids.keys() - {""} == set(pair)), None)
    if known is None:
        return ids
    return ids | {word: ids[own] for pair in pairs for word, own in zip(pair, known, strict=True)}


class _Choice(Encoder):
    fields: ClassVar[tuple[str, ...]] = ("min_count", "keep_case", "label_map")
    takes_several = True

    def __init__(self, entry: ColumnConfig, role: Role, data: DataConfig) -> None:
        super().__init__(entry, role, data)
        self._renamed = {self._key(old): new for old, new in named_texts(entry.label_map).items()}
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)

    def _key(self, value: str) -> str:
        return value_key(value, self.entry.keep_case)

    def _spelled(self, values: Iterable[str], chunk: Chunk) -> dict[str, str]:
        """Each value as it is meant; one that is missing is empty."""
        renamed = {value: self._renamed.get(self._key(value), value) for value in set(values)}
        return {
            value: ""
            if new.casefold() in chunk.table.missing
            else unicodedata.normalize("NFC", new)
            for value, new in renamed.items()
        }

    def _count(self, position: int, values: list[str], chunk: Chunk) -> None:
        spelled, counts = self._spelled(values, chunk), self._counts[position]
        for value, count in Counter(values).items():
            counts[spelled[value]] += count
        if len(counts) > _MOST_VALUES:
            problem = (
                f"has more than {_MOST_VALUES:,} different values. Leave it out, or read it as "
                "text."
            )
            raise EntryError(f"column {self.columns[position]!r} {problem}", "type")

    def _write_values(self, position: int) -> None:
        spellings: dict[str, list[str]] = defaultdict(list)
        counts = self._counts[position]
        for value, _ in counts.most_common():
            spellings[self._key(value)].append(value)
        if twins := next(
            (own for own in spellings.values() if len({value_key(v, True) for v in own}) > 1), None
        ):
            _log.warning(
                "column %r: %r is read as %r. If letter case matters, set `keep_case: true` for "
                "it.",
                *(self.columns[position], twins[1], twins[0]),
            )
        if stopped := next((k for k in spellings if k and f"{k}." in spellings), None):
            _log.warning(
                "column %r: %r and %r are read as different values. If they are one, give it a "
                "label_map (init --label-map).",
                *(self.columns[position], spellings[f"{stopped}."][0], spellings[stopped][0]),
            )
        common = (
            own[0]
            for own in spellings.values()
            if sum(map(counts.__getitem__, own)) >= self.entry.min_count
        )
        self.entry.fitted.add(values=sorted(common, key=natural_order))

    @functools.cached_property
    def _ids_by_key(self) -> list[dict[str, int]]:
        return [
            _with_synonyms({self._key(value): i for i, value in enumerate(fit.values)})
            for fit in self.entry.fitted
        ]

    def _ids(self, position: int, values: list[str], chunk: Chunk) -> npt.NDArray[np.int32]:
        """-1 for a value that is not known."""
        known = self._ids_by_key[position]
        ids = {
            value: known.get(self._key(new), -1)
            for value, new in self._spelled(values, chunk).items()
        }
        return np.array([ids[value] for value in values], np.int32)

    def _note_unseen(self, chunk: Chunk, position: int, rows: npt.NDArray[np.bool_]) -> None:
        name = self.columns[position]
        if not self.role.is_target:
            rare = " or was too rare there," * (self.entry.min_count > 1)
            chunk.note(
                "unknown",
                name,
                rows,
                f"is not in the training data,{rare} so it counts as unknown.",
            )
        elif rows.any():
            hint = suggest(
                chunk.texts(name)[int(rows.argmax())], self.entry.fitted[position].values
            )
            fix = f" {hint} --label-map OLD=NEW renames a label." * hint.endswith("?")
            chunk.note(
                "unseen",
                name,
                rows,
                f"is a label that training never saw, so it counts as wrong.{fix}",
            )


class Category(_Choice):
    """An id, or one-hot. As an input, id 0 and all zeros stand for a value that is not known."""

    def observe(self, chunk: Chunk) -> None:
        for position, name in enumerate(self.columns):
            self._count(position, chunk.texts(name), chunk)

    def finish(self) -> None:
        for position in range(len(self.columns)):
            self._write_values(position)
        if self.role.is_target and len(classes := self.entry.fitted[0].values) < 2:
            problem = f"its only class is {classes[0]!r}" if classes else "it has no class"
            raise EntryError(
                f"column {self.columns[0]!r}: {problem}. There is nothing to tell apart.", "column"
            )

    def spec(self) -> Spec:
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
            self._note_unseen(chunk, position, ids < 0)
            if self.role.as_ids:
                return np.maximum(ids, 0) if self.role.is_target else ids + 1
            parts.append(ids[:, None] == np.arange(len(fit.values)))
        return np.hstack(parts, dtype=np.float32)

    def aside(self, chunk: Chunk) -> Column | None:
        return self._ids(0, chunk.texts(self.columns[0]), chunk) < 0 if self.role.as_ids else None

    def strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool]:
        texts = chunk.texts(self.columns[0])
        keys = {value: self._key(new) for value, new in self._spelled(texts, chunk).items()}
        return np.array([keys[text] for text in texts], str), True

    def meaning(self) -> Meaning:
        return Meaning(self.columns, self.entry.fitted[0].values)


class Labels(_Choice):
    """Yes or no for each of several labels: those listed in one column, or a column for each."""

    fields = (*_Choice.fields, "separator")

    def _listed(self, chunk: Chunk) -> tuple[list[int], list[str]]:
        """Each label that is given, and its row."""
        cells = (
            c if isinstance(c, list) else as_text(c).split(self.entry.separator)
            for c in chunk.cells(self.columns[0])
        )
        found = [
            (row, as_text(label).strip()) for row, labels in enumerate(cells) for label in labels
        ]
        found = [
            (row, label) for row, label in found if label.casefold() not in chunk.table.missing
        ]
        return [row for row, _ in found], [label for _, label in found]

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
            rows, labels = self._listed(chunk)
            owners, ids = np.array(rows, int), self._ids(0, labels, chunk)
            unseen = np.isin(np.arange(len(chunk)), owners[ids < 0])
            chunk.note(
                "unseen",
                self.columns[0],
                unseen,
                "has a label that training never saw, which is left out.",
            )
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
        """An empty cell says that no label applies, but NA does not."""
        unknown = [
            chunk.blanks(name) & np.array([bool(text) for text in chunk.texts(name)])
            for name in self.columns
        ]
        return np.asarray(np.any(unknown, 0))

    def meaning(self) -> Meaning:
        return Meaning(self.columns, self.entry.fitted[0].values, separator=self.entry.separator)
