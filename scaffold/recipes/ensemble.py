"""The model for a plain table: an ensemble of small networks on embedded numbers, as in TabM."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.scaffold.column_types import MOST_ONE_HOT, Guess
from oarlock.scaffold.draft import SIZED, Draft, size_for
from oarlock.scaffold.recipes import table
from oarlock.scaffold.recipes.heads import HEADS, add_cost
from oarlock.scaffold.survey import Survey

_MEMBERS = 8
_HIDDEN_SIZE = 128
_BINS = 32
_SOFT_CLIP = 1  # the quantiles tell of the tails, and a network would extend them too far
_VECTOR_SIZES = {33: 16, 97: 8, 257: 4, math.inf: 0}  # by the count of numbers
_ROWS_FOR_A_COLUMN = 100  # with fewer, inputs are dropped at random, so that none is leant on
_BATCH_SIZES = {1000: 32, 6000: 64, 30_000: 128, math.inf: 256}  # by rows
_USUAL_WIDTH = 500  # of the first layer's input. A wider table gets fewer passes
_PASSES = 40
_FEW_ROWS, _MANY_ROWS = 5000, 100_000  # beyond these, the time stays about the same
_FEWEST_PASSES, _MOST_PASSES = 8, 300
_PATIENT_STEPS = 600


def _numbers(survey: Survey) -> int:
    return sum(each.type == "number" for each in survey.inputs)


def _vector_size(survey: Survey) -> int:
    return size_for(_numbers(survey), _VECTOR_SIZES) if _numbers(survey) else 0


def _add_inputs(draft: Draft, survey: Survey) -> list[str]:
    """Adds the layers that make a vector of each input, and returns the vectors' names."""
    vectors = table.add_table(draft, survey)
    if size := _vector_size(survey):
        for entry in draft.config.data.columns:
            if entry.type == "number":
                entry.soft_clip = _SOFT_CLIP
        ranks = draft.layer("data", "ranks", "each number's place among its column's quantiles")
        draft.column(ranks, "quantiles", [], bins=_BINS)
        vectors.append(
            draft.layer("number_embedding", "rank vectors", bins=_BINS, vector_size=size)
        )
    large = (each for each in survey.inputs if each.type == "category" and each.size > MOST_ONE_HOT)
    return vectors + [table.add_large_category(draft, each) for each in large]


def _add_head(draft: Draft, members: str, target: Guess) -> None:
    activation, cost = HEADS[target.type]
    if target.is_amount:
        activation, cost = {"active_type": "exponential"}, "poisson"
    head = draft.layer("fc", "head", SIZED, inputs=[members], **activation)
    draft.parameter(f"_{head}.w0", initial_std=0.02)
    add_cost(draft, cost, draft.layer("member_mean", "out"), target)


def _add_members(draft: Draft, survey: Survey, vectors: Sequence[str]) -> str:
    if len(vectors) > 1:
        draft.layer("concat", inputs=vectors)
    fields: dict[str, Any] = {"members": _MEMBERS}
    if survey.rows < _ROWS_FOR_A_COLUMN * len(survey.inputs) and len(survey.inputs) > 20:
        fields["drop_rate"] = 0.1
    draft.layer(
        "ensemble", "members", "they share the layers below, but for their scales", **fields
    )
    draft.layer("fc", size=_HIDDEN_SIZE, active_type="relu")
    draft.layer("fc", "hidden", size=_HIDDEN_SIZE, active_type="relu")
    return draft.layer("member_scale", "scaled", members=_MEMBERS)


def _add_training(draft: Draft, survey: Survey) -> None:
    training = draft.config.training
    training.batch_size = size_for(survey.rows, _BATCH_SIZES)
    steps = math.ceil(survey.rows / training.batch_size)
    one_hot = sum(min(each.size, MOST_ONE_HOT) or 1 for each in survey.inputs)
    width = max(_numbers(survey) * _vector_size(survey) + one_hot, _USUAL_WIDTH)
    rows = min(max(survey.rows, _FEW_ROWS), _MANY_ROWS)
    passes = round(_PASSES * rows / survey.rows * _USUAL_WIDTH / width)
    training.num_passes = min(max(passes, _FEWEST_PASSES), _MOST_PASSES)
    training.patience = min(max(math.ceil(_PATIENT_STEPS / steps), 5 if steps < 1000 else 3), 40)
    training.saving_period = max(200 // steps, 1)
    training.refit = True
    optimizer = draft.config.optimizer
    optimizer.learning_method = "adamw"
    optimizer.learning_rate = 0.008
    optimizer.decay_rate = 0.05
    optimizer.average_decay = round(1 - 1 / min(max(2 * steps, 50), 1000), 3)


def add_ensemble(draft: Draft, survey: Survey) -> None:
    members = _add_members(draft, survey, _add_inputs(draft, survey))
    for target in survey.targets:
        _add_head(draft, members, target)
    _add_training(draft, survey)
