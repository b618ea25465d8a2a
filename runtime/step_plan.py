"""The recorded passes of one step of a recurrent group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.errors import DataError
from oarlock.graph.operation import Key
from oarlock.graph.scan import MemoryLink, Scan
from oarlock.kernels.recording import Derived
from oarlock.kernels.spare_rows import SpareRows
from oarlock.kernels.types import Array, Step
from oarlock.layers.base import AddProduct, Call, Gradients, as_rows
from oarlock.layers.join import copy
from oarlock.runtime.backward import BackwardRecorder
from oarlock.runtime.batch_rows import arrange
from oarlock.runtime.forward import ForwardRecorder, Resources
from oarlock.runtime.shares import Share
from oarlock.runtime.step_tables import StepTable
from oarlock.system.ranks import ALONE
from oarlock.values.spec import Rows


@dataclass
class StepParameters:
    """The parameters of a Scan's call. Those that learn are known in the backward pass."""

    values: dict[str, Array]
    derived: Derived
    grads: dict[str, Array] = field(default_factory=dict)
    used_rows: dict[str, Array] = field(default_factory=dict)

    def learns(self, name: str) -> bool:
        return name in self.grads


class StepArrays:
    """Takes arrays from a Scan's call, and lists them. None is given back."""

    def __init__(self, call: Call, spare_rows: SpareRows) -> None:
        self._call = call
        self.spare_rows = spare_rows
        self.taken: list[Array] = []

    def take(self, shape: tuple[int, ...], dtype: Any = None, rows: Rows | None = None) -> Array:
        array = self._call.allocate(shape, dtype)[...]  # a view, as arrays are told by their base
        self.spare_rows.declare(array, self.spare_rows.rows_for(rows.lengths) if rows else None)
        self.taken.append(array)
        return array

    def like(self, other: Array, rows: Rows | None = None) -> Array:
        return self.take(other.shape, other.dtype, rows)

    def give_back(self, array: Array) -> None:
        """The next step needs it again."""


class Held(NamedTuple):
    """What a memory holds between two steps."""

    array: Array
    rows: Rows


def rows_of_step(
    scan: Scan, call: Call, steps: Sequence[Rows], memories: Sequence[Rows]
) -> dict[Key, Rows]:
    """The rows of every value of a step, given those of its inputs and memories."""
    body = scan.body
    given = dict(zip(body.steps, steps, strict=True))
    given |= {link.key: rows for link, rows in zip(body.memories, memories, strict=True)}
    given |= zip(body.statics[::-1], call.rows[::-1], strict=False)
    rows = arrange(body.operations, {}, given)
    wanted = dict.fromkeys(body.results, steps[0].total)
    wanted |= {link.source: len(call.lengths) for link in body.memories if not link.is_sequence}
    for key, total in wanted.items():
        if rows[key].total != total:
            raise DataError(
                f"layer {body.name!r}: {rows[key].name!r} has {rows[key].total} rows in a step, "
                f"and must have {total}. A result has the rows of the first each_step, and a "
                "memory one for each sequence. Pool it or expand it."
            )
    return rows


class StepPlan:
    """One step: it reads its rows, runs the group's layers, and hands on results and memories.

    What it does follows from `table`, so one plan can serve every step with the same shape.
    """

    def __init__(
        self,
        scan: Scan,
        call: Call,
        parameters: StepParameters,
        spare_rows: SpareRows,
        steps: Sequence[Rows],
        before: Sequence[Held],
    ) -> None:
        body = self._body = scan.body
        self._call = call
        self._kernels = kernels = call.kernels
        self.before = before
        self._arrays = arrays = StepArrays(call, spare_rows)
        totals = [rows.total for rows in steps]
        self.table = kernels.zeros(4 + len(call.lengths) + 2 * sum(totals), "int32")
        self.parts = parts = StepTable.within(self.table, len(call.lengths), totals)
        self._rows = rows_of_step(scan, call, steps, [held.rows for held in before])

        given = {link.key: held.array for link, held in zip(body.memories, before, strict=True)}
        given |= zip(body.statics[::-1], call.inputs[::-1], strict=False)
        with kernels.record() as self.forward_steps:
            for key, x, sources in zip(body.steps, call.inputs, parts.sources, strict=False):
                given[key] = arrays.take((len(sources), *x.shape[1:]), x.dtype)
                kernels.rows.pick(as_rows(x), sources, as_rows(given[key]))
        resources = Resources(
            kernels, parameters, arrays, parts.random_key, None, ALONE, None, is_repeated=True
        )
        share = Share(self._rows, parts.random_key)
        self._forward = ForwardRecorder(
            body.operations, self._rows, spare_rows, share, call.train, resources, given
        )
        sections = self._forward.record(set())
        self.forward_steps += [step for section in sections for step in section.steps]
        # All that the backward pass may read, of what the next step overwrites.
        self.traces = [*arrays.taken, *(held.array for held in before)]

    def result_of(self, link: MemoryLink) -> Held:
        """The value that a memory is to show at the next step."""
        return Held(self._forward.values[link.source], self._rows[link.source])

    def record_handover(self, in_place: bool) -> tuple[list[Step], list[Held]]:
        """The steps that store the results and set the memories, and what those then hold."""
        kernels = self._kernels
        values = self._forward.values
        outputs = self._call.output, *self._call.extras.values()
        after = []
        with kernels.record() as steps:
            for key, output in zip(self._body.results, outputs, strict=True):
                kernels.rows.place(as_rows(values[key]), self.parts.targets[0], as_rows(output))
            for link, held in zip(self._body.memories, self.before, strict=True):
                new = values[link.source]
                if not in_place:
                    old = held.array
                    rows = self._rows[link.source] if link.is_sequence else held.rows
                    held = Held(self._arrays.like(new), rows)
                    if not link.is_sequence:
                        copy_values(self._call, old, held.array)
                if link.is_sequence:
                    copy_values(self._call, new, held.array)
                else:
                    kernels.rows.place(as_rows(new), self.parts.live, as_rows(held.array))
                after.append(held)
        return steps, after

    def record_backward(
        self,
        gradients: Gradients,
        dafter: Mapping[Key, Array],
        dbefore: Mapping[Key, Array],
        add_product: AddProduct,
    ) -> list[Step]:
        """The backward pass, from the gradients of the memories after it to those before it.

        It adds to the gradients of the statics and the parameters. The two mappings may be one.
        """
        body = self._body
        kernels = self._kernels
        extras = (gradients.extras.get(name) for name in self._call.extras)
        found = zip(body.results, (gradients.output, *extras), strict=True)
        dresults = {key: dy for key, dy in found if dy is not None}
        links = [link for link in body.memories if link.key in dafter]
        found = zip(body.statics[::-1], gradients.inputs[::-1], strict=False)
        given: dict[Key, Array | None] = {key: dx[...] for key, dx in found if dx is not None}
        found = zip(body.steps, gradients.inputs, strict=False)
        given |= dict.fromkeys([*(key for key, dx in found if dx is not None), *dbefore])
        terms = dict.fromkeys([*dresults, *(link.source for link in links)])
        backward = BackwardRecorder(self._forward, terms, given, add_product)

        with kernels.record() as steps:
            for key, seed in backward.seeds.items():
                if key in dresults:
                    kernels.rows.pick(as_rows(dresults[key]), self.parts.targets[0], as_rows(seed))
                else:
                    kernels.matrix.clear(seed)
                for link in links:
                    if link.source == key and seed.size:
                        kernels.matrix.add(dafter[link.key], seed)
            steps += [step for section in backward.record() for step in section.steps]
            for key, dx, targets in zip(
                body.steps, gradients.inputs, self.parts.targets, strict=False
            ):
                if dx is not None and (own := backward.gradient(key)) is not None:
                    kernels.rows.place(as_rows(own), targets, as_rows(dx))
            for key, dmemory in dbefore.items():
                if (own := backward.gradient(key)) is None:
                    kernels.matrix.clear(dmemory)
                else:
                    copy_values(self._call, own, dmemory)
        return steps


def copy_values(call: Call, x: Array, y: Array) -> None:
    """Copies numbers or ids, of which there may be none."""
    if x.dtype != y.dtype or x.dtype.kind == "i":
        call.kernels.compute_on(call.kernels.xp.copyto, y, x.reshape(y.shape), "unsafe")
    elif x.size:
        copy(call.kernels, x, y)
