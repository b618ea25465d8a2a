"""Restores a head's values to the user's own terms: classes, probabilities, units and images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from oarlock.data.dataset import Column
from oarlock.data.encoders.base import TargetInfo
from oarlock.data.images.image_source import ImageSource
from oarlock.data.images.pixel_arrays import mask_image, upright_size
from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.kernels.types import Array
from oarlock.model.heads import Head
from oarlock.model.intervals import margins
from oarlock.values.ragged import Ragged

_MOST_PROBABILITIES = 100  # past this many classes, only the prediction's own is given
_UNSEEN = "(unseen)"  # the title of the class that stands for any other character
_DIGITS = 7
_FLOAT32_DIGITS = 9  # enough to read the same float32 back
_FLOAT64_DIGITS = 17


class DecodedColumn(NamedTuple):
    """One typed column of predictions, with what it takes to write it as text."""

    # Numbers, or objects: texts, lists of labels or images. With `lengths`, one for each step.
    values: Array
    digits: int = _DIGITS  # how many of a float's are significant
    label_separator: str | None = None  # set where the values are lists of labels
    lengths: Array | None = None  # set where each row is a sequence
    step_separator: str = " "
    image_head: int | None = None  # set where the values are images: which head's, from 0
    labels_of: TargetInfo | None = None  # set where the values are texts of a column of the data
    seconds: Array | None = None  # set where those texts are dates: each one's time since 1970
    are_in_utc: bool = False  # those seconds, and not on the local clock

    def array(self) -> Array:
        """An entry for each row. That of a sequence is an array of its steps."""
        if self.lengths is None:
            return self.values
        return objects(self.values[steps] for steps in _slices(self.lengths))

    def texts(self) -> list[str]:
        """A cell for each row. The steps of a sequence share one."""
        values = self.values.tolist()
        if self.label_separator is not None:
            cells = list(map(self.label_separator.join, values))
        elif self.values.dtype.kind == "f":
            style = f".{self.digits}g"
            cells = [format(value, style) for value in values]
        else:
            cells = list(map(str, values))
        if self.lengths is None:
            return cells
        return [self.step_separator.join(cells[steps]) for steps in _slices(self.lengths)]


Columns = dict[str, DecodedColumn]  # by title


class Piece(NamedTuple):
    """The predictions for one batch of samples."""

    columns: Columns
    samples: int  # fewer than the rows, in a table with a row for each token or step
    is_last: bool  # of what a stream has sent so far


def objects(items: Iterable[object]) -> Array:
    """The items as a one-dimensional array, even if they are lists or arrays themselves."""
    return np.fromiter(items, object)


def _slices(lengths: Array) -> Iterable[slice]:
    ends = lengths.cumsum().tolist()
    return itertools.starmap(slice, itertools.pairwise([0, *ends]))


def decode_samples(head: Head, output: Column, top_k: int | None = None) -> Columns:
    """The columns of a head, with a row for each sample."""
    if not isinstance(output, Ragged):
        return decode_rows(head, output, top_k)
    separator = head.target_info.separator if head.kind == "ids" else " "
    return {
        title: column._replace(lengths=output.lengths, step_separator=separator)
        for title, column in decode_rows(head, output.values, top_k or 1).items()
    }


def decode_rows(head: Head, values: Array, top_k: int | None = None) -> Columns:
    """The columns of a head, with a row for each row of `values`."""
    if head.kind == "ids":
        return {"prediction": _labels(head, values)}
    values = values.reshape(len(values), math.prod(values.shape[1:]))
    if head.kind == "margin":
        score = values[:, 0]
        return {"prediction": _labels(head, (score > 0).astype(int)), "score": DecodedColumn(score)}
    if head.kind == "classes":
        return _classes(head, values, top_k)
    if head.kind == "flags":
        return _flags(head, values)
    if head.kind == "numbers":
        return _numbers(head, values)
    return {
        f"{head.name}_{number}": DecodedColumn(column, _FLOAT32_DIGITS)
        for number, column in enumerate(values.T, 1)
    }


def as_array(head: Head, output: Column) -> Array:
    """A head's values with a row for each sample. Numbers are in the target's units."""
    if isinstance(output, Ragged):
        raise Error(
            f"{head.value!r} has a row for each step, and an array has one for each input. Name a "
            "layer that pools the steps with --layer, or write a .csv file."
        )
    info = head.target_info
    if head.kind == "numbers" and info.means:
        return np.asarray(output.reshape(len(output), -1).astype(float) * info.spreads + info.means)
    return output


def _class_names(head: Head, count: int) -> Sequence[str]:
    return head.target_info.classes or [str(number) for number in range(count)]


def _labels(head: Head, ids: Array) -> DecodedColumn:
    """The names of these classes; their ids, if they have no names."""
    names = head.target_info.classes
    if not names:
        return DecodedColumn(ids)
    labels = objects(names[i] if i < len(names) else str(i) for i in ids.tolist())
    return DecodedColumn(labels, labels_of=head.target_info)


def _probabilities(head: Head, p: Array) -> Columns:
    if p.shape[1] > _MOST_PROBABILITIES:
        return {}
    return {
        f"probability_{name or _UNSEEN}": DecodedColumn(column)
        for name, column in zip(_class_names(head, p.shape[1]), p.T, strict=False)
    }


def _preferences(head: Head, p: Array) -> Array:
    """For each class a number that is highest for the one to predict."""
    if head.threshold is not None:
        return np.stack([p[:, 1] < head.threshold, p[:, 1] >= head.threshold], 1).astype(float)
    weights = head.target_info.decision_weights
    return p * weights if weights else p


def _classes(head: Head, p: Array, top_k: int | None) -> Columns:
    preferences = _preferences(head, p)
    if not top_k and p.shape[1] <= _MOST_PROBABILITIES:
        return {"prediction": _labels(head, preferences.argmax(1))} | _probabilities(head, p)
    columns = {}
    likeliest = (-preferences).argsort(1, kind="stable").T[: top_k or 1]
    for rank, ids in enumerate(likeliest, 1):
        suffix = f"_{rank}" if rank > 1 else ""
        columns[f"prediction{suffix}"] = _labels(head, ids)
        columns[f"probability{suffix}"] = DecodedColumn(p[np.arange(len(p)), ids])
    return columns


def _flags(head: Head, p: Array) -> Columns:
    is_set = p > 0.5 if head.threshold is None else p >= head.threshold
    if p.shape[1] == 1 and not head.target_info.classes:  # a yes or a no
        return {
            "prediction": _labels(head, is_set[:, 0].astype(int)),
            "probability_1": DecodedColumn(p[:, 0]),
        }
    names = _class_names(head, p.shape[1])
    labels = objects(list(itertools.compress(names, row)) for row in is_set.tolist())
    info = head.target_info
    prediction = DecodedColumn(labels, label_separator=info.separator, labels_of=info)
    return {"prediction": prediction} | _probabilities(head, p)


def digits_for(info: TargetInfo) -> int:
    """The digits to write. A network's are of the spread, so a large mean needs more."""
    distance = max(
        (abs(mean) / spread for mean, spread in zip(info.means, info.spreads, strict=True)),
        default=1,
    )
    return min(_DIGITS + int(np.log10(max(distance, 1))), _FLOAT64_DIGITS)


def _numbers(head: Head, values: Array) -> Columns:
    info = head.target_info
    if info.means:
        values = values.astype(float) * info.spreads + info.means
    width = values.shape[1]
    names = info.columns if len(info.columns) == width else range(1, width + 1)
    columns = {}
    for position, (name, column) in enumerate(zip(names, values.T, strict=True)):
        suffix = f"_{name}" if position else ""
        columns[f"prediction{suffix}"] = column
        if head.interval and head.errors:
            fit = head.errors[position]
            below, above = margins(fit, column, head.interval)
            least = np.minimum(column, 0) if fit.never_negative else -np.inf
            columns[f"lower{suffix}"] = np.maximum(column - below, least)
            columns[f"upper{suffix}"] = column + above
    digits = digits_for(info)
    return {title: DecodedColumn(column, digits) for title, column in columns.items()}


def outputs_images(graph: Graph, head: Head) -> bool:
    """Whether the head gives an image or a mask for each sample."""
    if head.kind == "layer" or head.value in graph.sequences:
        return False
    spec = graph.values[head.value]
    has_channels = head.kind == "classes" or spec.shape[0] in (1, 3, 4)
    is_image = spec.is_image and spec.size > spec.shape[0] and has_channels
    return is_image or bool(spec.grid)


def decode_images(head: Head, values: Array, inputs: Sequence[ImageSource]) -> Array:
    """An array of pixels for each sample. A mask gets the size of its image in `inputs`, if any."""
    images = [as_image(head, value) for value in values]
    if inputs and head.kind != "numbers":
        images = [
            image.resize(source.read(upright_size)[::-1], Image.Resampling.NEAREST)
            for image, source in zip(images, inputs, strict=True)
        ]
    return objects(map(np.asarray, images))


def as_image(head: Head, value: Array) -> Image.Image:
    """One sample's value, [channels, H, W] or ids [H, W], as an image or a mask."""
    if head.kind in ("classes", "ids"):
        ids = value.argmax(0) if head.kind == "classes" else value
        return mask_image(ids, list(_class_names(head, ids.max() + 1)))
    brightness = value > 0.5 if head.kind == "flags" else value.clip(0, 1)
    levels = (255 * brightness).round().astype(np.uint8)
    return Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0))
