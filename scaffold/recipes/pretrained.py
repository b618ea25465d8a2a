"""A new head on a pretrained model, which is frozen or is fine-tuned."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.scaffold.backbones import ROWS_WORTH_A_SLOW_REFIT, Backbone
from oarlock.scaffold.draft import Draft
from oarlock.scaffold.recipes.training import LINEAR_EPSILON, linear_rate
from oarlock.scaffold.survey import Survey

_HEAD_RATE = 0.002
_WARM_SHARE = 0.1  # of the steps


def start(backbone: Backbone) -> Draft:
    """A draft that has the pretrained layers, their columns and their weights."""
    draft = Draft([*backbone.taken, *(layer.name for layer in backbone.config.model.layers)])
    draft.config.MergeFrom(backbone.config)
    return draft


def add_features(draft: Draft, backbone: Backbone) -> str:
    if backbone.tuning:
        return draft.layer("dropout", "kept", inputs=[backbone.output], drop_rate=0.1)
    draft.layer("l2_normalize", "direction", inputs=[backbone.output])
    draft.layer("slope_intercept", "scaled", slope=round(math.sqrt(backbone.width)))
    return draft.layer("dropout", "kept", drop_rate=0.2)


def make_linear(draft: Draft, survey: Survey, heads: Sequence[str]) -> None:
    """Trains these fcs' weights for the frozen features as a logistic regression's are."""
    for head in heads:
        rate = round(linear_rate(survey), 2)
        draft.parameter(
            f"_{head}.w0", initial_std=0, learning_rate=rate, adam_epsilon=LINEAR_EPSILON
        )


def adjust_training(draft: Draft, survey: Survey, backbone: Backbone) -> None:
    optimizer = draft.config.optimizer
    training = draft.config.training
    tuning = backbone.tuning
    if tuning:
        optimizer.Clear()
        optimizer.learning_method = "adamw"
        optimizer.learning_rate = _HEAD_RATE
        optimizer.learning_rate_schedule = "polynomial"
        optimizer.warmup_passes = round(_WARM_SHARE * tuning.passes, 2)
        training.ClearField("patience")
        training.ClearField("refit")
        training.ClearField("saving_period")
        if [each.type for each in survey.targets] == ["category"]:
            training.best_by = "last"  # its cost rises while it still gets better
        training.batch_size = tuning.batch_size
        training.num_passes = tuning.passes
        for pattern in backbone.parameters:
            draft.parameter(pattern, learning_rate=float(f"{tuning.rate / _HEAD_RATE:.2g}"))
    for pattern in backbone.always_frozen if tuning else backbone.parameters:
        draft.parameter(pattern, is_static=True)
    runs_once = not tuning and survey.targets[0].type != "tokens"  # steps are not stored
    if runs_once or survey.rows < ROWS_WORTH_A_SLOW_REFIT:
        training.refit = True
    if runs_once:  # saving the body takes longer than many passes
        training.saving_period = training.num_passes
