"""The public face of a running model."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy.typing as npt

from oarlock.api.builder.values import Value
from oarlock.api.editing.editor import EditableGraph
from oarlock.api.parameter import Parameter
from oarlock.api.sublayers import Sublayer, outermost
from oarlock.errors import Error, listed, suggest
from oarlock.graph.graph import Graph
from oarlock.graph.predictions import predictions_before
from oarlock.kernels.types import Array
from oarlock.model.generation.generator import Generator
from oarlock.proto import ModelConfig, TrainerConfig
from oarlock.runtime.engine import Engine, Request, start
from oarlock.runtime.pending_backward import TrainingPass, TrainingPasses
from oarlock.values.feed import refuse_raw_tables
from oarlock.values.ragged import Ragged

Fetch: TypeAlias = "Iterable[str | Value] | str | Value | None"
NamedFeed: TypeAlias = Mapping[Any, "npt.ArrayLike | Ragged"]  # by names, or the builder's values


class _UnknownParameterError(Error, KeyError):
    __str__ = Error.__str__  # KeyError's would put the message in quotes


class _ByName(dict[str, Parameter]):
    def __missing__(self, name: str) -> Parameter:
        raise _UnknownParameterError(f"there is no parameter {name!r}. {suggest(str(name), self)}")


class Network:
    """A model with its weights, ready to run.

    `oarlock.load` and `nn.build` make one, and a Trainer has one. Threads may share it.

    Examples
    --------
    >>> import numpy as np
    >>> import oarlock
    >>> network = oarlock.load("lenet")
    >>> outputs = network.forward({"x": np.zeros((8, 1, 28, 28))})
    >>> outputs["out"].shape
    (8, 10)
    """

    def __init__(
        self,
        engine: Engine,
        config: TrainerConfig,
        names: Mapping[Value, str] | None = None,
        for_test: bool = False,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self._aliases = aliases or {}  # a Caffe net's blobs that no layer is named for
        self._engine = engine
        self._graph = engine.graph
        self._config = config
        self._names = names or {}
        self._for_test = for_test
        self._training_passes = TrainingPasses(engine)
        self._training_count = 0
        self._objective_data = self._graph.data_for(self._graph.objective)
        self._preprocessed = {entry.layer for entry in config.data.columns}
        self._default_fetches: dict[frozenset[str], dict[Any, str]] = {}  # by what is fed
        self._parameters = MappingProxyType(
            _ByName((name, Parameter(name, engine.store)) for name in engine.store.values)
        )

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        """Every Parameter, by its name."""
        return self._parameters

    def sublayers(self) -> list[Sublayer]:
        """Lists every layer and container, each container before what it holds.

        Returns
        -------
        list of Sublayer

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> [layer.name for layer in network.sublayers()][:3]
        ['x', 'conv1', 'pool1']
        """
        return [each for top in self._outermost for each in (top, *top.sublayers())]

    def apply(self, function: Callable[[Sublayer], object]) -> Network:
        """Calls a function on every layer and container, each container after what it holds.

        Parameters
        ----------
        function : callable
            Takes a Sublayer. Its result is ignored.

        Returns
        -------
        Network
            This network.

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> def fill_bias(layer):
        ...     if layer.bias:
        ...         layer.bias.set_value(0.5)
        >>> float(network.apply(fill_bias).parameters["_out.wbias"].value[0])
        0.5
        """
        for top in self._outermost:
            top.apply(function)
        return self

    @functools.cached_property
    def _outermost(self) -> list[Sublayer]:
        return outermost(self._graph, self._parameters)

    def clone(self, for_test: bool = False) -> Network:
        """Makes another network that shares these weights.

        Parameters
        ----------
        for_test : bool, default False
            Whether the clone stays in test mode for good, with no backward pass.

        Returns
        -------
        Network

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> clone = network.clone(for_test=True)
        >>> network.parameters["_out.wbias"].set_value(2)
        >>> float(clone.parameters["_out.wbias"].value[0])
        2.0
        """
        engine = start(self._config, self._graph, self._engine.kernels, self._engine)
        return Network(engine, self._config, self._names, for_test or self._for_test, self._aliases)

    def __deepcopy__(self, memo: object) -> Network:
        return self.get_graph().get_network()

    def get_config(self) -> ModelConfig:
        """Returns a copy of the ModelConfig, with every name and input written out.

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> network.get_config().layers[1].type
        'exconv'
        """
        return copy.deepcopy(self._graph.config)

    def get_graph(self) -> EditableGraph[Network]:
        """Returns a copy of the graph and the weights, to edit. This network stays as it is.

        Returns
        -------
        EditableGraph

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("lenet")
        >>> network.get_graph().get_node("out").get_shape()
        (10,)
        """
        kernels = self._engine.kernels
        names = self._names

        def edited(config: TrainerConfig, graph: Graph, weights: Mapping[str, Array]) -> Network:
            return Network(start(config, graph, kernels, weights), config, names)

        return EditableGraph(self._config, self._graph, self._weights(), edited)

    def _weights(self) -> dict[str, Array]:
        with self._engine.lock:
            return {name: each.numpy() for name, each in self._parameters.items()}

    def forward(self, feed: NamedFeed, fetch: Fetch = None, train: bool = False) -> dict[Any, Any]:
        """Runs a forward pass on one batch.

        Parameters
        ----------
        feed : mapping
            An array or a Ragged for each data layer that the fetched layers depend on, by its name
            or its Value. Rows come first, and images are [N, C, H, W].
        fetch : str, Value or a list of them, optional
            The layers to compute. By default, the model's outputs, with a cost's prediction in
            place of a cost whose label is not fed.
        train : bool, default False
            Whether to run in training mode, which `backward` can follow.

        Returns
        -------
        dict
            A new array, or a Ragged, under each key of `fetch`.

        Examples
        --------
        >>> from oarlock import nn
        >>> y = nn.fc(nn.data("x", size=2), size=1, weight=nn.Constant(3), name="y")
        >>> nn.build(y).forward({"x": [[1, 2]]})["y"].tolist()
        [[9.0]]
        """
        feed = self._by_name(feed)
        train = train and not self._for_test
        fed = frozenset(feed if isinstance(feed, dict) else ())
        wanted = self._default_fetch(fed) if fetch is None else self._wanted(fetch)
        names = tuple(wanted.values())
        unfed = [name for name in self._objective_data if name not in fed] if train else []
        with self._engine.lock:
            engine = self._training_passes.free_engine()
            if train:
                self._training_count += 1
            engine.use_randomness_of(-self._training_count)  # a trainer counts upwards
            plan = engine.forward(feed, Request(names, train and not unfed, train))
            if train:
                self._training_passes.add(TrainingPass(engine, plan, unfed, engine.store.revision))
            return {key: plan.result(name) for key, name in wanted.items()}

    def backward(self) -> float:
        """Sets each parameter's `grad`. It must follow `forward(feed, train=True)`.

        Returns
        -------
        float
            The objective, summed over the batch. The gradients are those of this sum.

        Examples
        --------
        >>> from oarlock import nn
        >>> y = nn.fc(nn.data("x", size=2), size=1, weight=nn.Constant(3), name="y")
        >>> network = nn.build(nn.square_error(y, nn.data("target")))
        >>> _ = network.forward({"x": [[1, 2]], "target": [[7]]}, train=True)
        >>> network.backward()
        4.0
        >>> network.parameters["_y.w0"].grad.tolist()
        [[4.0], [8.0]]
        """
        with self._engine.lock:
            forward = self._training_passes.waiting()
            if not self._graph.objective:
                self._graph.require_objective()
            if self._for_test:
                raise Error("a clone for testing has no backward pass. Use the network itself.")
            if forward is None or not forward.is_current:
                raise Error(
                    "backward() must follow forward(feed, train=True), on the same weights."
                )
            if forward.unfed:
                unfed = listed(forward.unfed)
                raise Error(f"backward() needs the cost. Feed {unfed} to forward().")
            forward.is_differentiated = True
            forward.plan.backward(mean=False)
            return forward.plan.cost(mean=False)

    def generate(self, feed: NamedFeed, **options: Any) -> list[list[tuple[Array, float]]]:
        """Generates ids, with a model that has `generation` or is a language model.

        Parameters
        ----------
        feed : mapping
            What the model reads besides the ids that it chooses. If it reads nothing else, the ids
            to continue, for its data layer.
        **options
            max_length, beam_size, num_results, temperature, top_k, top_p or seed, in place of the
            config's.

        Returns
        -------
        list of list of (ids, score)
            For each input its results, best first. The ids include any that ended them, and the
            score is the sum of the logarithms of their probabilities.

        Examples
        --------
        >>> import oarlock
        >>> network = oarlock.load("char_lm")
        >>> ((ids, score),), = network.generate({"characters": [[5, 1]]}, max_length=4)
        >>> len(ids)
        4
        """
        known = ("max_length", "beam_size", "num_results", "temperature", "top_k", "top_p", "seed")
        for key in options.keys() - known:
            raise Error(f"generate takes no {key!r}. {suggest(key, known)}")
        search = self._generator.search(**options)
        found = self._generator.from_feed(self._engine, self._by_name(feed), search)
        return [list(results) for results in found]

    @functools.cached_property
    def _generator(self) -> Generator:
        return Generator(self._config, self._graph)

    def reset_state(self) -> None:
        """Forgets the state that training.prev_batch_state carries: the next batch starts at 0."""
        with self._engine.lock:
            self._engine.reset_state()

    def _name(self, key: object) -> Any:
        if not isinstance(key, Value):
            return key
        if (name := self._names.get(Value(key._call))) is None:
            raise Error(f"{key!r} is not in this network. Give it to nn.build as an output.")
        return key._named(name)

    def _by_name(self, feed: NamedFeed) -> NamedFeed:
        if not isinstance(feed, (dict, Mapping)):  # a dict is much the quicker to tell
            return feed  # the engine says what a feed is
        named = {self._name(key): value for key, value in feed.items()}
        refuse_raw_tables(named, self._preprocessed)
        return named

    def _wanted(self, fetch: Iterable[str | Value] | str | Value) -> dict[Any, str]:
        """The name of each value, under the key that its result gets."""
        wanted = {}
        for key in [fetch] if isinstance(fetch, (str, Value)) else fetch:
            name = self._name(key)
            name = wanted[key] = self._aliases.get(name, name)
            if name not in self._graph.values:
                hint = suggest(str(name), self._graph.fetchable)
                raise Error(f"fetch has {name!r}, which is not a layer. {hint}")
        return wanted

    def _default_fetch(self, fed: frozenset[str]) -> dict[Any, str]:
        """The same for the outputs, with a prediction in place of a cost that lacks its label."""
        if (known := self._default_fetches.get(fed)) is not None:
            return known
        graph = self._graph
        names = []
        for name in graph.outputs:
            if name in graph.costly and not fed.issuperset(graph.data_for([name])):
                names += predictions_before(graph, [name], fed)
            else:
                names.append(name)
        wanted = {name: name for name in names}
        if fed <= graph.data.keys():  # any other feed is refused
            self._default_fetches[fed] = wanted
        return wanted
