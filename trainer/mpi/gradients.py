"""Adding up the ranks' gradients while the backward pass goes on."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np

from oarlock.kernels.types import Array, Step
from oarlock.runtime.engine import Engine
from oarlock.runtime.parameters import ParameterStore

BUCKET = 1 << 17  # values: enough that a message's latency is small beside its transfer


class GradientBucket(NamedTuple):
    """Neighbouring parameters, whose gradients travel as one array."""

    span: slice
    names: frozenset[str]


def buckets(store: ParameterStore, trained: frozenset[str]) -> Iterator[GradientBucket]:
    """The buckets from the last layer to the first, as the backward pass goes."""
    names: list[str] = []
    for name in [*reversed(store.spans), None]:
        if name is not None and store.settings[name].spec.is_statistic:
            continue  # its gradient is zero, and shorter than a message of its own
        joins = name in trained and name not in store.used_rows
        if names:
            span = slice(store.spans[names[-1]].start, store.spans[names[0]].stop)
            if not joins or span.stop - span.start >= BUCKET:
                yield GradientBucket(span, frozenset(names))
                names = []
        if name is not None and joins:
            names.append(name)


class GradientSums:
    """The all-reduce of an engine's gradients, which starts on each bucket once it is whole."""

    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._kernels = engine.kernels
        self._ranks = engine.ranks
        self._trained = frozenset(
            name
            for name in engine.graph.objective_parameters()
            if self._store.settings[name].learns
        )
        self._bucket_of = {
            name: bucket for bucket in buckets(self._store, self._trained) for name in bucket.names
        }
        self._spans: list[tuple[Array, Array]] = []  # each with its copy that is being summed
        self._tables: list[tuple[str, Array, Array]] = []  # each with its ids, and those rows
        engine.on_gradients = self._step_for

    def _step_for(self, whole: Set[str], latest: Sequence[str]) -> Step | None:
        """A step that sends the gradients that are now whole.

        A step breaks the run of compiled kernels, so small layers get none just to poll.
        """
        own = {each.span.start: each for each in map(self._bucket_of.get, latest) if each}
        spans = [bucket.span for bucket in own.values() if bucket.names <= whole]
        tables = [name for name in latest if name in self._trained & self._store.used_rows.keys()]
        is_large = sum(self._store.settings[name].size for name in latest) >= BUCKET // 16
        return functools.partial(self._send, spans, tables) if spans or tables or is_large else None

    def _send(self, spans: Sequence[slice], tables: Sequence[str]) -> None:
        for span in spans:
            gradients = self._store.flat_grads[span]
            self._spans.append((gradients, self._kernels.fetch(gradients)))
            self._ranks.start_sum(self._spans[-1][1])
        for name in tables:
            self._send_rows(name)
        self._ranks.advance_sums()

    def _send_rows(self, name: str) -> None:
        """Starts the sum of those rows of an embedding that some rank has used."""
        xp = self._kernels.xp
        fetch = self._kernels.fetch
        table = self._store.grads[name]
        marked = xp.flatnonzero(self._store.used_rows[name])
        # A rank with an empty share has cleared its rows, but not its marks.
        own = fetch(marked[table[marked].any(1)])
        ids = xp.asarray(np.unique(np.concatenate(self._ranks.exchange(own))))
        self._tables.append((name, ids, fetch(table[ids])))
        self._ranks.start_sum(self._tables[-1][2])

    def finish(self) -> None:
        """After a backward pass, leaves the whole batch's gradients on every rank."""
        self._ranks.finish_sums()
        if self._kernels.is_remote:
            for span, total in self._spans:
                self._kernels.put(span, total)
        for name, ids, rows in self._tables:
            self._store.grads[name][ids] = self._kernels.xp.asarray(rows)
            self._store.used_rows[name].fill(0)
            self._store.used_rows[name][ids] = 1
        self._spans = []
        self._tables = []
