"""Texts with no pretraining: each a bag of n-grams, and two of them compared."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import Draft
from oarlock.scaffold.recipes.training import LINEAR_EPSILON, batch_size, class_count, linear_rate
from oarlock.scaffold.survey import Survey

_LARGEST_VECTOR = 128
_MOST_NGRAMS = 200_000
_MANY_ROWS = 5000
_RATE_BESIDE_FEATURES = 0.3  # so that pretrained features have the first say


def _vector_size(survey: Survey) -> int:
    """At least one value for each class, so that it loses nothing to a linear model."""
    return min(8 * math.ceil(class_count(survey) / 8), _LARGEST_VECTOR)


def _add_bag(
    draft: Draft, survey: Survey, name: str, columns: Sequence[str], drop_rate: float
) -> str:
    ids = draft.layer("data", name)
    min_count = 2 if survey.rows > _MANY_ROWS else None
    draft.column(ids, "ngrams", columns, min_count=min_count, max_vocabulary=_MOST_NGRAMS)
    weights = draft.layer("data", f"{name} weights")
    draft.column(weights, "ngram_weights", [])
    if drop_rate:
        weights = draft.layer("dropout", f"{name} kept", drop_rate=drop_rate)
    bag = draft.layer(
        "embedding_bag", f"{name} bag", inputs=[ids, weights], size=_vector_size(survey)
    )
    # The gradient is of a batch's mean, so each row moves the table alike at any batch size.
    rate = batch_size(survey) * linear_rate(survey)
    rate *= _RATE_BESIDE_FEATURES if survey.backbone else 1
    draft.parameter(
        f"_{bag}.w0",
        initial_std=0,
        learning_rate=round(rate, 1),
        adam_epsilon=LINEAR_EPSILON,
        decay_rate=0,
    )
    return bag


def add_text(draft: Draft, survey: Survey, guess: Guess) -> str:
    drop_rate = 0.7 if survey.rows > _MANY_ROWS else 0.5
    return _add_bag(draft, survey, guess.name, [guess.name], drop_rate)


def add_comparison(draft: Draft, survey: Survey, texts: Sequence[Guess]) -> str:
    """What two texts share, and what only one of them has. Each word counts, so none is dropped."""
    return _add_bag(draft, survey, "comparison", [each.name for each in texts], drop_rate=0)


def add_tokens(draft: Draft, survey: Survey, guess: Guess) -> str:
    """A bag of tokens that are given as a list, and may be no words at all."""
    guess.settings |= {"min_count": 2 if survey.rows > 20_000 else 1, "max_vocabulary": 50_000}
    draft.data(guess)
    draft.embedding(guess.name, min(_vector_size(survey), 32), 0.01, drop_rate=0.5)
    return draft.layer("average", f"{guess.name} mean", average_strategy="squarerootn")
