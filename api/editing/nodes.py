"""A layer of a graph that is being edited."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from oarlock.api.editing.transaction import Entry
from oarlock.errors import ConfigError
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.graph.wiring import with_inputs
from oarlock.proto import LayerConfig, ParameterConfig

if TYPE_CHECKING:
    from oarlock.api.editing.editor import EditableGraph


class EditableNode:
    """It may be in its graph, or new, or erased. The last two can be inserted."""

    def __init__(
        self, graph: EditableGraph, config: LayerConfig, starts: Mapping[str, object] | None = None
    ) -> None:
        self._graph, self._name, self._starts = graph, config.name, starts or {}
        self._outside: LayerConfig | None = config  # None while it is in the graph
        self._is_erased = False
        self._entries: list[ParameterConfig] = []  # its parameters' settings, while it is erased

    def get_name(self) -> str:
        return self._name

    def get_type(self) -> str:
        return self.get_config().type

    def get_config(self) -> LayerConfig:
        """A copy."""
        return copy.deepcopy(self._outside or self._graph._config_of(self._name))

    def get_shape(self) -> tuple[int, ...]:
        """Of one row of its output."""
        spec = self._graph._built(self).spec
        return spec.grid if spec.ids else spec.shape

    def get_args(self) -> list[str]:
        """The names of the values that it reads."""
        return list(filter(None, Entry(self.get_config()).inputs))

    def get_targets(self) -> list[str]:
        """The names of the values that it makes: its own, and then any extra ones."""
        return [self._name] if self._outside else list(self._graph._built(self).values)

    def get_inputs(self) -> list[EditableNode]:
        known = self._graph._nodes
        return [known[name] for name in map(layer_of, self.get_args()) if name in known]

    def get_users(self) -> list[EditableNode]:
        return self._graph._users_of(self)

    def set_arg(self, index: int, name: str) -> None:
        """Points an input at a value. If its node is not inserted yet, this waits until it is."""
        count = len(self.get_args())
        if not isinstance(name, str):
            raise ConfigError("set_arg takes the name of a value. For a node, use set_arg_by_node.")
        if not 0 <= index < count + bool(self._outside):
            raise ConfigError(
                f"layer {self._name!r} has no input {index}. It has {count}, counting from 0."
            )
        self._graph._set_arg(self, index, name)

    def set_arg_by_node(self, index: int, node: EditableNode | str, output: int = 0) -> None:
        """Points an input at one of a node's targets."""
        targets = self._graph._node(node).get_targets()
        if not 0 <= output < len(targets):
            raise ConfigError(f"layer {targets[0]!r} has no target {output}. It has {targets}.")
        self.set_arg(index, targets[output])

    def _leave(self, graph: Graph, node: Node, entries: Mapping[str, ParameterConfig]) -> None:
        """It has handed on a single input, and takes that of wherever it is inserted next."""
        written = graph.config.layers[node.index]
        self._outside = with_inputs(written, [""] if len(node.inputs) == 1 else [])
        self._entries = [entries[s.name] for s in node.layer.parameters if s.name in entries]
        self._is_erased = True

    def __repr__(self) -> str:
        return f"EditableNode({self._name!r}, type={self.get_type()!r})"


class Position(NamedTuple):
    node: EditableNode
    is_after: bool
