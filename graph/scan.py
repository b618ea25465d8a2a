"""The Scan, which runs a group's step for every step, and the rule of lowering that makes one."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from oarlock.errors import DataError
from oarlock.graph.operation import Key, Operation, Operations, key_of
from oarlock.kernels.types import Array
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.layers.parameter import Repeat
from oarlock.layers.rows import (
    Kind,
    lengths_of,
    require_aligned,
    require_one_each,
    require_same_count,
    sublengths_of,
)
from oarlock.layers.sequences.groups import EachStep, Memory, RecurrentGroup
from oarlock.layers.shaping import Identity
from oarlock.values.ragged import subsequence_counts
from oarlock.values.spec import Rows, Spec


class MemoryLink(NamedTuple):
    """A memory within a step, and where its values come from."""

    key: Key
    layer: Memory
    source: Key  # the value that it shows at the next step
    boot: int | None  # the position of the Scan's input that it starts as

    @property
    def is_sequence(self) -> bool:
        return self.layer.output_kind == Kind.STEPS


@dataclass(frozen=True)
class StepBody:
    """One step of a group. The Scan's inputs are its `steps`, then the boots, then the statics."""

    name: str
    operations: Sequence[Operation]
    steps: Sequence[Key]  # the values that show one step of an input
    memories: Sequence[MemoryLink]
    statics: Sequence[Key]  # the values from outside that are the same at every step
    results: Sequence[Key]  # which give the Scan's output, and then its extra ones
    is_nested: bool
    is_reversed: bool


class Scan(Layer):
    """A recurrent group as one operation. The runtime supplies its passes."""

    output_kind = Kind.STEPS
    takes_spare_rows = True

    def __init__(self, body: StepBody, reads: Sequence[Spec], outputs: dict[str, Spec]) -> None:
        """The first of `outputs` is the main one, whatever its name."""
        self.body = body
        self.reads = reads
        self.outputs = outputs
        (_, self.output), *extras = outputs.items()
        self.extras = dict(extras)
        layers = [op.layer for op in body.operations]
        self.parameters = list({p.name: p for layer in layers for p in layer.parameters}.values())
        self.flops = sum(layer.flops for layer in layers)
        self.runs_on_host = any(layer.runs_on_host for layer in layers)

    def step_counts(self, rows: Rows) -> Array:
        """The steps that each sequence of an input takes."""
        lengths = lengths_of(rows)
        return subsequence_counts(lengths, sublengths_of(rows)) if self.body.is_nested else lengths

    def arrange(self, inputs: Sequence[Rows]) -> tuple[int, Array]:
        first, *others = inputs[: len(self.body.steps)]
        counts = self.step_counts(first)
        for other in others:
            require_same_count(first, other)
            if not self.body.is_nested:
                require_aligned(first, other)
            elif (differ := self.step_counts(other) != counts).any():
                raise DataError(
                    f"sequence {differ.argmax()} has more sub-sequences in one of {first.name!r} "
                    f"and {other.name!r}. Give both as many."
                )
        for memory in self.body.memories:
            if memory.boot is not None and memory.is_sequence:
                require_same_count(first, inputs[memory.boot])
            elif memory.boot is not None:
                require_one_each(inputs[memory.boot], first)
        return first.total, lengths_of(first)

    def forward(self, call: Call) -> None:
        raise NotImplementedError("runtime/scan.py runs it")

    def backward(self, call: Call, gradients: Gradients) -> None:
        raise NotImplementedError("runtime/scan.py runs it")


class _Copy(Identity):
    def __init__(self, spec: Spec) -> None:
        self.reads = [spec]
        self.output = spec


def fold_group(
    operations: Operations, name: str, starts: Sequence[str], wanted: Set[Key], constants: Set[Key]
) -> None:
    """Puts one Scan in the place of a group's operations. Groups within it are folded already.

    `starts` are its each_step and memory layers. `constants` are the values of one row.
    """
    end = operations.get(Key(name))
    if end is None:  # nothing needs it
        return
    assert isinstance(end.layer, RecurrentGroup)
    marks = [op for each in starts if (op := operations.get(Key(each)))]
    steps = [op for op in marks if isinstance(op.layer, EachStep)]
    inner = _descendants(operations, marks, end)
    stored = {key: spec for op in operations.nodes() for key, spec in op.outputs.items()}

    extras = {n: key for n, key in end.extras.items() if key in wanted or operations.users(key)}
    sources = dict(zip(["", *end.extras], end.inputs, strict=True))
    results = [sources[each] for each in ("", *extras)]
    needed, memories = _needed(inner, marks, results)

    # A result is always made within the step, and so has an array and a gradient of its own.
    made = {key for op in needed for key in op.outputs}
    copies: dict[Key, Key] = {}
    for key in dict.fromkeys([*results, *(key_of(layer.of) for _, layer in memories)]):
        if key not in made:
            copies[key] = Key(name, f"copy of {key.layer}:{key.stage}")
            needed.append(Operation(name, _Copy(stored[key]), (key,), copies[key]))

    inputs = [op.inputs[0] for op in steps]
    reads = [op.layer.reads[0] for op in steps]
    links = []
    for op, layer in memories:
        source = key_of(layer.of)
        position = len(inputs) if op.inputs else None
        links.append(MemoryLink(op.output, layer, copies.get(source, source), position))
        for boot in op.inputs:
            if boot in constants:
                repeat = Repeat(layer.output, Kind.ONE_EACH, reads[0])
                repeated = Key(op.owner, "boot")
                operations.insert(Operation(name, repeat, (boot, inputs[0]), repeated), end.output)
                boot = repeated
            inputs.append(boot)
            reads.append(layer.output)

    own = {*made, *(op.output for op in marks)}
    statics = list(dict.fromkeys(key for op in needed for key in op.inputs if key not in own))
    body = StepBody(
        name,
        needed,
        [op.output for op in steps],
        links,
        statics,
        [copies.get(key, key) for key in results],
        steps[0].layer.reads_nested,
        end.layer.reversed,
    )
    outputs = {"": end.layer.output} | {each: end.layer.extras[each] for each in extras}
    scan = Scan(body, [*reads, *map(stored.__getitem__, statics)], outputs)
    operations.replace(end.output, [Operation(name, scan, (*inputs, *statics), end.output, extras)])
    for op in (*marks, *inner):
        operations.remove(op.output)


def _descendants(
    operations: Operations, marks: Sequence[Operation], end: Operation
) -> list[Operation]:
    """The operations between the marks and the end, in order."""
    keys = {op.output for op in marks}
    found = []
    for op in operations.nodes():
        if op.output != end.output and keys.intersection(op.inputs):
            keys.update(op.outputs)
            found.append(op)
    return found


def _needed(
    inner: Sequence[Operation], marks: Sequence[Operation], results: Sequence[Key]
) -> tuple[list[Operation], list[tuple[Operation, Memory]]]:
    """The operations and the memories that the results depend on, at this step or a later one."""
    memories = [(op, op.layer) for op in marks if isinstance(op.layer, Memory)]
    reads = {key: op.inputs for op in inner for key in op.outputs}
    reads |= {op.output: (key_of(layer.of),) for op, layer in memories}
    keys: set[Key] = set()
    waiting = list(results)
    while waiting:
        if (key := waiting.pop()) not in keys:
            keys.add(key)
            waiting += reads.get(key, ())
    needed = [op for op in inner if keys.intersection(op.outputs)]
    return needed, [(op, layer) for op, layer in memories if op.output in keys]
