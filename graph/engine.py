"""Runs a graph on one back end. It keeps the parameters, and a plan for each kind of call."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError, suggest
from oarlock.feed import Feed, checked_rows, holds_pixels
from oarlock.graph.buffers import Buffers
from oarlock.graph.graph import Graph
from oarlock.graph.lowering import lower
from oarlock.graph.parameters import ParameterStore
from oarlock.graph.plan import Plan
from oarlock.kernels.interface import Array, Kernels
from oarlock.spec import Spec

_MOST_PLANS = 8


class Request(NamedTuple):
    """What a forward pass is to compute."""

    fetch: tuple[str, ...] = ()
    objective: bool = False
    train: bool = False


class Engine:
    def __init__(
        self, graph: Graph, kernels: Kernels, seed: int, weights: Mapping[str, Array] | None = None
    ) -> None:
        self.graph, self.kernels = graph, kernels
        self.store = ParameterStore(graph.parameters, kernels)
        self.store.initialise(seed, weights or {})
        # Plans share their buffers, so hold this from a forward pass until its results are read.
        self.turn = threading.Lock()
        self.last_plan: Plan | None = None  # the one whose results the buffers hold
        self._needs: dict[Request, dict[str, Spec]] = {}
        self._plans: dict[tuple[Request, tuple[int, ...]], Plan] = {}
        self._buffers = Buffers(kernels)

    def forward(self, feed: Feed, request: Request) -> Plan:
        self.last_plan = None
        arrays = self._checked(feed, request)
        plan = self._plan(request, arrays)
        for name, rows in arrays.items():
            buffer = plan.inputs[name]
            if holds_pixels(self.graph.data[name], rows):
                np.divide(rows, 255, out=buffer.reshape(rows.shape), dtype=buffer.dtype)
            else:
                np.copyto(buffer.reshape(rows.shape), rows, casting="unsafe")
        plan.forward()
        self.last_plan = plan
        return plan

    def set_values(self, arrays: Mapping[str, npt.ArrayLike]) -> None:
        with self.turn:
            self.store.assign(arrays)
            self.last_plan = None  # a backward pass would mix the old values with the new

    def _targets(self, request: Request) -> list[str]:
        return [*request.fetch, *(self.graph.objective if request.objective else ())]

    def _checked(self, feed: Feed, request: Request) -> dict[str, Array]:
        if not isinstance(feed, Mapping):
            example = next(iter(self.graph.data))
            raise DataError(f"a feed maps data layers to arrays, as in {{{example!r}: array}}.")
        for name in feed:
            if name not in self.graph.data:
                hint = suggest(str(name), self.graph.data)
                raise DataError(f"the feed has {name!r}, which is not a data layer. {hint}")
        if request not in self._needs:
            self._needs[request] = self.graph.data_for(self._targets(request))
        arrays = {}
        for name, spec in self._needs[request].items():
            if name not in feed:
                raise DataError(f"the feed has nothing for the data layer {name!r}. Add an array.")
            arrays[name] = checked_rows(name, spec, feed[name])
        return arrays

    def _plan(self, request: Request, arrays: dict[str, Array]) -> Plan:
        counts = tuple(map(len, arrays.values()))
        plan = self._plans.pop((request, counts), None)
        if plan is None:
            if self._buffers.is_wasteful:
                self._buffers = Buffers(self.kernels)
                self._plans.clear()
            if len(self._plans) == _MOST_PLANS:
                del self._plans[next(iter(self._plans))]
            targets = self._targets(request)
            plan = Plan(
                lower(self.graph, targets),
                dict(zip(arrays, counts, strict=True)),
                targets,
                self.graph.objective if request.objective else {},
                request.train,
                self.kernels,
                self.store,
                self._buffers,
            )
        self._plans[request, counts] = plan  # now the most recently used
        return plan
