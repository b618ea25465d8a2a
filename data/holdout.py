"""Which rows of a training file with columns are held out, by the kind of split."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data import cache, per_row, splits
from oarlock.data.cells.names import value_key
from oarlock.data.copies import Copies, features_of_chunk
from oarlock.data.encoders.base import Encoder
from oarlock.data.encoders.numbers import times
from oarlock.data.group_splits import GroupSplit
from oarlock.data.table import Chunk
from oarlock.proto import DataConfig

Chooser = Callable[[Chunk], splits.Flags]


class Holdout:
    """The split of one file. Each call of `chunks` reads its rows that have a target anew."""

    def __init__(
        self,
        data: DataConfig,
        seed: int,
        encoders: Sequence[Encoder],
        chunks: Callable[[], Iterator[Chunk]],
    ) -> None:
        self._data = data
        self._seed = seed
        self._inputs = [each.entry for each in encoders if not each.role.is_target]
        self._targets = [each for each in encoders if each.role.is_target]
        self._chunks = chunks

    def chooser(self) -> Chooser:
        """A function that is given each chunk in turn, and says which of its rows are held out."""
        data = self._data
        if not data.validation:
            return lambda chunk: np.zeros(len(chunk), bool)
        if data.split == "time":
            return self._by_time()
        if data.split == "group":
            keys = map(self._groups, self._chunks())
            held = splits.held_groups(data.validation, keys, self._rng())
            return lambda chunk: np.array([group in held for group in self._groups(chunk)])
        if data.split in ("stratified_group", "latest_groups"):
            flags = self._remembered_whole_groups()
            if len(flags):
                given = splits.Given(flags)
                return lambda chunk: given.choose(len(chunk))
        stratified = splits.Stratified(data.validation, self._rng())
        return lambda chunk: stratified.choose(*self._strata(chunk))

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, 0])

    def _groups(self, chunk: Chunk) -> list[str]:
        return list(map(value_key, chunk.texts(self._data.group_column)))

    def _strata(self, chunk: Chunk) -> tuple[npt.NDArray[Any], bool]:
        """What to stratify the rows by, and whether that is their class."""
        strata = (each.strata(chunk) for each in self._targets if self._data.split != "random")
        return next(filter(None, strata), (np.zeros(len(chunk)), False))

    def _by_time(self) -> Chooser:
        data = self._data
        if not data.time_column:
            last = splits.Last(data.validation, sum(map(len, self._chunks())))
            return lambda chunk: last.choose(len(chunk))
        moments = per_row.Growing(np.float64)
        for chunk in self._chunks():
            moments.append(times(chunk, data.time_column))
        first = splits.first_held_time(data.validation, moments.array)
        return lambda chunk: times(chunk, data.time_column) >= first

    def _whole_groups(self) -> splits.Flags:
        """The rows that a split of whole groups holds out. Empty if none need to stay together."""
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
        held = split.choose()
        return np.zeros(0, bool) if held is None else held

    def _remembered_whole_groups(self) -> splits.Flags:
        """Fitting and encoding both need them, and a large file is to be read for them once."""
        first = next(self._chunks(), None)
        files = first.table.files if first else ()
        if sum(file.stat().st_size for file in files) <= cache.LARGEST_IN_MEMORY // 8:
            return self._whole_groups()
        layers = [entry.layer for entry in self._inputs]
        recipe = [self._settings(), self._seed, layers, *cache.stamps(files)]
        entry = cache.Entry(("split", files[0].resolve()), recipe)
        if remembered := entry.recall():
            return np.unpackbits(np.frombuffer(remembered[1:], np.uint8)).view(bool)
        held = self._whole_groups()
        entry.remember(b"+" + np.packbits(held).tobytes())  # never empty, which means forgotten
        return held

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
