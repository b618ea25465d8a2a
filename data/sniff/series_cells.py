"""A cell's series of numbers, as an array [steps, channels]."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from oarlock.data.cells import LARGEST_NUMBER, LIST_IT, CellError, Floats
from oarlock.data.sniff.lists import series_items
from oarlock.data.sniff.numbers import missing_numbers, parse_number

_UNEVEN = "is not a list of numbers, with as many steps in each channel."


class SeriesParser:
    """Reads the cells of one column. `decimal` is its decimal mark, if anything shows that."""

    def __init__(self, missing: Collection[str], decimal: str) -> None:
        self._missing = missing
        self._decimal = decimal
        self._missing_numbers = missing_numbers(missing)

    def parse(self, cell: object) -> Floats:
        """A cell's steps, with NaN where one is missing. Raises CellError."""
        if not isinstance(cell, str):
            steps = self.numbers(
                cell if isinstance(cell, list) else np.atleast_1d(np.asarray(cell))
            )
        elif cell.strip().casefold() in self._missing:
            steps = np.zeros(0)
        else:
            steps = self.numbers(series_items(cell.strip(), self._decimal == ","))
        if steps.ndim > 2:
            raise CellError(_UNEVEN)
        return steps[:, None] if steps.ndim == 1 else steps

    def numbers(self, items: Any) -> Floats:
        """The values of a list, or of a list of lists, of numbers or their texts."""
        is_text = not isinstance(items, np.ndarray) or items.dtype.kind in "OUS"
        try:
            values = None if self._decimal == "," and is_text else np.array(items, np.float64)
        except (ValueError, TypeError, OverflowError):
            values = None
        if values is None or (is_text and np.isinf(values).any()):
            values = self._one_by_one(items)
        if self._missing_numbers:
            values[np.isin(values, self._missing_numbers)] = np.nan
        if (abs(values) > LARGEST_NUMBER).any():
            raise CellError("has a step that is too large. Correct it, or write NaN.")
        return values

    def _one_by_one(self, items: Any) -> Floats:
        try:
            steps = np.array(items, object)
        except ValueError:
            raise CellError(_UNEVEN) from None
        values = [self._number(step) for step in steps.flat]
        return np.array(values, np.float64).reshape(steps.shape)

    def _number(self, step: object) -> float:
        if step is None:
            return math.nan
        if isinstance(step, int | float):
            return math.inf if abs(step) > LARGEST_NUMBER else float(step)
        if not isinstance(step, str):
            raise CellError(_UNEVEN)
        text = step.strip().strip("'\"")
        key = text.casefold()
        if key in self._missing or key in ("nan", "null"):
            return math.nan
        try:
            return parse_number(text, self._decimal, "")
        except CellError as error:
            raise CellError(f"has the step {text[:40]!r}, which {error}") from None
        except ValueError:
            raise CellError(
                f"is not a list of numbers: it has the step {text[:40]!r}. Correct it; or {LIST_IT}"
            ) from None


def written_steps(cell: object, has_decimal_comma: bool) -> list[str]:
    """The steps of a cell that are texts, to see their decimal mark in."""
    try:
        items = series_items(cell.strip(), has_decimal_comma) if isinstance(cell, str) else cell
    except CellError:  # it is reported when the cell is read
        return []
    if not isinstance(items, list) or not items:
        return []
    rows = [row for row in items if isinstance(row, list)] or [items]
    if not rows[0] or not isinstance(rows[0][0], str):
        return []
    return [step for step in itertools.chain.from_iterable(rows) if isinstance(step, str)]
