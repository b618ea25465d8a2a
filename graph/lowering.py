"""Turns a graph into the operations that run. The graph itself, which is what is saved, stays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from oarlock.errors import Error
from oarlock.graph import image_rules, norm_rules
from oarlock.graph.graph import Graph
from oarlock.graph.node import Node, layer_of
from oarlock.graph.operation import OF_MEMBERS, Key, Operation, Operations, key_of
from oarlock.graph.scan import fold_group
from oarlock.layers.activation import Activation
from oarlock.layers.base import Composite, Input, Part
from oarlock.layers.costs.base import Cost
from oarlock.layers.fc import FullyConnected
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.parameter import Repeat
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.groups import EachStep, Memory
from oarlock.layers.shaping import Identity
from oarlock.layers.tables.ensemble import ForEachMember, MemberMean
from oarlock.proto import LayerConfig


def lower(
    graph: Graph, names: Iterable[str], train: bool = True, fuses_images: bool = True
) -> list[Operation]:
    """The operations that compute these layers, in order."""
    names = list(names)
    wanted = set(map(key_of, names)) | _kept_for_groups(graph, names, train)
    operations = Operations(operation for node in graph.nodes() for operation in _expand(node))
    if train:
        _score_members_alone(operations)
    _let_costs_read_logits(operations)
    _drop_unused(operations, wanted)
    if train:
        image_rules.mark_cancelled_biases(operations, set(map(key_of, graph.objective)))
    else:
        image_rules.fold_normalizations(operations, wanted)
    if fuses_images:
        image_rules.fuse_normalizations(operations, wanted)
        image_rules.fuse_max_pools(operations, wanted)
    image_rules.insert_relayouts(operations)
    constants = _repeat_constants(operations)
    norm_rules.fuse_residuals(operations, wanted, set(map(key_of, graph.objective)))
    _mark_in_place(operations)
    for name, group in graph.groups.items():
        fold_group(operations, name, group.starts, wanted, constants)
    if train:
        _mark_gradients_in_place(operations, wanted)
    return operations.nodes()


def lower_plainly(graph: Graph, names: Iterable[str]) -> list[Operation]:
    """The operations for export: nothing is fused, and no value is rearranged."""
    operations = Operations(operation for node in graph.nodes() for operation in _expand(node))
    _drop_unused(operations, set(map(key_of, names)))
    _repeat_constants(operations)
    return operations.nodes()


def _kept_for_groups(graph: Graph, names: list[str], train: bool) -> set[Key]:
    """The values that a Scan reads besides its inputs. It refuses what no step can do."""
    for name in map(layer_of, names):
        if group := graph.within.get(name):
            raise Error(
                f"{name!r} is part of the step of {group!r}. To get its values, list it in that "
                f"group's inputs, and ask for `{group}:{name}`."
            )
    kept = set()
    for node in graph.needed_for(names) if graph.groups else ():
        layer = node.layer
        if isinstance(layer, EachStep | Memory):
            kept.add(key_of(node.config.of or node.name))
        uses_batch = isinstance(layer, BatchNorm) and not (
            layer.is_fixed_in_training if train else layer.is_fixed_in_testing
        )
        if uses_batch and node.name in graph.within:
            problem = "a step has no whole batch to measure. Use a layer_norm in a group"
            raise graph.error(node, f"{problem}, or set `use_global_stats: true`.")
    return kept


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
        public = {f"main:{extra}": extra for extra in whole.extras}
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


def _score_members_alone(operations: Operations) -> None:
    """Makes the cost of an ensemble's mean the mean of its members' costs."""
    for op in operations.nodes():
        mean = operations.get(op.inputs[0]) if isinstance(op.layer, Cost) else None
        if mean is None or not isinstance(mean.layer, MemberMean):
            continue
        (members,) = mean.inputs
        repeats = [
            Operation(
                op.owner,
                ForEachMember(op.layer.reads[i], op.layer.reads[0]),
                (key, members),
                Key(op.owner, f"members of input {i}"),
            )
            for i, key in enumerate(op.inputs)
            if i
        ]
        inputs = (members, *(each.output for each in repeats))
        costs = replace(op, inputs=inputs, output=Key(op.owner, OF_MEMBERS))
        averaging = MemberMean(LayerConfig(), [Input(op.owner, op.layer.output)])
        average = Operation(op.owner, averaging, (costs.output,), op.output)
        operations.replace(op.output, [*repeats, costs, average])


def _let_costs_read_logits(operations: Operations) -> None:
    """Fuses a softmax or a sigmoid into the cost that reads it."""
    for op in operations.nodes():
        if isinstance(op.layer, Cost) and (before := operations.get(op.inputs[0])):
            step = before.layer
            if isinstance(step, Activation) and op.layer.absorbs(step.name, step.width):
                operations.replace(op.output, [replace(op, layer=op.layer.from_logits())])
                operations.set_input(op.output, 0, before.inputs[0])


def _drop_unused(operations: Operations, wanted: set[Key]) -> None:
    for op in reversed(operations.nodes()):
        if not any(key in wanted or operations.users(key) for key in op.outputs):
            operations.erase(op.output)


def _repeat_constants(operations: Operations) -> set[Key]:
    """Repeats the one row of a value that depends on no data, wherever it meets data.

    Returns those values.
    """
    constants: set[Key] = set()
    for op in operations.nodes():
        layer = op.layer
        varying = [i for i, key in enumerate(op.inputs) if key not in constants]
        if not varying and not (op.is_data or isinstance(layer, Memory)):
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
    return constants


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


def _mark_gradients_in_place(operations: Operations, wanted: set[Key]) -> None:
    """Lets a cost write its gradient over the scores, if nothing else will look at them.

    They must come from an fc, which can make them again for a second backward pass.
    """
    for op in operations.nodes():
        if isinstance(op.layer, Cost) and op.layer.can_overwrite_input:
            before = operations.get(op.inputs[0])
            if (
                before
                and isinstance(before.layer, FullyConnected)
                and len(operations.users(before.output)) == 1
                and before.output not in wanted
            ):
                operations.replace(op.output, [replace(op, is_gradient_in_place=True)])
