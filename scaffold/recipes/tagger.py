"""A tag for each word: from a bidirectional LSTM with a CRF, or from a pretrained model."""

from __future__ import annotations

from typing import Any

from oarlock.scaffold.column_types import Guess, token_columns
from oarlock.scaffold.draft import SIZED, Draft
from oarlock.scaffold.recipes.heads import add_cost
from oarlock.scaffold.survey import Survey

_MANY_TOKENS = 200
_FIRST_SPREAD = 0.5
_DROP_RATE = 0.45
# What it reads of a word besides, so that it knows something of one that it never met.
_SPELLINGS: dict[str, tuple[dict[str, Any], int]] = {  # the entry's fields, and a vector's size
    "shape": ({"word_shape": True}, 16),
    "start": ({"prefix": 3, "lowercase": True}, 16),
    "end": ({"suffix": 3, "lowercase": True}, 16),
}


def _add_vectors(draft: Draft, name: str, column: str, size: int, **settings: Any) -> str:
    draft.column(draft.layer("data", name), "tokens", [column], **settings)
    return draft.embedding(name, size, _FIRST_SPREAD)


def _add_spelling(draft: Draft, words: Guess, part: str) -> str:
    fields, size = _SPELLINGS[part]
    min_count = 2 if words.size > _MANY_TOKENS else None
    return _add_vectors(
        draft, f"{words.name} {part}", words.name, size, min_count=min_count, **fields
    )


def _add_column(draft: Draft, guess: Guess) -> str:
    settings = {k: v for k, v in guess.settings.items() if k in ("lowercase", "min_count")}
    size = 32 if 0 < guess.size <= _MANY_TOKENS else 64
    return _add_vectors(draft, guess.name, guess.name, size, **settings)


def add_tagger(draft: Draft, survey: Survey) -> None:
    words, *others = token_columns(survey.inputs)
    for guess in (words, *others):
        guess.type = "tokens"
    # A raw sentence would have no other columns to go with its words.
    draft.config.data.split_punctuation = not others
    if backbone := survey.backbone:
        vectors = [backbone.output, _add_spelling(draft, words, "shape")]
        vectors += [_add_column(draft, guess) for guess in others]
        draft.layer("concat", inputs=vectors, drop_rate=0.1)
    else:
        vectors = [_add_column(draft, guess) for guess in (words, *others)]
        vectors += [_add_spelling(draft, words, part) for part in _SPELLINGS]
        draft.layer("concat", inputs=vectors, drop_rate=_DROP_RATE)
        draft.layer("lstm", size=128, bidirectional=True, drop_rate=_DROP_RATE)
    add_cost(draft, "crf", draft.layer("fc", "scores", SIZED), survey.targets[0])
