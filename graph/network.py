"""The public face of a running model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from oarlock.errors import Error, listed, suggest
from oarlock.feed import Feed
from oarlock.graph.engine import Engine, Request
from oarlock.graph.node import Node
from oarlock.graph.parameters import Parameter
from oarlock.graph.plan import Plan
from oarlock.kernels.interface import Array
from oarlock.ragged import Ragged


class _UnknownParameterError(Error, KeyError):
    __str__ = Error.__str__  # KeyError's would put the message in quotes


class _ByName(dict[str, Parameter]):
    def __missing__(self, name: str) -> Parameter:
        raise _UnknownParameterError(f"there is no parameter {name!r}. {suggest(str(name), self)}")


class Network:
    """A model with its weights. `oarlock.load` makes one, and a Trainer has one."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._graph = engine, engine.graph
        self._training_passes = 0
        self._objective_data = self._graph.data_for(self._graph.objective)
        self._training_plan: Plan | None = None
        self._unfed: list[str] = []
        store = engine.store
        self._parameters = MappingProxyType(
            _ByName(
                (name, Parameter(name, store.values[name], store.grads[name], engine.set_values))
                for name in store.values
            )
        )

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return self._parameters

    def forward(
        self, feed: Feed, fetch: Iterable[str] | str | None = None, train: bool = False
    ) -> dict[str, Array | Ragged]:
        """Computes the layers in `fetch`, from the data layers that they depend on.

        The default is the model's outputs, with a cost's prediction in place of a cost whose label
        is not fed. `train=True` prepares for `backward`.
        """
        fed = set(feed) if isinstance(feed, Mapping) else set()
        names = self._default_fetch(fed) if fetch is None else self._checked(fetch)
        with self._engine.turn:
            self._unfed = [name for name in self._objective_data if train and name not in fed]
            self._training_passes += train
            self._engine.use_randomness_of(-self._training_passes)  # a trainer counts upwards
            plan = self._engine.forward(feed, Request(names, train and not self._unfed, train))
            self._training_plan = plan if train else None
            return {name: plan.result(name) for name in names}

    def backward(self) -> float:
        """Returns the objective, summed over the batch, and sets each `grad` to its gradient."""
        with self._engine.turn:
            plan = self._training_plan
            if not self._graph.objective:
                self._graph.require_objective()
            if plan is None or plan is not self._engine.last_plan:
                raise Error(
                    "backward() must follow forward(feed, train=True), on the same weights."
                )
            if self._unfed:
                raise Error(f"backward() needs the cost. Feed {listed(self._unfed)} to forward().")
            plan.backward(mean=False)
            return plan.cost(mean=False)

    def reset_state(self) -> None:
        """With training.prev_batch_state, makes the next batch start from zeros."""
        with self._engine.turn:
            self._engine.reset_state()

    def _checked(self, fetch: Iterable[str] | str) -> tuple[str, ...]:
        names = (fetch,) if isinstance(fetch, str) else tuple(fetch)
        for name in names:
            if name not in self._graph.values:
                hint = suggest(str(name), self._graph.values)
                raise Error(f"fetch has {name!r}, which is not a layer. {hint}")
        return names

    def _default_fetch(self, fed: set[str]) -> tuple[str, ...]:
        def stand_in(node: Node) -> str:
            choices = [node.name, *node.inputs] if node.is_cost else []
            return next(
                (c for c in choices if fed.issuperset(self._graph.data_for([c]))), node.name
            )

        return tuple(stand_in(self._graph.get_node(name)) for name in self._graph.outputs)
