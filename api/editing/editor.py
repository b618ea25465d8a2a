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
    """A copy of a network's graph and weights, to edit. `network.get_graph()` makes one.

    Shapes are inferred again after each edit. An edit that would leave a cycle, a missing input or
    a wrong shape raises a ConfigError, and changes nothing.

    Examples
    --------
    >>> import oarlock
    >>> graph = oarlock.load("lenet").get_graph()
    >>> graph.resize_head(5)
    >>> graph.get_network().parameters["_out.w0"].shape
    (84, 5)
    """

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
        """Lists the nodes, each after its inputs.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> [node.get_name() for node in graph.nodes()][:3]
        ['x', 'conv1', 'pool1']
        """
        return [self._state.nodes[node.name] for node in self._state.graph.nodes()]

    def get_node(self, name: str) -> EditableNode:
        """Returns the node of a layer.

        Parameters
        ----------
        name : str
            The layer's name.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.get_node("conv1")
        EditableNode('conv1', type='exconv')
        """
        return self._state.present(name)

    def before(self, node: NodeLike) -> Position:
        """Returns the position before a node, for `insert`.

        Parameters
        ----------
        node : EditableNode or str
            A node of this graph, or its name.
        """
        return Position(self._state.present(node), is_after=False)

    def after(self, node: NodeLike) -> Position:
        """Returns the position after a node, for `insert`.

        Parameters
        ----------
        node : EditableNode or str
            A node of this graph, or its name.
        """
        return Position(self._state.present(node), is_after=True)

    def unique_name(self, prefix: str) -> str:
        """Returns a name that no node of this graph has had. An input may point at it at once.

        Parameters
        ----------
        prefix : str
            The name that is wanted. If it is taken, it gets a number.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.unique_name("out")
        'out_2'
        """
        name = self._state.names.fresh(prefix)
        self._state.promised.add(name)
        return name

    def create_node(
        self, layer: NewLayer, inputs: Sequence[NodeLike] = (), name: str | None = None
    ) -> EditableNode:
        """Makes a node that is not inserted yet.

        Parameters
        ----------
        layer : layer
            A builder's layer with no inputs, a dict of its fields, or a LayerConfig.
        inputs : list of EditableNode or str, optional
            What it reads. By default, that follows from where it is inserted.
        name : str, optional
            Its name. One that is taken is made unique.

        Returns
        -------
        EditableNode

        Examples
        --------
        >>> from oarlock import load, nn
        >>> graph = load("lenet").get_graph()
        >>> graph.create_node(nn.batch_norm(), inputs=["conv1"], name="norm").get_args()
        ['conv1']
        """
        node = self._state.new_node(layer, inputs, name)
        self._state.nodes[node._name] = node
        return node

    def insert(
        self, position: Position, layers: NewLayer | Iterable[NewLayer], *, rewire: bool = False
    ) -> EditableNode:
        """Inserts one layer, or a chain of them.

        Parameters
        ----------
        position : Position
            From `before` or `after`. With no inputs of its own, the first layer reads the node that
            it comes after, or the first input of the one that it comes before.
        layers : layer, list of layers or Sequential
            Each is a builder's layer with no inputs, a dict of its fields, a LayerConfig, or a node
            that is new or erased. Each reads the one before it, unless it has inputs of its own.
        rewire : bool, default False
            Whether those who read that value there then read the last new layer.

        Returns
        -------
        EditableNode
            The last new node.

        Examples
        --------
        >>> from oarlock import load, nn
        >>> graph = load("lenet").get_graph()
        >>> _ = graph.insert(graph.before("out"), nn.dropout(drop_rate=0.2), rewire=True)
        >>> graph.get_node("out").get_args()
        ['dropout1']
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
        """Removes a node. Its users then read its one input.

        A data layer that only a cost read goes with the cost.

        Parameters
        ----------
        node : EditableNode or str
            A node of this graph, or its name.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.erase("fc2")
        >>> graph.get_node("out").get_args()
        ['fc1']
        """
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
        """Puts layers in the place of a node: the first gets its inputs, and the last its users.

        Parameters
        ----------
        node : EditableNode or str
            A node of this graph, or its name.
        layers : layer, list of layers or Sequential
            Each is a builder's layer with no inputs, a dict of its fields, a LayerConfig, or a node
            that is new or erased. Each reads the one before it, unless it has inputs of its own.

        Returns
        -------
        EditableNode
            The last new node.

        Examples
        --------
        >>> from oarlock import load, nn
        >>> graph = load("lenet").get_graph()
        >>> graph.replace("fc2", [nn.fc(size=32), nn.gelu()]).get_users()
        [EditableNode('out', type='fc')]
        """
        old = self._state.built(self._state.present(node))
        added = self._state.new_nodes(layers, old)
        with self._state.edit(f"cannot replace {old.name!r}", added) as draft:
            for extra in old.layer.extras:
                draft.redirect(f"{old.name}:{extra}", f"{added[-1]._name}:{extra}")
            draft.replace(old.name, _chain(added, old.inputs, old))
        return added[-1]

    def cut(self, node: NodeLike) -> None:
        """Makes a node the only output, and erases all that it does not depend on.

        Parameters
        ----------
        node : EditableNode or str
            A node of this graph, or its name.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.cut("pool1")
        >>> [node.get_name() for node in graph.nodes()]
        ['x', 'conv1', 'pool1']
        """
        name = self._state.present(node)._name
        needed = {each.name for each in self._state.graph.needed_for([name])}
        with self._state.edit(f"cannot cut at {name!r}") as draft:
            for each in reversed(self._state.graph.nodes()):
                if each.name not in needed:
                    draft.erase(each.name)
            draft.rest.ClearField("output_layer_names")

    def freeze(self, *nodes: NodeLike, frozen: bool = True) -> None:
        """Makes training leave these nodes' parameters, and any statistics, as they are.

        Parameters
        ----------
        *nodes : EditableNode or str
            Nodes of this graph, or their names.
        frozen : bool, default True
            False lets them train again.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.freeze("conv1")
        >>> [entry.name for entry in graph.get_config().parameters if entry.is_static]
        ['_conv1.w0', '_conv1.wbias']
        """
        with self._state.edit("cannot freeze") as draft:
            tuning.freeze(
                draft, [self._state.built(self._state.node(node)) for node in nodes], frozen
            )

    def resize_head(self, size: int) -> None:
        """Makes the model predict another number of classes or values, with a fresh last layer.

        Parameters
        ----------
        size : int
            The number of classes or values.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.resize_head(5)
        >>> graph.get_node("out").get_shape()
        (5,)
        """
        if not isinstance(size, numbers.Integral):
            raise ConfigError(f"resize_head takes a whole number, and not {size!r}.")
        with self._state.edit("cannot resize the head") as draft:
            heads = tuning.resize_head(draft, self._state.graph, size)
        self._resized |= {head.label.name for head in heads if head.label}
        stale = [node for head in heads for node in (*head.layers, *head.after)]
        self._state.forget(spec.name for node in stale for spec in node.layer.parameters)

    def get_reset(self) -> list[str]:
        """Lists the parameters that start afresh: they are new, or have another shape.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.erase("fc2")
        >>> graph.get_reset()
        ['_out.w0']
        """
        kept = self._state.kept_weights()
        return [name for name in self._state.graph.parameters if name not in kept]

    def get_config(self) -> ModelConfig:
        """Returns a copy of the edited ModelConfig."""
        return copy.deepcopy(self._state.complete().config)

    def get_code(self) -> str:
        """Returns Python that builds this graph, with fresh weights, as `network`.

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.get_code().splitlines()[0]
        'from oarlock import nn'
        """
        return code_of(self._state.complete())

    def get_network(self) -> NetworkT:
        """Makes a new network of this graph, with a copy of the weights that are kept.

        Returns
        -------
        Network

        Examples
        --------
        >>> import oarlock
        >>> graph = oarlock.load("lenet").get_graph()
        >>> graph.cut("pool1")
        >>> list(graph.get_network().parameters)
        ['_conv1.w0', '_conv1.wbias']
        """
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
