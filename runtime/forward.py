"""Records the forward pass: gives each value a buffer, and calls each layer's `forward` once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple, Protocol, TypeAlias

from oarlock.graph.operation import Key, Operation
from oarlock.kernels.recording import Derived
from oarlock.kernels.reference import Kernels
from oarlock.kernels.spare_rows import NO_SPARE_ROWS, SpareRows
from oarlock.kernels.types import Array, Step
from oarlock.layers.base import Call
from oarlock.layers.costs.base import Cost
from oarlock.runtime.capacity import has_sequences
from oarlock.runtime.shares import Share
from oarlock.runtime.state import CarriedState
from oarlock.system.ranks import Ranks
from oarlock.values.spec import Rows, Spec

# Given the parameters whose gradients are complete by some point of the backward pass, and the
# latest of them, it may give a step to run there.
OnGradients: TypeAlias = Callable[[Set[str], Sequence[str]], Step | None]


class Parameters(Protocol):
    """The arrays of the parameters, by name."""

    values: dict[str, Array]
    derived: Derived

    @property
    def grads(self) -> dict[str, Array]: ...

    @property
    def used_rows(self) -> dict[str, Array]: ...

    def learns(self, name: str) -> bool: ...


class Allocator(Protocol):
    """Where the arrays of a pass come from."""

    def take(self, shape: tuple[int, ...], dtype: Any = None) -> Array: ...

    def give_back(self, array: Array) -> None: ...


class Resources(NamedTuple):
    """What all the plans of a network share."""

    kernels: Kernels
    store: Parameters
    buffers: Allocator
    random_key: Array
    carried: CarriedState | None
    ranks: Ranks
    on_gradients: OnGradients | None
    # The passes are one step of many. So packed weights are kept, and gradients are added to.
    is_repeated: bool = False


class Section(NamedTuple):
    """The steps that one layer adds to a pass."""

    layer: str
    steps: list[Step]
    output: Key
    row_flops: int  # for each row of the output


class ForwardRecorder:
    """The values of one forward pass, and the Call of each operation on them."""

    def __init__(
        self,
        operations: Sequence[Operation],
        rows: Mapping[Key, Rows],
        spare_rows: SpareRows,
        share: Share,
        train: bool,
        resources: Resources,
        given: Mapping[Key, Array] | None = None,
    ) -> None:
        """`given` are the values that none of the operations makes."""
        self.operations = operations
        self.rows = rows
        self._spare_rows = spare_rows
        self.resources = resources
        self.values = dict(given or {})
        self.calls: dict[Key, Call] = {}  # by each operation's output
        self._share = share
        self._train = train
        # Taken first, since they are filled before any step runs.
        self.inputs = {
            op.owner: self._allocate(op.output, op.stored) for op in operations if op.is_data
        }

    def record(self, fetched: Set[Key]) -> list[Section]:
        """The steps of the pass. In testing, a value's buffer is reused after its last reader."""
        kernels = self.resources.kernels
        buffers = self.resources.buffers
        operations = [op for op in self.operations if not op.is_data]
        costs = (op for op in operations if isinstance(op.layer, Cost))
        kept = {*fetched, *(key for op in costs for key in (*op.inputs, op.output))}  # for metrics
        last_reader = {key: op for op in operations for key in op.inputs}
        sections = []
        # One recording, so that a back end can fuse neighbours.
        keeps_packed = self.resources.is_repeated or not self._train
        with kernels.record(self.resources.store.derived if keeps_packed else None) as steps:
            for op in operations:
                start = len(steps)
                self.begin(op)
                call = self.calls[op.output] = self._call(op)
                if len(call.output):  # every sequence of a batch may be empty
                    op.layer.forward(call)
                else:
                    op.layer.idle_forward(call)
                if not self._train and not op.in_place:
                    done = {key for key in op.inputs if last_reader[key] is op} - kept
                    scratches = () if isinstance(op.layer, Cost) else call.scratches.values()
                    for array in (*(self.values[key] for key in done), *scratches):
                        buffers.give_back(array)
                sections.append(Section(op.owner, steps[start:], op.output, op.layer.flops))
        return sections

    def begin(self, operation: Operation) -> None:
        """Tells the back end whether the operation that it records next meets spare rows."""
        meets_them = self._spare_rows and has_sequences(operation, self.rows)
        recorder = self.resources.kernels.recorder
        recorder.spare_rows = self._spare_rows if meets_them else NO_SPARE_ROWS

    def take(self, key: Key | None, shape: tuple[int, ...], dtype: str | None = None) -> Array:
        """A buffer with the rows of a value, or with None one that has no rows."""
        array = self.resources.buffers.take(shape, dtype)
        lengths = self.rows[key].lengths if key else None
        self._spare_rows.declare(array, self._spare_rows.rows_for(lengths))
        return array

    def _allocate(self, key: Key, spec: Spec) -> Array:
        shape = (self.rows[key].total, *spec.stored_shape)
        self.values[key] = self.take(key, shape, "int32" if spec.ids else None)
        return self.values[key]

    def _call(self, operation: Operation) -> Call:
        resources = self.resources
        output = operation.output
        rows = [self.rows[key] for key in operation.inputs]
        inputs = [
            self.values[key].reshape(own.total, *spec.stored_shape)
            for key, own, spec in zip(operation.inputs, rows, operation.layer.reads, strict=True)
        ]
        if operation.in_place:
            self.values[output] = inputs[0]
        else:
            for key, spec in operation.outputs.items():
                self._allocate(key, spec)
        return Call(
            resources.kernels,
            self._train,
            inputs,
            [resources.store.values[spec.name] for spec in operation.layer.parameters],
            self.values[output],
            resources.buffers.take,
            rows,
            {name: self.values[key] for name, key in operation.extras.items()},
            self._share.random_key(output),
            functools.partial(resources.carried.take, output) if resources.carried else None,
            ranks=self._share.ranks_of(output),
            division=self._share.division(output),
        )
