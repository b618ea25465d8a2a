"""Times whole training steps, and each layer's part in one."""

from __future__ import annotations

import copy
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import threadpoolctl

from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array, Program, Step
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.synthetic import synthetic_batch
from oarlock.runtime.engine import MOST_PLANS
from oarlock.runtime.forward import Section
from oarlock.trainer.step import TrainStep, require_memory

_SECONDS = 1.0
_FEWEST_ROUNDS = 5
_SGEMM_SIZE = 1536
_BATCHES = MOST_PLANS + 1  # so that plans for exact lengths are recorded anew, as in training


class LayerTime(NamedTuple):
    """One layer's part in a step."""

    name: str
    forward_ms: float
    backward_ms: float
    gflops: float  # a second, forward and backward together


class Timing(NamedTuple):
    """How long a training step takes, in whole and in parts."""

    step_ms: float
    steps: int
    update_ms: float
    layers: list[LayerTime]
    gflops: float


def time_model(
    resolved: ResolvedConfig,
    weights: Mapping[str, Array] | None,
    seq_len: tuple[int, int],
    open_kernels: Callable[[], Kernels] = open_device,
) -> tuple[Timing, float]:
    """The timing of a step, and the GFLOP/s of a large product to compare it with."""
    resolved.require_trainable()
    kernels = open_kernels()
    return time_steps(resolved, kernels, seq_len, weights), sgemm_gflops(kernels)


def time_steps(
    resolved: ResolvedConfig,
    kernels: Kernels,
    seq_len: tuple[int, int],
    weights: Mapping[str, Array] | None,
) -> Timing:
    """Times steps on synthetic batches. Every figure is a median."""
    has_sequences = any(spec.sequence for spec in resolved.graph.data.values())
    steps_in_each = sum(seq_len) // 2 if has_sequences else 1
    require_memory(resolved, kernels, resolved.config.training.batch_size * steps_in_each)
    # A rate of 0 takes the same time, and cannot diverge on synthetic data.
    frozen = copy.deepcopy(resolved.config)
    frozen.optimizer.learning_rate = 0
    train_step = TrainStep(resolved._replace(config=frozen), kernels, weights)
    rng = np.random.default_rng(resolved.config.training.seed)
    size = resolved.config.training.batch_size
    batches = itertools.cycle(
        [synthetic_batch(resolved.graph, size, rng, seq_len) for _ in range(_BATCHES)]
    )
    train_step.step(next(batches))
    (step_ms,), steps = _medians([lambda: train_step.step(next(batches))], _SECONDS, kernels)

    plan = train_step.step(next(batches))[1]
    forward = _by_layer(plan.forward_sections, kernels)
    backward = _by_layer(plan.backward_sections, kernels)
    parts = [
        *forward.values(),
        lambda: plan.seed(mean=True),
        *backward.values(),
        lambda: train_step.optimizer.update(0),
    ]
    times = _medians(parts, _SECONDS, kernels)[0]
    forward_ms = dict(zip(forward, times, strict=False))
    backward_ms = dict(zip(backward, times[len(forward) + 1 :], strict=False))
    flops = Counter[str]()
    for section in plan.forward_sections + plan.backward_sections:
        flops[section.layer] += plan.flops(section)
    layers = [
        LayerTime(name, ms, backward_ms[name], flops[name] / (ms + backward_ms[name]) / 1e6)
        for name, ms in forward_ms.items()
    ]
    return Timing(step_ms, steps, times[-1], layers, flops.total() / step_ms / 1e6)


def sgemm_gflops(kernels: Kernels) -> float:
    """The rate of a large product, in our kernel or NumPy's BLAS, whichever is the faster.

    The threads of BLAS spin on afterwards, so call this last.
    """
    a, b, c = (kernels.zeros(_SGEMM_SIZE**2).reshape(_SGEMM_SIZE, -1) for _ in range(3))
    a[...] = b[...] = 1
    products = lambda: kernels.matrix.multiply(a, b, c), lambda: kernels.xp.matmul(a, b, out=c)
    with threadpoolctl.threadpool_limits(kernels.threads):
        ms = min(_medians([product], _SECONDS / 4, kernels)[0][0] for product in products)
    return 2 * _SGEMM_SIZE**3 / ms / 1e6


def _by_layer(sections: Sequence[Section], kernels: Kernels) -> dict[str, Program]:
    steps: dict[str, list[Step]] = {}
    for section in sections:
        steps.setdefault(section.layer, []).extend(section.steps)
    return {name: kernels.link(own) for name, own in steps.items()}


def _medians(
    parts: Sequence[Callable[[], object]], seconds: float, kernels: Kernels
) -> tuple[list[float], int]:
    """Runs the parts in turn, so that each finds the caches as it would in a step."""
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds.append([])
        for part in parts:
            started = time.perf_counter()
            part()
            kernels.wait()
            rounds[-1].append(1000 * (time.perf_counter() - started))
    return [statistics.median(times) for times in zip(*rounds, strict=True)], len(rounds)
