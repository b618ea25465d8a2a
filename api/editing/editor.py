"""The public verbs: insert, erase, replace, and the surgery that fine-tuning needs."""

from __future__ import annotations

import copy
import logging
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from oarlock.api.builder.code import code_of
from oarlock.api.builder.values import Module, Value
from oarlock.api.editing import tuning
from oarlock.api.editing.edited_config import with_model
from oarlock.api.editing.new_layers import placed
from oarlock.api.editing.nodes import EditableNode, EditState, NodeLike, Position
from oarlock.api.editing.transaction import DraftLayer
from oarlock.errors import ConfigError, listed
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.kernels.types import Array
from oarlock.proto import LayerConfig, ModelConfig, TrainerConfig

NewLayer: TypeAlias = "EditableNode | Module | Value | LayerConfig | Mapping[str, Any]"
NetworkT = TypeVar("NetworkT")  # always Network, which imports this module
_log = logging.getLogger(__name__)


class EditableGraph(Generic[NetworkT]):
    def __init__(
        self,
        config: TrainerConfig,
        graph: Graph,
        weights: Mapping[str, Array],
        make_network: Callable[[TrainerConfig, Graph, Mapping[str, Array]], NetworkT],
    ) -> None:
        self._config = config
        self._state = EditState(graph, weights)
        self._make_network = make_network
        self._resized: set[str] = set()  # labels whose classes are now others

    def nodes(self) -> list[EditableNode]:
        """Each after its inputs."""
        return [self._state.nodes[node.name] for node in self._state.graph.nodes()]

    def get_node(self, name: str) -> EditableNode:
        return self._state.present(name)

    def before(self, node: NodeLike) -> Position:
        return Position(self._state.present(node), is_after=False)

    def after(self, node: NodeLike) -> Position:
        return Position(self._state.present(node), is_after=True)

    def unique_name(self, prefix: str) -> str:
        """One that no node of this graph has had. An input may be pointed at it at once."""
        name = self._state.names.fresh(prefix)
        self._state.promised.add(name)
        return name

    def create_node(
        self, layer: NewLayer, inputs: Sequence[NodeLike] = (), name: str | None = None
    ) -> EditableNode:
        """A node to insert. A name that is taken is made unique."""
        node = self._state.new_node(layer, inputs, name)
        self._state.nodes[node._name] = node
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
        neighbour = self._state.built(position.node)
        added = self._state.new_nodes(layers)
        order = [node.name for node in self._state.graph.nodes()]
        last = added[-1]._name
        place = order.index(neighbour.name)
        following = order[place + 1 :] if position.is_after else order[place:]
        default_inputs = [neighbour.name] if position.is_after else neighbour.inputs[:1]
        with self._state.edit(f"cannot insert {last!r}", added) as draft:
            if rewire and position.is_after:
                draft.redirect(neighbour.name, last)
            elif rewire and default_inputs:
                draft.set_input(neighbour.name, 0, last)
            elif rewire:
                raise ConfigError(f"nothing can come before {neighbour.name!r}: it has no input.")
            for entry in _chain(added, default_inputs, neighbour):
                draft.insert(entry, following[0] if following else None)
        return added[-1]

    def erase(self, node: NodeLike) -> None:
        """Its users get its one input. A data layer that only a cost read goes with the cost."""
        old = self._state.built(self._state.present(node))
        with self._state.edit(f"cannot erase {old.name!r}") as draft:
            users = [user.output for user in draft.users(old.name)]
            if users and len(old.inputs) != 1:
                raise ConfigError(
                    f"cannot erase {old.name!r}: it has {len(old.inputs)} inputs, so what should "
                    f"{listed(map(repr, users))} read? Point them elsewhere first, or replace it."
                )
            if old.is_cost and old.name in draft.rest.output_layer_names:
                draft.redirect(old.name, old.inputs[0])
            draft.erase(old.name)
            labels = set(old.inputs[1:]) if old.is_cost else set()
            for name in labels & self._state.graph.data.keys():
                if not draft.users(name):
                    draft.erase(name)

    def replace(self, node: NodeLike, layers: NewLayer | Iterable[NewLayer]) -> EditableNode:
        """The first new node gets the old one's inputs, and each other the node before, unless it
        has its own. The old one's users read the last, which is returned.
        """
        old = self._state.built(self._state.present(node))
        added = self._state.new_nodes(layers, old)
        with self._state.edit(f"cannot replace {old.name!r}", added) as draft:
            for extra in old.layer.extras:
                draft.redirect(f"{old.name}:{extra}", f"{added[-1]._name}:{extra}")
            draft.replace(old.name, _chain(added, old.inputs, old))
        return added[-1]

    def cut(self, node: NodeLike) -> None:
        """Makes this node the only output, and erases all that it does not depend on."""
        name = self._state.present(node)._name
        needed = {each.name for each in self._state.graph.needed_for([name])}
        with self._state.edit(f"cannot cut at {name!r}") as draft:
            for each in reversed(self._state.graph.nodes()):
                if each.name not in needed:
                    draft.erase(each.name)
            draft.rest.ClearField("output_layer_names")

    def freeze(self, *nodes: NodeLike, frozen: bool = True) -> None:
        """Training leaves their parameters, and a batch norm's statistics, as they are."""
        with self._state.edit("cannot freeze") as draft:
            tuning.freeze(
                draft, [self._state.built(self._state.node(node)) for node in nodes], frozen
            )

    def resize_head(self, size: int) -> None:
        """Makes the model predict `size` classes or numbers. Its last layer starts afresh."""
        if not isinstance(size, numbers.Integral):
            raise ConfigError(f"resize_head takes a whole number, and not {size!r}.")
        with self._state.edit("cannot resize the head") as draft:
            heads = tuning.resize_head(draft, self._state.graph, size)
        self._resized |= {head.label.name for head in heads if head.label}
        stale = [node for head in heads for node in (*head.layers, *head.after)]
        self._state.forget(spec.name for node in stale for spec in node.layer.parameters)

    def get_reset(self) -> list[str]:
        """The parameters that start afresh: they are new, or have another shape."""
        kept = self._state.kept_weights()
        return [name for name in self._state.graph.parameters if name not in kept]

    def get_config(self) -> ModelConfig:
        return copy.deepcopy(self._state.complete().config)

    def get_code(self) -> str:
        """Python that builds this graph, with fresh weights, as `network`."""
        return code_of(self._state.complete())

    def get_network(self) -> NetworkT:
        """A new network, with a copy of the weights that are kept."""
        network = self._network()
        if reset := self.get_reset():
            _log.warning("these start afresh: %s.", ", ".join(reset))
        return network

    def _network(self) -> NetworkT:
        graph = self._state.complete()
        config = with_model(self._config, graph, self._resized)
        return self._make_network(config, graph, self._state.kept_weights())


def _chain(
    added: Sequence[EditableNode], first: Sequence[str], neighbour: Node
) -> list[DraftLayer]:
    """The nodes in a row: unless one has inputs, it reads `first` or the node before it."""
    defaults = [first, *([node._name] for node in added)]
    return [
        placed(node.get_config(), inputs, neighbour)
        for node, inputs in zip(added, defaults, strict=False)
    ]
