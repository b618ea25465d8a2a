"""Numbers, categories, dates and labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.scaffold.column_types import MOST_ONE_HOT, Guess
from oarlock.scaffold.draft import Draft, size_for
from oarlock.scaffold.survey import Survey

_MOST_LISTED = 30
_HIDDEN_SIZES = {1000: 64, 100_000: 128, math.inf: 256}  # by rows


def add_table(draft: Draft, survey: Survey) -> list[str]:
    """The data layer, if any, of the columns that are a few numbers each, side by side."""
    groups: dict[str, list[Guess]] = {}
    for each in survey.inputs:
        is_one_hot = each.type == "category" and each.size <= MOST_ONE_HOT
        if each.type in ("date", "labels"):  # an entry of these types reads one column
            groups[f"{each.type} {each.name}"] = [each]
        elif each.type == "number" or is_one_hot:
            groups.setdefault(f"{each.type} {each.settings}", []).append(each)
    if not groups:
        return []
    name = draft.layer("data", "table", "its columns are scaled or one-hot")
    for guesses in groups.values():
        draft.column(name, guesses[0].type, _abridged(survey, guesses), **guesses[0].settings)
    return [name]


def _abridged(survey: Survey, guesses: Sequence[Guess]) -> list[str]:
    """The names of some columns, or a pattern that matches just those."""
    names = [each.name for each in guesses]
    others = {each.name for each in (*survey.inputs, *survey.dropped)}.difference(names)
    if len(names) > _MOST_LISTED and not others:
        return ["*"]
    stem = names[0].partition("[")[0] + "["
    is_matrix = len(names) > 1 and all(name.startswith(stem) for name in names)
    if is_matrix and not any(name.startswith(stem) for name in others):
        return [stem + "*]"]
    return names


def add_large_category(draft: Draft, guess: Guess) -> str:
    draft.data(guess)
    return draft.embedding(guess.name, min(32, 4 * round(guess.size**0.25)), 0.1)


def add_hidden_layers(draft: Draft, survey: Survey, inputs: Sequence[str]) -> str:
    fields: dict[str, Any] = {"size": size_for(survey.rows, _HIDDEN_SIZES), "active_type": "relu"}
    if survey.rows < 100_000:
        fields["drop_rate"] = 0.2
    draft.layer("fc", inputs=inputs, **fields)
    return draft.layer("fc", "hidden", **fields)
