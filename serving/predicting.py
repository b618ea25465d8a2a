"""POST /predict and POST /embed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.api.results import LabelTypes
from oarlock.graph.node import Node
from oarlock.layers.custom import Custom
from oarlock.layers.images.batch_norm import BatchNorm
from oarlock.layers.sampling import SamplingId
from oarlock.model.predictor import TablePredictor
from oarlock.serving.columns import InputColumn
from oarlock.serving.endpoint import Endpoint, Job
from oarlock.serving.json_text import json_rows, json_value
from oarlock.serving.limits import Limits
from oarlock.serving.rows import RowReader, table_of
from oarlock.serving.schemas import rows_schema

# A shared batch stays small, since each request in it waits for the whole.
_BATCH_ROWS = 256
_BATCH_SIZE = 2_000_000  # characters, values and pixels
_WARM_UP_ROWS = 16  # several rows take other kernels than one does


def _mixes_rows(node: Node) -> bool:
    """Whether a layer's result for a row can depend on the others, or on its place among them."""
    layer = node.layer
    if isinstance(layer, BatchNorm):
        return node.config.HasField("use_global_stats") and not node.config.use_global_stats
    return layer.needs_whole_batch or isinstance(layer, SamplingId | Custom)


def has_independent_rows(predictor: TablePredictor) -> bool:
    """Whether each row gets the same answer in any batch, so that requests may share one."""
    config = predictor.resolved.config
    carries_state = config.training.prev_batch_state and not config.data.HasField("text")
    has_windows = any(entry.type == "window" for entry in config.data.columns)
    if carries_state or has_windows or config.data.HasField("forecast"):
        return False
    nodes = predictor.graph.needed_for([head.value for head in predictor.heads])
    return not any(map(_mixes_rows, nodes))


def _gives_steps(predictor: TablePredictor) -> bool:
    """Whether its table of predictions has a row for each step, as a sequence layer's has."""
    head = predictor.heads[0]
    return head.kind == "layer" and head.value in predictor.graph.sequences


def gives_embeddings(predictor: TablePredictor) -> bool:
    """Whether its one output is a vector for each row, which predicts no target."""
    head, *others = predictor.heads
    if others or head.value in predictor.graph.sequences or predictor.outputs_images:
        return False
    is_vector = head.kind == "numbers" and not (head.cost or head.target_info.columns)
    return is_vector or head.kind == "layer"


class _OfRows(Endpoint):
    """The base of the endpoints that give an answer for each row."""

    required = ("rows",)

    def __init__(
        self, predictor: TablePredictor, columns: Sequence[InputColumn], limits: Limits
    ) -> None:
        self.predictor = predictor
        self._limits = limits
        self._reader = RowReader(columns, predictor.resolved.config.data.missing_values, limits)
        self._shares_batches = has_independent_rows(predictor)
        self._labels = LabelTypes(predictor.resolved.config.data.column_types)
        self.columns = columns
        self.fields = {"rows": rows_schema(columns, limits)}
        self._example_row = {each.name: each.example for each in columns if each.is_required}
        self.example = {"rows": [self._example_row] * predictor.resolved.fewest_rows(train=False)}

    def read(self, body: Mapping[str, Any]) -> Job:
        checked = self._reader.read(body.get("rows"))
        count = len(checked.rows)
        load = max(count / _BATCH_ROWS, checked.size / _BATCH_SIZE)
        return Job(self, checked, count, checked.names if self._shares_batches else None, load)

    def warm_up_bodies(self) -> list[Mapping[str, Any]]:
        return [self.example, {"rows": [self._example_row] * _WARM_UP_ROWS}]


class Predict(_OfRows):
    """The columns of `oarlock predict`, as an object for each row."""

    path = "/predict"
    summary = "Predict each row"
    answer_key = "predictions"
    top_k: int | None = None

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        table = table_of([job.content for job in jobs])
        rows = []
        titles: list[str] = []
        for piece in self.predictor.pieces(table, top_k=self.top_k):
            rows += json_rows(piece, self._labels)
            titles = list(piece.columns)
        if _gives_steps(self.predictor):
            return _by_sample(rows, titles, sum(job.samples for job in jobs))
        return rows


def _by_sample(steps: Sequence[dict[str, Any]], titles: Sequence[str], count: int) -> list[Any]:
    """An object for each sample, with a list of its steps' values under each title."""
    own_titles = [title for title in titles if title not in ("row", "step")]
    samples: list[dict[str, list[Any]]] = [{t: [] for t in own_titles} for _ in range(count)]
    for step in steps:
        for title, values in samples[step["row"] - 1].items():
            values.append(step[title])
    return samples


class Embed(_OfRows):
    """A vector for each row."""

    path = "/embed"
    summary = "Give each row's embedding"
    answer_key = "embeddings"

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        arrays = self.predictor.arrays(table_of([job.content for job in jobs]))
        return [row for array in arrays for row in json_value(array.reshape(len(array), -1))]
