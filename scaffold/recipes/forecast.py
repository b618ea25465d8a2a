"""A forecaster: all leads at once from the window, and then a correction for each lead."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.data.forecast.layout import AHEAD, HISTORY, LAYERS, PAST, WEIGHTS
from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import SIZED, Draft, size_for
from oarlock.scaffold.forecasts import ForecastPlan

_HIDDEN_SIZES = {1000: 32, 5000: 64, 30_000: 256, math.inf: 512}  # by samples
_BATCH_SIZES = {1000: 32, 5000: 64, 30_000: 128, math.inf: 256}
_DROP_RATES = {5000: 0.2, 30_000: 0.1, math.inf: 0}
_LEAD_SIZE = 64
_MOST_STEPS = 3000
_MOST_PASSES = 100
_LEAST_PATIENCE = 5
_CONVOLUTION: dict[str, Any] = {"conv_conf": {"filter_size": 1}}


def _add_columns(draft: Draft, layer: str, guesses: Sequence[Guess]) -> None:
    for guess in guesses:
        draft.column(layer, guess.type, [guess.name], **guess.settings)


def _add_direct(draft: Draft, plan: ForecastPlan) -> str:
    inputs = [draft.layer("data", HISTORY, "each window, scaled by its own mean and spread")]
    if plan.past:
        inputs.append(draft.layer("data", PAST, "the earlier steps of the other columns"))
        _add_columns(draft, PAST, plan.past)
    fields: dict[str, Any] = {"size": size_for(plan.samples, _HIDDEN_SIZES), "active_type": "relu"}
    if rate := size_for(plan.samples, _DROP_RATES):
        fields["drop_rate"] = rate
    draft.layer("fc", inputs=inputs, **fields)
    hidden = draft.layer("fc", "hidden", **fields)
    return draft.layer("fc", "direct", f"all the leads; {SIZED}", inputs=[hidden, *inputs])


def _add_correction(draft: Draft, plan: ForecastPlan, direct: str, targets: int) -> str:
    by_lead = draft.layer("reshape", "by lead", inputs=[direct], shape=[targets, 1, -1])
    draft.layer("data", AHEAD, "for each lead: the calendar, and what is known of it")
    _add_columns(draft, AHEAD, plan.known)
    draft.layer("concat", inputs=[by_lead, AHEAD])
    for comment in ("the same small network for each lead", ""):
        draft.layer(
            "exconv", "", comment, num_filters=_LEAD_SIZE, active_type="relu", **_CONVOLUTION
        )
    name = draft.layer("exconv", "of lead", num_filters=targets, **_CONVOLUTION)
    draft.parameter(f"_{name}.w0", initial_std=0)
    return draft.layer("flatten", "correction")


def forecaster(plan: ForecastPlan, targets: Sequence[Guess]) -> Draft:
    draft = Draft()
    draft.config.data.forecast.CopyFrom(plan.config)
    out = _add_direct(draft, plan)
    draft.parameter(f"_{out}.*", initial_std=0)
    if plan.known or plan.config.calendar:
        correction = _add_correction(draft, plan, out, len(targets))
        out = draft.layer("addto", "out", inputs=[out, correction])
    names = [each.name for each in targets]
    is_free = names[0].lower() not in LAYERS
    truth = draft.data(
        Guess(names[0] if is_free else "truth", "number", settings={"column": names})
    )
    draft.layer("data", WEIGHTS, "so that each series counts alike, and an unknown step not at all")
    if plan.is_intermittent:
        kind, why = "square_error", "with so many zeros, the mean says more than the median"
    else:
        kind, why = "quantile", "the median, by its absolute error"
    draft.layer(kind, "cost", why, inputs=[out, truth, WEIGHTS])
    _add_training(draft, plan)
    return draft


def _add_training(draft: Draft, plan: ForecastPlan) -> None:
    optimizer = draft.config.optimizer
    training = draft.config.training
    training.batch_size = size_for(plan.samples, _BATCH_SIZES)
    steps = math.ceil(plan.samples / training.batch_size)
    training.num_passes = max(min(round(_MOST_STEPS / steps), _MOST_PASSES), 2)
    training.patience = max(training.num_passes // 3, _LEAST_PATIENCE)
    training.refit = True
    training.saving_period = max(training.num_passes // 10, 1)
    optimizer.learning_method = "adamw"
    optimizer.learning_rate = 0.002
    optimizer.learning_rate_schedule = "cosine"
    optimizer.decay_rate = 0.05
    optimizer.average_decay = 0.98
