"""Runs a model over a file that has no labels, a piece at a time."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oarlock.data.array_files import is_arrays, read_dataset
from oarlock.data.dataset import Column, Dataset, rows_of
from oarlock.data.encoders.base import Encoder
from oarlock.data.encoders.text import Tokens
from oarlock.data.images.column import ImageColumn
from oarlock.data.images.source import ImageSource
from oarlock.data.read_options import ReadOptions
from oarlock.data.running_text import character_ids
from oarlock.data.sources import STANDARD_INPUT, open_table
from oarlock.data.table import CHUNK_ROWS, Chunk
from oarlock.errors import DataError, RunError
from oarlock.graph.graph import Graph
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.heads import Head
from oarlock.model.lengths import require_matching_lengths
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto.config import Config
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.datasets import require_fed
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec

_VALUES_IN_A_BATCH = 1 << 18  # of all the layers; small models take more rows than they trained on
_FEW_ROWS, _FEW_FLOPS = 16, 10**8


class Piece(NamedTuple):
    """The rows of one batch."""

    outputs: list[Column]  # of each head
    kept: dict[str, list[str]]
    tokens: list[list[str]] | None  # where the file has a token on each line
    pictures: Sequence[ImageSource]  # the input images, if they are files
    is_last: bool  # of what has come so far


class _Input(NamedTuple):
    dataset: Dataset
    chunk: Chunk | None = None
    tokens: Encoder | None = None


def predict(
    resolved: ResolvedConfig,
    graph: Graph,
    heads: Sequence[Head],
    weights: Mapping[str, Array],
    open_kernels: Callable[[bool], Kernels],
    path: Path,
    keep: Sequence[str],
    told: Mapping[str, Any],
) -> Iterator[Piece]:
    """`open_kernels` is told whether the work is too little to be worth compiling kernels for."""
    names = tuple(head.value for head in heads)
    layers, engines = graph.data_for(names), dict[bool, Engine]()
    flops = sum(node.layer.flops for node in graph.needed_for(names))
    row_values = sum(
        node.spec.size * (32 if node.name in graph.sequences else 1)
        for node in graph.needed_for(names)
        if not node.spec.ids
    )
    size = max(resolved.config.training.batch_size, _VALUES_IN_A_BATCH // max(row_values, 1))
    carries = resolved.config.training.prev_batch_state and not resolved.config.data.HasField(
        "text"
    )
    fewest = resolved.fewest_rows(train=False)
    if carries or fewest > 1:  # then the batches are part of the result
        size = resolved.config.training.batch_size
    with contextlib.closing(_inputs(resolved, layers, path, told)) as inputs:
        for dataset, chunk, encoder in inputs:
            if chunk:
                require_matching_lengths(graph, dataset, layers, chunk.place, names)
            kept, start = _kept(chunk, keep, path), 0
            tokens = encoder.given(chunk) if isinstance(encoder, Tokens) and chunk else None
            pictures = next(
                (c.pictures for c in dataset.columns.values() if isinstance(c, ImageColumn)), []
            )
            is_little = (
                len(dataset) <= _FEW_ROWS and flops * len(dataset) <= _FEW_FLOPS and not carries
            )
            if is_little not in engines:
                engines[is_little] = Engine(graph, open_kernels(is_little), 0, weights, carries)
            engine = engines[is_little]
            for batch in dataset.batches(size, fewest=fewest):
                plan, rows = (
                    engine.forward(batch, Request(names)),
                    slice(start, start + len(next(iter(batch.values())))),
                )
                outputs, start = [plan.result(name) for name in names], rows.stop
                if spoiled := [each for output in outputs for each in _samples_with_nan(output)]:
                    row = rows.start + min(spoiled)
                    place = chunk.place(row) if chunk else f"{path}, row {row}"
                    raise RunError(
                        f"{place}: the model gives NaN for this row. Look for a value far from the "
                        "training data's."
                    )
                own = {name: texts[rows] for name, texts in kept.items()}
                yield Piece(
                    outputs, own, tokens and tokens[rows], pictures[rows], start == len(dataset)
                )


def _samples_with_nan(output: Column) -> list[int]:
    values = rows_of(output)
    rows = np.flatnonzero(np.isnan(values).any(tuple(range(1, values.ndim))))
    if isinstance(output, Ragged):
        rows = np.searchsorted(output.lengths.cumsum(), rows, "right")
    return list(rows.tolist())


def _kept(chunk: Chunk | None, names: Sequence[str], path: Path) -> dict[str, list[str]]:
    if chunk is None:
        if names:
            raise DataError(f"{path}: arrays have no columns to keep. Remove --keep.")
        return {}
    table = chunk.table
    if table.kind in ("folder", "masks"):
        names = ["file", *names]
    return {table.names[table.position(name)]: chunk.texts(name) for name in names}


def _inputs(
    resolved: ResolvedConfig, layers: Mapping[str, Spec], path: Path, told: Mapping[str, Any]
) -> Generator[_Input, None, None]:
    data = resolved.config.data
    if not layers:
        raise DataError("that depends on no data, so there is nothing to predict.")
    if data.HasField("text"):
        yield from _lines(resolved, path, told)
    elif data.columns:
        require_fed(resolved, layers)
        yield from _columns(resolved.as_config, layers, path, told)
    elif is_arrays(path) or [spec.is_image for spec in layers.values()] != [True]:
        if path == STANDARD_INPUT:
            raise DataError("this model reads arrays, and those need a file. Name one, not -.")
        yield _Input(read_dataset(path, layers))
    else:  # a model that was trained on arrays of images can read image files too
        config, ((name, spec),) = copy.deepcopy(resolved.config), layers.items()
        config.data.columns.add(layer=name, type="image", column=["image"])
        config.model.layers[resolved.graph.get_node(name).index].shape[:] = spec.shape
        yield from _columns(Config(config, resolved.source), layers, path, told)


def _columns(
    config: Config, layers: Mapping[str, Spec], path: Path, told: Mapping[str, Any]
) -> Iterator[_Input]:
    pipeline = open_pipeline(config, layers)
    with open_table(path, pipeline.read_options(is_unlabelled=True, **told)) as table:
        for name in (name for each in pipeline.encoders for name in each.columns):
            table.position(name)
        for whole in table:
            # Looking ahead for the end would hold up a stream.
            chunk = whole.without_totals() if len(whole) < CHUNK_ROWS else whole
            dataset = Dataset(pipeline.encode(chunk, np.ones(len(chunk), bool)))
            pipeline.note_short_history(chunk)
            yield _Input(dataset, chunk, pipeline.encoders[0] if table.kind == "conll" else None)
        table.notes.report()


def _lines(resolved: ResolvedConfig, path: Path, told: Mapping[str, Any]) -> Iterator[_Input]:
    text = resolved.config.data.text
    with open_table(
        path, ReadOptions(**{**told, "format": "lines", "is_unlabelled": True})
    ) as table:
        for chunk in table:
            lines = [line.removesuffix("\n") for line in chunk.cells("text")]
            ids = Ragged(character_ids("".join(lines), text), list(map(len, lines)))
            yield _Input(Dataset({text.layer: ids}), chunk)
        table.notes.report()
