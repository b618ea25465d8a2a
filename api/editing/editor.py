"""The public verbs: insert, erase, replace, and the surgery that fine-tuning needs."""

from __future__ import annotations

import contextlib
import copy
import logging
import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock.api.builder.code import code_of
from oarlock.api.builder.values import Step, Value
from oarlock.api.editing import tuning
from oarlock.api.editing.edited_config import with_model
from oarlock.api.editing.new_layers import config_and_starts, flattened, placed
from oarlock.api.editing.nodes import EditableNode, Position
from oarlock.api.editing.transaction import Draft, Entry
from oarlock.errors import ConfigError, listed, suggest
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.graph.wiring import with_inputs
from oarlock.kernels.types import Array
from oarlock.proto import LayerConfig, ModelConfig, TrainerConfig
from oarlock.proto.layer_names import Names, stem_of

if TYPE_CHECKING:
    from oarlock.api.network import Network

NodeLike: TypeAlias = "EditableNode | str"
NewLayer: TypeAlias = "EditableNode | Step | Value | LayerConfig | Mapping[str, Any]"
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

    def insert(
        self, position: Position, layers: NewLayer | Iterable[NewLayer], *, rewire: bool = False
    ) -> EditableNode:
        """Several layers form a chain, and the last is returned.

        With no inputs of its own, the first reads the node that it comes after, or the first input
        of the one that it comes before. With `rewire`, those who read that there read the last.
        """
        if not isinstance(position, Position):
            raise ConfigError(
                "insert takes a position first: graph.before(node) or graph.after(node)."
            )
        neighbour, news = self._built(position.node), self._all_new(layers)
        order, last = [node.name for node in self._graph.nodes()], news[-1]._name
        following = order[order.index(neighbour.name) + position.is_after :]
        usual = [neighbour.name] if position.is_after else neighbour.inputs[:1]
        with self._edit(f"cannot insert {last!r}", news) as draft:
            if rewire and position.is_after:
                draft.redirect(neighbour.name, last)
            elif rewire and usual:
                draft.set_input(neighbour.name, 0, last)
            elif rewire:
                raise ConfigError(f"nothing can come before {neighbour.name!r}: it has no input.")
            for entry in self._chain(news, usual, neighbour):
                draft.insert(entry, following[0] if following else None)
        return news[-1]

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
            if old.is_cost and old.name in draft.rest.output_layer_names:
                draft.redirect(old.name, old.inputs[0])
            draft.erase(old.name)
            for name in set(old.inputs[1:]) & self._graph.data.keys() if old.is_cost else ():
                if not draft.users(name):
                    draft.erase(name)

    def replace(self, node: NodeLike, layers: NewLayer | Iterable[NewLayer]) -> EditableNode:
        """The first new node gets the old one's inputs, and each other the node before, unless it
        has its own. The old one's users read the last, which is returned.
        """
        old = self._built(self._present(node))
        news = self._all_new(layers, old)
        with self._edit(f"cannot replace {old.name!r}", news) as draft:
            for extra in old.layer.extras:
                draft.redirect(f"{old.name}:{extra}", f"{news[-1]._name}:{extra}")
            draft.replace(old.name, self._chain(news, old.inputs, old))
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
        if not isinstance(size, numbers.Integral):
            raise ConfigError(f"resize_head takes a whole number, and not {size!r}.")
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
            # A default name may have passed to a layer in which it means something else.
            owners = self._original.get_node(old.layer), self._graph.get_node(new.layer)
            kinds = {node.layer.type_names[0].removesuffix("_decoding") for node in owners}
            return len(kinds) == 1 or old.is_shared or not name.startswith(f"_{new.layer}.")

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
        if not self._waiting:
            return [self._nodes[name] for name in self._graph.users.get(source._name, ())]
        return [self._nodes[n.name] for n in self._graph.nodes() if source._name in sources(n)]

    def _all_new(self, layers: object, old: Node | None = None) -> list[EditableNode]:
        """`old` is the node that they replace, whose name one of them may take."""
        news: list[EditableNode] = []
        taken: set[str] = set()
        for layer in flattened(layers):
            news.append(self._new(layer, old=old, taken=taken))
            taken.add(news[-1]._name)
        if not news or len(taken) < len(news):
            raise ConfigError("give one or more layers, and no node twice.")
        return news

    def _new(
        self,
        layer: object,
        inputs: Sequence[NodeLike] = (),
        name: str | None = None,
        old: Node | None = None,
        taken: Collection[str] = (),
    ) -> EditableNode:
        if isinstance(layer, EditableNode):
            holder = self._nodes.get(self._node(layer)._name, layer)
            if not holder._outside and (holder is layer or not old or old.name != holder._name):
                raise ConfigError(f"{layer._name!r} is in the graph already.")
            return layer
        config, starts = config_and_starts(layer)
        inputs = [inputs] if isinstance(inputs, str | EditableNode) else inputs
        config = with_inputs(
            config, [i if isinstance(i, str) else self._node(i)._name for i in inputs]
        )
        is_heir = old is not None and old.config.type == config.type
        # The data section and the feeds go by a data layer's name.
        wish = name or config.name or (old.name if old and is_heir and old.is_data else "")
        owner = self._nodes.get(wish)
        is_free = not owner or owner._is_erased or (old is not None and wish == old.name)
        claimed = self._names.claim(wish, stem_of(config))
        config.name = wish if wish and is_free and wish not in taken else claimed
        if old and is_heir and config.name == old.name and not starts:
            config.parameter_prefix = config.parameter_prefix or old.config.parameter_prefix
        elif config.name in self._graph.parameter_prefixes:
            config.parameter_prefix = config.parameter_prefix or self._names.fresh(config.name)
        if not config.parameter_prefix:
            config.ClearField("parameter_prefix")
        return EditableNode(self, config, starts)

    @staticmethod
    def _chain(news: Sequence[EditableNode], first: Sequence[str], neighbour: Node) -> list[Entry]:
        usual = [first, *([each._name] for each in news)]
        return [placed(n.get_config(), own, neighbour) for n, own in zip(news, usual, strict=False)]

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
        draft.restored = [entry for node in new for entry in node._entries]
        yield draft
        due = {key: name for key, name in self._waiting.items() if layer_of(name) in draft.starts}
        for (user, position), value in due.items():
            if draft.get(user) and user not in draft.starts:
                draft.set_input(user, position, value)
        self._graph = draft.finish()
        entries = {entry.name: entry for entry in before.config.parameters}
        for node in before.nodes():
            if node.name in draft.starts or not draft.get(node.name):
                self._nodes[node.name]._leave(before, node, entries)
        restarted = []
        for each in new:
            self._nodes[each._name], each._outside, each._is_erased = each, None, False
            restarted += [self._built(each).parameter(role) for role in each._starts]
            each._starts, each._entries = {}, []
        self._forget(spec.name for spec in restarted if spec)
        self._waiting = {
            (user, position): value
            for (user, position), value in self._waiting.items()
            if (user, position) not in due and draft.get(user) and user not in draft.starts
        }
