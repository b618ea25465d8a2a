"""The Engine, which runs a graph on one back end."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.graph.lowering import lower
from oarlock.graph.operation import Operation
from oarlock.kernels.reference import Kernels
from oarlock.kernels.spare_rows import NeedsExactRows
from oarlock.kernels.types import Array
from oarlock.proto import TrainerConfig
from oarlock.runtime.buffers import Buffers
from oarlock.runtime.capacity import capacity_key, exact_key
from oarlock.runtime.fixed_weights import FixedStore, FixedWeights
from oarlock.runtime.forward import OnGradients, Resources
from oarlock.runtime.locks import NetworkLock
from oarlock.runtime.parameters import ParameterStore
from oarlock.runtime.plan import Plan
from oarlock.runtime.scan import runnable
from oarlock.runtime.state import CarriedState
from oarlock.system.blas import blas_within
from oarlock.system.ranks import ALONE, Ranks
from oarlock.values.feed import Fed, Feed, checked, require_names
from oarlock.values.spec import Rows, Spec

MOST_PLANS = 8  # for exact shapes
MOST_CAPACITY_PLANS = 96  # two inputs with lengths of their own make many pairs of capacities
Weights: TypeAlias = "Mapping[str, Array] | Engine | None"


class Request(NamedTuple):
    """What a forward pass is to compute."""

    fetch: tuple[str, ...] = ()
    objective: bool = False
    train: bool = False


class _Route(NamedTuple):
    """What a request needs, whatever the batch."""

    targets: list[str]
    data: dict[str, Spec]
    operations: list[Operation]
    batch_wide: list[Operation]  # those that cannot work on one row, as batch norm


class Engine:
    """A graph with its parameters on one back end, and a cached plan for each kind of call."""

    def __init__(
        self,
        graph: Graph,
        kernels: Kernels,
        seed: int,
        weights: Weights = None,
        carry_state: bool = False,
        ranks: Ranks = ALONE,
    ) -> None:
        """Starts from `weights`, or shares those of another engine. Missing ones are drawn.

        With several ranks, each is fed its own share of every batch.
        """
        self.graph = graph
        self.kernels = kernels
        self._seed = seed
        self.ranks = ranks
        self.on_gradients: OnGradients | None = None
        if isinstance(weights, Engine):
            self.store: ParameterStore = weights.store
        elif isinstance(weights, FixedWeights):
            self.store = FixedStore(graph.parameters, kernels, weights)
        else:
            graph.require_memory(kernels.dtype.itemsize, copies=0 if kernels.is_remote else 1)
            self.store = ParameterStore(graph.parameters, kernels)
            with blas_within(kernels.blas_threads):  # orthogonal weights come from LAPACK
                self.store.initialise(seed, weights or {})
        # Plans share their buffers, so hold this from a forward pass until its results are read.
        self.lock: NetworkLock = self.store.lock
        self.last_plan: Plan | None = None  # the one whose results the buffers hold
        self.random_key = kernels.zeros(3, np.int32)
        self.carried = CarriedState(kernels) if carry_state else None
        self._routes: dict[Request, _Route] = {}
        self._plans: dict[Hashable, Plan] = {}  # the most recently used last
        self._capacity_plans: dict[Hashable, Plan] = {}
        self._refused_capacities: set[Hashable] = set()
        self._buffers = Buffers(kernels)
        self._carried_moves = 0  # as the plans know them
        self._random_step: int | None = None
        self.use_randomness_of(0)

    def spare(self) -> Engine:
        """Another engine with the same weights and carried state, and buffers of its own."""
        other = Engine(self.graph, self.kernels, self._seed, self, ranks=self.ranks)
        other.carried = self.carried
        return other

    def use_randomness_of(self, step: int) -> None:
        """Sets the random key from the seed and the step alone, so a run can resume anywhere."""
        if step != self._random_step:
            digest = hashlib.blake2b(f"{self._seed} {step}".encode(), digest_size=8).digest()
            self.kernels.put(self.random_key[:2], np.frombuffer(digest, "<i4"))
            self._random_step = step

    def reset_state(self) -> None:
        if self.carried:
            self.carried.reset()

    def forward(
        self, feed: Feed, request: Request, adjust: Callable[[Plan], None] | None = None
    ) -> Plan:
        """Runs a forward pass, and returns the plan that holds its results.

        `adjust` may first change the plan's copy of the feed, as augmentation does.
        """
        self.last_plan = None
        route = self._route(request)
        arrays = self._checked(feed, route)
        plan = self._plan(request, route, {name: fed.rows for name, fed in arrays.items()})
        plan.share.meet()
        self._refuse_lone_rows(plan, route.batch_wide)
        for name, fed in arrays.items():
            plan.fill(name, route.data[name], fed)
        if adjust:
            adjust(plan)
        plan.forward()
        self.last_plan = plan
        return plan

    def set_values(self, arrays: Mapping[str, npt.ArrayLike]) -> None:
        self.store.assign(arrays)

    def _route(self, request: Request) -> _Route:
        if request not in self._routes:
            if request.train:
                self.store.require_changeable()
            targets = [*request.fetch, *(self.graph.objective if request.objective else ())]
            operations = lower(self.graph, targets, request.train, self.kernels.fuses_images)
            operations = runnable(operations)
            batch_wide = [op for op in operations if op.layer.needs_two_rows(request.train)]
            self._routes[request] = _Route(
                targets, self.graph.data_for(targets), operations, batch_wide
            )
        return self._routes[request]

    def _checked(self, feed: Feed, route: _Route) -> dict[str, Fed]:
        require_names(feed, route.data, self.graph.data)
        is_share = self.ranks.count > 1
        return {
            name: checked(name, spec, feed[name], is_share) for name, spec in route.data.items()
        }

    def _refuse_lone_rows(self, plan: Plan, batch_wide: list[Operation]) -> None:
        for op in batch_wide:
            if plan.share.whole(op.output).rows == 1:
                node = self.graph.get_node(op.owner)
                raise DataError(str(self.graph.lone_row_error(node, "Feed 2 rows or more.")))

    def _plan(self, request: Request, route: _Route, fed: dict[str, Rows]) -> Plan:
        """A plan for the batch's capacity or, failing that, for its exact lengths.

        Which one follows from the batch alone, so no result depends on the batches before.
        """
        self._drop_outdated_plans()
        capacity = capacity_key(fed) if self.kernels.takes_spare_rows else None
        if capacity and (request, capacity) not in self._refused_capacities:
            try:
                plan = self._cached(capacity, request, route, fed, at_capacity=True)
            except NeedsExactRows:
                self._refused_capacities.add((request, capacity))
            else:
                plan.bind(fed)
                return plan
        return self._cached(exact_key(fed), request, route, fed, at_capacity=False)

    def _cached(
        self,
        shapes: Hashable,
        request: Request,
        route: _Route,
        fed: dict[str, Rows],
        at_capacity: bool,
    ) -> Plan:
        plans = self._capacity_plans if at_capacity else self._plans
        key = (request, shapes)
        plan = plans.pop(key, None)
        if plan is None:
            plan = self._record(request, route, fed, at_capacity)
            if self._buffers.is_wasteful:
                del plan  # so that the old blocks are freed before the new ones are made
                self._drop_plans()
                self._buffers = Buffers(self.kernels)
                plan = self._record(request, route, fed, at_capacity)
            self._drop_outdated_plans()
            if len(plans) == (MOST_CAPACITY_PLANS if at_capacity else MOST_PLANS):
                del plans[next(iter(plans))]
        plans[key] = plan
        return plan

    def _record(
        self, request: Request, route: _Route, fed: dict[str, Rows], at_capacity: bool
    ) -> Plan:
        objective = self.graph.objective if request.objective else {}
        shared = Resources(
            self.kernels,
            self.store,
            self._buffers,
            self.random_key,
            self.carried,
            self.ranks,
            self.on_gradients,
        )
        self._buffers.start_plan()
        work = route.operations, fed, route.targets, objective
        return Plan(*work, request.train, shared, self.store, at_capacity)

    def _drop_outdated_plans(self) -> None:
        if self.carried and self.carried.moves != self._carried_moves:
            self._carried_moves = self.carried.moves
            self._drop_plans()

    def _drop_plans(self) -> None:
        self._plans.clear()
        self._capacity_plans.clear()


def start(
    config: TrainerConfig, graph: Graph, kernels: Kernels, weights: Weights, ranks: Ranks = ALONE
) -> Engine:
    """An engine with the seed and the carried state that the config's training section asks for."""
    training = config.training
    return Engine(graph, kernels, training.seed, weights, training.prev_batch_state, ranks)
