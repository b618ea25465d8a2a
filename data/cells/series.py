"""A cell's series of numbers, as an array [steps, channels]."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import numpy.typing as npt

from oarlock.data.cells.lists import series_items
from oarlock.data.cells.numbers import NO_NUMBER, CellError, decimal_votes, parse_number

Floats = npt.NDArray[np.float64]
_LARGEST = float(np.finfo(np.float32).max)
_UNEVEN = "is not a list of numbers, with as many steps in each channel."


class SeriesParser:
    """`decimal` is the mark that the user gave, and `usual_decimal` that of the other numbers."""

    def __init__(self, missing: Collection[str], decimal: str, usual_decimal: str) -> None:
        self._missing = missing
        self._decimal = decimal
        self._usual_decimal = usual_decimal
        self._missing_numbers = missing_numbers(missing, decimal)

    def parse(self, cell: object) -> Floats:
        """NaN where a step is missing. Raises CellError."""
        if isinstance(cell, str):
            steps = self._written(cell.strip())
        elif isinstance(cell, list):
            steps = self.numbers(cell, self._decimal)
        else:
            steps = self.numbers(np.atleast_1d(np.asarray(cell)), self._decimal)
        if steps.ndim > 2:
            raise CellError(_UNEVEN)
        return steps[:, None] if steps.ndim == 1 else steps

    def _written(self, text: str) -> Floats:
        if text.casefold() in self._missing:
            return np.zeros(0)
        # A program writes its lists with points, whatever it does with its other numbers.
        is_programs = text.endswith(("]", ")", "}")) and "." in text
        items = series_items(text, self._decimal == "," and not is_programs)
        has_commas = "," in text and any("," in step for step in _flat(items))
        return self.numbers(items, "." if is_programs and not has_commas else self._decimal)

    def numbers(self, items: Any, decimal: str) -> Floats:
        """The values of a list, or of a list of lists, of numbers or their texts."""
        is_text = not isinstance(items, np.ndarray) or items.dtype.kind in "OUS"
        try:
            values = None if decimal == "," and is_text else np.array(items, np.float64)
        except (ValueError, TypeError, OverflowError):
            values = None
        if values is None:
            values = self._one_by_one(items, decimal)
        if self._missing_numbers:
            values[np.isin(values, self._missing_numbers)] = np.nan
        if (abs(values) > _LARGEST).any():
            raise CellError("has a step that is too large. Correct it, or write NaN.")
        return values

    def _one_by_one(self, items: Any, decimal: str) -> Floats:
        try:
            steps = np.array(items, object)
        except ValueError:
            raise CellError(_UNEVEN) from None
        texts = [step for step in steps.flat if isinstance(step, str)]
        if not decimal and any("," in text for text in texts):
            votes = decimal_votes(texts)
            decimal = max(votes, key=votes.__getitem__, default=self._usual_decimal)
        values = [self._number(step, decimal) for step in steps.flat]
        return np.array(values, np.float64).reshape(steps.shape)

    def _number(self, step: object, decimal: str) -> float:
        if step is None:
            return math.nan
        if isinstance(step, int | float):
            return math.inf if abs(step) > _LARGEST else float(step)
        if not isinstance(step, str):
            raise CellError(_UNEVEN)
        text = step.strip().strip("'\"")
        key = text.casefold()
        if key in self._missing or key in NO_NUMBER or key in ("nan", "null"):
            return math.nan
        try:
            return parse_number(text, decimal, "")
        except CellError as error:
            raise CellError(f"has the step {text[:40]!r}, which {error}") from None
        except ValueError:
            raise CellError(
                f"is not a list of numbers: it has the step {text[:40]!r}. Correct it; or if it "
                "stands for no value, list it in data.missing_values (init --missing)."
            ) from None


def _flat(items: list[Any]) -> list[str]:
    if items and isinstance(items[0], list):
        return list(itertools.chain.from_iterable(items))
    return items


def missing_numbers(missing: Collection[str], decimal: str) -> list[float]:
    """The numbers, such as -999, among the spellings of a missing value."""
    found = []
    for text in missing:
        try:
            found.append(parse_number(text, decimal if "," in text else ".", ""))
        except ValueError:
            continue
    return found
