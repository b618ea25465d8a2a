"""Typed values, from NumPy, Arrow or Excel, as the cells of a table."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy.typing as npt

from oarlock.data.file_kinds import Blob


def as_texts(numbers: npt.NDArray[Any]) -> list[str]:
    """Numbers as the shortest texts that keep their values. NaN is an empty cell."""
    texts = numbers.astype(str).tolist()
    return ["" if text == "nan" else text.removesuffix(".0") for text in texts]


def from_bytes(content: bytes) -> str | Blob:
    """Text, if that is what the bytes hold: Impala and NumPy store strings so."""
    with contextlib.suppress(UnicodeDecodeError):
        text = content.decode()
        if "".join(text.split()).isprintable():
            return text
    return Blob(content)
