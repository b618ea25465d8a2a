"""From gradients to new weights: accumulation, clipping, the update and the moving average."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.kernels.reference import Kernels
from oarlock.kernels.reference.update import SparseTable
from oarlock.kernels.types import Array
from oarlock.model.settings.optimizer import method_of
from oarlock.proto import OptimizerConfig
from oarlock.runtime.engine import Engine
from oarlock.trainer.optim.paddle_caffe import UPDATE_RULES, Update

_SETTINGS = 7  # numbers that the update kernel reads for each rule
_SMALLEST_SPARSE_TABLE = 1 << 16  # values that repay a launch of their own


class _Rule(NamedTuple):
    """What may differ from one parameter to the next."""

    rate_factor: float
    l2: float
    l1: float
    momentum: float
    adam_epsilon: float


class Optimizer:
    """Updates an engine's weights from their gradients.

    Neighbouring parameters with one rule are updated together: usually all in one kernel.
    """

    def __init__(self, config: OptimizerConfig, engine: Engine) -> None:
        store = engine.store
        store.require_changeable()
        kernels = engine.kernels
        self._config = config
        self._store = store
        self._put = kernels.put
        self._method = method_of(config)
        self._trained = engine.graph.objective_parameters()
        self._slots = {slot: kernels.zeros(store.size) for slot in self._method.slots}
        changing = (name for name, each in store.settings.items() if not each.config.is_static)
        spans = [store.spans[name] for name in changing] or [slice(0, store.size)]
        self._span = slice(spans[0].start, spans[-1].stop)  # a frozen body lies outside it
        self._rules: dict[_Rule, int] = {}  # each with its row of the settings
        self._numbers = kernels.zeros(len(store.spans) * _SETTINGS).reshape(-1, _SETTINGS)
        self._gather_gain = kernels.zeros(1)
        self._average_gain = kernels.zeros(1)
        self._gradients = store.flat_grads
        self.rows = 0
        self.updates = 0
        self._rate = 0.0
        with kernels.record() as steps:
            if config.accumulate_batches > 1:
                self._gradients = kernels.zeros(store.size)
                kernels.update.blend(store.flat_grads, self._gradients, self._gather_gain)
        self._gather = kernels.link(steps)
        with kernels.record() as steps:
            self._clip(kernels)
            self._step(kernels)
            if config.average_decay:
                self._slots["average"] = kernels.zeros(store.size)
                values, average = store.flat_values[self._span], self._slots["average"][self._span]
                kernels.update.blend(values, average, self._average_gain)
        self._update = kernels.link(steps)

    def _clip(self, kernels: Kernels) -> None:
        xp = kernels.xp
        flat = self._gradients[self._span]
        most = self._config.gradient_clipping_norm
        for name, gradient in self._store.split(self._gradients).items():
            own = self._store.settings[name].config.gradient_clipping_threshold
            if limit := own or self._config.gradient_clipping_threshold:
                kernels.compute(functools.partial(xp.clip, gradient, -limit, limit, out=gradient))

        def limit_norm() -> None:
            squares = float(xp.einsum("i,i", flat, flat))  # np.dot would wake BLAS's threads
            if math.isinf(squares):  # just when clipping matters most
                squares = float(xp.square(flat, dtype="float64").sum())
            if (norm := math.sqrt(squares)) > most:
                xp.multiply(flat, most / norm, out=flat)

        def limit_norm_on_device() -> None:
            norm = xp.sqrt(xp.square(flat, dtype="float64").sum())
            xp.multiply(flat, xp.where(norm > most, most / norm, 1).astype(flat.dtype), out=flat)

        if most:
            kernels.compute(limit_norm_on_device if kernels.is_remote else limit_norm)

    def _step(self, kernels: Kernels) -> None:
        store = self._store
        groups = itertools.groupby(store.spans, lambda name: (self._rule(name), self._sparse(name)))
        for (rule, sparse), names in groups:
            if rule is not None:
                spans = [store.spans[name] for name in names]
                span = slice(spans[0].start, spans[-1].stop)
                w = store.flat_values[span]
                dw = self._gradients[span]
                slots = [s[span] for s in self._slots.values()]
                if self._method.rule in UPDATE_RULES:
                    kernels.compute(
                        functools.partial(self._paddle_caffe_step, kernels.xp, rule, w, dw, slots)
                    )
                else:
                    settings = self._numbers[self._rules.setdefault(rule, len(self._rules))]
                    table = None
                    if sparse:
                        table = SparseTable(store.used_rows[sparse], store.values[sparse][0].size)
                    kernels.update.step(self._method.rule, w, dw, slots, settings, table)

    def _sparse(self, name: str) -> str | None:
        """The name, if it is that of a table whose gradient is known to be zero in unused rows."""
        store = self._store
        is_latest = self._gradients is store.flat_grads  # the marks are those of one batch
        is_large = store.settings[name].size >= _SMALLEST_SPARSE_TABLE
        return name if name in store.used_rows and is_latest and is_large else None

    def _paddle_caffe_step(
        self, xp: Any, rule: _Rule, w: Array, dw: Array, slots: list[Array]
    ) -> None:
        rate = self._rate * rule.rate_factor
        update = Update(self._config, self.updates, rate, rule.l2, rule.l1, rule.momentum)
        UPDATE_RULES[self._method.rule](xp, update, w, dw, slots)

    def _rule(self, name: str) -> _Rule | None:
        parameter = self._store.settings[name]
        shared = self._config
        if not parameter.learns or name not in self._trained:
            return None
        own = parameter.config
        decays = shared.decay_biases or len(parameter.spec.shape) > 1
        return _Rule(
            own.learning_rate,
            own.decay_rate if own.HasField("decay_rate") else shared.decay_rate * decays,
            own.decay_rate_l1 if own.HasField("decay_rate_l1") else shared.decay_rate_l1 * decays,
            own.momentum if own.HasField("momentum") else shared.momentum,
            own.adam_epsilon or shared.adam_epsilon,
        )

    def _settings(self, rule: _Rule, rate: float) -> tuple[float, ...]:
        config = self._config
        rate = rate * rule.rate_factor
        is_decoupled = config.learning_method == "adamw"
        decays = (0, rule.l1, rate * rule.l2) if is_decoupled else (rule.l2, rule.l1, 0)
        if self._method.rule not in ("adam", "adamax"):
            return rate, *decays, rule.momentum, 1 - config.ada_rou, config.ada_epsilon
        # The bias corrections fold into the rate and epsilon.
        beta1 = config.adam_beta1
        beta2 = config.adam_beta2
        root = math.sqrt(1 - beta2**self.updates) if self._method.rule == "adam" else 1
        rate *= root / (1 - beta1**self.updates)
        return rate, *decays, 1 - beta1, 1 - beta2, rule.adam_epsilon * root

    def gather(self, rows: int) -> None:
        """Takes the gradients of a batch's mean cost. Batches count by their rows."""
        self.rows += rows
        if self._config.accumulate_batches > 1:
            self._put(self._gather_gain, [rows / self.rows])
            self._gather()

    def update(self, rate: float) -> None:
        """Applies what has been gathered."""
        self.updates = self.updates + 1
        self.rows = 0
        self._rate = rate
        if numbers := [self._settings(rule, rate) for rule in self._rules]:
            self._put(self._numbers[: len(numbers)], numbers)
        if decay := self._config.average_decay:  # corrected as Adam's means are, so it starts at 1
            self._put(self._average_gain, [(1 - decay) / (1 - decay**self.updates)])
        self._update()
        self._store.note_change()

    @contextlib.contextmanager
    def averaged(self) -> Iterator[None]:
        """Puts the moving average, if there is one, in place of the weights for a while."""
        if "average" not in self._slots or not self.updates:
            yield
            return
        values = self._store.flat_values[self._span]
        latest = values.copy()
        values[...] = self._slots["average"][self._span]
        self._store.note_change()
        try:
            yield
        finally:
            values[...] = latest
            self._store.note_change()

    def state(self) -> dict[str, Array]:
        """Live views of all that it remembers between updates, by slot and parameter."""
        waiting = {"gathered": self._gradients} if self.rows else {}
        return {
            f"{slot}/{name}": view
            for slot, flat in (self._slots | waiting).items()
            for name, view in self._store.split(flat).items()
            if not self._store.settings[name].config.is_static
        }
