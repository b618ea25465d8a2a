"""Turns a graph into the operations that run. The graph itself, which is what is saved, stays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.layers.activation import Activation
from oarlock.layers.arrangement import Kind
from oarlock.layers.base import Composite, Layer, Part
from oarlock.layers.conv import Conv
from oarlock.layers.cost import Cost
from oarlock.layers.data import Data
from oarlock.layers.folded import FoldedConv
from oarlock.layers.normalization import AffineChannel
from oarlock.layers.parameter import Repeat
from oarlock.layers.relayout import Relayout
from oarlock.layers.shaping import Identity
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


def lower(graph: Graph, names: Iterable[str], train: bool = True) -> list[Operation]:
    """The operations that compute these layers, in order."""
    wanted = set(map(key_of, names))
    operations = [operation for node in graph.nodes() for operation in _expand(node)]
    operations = _drop_unused(_let_costs_read_logits(operations), wanted)
    if not train:
        operations = _fold_normalizations(operations, wanted)
    return _mark_in_place(_repeat_constants(_insert_relayouts(operations)))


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
    if isinstance(whole, Identity) and len(parts) > 1:
        parts[:2] = [parts[1]._replace(inputs=(0,))]  # the next step reads the input itself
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


def _readers(operations: list[Operation]) -> Counter[Key]:
    return Counter(key for operation in operations for key in operation.inputs)


def _let_costs_read_logits(operations: list[Operation]) -> list[Operation]:
    makers = {operation.output: operation for operation in operations}

    def fused(op: Operation) -> Operation:
        if isinstance(op.layer, Cost) and (before := makers.get(op.inputs[0])):
            step = before.layer
            if isinstance(step, Activation) and op.layer.absorbs(step.name, step.width):
                return replace(
                    op, layer=op.layer.from_logits(), inputs=(*before.inputs, *op.inputs[1:])
                )
        return op

    return list(map(fused, operations))


def _fold_normalizations(operations: list[Operation], wanted: set[Key]) -> list[Operation]:
    readers, result = _readers(operations), dict[Key, Operation]()
    for op in operations:
        before = result.get(op.inputs[0]) if op.inputs else None
        if (
            before
            and isinstance(before.layer, Conv)
            and isinstance(op.layer, AffineChannel)
            and FoldedConv.fits(before.layer, op.layer)
            and readers[before.output] == 1
            and before.output not in wanted
        ):
            del result[before.output]
            result[op.output] = replace(
                op, layer=FoldedConv(before.layer, op.layer), inputs=before.inputs
            )
        else:
            result[op.output] = op
    return list(result.values())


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


def _repeat_constants(operations: list[Operation]) -> list[Operation]:
    """A value that depends on no data has one row. Beside data, it gets as many as that has."""
    constants: set[Key] = set()
    result: list[Operation] = []
    for op in operations:
        inputs, layer = list(op.inputs), op.layer
        varying = [i for i, key in enumerate(inputs) if key not in constants]
        if not varying and not op.is_data:
            constants.update(op.outputs)
        for i, key in enumerate(op.inputs):
            if varying and key in constants:
                leader = min(varying, key=lambda position: layer.kind_of(position) == Kind.ONE_EACH)
                repeat = Repeat(layer.reads[i], layer.kind_of(i), layer.reads[leader])
                inputs[i] = Key(op.owner, f"{op.output.stage} input {i}")
                result.append(Operation(op.owner, repeat, (key, op.inputs[leader]), inputs[i]))
        result.append(replace(op, inputs=tuple(inputs)))
    return result


def _mark_in_place(operations: list[Operation]) -> list[Operation]:
    """An activation may overwrite its input if nothing else will look at that."""
    readers = _readers(operations)
    # An extra output, unlike a part's, can be fetched; an activation's is needed for its gradient.
    spare = {
        op.output
        for op in operations
        if op.output.stage.startswith("part ")
        and readers[op.output] == 1
        and not isinstance(op.layer, Activation)
    }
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
        rows[operation.inputs[0]].name
        if operation.output.stage and operation.inputs
        else operation.owner,
        total,
        lengths,
    )
