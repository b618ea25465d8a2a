"""The layers that decide how many classes or numbers a model predicts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from oarlock.graph.graph import Graph
from oarlock.graph.node import Node

WIDTH_FIELDS = {"fc": "size", "exconv": "num_filters", "exconvt": "num_filters"}


class Head(NamedTuple):
    layers: list[Node]  # the nearest with a width of their own
    after: list[Node]  # from there up to the cost, which is included
    label: Node | None


def heads_of(graph: Graph) -> Iterator[Head]:
    """One for each cost; in a model with none, for each output."""
    costs = [node for node in graph.needed_for(graph.objective) if node.is_cost]
    for end in costs or map(graph.get_node, graph.outputs):
        label = graph.get_node(end.sources[1]) if end.is_cost and end.sources[1:] else None
        head = Head([], [end] * end.is_cost, label if label and label.is_data else None)
        waiting, seen = end.sources[:1] if end.is_cost else [end.name], set[str]()
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                node = graph.get_node(name)
                is_sized = node.config.type in WIDTH_FIELDS
                (head.layers if is_sized else head.after).append(node)
                waiting += [] if is_sized else node.sources
        if head.layers:
            yield head
