"""A network's layers and containers, as a user walks them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from oarlock.api.parameter import Parameter
from oarlock.graph.graph import Graph


class Sublayer:
    """A layer of a network, or a container of layers, as `network.sublayers()` lists them.

    Attributes
    ----------
    name : str
    type : str
        The layer's type, or "Sequential" for a container.
    weight, bias : Parameter or None
        Its first weight, and its bias.
    parameters : mapping
        All of its own parameters, by name.

    Examples
    --------
    >>> import oarlock
    >>> network = oarlock.load("lenet")
    >>> layer = network.sublayers()[1]
    >>> layer, layer.weight.shape
    (Sublayer('conv1', type='exconv'), (6, 1, 3, 3))
    """

    def __init__(self, name: str, type: str) -> None:
        self.name = name
        self.type = type
        # None where it has none. That follows from its type, which a type checker cannot see.
        self.weight: Parameter | Any = None
        self.bias: Parameter | Any = None
        self.parameters: Mapping[str, Parameter] = MappingProxyType({})  # all of its own
        self._children: list[Sublayer] = []

    def sublayers(self) -> list[Sublayer]:
        """Lists all that it holds, at any depth, each container before its layers.

        Returns
        -------
        list of Sublayer

        Examples
        --------
        >>> from oarlock import nn
        >>> body = nn.Sequential(nn.fc(size=8), nn.relu(), name="body")
        >>> container = nn.build(body(nn.data("x", size=4))).sublayers()[1]
        >>> [layer.type for layer in container.sublayers()]
        ['fc', 'activation']
        """
        return [each for child in self._children for each in (child, *child.sublayers())]

    def apply(self, function: Callable[[Sublayer], object]) -> Sublayer:
        """Calls a function on all that it holds, children first, and then on itself.

        Parameters
        ----------
        function : callable
            Takes a Sublayer. Its result is ignored.

        Returns
        -------
        Sublayer
            This one.

        Examples
        --------
        >>> from oarlock import nn
        >>> body = nn.Sequential(nn.fc(size=8), nn.relu(), name="body")
        >>> container = nn.build(body(nn.data("x", size=4))).sublayers()[1]
        >>> _ = container.apply(lambda layer: print(layer.type))
        fc
        activation
        Sequential
        """
        for child in self._children:
            child.apply(function)
        function(self)
        return self

    def __repr__(self) -> str:
        return f"Sublayer({self.name!r}, type={self.type!r})"


def outermost(graph: Graph, parameters: Mapping[str, Parameter]) -> list[Sublayer]:
    """The layers and containers of a graph that are in no container."""
    top: list[Sublayer] = []
    containers: dict[tuple[str, ...], Sublayer] = {}

    def within(path: Sequence[str]) -> list[Sublayer]:
        if path and tuple(path) not in containers:
            containers[tuple(path)] = Sublayer(path[-1], "Sequential")
            within(path[:-1]).append(containers[tuple(path)])
        return containers[tuple(path)]._children if path else top

    for node in graph.nodes():
        layer = Sublayer(node.name, node.layer.type_names[0])
        own = {spec.name: parameters[spec.name] for spec in node.layer.parameters}
        layer.parameters = MappingProxyType(own)
        layer.weight, layer.bias = (
            own[spec.name] if spec else None for spec in map(node.parameter, ("weight", "bias"))
        )
        within(node.config.group).append(layer)
    return top
