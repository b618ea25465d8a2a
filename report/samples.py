"""Single samples, with what the model makes of them: the worst, and a spread of the rest."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from oarlock.data.dataset import Batch, Dataset
from oarlock.data.sources import open_table
from oarlock.graph.node import Node
from oarlock.kernels.types import Array
from oarlock.model.batching import forward_all
from oarlock.model.decoding import as_image, decode_samples, outputs_images
from oarlock.model.heads import Head
from oarlock.model.preprocessing import open_pipeline, target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.held_out import HeldOut
from oarlock.values.ragged import Ragged, rows_of

_SHOWN = 12
_MOST_COLUMNS = 8
_MOST_TARGETS = 4
_LONGEST_TEXT = 300
_LONGEST_SIDE = 192  # of a thumbnail, in pixels


class Thumbnail(NamedTuple):
    """A small image, for an <img>."""

    title: str
    source: str  # a data: URL


class ShownSample(NamedTuple):
    """One sample beside its prediction. Long texts are cut short."""

    place: str
    inputs: dict[str, str]  # the first few columns
    images: list[Thumbnail]
    truth: str
    prediction: str  # with its probability, if it has one; empty for an image
    cost: float


class SampleSection(NamedTuple):
    """The samples that are shown for one target."""

    target: str  # empty if the model has only one
    outputs_images: bool
    worst: list[ShownSample]
    spread: list[ShownSample]  # empty unless the inputs are images


def sample_sections(
    resolved: ResolvedConfig, engine: Engine, heads: Sequence[Head], data: HeldOut
) -> list[SampleSection]:
    """A section for each of the first few predictions that a cost layer scores."""
    scored = [(head, head.cost) for head in heads if head.cost]
    sections = []
    for head, cost in scored[:_MOST_TARGETS]:
        target = head.name if len(scored) > 1 else ""
        sections.append(_Samples(resolved, engine, data, cost, head).section(target))
    return sections


class _Row(NamedTuple):
    """A sample as its file has it."""

    place: str
    cells: dict[str, str]


class _Samples:
    """Chooses and describes the samples of one head."""

    def __init__(
        self, resolved: ResolvedConfig, engine: Engine, data: HeldOut, cost: Node, head: Head
    ) -> None:
        graph = engine.graph
        self._resolved = resolved
        self._data = data
        self._engine = engine
        self._head = head
        self._outputs_images = outputs_images(graph, head)
        self._costs = _costs(resolved, engine, data.dataset, cost.name)
        self._label = cost.inputs[1] if cost.inputs[1] in graph.data else ""
        infos = target_infos(resolved.as_config).values()
        self._target_columns = {name for info in infos for name in info.columns}
        self._image_layers = {
            name: spec
            for name, spec in graph.data_for([head.value]).items()
            if spec.is_image and spec.shape[0] in (1, 3, 4) and not spec.sequence
        }

    def section(self, target: str) -> SampleSection:
        count = len(self._costs)
        worst = self._shown(np.argsort(-self._costs)[:_SHOWN], only_mistakes=True)
        spread = []
        if self._image_layers:
            spread = self._shown(np.linspace(0, count - 1, min(_SHOWN, count)).astype(int))
        return SampleSection(target, self._outputs_images, worst, spread)

    def _shown(self, positions: Array, only_mistakes: bool = False) -> list[ShownSample]:
        samples = self._data.dataset.samples()[positions]
        batch = self._data.dataset.batch(samples)
        rows = _rows(self._resolved, self._data, samples.tolist())
        plan = self._engine.forward(batch, Request((self._head.value, *self._image_layers)))
        output = plan.result(self._head.value)
        thumbnails = [
            self._input_thumbnails(name, rows_of(plan.result(name))) for name in self._image_layers
        ]
        predictions = probabilities = truths = [""] * len(samples)
        if self._outputs_images:
            thumbnails += self._output_thumbnails(batch, rows_of(output))
        else:
            columns = decode_samples(self._head, output, top_k=1)
            if "prediction" in columns:
                predictions = columns["prediction"].texts()
            if "probability" in columns and not isinstance(output, Ragged):
                probabilities = [f" ({float(p):.0%})" for p in columns["probability"].texts()]
            if self._label:
                truths = self._truths(batch)
        is_unseen = self._unseen_labels(batch, len(samples))
        has_truths = self._label and not self._outputs_images
        shown = []
        for i, sample in enumerate(samples.tolist()):
            is_right = has_truths and not is_unseen[i] and truths[i] == predictions[i]
            if only_mistakes and is_right:
                continue
            place, cells = rows[sample]
            inputs = [name for name in cells if name not in self._target_columns][:_MOST_COLUMNS]
            shown.append(
                ShownSample(
                    place,
                    {name: _short(cells[name]) for name in inputs},
                    [each[i] for each in thumbnails],
                    _short(cells[self._head.name] if is_unseen[i] else truths[i]),
                    _short(predictions[i]) + probabilities[i],
                    float(self._costs[positions[i]]),
                )
            )
        return shown

    def _unseen_labels(self, batch: Batch, count: int) -> Array:
        """Which labels were not in the training data. Those are encoded as the first class."""
        unseen = batch.metric_inputs.get(self._label)
        if isinstance(unseen, np.ndarray) and unseen.dtype == bool:
            return unseen
        return np.zeros(count, bool)

    def _input_thumbnails(self, layer: str, values: Array) -> list[Thumbnail]:
        shape = self._image_layers[layer].shape
        as_pixels = self._head._replace(kind="numbers")
        images = (as_image(as_pixels, _stretched(each.reshape(shape))) for each in values)
        return [_thumbnail(image, layer) for image in images]

    def _output_thumbnails(self, batch: Batch, output: Array) -> list[list[Thumbnail]]:
        """The output of each sample and, for a mask, then the truth of each."""
        spec = self._engine.graph.data.get(self._label)
        if not (spec and spec.grid):
            return [[_thumbnail(as_image(self._head, each), "output") for each in output]]
        truth = rows_of(batch[self._label]).reshape(-1, *spec.grid).astype(int)
        return [
            [_thumbnail(_mask(ids, spec.size), title) for ids in masks]
            for title, masks in (("output", output.argmax(1)), ("truth", truth))
        ]

    def _truths(self, batch: Batch) -> list[str]:
        """The labels, written as the predictions are, so that the two can be compared."""
        label = self._engine.forward(batch, Request((self._label,))).result(self._label)
        if self._engine.graph.data[self._label].ids:
            kind = "ids"
        elif self._head.kind == "flags":
            kind = "flags"
        else:
            kind = "numbers"
        return decode_samples(self._head._replace(kind=kind), label)["prediction"].texts()


def _costs(resolved: ResolvedConfig, engine: Engine, dataset: Dataset, name: str) -> Array:
    """The cost of each sample; for a sequence, the mean of its steps."""
    output = forward_all(resolved, engine, dataset, [name])[name]
    costs: Array = rows_of(output)[:, 0].astype(float)
    if isinstance(output, Ragged):
        owners = np.repeat(np.arange(len(output)), output.lengths)
        costs = np.bincount(owners, costs, len(output)) / np.maximum(output.lengths, 1)
    return costs


def _rows(resolved: ResolvedConfig, data: HeldOut, samples: Sequence[int]) -> dict[int, _Row]:
    """The rows of these samples, read from the file again."""
    if not resolved.config.data.columns:
        return {sample: _Row(f"row {sample}", {}) for sample in samples}
    pipeline = open_pipeline(resolved.as_config)
    encoders = (each for each in pipeline.encoders if each.entry.type not in ("image", "mask"))
    names = list(dict.fromkeys(name for each in encoders for name in each.columns))
    found = {}
    start = 0
    with open_table(data.path, pipeline.read_options(data.is_training_file)) as table:
        for chunk, labelled in pipeline.labelled(table):
            rows = np.flatnonzero(labelled).tolist()
            for sample in (each for each in samples if 0 <= each - start < len(rows)):
                row = rows[sample - start]
                place = _without_folder(chunk.place(row), data.path)
                found[sample] = _Row(place, {name: chunk.texts(name)[row] for name in names})
            start += len(rows)
    return found


def _without_folder(place: str, data: Path) -> str:
    """A row's place, without the folders that lead to the data."""
    return place.removeprefix(os.path.join(data.parent, ""))  # noqa: PTH118


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."


def _thumbnail(image: Image.Image, title: str) -> Thumbnail:
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    file = io.BytesIO()
    image.save(file, "PNG")
    return Thumbnail(title, "data:image/png;base64," + base64.b64encode(file.getvalue()).decode())


def _stretched(values: Array) -> Array:
    """The values, scaled to lie from 0 to 1 if they do not."""
    low = min(values.min(), 0)
    high = max(values.max(), 1)
    stretched: Array = (values - low) / (high - low)
    return stretched


def _mask(ids: Array, classes: int) -> Image.Image:
    """A mask in colour: as greys, the classes 0, 1 and 2 would all look black."""
    hues = Image.fromarray((np.arange(classes)[None] * 158 % 256).astype(np.uint8))
    palette = Image.merge("HSV", [hues, *(Image.new("L", hues.size, n) for n in (170, 240))])
    colours = np.array(palette.convert("RGB"))[0]
    colours[0] = 32
    is_class = (ids >= 0) & (ids < classes)  # the others are ignored, and white
    return Image.fromarray(np.where(is_class[..., None], colours[ids % classes], np.uint8(255)))
