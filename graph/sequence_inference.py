"""Infers which values are sequences, from the layers that need or make them."""

from __future__ import annotations

from collections.abc import Iterable

from oarlock.graph.node import Node
from oarlock.layers.base import LayerError
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.groups import Memory


class SequenceInference:
    """Finds the sequences among a graph's values, as its nodes are added in order.

    Values that a layer reads row by row are alike: all sequences, or none.
    """

    def __init__(self) -> None:
        self._groups: dict[str, list[str]] = {}
        self._kinds: dict[str, Kind] = {}
        self._repeated: set[str] = set()  # those that depend on no data, and so fit any rows

    def add(self, node: Node) -> None:
        layer = node.layer
        self._groups[node.name] = [node.name]
        self._kinds[node.name] = Kind.STEPS if node.spec.sequence else layer.output_kind
        if not (node.is_data or isinstance(layer, Memory)) and self._repeated.issuperset(
            node.sources
        ):
            self._repeated.add(node.name)
        alike = []
        for position, source in enumerate(node.sources):
            if source not in self._repeated and layer.kind_of(position) != Kind.ANY:
                self._settle(source, layer.kind_of(position), "it needs", position)
                if layer.kind_of(position) != Kind.ONE_EACH:
                    alike.append(source)
        for name in alike[1:]:
            self._join(alike[0], name)
        if alike and layer.output_kind == Kind.ROWS:
            self._join(alike[0], node.name)
        if node.config.active_type == "sequence_softmax":
            self._settle(node.name, Kind.STEPS, "sequence_softmax needs", 0)

    def _settle(self, name: str, kind: Kind, reason: str, position: int) -> None:
        known = self._kinds[name]
        if kind != Kind.ROWS and known not in (Kind.ROWS, kind):
            fix = (
                "Use an expand layer."
                if known == Kind.ONE_EACH
                else "Pool it with seqlastins, average or max."
            )
            problem = f"{name!r} has {known.value}, but {reason} {kind.value}. {fix}"
            raise LayerError(problem, "inputs", position)
        if kind not in (Kind.ROWS, known):
            self._kinds.update(dict.fromkeys(self._groups[name], kind))

    def _join(self, first: str, other: str) -> None:
        self._settle(first, self._kinds[other], f"{other!r} has", 0)
        self._settle(other, self._kinds[first], f"{first!r} has", 0)
        smaller, larger = sorted((self._groups[first], self._groups[other]), key=len)
        if smaller is not larger:
            larger += smaller
            self._groups.update(dict.fromkeys(smaller, larger))

    def sequences(self) -> Iterable[str]:
        return (name for name, kind in self._kinds.items() if kind == Kind.STEPS)
