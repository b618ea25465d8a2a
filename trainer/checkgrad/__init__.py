"""The gradient check: each parameter through the whole network, then each layer by itself.

A wrong gradient spoils those of all the parameters before it, so it is the second check that names
the layer at fault.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from oarlock.data.dataset import Dataset
from oarlock.errors import RunError, listed
from oarlock.graph.graph import Graph
from oarlock.graph.operation import Key
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels, ReferenceKernels
from oarlock.kernels.types import Array
from oarlock.layers.base import Layer
from oarlock.layers.costs.base import Cost
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.synthetic import fitting_lengths, synthetic_batch
from oarlock.runtime.engine import Engine, Request
from oarlock.runtime.plan import Plan
from oarlock.trainer.checkgrad.finite_differences import Finding, difference_error, fast_error, norm
from oarlock.trainer.checkgrad.single_layer import Probe
from oarlock.trainer.checkgrad.true_gradients import with_true_gradients
from oarlock.trainer.datasets import read_configured
from oarlock.trainer.step import TRAINING
from oarlock.values.feed import Feed
from oarlock.values.ragged import rows_of

_SAMPLES = 3
DEFAULT_STEP = 1e-6
# A ReLU or a maximum that float32 rounds the other way is no fault, and does not recur from
# another starting point. A wrong gradient does.
_ATTEMPTS = 3
_JITTER = 0.01

K = TypeVar("K")


class Report(NamedTuple):
    """The findings of a gradient check: in the whole network, and for each layer alone."""

    parameters: dict[str, Finding]
    layers: dict[str, Finding]  # the worst of each layer's inputs and parameters

    @property
    def passed(self) -> bool:
        return all(each.passed for each in (*self.parameters.values(), *self.layers.values()))

    def require_passed(self, graph: Graph) -> None:
        """Raises an error that names the layers with a wrong gradient, if there are any."""
        if self.passed:
            return
        culprits = [name for name, found in self.layers.items() if not found.passed]
        if not culprits:
            failed = (name for name, found in self.parameters.items() if not found.passed)
            culprits = [graph.parameters[name].layer for name in failed]
        names = listed(f"layer {name!r}" for name in dict.fromkeys(culprits))
        raise RunError(f"the gradient check failed: the gradient of {names} is wrong.")


def check_model(
    resolved: ResolvedConfig,
    weights: Mapping[str, Array] | None,
    step: float = DEFAULT_STEP,
    open_kernels: Callable[[], Kernels] = open_device,
) -> Report:
    """The gradient check of a config or a model, on its training data if it names any."""
    resolved.graph.require_objective()
    # A model must not need the files that it was trained on.
    path = resolved.config.data.train
    has_data = path and (weights is None or os.path.exists(path))
    dataset = read_configured(resolved, "train") if has_data else None
    return check_on_samples(resolved, dataset, open_kernels(), step, weights)


def check_on_samples(
    resolved: ResolvedConfig,
    dataset: Dataset | None,
    kernels: Kernels,
    step: float,
    weights: Mapping[str, Array] | None,
) -> Report:
    """The gradient check on a few samples, which the config's seed chooses."""
    seed = resolved.config.training.seed
    feed = sample_batch(resolved.graph, dataset, seed)
    return check_gradients(resolved.graph, feed, kernels, seed, step, weights)


def sample_batch(graph: Graph, dataset: Dataset | None, seed: int) -> Feed:
    """A few samples of the data, or synthetic ones if there is none."""
    rng = np.random.default_rng(seed)
    for batch in dataset.batches(_SAMPLES, rng) if dataset else ():
        if all(len(rows_of(column)) for column in batch.values()):  # sequences may be empty
            return batch
    return synthetic_batch(graph, _SAMPLES, rng, fitting_lengths(graph))


def check_gradients(
    graph: Graph,
    feed: Feed,
    fast_kernels: Kernels,
    seed: int = 0,
    step: float = DEFAULT_STEP,
    initial: Mapping[str, Array] | None = None,
) -> Report:
    """Holds every gradient to finite differences, and `fast_kernels` to the reference."""
    graph.require_memory(value_size=8, copies=9)  # three engines, and the directions to try
    model, set_aside = with_true_gradients(graph.config)
    check = _Check(Graph(model, graph.source), feed, fast_kernels, seed, step, initial)
    parameters = _first_to_pass(check.parameters)
    operations = _first_to_pass(check.operations)
    layers: dict[str, list[Finding]] = {}
    for (owner, _), finding in operations.items():
        if owner not in set_aside:
            layers.setdefault(owner, []).append(finding)
    return Report(parameters, {owner: _worst(found) for owner, found in layers.items()})


def _first_to_pass(attempt: Callable[[set[K]], Iterable[tuple[K, Finding]]]) -> dict[K, Finding]:
    findings: dict[K, Finding] = {}
    for _ in range(_ATTEMPTS):
        findings.update(attempt({key for key, finding in findings.items() if finding.passed}))
        if all(finding.passed for finding in findings.values()):
            break
    return findings


def _unit(layer: Layer) -> float:
    """The least size to assume for an output: the log of nearly 1 has the round-off of a 1."""
    return float(isinstance(layer, Cost) and layer.predicts in ("classes", "own classes", "labels"))


def _worst(findings: Iterable[Finding]) -> Finding:
    return Finding(*map(max, zip(*findings, strict=True)))


class _Check:
    def __init__(
        self,
        graph: Graph,
        feed: Feed,
        fast_kernels: Kernels,
        seed: int,
        step: float,
        initial: Mapping[str, Array] | None,
    ) -> None:
        self._feed = feed
        self._step = step
        self._rng = np.random.default_rng(seed)
        self._exact = Engine(graph, ReferenceKernels(np.float64), seed, initial)
        self._fast = Engine(graph, fast_kernels, seed)
        self._plain = Engine(graph, ReferenceKernels(np.float32), seed)
        self._start = {name: value.copy() for name, value in self._exact.store.values.items()}

    def _jittered(self, array: Array) -> Array:
        """Nearby values, with the same signs, that float32 can hold.

        Zeros move too: zero biases on a black background sit exactly on the kink of a ReLU.
        """
        noise = _JITTER * self._rng.uniform(0.1, 1, array.shape) * np.maximum(abs(array), 0.1)
        moved: Array = array + np.where(array < 0, -noise, noise)
        return moved.astype(np.float32)

    def _forward_from_new_start(self, request: Request = TRAINING) -> Plan:
        values = {name: self._jittered(value) for name, value in self._start.items()}
        for engine in (self._exact, self._fast, self._plain):
            engine.store.assign(values)
        plan = self._exact.forward(self._feed, request)
        if not math.isfinite(plan.cost(mean=False)):
            raise RunError(
                f"there is no gradient to check: {plan.not_finite_origin()}. "
                "Check what its activation is given."
            )
        return plan

    def parameters(self, done: set[str]) -> Iterator[tuple[str, Finding]]:
        plan = self._forward_from_new_start()
        store = self._exact.store
        plan.backward(mean=False)
        for engine in (self._fast, self._plain):
            engine.forward(self._feed, TRAINING).backward(mean=False)
        scale = sum(
            abs(w) * (abs(plan.value(n)) + _unit(plan.operations[Key(n)].layer)).sum()
            for n, w in plan.objective.items()
        )
        all_norm = norm(store.flat_grads)

        def cost() -> float:
            return self._exact.forward(self._feed, TRAINING).cost(mean=False)

        for name, gradient in store.grads.items():
            if name not in done and store.settings[name].learns:
                value = store.values[name]
                error = difference_error(cost, scale, value, gradient, self._step, self._rng)
                fast, plain = (
                    e.kernels.fetch(e.store.grads[name]) for e in (self._fast, self._plain)
                )
                yield (
                    name,
                    Finding(norm(gradient), error, fast_error(gradient, fast, plain, all_norm)),
                )

    def operations(self, done: set[tuple[str, Key]]) -> Iterator[tuple[tuple[str, Key], Finding]]:
        """Checks each operation alone, on about the inputs that it gets in the network."""
        graph = self._exact.graph
        # A layer that is fetched is not fused with the next, so each has a finding of its own.
        nodes = graph.needed_for(graph.objective)
        layers = tuple(node.name for node in nodes if node.name not in graph.within)
        plan = self._forward_from_new_start(TRAINING._replace(fetch=layers))
        operations = plan.operations.values()
        values = {op.output: plan.inputs[op.owner] for op in operations if op.is_data}
        for op in (op for op in operations if not op.is_data):
            inputs = [values[key] for key in op.inputs]
            rows = [plan.rows[key] for key in op.inputs]
            parameters = [self._exact.store.values[spec.name] for spec in op.layer.parameters]
            probe = Probe(op.layer, self._exact.kernels, inputs, parameters, rows)
            values.update(zip(op.outputs, probe.forward(), strict=True))
            if op.layer.differentiable and (op.owner, op.output) not in done:
                inputs = [x if x.dtype.kind == "i" else self._jittered(x) for x in inputs]
                engines = self._exact, self._fast, self._plain
                probes = [Probe(op.layer, e.kernels, inputs, parameters, rows) for e in engines]
                finding = self._alone(probes, _unit(op.layer))
                for owner in filter(None, (op.fused_sum, op.owner)):
                    yield (owner, op.output), finding

    def _alone(self, probes: list[Probe], unit: float) -> Finding:
        exact = probes[0]
        outputs = [probe.forward() for probe in probes]
        findings = [
            Finding(0, 0, fast_error(y, fast, plain, 0))
            for y, fast, plain in zip(*outputs, strict=True)
        ]
        # Random, since with all ones a softmax has no gradient and any backward pass would do.
        dys = [np.array(self._rng.standard_normal(y.shape, np.float32), float) for y in outputs[0]]
        scale = sum(
            float(((abs(y) + unit) * abs(dy)).sum()) for y, dy in zip(outputs[0], dys, strict=True)
        )
        claims = [(*g.inputs, *g.parameters) for g in (probe.backward(*dys) for probe in probes)]

        def cost() -> float:
            return sum(float((y * dy).sum()) for y, dy in zip(exact.forward(), dys, strict=True))

        for value, gradient, fast, plain in zip(
            exact.inputs + exact.parameters, *claims, strict=True
        ):
            if gradient is not None:
                error = difference_error(cost, scale, value, gradient, self._step, self._rng)
                rounding = fast_error(gradient, fast, plain, norm(dys[0]))
                findings.append(Finding(norm(gradient), error, rounding))
        return _worst(findings)
