"""Turns a graph into the operations that run. The graph itself, which is what is saved, stays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.layers.activation import Activation
from oarlock.layers.base import Composite, Layer, Part
from oarlock.layers.cost import Cost
from oarlock.layers.data import Data
from oarlock.layers.relayout import Relayout
from oarlock.spec import Rows, Spec


class Key(NamedTuple):
    """Names a value: a layer's output, or with a stage, another form of it."""

    layer: str
    stage: str = ""


def key_of(value: str) -> Key:
    """The key of `layer` or `layer:extra`."""
    layer, _, extra = value.partition(":")
    return Key(layer, extra)


@dataclass(frozen=True)
class Operation:
    owner: str  # the layer of the graph that it is part of
    layer: Layer
    inputs: tuple[Key, ...]
    output: Key
    extras: Mapping[str, Key] = field(default_factory=dict)
    in_place: bool = False

    @property
    def outputs(self) -> dict[Key, Spec]:
        """All that it writes, as the buffers hold it."""
        return {self.output: self.stored} | {
            key: self.layer.extras[name] for name, key in self.extras.items()
        }

    @property
    def is_data(self) -> bool:
        return isinstance(self.layer, Data)

    @property
    def stored(self) -> Spec:
        """Its output as the buffer holds it. Data stays in the order in which it is fed."""
        return self.layer.output.flat if self.is_data else self.layer.output


def lower(graph: Graph, names: Iterable[str]) -> list[Operation]:
    """The operations that compute these layers, in order."""
    wanted = set(map(key_of, names))
    operations = [operation for node in graph.nodes() for operation in _expand(node)]
    operations = _fuse_softmax_into_cost(operations)
    operations = _insert_relayouts(_drop_unused(operations, wanted))
    return _mark_in_place(operations)


def _expand(node: Node) -> list[Operation]:
    """A layer's parts, its activation and its dropout."""
    name, whole, inputs = node.name, node.layer, list(map(key_of, node.inputs))
    if isinstance(whole, Composite):
        parts, public = (
            list(whole.parts),
            {part: extra for extra, part in whole.extra_sources.items()},
        )
    else:
        parts, public = [Part("main", whole, tuple(range(len(inputs))))], {}
    for step in node.finishing:
        parts.append(Part(type(step).__name__, step, (parts[-1].name,)))
    public[parts[-1].name] = ""

    def key(source: int | str) -> Key:
        if isinstance(source, int):
            return inputs[source]
        return Key(name, public.get(source, f"part {source}"))

    return [
        Operation(
            name,
            layer,
            tuple(map(key, sources)),
            key(part),
            {extra: key(f"{part}:{extra}") for extra in layer.extras},
        )
        for part, layer, sources in parts
    ]


def _fuse_softmax_into_cost(operations: list[Operation]) -> list[Operation]:
    logits = {
        operation.output: operation.inputs[0]
        for operation in operations
        if isinstance(operation.layer, Activation) and operation.layer.name == "softmax"
    }
    return [
        replace(op, layer=op.layer.from_logits(), inputs=(logits[op.inputs[0]], *op.inputs[1:]))
        if isinstance(op.layer, Cost) and op.layer.reads_probabilities and op.inputs[0] in logits
        else op
        for op in operations
    ]


def _drop_unused(operations: list[Operation], wanted: set[Key]) -> list[Operation]:
    needed = set(wanted)
    for operation in reversed(operations):
        if needed.intersection(operation.outputs):
            needed.update(operation.inputs)
    return [operation for operation in operations if needed.intersection(operation.outputs)]


def _insert_relayouts(operations: list[Operation]) -> list[Operation]:
    result: list[Operation] = []
    stored: dict[Key, Spec] = {}

    def add(operation: Operation) -> Key:
        if operation.output not in stored:
            result.append(operation)
            stored.update(operation.outputs)
        return operation.output

    def arranged(key: Key, wanted: Spec, user: str) -> Key:
        if stored[key].shape == wanted.shape:
            return key
        for image, to_flat in ((stored[key], True), (wanted, False)):
            if not image.is_stored_flat:
                relayout = Relayout(image, to_flat)
                moved = Key(key.layer, f"{key.stage} as {relayout.output}")
                key = add(Operation(user, relayout, (key,), moved))
        return key

    for op in operations:
        pairs = zip(op.inputs, op.layer.reads, strict=True)
        add(replace(op, inputs=tuple(arranged(key, spec, op.owner) for key, spec in pairs)))
    return result


def _mark_in_place(operations: list[Operation]) -> list[Operation]:
    """An activation may overwrite its input if nothing else will look at that."""
    readers = [key for operation in operations for key in operation.inputs]
    spare = {key for key in readers if key.stage and readers.count(key) == 1}
    return [
        replace(op, in_place=True)
        if isinstance(op.layer, Activation) and op.layer.can_run_in_place and op.inputs[0] in spare
        else op
        for op in operations
    ]


def arrange(operations: Sequence[Operation], fed: Mapping[str, Rows]) -> dict[Key, Rows]:
    """The rows of every value, from those of the data layers. It checks that they go together."""
    rows: dict[Key, Rows] = {}
    for operation in operations:
        own = fed[operation.owner] if operation.is_data else arrange_one(operation, rows)
        rows.update(dict.fromkeys(operation.outputs, own))
    return rows


def arrange_one(operation: Operation, rows: Mapping[Key, Rows]) -> Rows:
    try:
        total, lengths = operation.layer.arrange([rows[key] for key in operation.inputs])
    except DataError as error:
        raise DataError(f"layer {operation.owner!r}: {error}") from None
    # A step within a layer goes by the name that the user knows: that of its input.
    return Rows(
        rows[operation.inputs[0]].name if operation.output.stage else operation.owner,
        total,
        lengths,
    )
