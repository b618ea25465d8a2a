"""The edits of a graph. A user makes them on layers, and fusion makes them on operations.

They keep track of who reads what. Whether the result makes sense is for the caller to check.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar


class WiredNode(Protocol):
    """An immutable node with inputs. It is named by its main output."""

    @property
    def inputs(self) -> Sequence[Any]: ...
    @property
    def output(self) -> Any: ...

    def reading(self, inputs: Sequence[Any]) -> Any:
        """The same node with other inputs."""


V = TypeVar("V", bound=Hashable)
N = TypeVar("N", bound=WiredNode)


class Edits(Generic[V, N]):
    """An ordered graph of nodes N, named by values V, that knows who reads each value."""

    def __init__(self, nodes: Iterable[N]) -> None:
        # The order is a ring, in which None comes between the last and the first.
        self._next: dict[V | None, V | None] = {None: None}
        self._previous: dict[V | None, V | None] = {None: None}
        self._nodes: dict[V, N] = {}
        self._readers: dict[V, dict[V, None]] = defaultdict(dict)  # ordered sets
        for node in nodes:
            self.insert(node, before=None)

    def nodes(self) -> list[N]:
        ordered = []
        output = self._next[None]
        while output is not None:
            ordered.append(self._nodes[output])
            output = self._next[output]
        return ordered

    def get(self, output: V) -> N | None:
        return self._nodes.get(output)

    def users(self, value: V) -> list[N]:
        return [self._nodes[output] for output in self._readers[value]]

    def insert(self, node: N, before: V | None) -> None:
        """Inserts a node before another, or last if `before` is None."""
        self._join(self._previous[before], node.output)
        self._join(node.output, before)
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
        """Removes a node. If it has one input, its users read that instead."""
        if len(inputs := self._nodes[output].inputs) == 1:
            self.redirect(output, inputs[0])
        self.remove(output)

    def remove(self, output: V) -> None:
        """Removes a node, and leaves its users for another node to serve."""
        self._unlink(output)
        self._take_out(output)

    def replace(self, output: V, nodes: Sequence[N]) -> None:
        """Puts nodes in the place of one, whose users then read the last of them."""
        self._unlink(output)
        if nodes[-1].output != output:
            self.redirect(output, nodes[-1].output)
        following = self._next[output]
        self._take_out(output)
        for node in nodes:
            self.insert(node, following)

    def _join(self, first: V | None, second: V | None) -> None:
        self._next[first] = second
        self._previous[second] = first

    def _take_out(self, output: V) -> None:
        self._join(self._previous.pop(output), self._next.pop(output))

    def _link(self, node: N) -> None:
        self._nodes[node.output] = node
        for value in node.inputs:
            self._readers[value][node.output] = None

    def _unlink(self, output: V) -> N:
        node = self._nodes.pop(output)
        for value in node.inputs:
            self._readers[value].pop(output, None)
        return node
