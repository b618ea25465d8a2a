"""Runs a model one step at a time, for generation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.graph.operation import Operation
from oarlock.graph.stepwise import Stepwise
from oarlock.kernels.types import Array
from oarlock.layers.rows import places, repeated_lengths
from oarlock.layers.sequences.resumed import Cursor
from oarlock.runtime.buffers import Buffers
from oarlock.runtime.engine import Engine
from oarlock.runtime.forward import Resources
from oarlock.runtime.plan import Plan
from oarlock.runtime.scan import runnable
from oarlock.runtime.state import CarriedState
from oarlock.system.ranks import ALONE
from oarlock.values.feed import Fed, checked
from oarlock.values.ragged import Ragged, rows_of


class Stepper:
    """Some sequences that grow by one id at a time, with the state that the model has for each.

    That state is the recurrent layers' memories and the attention layers' keys and values. The
    engine lends only its weights, so it stays free for other calls.
    """

    def __init__(
        self,
        engine: Engine,
        model: Stepwise,
        names: tuple[str, str],
        context: Mapping[str, Fed],
        prompts: Ragged,
        longest: int,
    ) -> None:
        """`names` are the probabilities and the ids that are fed. No sequence outgrows `longest`.

        A prompt of several ids is only for a model that reads no `context`.
        """
        self._engine = engine
        self._kernels = kernels = engine.kernels
        self._model = model
        self._probabilities, self._previous = names
        self._context = context
        self._state = CarriedState(kernels)
        self._count = count = len(prompts)
        self._starts = longest * np.arange(count)
        self._steps = prompts.lengths - 1
        self._tables = kernels.zeros(4 * count, "int32").reshape(4, count)
        self._cursor = Cursor(longest, *self._tables)
        self._plan: Plan | None = None
        with engine.lock:
            if len(prompts.values) == count:
                self.probabilities = self._advance(prompts.values)
            else:
                self.probabilities = self._read_prompts(prompts)

    def feed(self, ids: Array, parents: Array | None = None) -> None:
        """Appends an id to each sequence, or to the sequence that `parents` puts in its place.

        `probabilities`, [sequences, ids], then holds those of the next one.
        """
        with self._engine.lock:
            if parents is not None:
                self._state.reorder(parents)
            # A sequence that has ended is still run, and must stay within its cache.
            self._steps = np.minimum(self._steps + 1, self._cursor.longest - 1)
            self.probabilities = self._advance(ids)

    def _read_prompts(self, prompts: Ragged) -> Array:
        sequences, steps = places(np, prompts.lengths)
        slots = self._kernels.upload(self._starts[sequences] + steps, "int32")
        plan = self._run(self._model.for_prompts(self._cursor._replace(slots=slots)), prompts)
        found = rows_of(plan.result(self._probabilities))
        if len(found) > self._count:
            found = found[prompts.lengths.cumsum() - 1]
        return found.reshape(self._count, -1)

    def _advance(self, ids: Array) -> Array:
        slots = self._starts + self._steps
        self._kernels.put(self._tables, [self._steps, self._starts, slots, slots + 1])
        if self._plan is None:
            steps = self._model.for_next_step(self._cursor)
            self._plan = self._run(steps, Ragged(ids, repeated_lengths(self._count, 1)))
            self._replay = self._plan.last_sections(len(steps))
        else:
            self._kernels.put(self._plan.inputs[self._previous], ids)
            self._engine.store.derived.refresh()
            self._replay()
        return rows_of(self._plan.result(self._probabilities)).reshape(self._count, -1)

    def _run(self, steps: Sequence[Operation], ids: Ragged) -> Plan:
        """Records the context and these steps, and runs them once."""
        engine = self._engine
        specs = engine.graph.data
        fed = {**self._context, self._previous: checked(self._previous, specs[self._previous], ids)}
        buffers = Buffers(self._kernels)
        resources = Resources(
            self._kernels, engine.store, buffers, engine.random_key, self._state, ALONE, None
        )
        operations = runnable([*self._model.context, *steps])
        rows = {name: each.rows for name, each in fed.items()}
        kept = [self._probabilities, *self._model.shared_values()]
        plan = Plan(operations, rows, kept, {}, False, resources, engine.store, at_capacity=False)
        for name, each in fed.items():
            plan.fill(name, specs[name], each)
        plan.forward()
        return plan
