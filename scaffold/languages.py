"""Whether some texts are in English, by how many of their words an English tokenizer has whole."""

from __future__ import annotations

from collections.abc import Container, Sequence

from oarlock.data.sentences import tidy, words

_SHORTEST = 3  # letters; nearly every shorter word is in any vocabulary
_FEWEST_WORDS = 3  # to judge one text by
_KNOWN_IN_ALL = 0.65
_KNOWN_IN_ONE = 0.5
_MOST_FOREIGN = 0.15  # of the texts


def _telling_words(text: str) -> list[str]:
    """The words that show a language: names, addresses and handles are the same in all."""
    plain = (run for run in tidy(text).split() if not run.startswith(("@", "#", "http")))
    found = [word for word in words(" ".join(plain)) if word.isalpha() or not word.isascii()]
    found = [word for word in found if any(map(str.isalpha, word))]
    found = [word for word in found if len(word) >= _SHORTEST or not word.isascii()]
    return [word for word in found if not word[0].isupper()] or found


def is_english(texts: Sequence[str], vocabulary: Container[str]) -> bool:
    """Whether few enough of the texts are in another language. `vocabulary` is in lower case."""
    rows = [
        [word.isascii() and word.lower() in vocabulary for word in _telling_words(text)]
        for text in texts
    ]
    judged = [row for row in rows if len(row) >= _FEWEST_WORDS]
    foreign = sum(sum(row) <= _KNOWN_IN_ONE * len(row) for row in judged)
    is_mostly_known = sum(map(sum, rows)) >= _KNOWN_IN_ALL * sum(map(len, rows))
    return is_mostly_known and foreign <= _MOST_FOREIGN * len(rows)
