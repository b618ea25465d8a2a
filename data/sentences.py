"""The words of a text, and where each of them stands in a sentence that is to be tagged."""

from __future__ import annotations

import itertools
import re
import unicodedata
from typing import NamedTuple

from oarlock.data.table import Chunk
from oarlock.proto import DataConfig

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Accents, and the vowel signs of Hebrew, Arabic and the scripts of India, which \w leaves out.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"{_LETTER}+(?:'{_LETTER}+)*|\S")
_ASCII_WORD = re.compile(r"\w+(?:'\w+)*|\S")
_RUN = re.compile(rf"[\w{_MARKS}{_UNSPACED}]+(?:'\w+)*|\S")
_STRAIGHTENED = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_POSSESSIVE = r"['\u2019]s\b"
# Tokens as tagged corpora have them. A sentence that is already cut so stays as it is.
_TOKEN = re.compile(
    rf"""
    https?://\S*[\w/]
    | (?:[^\W\d{_UNSPACED}]\.){{2,}}(?!\w)                 # U.S.
    | (?<!\S)(?:[^\w\s]+|'\w\w?)(?!\S)                     # :-) and 'll
    | {_POSSESSIVE}
    | [@\#]?{_LETTER}+(?:(?!{_POSSESSIVE})[-.'\u2019&/@]{_LETTER}+|(?<=\d)[,:]\d+)*
    | ([^\w\s])\1+
    | \S
    """,
    re.VERBOSE,
)


def tidy(text: str) -> str:
    """A text with one spelling for what looks the same."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_STRAIGHTENED)


def words(text: str) -> list[str]:
    """The words of a text. Each mark of punctuation is one too."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def letter_runs(text: str) -> list[str]:
    """The same, except that a script with no spaces is cut only at its punctuation."""
    return (_ASCII_WORD if text.isascii() else _RUN).findall(text)


class Sentence(NamedTuple):
    """The words that get a tag each, and where they start in the text that they came from."""

    words: list[str]
    text: str
    starts: list[int]

    @classmethod
    def of_words(cls, given: list[str]) -> Sentence:
        starts = itertools.accumulate((len(word) + 1 for word in given), initial=0)
        return cls(given, " ".join(given), list(starts)[:-1])

    @classmethod
    def of_text(cls, text: str) -> Sentence:
        found = list(_TOKEN.finditer(text))
        return cls([each[0] for each in found], text, [each.start() for each in found])

    def stretch(self, start: int, stop: int) -> str:
        """The text of the words from `start` to before `stop`."""
        return self.text[self.starts[start] : self.starts[stop - 1] + len(self.words[stop - 1])]


def has_raw_sentences(chunk: Chunk, data: DataConfig) -> bool:
    """Whether its texts are for us to cut into words: no tags beside them say how they were cut."""
    table = chunk.table
    if not (data.split_punctuation and table.options.is_unlabelled) or table.kind == "conll":
        return False
    return table.kind == "lines" or all(table.find(name) is None for name in table.options.targets)


def sentences_in(chunk: Chunk, name: str, data: DataConfig) -> list[Sentence]:
    """The sentence in each cell of a column: a list of words, or a text."""

    def read() -> list[Sentence]:
        given = chunk.lists(name)
        if not has_raw_sentences(chunk, data):
            return list(map(Sentence.of_words, given))
        return [
            Sentence.of_text(text)
            if isinstance(cell, str) and own == text.split()
            else Sentence.of_words(own)
            for cell, text, own in zip(chunk.cells(name), chunk.texts(name), given, strict=True)
        ]

    return chunk.derived(("sentences", name), read)
