"""The learning-rate schedules of PaddlePaddle v1 and of Caffe."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock.proto import OptimizerConfig

# The rate, from the first one, a, b and the progress n.
FORMULAS: dict[str, Callable[[float, float, float, float], float]] = {
    "poly": lambda top, a, b, n: top * math.pow(1 + a * n, -b),
    "caffe_poly": lambda top, a, b, n: top * math.pow(1 - n / a, b) if n <= a else 0,
    "exp": lambda top, a, b, n: top * math.pow(a, n / b),
    "discexp": lambda top, a, b, n: top * math.pow(a, n // b),
    "linear": lambda top, a, b, n: max(top - a * n, b),
    "sigmoid": lambda top, a, b, n: top * (1 + math.tanh(a * (n - b) / 2)) / 2,
}
MANUAL = ("manual", "pass_manual")


def _pieces(text: str) -> list[tuple[float, float]]:
    """Raises ValueError."""
    return [
        (float(last), float(factor)) for last, factor in (p.split(":") for p in text.split(","))
    ]


def old_rate(config: OptimizerConfig, n: float) -> float:
    if config.learning_rate_schedule in MANUAL:
        pieces = _pieces(config.learning_rate_args)
        return config.learning_rate * next((f for last, f in pieces if n <= last), pieces[-1][1])
    a, b = config.learning_rate_decay_a, config.learning_rate_decay_b
    try:
        return FORMULAS[config.learning_rate_schedule](config.learning_rate, a, b, n)
    except OverflowError:
        return math.inf  # training then says that it diverged


def old_schedule_fault(config: OptimizerConfig) -> str | None:
    name, a, b = (
        config.learning_rate_schedule,
        config.learning_rate_decay_a,
        config.learning_rate_decay_b,
    )
    if name in MANUAL:
        try:
            _pieces(config.learning_rate_args)
        except ValueError:
            return f"{name} needs learning_rate_args, as in 1000:1,2000:0.1."
    divisor = {"caffe_poly": a, "exp": b, "discexp": b}.get(name, 1)
    is_sound = math.isfinite(a + b) and divisor > 0 and (min(a, b) >= 0 or name == "sigmoid")
    if name in FORMULAS and not is_sound:
        return f"{name} cannot have learning_rate_decay_a {a} and learning_rate_decay_b {b}."
    return None
