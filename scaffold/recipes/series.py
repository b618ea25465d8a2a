"""A series in each row."""

from __future__ import annotations

import math

from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import Draft
from oarlock.scaffold.survey import Survey

_FEW_ROWS = 2000
_SHORT = 40  # steps. Of such a series with several channels, it is their levels that tell
_FILTERS = 256
_MOST_LEVELS = 8
_STEPS = 200  # of training
_RATE = 1  # over the number of features


def has_few_series(survey: Survey) -> bool:
    """Whether it is classes of series alone, and too few to learn filters from."""
    are_series = all(each.type == "series" for each in survey.inputs)
    are_classes = all(each.type == "category" for each in survey.targets)
    return are_series and are_classes and survey.rows < _FEW_ROWS


def _levels(guess: Guess) -> int:
    """As many dilations as it takes for a filter to span the series."""
    return min(max(int(math.log2(max(guess.size - 1, 1) / 8)) + 1, 1), _MOST_LEVELS)


def _suits_random_filters(survey: Survey, guess: Guess) -> bool:
    return has_few_series(survey) and (guess.channels == 1 or guess.size >= _SHORT)


def add_series(draft: Draft, survey: Survey, guess: Guess) -> list[str]:
    """Adds the layers that describe a series, and returns the names of their vectors."""
    name = draft.data(guess)
    if _suits_random_filters(survey, guess):
        return [_add_random_filters(draft, guess, name)]
    for length, title in ((7, ""), (5, ""), (3, f"{guess.name} steps")):
        draft.layer("sequence_conv", size=64, context_length=length, bias=False)
        last = draft.layer("batch_norm", title, active_type="relu")
    mean = draft.layer("average", f"{guess.name} mean")
    return [mean, draft.layer("max", f"{guess.name} peak", inputs=[last])]


def _add_random_filters(draft: Draft, guess: Guess, source: str) -> str:
    votes = []
    for title, fields in (("shapes", {}), ("changes", {"of_changes": True})):
        sizes = {"levels": _levels(guess), "num_filters": _FILTERS, **fields}
        votes.append(draft.layer("competing_filters", title, inputs=[source], **sizes))
        draft.parameter(f"_{votes[-1]}.*", is_static=True)
    draft.layer("concat", inputs=votes)
    return draft.layer("batch_norm", f"{guess.name} features")


def adjust_training(draft: Draft, survey: Survey, heads: list[str]) -> None:
    """With so few rows, no pass is picked by the validation rows, and they are trained on too."""
    training = draft.config.training
    optimizer = draft.config.optimizer
    training.ClearField("patience")
    training.best_by = "last"
    training.refit = True
    optimizer.learning_rate_schedule = "cosine"
    optimizer.ClearField("average_decay")
    steps = 5 * _STEPS
    if all(_suits_random_filters(survey, each) for each in survey.inputs):
        features = sum(4 * _FILTERS * _levels(each) for each in survey.inputs)
        optimizer.learning_rate = float(f"{_RATE / features:.1g}")
        training.batch_size = 64
        steps = _STEPS
        for head in heads:
            draft.parameter(f"_{head}.*", initial_std=0)
    training.num_passes = max(math.ceil(steps / math.ceil(survey.rows / training.batch_size)), 15)
    training.saving_period = training.num_passes // 3
