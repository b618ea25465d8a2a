"""SGD with momentum, and Adam, with PyTorch's formulas."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from oarlock.graph.engine import Engine
from oarlock.kernels.interface import Array, Kernels
from oarlock.proto import OptimizerConfig


class _Rule(NamedTuple):
    """What may differ from one parameter to the next."""

    rate_factor: float
    decay: float
    momentum: float


class Optimizer:
    """Neighbouring parameters with one rule are updated together: usually all in one kernel."""

    def __init__(self, config: OptimizerConfig, engine: Engine) -> None:
        graph, store, kernels = engine.graph, engine.store, engine.kernels
        self._config, self._store = config, store
        self._trained = graph.objective_parameters()
        self._is_adam = config.learning_method == "adam"
        slots = ("mean", "square") if self._is_adam else ("velocity",)
        self._slots = {slot: kernels.zeros(store.size) for slot in slots}
        self._groups: list[tuple[_Rule, Array]] = []
        update: Callable[..., None] = (
            kernels.update.adam if self._is_adam else kernels.update.momentum
        )
        with kernels.record() as steps:
            self._clip(kernels)
            for rule, names in itertools.groupby(store.spans, self._rule):
                if rule is not None:
                    spans = [store.spans[name] for name in names]
                    span = slice(spans[0].start, spans[-1].stop)
                    settings = kernels.zeros(5 if self._is_adam else 3)
                    flats = store.flat_values, store.flat_grads, *self._slots.values()
                    update(*(flat[span] for flat in flats), settings)
                    self._groups.append((rule, settings))
        self._program = kernels.link(steps)

    def _clip(self, kernels: Kernels) -> None:
        xp, flat, most = kernels.xp, self._store.flat_grads, self._config.gradient_clipping_norm
        for name, gradient in self._store.grads.items():
            own = self._store.settings[name].config.gradient_clipping_threshold
            if limit := own or self._config.gradient_clipping_threshold:
                kernels.compute(functools.partial(xp.clip, gradient, -limit, limit, out=gradient))

        def limit_norm() -> None:
            squares = float(xp.einsum("i,i", flat, flat))  # np.dot would wake BLAS's threads
            if math.isinf(squares):  # just when clipping matters most
                squares = float(xp.square(flat, dtype="float64").sum())
            if (norm := math.sqrt(squares)) > most:
                xp.multiply(flat, most / norm, out=flat)

        if most:
            kernels.compute(limit_norm)

    def _rule(self, name: str) -> _Rule | None:
        own = self._store.settings[name].config
        if own.is_static or name not in self._trained:
            return None
        momentum = own.momentum if own.HasField("momentum") else self._config.momentum
        return _Rule(own.learning_rate, own.decay_rate, momentum)

    def update(self, rate: float, step: int) -> None:
        """Applies the gradients. The first step is 1."""
        if self._is_adam:
            # Both bias corrections fold into the rate and epsilon.
            beta1, beta2 = self._config.adam_beta1, self._config.adam_beta2
            root = math.sqrt(1 - beta2**step)
            rate *= root / (1 - beta1**step)
            shared = 1 - beta1, 1 - beta2, self._config.adam_epsilon * root
        for rule, settings in self._groups:
            rest = shared if self._is_adam else (rule.momentum,)
            settings[:] = rate * rule.rate_factor, rule.decay, *rest
        self._program()

    def state(self) -> dict[str, Array]:
        """Live views of all that it remembers, by slot and parameter."""
        return {
            f"{slot}/{name}": view
            for slot, flat in self._slots.items()
            for name, view in self._store.split(flat).items()
        }
