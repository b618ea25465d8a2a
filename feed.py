"""Checking a user's arrays against the data layers. No kernel sees one that has not been here."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError
from oarlock.ragged import Ragged
from oarlock.spec import Spec

Feed: TypeAlias = Mapping[str, "npt.ArrayLike | Ragged"]


def checked_rows(name: str, spec: Spec, fed: npt.ArrayLike | Ragged) -> npt.NDArray[Any]:
    """The array of what is fed to a data layer, if it has the right kind, shape and range."""
    try:
        return _checked(spec, fed)
    except DataError as error:
        raise DataError(f"data layer {name!r}: {error}") from None


def holds_pixels(spec: Spec, rows: npt.NDArray[Any]) -> bool:
    """Whether these values run to 255, and the network is to read them as 0 to 1."""
    if spec.pixels is not None:
        return spec.pixels and rows.dtype.kind in "iu"
    return rows.dtype == np.uint8 and not spec.ids and (spec.is_image or rows.ndim >= 3)


def _checked(spec: Spec, fed: npt.ArrayLike | Ragged) -> npt.NDArray[Any]:
    if spec.sequence and not isinstance(fed, Ragged):
        raise DataError("it takes sequences. Give the lengths with the rows.")
    try:
        rows = fed.values if isinstance(fed, Ragged) else np.asarray(fed)
    except ValueError:
        raise DataError("its rows differ in length. Give a regular array.") from None
    if rows.dtype.kind not in "biuf":
        raise DataError(f"it takes numbers, not values of type {rows.dtype}.")
    if rows.ndim == 0 or len(rows) == 0:
        raise DataError("it got no rows. Give an array with one row for each sample.")
    if spec.ids:
        _check_ids(spec, rows)
    elif rows.shape[1:] != spec.shape:
        _check_shape(spec, rows.shape)
    return rows


def _check_shape(spec: Spec, shape: tuple[int, ...]) -> None:
    row, wanted = ([n for n in dims if n != 1] for dims in (shape[1:], spec.shape))
    if row == wanted or (math.prod(row) == spec.size and min(len(row), len(wanted)) == 1):
        return
    if spec.is_image and shape[1:] == spec.stored_shape:
        fix = "Put the channels first: array.transpose(0, 3, 1, 2)."
    elif math.prod(shape) == spec.size:
        fix = "One sample needs an axis in front: array[None]."
    else:
        fix = "Change the layer's shape, or the data."
    expected = ", ".join(map(str, spec.shape))
    raise DataError(f"it takes [N, {expected}], but the array is {list(shape)}. {fix}")


def _check_ids(spec: Spec, rows: npt.NDArray[Any]) -> None:
    if rows.size != len(rows):
        raise DataError(
            f"it takes one class number in each row, but the array is {list(rows.shape)}. "
            "If it is one-hot, give array.argmax(1)."
        )
    ids = rows.reshape(-1)
    if ids.dtype.kind != "f" and ids.min() >= 0 and int(ids.max()) < spec.size:
        return
    numbers = ids.astype(np.float64)
    good = (numbers >= 0) & (numbers < spec.size) & (numbers == np.floor(numbers))
    if not good.all():
        row = int(np.argmin(good))
        raise DataError(
            f"row {row} has the label {ids[row]}, which is not a whole number from 0 to "
            f"{spec.size - 1}. Number the classes from 0, or raise the size of this layer and of "
            "the one that predicts it."
        )
