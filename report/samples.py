"""Single samples, with what the model makes of them: the worst, and the first."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from oarlock.commands.prediction_columns import of_samples
from oarlock.commands.prediction_output import as_picture, is_picture_head
from oarlock.data.dataset import Batch, Dataset, rows_of
from oarlock.data.sources import open_table
from oarlock.graph.lowering import Key
from oarlock.graph.node import Node
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.layers.costs.base import Cost
from oarlock.model.heads import Head, heads_of
from oarlock.model.preprocessing import open_pipeline, target_infos
from oarlock.model.resolved import ResolvedConfig
from oarlock.report.markup import Html, joined, note, table, tag
from oarlock.runtime.engine import Engine, Request
from oarlock.values.ragged import Ragged

_SHOWN, _MOST_COLUMNS, _MOST_TARGETS, _LONGEST_TEXT, _SIDE = 12, 8, 4, 300, 96


class Scored(NamedTuple):
    """The data that a run is judged on."""

    dataset: Dataset
    path: Path
    is_training_file: bool


def _costs(resolved: ResolvedConfig, engine: Engine, dataset: Dataset, name: str) -> Array:
    """Of each sample; of a sequence, the mean of its steps."""
    parts = []
    engine.reset_state()
    for batch in dataset.batches(
        resolved.config.training.batch_size, fewest=resolved.fewest_rows(False)
    ):
        plan = engine.forward(batch, Request((name,)))
        costs = engine.kernels.fetch(plan.value(name))[:, 0].astype(float)
        lengths = plan.rows[Key(name)].lengths
        if lengths is not None:
            owners = np.repeat(np.arange(len(lengths)), lengths)
            costs = np.bincount(owners, costs, len(lengths)) / np.maximum(lengths, 1)
        parts.append(costs)
    return np.concatenate(parts)


def _cells(
    resolved: ResolvedConfig, data: Scored, samples: Sequence[int]
) -> dict[int, dict[str, str]]:
    """As the file has them, with their place under the empty name."""
    if not resolved.config.data.columns:
        return {sample: {"": f"row {sample}"} for sample in samples}
    pipeline, found, start = open_pipeline(resolved.as_config), {}, 0
    texts = (each for each in pipeline.encoders if each.entry.type not in ("image", "mask"))
    names = list(dict.fromkeys(name for each in texts for name in each.columns))
    with open_table(data.path, pipeline.read_options(data.is_training_file)) as file:
        for chunk, labelled in pipeline.labelled(file):
            rows = np.flatnonzero(labelled).tolist()
            for sample in (each for each in samples if 0 <= each - start < len(rows)):
                row = rows[sample - start]
                place = _without_folder(chunk.place(row), data.path)
                found[sample] = {"": place} | {name: chunk.texts(name)[row] for name in names}
            start += len(rows)
    return found


def _without_folder(place: str, data: Path) -> str:
    """A row's place, without the folders that lead to the data."""
    return place.removeprefix(os.path.join(data.parent, ""))  # noqa: PTH118


def _img(image: Image.Image, title: str) -> Html:
    image.thumbnail((2 * _SIDE, 2 * _SIDE))
    image.save(file := io.BytesIO(), "PNG")
    source = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return tag("img", src=source, alt=title, title=title, width=_SIDE)


def _stretched(values: Array) -> Array:
    """From 0 to 1, if they are not."""
    low, high = min(values.min(), 0), max(values.max(), 1)
    stretched: Array = (values - low) / (high - low)
    return stretched


def _mask(ids: Array, classes: int) -> Image.Image:
    """Classes are often numbered 0, 1, 2, which as greys are all black."""
    hues = Image.fromarray((np.arange(classes)[None] * 158 % 256).astype(np.uint8))
    palette = Image.merge("HSV", [hues, *(Image.new("L", hues.size, n) for n in (170, 240))])
    colours = np.array(palette.convert("RGB"))[0]
    colours[0] = 32
    return Image.fromarray(colours[ids])


class _Shown(NamedTuple):
    place: str
    inputs: dict[str, str]
    pictures: list[Html]
    truth: str
    prediction: str
    probability: str
    cost: float
    is_right: bool


def sample_sections(
    resolved: ResolvedConfig, kernels: Kernels, weights: Mapping[str, Array], data: Scored
) -> Iterator[Html]:
    """For each cost that has a prediction."""
    costs: dict[str, Node] = {}
    for node in resolved.graph.needed_for(resolved.graph.objective):
        if isinstance(node.layer, Cost) and node.layer.predicts != "nothing":
            costs.setdefault(node.inputs[0], node)
    if not costs:
        return
    graph, heads = heads_of(resolved, None)
    engine = Engine(graph, kernels, 0, weights)
    for cost, head in list(zip(costs.values(), heads, strict=False))[:_MOST_TARGETS]:
        yield from _Samples(resolved, engine, data, cost, head).sections(
            f": {head.name}" * (len(costs) > 1)
        )


class _Samples:
    def __init__(
        self, resolved: ResolvedConfig, engine: Engine, data: Scored, cost: Node, head: Head
    ) -> None:
        self._resolved, self._data, self._engine, self._head = resolved, data, engine, head
        self._graph = graph = engine.graph
        self._costs = _costs(resolved, engine, data.dataset, cost.name)
        self._label = cost.inputs[1] if cost.inputs[1] in graph.data else ""
        self._targets = {
            name for each in target_infos(resolved.as_config).values() for name in each.columns
        }
        self._inputs = graph.data_for([self._head.value])
        self._images = [
            name
            for name, spec in self._inputs.items()
            if spec.is_image and spec.shape[0] in (1, 3, 4) and not spec.sequence
        ]

    def sections(self, which: str) -> Iterator[Html]:
        worst = [e for e in self._shown(np.argsort(-self._costs)[:_SHOWN]) if not e.is_right]
        yield tag("h3", f"The worst mistakes{which}")
        if is_picture_head(self._graph, self._head):
            yield note("From left to right: the input, the output, and any true mask.")
        yield self._view(worst) if worst else note("It has no mistake among its costliest samples.")
        if self._images:
            spread = np.linspace(0, len(self._costs) - 1, min(_SHOWN, len(self._costs)))
            yield tag("h3", f"Inputs beside outputs{which}")
            yield self._view(self._shown(spread.astype(int)))

    def _shown(self, positions: Array) -> list[_Shown]:
        head, samples = self._head, self._data.dataset.samples()[positions]
        batch, cells = (
            self._data.dataset.batch(samples),
            _cells(self._resolved, self._data, samples.tolist()),
        )
        plan = self._engine.forward(batch, Request((head.value, *self._images)))
        output, is_picture = plan.result(head.value), is_picture_head(self._graph, head)
        pictures = [
            [
                _img(
                    as_picture(
                        head._replace(kind="numbers"),
                        _stretched(x.reshape(self._inputs[name].shape)),
                    ),
                    name,
                )
                for x in rows_of(plan.result(name))
            ]
            for name in self._images
        ]
        blank = [""] * len(samples)
        columns = {} if is_picture else of_samples(head, output, 1)
        if is_picture:
            pictures += self._outputs(batch, rows_of(output))
        said, truths = (
            columns.get("prediction", blank),
            blank if is_picture else self._truths(batch),
        )
        unseen = batch.metric_inputs.get(self._label)  # such a label is encoded as the first class
        is_known = (
            ~unseen
            if isinstance(unseen, np.ndarray) and unseen.dtype == bool
            else [True] * len(samples)
        )
        return [
            _Shown(
                cells[sample][""],
                {
                    key: text
                    for key, text in cells[sample].items()
                    if key and key not in self._targets
                },
                [each[row] for each in pictures],
                truths[row] if is_known[row] else cells[sample][head.name],
                said[row],
                "" if isinstance(output, Ragged) else columns.get("probability", blank)[row],
                float(self._costs[positions[row]]),
                bool(self._label and not is_picture and is_known[row] and truths[row] == said[row]),
            )
            for row, sample in enumerate(samples.tolist())
        ]

    def _outputs(self, batch: Batch, output: Array) -> list[list[Html]]:
        head, spec = self._head, self._graph.data.get(self._label)
        if spec and spec.grid:
            truth = rows_of(batch[self._label]).reshape(-1, *spec.grid).astype(int)
            masks = {"output": output.argmax(1), "truth": truth}
            return [[_img(_mask(ids, spec.size), k) for ids in own] for k, own in masks.items()]
        return [[_img(as_picture(head, each), "output") for each in output]]

    def _truths(self, batch: Batch) -> list[str]:
        """Said as the predictions are, so that the two can be compared."""
        head = self._head
        if not self._label:
            return [""] * len(next(iter(batch.values())))
        label = self._engine.forward(batch, Request((self._label,))).result(self._label)
        kind = (
            "ids"
            if self._graph.data[self._label].ids
            else "flags"
            if head.kind == "flags"
            else "numbers"
        )
        return of_samples(head._replace(kind=kind), label, None)["prediction"]

    def _view(self, shown: Sequence[_Shown]) -> Html:
        if self._images:
            cards = (
                tag("figure", *each.pictures, tag("figcaption", _caption(each)), class_="sample")
                for each in shown
            )
            return tag("div", *cards, class_="wraps")
        names = list(shown[0].inputs)[:_MOST_COLUMNS]
        rows = (
            [
                e.place,
                *(_short(e.inputs[n]) for n in names),
                _short(e.truth),
                _said(e),
                f"{e.cost:.3g}",
            ]
            for e in shown
        )
        return table(["where", *names, "truth", "prediction", "cost"], rows, "texts")


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."


def _said(shown: _Shown) -> str:
    return _short(shown.prediction) + (
        f" ({float(shown.probability):.0%})" if shown.probability else ""
    )


def _caption(shown: _Shown) -> Html:
    lines = [f"said {_said(shown)}", f"truth {_short(shown.truth)}"] if shown.prediction else []
    small = tag("small", f"{shown.place}, cost {shown.cost:.3g}")
    return joined([*(tag("div", line) for line in lines), small])
