"""Splits a lowered model for generation: what is computed once, and what for each new id."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from oarlock.graph.graph import Graph
from oarlock.graph.lowering import lower
from oarlock.graph.operation import Key, Operation, Operations
from oarlock.graph.scan import Scan
from oarlock.layers.base import Input, Layer
from oarlock.layers.parameter import Repeat
from oarlock.layers.rows import Kind
from oarlock.layers.sequences.attention import Attend, Rotate
from oarlock.layers.sequences.positions import Positions
from oarlock.layers.sequences.recurrent_cells import Recurrence
from oarlock.layers.sequences.resumed import CachedAttend, Cursor, PositionAt, RotateAt
from oarlock.layers.sequences.steps import Expand, LastStep
from oarlock.proto import LayerConfig


class Stepwise(NamedTuple):
    """A model's operations in two parts, each in order."""

    context: list[Operation]  # those that do not depend on the ids so far, and the data layers
    steps: list[Operation]

    def shared_values(self) -> list[str]:
        """The values of the context that the steps read."""
        made = {key for op in self.steps for key in op.outputs}
        read = dict.fromkeys(key for op in self.steps for key in op.inputs if key not in made)
        return [":".join(key) for key in read]

    def for_next_step(self, cursor: Cursor) -> list[Operation]:
        """The steps, for one new id of each sequence."""
        return [replace(op, layer=_at_cursor(op.layer, cursor)) for op in self.steps]

    def for_prompts(self, cursor: Cursor) -> list[Operation]:
        """The steps, for the first ids of each sequence. They give the last one's result alone."""
        operations = Operations(
            replace(op, layer=CachedAttend(own, cursor, True))
            if (own := _caching(op.layer))
            else op
            for op in self.steps
        )
        # The scores of all the other steps would take more time and memory than the rest.
        head = self.steps[-1]
        while (before := operations.get(head.inputs[0])) and _is_by_row(before):
            if len(operations.users(before.output)) > 1:
                break
            head = before
        if _is_by_row(head) and _is_by_row(self.steps[-1]) and not head.layer.reads[0].ids:
            pick = LastStep(LayerConfig(), [Input("", head.layer.reads[0])])
            last = Operation(head.owner, pick, head.inputs, Key(head.owner, "last step"))
            operations.insert(last, before=head.output)
            operations.set_input(head.output, 0, last.output)
        return operations.nodes()


def split_for_generation(graph: Graph, probabilities: str, previous: str) -> Stepwise:
    """It refuses a model in which a step depends on later ones, or cannot be resumed."""
    split = Stepwise([], [])
    varying = {Key(previous)}
    constant_boots: set[Key] = set()  # of the ids, they know only how many sequences there are
    for op in lower(graph, [probabilities], train=False, fuses_images=False):
        positions = [i for i, key in enumerate(op.inputs) if key in varying]
        if not positions:
            split.context.append(op)
            continue
        if isinstance(op.layer, Repeat) and op.layer.kind == Kind.ONE_EACH:
            constant_boots.add(op.output)
        elif isinstance(op.layer, Scan):
            positions = [i for i in positions if op.inputs[i] not in constant_boots]
        if not _can_resume(op.layer, positions):
            raise graph.error(
                graph.get_node(op.owner),
                f"it cannot run one step of {previous!r} at a time, which generation needs. Only "
                "layers that work row by row, positions, causal attention, and recurrent layers "
                "and groups that run forwards can.",
            )
        varying.update(op.outputs)
        split.steps.append(op)
    if not split.steps:
        raise graph.source.error(
            ("model", "generation"), f"{probabilities!r} does not depend on {previous!r}."
        )
    return split


def _can_resume(layer: Layer, positions: Sequence[int]) -> bool:
    """`positions` are those of its inputs that depend on the ids so far."""
    if isinstance(layer, Attend):
        return positions == [0] and layer.heads.causal == (len(layer.reads) == 1)
    if isinstance(layer, Recurrence) and layer.kind_of(0) == Kind.STEPS:
        return positions == [0] and not layer.settings.cell.reversed
    if isinstance(layer, Scan):
        body = layer.body
        return positions == [*range(len(body.steps))] and not (body.is_reversed or body.is_nested)
    if isinstance(layer, Expand | Repeat):
        return positions == [1] and not layer.reads_nested
    if isinstance(layer, Rotate | Positions):
        return True
    is_by_row = all(layer.kind_of(position) == Kind.ROWS for position in positions)
    return is_by_row and layer.output_kind == Kind.ROWS


def _is_by_row(op: Operation) -> bool:
    layer = op.layer
    has_one_each_way = len(op.inputs) == len(op.outputs) == 1 and not layer.reads[0].is_image
    return has_one_each_way and layer.kind_of(0) == layer.output_kind == Kind.ROWS


def _caching(layer: Layer) -> Attend | None:
    return layer if isinstance(layer, Attend) and layer.heads.causal else None


def _at_cursor(layer: Layer, cursor: Cursor) -> Layer:
    if attend := _caching(layer):
        return CachedAttend(attend, cursor, False)
    if isinstance(layer, Rotate):
        return RotateAt(layer, cursor)
    if isinstance(layer, Positions) and not layer.steps_in_row:
        return PositionAt(layer, cursor)
    return layer
