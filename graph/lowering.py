"""Turns a graph into the operations that run. The graph itself, which is what is saved, stays."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oarlock.graph.graph import Graph
from oarlock.graph.node import Node
from oarlock.graph.rewrite import Edits
from oarlock.layers.activation import Activation
from oarlock.layers.base import Composite, Layer, Part
from oarlock.layers.costs.base import Cost
from oarlock.layers.data import Data
from oarlock.layers.images.affine_channel import AffineChannel
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.images.conv import Conv
from oarlock.layers.images.folded_conv import FoldedConv
from oarlock.layers.images.relayout import Relayout
from oarlock.layers.parameter import Repeat
from oarlock.layers.rows import Kind
from oarlock.layers.shaping import Identity
from oarlock.values.spec import Spec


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
    """One layer as it runs: a layer of the graph, a part of one, or a step that lowering adds."""

    owner: str  # the layer of the graph that it is part of
    layer: Layer
    inputs: tuple[Key, ...]
    output: Key
    extras: Mapping[str, Key] = field(default_factory=dict)
    in_place: bool = False
    is_bias_cancelled: bool = False  # so that its gradient is zero

    @functools.cached_property
    def outputs(self) -> dict[Key, Spec]:
        """The values that it writes, as the buffers hold them."""
        return {self.output: self.stored} | {
            key: self.layer.extras[name] for name, key in self.extras.items()
        }

    def reading(self, inputs: Sequence[Key]) -> Operation:
        return replace(self, inputs=tuple(inputs))

    @functools.cached_property
    def is_data(self) -> bool:
        return isinstance(self.layer, Data)

    @functools.cached_property
    def stored(self) -> Spec:
        """The output as its buffer holds it. Data stays in the order in which it is fed."""
        return self.layer.output.flat if self.is_data else self.layer.output


Operations = Edits[Key, Operation]


def lower(graph: Graph, names: Iterable[str], train: bool = True) -> list[Operation]:
    """The operations that compute these layers, in order."""
    wanted = set(map(key_of, names))
    operations = Operations(operation for node in graph.nodes() for operation in _expand(node))
    _let_costs_read_logits(operations)
    _drop_unused(operations, wanted)
    if train:
        _mark_cancelled_biases(operations, set(map(key_of, graph.objective)))
    else:
        _fold_normalizations(operations, wanted)
    _insert_relayouts(operations)
    _repeat_constants(operations)
    _mark_in_place(operations)
    return operations.nodes()


def lower_plainly(graph: Graph, names: Iterable[str]) -> list[Operation]:
    """The operations for export: nothing is fused, and no value is rearranged."""
    operations = Operations(operation for node in graph.nodes() for operation in _expand(node))
    _drop_unused(operations, set(map(key_of, names)))
    _repeat_constants(operations)
    return operations.nodes()


def _expand(node: Node) -> list[Operation]:
    """A layer's parts, its activation and its dropout."""
    name = node.name
    whole = node.layer
    inputs = list(map(key_of, node.inputs))
    if isinstance(whole, Composite):
        parts = list(whole.parts)
        public = {part: extra for extra, part in whole.extra_sources.items()}
    else:
        parts = [Part("main", whole, tuple(range(len(inputs))))]
        public = {}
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


def _let_costs_read_logits(operations: Operations) -> None:
    """Fuses a softmax or a sigmoid into the cost that reads it."""
    for op in operations.nodes():
        if isinstance(op.layer, Cost) and (before := operations.get(op.inputs[0])):
            step = before.layer
            if isinstance(step, Activation) and op.layer.absorbs(step.name, step.width):
                operations.replace(op.output, [replace(op, layer=op.layer.from_logits())])
                operations.set_input(op.output, 0, before.inputs[0])


def _fold_normalizations(operations: Operations, wanted: set[Key]) -> None:
    """Folds a batch norm with fixed statistics into the convolution before it."""
    for op in operations.nodes():
        before = operations.get(op.inputs[0]) if op.inputs else None
        if (
            before
            and isinstance(before.layer, Conv)
            and isinstance(op.layer, AffineChannel)
            and FoldedConv.fits(before.layer, op.layer)
            and len(operations.users(before.output)) == 1
            and before.output not in wanted
        ):
            folded = replace(op, layer=FoldedConv(before.layer, op.layer), inputs=before.inputs)
            operations.replace(op.output, [folded])
            operations.erase(before.output)


def _mark_cancelled_biases(operations: Operations, objective: set[Key]) -> None:
    """Marks each bias that a batch norm just after it takes off again with the mean.

    Computed, its gradient is pure rounding. Adam would make full steps of it, which would differ
    with the number of threads or ranks.
    """
    for op in operations.nodes():
        before = operations.get(op.inputs[0]) if op.inputs else None
        if (
            before
            and before.layer.has_channel_bias
            and isinstance(op.layer, BatchNorm)
            and not op.layer.is_fixed_in_training
            and op.layer.output == before.layer.output
            and len(operations.users(before.output)) == 1
            and before.output not in objective
        ):
            operations.replace(before.output, [replace(before, is_bias_cancelled=True)])


def _drop_unused(operations: Operations, wanted: set[Key]) -> None:
    for op in reversed(operations.nodes()):
        if not any(key in wanted or operations.users(key) for key in op.outputs):
            operations.erase(op.output)


def _insert_relayouts(operations: Operations) -> None:
    """Transposes an image wherever a layer reads it in another order than it is stored in."""
    stored = {key: spec for op in operations.nodes() for key, spec in op.outputs.items()}

    def arranged(key: Key, wanted: Spec, user: Operation) -> Key:
        for image, to_flat in ((stored[key], True), (wanted, False)):
            if not image.is_stored_flat:
                relayout = Relayout(image, to_flat)
                moved = Key(key.layer, f"{key.stage} as {relayout.output}")
                if not operations.get(moved):
                    operations.insert(Operation(user.owner, relayout, (key,), moved), user.output)
                key = moved
        return key

    for op in operations.nodes():
        for position, (key, wanted) in enumerate(zip(op.inputs, op.layer.reads, strict=True)):
            if stored[key].shape != wanted.shape:
                operations.set_input(op.output, position, arranged(key, wanted, op))


def _repeat_constants(operations: Operations) -> None:
    """Repeats the one row of a value that depends on no data, wherever it meets data."""
    constants: set[Key] = set()
    for op in operations.nodes():
        layer = op.layer
        varying = [i for i, key in enumerate(op.inputs) if key not in constants]
        if not varying and not op.is_data:
            constants.update(op.outputs)
        for i, key in enumerate(op.inputs):
            if varying and key in constants:
                leader = min(varying, key=lambda position: layer.kind_of(position) == Kind.ONE_EACH)
                repeat = Repeat(layer.reads[i], layer.kind_of(i), layer.reads[leader])
                repeated = Key(op.owner, f"{op.output.stage} input {i}")
                operations.insert(
                    Operation(op.owner, repeat, (key, op.inputs[leader]), repeated), op.output
                )
                operations.set_input(op.output, i, repeated)


def _mark_in_place(operations: Operations) -> None:
    """Lets an activation overwrite its input, if nothing else will look at that."""
    for op in operations.nodes():
        if isinstance(op.layer, Activation) and op.layer.can_run_in_place:
            before = operations.get(op.inputs[0])
            # An extra output, unlike a part's, can be fetched. An activation's gradient needs its.
            if (
                before
                and before.output.stage.startswith("part ")
                and len(operations.users(before.output)) == 1
                and not isinstance(before.layer, Activation)
            ):
                operations.replace(op.output, [replace(op, in_place=True)])
