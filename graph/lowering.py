"""Turns a graph into the operations that run. The graph itself, which is what is saved, stays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from oarlock.graph.graph import Graph
from oarlock.layers.activation import Activation
from oarlock.layers.base import Layer
from oarlock.layers.cost import CrossEntropy
from oarlock.layers.data import Data
from oarlock.layers.relayout import Relayout
from oarlock.spec import Spec


class Key(NamedTuple):
    """Names a value: a layer's output, or with a stage, another form of it."""

    layer: str
    stage: str = ""


@dataclass(frozen=True)
class Operation:
    owner: str  # the layer of the graph that it is part of
    layer: Layer
    inputs: tuple[Key, ...]
    output: Key
    in_place: bool = False

    @property
    def is_data(self) -> bool:
        return isinstance(self.layer, Data)

    @property
    def stored(self) -> Spec:
        """Its output as the buffer holds it. Data stays in the order in which it is fed."""
        return self.layer.output.flat if self.is_data else self.layer.output


def lower(graph: Graph, names: Iterable[str]) -> list[Operation]:
    """The operations that compute these layers, in order."""
    wanted = {Key(name) for name in names}
    operations = _split_activations(graph)
    operations = _fuse_softmax_into_cost(operations)
    operations = _insert_relayouts(_drop_unused(operations, wanted))
    return _mark_in_place(operations)


def _split_activations(graph: Graph) -> list[Operation]:
    operations = []
    for node in graph.nodes():
        name, inputs = node.name, tuple(map(Key, node.inputs))
        linear = Key(name, "linear" if node.activation else "")
        operations.append(Operation(name, node.layer, inputs, linear))
        if node.activation:
            activation = Activation(node.activation, node.spec)
            operations.append(Operation(name, activation, (linear,), Key(name)))
    return operations


def _fuse_softmax_into_cost(operations: list[Operation]) -> list[Operation]:
    logits = {
        operation.output: operation.inputs[0]
        for operation in operations
        if isinstance(operation.layer, Activation) and operation.layer.name == "softmax"
    }
    return [
        replace(op, layer=op.layer.from_logits(), inputs=(logits[op.inputs[0]], *op.inputs[1:]))
        if isinstance(op.layer, CrossEntropy) and op.inputs[0] in logits
        else op
        for op in operations
    ]


def _drop_unused(operations: list[Operation], wanted: set[Key]) -> list[Operation]:
    needed = set(wanted)
    for operation in reversed(operations):
        if operation.output in needed:
            needed.update(operation.inputs)
    return [operation for operation in operations if operation.output in needed]


def _insert_relayouts(operations: list[Operation]) -> list[Operation]:
    result: list[Operation] = []
    stored: dict[Key, Spec] = {}

    def add(operation: Operation) -> Key:
        if operation.output not in stored:
            result.append(operation)
            stored[operation.output] = operation.stored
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
