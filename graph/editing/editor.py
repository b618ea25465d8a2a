"""The public verbs: insert, erase, replace, and the surgery that fine-tuning needs."""

from __future__ import annotations

import contextlib
import copy
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock.errors import ConfigError, listed, suggest
from oarlock.graph.builder.code import code_of
from oarlock.graph.builder.values import Layer
from oarlock.graph.editing import tuning
from oarlock.graph.editing.draft import Draft
from oarlock.graph.editing.new_layers import config_and_starts, placed
from oarlock.graph.editing.nodes import EditableNode, Position
from oarlock.graph.editing.settings import with_model
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.graph.wiring import with_inputs
from oarlock.kernels.interface import Array
from oarlock.proto import LayerConfig, ModelConfig, TrainerConfig
from oarlock.proto.names import Names, stem_of

if TYPE_CHECKING:
    from oarlock.graph.network import Network

NodeLike: TypeAlias = "EditableNode | str"
NewLayer: TypeAlias = "EditableNode | Layer | LayerConfig | Mapping[str, Any]"
Starter: TypeAlias = "Callable[[TrainerConfig, Graph, Mapping[str, Array]], Network]"
_log = logging.getLogger(__name__)


class EditableGraph:
    """A copy of a network's graph and weights. `network.get_graph()` makes one."""

    def __init__(
        self, config: TrainerConfig, graph: Graph, weights: Mapping[str, Array], start: Starter
    ) -> None:
        self._settings, self._original, self._graph = config, graph, graph
        self._weights, self._start = weights, start
        self._names = Names(())
        self._nodes = {node.name: EditableNode(self, node.config) for node in graph.nodes()}
        self._promised: set[str] = set()  # names that inputs may point at ahead of their nodes
        self._waiting: dict[tuple[str, int], str] = {}  # such inputs, by user and position
        self._resized: set[str] = set()  # labels whose classes are now others
        for name, node in self._nodes.items():
            node._outside = None
            self._names.fresh(name)

    def nodes(self) -> list[EditableNode]:
        """Each after its inputs."""
        return [self._nodes[node.name] for node in self._graph.nodes()]

    def get_node(self, name: str) -> EditableNode:
        return self._present(name)

    def before(self, node: NodeLike) -> Position:
        return Position(self._present(node), is_after=False)

    def after(self, node: NodeLike) -> Position:
        return Position(self._present(node), is_after=True)

    def unique_name(self, prefix: str) -> str:
        """One that no node of this graph has had. An input may be pointed at it at once."""
        name = self._names.fresh(prefix)
        self._promised.add(name)
        return name

    def create_node(
        self, layer: NewLayer, inputs: Sequence[NodeLike] = (), name: str | None = None
    ) -> EditableNode:
        """A node to insert. A name that is taken is made unique."""
        node = self._new(layer, inputs, name)
        self._nodes[node._name] = node
        return node

    def insert(self, position: Position, layer: NewLayer, *, rewire: bool = False) -> EditableNode:
        """A node with no inputs reads the node that it comes after, or the first input of the one
        that it comes before. With `rewire`, those who read that there read the new node.
        """
        if not isinstance(position, Position):
            raise ConfigError(
                "insert takes a position first: graph.before(node) or graph.after(node)."
            )
        neighbour, new = self._present(position.node), self._new(layer)
        order = [node.name for node in self._graph.nodes()]
        following = order[order.index(neighbour._name) + position.is_after :]
        usual = [neighbour._name] if position.is_after else self._built(neighbour).inputs[:1]
        with self._edit(f"cannot insert {new._name!r}", [new]) as draft:
            entry = placed(new.get_config(), usual, self._built(neighbour))
            if rewire and position.is_after:
                draft.redirect(neighbour._name, new._name)
            elif rewire and usual:
                draft.set_input(neighbour._name, 0, new._name)
            elif rewire:
                raise ConfigError(f"nothing can come before {neighbour._name!r}: it has no input.")
            draft.insert(entry, following[0] if following else None)
        return new

    def erase(self, node: NodeLike) -> None:
        """Its users get its one input. A data layer that only a cost read goes with the cost."""
        old = self._built(self._present(node))
        with self._edit(f"cannot erase {old.name!r}") as draft:
            users = [user.output for user in draft.users(old.name)]
            if users and len(old.inputs) != 1:
                raise ConfigError(
                    f"cannot erase {old.name!r}: it has {len(old.inputs)} inputs, so what should "
                    f"{listed(map(repr, users))} read? Point them elsewhere first, or replace it."
                )
            draft.erase(old.name)
            for name in set(old.inputs[1:]) & self._graph.data.keys() if old.is_cost else ():
                if not draft.users(name):
                    draft.erase(name)

    def replace(self, node: NodeLike, layers: NewLayer | Iterable[Any]) -> EditableNode:
        """The first new node gets the old one's inputs, and each other the node before, unless it
        has its own. The old one's users read the last, which is returned.
        """
        old = self._built(self._present(node))
        is_one = isinstance(layers, Mapping) or not isinstance(layers, Iterable)
        given: Any = [layers] if is_one else layers
        news = [self._new(each, may_take=old.name) for each in given]
        names = [each._name for each in news]
        if not news or len(set(names)) < len(names):
            raise ConfigError(f"cannot replace {old.name!r}: give one or more different nodes.")
        with self._edit(f"cannot replace {old.name!r}", news) as draft:
            usual = [old.inputs, *([name] for name in names)]
            configs = zip((each.get_config() for each in news), usual, strict=False)
            draft.replace(old.name, [placed(*each, old) for each in configs])
        return news[-1]

    def cut(self, node: NodeLike) -> None:
        """Makes this node the only output, and erases all that it does not depend on."""
        name = self._present(node)._name
        needed = {each.name for each in self._graph.needed_for([name])}
        with self._edit(f"cannot cut at {name!r}") as draft:
            for each in reversed(self._graph.nodes()):
                if each.name not in needed:
                    draft.erase(each.name)
            draft.rest.ClearField("output_layer_names")

    def freeze(self, *nodes: NodeLike, frozen: bool = True) -> None:
        """Training leaves their parameters, and a batch norm's statistics, as they are."""
        with self._edit("cannot freeze") as draft:
            tuning.freeze(draft, [self._built(self._node(node)) for node in nodes], frozen)

    def resize_head(self, size: int) -> None:
        """Makes the model predict `size` classes or numbers. Its last layer starts afresh."""
        with self._edit("cannot resize the head") as draft:
            heads = tuning.resize_head(draft, self._graph, size)
        self._resized |= {head.label.name for head in heads if head.label}
        stale = [node for head in heads for node in (*head.layers, *head.after)]
        self._forget(spec.name for node in stale for spec in node.layer.parameters)

    def get_reset(self) -> list[str]:
        """The parameters that start afresh: they are new, or have another shape."""
        kept = self._kept_weights()
        return [name for name in self._graph.parameters if name not in kept]

    def get_config(self) -> ModelConfig:
        return copy.deepcopy(self._whole().config)

    def get_code(self) -> str:
        """Python that builds this graph, with fresh weights, as `network`."""
        return code_of(self._whole())

    def get_network(self) -> Network:
        """A new network, with a copy of the weights that are kept."""
        network = self._network()
        if reset := self.get_reset():
            _log.warning("these start afresh: %s.", ", ".join(reset))
        return network

    def _network(self) -> Network:
        graph = self._whole()
        config = with_model(self._settings, graph, self._resized)
        return self._start(config, graph, self._kept_weights())

    def _kept_weights(self) -> dict[str, Array]:
        def is_kept(name: str) -> bool:
            old, new = self._original.parameters[name], self._graph.parameters.get(name)
            if new is None or new.spec.shape != old.spec.shape:
                return False
            owners = self._original.get_node(old.layer), self._graph.get_node(new.layer)
            return old.is_shared or new.is_shared or len({type(n.layer) for n in owners}) == 1

        return {name: value for name, value in self._weights.items() if is_kept(name)}

    def _forget(self, names: Iterable[str]) -> None:
        stale = set(names)
        self._weights = {name: each for name, each in self._weights.items() if name not in stale}

    def _whole(self) -> Graph:
        for (user, position), value in self._waiting.items():
            raise ConfigError(
                f"input {position} of {user!r} is pointed at {value!r}, which is not inserted. "
                "Insert it, or point the input elsewhere."
            )
        return self._graph

    def _node(self, given: NodeLike) -> EditableNode:
        if isinstance(given, EditableNode) and given._graph is self:
            return given
        if not isinstance(given, str):
            raise ConfigError(f"{given!r} is not a node of this graph. Use get_node, or its name.")
        if given not in self._nodes:
            names = (node.name for node in self._graph.nodes())
            raise ConfigError(f"there is no layer {given!r}. {suggest(given, names)}")
        return self._nodes[given]

    def _present(self, given: NodeLike) -> EditableNode:
        node = self._node(given)
        if node._outside:
            raise ConfigError(f"{node._name!r} is not in the graph: it is erased, or not inserted.")
        return node

    def _built(self, node: EditableNode) -> Node:
        return self._graph.get_node(self._present(node)._name)

    def _config_of(self, name: str) -> LayerConfig:
        """With the inputs that are waiting."""
        config = copy.deepcopy(self._graph.config.layers[self._graph.get_node(name).index])
        for (user, position), value in self._waiting.items():
            if user == name:
                config.inputs[position].input_layer_name = value
        return config

    def _users_of(self, source: EditableNode) -> list[EditableNode]:
        def sources(node: Node) -> Iterator[str]:
            inputs = enumerate(node.inputs)
            return (layer_of(self._waiting.get((node.name, i), name)) for i, name in inputs)

        if self._nodes.get(source._name) is not source:
            return []
        return [self._nodes[n.name] for n in self._graph.nodes() if source._name in sources(n)]

    def _new(
        self,
        layer: NewLayer,
        inputs: Sequence[NodeLike] = (),
        name: str | None = None,
        may_take: str | None = None,
    ) -> EditableNode:
        if isinstance(layer, EditableNode):
            holder = self._nodes.get(self._node(layer)._name, layer)
            if not holder._outside and (holder is layer or holder._name != may_take):
                raise ConfigError(f"{layer._name!r} is in the graph already.")
            return layer
        config, starts = config_and_starts(layer)
        if isinstance(inputs, str | EditableNode):
            inputs = [inputs]
        config = with_inputs(
            config, [i if isinstance(i, str) else self._node(i)._name for i in inputs]
        )
        wish = name or config.name
        owner = self._nodes.get(wish)
        is_free = wish == may_take or (owner._is_erased if owner else wish in self._promised)
        config.name = wish if is_free else self._names.claim(wish, stem_of(config))
        return EditableNode(self, config, starts)

    def _set_arg(self, node: EditableNode, position: int, value: str) -> None:
        source = self._nodes.get(layer_of(value))
        if node._outside:
            inputs = node.get_args()
            inputs[position : position + 1] = [value]
            node._outside = with_inputs(node._outside, inputs)
        elif source._outside if source else layer_of(value) in self._promised:
            self._waiting[node._name, position] = value
        else:
            with self._edit(f"cannot point {node._name!r} at {value!r}") as draft:
                draft.set_input(node._name, position, value)
            self._waiting.pop((node._name, position), None)

    @contextlib.contextmanager
    def _edit(self, refusal: str, new: Sequence[EditableNode] = ()) -> Iterator[Draft]:
        """Nothing changes until the draft has passed every check."""
        draft, before = Draft(self._graph, refusal), self._graph
        draft.starts = {node._name: node._starts for node in new}
        yield draft
        due = {key: name for key, name in self._waiting.items() if layer_of(name) in draft.starts}
        for (user, position), value in due.items():
            if draft.get(user) and user not in draft.starts:
                draft.set_input(user, position, value)
        self._graph = draft.finish()
        for node in before.nodes():
            if node.name in draft.starts or not draft.get(node.name):
                old = self._nodes[node.name]
                old._outside, old._is_erased = before.config.layers[node.index], True
        for each in new:
            self._nodes[each._name], each._outside, each._is_erased = each, None, False
            self._forget(
                spec.name for role in each._starts if (spec := self._built(each).parameter(role))
            )
        self._waiting = {
            (user, position): value
            for (user, position), value in self._waiting.items()
            if (user, position) not in due and draft.get(user) and user not in draft.starts
        }
