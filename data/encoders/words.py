"""Cutting a text into words."""

from __future__ import annotations

import re
import unicodedata

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Accents, and the vowel signs of Hebrew, Arabic and the scripts of India, which \w leaves out.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"{_LETTER}+(?:'{_LETTER}+)*|\S")
_ASCII_WORD = re.compile(r"\w+(?:'\w+)*|\S")
_STRAIGHTENED = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def tidy(text: str) -> str:
    """One spelling for what looks the same."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_STRAIGHTENED)


def words(text: str) -> list[str]:
    """Each mark of punctuation is a word too."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)
