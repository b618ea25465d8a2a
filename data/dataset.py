"""Samples, in memory or mapped from the cache: their parts, batches and shards."""

from __future__ import annotations

import copy
import functools
import itertools
import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.data import cache
from oarlock.system import memory_maps
from oarlock.system.ranks import ALONE, Ranks
from oarlock.values.feed import Selection
from oarlock.values.ragged import Ragged, rows_of

Column: TypeAlias = "npt.NDArray[Any] | Ragged"
Stored: TypeAlias = "npt.NDArray[Any] | Ragged | Lazy"
Indexes: TypeAlias = npt.NDArray[np.intp]

_BATCHES_SORTED_TOGETHER = 32  # more would make the batches the same in every pass
_BLOCK = 1 << 16  # samples that are worked on together, so that memory does not grow with the data
_BYTES_AHEAD = 1 << 20
_GROUPS_AHEAD = 2
_BYTES_TOGETHER = 1 << 18
_BYTES_DEFERRED = 1 << 17  # fewer are copied twice in less time than a kernel takes to launch


def _checksum(arrays: Iterable[npt.NDArray[Any]], checksum: int = 0) -> int:
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


class Lazy(ABC):
    """A column that is never needed whole."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def is_slow(self) -> bool:
        """Whether taking from it may have to wait for a disk or a decoder."""

    @abstractmethod
    def take(self, samples: Indexes) -> Column: ...

    @abstractmethod
    def fingerprint(self) -> int: ...


class StackedSequences(Lazy):
    """Sequences, as stacked rows and the end of each."""

    def __init__(
        self,
        values: npt.NDArray[Any],
        ends: npt.NDArray[Any],
        sublengths: npt.NDArray[Any] | None = None,
    ) -> None:
        self.values = values
        self._ends = ends
        self._sublengths = None  # as sequences of their own
        if sublengths is not None:
            subsequence_ends = np.searchsorted(sublengths.cumsum(), ends, "right")
            self._sublengths = StackedSequences(sublengths, subsequence_ends)

    def __len__(self) -> int:
        return len(self._ends)

    @property
    def is_slow(self) -> bool:
        return isinstance(self.values, np.memmap)

    @property
    def arrays(self) -> tuple[npt.NDArray[Any], ...]:
        return self.values, self._ends

    def lengths(self, samples: Indexes) -> Indexes:
        lengths: Indexes = self._ends[samples] - np.where(samples > 0, self._ends[samples - 1], 0)
        return lengths

    def take(self, samples: Indexes) -> Ragged:
        lengths = self.lengths(samples)
        shifts = np.repeat(self._ends[samples] - lengths.cumsum(), lengths)
        nesting = None if self._sublengths is None else self._sublengths.take(samples).values
        return Ragged(self.values[np.arange(len(shifts)) + shifts], lengths, nesting)

    def fingerprint(self) -> int:
        return _checksum([self.values, self._ends])


class Batch(dict[str, Column]):
    """A feed. For some targets, `metric_inputs` has what their metrics need to know besides."""

    metric_inputs: Mapping[str, Column] = MappingProxyType({})


class Dataset:
    """Encoded samples: a column for each data layer, all of one length.

    A column is an array, a Ragged, or a Lazy one that is read a batch at a time. `part` selects
    samples without copying them, and `batches` shuffles, batches and shards them. `metric_inputs`
    are further columns, by target, that only the metrics read.

    >>> dataset = Dataset({"x": np.arange(5)})
    >>> [batch["x"].tolist() for batch in dataset.batches(2)]
    [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self, columns: Mapping[str, Stored], metric_inputs: Mapping[str, Stored] | None = None
    ) -> None:
        self.columns = columns
        self.metric_inputs = _for_taking(metric_inputs or {})
        self._taken_from = _for_taking(columns)
        self._count = len(next(iter(columns.values())))
        self._samples: Indexes | None = None  # all of them
        stored = (*self._taken_from.values(), *self.metric_inputs.values())
        self._watches = memory_maps.watches_of(
            array
            for each in stored
            for array in (each.arrays if isinstance(each, StackedSequences) else [each])
        )

    def __len__(self) -> int:
        return self._count

    def samples(self) -> Indexes:
        """The indexes of its samples in the columns, in a new array."""
        samples = cache.indexes(self._count)
        for start in range(0, self._count, _BLOCK):
            own = samples[start : start + _BLOCK]
            own[...] = (
                np.arange(start, start + len(own))
                if self._samples is None
                else self._samples[start : start + _BLOCK]
            )
        return samples

    def part(self, codes: npt.NDArray[Any], wanted: int) -> Dataset:
        """The samples whose code is `wanted`. There is a code for each row of the columns."""
        starts = range(0, len(codes), _BLOCK)
        part = copy.copy(self)
        done = 0
        part._count = sum(int(np.count_nonzero(codes[i : i + _BLOCK] == wanted)) for i in starts)
        part._samples = cache.indexes(part._count)
        for start in starts:
            found = start + np.flatnonzero(codes[start : start + _BLOCK] == wanted)
            part._samples[done : done + len(found)] = found
            done += len(found)
        return part

    def with_columns(self, columns: Mapping[str, Stored]) -> Dataset:
        """The same samples, of other columns that have the same rows."""
        other = Dataset(columns, self.metric_inputs)
        other._count = self._count
        other._samples = self._samples
        return other

    def joined(self, other: Dataset) -> Dataset:
        """Its samples, and then those of another part of the same columns."""
        both = copy.copy(self)
        both._count = len(self) + len(other)
        both._samples = cache.indexes(both._count)
        np.concatenate([self.samples(), other.samples()], out=both._samples)
        return both

    def whole(self, sample: bool = False) -> Mapping[str, Column]:
        """One feed to check the data by. Only a `sample` of it can be had of lazy columns."""
        if sample:
            return self.batch(np.arange(min(len(self), 2)))
        return {
            name: column for name, column in self.columns.items() if not isinstance(column, Lazy)
        }

    def batch_count(self, size: int, fewest: int = 1) -> int:
        """How many batches `batches` gives."""
        return max(1, (len(self) + size - fewest) // size) if len(self) else 0

    def batches(
        self,
        size: int,
        rng: np.random.Generator | None = None,
        by_length: bool = False,
        fewest: int = 1,
        skip: int = 0,
        ranks: Ranks = ALONE,
        keep_places: bool = False,
        defer: bool = False,
    ) -> Iterator[Batch]:
        """Every sample once, shuffled if there is a generator.

        A last batch of less than `fewest` joins the one before. The first `skip` are left out.
        Each of several ranks gets its share of every batch: as many tokens as the others or, with
        `keep_places`, always the same places. With `defer`, wide rows of numbers are not copied,
        but given as a Selection that only an engine should read.
        """
        order = self.samples()
        count = self.batch_count(size, fewest)
        if rng is not None:
            rng.shuffle(order)
        numbers: Iterable[int] = range(count)
        sequences = next(
            (c for c in self._taken_from.values() if isinstance(c, StackedSequences)), None
        )
        if by_length and sequences is not None:
            for start in range(0, len(order), size * _BATCHES_SORTED_TOGETHER):
                pool = order[start : start + size * _BATCHES_SORTED_TOGETHER]
                with memory_maps.unchanged(self._watches):
                    pool[...] = pool[np.argsort(sequences.lengths(pool), kind="stable")]
            numbers = numbers if rng is None else rng.permutation(count)

        def share(samples: Indexes) -> Indexes:
            if keep_places or ranks.count == 1:
                return samples[shard_by_place(size, ranks.number, ranks.count)]
            return samples[shard_by_weight(self._work(samples), ranks)]

        batches = (
            self.batch(share(order[n * size : (n + 1) * size if n + 1 < count else None]), defer)
            for n in itertools.islice(numbers, skip, None)
        )
        is_slow = any(
            c.is_slow if isinstance(c, Lazy) else isinstance(c, np.memmap)
            for c in self._taken_from.values()
        )
        return _made_ahead(batches) if is_slow else _made_together(batches)

    def _work(self, samples: Indexes) -> Indexes:
        """The work of each sample: one more than the steps of its sequences."""
        sequences = (c for c in self._taken_from.values() if isinstance(c, StackedSequences))
        with memory_maps.unchanged(self._watches):
            return sum((column.lengths(samples) for column in sequences), np.ones_like(samples))

    def sequences(self, samples: Indexes) -> dict[str, Ragged]:
        """The given rows of the columns that hold sequences."""
        columns = self._taken_from.items()
        return {
            name: each.take(samples) for name, each in columns if isinstance(each, StackedSequences)
        }

    def batch(self, samples: Indexes, defer: bool = False) -> Batch:
        """The batch of the given rows of the columns."""

        def taken(column: npt.NDArray[Any] | Lazy, may_defer: bool) -> Any:
            if not isinstance(column, np.ndarray):
                return column.take(samples)
            if may_defer and _is_worth_deferring(column, len(samples)):
                return Selection(column, samples)
            return np.asarray(column).take(samples, 0)

        # A mapped file is only safe to read within its watch.
        defer = defer and not self._watches
        with memory_maps.unchanged(self._watches):
            batch = Batch({name: taken(each, defer) for name, each in self._taken_from.items()})
            inputs = self.metric_inputs.items()
            batch.metric_inputs = {name: taken(each, False) for name, each in inputs}
        return batch

    def fingerprint(self) -> int:
        """A checksum of the columns."""
        checksum = 0
        with memory_maps.unchanged(self._watches):
            for column in self.columns.values():
                if isinstance(column, Lazy):
                    column = np.array([column.fingerprint()])
                arrays = (column.values, column.lengths) if isinstance(column, Ragged) else [column]
                checksum = _checksum(arrays, checksum)
                if isinstance(column, Ragged) and column.sublengths is not None:
                    checksum = _checksum([column.sublengths], checksum)
        return checksum

    def selection_fingerprint(self) -> int:
        """A checksum of which rows it has, which changes with the split."""
        return _checksum([self.samples()])


def shard_by_weight(weights: Indexes, ranks: Ranks) -> slice:
    """A rank's run of a batch, within the weight of one sample of an even share."""
    doubled_middles = 2 * weights.cumsum() - weights
    owners = doubled_middles * ranks.count // (2 * weights.sum())
    return slice(*np.searchsorted(owners, [ranks.number, ranks.number + 1]).tolist())


def shard_by_place(batch_size: int, number: int, count: int) -> slice:
    """A rank's run of every batch, for state that is carried. The last rank takes any more."""
    stop = batch_size * (number + 1) // count
    return slice(batch_size * number // count, stop if number + 1 < count else None)


def _for_taking(columns: Mapping[str, Stored]) -> dict[str, npt.NDArray[Any] | Lazy]:
    return {
        n: StackedSequences(c.values, c.lengths.cumsum(), c.sublengths)
        if isinstance(c, Ragged)
        else c
        for n, c in columns.items()
    }


def _is_worth_deferring(column: npt.NDArray[Any], rows: int) -> bool:
    is_plain = type(column) is np.ndarray and column.flags.c_contiguous
    return is_plain and column.dtype == np.float32 and rows * column.strides[0] >= _BYTES_DEFERRED


def _group(batches: Iterator[Batch], most_bytes: int) -> list[Batch]:
    made = []
    size = 0
    for batch in batches:
        made.append(batch)
        copied = (each for each in batch.values() if not isinstance(each, Selection))
        size += _BYTES_AHEAD // 64 + sum(rows_of(column).nbytes for column in copied)
        if size >= most_bytes:
            break
    return made


def _made_together(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, made several at a time.

    After a step, the code that makes a batch is out of the CPU's cache, and is slow the first time.
    """
    while made := _group(batches, _BYTES_TOGETHER):
        yield from made


def _made_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, made on another thread while the kernels work on the one before.

    Small batches go together, since handing one over takes as long as making it.
    """
    group = functools.partial(_group, batches, _BYTES_AHEAD)
    with ThreadPoolExecutor(1) as pool:
        coming: deque[Future[list[Batch]]] = deque(pool.submit(group) for _ in range(_GROUPS_AHEAD))
        while made := coming.popleft().result():
            coming.append(pool.submit(group))
            yield from made
