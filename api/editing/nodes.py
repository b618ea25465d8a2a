"""The nodes of a graph that is being edited, and the state that keeps them up to date."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from oarlock.api.editing.new_layers import config_and_initializers, flattened
from oarlock.api.editing.transaction import DraftLayer, GraphDraft
from oarlock.errors import ConfigError, suggest
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.graph.wiring import with_inputs
from oarlock.kernels.types import Array
from oarlock.proto import LayerConfig, ParameterConfig
from oarlock.proto.layer_names import Names, stem_of

NodeLike: TypeAlias = "EditableNode | str"


class EditableNode:
    """A layer of an EditableGraph. It is in the graph, new or erased; the last two can be inserted.

    Examples
    --------
    >>> import oarlock
    >>> graph = oarlock.load("lenet").get_graph()
    >>> node = graph.get_node("pool1")
    >>> node.get_name(), node.get_type(), node.get_shape()
    ('pool1', 'pool', (6, 14, 14))
    >>> node.get_args(), node.get_targets()
    (['conv1'], ['pool1'])
    >>> node.get_inputs(), node.get_users()
    ([EditableNode('conv1', type='exconv')], [EditableNode('conv2', type='exconv')])
    """

    def __init__(
        self,
        state: EditState,
        config: LayerConfig,
        initializers: Mapping[str, object] | None = None,
    ) -> None:
        self._state = state
        self._name = config.name
        self._initializers = initializers or {}
        self._outside: LayerConfig | None = config  # None while it is in the graph
        self._is_erased = False
        self._entries: list[ParameterConfig] = []  # its parameters' settings, while it is erased

    def get_name(self) -> str:
        """Returns the layer's name."""
        return self._name

    def get_type(self) -> str:
        """Returns the layer's type, as its config spells it."""
        return self.get_config().type

    def get_config(self) -> LayerConfig:
        """Returns a copy of its LayerConfig."""
        return copy.deepcopy(self._outside or self._state.config_of(self._name))

    def get_shape(self) -> tuple[int, ...]:
        """Returns the shape of one row of its output."""
        spec = self._state.built(self).spec
        return spec.grid if spec.ids else spec.shape

    def get_args(self) -> list[str]:
        """Lists the names of the values that it reads."""
        return list(filter(None, DraftLayer(self.get_config()).inputs))

    def get_targets(self) -> list[str]:
        """Lists the names of the values that it makes: its own, and then any extra ones."""
        return [self._name] if self._outside else list(self._state.built(self).values)

    def get_inputs(self) -> list[EditableNode]:
        """Lists the nodes that it reads."""
        known = self._state.nodes
        return [known[name] for name in map(layer_of, self.get_args()) if name in known]

    def get_users(self) -> list[EditableNode]:
        """Lists the nodes that read it."""
        return self._state.users_of(self)

    def set_arg(self, index: int, name: str) -> None:
        """Points an input at a value.

        Parameters
        ----------
        index : int
            Which input, counting from 0.
        name : str
            The value's name. If its node is not inserted yet, the change waits until it is.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.get_node("out").set_arg(0, "fc1")
        >>> graph.get_node("fc2").get_users()
        []
        """
        count = len(self.get_args())
        if not isinstance(name, str):
            raise ConfigError("set_arg takes the name of a value. For a node, use set_arg_by_node.")
        limit = count + 1 if self._outside else count  # a new node can be given one more
        if not 0 <= index < limit:
            raise ConfigError(
                f"layer {self._name!r} has no input {index}. It has {count}, counting from 0."
            )
        self._state.set_arg(self, index, name)

    def set_arg_by_node(self, index: int, node: EditableNode | str, output: int = 0) -> None:
        """Points an input at an output of a node.

        Parameters
        ----------
        index : int
            Which input, counting from 0.
        node : EditableNode or str
            A node of this graph, or its name.
        output : int, default 0
            Which of that node's `get_targets()`.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> out = graph.get_node("out")
        >>> out.set_arg_by_node(0, graph.get_node("fc1"))
        >>> out.get_args()
        ['fc1']
        """
        targets = self._state.node(node).get_targets()
        if not 0 <= output < len(targets):
            raise ConfigError(f"layer {targets[0]!r} has no target {output}. It has {targets}.")
        self.set_arg(index, targets[output])

    def _leave(self, graph: Graph, node: Node, entries: Mapping[str, ParameterConfig]) -> None:
        """Marks it as erased. A single input is left open, for wherever it is inserted next."""
        written = graph.config.layers[node.index]
        self._outside = with_inputs(written, [""] if len(node.inputs) == 1 else [])
        self._entries = [entries[s.name] for s in node.layer.parameters if s.name in entries]
        self._is_erased = True

    def __repr__(self) -> str:
        return f"EditableNode({self._name!r}, type={self.get_type()!r})"


class Position(NamedTuple):
    """A place in a graph: before a node or after it."""

    node: EditableNode
    is_after: bool


class EditState:
    """A graph under edit, with its nodes, its weights and the inputs that wait for a node.

    EditableGraph and its nodes are both views of one of these.
    """

    def __init__(self, graph: Graph, weights: Mapping[str, Array]) -> None:
        self.graph = graph
        self.names = Names(())
        self.nodes = {node.name: EditableNode(self, node.config) for node in graph.nodes()}
        self.promised: set[str] = set()  # names that inputs may point at ahead of their nodes
        self._waiting: dict[tuple[str, int], str] = {}  # such inputs, by user and position
        self._original = graph
        self._weights = weights
        for name, node in self.nodes.items():
            node._outside = None
            self.names.fresh(name)

    def kept_weights(self) -> dict[str, Array]:
        """The original weights that still fit their parameters."""

        def is_kept(name: str) -> bool:
            old = self._original.parameters[name]
            new = self.graph.parameters.get(name)
            if new is None or new.spec.shape != old.spec.shape:
                return False
            # A default name may have passed to a layer in which it means something else.
            owners = self._original.get_node(old.layer), self.graph.get_node(new.layer)
            kinds = {node.layer.type_names[0].removesuffix("_decoding") for node in owners}
            return len(kinds) == 1 or old.is_shared or not name.startswith(f"_{new.layer}.")

        return {name: value for name, value in self._weights.items() if is_kept(name)}

    def forget(self, names: Iterable[str]) -> None:
        """Makes these parameters start afresh."""
        stale = set(names)
        self._weights = {name: each for name, each in self._weights.items() if name not in stale}

    def complete(self) -> Graph:
        """The graph, once no input waits for a node."""
        for (user, position), value in self._waiting.items():
            raise ConfigError(
                f"input {position} of {user!r} is pointed at {value!r}, which is not inserted. "
                "Insert it, or point the input elsewhere."
            )
        return self.graph

    def node(self, given: NodeLike) -> EditableNode:
        """The node that a user means, in the graph or not."""
        if isinstance(given, EditableNode) and given._state is self:
            return given
        if not isinstance(given, str):
            raise ConfigError(f"{given!r} is not a node of this graph. Use get_node, or its name.")
        if given not in self.nodes:
            names = (node.name for node in self.graph.nodes())
            raise ConfigError(f"there is no layer {given!r}. {suggest(given, names)}")
        return self.nodes[given]

    def present(self, given: NodeLike) -> EditableNode:
        """The node that a user means, which must be in the graph."""
        node = self.node(given)
        if node._outside:
            raise ConfigError(f"{node._name!r} is not in the graph: it is erased, or not inserted.")
        return node

    def built(self, node: EditableNode) -> Node:
        return self.graph.get_node(self.present(node)._name)

    def config_of(self, name: str) -> LayerConfig:
        """A layer's config, with the inputs that are waiting."""
        config = copy.deepcopy(self.graph.config.layers[self.graph.get_node(name).index])
        for (user, position), value in self._waiting.items():
            if user == name:
                config.inputs[position].input_layer_name = value
        return config

    def users_of(self, source: EditableNode) -> list[EditableNode]:
        def sources(node: Node) -> Iterator[str]:
            inputs = enumerate(node.inputs)
            return (layer_of(self._waiting.get((node.name, i), name)) for i, name in inputs)

        if self.nodes.get(source._name) is not source:
            return []
        if not self._waiting:
            return [self.nodes[name] for name in self.graph.users.get(source._name, ())]
        return [self.nodes[n.name] for n in self.graph.nodes() if source._name in sources(n)]

    def new_nodes(self, layers: object, old: Node | None = None) -> list[EditableNode]:
        """A node for each layer. `old` is the node that they replace, whose name one may take."""
        added: list[EditableNode] = []
        taken: set[str] = set()
        for layer in flattened(layers):
            added.append(self.new_node(layer, old=old, taken=taken))
            taken.add(added[-1]._name)
        if not added or len(taken) < len(added):
            raise ConfigError("give one or more layers, and no node twice.")
        return added

    def new_node(
        self,
        layer: object,
        inputs: Sequence[NodeLike] = (),
        name: str | None = None,
        old: Node | None = None,
        taken: Collection[str] = (),
    ) -> EditableNode:
        """A node to insert, under the name that is asked for if that is free."""
        if isinstance(layer, EditableNode):
            holder = self.nodes.get(self.node(layer)._name, layer)
            if not holder._outside and (holder is layer or not old or old.name != holder._name):
                raise ConfigError(f"{layer._name!r} is in the graph already.")
            return layer
        config, initializers = config_and_initializers(layer)
        inputs = [inputs] if isinstance(inputs, str | EditableNode) else inputs
        config = with_inputs(
            config, [i if isinstance(i, str) else self.node(i)._name for i in inputs]
        )
        is_same_type = old is not None and old.config.type == config.type
        # The data section and the feeds go by a data layer's name.
        inherited = old.name if old and is_same_type and old.is_data else ""
        wanted = name or config.name or inherited
        owner = self.nodes.get(wanted)
        is_free = not owner or owner._is_erased or (old is not None and wanted == old.name)
        claimed = self.names.claim(wanted, stem_of(config))
        config.name = wanted if wanted and is_free and wanted not in taken else claimed
        if old and is_same_type and config.name == old.name and not initializers:
            config.parameter_prefix = config.parameter_prefix or old.config.parameter_prefix
        elif config.name in self.graph.parameter_prefixes:
            config.parameter_prefix = config.parameter_prefix or self.names.fresh(config.name)
        if not config.parameter_prefix:
            config.ClearField("parameter_prefix")
        return EditableNode(self, config, initializers)

    def set_arg(self, node: EditableNode, position: int, value: str) -> None:
        source = self.nodes.get(layer_of(value))
        is_pending = source._outside if source else layer_of(value) in self.promised
        if node._outside:
            inputs = node.get_args()
            inputs[position : position + 1] = [value]
            node._outside = with_inputs(node._outside, inputs)
        elif is_pending:
            self._waiting[node._name, position] = value
        else:
            with self.edit(f"cannot point {node._name!r} at {value!r}") as draft:
                draft.set_input(node._name, position, value)
            self._waiting.pop((node._name, position), None)

    @contextlib.contextmanager
    def edit(self, refusal: str, new: Sequence[EditableNode] = ()) -> Iterator[GraphDraft]:
        """A draft to change within the block. Nothing else changes until it passes every check."""
        draft = GraphDraft(self.graph, refusal)
        before = self.graph
        draft.initializers = {node._name: node._initializers for node in new}
        draft.restored = [entry for node in new for entry in node._entries]
        yield draft
        due = {
            key: name for key, name in self._waiting.items() if layer_of(name) in draft.initializers
        }
        for (user, position), value in due.items():
            if draft.get(user) and user not in draft.initializers:
                draft.set_input(user, position, value)
        self.graph = draft.finish()
        entries = {entry.name: entry for entry in before.config.parameters}
        for node in before.nodes():
            if node.name in draft.initializers or not draft.get(node.name):
                self.nodes[node.name]._leave(before, node, entries)
        restarted = []
        for each in new:
            self.nodes[each._name] = each
            each._outside = None
            each._is_erased = False
            restarted += [self.built(each).parameter(role) for role in each._initializers]
            each._initializers = {}
            each._entries = []
        self.forget(spec.name for spec in restarted if spec)
        self._waiting = {
            (user, position): value
            for (user, position), value in self._waiting.items()
            if (user, position) not in due and draft.get(user) and user not in draft.initializers
        }
