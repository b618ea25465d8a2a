"""The TablePredictor: a model that is opened once, and turns tables into typed columns."""

from __future__ import annotations

import contextlib
import functools
from collections import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.data.dataset import Column, Dataset
from oarlock.data.sentences import Sentence
from oarlock.data.table import Table, TableSource
from oarlock.errors import Error, RunError, listed
from oarlock.kernels.devices import open_device
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.batching import forward_batches
from oarlock.model.data_checks import require_matching_lengths
from oarlock.model.decoding import DecodedColumn, Piece, as_array, objects, outputs_images
from oarlock.model.forecasting import Forecaster
from oarlock.model.generation.generator import Generator, generates_from_inputs
from oarlock.model.generation.outputs import Transducer
from oarlock.model.generation.search import Search
from oarlock.model.generation.texts import Ending, Prompt, TextGenerator
from oarlock.model.heads import heads_of, with_intervals, with_threshold
from oarlock.model.intervals import error_fits
from oarlock.model.opening import open_any
from oarlock.model.prediction_table import BatchInputs, kept_apart, prediction_table
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.unlabelled import EncodedChunk, UnlabelledReader
from oarlock.runtime.engine import Engine
from oarlock.runtime.fixed_weights import FixedWeights
from oarlock.values.ragged import Ragged, rows_of

_VALUES_IN_A_BATCH = 1 << 18  # of all the layers; small models take more rows than they trained on
_USUAL_STEPS = 32  # of a sequence, to size a batch by
_USUAL_MEMBERS = 8  # of an ensemble, which are the steps of a sequence too
# The reference kernels have done this much work before the fast ones have loaded.
_FEW_ROWS = 16
_FEW_FLOPS = 10**8
_GENERATED_TOGETHER = 64
_MOST_PADDED = 64  # rows. The powers of two up to it are fewer than the plans that an engine keeps


class TablePredictor:
    """A model with its preprocessing, which predicts raw rows in the user's own terms.

        predictor = TablePredictor.open("runs/wine")
        predictor.predict(Path("new.csv"))["prediction"]
        predictor.predict(Table.from_columns({"alcohol": [12.8], "acidity": [0.3]}))

    `layer` names a layer whose values to give in place of the prediction. `interval` and
    `threshold` are the options of `oarlock predict`. `open_kernels` opens `device` with `threads`,
    at the first call that needs it. One that `is_used_once` leaves a few rows to the reference
    kernels, which start sooner and run slower.
    """

    def __init__(
        self,
        resolved: ResolvedConfig,
        weights: Mapping[str, Array],
        *,
        layer: str | None = None,
        interval: float | None = None,
        threshold: float | None = None,
        device: str = "cpu",
        threads: int | None = None,
        open_kernels: Callable[[str, int | None], Kernels] = open_device,
        is_used_once: bool = False,
    ) -> None:
        self.resolved = resolved
        self.graph, self.heads = heads_of(resolved, layer)
        if threshold is not None:
            self.heads = with_threshold(self.graph, self.heads, threshold)
        if interval is not None:
            self.heads = with_intervals(
                self.heads, error_fits(resolved, weights, interval), interval
            )
        self.weights = FixedWeights.of(weights)
        self._device = device
        self._threads = threads
        self._open_kernels = open_kernels
        self._is_used_once = is_used_once
        self._engines: dict[str, Engine] = {}  # by device
        self._values = [head.value for head in self.heads]
        self._data_layers = self.graph.data_for(self._values)
        self._transducer = None
        if layer is None and generates_from_inputs(resolved.graph):
            self._transducer = Transducer(resolved)
            self._data_layers = self._transducer.generator.context
        self.reader = UnlabelledReader(resolved, self._data_layers)
        self._row_flops = sum(node.layer.flops for node in self.graph.needed_for(self._values))
        is_running_text = resolved.config.data.HasField("text")  # each line then stands alone
        self._carries_state = resolved.config.training.prev_batch_state and not is_running_text
        self._reads_sequences = any(name in self.graph.sequences for name in self._data_layers)
        self._fewest_rows = resolved.fewest_rows(train=False)
        self._batch_size = self._choose_batch_size()

    @classmethod
    def open(
        cls, model: str | Path, overrides: Sequence[str] = (), **options: Any
    ) -> TablePredictor:
        """The predictor of a run folder or a model file. `options` are those of the class."""
        opened = open_any(model, overrides, models_first=True)
        return cls(opened.resolved, opened.required_weights(str(model)), **options)

    def varied(
        self, layer: str | None, interval: float | None, threshold: float | None
    ) -> TablePredictor:
        """The same model with these options. Where it has the same graph, it shares the engines."""
        other = TablePredictor(
            self.resolved,
            self.weights,
            layer=layer,
            interval=interval,
            threshold=threshold,
            device=self._device,
            threads=self._threads,
            open_kernels=self._open_kernels,
        )
        if other.graph.config == self.graph.config:
            other._engines = self._engines
        return other

    @property
    def outputs_images(self) -> bool:
        """Whether any of its predictions is an image or a mask."""
        return any(outputs_images(self.graph, head) for head in self.heads)

    def predict(
        self,
        data: TableSource,
        keep: Sequence[str] = (),
        top_k: int | None = None,
        read_options: Mapping[str, Any] | None = None,
    ) -> dict[str, Array]:
        """The columns of `oarlock predict`, each as one array. The arguments are as of `pieces`."""
        tables = [piece.columns for piece in self.pieces(data, keep, top_k, read_options)]
        if not tables:
            return {"prediction": objects([])}
        return {
            title: np.concatenate([table[title].array() for table in tables]) for title in tables[0]
        }

    def pieces(
        self,
        data: TableSource,
        keep: Sequence[str] = (),
        top_k: int | None = None,
        read_options: Mapping[str, Any] | None = None,
    ) -> Iterator[Piece]:
        """The predictions a batch at a time, each as soon as its rows have been read.

        `keep` names columns of the data to repeat. `top_k` asks for that many likeliest classes.
        `read_options` are fields of ReadOptions. A model that carries state from batch to batch
        starts each call from zeros, so its calls must not overlap.
        """
        ranks_classes = any(
            head.kind == "classes" and not outputs_images(self.graph, head) for head in self.heads
        )
        if top_k and (self._transducer or not ranks_classes):
            raise Error(
                "--top-k is for a model that gives each row one of several classes. Remove it."
            )
        return self._pieces(data, keep, top_k, read_options or {})

    def no_rows(self, top_k: int | None = None) -> Piece:
        """The columns that `pieces` gives, for data that has no rows."""
        if self.resolved.config.data.HasField("forecast"):
            return self._forecaster().no_rows()
        if self._transducer:
            return Piece({"prediction": DecodedColumn(objects([]))}, 0, is_last=True)
        outputs: list[Column] = []
        for name in self._values:
            spec = self.graph.values[name]
            values = np.zeros(0, np.int32) if spec.ids else np.zeros((0, *spec.shape), np.float32)
            outputs.append(Ragged(values, []) if name in self.graph.sequences else values)
        sentences: list[Sentence] | None = (
            [] if self.resolved.config.data.split_punctuation else None
        )
        inputs = BatchInputs(0, {}, None, sentences, [])
        return Piece(prediction_table(self.graph, self.heads, outputs, inputs, top_k), 0, True)

    def _pieces(
        self,
        data: TableSource,
        keep: Sequence[str],
        top_k: int | None,
        read_options: Mapping[str, Any],
    ) -> Iterator[Piece]:
        if self.resolved.config.data.HasField("forecast"):
            yield self._forecaster().predict_rows(data, keep, read_options)
            return
        start = 0
        with self._chunks(data, read_options) as chunks:
            for chunk in chunks:
                if self._transducer:
                    yield from self._generated_pieces(self._transducer, chunk, keep)
                else:
                    yield from self._pieces_of_chunk(chunk, start, keep, top_k)
                start += len(chunk.dataset)

    def arrays(
        self, data: TableSource, read_options: Mapping[str, Any] | None = None
    ) -> Iterator[Array]:
        """The embeddings, probabilities or numbers, a batch at a time: a row for each sample."""
        if self._transducer:
            raise Error("this model's predictions are texts, and no array. Write a .csv file.")
        if len(self.heads) > 1:
            names = listed(repr(head.value) for head in self.heads)
            raise Error(f"an array holds one output, and this has {names}. Pick one with --layer.")
        if self.resolved.config.data.HasField("forecast"):
            columns = self._forecaster().predict_rows(data, (), read_options or {}).columns
            yield np.stack([each.values for each in columns.values()], 1)
            return
        with self._chunks(data, read_options or {}) as chunks:
            for chunk in chunks:
                for _, (output,) in self._outputs(chunk):
                    yield as_array(self.heads[0], self._without_members(output))

    def _without_members(self, output: Column) -> Column:
        """The mean over an ensemble's members, which are the steps of its layers' sequences."""
        is_ensemble = any(node.config.type == "ensemble" for node in self.graph.nodes())
        if not (isinstance(output, Ragged) and is_ensemble) or self._reads_sequences:
            return output
        return np.asarray(output.values.reshape(len(output), -1, *output.values.shape[1:]).mean(1))

    def forecast(
        self,
        history: TableSource | None = None,
        steps: int | None = None,
        future: TableSource | None = None,
        read_options: Mapping[str, Any] | None = None,
    ) -> Piece:
        """The next steps of each series. The arguments are those of `oarlock forecast`."""
        return self._forecaster().forecast(history, steps, future, read_options or {})

    def generate(self, prompts: Sequence[Prompt], chat: bool = False, **options: Any) -> list[str]:
        """The continuation of each prompt. `options` are those of `oarlock generate`."""
        if self._transducer is None:
            search = self._generator.search(**options)
            return self._texts.continuations(self._engine_for(), prompts, search, chat)
        if chat or not all(isinstance(each, str) for each in prompts):
            raise Error("this model turns one text into another, and has no chat.")
        search = self._transducer.generator.search(**options)
        table = Table.from_columns({self.resolved.config.data.columns[0].column[0]: prompts})
        with self._chunks(table, {}) as chunks:
            pieces = [
                piece
                for chunk in chunks
                for piece in self._generated_pieces(self._transducer, chunk, (), search)
            ]
        return [text for piece in pieces for text in piece.columns["prediction"].texts()]

    def stream(
        self, prompt: Prompt, chat: bool = False, **options: Any
    ) -> abc.Generator[str, None, Ending]:
        """One continuation, in pieces as they come."""
        if self._transducer:
            yield from self.generate([prompt], chat, **options)
            return Ending.END_TOKEN
        search = self._generator.search(**options)
        return (yield from self._texts.stream(self._engine_for(), prompt, search, chat))

    @functools.cached_property
    def _generator(self) -> Generator:
        return Generator(self.resolved.config, self.resolved.graph)

    @functools.cached_property
    def _texts(self) -> TextGenerator:
        return TextGenerator(self._generator, self.resolved.config.data)

    def _generated_pieces(
        self,
        transducer: Transducer,
        encoded: EncodedChunk,
        keep: Sequence[str],
        search: Search | None = None,
    ) -> Iterator[Piece]:
        kept = encoded.texts(keep)
        start = 0
        for batch in encoded.dataset.batches(_GENERATED_TOGETHER):
            found = transducer.ids(self._engine_for(), batch, search, start)
            rows = slice(start, start := start + len(found))
            texts = {"prediction": DecodedColumn(objects(map(transducer.text, found)))}
            given = {name: DecodedColumn(objects(cells[rows])) for name, cells in kept.items()}
            yield Piece(kept_apart(given, texts) | texts, len(found), start == len(encoded.dataset))

    def _forecaster(self) -> Forecaster:
        return Forecaster(self.resolved, self.heads, self._engine_for, self._batch_size)

    def _chunks(
        self, data: TableSource, read_options: Mapping[str, Any]
    ) -> contextlib.AbstractContextManager[Iterator[EncodedChunk]]:
        for engine in self._engines.values():
            engine.reset_state()
        return contextlib.closing(self.reader.chunks(data, read_options))

    def _outputs(self, encoded: EncodedChunk) -> Iterator[tuple[slice, list[Column]]]:
        """The samples of each batch, with the value of each head."""
        dataset = encoded.dataset
        if encoded.chunk:
            require_matching_lengths(
                self.graph, dataset, self._data_layers, encoded.place, self._values
            )
        engine = self._engine_for(len(dataset))
        padded = self._padded(dataset)
        sizes = self._batch_size, self._fewest_rows
        for rows, outputs in forward_batches(self.resolved, engine, padded, self._values, *sizes):
            if padded is not dataset:
                rows = slice(0, len(dataset))
                outputs = [rows_of(output)[rows] for output in outputs]
            if spoiled := [sample for output in outputs for sample in _samples_with_nan(output)]:
                raise RunError(
                    f"{encoded.place(rows.start + min(spoiled))}: the model gives NaN for this "
                    "row. Look for a value far from the training data's."
                )
            yield rows, outputs

    def _padded(self, dataset: Dataset) -> Dataset:
        """A few cheap samples, with the last repeated until their number is a power of two.

        A server's batches come in every size, and recording a plan for one takes longer than that.
        """
        count = len(dataset)
        size = 1 << (count - 1).bit_length()
        is_cheap = (
            size <= min(_MOST_PADDED, self._batch_size) and self._row_flops * size <= _FEW_FLOPS
        )
        if size == count or not (count and is_cheap and self._has_independent_rows):
            return dataset
        return Dataset(dataset.batch(np.minimum(np.arange(size), count - 1)))

    @functools.cached_property
    def _has_independent_rows(self) -> bool:
        """Whether each sample is one row, and none bears on another."""
        nodes = self.graph.needed_for(self._values)
        mixes = self._fewest_rows > 1 or any(node.layer.needs_whole_batch for node in nodes)
        gives_sequences = any(name in self.graph.sequences for name in self._values)
        return not (mixes or self._carries_state or self._reads_sequences or gives_sequences)

    def _pieces_of_chunk(
        self, encoded: EncodedChunk, start: int, keep: Sequence[str], top_k: int | None
    ) -> Iterator[Piece]:
        kept = encoded.texts(keep)
        images = encoded.images()
        for rows, outputs in self._outputs(encoded):
            inputs = BatchInputs(
                start + rows.start,
                {name: cells[rows] for name, cells in kept.items()},
                encoded.tokens and encoded.tokens[rows],
                encoded.sentences and encoded.sentences[rows],
                images[rows],
            )
            columns = prediction_table(self.graph, self.heads, outputs, inputs, top_k)
            yield Piece(columns, len(outputs[0]), is_last=rows.stop == len(encoded.dataset))

    def _choose_batch_size(self) -> int:
        trained_size: int = self.resolved.config.training.batch_size
        if self._carries_state or self._fewest_rows > 1:
            return trained_size  # the batches are part of the result
        steps = _USUAL_STEPS if self._reads_sequences else _USUAL_MEMBERS
        row_values = sum(
            node.spec.size * (steps if node.name in self.graph.sequences else 1)
            for node in self.graph.needed_for(self._values)
            if not node.spec.ids
        )
        return max(trained_size, _VALUES_IN_A_BATCH // max(row_values, 1))

    def _engine_for(self, samples: int = _FEW_ROWS + 1) -> Engine:
        device = self._device
        is_little = samples <= _FEW_ROWS and self._row_flops * samples <= _FEW_FLOPS
        is_alike = not self._carries_state and not self.weights.has_int8  # on both back ends
        if device == "cpu" and is_little and is_alike and self._is_used_once:
            device = "reference"
        if device not in self._engines:
            kernels = self._open_kernels(device, self._threads)
            engine = Engine(self.graph, kernels, 0, self.weights, self._carries_state)
            self._engines[device] = engine
        return self._engines[device]


def _samples_with_nan(output: Column) -> list[int]:
    values = rows_of(output)
    if not np.count_nonzero(gaps := np.isnan(values)):
        return []
    rows = np.flatnonzero(gaps.any(tuple(range(1, values.ndim))))
    if isinstance(output, Ragged):
        rows = np.searchsorted(output.lengths.cumsum(), rows, "right")
    return list(rows.tolist())
