"""Which rows of a training file with columns are held out, by the kind of split."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data import cache
from oarlock.data.encoders.base import Encoder, Role
from oarlock.data.encoders.numbers import times
from oarlock.data.spelling import value_key
from oarlock.data.splits import by_row, per_row
from oarlock.data.splits.by_group import GroupSplit
from oarlock.data.splits.copies import Copies, features_of_chunk
from oarlock.data.splits.folds import Folds, by_time
from oarlock.data.table import Chunk
from oarlock.proto import DataConfig

Chooser = Callable[[Chunk], by_row.Flags]
# Encoding follows fitting, and takes over its plan so as not to read the file for it again.
_last_plan: dict[str, by_row.Flags | None] = {}


def _stratifies(role: Role, split: str) -> bool:
    """Runs that are stored with `stratified` were split without the target of a built cost."""
    if split == "random" or (split == "stratified" and role.is_built_target):
        return False
    return role.is_target


class Holdout:
    """The split of one file. Each call of `chunks` reads its rows that have a target anew."""

    def __init__(
        self,
        data: DataConfig,
        seed: int,
        encoders: Sequence[Encoder],
        chunks: Callable[[], Iterator[Chunk]],
        files: Sequence[Path],
    ) -> None:
        self._data = data
        self._seed = seed
        self._inputs = [each.entry for each in encoders if not each.role.is_target]
        self._targets = [each for each in encoders if _stratifies(each.role, data.split)]
        self._chunks = chunks
        self._files = files

    def chooser(self) -> Chooser:
        """A function that is given each chunk in turn, and says which of its rows are held out."""
        data = self._data
        if data.split == "group":
            keys = map(self._groups, self._chunks())
            held = by_row.held_groups(data.validation, keys, self._rng())
            return lambda chunk: np.array([group in held for group in self._groups(chunk)])
        if data.split not in ("stratified", "random") and (flags := self._planned()) is not None:
            given = by_row.Given(flags)
            return lambda chunk: given.choose(len(chunk))
        stratified = by_row.Stratified(data.validation, self._rng())
        return lambda chunk: stratified.choose(*self._strata(chunk))

    def folds(self, count: int) -> Folds:
        """So many folds, which keep together and in order what this kind of split does."""
        if self._data.split != "time":
            return self._group_split().folds(count)
        if self._data.time_column:
            return by_time(self._times(), count)
        return by_time(np.arange(sum(map(len, self._chunks())), dtype=float), count)

    def _planned(self) -> by_row.Flags | None:
        """The held rows of a split that has to read the whole file first."""
        if not self._files:  # nothing tells one table in memory from another
            return self._plan()
        layers = [entry.layer for entry in self._inputs]
        key = repr([self._settings(), self._seed, layers, *cache.stamps(self._files)])
        with contextlib.suppress(KeyError):
            return _last_plan.pop(key)
        held = self._plan()
        _last_plan.clear()
        _last_plan[key] = held
        return held

    def _plan(self) -> by_row.Flags | None:
        return self._by_time() if self._data.split == "time" else self._group_split().choose()

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, 0])

    def _groups(self, chunk: Chunk) -> list[str]:
        return list(map(value_key, chunk.texts(self._data.group_column)))

    def _strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool]:
        """What to stratify the rows by, and whether that is their class."""
        strata = (each.strata(chunk) for each in self._targets)
        return next(filter(None, strata), (np.zeros(len(chunk)), False))

    def _by_time(self) -> by_row.Flags:
        data = self._data
        if not data.time_column:
            total = sum(map(len, self._chunks()))
            held = np.ones(total, bool)
            held[: total - by_row.held_count(data.validation, total)] = False
            return held
        moments = self._times()
        return moments >= by_row.first_held_time(data.validation, moments)

    def _times(self) -> npt.NDArray[np.float64]:
        moments = per_row.Growing(np.float64)
        for chunk in self._chunks():
            moments.append(times(chunk, self._data.time_column))
        return moments.array

    def _group_split(self) -> GroupSplit:
        """A split of whole groups that has been given all the rows."""
        data = self._data
        copies = Copies()
        split = GroupSplit(data.validation, self._rng(), copies)
        for chunk in self._chunks():
            copies.add(features_of_chunk(chunk, self._inputs), len(chunk))
            split.add_strata(*self._strata(chunk))
            if data.group_column:
                split.add_groups(self._groups(chunk), chunk.blanks(data.group_column))
            if data.split == "latest_groups":
                split.add_times(times(chunk, data.time_column))
        return split

    def _settings(self) -> bytes:
        """The data section without what fitting adds to it."""
        data = DataConfig()
        data.CopyFrom(self._data)
        data.ClearField("decimal")
        data.ClearField("date_order")
        for entry in data.columns:
            del entry.fitted[:], entry.recent_times[:]
            entry.ClearField("vocabulary")
        return data.SerializeToString(deterministic=True)
