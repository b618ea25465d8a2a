"""The recorded forward and backward passes of a network, for one shape of batch."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import NamedTuple, TypeAlias

import numpy as np

from oarlock.errors import DataError
from oarlock.graph.lowering import Key, Operation, arrange, key_of
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array, Program, Step
from oarlock.layers.base import Call, Gradients, Layer
from oarlock.layers.costs.base import Cost
from oarlock.layers.rows import places
from oarlock.runtime.buffers import Buffers
from oarlock.runtime.parameters import ParameterStore
from oarlock.runtime.shares import share_of
from oarlock.runtime.state import CarriedState
from oarlock.system.ranks import Ranks
from oarlock.system.resources import shortage
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Rows, Spec


class Section(NamedTuple):
    """The steps that one layer adds to a pass."""

    layer: str
    steps: list[Step]
    flops: int


# Given the parameters whose gradients are whole by some point of the backward pass, and the latest
# of them, it may give a step to run there.
OnGradients: TypeAlias = Callable[[Set[str], Sequence[str]], Step | None]


class Resources(NamedTuple):
    """What all the plans of a network share."""

    kernels: Kernels
    store: ParameterStore
    buffers: Buffers
    random_key: Array
    carried: CarriedState | None
    ranks: Ranks
    on_gradients: OnGradients | None


class Plan:
    """Its arrays hold the results of its last run, until any plan of the same network runs."""

    def __init__(
        self,
        operations: Sequence[Operation],
        fed: Mapping[str, Rows],
        kept: Collection[str],
        objective: Mapping[str, float],
        train: bool,
        resources: Resources,
    ) -> None:
        self.operations = {operation.output: operation for operation in operations}
        self.rows = arrange(operations, fed)
        self.objective = objective
        self._makers = {key: operation for operation in operations for key in operation.outputs}
        self._kernels, self._store, self._buffers, key, self._carried, *_ = resources
        self._on_gradients = resources.on_gradients
        self.share = share_of(operations, self.rows, resources.ranks, self._kernels, key)
        self._train = train
        self._calls: dict[Key, Call] = {}
        self._seeds: dict[str, Array] = {}
        self._values: dict[Key, Array] = {}
        self._require_memory()
        self._buffers.start_plan()
        # Taken first, since they are filled before any step runs.
        self.inputs = {
            op.owner: self._take(op.output, op.stored) for op in operations if op.is_data
        }
        self.forward_sections = self._record_forward(set(map(key_of, kept)))
        self.backward_sections = self._record_backward() if train and objective else []
        self._forward = self._link(self.forward_sections)
        self._backward = self._link(self.backward_sections)

    def _require_memory(self) -> None:
        """Training keeps every value, and testing needs at least the largest."""
        sizes = {
            op.output: self.rows[op.output].total * math.prod(op.layer.output.stored_shape)
            for op in self.operations.values()
            if not op.in_place
        }
        count = sum(sizes.values()) if self._train else max(sizes.values(), default=0)
        if problem := shortage(count * self._kernels.dtype.itemsize):
            largest = max(sizes, key=sizes.__getitem__)
            raise DataError(
                f"with the {self.rows[largest].total:,} rows of layer {largest.layer!r}, this "
                f"batch needs {problem}. Use smaller batches, or shorter sequences."
            )

    def forward(self) -> None:
        if self._train:
            self._store.derived.expire()  # statistics move
        else:
            self._store.derived.refresh()
        self._forward()

    def value(self, name: str) -> Array:
        """A value as it is stored."""
        return self._values[key_of(name)]

    def result(self, name: str) -> Array | Ragged:
        """A copy of a value in the public order."""
        key = key_of(name)
        array = self._kernels.fetch(self._values[key])
        maker, lengths = self._makers[key], self.rows[key].lengths
        if maker.outputs[key].is_image:
            array = array.transpose(0, 3, 1, 2)
        elif maker.is_data and not maker.stored.ids:
            array = array.reshape(len(array), *maker.layer.output.shape)
        if lengths is None:
            return array.copy()
        if maker.layer.has_gaps:
            owners = places(np, lengths)[0][array >= 0]
            return Ragged(array[array >= 0], np.bincount(owners, minlength=len(lengths)))
        return Ragged(array.copy(), lengths)

    def cost_call(self, name: str) -> tuple[Layer, Call]:
        """A cost layer as it runs, which may be on logits, and its arrays."""
        return self.operations[Key(name)].layer, self._calls[Key(name)]

    def term(self, name: str) -> float:
        """One term of the objective, summed over this rank's rows."""
        return self.objective[name] * float(self.value(name).sum(dtype=np.float64))

    def cost(self, *, mean: bool) -> float:
        """Of the whole batch."""
        terms = (self.term(name) / self._divisor(name, mean) for name in self.objective)
        return self.share.total(sum(terms))

    def seed(self, *, mean: bool, divisor: int | None = None) -> None:
        """Sets the gradients of the objective's terms, which the backward steps start from."""
        for name, seed in self._seeds.items():
            seed.fill(self.objective[name] / self._divisor(name, mean, divisor))

    def backward(self, *, mean: bool, divisor: int | None = None) -> None:
        """Sets the parameters' gradients to those of `cost(mean=mean)`, or of the sum / divisor.

        Where ranks share the batch, those are the sums of theirs.
        """
        self.seed(mean=mean, divisor=divisor)
        self._store.claim_grads()
        self._backward()

    def not_finite_origin(self) -> str:
        """Names the layer where a NaN or an infinity arose. Only a training plan can tell."""
        xp, operations = self._kernels.xp, list(self.operations.values())
        spoiled = (
            n for n, op in enumerate(operations) if not xp.isfinite(self._values[op.output]).all()
        )
        first = min(self.share.ranks.exchange(next(spoiled, len(operations))))
        if first == len(operations):
            return "the weighted sum of the costs overflows"
        return f"layer {operations[first].owner!r} is the first with a NaN or an infinity"

    def _divisor(self, name: str, mean: bool, given: int | None = None) -> int:
        key = key_of(name)
        own = given or (max(1, self.share.whole(key).rows) if mean else 1)
        return own * self.share.copies(key)

    def _link(self, sections: list[Section]) -> Program:
        return self._kernels.link([step for section in sections for step in section.steps])

    def _record(
        self, operations: Sequence[Operation], add: Callable[[Operation], int]
    ) -> list[Section]:
        """`add` records an operation, and returns how many forward passes' work that is."""
        # One recording, so that a back end can fuse neighbours.
        sections = []
        with self._kernels.record(None if self._train else self._store.derived) as steps:
            for operation in operations:
                start, rows = len(steps), self.rows[operation.output].total
                flops = add(operation) * rows * operation.layer.flops
                sections.append(Section(operation.owner, steps[start:], flops))
        return sections

    def _record_forward(self, kept: set[Key]) -> list[Section]:
        operations = [op for op in self.operations.values() if not op.is_data]
        costs = (op for op in operations if isinstance(op.layer, Cost))
        kept.update(key for op in costs for key in (*op.inputs, op.output))  # for the metrics
        last_reader = {key: op for op in operations for key in op.inputs}

        def add(operation: Operation) -> int:
            call = self._calls[operation.output] = self._call(operation)
            if len(call.output):  # every sequence of a batch may be empty
                operation.layer.forward(call)
            else:
                operation.layer.idle_forward(call)
            if not self._train and not operation.in_place:
                done = {key for key in operation.inputs if last_reader[key] is operation} - kept
                for array in (*(self._values[key] for key in done), *call.scratches.values()):
                    self._buffers.give_back(array)
            return 1

        return self._record(operations, add)

    def _take(self, key: Key, spec: Spec) -> Array:
        shape = (self.rows[key].total, *spec.stored_shape)
        self._values[key] = self._buffers.take(shape, "int32" if spec.ids else None)
        return self._values[key]

    def _call(self, operation: Operation) -> Call:
        layer, rows = operation.layer, [self.rows[key] for key in operation.inputs]
        inputs = [
            self._values[key].reshape(own.total, *spec.stored_shape)
            for key, own, spec in zip(operation.inputs, rows, layer.reads, strict=True)
        ]
        if operation.in_place:
            self._values[operation.output] = inputs[0]
        else:
            for key, spec in operation.outputs.items():
                self._take(key, spec)
        return Call(
            self._kernels,
            self._train,
            inputs,
            [self._store.values[spec.name] for spec in layer.parameters],
            self._values[operation.output],
            self._buffers.take,
            rows,
            {name: self._values[key] for name, key in operation.extras.items()},
            self.share.random_key(operation.output),
            functools.partial(self._carried.take, operation.output) if self._carried else None,
            ranks=self.share.ranks_of(operation.output),
            division=self.share.division(operation.output),
        )

    def _trainable(self, name: str) -> bool:
        return self._store.settings[name].learns

    def _record_backward(self) -> list[Section]:
        learning: set[Key] = set()  # the values that some trainable parameter comes before
        for op in self.operations.values():
            trains = any(self._trainable(spec.name) for spec in op.layer.parameters)
            if op.layer.differentiable and (trains or any(_passes(op, learning))):
                learning.update(op.outputs)
        for name in self.objective:
            if Key(name) in learning:
                self._seeds[name] = self._buffers.take(self.value(name).shape)
        # The gradient so far of each value (by Key) and each parameter (by name).
        totals: dict[Key | str, Array] = {Key(name): seed for name, seed in self._seeds.items()}

        backwards = list(reversed(self.operations.values()))
        last_user = {spec.name: op for op in backwards for spec in op.layer.parameters}
        whole: set[str] = set()

        def add(operation: Operation) -> int:
            is_reached = any(key in totals for key in operation.outputs)
            work = self._differentiate(operation, totals, learning) if is_reached else 0
            if self._on_gradients and operation.layer.parameters:
                done = [name for name, op in last_user.items() if op is operation]
                whole.update(done)
                if step := self._on_gradients(whole, done):
                    self._kernels.compute(step)
            return work

        return self._record(backwards, add)

    def _differentiate(
        self, operation: Operation, totals: dict[Key | str, Array], learning: set[Key]
    ) -> int:
        """Returns how many it computes of the inputs' gradients and the parameters'."""
        call = self._calls[operation.output]
        if operation.output not in totals:  # only an extra output is read
            totals[operation.output] = self._buffers.take(call.output.shape)
            self._zero(totals[operation.output])
        dy = totals.pop(operation.output).reshape(call.output.shape)
        dextras = {name: totals.pop(key) for name, key in operation.extras.items() if key in totals}
        addends: list[tuple[Array, Array]] = []

        def target(key: Key | str, shape: tuple[int, ...]) -> Array:
            """Where the layer writes: the total itself the first time, then an array to add."""
            if key in totals:
                addends.append((self._buffers.take(shape), totals[key]))
                return addends[-1][0]
            if isinstance(key, str):
                totals[key] = self._store.grads[key]
            else:
                totals[key] = dy if operation.in_place else self._buffers.take(shape)
            return totals[key]

        inputs = [
            target(key, array.shape) if passes else None
            for key, array, passes in zip(
                operation.inputs, call.inputs, _passes(operation, learning), strict=True
            )
        ]
        specs = operation.layer.parameters
        parameters = [
            target(spec.name, spec.shape) if self._trainable(spec.name) else None for spec in specs
        ]
        if operation.is_bias_cancelled:
            self._zero(parameters[-1])
            parameters[-1] = None
        marks = (self._store.used_rows.get(spec.name) for spec in specs)
        gradients = Gradients(dy, inputs, parameters, dextras, next(marks, None))
        if len(dy):
            operation.layer.backward(call, gradients)
        else:
            self._zero(*inputs, *parameters)
            operation.layer.idle_backward(call, gradients)
        for addend, total in addends:
            if addend.size:
                self._kernels.matrix.add(addend, total)
            self._buffers.give_back(addend)
        if not operation.in_place:
            self._buffers.give_back(dy)
        return sum(any(each is not None for each in wanted) for wanted in (inputs, parameters))

    def _zero(self, *arrays: Array | None) -> None:
        for array in arrays:
            if array is not None:
                self._kernels.matrix.clear(array)


def _passes(operation: Operation, learning: set[Key]) -> list[bool]:
    """For each input, whether a gradient goes back through it to something that learns."""
    constant = operation.layer.constant_inputs
    return [key in learning and i not in constant for i, key in enumerate(operation.inputs)]
