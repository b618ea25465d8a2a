"""The edits of a graph. A user makes them on layers, and fusion makes them on operations.

They keep track of who reads what. Whether the result makes sense is for the caller to check.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar


class Wired(Protocol):
    """A node that never changes. It goes by its main output."""

    @property
    def inputs(self) -> Sequence[Any]: ...
    @property
    def output(self) -> Any: ...

    def reading(self, inputs: Sequence[Any]) -> Any:
        """The same node with other inputs."""


V = TypeVar("V", bound=Hashable)
N = TypeVar("N", bound=Wired)


class Edits(Generic[V, N]):
    def __init__(self, nodes: Iterable[N]) -> None:
        self._order: list[V] = []
        self._nodes: dict[V, N] = {}
        self._readers: dict[V, dict[V, None]] = defaultdict(dict)  # ordered sets
        for node in nodes:
            self.insert(node, before=None)

    def nodes(self) -> list[N]:
        return [self._nodes[output] for output in self._order]

    def get(self, output: V) -> N | None:
        return self._nodes.get(output)

    def users(self, value: V) -> list[N]:
        return [self._nodes[output] for output in self._readers[value]]

    def insert(self, node: N, before: V | None) -> None:
        """With nothing to go before, it goes last."""
        place = len(self._order) if before is None else self._order.index(before)
        self._order.insert(place, node.output)
        self._link(node)

    def set_input(self, output: V, position: int, value: V) -> None:
        node = self._unlink(output)
        self._link(node.reading([*node.inputs[:position], value, *node.inputs[position + 1 :]]))

    def redirect(self, old: V, new: V) -> None:
        """Points every user of a value at another, but for the node that makes that."""
        for user in self.users(old):
            for position, value in enumerate(user.inputs):
                if value == old and user.output != new:
                    self.set_input(user.output, position, new)

    def erase(self, output: V) -> None:
        """A node with one input hands it to its users."""
        if len(inputs := self._nodes[output].inputs) == 1:
            self.redirect(output, inputs[0])
        self._unlink(output)
        self._order.remove(output)

    def replace(self, output: V, nodes: Sequence[N]) -> None:
        """The users of the old node read the last of the new ones."""
        self._unlink(output)
        if nodes[-1].output != output:
            self.redirect(output, nodes[-1].output)
        if [node.output for node in nodes] != [output]:
            place = self._order.index(output)
            self._order[place : place + 1] = [node.output for node in nodes]
        for node in nodes:
            self._link(node)

    def _link(self, node: N) -> None:
        self._nodes[node.output] = node
        for value in node.inputs:
            self._readers[value][node.output] = None

    def _unlink(self, output: V) -> N:
        node = self._nodes.pop(output)
        for value in node.inputs:
            self._readers[value].pop(output, None)
        return node
