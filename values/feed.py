"""Checking a user's arrays against the data layers. No kernel sees one that has not been here."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from oarlock.errors import DataError, suggest
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Rows, Spec

Feed: TypeAlias = Mapping[str, "npt.ArrayLike | Ragged"]


@dataclass(slots=True)
class Selection:
    """Some rows of a C-contiguous array, which an engine can copy straight to its input."""

    source: npt.NDArray[Any]
    indexes: npt.NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.indexes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.asarray(self.source.take(self.indexes, 0), dtype)


class Fed(NamedTuple):
    """What a data layer was fed, once it is checked."""

    array: npt.NDArray[Any]  # the values of `rows`, in any shape
    rows: Rows
    is_sparse: bool = False  # the array has the positions of each row's ones, and -1 for none
    selection: Selection | None = None  # if set, it has the values, and the array only their shape


def require_names(feed: Feed, needed: Collection[str], known: Collection[str]) -> None:
    if not isinstance(feed, Mapping):
        example = next(iter(known), "x")
        raise DataError(f"a feed maps data layers to arrays, as in {{{example!r}: array}}.")
    for name in feed:
        if name not in known:
            hint = suggest(str(name), known)
            raise DataError(f"the feed has {name!r}, which is not a data layer. {hint}")
    for name in needed:
        if name not in feed:
            raise DataError(f"the feed has nothing for the data layer {name!r}. Add an array.")


def refuse_raw_tables(feed: Feed, preprocessed: Collection[str]) -> None:
    """Refuses a DataFrame for a `preprocessed` data layer: one that is scaled or coded."""
    for name, fed in feed.items():
        if name in preprocessed and _is_table(fed):
            raise DataError(
                f"data layer {name!r} takes values that the model's preprocessing has scaled or "
                f"coded, and that is not applied to a {type(fed).__name__}. Save the table to a "
                "file for `oarlock predict`, `test` or `train`. If its values are preprocessed "
                "already, give them as a NumPy array."
            )


def _is_table(fed: object) -> bool:
    """Whether it is a table or a column of pandas, Polars, Arrow or a library like them."""
    return any(hasattr(type(fed), name) for name in ("to_numpy", "to_pandas", "__dataframe__"))


def checked(name: str, spec: Spec, fed: npt.ArrayLike | Ragged, is_share: bool = False) -> Fed:
    """What is fed to a data layer, if it has the right kind, shape and range.

    One rank's share of a batch may have no samples.
    """
    try:
        if hasattr(fed, "toarray"):  # SciPy's sparse matrices
            fed = fed.toarray()
        if type(fed) is Selection and not (spec.ids or spec.sparse or spec.row_weights):
            # No value of such a layer is checked, so any rows of the same shape will do.
            array, total, lengths = _checked(spec, fed.source[: len(fed)], is_share)
            return Fed(array, Rows(name, total, lengths), selection=fed)
        if spec.sparse and (positions := _positions(name, spec, fed)):
            return positions
        array, total, lengths = _checked(spec, fed, is_share)
        sublengths = fed.sublengths if isinstance(fed, Ragged) else None
        return Fed(array, Rows(name, total, lengths, sublengths=sublengths))
    except DataError as error:
        raise DataError(f"data layer {name!r}: {error}") from None


def holds_pixels(spec: Spec, rows: npt.NDArray[Any]) -> bool:
    """Whether these values run to 255, and the network is to read them as 0 to 1."""
    if spec.pixels is not None:
        return spec.pixels and rows.dtype.kind in "iu"
    return rows.dtype == np.uint8 and not spec.ids and (spec.is_image or rows.ndim >= 3)


def _checked(
    spec: Spec, fed: npt.ArrayLike | Ragged, is_share: bool
) -> tuple[npt.NDArray[Any], int, npt.NDArray[Any] | None]:
    try:
        rows = fed.values if isinstance(fed, Ragged) else np.asarray(fed)
    except ValueError:
        raise DataError("its rows differ in length. Give a regular array.") from None
    if rows.dtype.kind not in "biuf":
        raise DataError(f"it takes numbers, not values of type {rows.dtype}.")
    if rows.ndim == 0 or not (len(fed if isinstance(fed, Ragged) else rows) or is_share):
        raise DataError("it got no rows. Give an array with one row for each sample.")
    lengths = fed.lengths if isinstance(fed, Ragged) else None
    steps = rows
    if spec.sequence and lengths is None and (length := _common_length(spec, rows.shape)):
        lengths = np.full(len(rows), length, np.int64)
        steps = rows.reshape(len(rows) * length, math.prod(rows.shape[1:]) // length)
    if len(steps) and spec.grid:
        _check_mask(spec, steps)
    elif len(steps) and spec.ids:
        _check_ids(spec, steps, lengths)
    elif len(steps) and steps.shape[1:] != spec.shape:
        _check_shape(spec, steps.shape)
    if spec.row_weights:
        _check_weights(steps.reshape(-1))
    return rows, len(steps), lengths


def _positions(name: str, spec: Spec, fed: npt.ArrayLike | Ragged) -> Fed | None:
    """A feed of the positions of a sparse layer's ones, or None if it is fed whole rows."""
    ids, lengths = (fed.values, fed.lengths) if isinstance(fed, Ragged) else (fed, None)
    if not isinstance(ids, np.ndarray) or ids.dtype.kind != "i" or ids.ndim not in (1, 2):
        return None
    if ids.shape[1:] == (spec.size,) or (lengths is None and not len(ids)):
        return None
    if ids.size and not -1 <= ids.min() <= ids.max() < spec.size:
        found = ids.min() if ids.min() < -1 else ids.max()
        raise DataError(f"it got the position {found}. Give 0 to {spec.size - 1}, or -1 for none.")
    if ids.ndim == 1 and lengths is not None and not spec.sequence:  # each sample's own list
        padded = np.full((len(lengths), lengths.max(initial=0)), -1)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = ids
        ids = padded
        lengths = None
    sublengths = fed.sublengths if isinstance(fed, Ragged) and lengths is not None else None
    rows = Rows(name, len(ids), lengths, sublengths=sublengths)
    return Fed(ids[:, None] if ids.ndim == 1 else ids, rows, True)


def _common_length(spec: Spec, shape: tuple[int, ...]) -> int:
    """The T of a regular array of sequences, [N, T, size] or [N, T] ids; 0 for any other."""
    if len(shape) == 2 and not spec.grid and (spec.ids or (spec.size == 1 and shape[1] > 1)):
        return shape[1]
    is_regular = len(shape) >= 3 and not spec.ids and spec.shape == shape[-1:]
    return math.prod(shape[1:-1]) if is_regular else 0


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


def _check_weights(weights: npt.NDArray[Any]) -> None:
    is_good = np.isfinite(weights) & (weights >= 0)
    if not is_good.all():
        row = int(is_good.argmin())
        raise DataError(
            f"row {row} has the weight {weights[row]:g}. A weight must be a number of 0 or more: "
            "correct it, or remove the row."
        )


def _check_ids(spec: Spec, rows: npt.NDArray[Any], lengths: npt.NDArray[Any] | None) -> None:
    if rows.size != len(rows):
        raise DataError(
            f"it takes one class number in each row, but the array is {list(rows.shape)}. "
            "If it is one-hot, give array.argmax(1)."
        )
    ids = rows.reshape(-1)
    if (row := _first_bad_id(spec, ids)) is not None:
        found = f"row {row} has the label"
        if lengths is not None:
            sequence = int(np.searchsorted(lengths.cumsum(), row, "right"))
            found = f"sequence {sequence}, step {row - lengths[:sequence].sum()}, has the id"
        raise _bad_id(spec, f"{found} {ids[row]}")


def _check_mask(spec: Spec, rows: npt.NDArray[Any]) -> None:
    height, width = spec.grid
    if rows.shape[1:] not in (spec.grid, (1, height, width), (height, width, 1), (height * width,)):
        fix = (
            "For one label for each image, end the model with an fc or with global pooling."
            if rows.size == len(rows)
            else "Give each pixel's class number."
        )
        raise DataError(
            f"it takes masks, [N, {height}, {width}], but the array is {list(rows.shape)}. {fix}"
        )
    ids = rows.reshape(-1)
    if (place := _first_bad_id(spec, ids)) is not None:
        row, y, x = np.unravel_index(place, (len(rows), height, width))
        raise _bad_id(spec, f"row {row}, pixel ({y}, {x}), has the label {ids[place]}")


def _first_bad_id(spec: Spec, ids: npt.NDArray[Any]) -> int | None:
    if ids.dtype.kind != "f" and ids.min() >= 0 and int(ids.max()) < spec.size:
        return None
    numbers = ids.astype(np.float64)
    good = (numbers >= 0) & (numbers < spec.size) & (numbers == np.floor(numbers))
    if spec.ignored is not None:
        good |= numbers == spec.ignored
    return None if good.all() else int(np.argmin(good))


def _bad_id(spec: Spec, found: str) -> DataError:
    if spec.ignored is not None:
        found = f"only {spec.ignored} is ignored, and {found}"
    return DataError(
        f"{found}, which is not a whole number from 0 to {spec.size - 1}. Number the classes from "
        "0, or raise the size of this layer and of any that predicts it."
    )
