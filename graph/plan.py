"""The recorded forward and backward passes of a network, for one batch size."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.errors import DataError
from oarlock.graph.buffers import Buffers
from oarlock.graph.lowering import Key, Operation
from oarlock.graph.parameters import ParameterStore
from oarlock.kernels.interface import Array, Kernels, Program, Step
from oarlock.layers.base import Call, Gradients
from oarlock.layers.cost import Cost


class Section(NamedTuple):
    """The steps that one layer adds to a pass."""

    layer: str
    steps: list[Step]


class Plan:
    """Its arrays hold the results of its last run, until any plan of the same network runs."""

    def __init__(
        self,
        operations: Sequence[Operation],
        rows: Mapping[str, int],
        kept: Collection[str],
        objective: Mapping[str, float],
        train: bool,
        kernels: Kernels,
        store: ParameterStore,
        buffers: Buffers,
    ) -> None:
        self.operations = {operation.output: operation for operation in operations}
        self.objective = objective
        self._kernels, self._store, self._buffers = kernels, store, buffers
        self._train = train
        self._calls: dict[Key, Call] = {}
        self._seeds: dict[str, Array] = {}
        buffers.start_plan()
        # Taken first, since they are filled before any step runs.
        self.inputs = {
            op.owner: buffers.take(
                (rows[op.owner], *op.stored.stored_shape), "int32" if op.stored.ids else None
            )
            for op in operations
            if op.is_data
        }
        self._values = {Key(name): array for name, array in self.inputs.items()}
        self.forward_sections = self._record_forward({Key(name) for name in kept})
        self.backward_sections = self._record_backward() if train and objective else []
        self.forward = self._link(self.forward_sections)

    def value(self, name: str) -> Array:
        """A layer's output as it is stored."""
        return self._values[Key(name)]

    def result(self, name: str) -> Array:
        """A copy of a layer's output in the public order."""
        array, operation = self.value(name), self.operations[Key(name)]
        if operation.stored.is_image:
            return array.transpose(0, 3, 1, 2).copy()
        spec = operation.layer.output
        return (array if spec.ids else array.reshape(len(array), *spec.shape)).copy()

    def cost_inputs(self, name: str) -> Sequence[Array]:
        return self._calls[Key(name)].inputs

    def term(self, name: str) -> float:
        """One term of the objective, summed over its rows."""
        return self.objective[name] * float(self.value(name).sum(dtype=np.float64))

    def cost(self, *, mean: bool) -> float:
        return sum(self.term(name) / self._divisor(name, mean) for name in self.objective)

    def seed(self, *, mean: bool) -> None:
        """Sets the gradients of the objective's terms, which the backward steps start from."""
        for name, seed in self._seeds.items():
            seed.fill(self.objective[name] / self._divisor(name, mean))

    def backward(self, *, mean: bool) -> None:
        """Sets the parameters' gradients to those of `cost(mean=mean)`."""
        self.seed(mean=mean)
        self._backward()

    def not_finite_origin(self) -> str:
        """Names the layer where a NaN or an infinity arose. Only a training plan can tell."""
        spoiled = (
            op for key, op in self.operations.items() if not np.isfinite(self._values[key]).all()
        )
        first = next(spoiled, None)
        if first is None:
            return "the weighted sum of the costs overflows"
        return f"layer {first.owner!r} is the first with a NaN or an infinity"

    def _divisor(self, name: str, mean: bool) -> int:
        return len(self.value(name)) if mean else 1

    @functools.cached_property
    def _backward(self) -> Program:
        return self._link(self.backward_sections)

    def _link(self, sections: list[Section]) -> Program:
        return self._kernels.link([step for section in sections for step in section.steps])

    def _record(
        self, operations: Sequence[Operation], add: Callable[[Operation], None]
    ) -> list[Section]:
        # One recording, so that a back end can fuse neighbours.
        sections = []
        with self._kernels.record() as steps:
            for operation in operations:
                start = len(steps)
                add(operation)
                sections.append(Section(operation.owner, steps[start:]))
        return sections

    def _record_forward(self, kept: set[Key]) -> list[Section]:
        operations = [op for op in self.operations.values() if not op.is_data]
        kept.update(key for op in operations if isinstance(op.layer, Cost) for key in op.inputs)
        last_reader = {key: op for op in operations for key in op.inputs}

        def add(operation: Operation) -> None:
            call = self._calls[operation.output] = self._call(operation)
            self._values[operation.output] = call.output
            operation.layer.forward(call)
            if not self._train and not operation.in_place:
                done = {key for key in operation.inputs if last_reader[key] is operation} - kept
                for array in (*(self._values[key] for key in done), *call.scratches.values()):
                    self._buffers.give_back(array)

        return self._record(operations, add)

    def _call(self, operation: Operation) -> Call:
        layer, arrays = operation.layer, [self._values[key] for key in operation.inputs]
        rows = len(arrays[0])
        for key, array in zip(operation.inputs, arrays, strict=True):
            if len(array) != rows:
                raise DataError(
                    f"layer {operation.owner!r}: {operation.inputs[0].layer!r} has {rows} rows, "
                    f"but {key.layer!r} has {len(array)}. Feed as many of each."
                )
        inputs = [
            array.reshape(rows, *spec.stored_shape)
            for array, spec in zip(arrays, layer.reads, strict=True)
        ]
        shape = (rows, *layer.output.stored_shape)
        output = inputs[0] if operation.in_place else self._buffers.take(shape)
        parameters = [self._store.values[spec.name] for spec in layer.parameters]
        return Call(self._kernels, self._train, inputs, parameters, output, self._buffers.take)

    def _trainable(self, name: str) -> bool:
        return not self._store.settings[name].config.is_static

    def _record_backward(self) -> list[Section]:
        learning: set[Key] = set()  # the values that some trainable parameter comes before
        for key, op in self.operations.items():
            trains = any(self._trainable(spec.name) for spec in op.layer.parameters)
            if trains or learning.intersection(op.inputs):
                learning.add(key)
        for name in self.objective:
            if Key(name) in learning:
                self._seeds[name] = self._buffers.take(self.value(name).shape)
        # The gradient so far of each value (by Key) and each parameter (by name).
        totals: dict[Key | str, Array] = {Key(name): seed for name, seed in self._seeds.items()}

        def add(operation: Operation) -> None:
            if operation.output in totals:
                self._differentiate(operation, totals, learning)

        return self._record(list(reversed(self.operations.values())), add)

    def _differentiate(
        self, operation: Operation, totals: dict[Key | str, Array], learning: set[Key]
    ) -> None:
        call = self._calls[operation.output]
        dy = totals.pop(operation.output).reshape(call.output.shape)
        extras: list[tuple[Array, Array]] = []

        def target(key: Key | str, shape: tuple[int, ...]) -> Array:
            """Where the layer writes: the total itself the first time, then an array to add."""
            if key in totals:
                extras.append((self._buffers.take(shape), totals[key]))
                return extras[-1][0]
            if isinstance(key, str):
                totals[key] = self._store.grads[key]
            else:
                totals[key] = dy if operation.in_place else self._buffers.take(shape)
            return totals[key]

        inputs = [
            target(key, array.shape) if key in learning else None
            for key, array in zip(operation.inputs, call.inputs, strict=True)
        ]
        parameters = [
            target(spec.name, spec.shape) if self._trainable(spec.name) else None
            for spec in operation.layer.parameters
        ]
        operation.layer.backward(call, Gradients(dy, inputs, parameters))
        for extra, total in extras:
            self._kernels.matrix.add(extra, total)
            self._buffers.give_back(extra)
        if not operation.in_place:
            self._buffers.give_back(dy)
