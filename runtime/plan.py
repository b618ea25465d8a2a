"""The recorded forward and backward passes of a network, for one shape of batch."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from oarlock.graph.operation import OF_MEMBERS, Key, Operation, key_of
from oarlock.kernels.types import Array, Program
from oarlock.layers.base import Call, Layer
from oarlock.runtime.backward import BackwardRecorder
from oarlock.runtime.batch_rows import require_room
from oarlock.runtime.capacity import PlanRows
from oarlock.runtime.forward import ForwardRecorder, Resources, Section
from oarlock.runtime.objective import Objective
from oarlock.runtime.parameters import ParameterStore
from oarlock.runtime.results import public_copy
from oarlock.runtime.shares import share_of
from oarlock.values.feed import Fed, holds_pixels
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Rows, Spec


def _overwritten(operations: Sequence[Operation], forward: Sequence[Section]) -> list[Section]:
    """The sections that make the values which a backward pass overwrites with their gradients."""
    keys = {op.inputs[0] for op in operations if op.is_gradient_in_place}
    computed = (op for op in operations if not op.is_data)
    return [section for op, section in zip(computed, forward, strict=True) if op.output in keys]


class Plan:
    """A network's passes, recorded once for one shape of batch and then replayed.

    Its arrays hold the results of its last run, until any plan of the same engine runs.
    """

    def __init__(
        self,
        operations: Sequence[Operation],
        fed: Mapping[str, Rows],
        kept: Collection[str],
        objective: Mapping[str, float],
        train: bool,
        resources: Resources,
        store: ParameterStore,
        at_capacity: bool,
    ) -> None:
        """`kept` are the values to be read afterwards, and `objective` each term's weight.

        `at_capacity`, it serves any batch with the same `capacity_key`, or raises NeedsExactRows.
        """
        self.operations = {op.output: op for op in operations}
        self.objective = objective
        self._producers = {key: op for op in operations for key in op.outputs}
        self._kernels = resources.kernels
        self._store = store
        self._train = train

        self.rows = PlanRows(operations, fed, at_capacity)
        self.share = share_of(
            operations, self.rows, resources.ranks, self._kernels, resources.random_key
        )
        if not self._kernels.is_remote:  # a device reports its own shortage
            require_room(operations, self.rows, self._kernels.dtype.itemsize, train)

        forward = ForwardRecorder(
            operations, self.rows.recorded, self.rows.spare, self.share, train, resources
        )
        self.forward_sections = forward.record(set(map(key_of, kept)))
        self._whole_inputs = forward.inputs
        self.inputs = dict(forward.inputs)
        self._values = forward.values
        self._calls = forward.calls
        self._objective = Objective(objective, forward.values, self.rows, self.share)

        self.backward_sections: list[Section] = []
        self._seeds: dict[Key, Array] = {}
        if train and objective:
            backward = BackwardRecorder(forward, map(Key, objective))
            self.backward_sections = backward.record()
            self._seeds = backward.seeds

        self._forward = self._link(self.forward_sections)
        self._backward = self._link(self.backward_sections)
        self._recompute = self._link(_overwritten(operations, self.forward_sections))
        self._is_differentiated = False

    def bind(self, fed: Mapping[str, Rows]) -> None:
        """Takes on the lengths of a batch that fits its capacity."""
        self.rows.bind(fed)
        self.inputs = {name: x[: fed[name].total] for name, x in self._whole_inputs.items()}

    def fill(self, name: str, spec: Spec, fed: Fed) -> None:
        """Copies what a data layer is fed to its input."""
        array, _, is_sparse, selection = fed
        if is_sparse:
            self.inputs[name].fill(0)
            self.inputs[name][np.nonzero(array >= 0)[0], array[array >= 0]] = 1
            return
        buffer = self.inputs[name].reshape(array.shape)
        if selection is None:
            self._kernels.put(buffer, array)
        else:
            self._kernels.put_rows(buffer, selection.source, selection.indexes)
        if holds_pixels(spec, array):
            buffer /= 255

    def forward(self) -> None:
        """Replays the forward pass on what `inputs` now hold."""
        if self._train:
            self._store.derived.expire()  # statistics move
        else:
            self._store.derived.refresh()
        self._forward()
        self._is_differentiated = False

    def last_sections(self, count: int) -> Program:
        """A program for the last operations of the forward pass alone."""
        return self._link(self.forward_sections[-count:])

    def seed(self, *, mean: bool, divisor: int | None = None) -> None:
        """Sets the gradients of the objective's terms, which the backward steps start from."""
        for key, seed in self._seeds.items():
            seed.fill(self._objective.gradient(key.layer, mean, divisor))

    def backward(self, *, mean: bool, divisor: int | None = None) -> None:
        """Sets the parameters' gradients to those of `cost(mean=mean)`, or of the sum / divisor.

        Where ranks share the batch, those are the sums of theirs.
        """
        self.seed(mean=mean, divisor=divisor)
        self._store.claim_grads()
        if self._is_differentiated:
            self._recompute()
        self._is_differentiated = True
        self._backward()

    def value(self, name: str) -> Array:
        """A value as it is stored."""
        return self._value(key_of(name))

    def result(self, name: str) -> Array | Ragged:
        """A copy of a value in the public order."""
        key = key_of(name)
        stored = self._kernels.fetch(self._value(key))
        return public_copy(stored, key, self._producers[key], self.rows[key])

    def cost(self, *, mean: bool) -> float:
        """The objective of the whole batch."""
        return self._objective.total(mean)

    def cost_call(self, name: str) -> tuple[Layer, Call]:
        """A cost layer as it runs, which may be on logits or on members, and its arrays."""
        if operation := self.operations.get(Key(name, OF_MEMBERS)):
            call = self._calls[operation.output]
            rows = [each._replace(lengths=None) for each in call.rows]
            return operation.layer, dataclasses.replace(call, rows=rows)
        operation = self.operations[Key(name)]
        call = self._calls[operation.output]
        if self.rows.spare:
            rows = [self.rows[key] for key in operation.inputs]
            inputs = [x[: own.total] for x, own in zip(call.inputs, rows, strict=True)]
            call = dataclasses.replace(call, inputs=inputs, output=self.value(name), rows=rows)
        return operation.layer, call

    def flops(self, section: Section) -> int:
        """The arithmetic of a section of either pass, on this batch."""
        return self.rows[section.output].total * section.row_flops

    def not_finite_origin(self) -> str:
        """Names the layer where a NaN or an infinity arose. Only a training plan can tell."""
        operations = list(self.operations.values())
        not_finite = (
            position
            for position, op in enumerate(operations)
            if not self._kernels.xp.isfinite(self._value(op.output)).all()
        )
        first = min(self.share.ranks.exchange(next(not_finite, len(operations))))
        if first == len(operations):
            return "the weighted sum of the costs overflows"
        return f"layer {operations[first].owner!r} is the first with a NaN or an infinity"

    def _value(self, key: Key) -> Array:
        whole = self._values[key]
        return whole[: self.rows[key].total] if self.rows.spare else whole

    def _link(self, sections: list[Section]) -> Program:
        return self._kernels.link([step for section in sections for step in section.steps])
