"""The optimizer and the training section."""

from __future__ import annotations

import math

from oarlock.scaffold.draft import Draft, size_for
from oarlock.scaffold.survey import Survey

_BATCH_SIZES = {500: 16, 5000: 32, 20_000: 64, 200_000: 128, math.inf: 256}  # by rows
_ROWS_WORTH_A_REFIT = 20_000
_CLASSES_FOR_FULL_RATE = 20
# Adam would give a rare feature steps as long as a common one's, and so learn rows by heart. With
# this epsilon the steps follow the gradient, as in plain descent on a logistic regression.
LINEAR_EPSILON = 0.01


def batch_size(survey: Survey) -> int:
    target = survey.targets[0].type
    kinds = {each.type for each in survey.inputs}
    size = size_for(survey.rows, _BATCH_SIZES)
    if target == "mask":
        size = 8
    elif target == "tokens":
        size = 32
    elif "image" in kinds:
        size = min(size, 64)
    if "text" in kinds and survey.rows >= 5000:  # each update goes through a large table
        size = max(size, 128)
    return size


def class_count(survey: Survey) -> int:
    """Of all the targets. A number counts as two."""
    return sum(each.size or 2 for each in survey.targets)


def linear_rate(survey: Survey) -> float:
    """A factor on the rate of a linear model. Few classes are sooner overfitted."""
    return min(class_count(survey) / _CLASSES_FOR_FULL_RATE, 1)


def add_training(draft: Draft, survey: Survey) -> None:
    optimizer = draft.config.optimizer
    training = draft.config.training
    kinds = {each.type for each in survey.inputs}
    training.batch_size = batch_size(survey)
    steps = math.ceil(survey.rows / training.batch_size)
    # Small data makes few steps in a pass, so it takes more passes to tell a plateau.
    patient_steps = 300 if "tokens" in kinds else 600
    training.patience = max(3, min(30, math.ceil(patient_steps / steps)))
    optimizer.learning_method = "adamw"
    optimizer.learning_rate = 0.003
    optimizer.decay_rate = 0.05
    optimizer.average_decay = round(1 - 1 / min(max(steps, 25), 500), 3)
    training.num_passes = 10 * training.patience
    if survey.targets[0].type == "tokens":
        training.num_passes = 4 * training.patience  # its F1 creeps up for long after that
        optimizer.learning_rate = 0.005
        optimizer.decay_rate = 0
        optimizer.gradient_clipping_norm = 5
    if survey.has_entities:  # the cost rises while a tagger still finds more of them
        training.best_by = "chunk_f1"
    if kinds == {"text"} and survey.rows < _ROWS_WORTH_A_REFIT:
        training.refit = True
        training.saving_period = 10  # saving the table takes longer than a pass
