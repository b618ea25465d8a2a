"""Runs a recurrent group.

Mostly, one StepPlan is replayed for every step. In training, its arrays are then copied to a tape
after each step, and back before that step's backward pass. Where the steps differ in shape, or a
layer keeps values on the host, each step is recorded with arrays of its own.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock.graph.operation import Key, Operation
from oarlock.graph.scan import MemoryLink, Scan
from oarlock.kernels.recording import Derived
from oarlock.kernels.spare_rows import NeedsExactRows
from oarlock.kernels.types import Array, Program, Step, address_of
from oarlock.layers.base import Call, Gradients, as_rows, start_once
from oarlock.runtime.capacity import has_sequences
from oarlock.runtime.step_plan import (
    Held,
    StepArrays,
    StepParameters,
    StepPlan,
    copy_values,
    rows_of_step,
)
from oarlock.runtime.step_tables import steps_of
from oarlock.runtime.tape import Tape
from oarlock.values.spec import Rows

_WEIGHTS_WORTH_WAITING = 1 << 14  # a smaller gradient stays in the cache from step to step


def runnable(operations: Sequence[Operation]) -> list[Operation]:
    """The same operations, with passes for each Scan."""
    return [
        dataclasses.replace(op, layer=ScanRunner(op.layer)) if isinstance(op.layer, Scan) else op
        for op in operations
    ]


class ScanRunner(Scan):
    """A Scan with its passes, and with the memory that all the plans of its network share."""

    def __init__(self, scan: Scan) -> None:
        body = dataclasses.replace(scan.body, operations=runnable(scan.body.operations))
        super().__init__(body, scan.reads, scan.outputs)
        self._packed: dict[Hashable, Derived] = {}
        self._memory: dict[str, Array] = {}

    def forward(self, call: Call) -> None:
        call.kept["passes"] = _Passes(self, call)

    def backward(self, call: Call, gradients: Gradients) -> None:
        call.kept["passes"].record_backward(gradients)

    def packed_weights(self, call: Call, direction: str) -> Derived:
        """Where one pass keeps what it derives from the weights, for all its steps."""
        key = direction, id(call.kernels), *map(address_of, call.parameters)
        return self._packed.setdefault(key, Derived(call.parameters, call.kernels.link))

    def shared_memory(self, call: Call, direction: str, size: int) -> Array:
        """At least so many bytes for a tape. A plan at a capacity cannot know its most steps."""
        if len(self._memory.get(direction, ())) < size:
            self._memory[direction] = call.kernels.zeros(size + size // 2, np.uint8)
        return self._memory[direction]


class _Passes:
    """The passes of one call of a Scan. Making one records the forward pass."""

    def __init__(self, scan: ScanRunner, call: Call) -> None:
        self._scan = scan
        self._body = scan.body
        self._call = call
        self._kernels = kernels = call.kernels
        self._spare_rows = kernels.recorder.spare_rows
        self._arrays = StepArrays(call, self._spare_rows)
        self._key = call.division.sample_key if call.division else call.random_key
        self._lengths_seen = b""
        self._tables: Sequence[Array] = ()
        step_rows = self._follow_lengths()

        outer = kernels.recorder.derived
        values = {spec.name: w for spec, w in zip(scan.parameters, call.parameters, strict=True)}
        self._parameters = StepParameters(values, outer or scan.packed_weights(call, "forward"))
        with kernels.record() as first_steps:
            held = [self._boot(link) for link in self._body.memories]
        self._is_unrolled = self._needs_unrolling(step_rows[0], held)
        self._plans: list[StepPlan] = []
        self._handovers: list[list[Step]] = []
        for rows in step_rows if self._is_unrolled else step_rows[:1]:
            plan = StepPlan(scan, call, self._parameters, self._spare_rows, rows, held)
            handover, held = plan.record_handover(in_place=not self._is_unrolled)
            self._plans.append(plan)
            self._handovers.append(handover)
        with kernels.record() as last_steps:
            for link, own in zip(self._body.memories, held, strict=True):
                if call.carried:
                    copy_values(call, own.array, self._carried(link, own))

        self._backward_steps: list[list[Step]] = []
        self._programs: dict[str, list[Program]] = {}
        self._products: list[tuple[Array, Array, Array]] = []  # two factors, and a gradient
        has_tape = call.train and not self._is_unrolled
        self._traces = self._new_tape("forward", self._plans[0].traces if has_tape else ())
        self._submit(first_steps, outer, self._run_forward, last_steps)

    def _follow_lengths(self) -> list[list[Rows]]:
        """Makes the tables for the batch, and returns the rows of each step's inputs."""
        inputs = self._call.rows[: len(self._body.steps)]
        self._lengths_seen = self._call.lengths.tobytes()
        tables, lengths = steps_of(self._scan, inputs)
        self._tables = [self._kernels.upload(table, "int32") for table in tables]
        names = [key.layer for key in self._body.steps]
        if not self._body.is_nested:
            return [[Rows(name, len(self._call.lengths)) for name in names]] * len(tables)
        return [
            [Rows(name, int(each.sum()), each) for name, each in zip(names, own, strict=True)]
            for own in lengths
        ]

    def _boot(self, link: MemoryLink) -> Held:
        """Records the setting of a memory for the first step."""
        call = self._call
        spec = link.layer.output
        rows = Rows(link.key.layer, len(call.lengths))
        if link.is_sequence and link.boot is not None:
            rows = call.rows[link.boot]._replace(name=rows.name)
        shape = (rows.total, *spec.stored_shape)
        held = Held(self._arrays.take(shape, "int32" if spec.ids else None, rows), rows)
        if link.boot is not None:
            copy_values(call, call.inputs[link.boot], held.array)
        elif spec.ids:
            call.kernels.compute_on(held.array.fill, link.layer.initial_id)
        else:
            call.kernels.matrix.clear(held.array)
        if call.carried:
            state = self._carried(link, held)
            if link.layer.carry_obstacle():
                start_once(call, link.key.layer, as_rows(held.array), state)
            copy_values(call, state, held.array)
        return held

    def _carried(self, link: MemoryLink, held: Held) -> Array:
        assert self._call.carried
        return self._call.carried(link.key.layer, as_rows(held.array).shape, held.rows.lengths)

    def _needs_unrolling(self, steps: Sequence[Rows], held: Sequence[Held]) -> bool:
        """Whether each step needs a plan of its own. It refuses spare rows that it cannot serve."""
        body = self._body
        rows = rows_of_step(self._scan, self._call, steps, [each.rows for each in held])
        changes_shape = any(
            link.is_sequence and not _same(rows[link.source].lengths, rows[link.key].lengths)
            for link in body.memories
        )
        is_unrolled = body.is_nested or changes_shape or self._scan.runs_on_host
        layers = [op.layer for op in body.operations if has_sequences(op, rows)]
        fits = all(
            each.takes_spare_rows and not (each.max_length or isinstance(each, Scan))
            for each in layers
        )
        if self._spare_rows and (is_unrolled or not fits):
            raise NeedsExactRows(f"the step of {body.name!r} takes no spare rows")
        return is_unrolled

    def _new_tape(self, direction: str, arrays: Sequence[Array]) -> Tape:
        def memory_for(size: int) -> Array:
            if self._spare_rows:
                return self._scan.shared_memory(self._call, direction, size)
            return self._arrays.take((size,), np.uint8)

        tape = Tape(self._kernels, arrays, memory_for)
        tape.make_room(len(self._tables))
        return tape

    def _make_room(self, tape: Tape) -> None:
        if self._spare_rows and tape.make_room(len(self._tables)):
            self._programs.clear()

    def _submit(
        self, first: list[Step], outer: Derived | None, loop: Step, last: list[Step]
    ) -> None:
        packing = [] if outer else self._parameters.derived.steps
        for step in (*packing, *first):
            self._kernels.recorder.submit(step)
        self._kernels.compute_on(loop)
        for step in last:
            self._kernels.recorder.submit(step)

    def _run_forward(self) -> None:
        if self._spare_rows and self._call.lengths.tobytes() != self._lengths_seen:
            self._follow_lengths()
        self._make_room(self._traces)
        self._run("forward", self._forward_program, range(len(self._tables)))

    def _run_backward(self) -> None:
        steps = len(self._tables)
        self._make_room(self._factors)
        self._run("backward", self._backward_program, range(steps)[::-1])
        tables = iter(self._factors.tables)
        for *factors, dw in self._products:
            left, right = (next(tables)[:steps].reshape(-1, each.shape[1]) for each in factors)
            self._kernels.matrix.multiply(left, right, dw, transpose_a=True, accumulate=True)

    def _run(self, direction: str, make: Callable[[int], list[Step]], numbers: range) -> None:
        if direction not in self._programs:
            made = map(make, range(len(self._plans)))
            self._programs[direction] = list(map(self._kernels.link, made))
        programs = self._programs[direction]
        for number in numbers:
            own = number if self._is_unrolled else 0
            plan = self._plans[own]
            plan.table[...] = self._tables[number]
            plan.parts.random_key[...] ^= self._key
            programs[own]()

    def _forward_program(self, index: int) -> list[Step]:
        plan = self._plans[index]
        return [
            *plan.forward_steps,
            *self._traces.saving(plan.parts.number),
            *self._handovers[index],
        ]

    def _backward_program(self, index: int) -> list[Step]:
        number = self._plans[index].parts.number
        steps = self._backward_steps[index]
        return [*self._traces.restoring(number), *steps, *self._factors.saving(number)]

    def _add_product(self, left: Array, right: Array, dw: Array) -> None:
        """dw += left.T @ right; if it can wait, as one product for all the steps."""
        has_spare_rows = any(map(self._spare_rows.rows_of, (left, right)))
        if self._is_unrolled or has_spare_rows or dw.size < _WEIGHTS_WORTH_WAITING:
            self._kernels.matrix.multiply(left, right, dw, transpose_a=True, accumulate=True)
            return
        kept = self._arrays.like(left), self._arrays.like(right)
        for array, own in zip((left, right), kept, strict=True):
            copy_values(self._call, array, own)
        self._products.append((*kept, dw))

    def record_backward(self, gradients: Gradients) -> None:
        kernels = self._kernels
        outer = kernels.recorder.derived
        self._parameters.derived = outer or self._scan.packed_weights(self._call, "backward")
        found = zip(self._scan.parameters, gradients.parameters, strict=True)
        self._parameters.grads = {spec.name: dw for spec, dw in found if dw is not None}

        last = self._plans[-1]
        shapes = [last.result_of(link) for link in self._body.memories]
        dafter = self._memory_gradients(shapes if self._is_unrolled else last.before)
        with kernels.record() as first_steps:
            for array in (*gradients.inputs, *gradients.parameters, *dafter.values()):
                if array is not None and array.size:
                    kernels.matrix.clear(array)
        self._backward_steps = []
        self._products = []
        self._programs.pop("backward", None)
        for plan in reversed(self._plans):
            dbefore = self._memory_gradients(plan.before) if self._is_unrolled else dafter
            self._backward_steps.insert(
                0, plan.record_backward(gradients, dafter, dbefore, self._add_product)
            )
            dafter = dbefore
        self._factors = self._new_tape("backward", [x for own in self._products for x in own[:2]])
        with kernels.record() as last_steps:
            for link in self._body.memories:
                if link.boot is not None and (dboot := gradients.inputs[link.boot]) is not None:
                    copy_values(self._call, dafter[link.key], dboot)
        self._submit(first_steps, outer, self._run_backward, last_steps)

    def _memory_gradients(self, held: Sequence[Held]) -> dict[Key, Array]:
        pairs = zip(self._body.memories, held, strict=True)
        return {
            link.key: self._arrays.like(*own) for link, own in pairs if not link.layer.output.ids
        }


def _same(a: Any, b: Any) -> bool:
    return a is b or np.array_equal(a, b)
