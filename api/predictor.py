"""The Predictor: a trained model that takes raw rows, and answers in the caller's own types."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.api.inputs import ModelInputs
from oarlock.api.results import LabelTypes, as_result
from oarlock.data.given_rows import NAME, GivenRows, is_path
from oarlock.data.value_types import type_of
from oarlock.errors import DataError, Error
from oarlock.kernels.devices import open_device
from oarlock.kernels.types import Array
from oarlock.model.generation.texts import Prompt
from oarlock.model.model_file import encode
from oarlock.model.opening import open_any
from oarlock.model.predictor import TablePredictor
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto import TrainerConfig
from oarlock.proto.trainer_config_pb2 import ColumnType
from oarlock.runtime.locks import NetworkLock, no_fork
from oarlock.system.files import MODEL_NAME
from oarlock.system.writing import reporting, write_atomically, write_own
from oarlock.trainer.run import TrainedModel

_MOST_VARIANTS = 8


class Predictor:
    """A trained model with its preprocessing, which predicts raw rows.

    Rows are a pandas, Polars or Arrow table, a dict of columns, a list of dicts, or a path. For a
    model with one input they can be a plain list. A DataFrame gets one of its own kind back, and
    anything else a dict of NumPy arrays. Threads can share a Predictor, and it can be pickled.

    Parameters
    ----------
    model : str or path
        A run folder, a model file, a Hugging Face folder, or hf:OWNER/NAME.
    threads : int, optional
        How many CPU threads to compute with. By default, one for each core.
    device : str, default "cpu"
        Where to compute, as the command line's --device takes it.

    Examples
    --------
    >>> import oarlock
    >>> rows = {"size": [1.5, 2.5, 8.5, 9.5] * 10, "is_large": [False, False, True, True] * 10}
    >>> oarlock.fit(rows, verbose=False).save("sizes.safetensors")
    >>> oarlock.Predictor("sizes.safetensors").predict([{"size": 9.5}])["prediction"]
    array([ True])
    """

    @no_fork
    def __init__(
        self, model: str | os.PathLike[str], threads: int | None = None, device: str = "cpu"
    ) -> None:
        if not is_path(model):
            raise Error(f"give the path of a model or its hf: name, not a {type(model).__name__}.")
        opened = open_any(model, models_first=True)
        self._start(opened.resolved, opened.required_weights(str(model)), threads, device)

    def _start(
        self,
        resolved: ResolvedConfig,
        weights: Mapping[str, Array],
        threads: int | None,
        device: str,
        history: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        kernels = open_device(device, threads)  # now, so that a wrong one is refused at once
        self._plain = TablePredictor(
            resolved, weights, device=device, threads=threads, open_kernels=lambda *_: kernels
        )
        self._threads = threads
        self._device = device
        self._history = history
        self._variants: dict[tuple[Any, ...], tuple[TablePredictor, ModelInputs]] = {}
        self._inputs = ModelInputs(self._plain)
        self._labels = LabelTypes(resolved.config.data.column_types)
        self._lock = NetworkLock()  # a call may carry state from each of its batches to the next

    @property
    def config(self) -> TrainerConfig:
        """A copy of the model's config, with its fitted preprocessing."""
        return copy.deepcopy(self._plain.resolved.config)

    @property
    def history(self) -> list[dict[str, Any]]:
        """The scores of each pass of `oarlock.fit`. A model file has none."""
        return [dict(record) for record in self._history]

    def predict(
        self,
        rows: Any,
        *,
        top_k: int | None = None,
        interval: float | None = None,
        threshold: float | None = None,
    ) -> Any:
        """The columns of `oarlock predict`, with a row for each of `rows`.

        Parameters
        ----------
        rows : DataFrame, dict, list or path
            The raw rows. Columns that the model does not read are ignored.
        top_k : int, optional
            Gives so many of the likeliest classes, each with its probability.
        interval : float, optional
            Adds the columns lower and upper, between which this share of the truths will lie.
        threshold : float, optional
            The probability from which the second of two classes, or a label, is predicted.
        """
        _require_count("top_k", top_k)
        with self._lock:
            given = _given(rows)
            predictor, inputs = self._variant(None, interval, threshold)
            source = inputs.source(given)
            is_empty = not isinstance(source, Path) and not source.parts
            pieces = [] if is_empty else list(predictor.pieces(source, (), top_k))
            columns = self._labels.columns(pieces or [predictor.no_rows(top_k)])
        if isinstance(given, Path):
            return as_result(columns)
        return as_result(columns, given.frame, given.index)

    def embed(self, rows: Any, *, layer: str | None = None) -> Array:
        """The model's output as an array [rows, width], as `oarlock predict -o FILE.npy` has it.

        Parameters
        ----------
        rows : DataFrame, dict, list or path
            The raw rows.
        layer : str, optional
            A layer whose values to give instead, such as a hidden one of a classifier.
        """
        with self._lock:
            predictor, inputs = self._variant(layer, None, None)
            batches = list(predictor.arrays(inputs.source(_given(rows))))
        if not batches:
            width = predictor.graph.values[predictor.heads[0].value].size
            return np.zeros((0, width), np.float32)
        return np.concatenate([each.reshape(len(each), -1) for each in batches])

    def generate(
        self,
        prompts: str | Iterable[Prompt],
        max_length: int | None = None,
        *,
        beam_size: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        chat: bool = False,
    ) -> list[str]:
        """The continuation of each prompt, as `oarlock generate` prints it.

        Parameters
        ----------
        prompts : list of str, or str
            The texts to continue. With `chat`, each can also be a list of messages.
        max_length : int, optional
            The most new tokens.
        beam_size : int, optional
            Searches with so many beams.
        temperature, top_k, top_p, seed : optional
            Any of the first three samples, in place of taking the likeliest token.
        chat : bool
            Whether to put each prompt in the model's chat template.
        """
        given = [prompts] if isinstance(prompts, str) else _prompts(prompts)
        sampling = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
        with self._lock:
            return self._plain.generate(
                given, chat, max_length=max_length, beam_size=beam_size, **sampling
            )

    def forecast(
        self,
        history: Any = None,
        steps: int | None = None,
        *,
        future: Any = None,
        interval: float | None = None,
    ) -> Any:
        """The next steps of each series, in the columns of `oarlock forecast`.

        Parameters
        ----------
        history : DataFrame, dict, list or path, optional
            The rows so far. By default, the ends of the series that the model was trained on.
        steps : int, optional
            How many steps to forecast. By default, the model's horizon.
        future : DataFrame, dict, list or path, optional
            The rows to come, for a model with columns that are known ahead.
        interval : float, optional
            Adds the columns lower and upper, between which this share of the truths will lie.
        """
        _require_count("steps", steps)
        with self._lock:
            predictor, inputs = self._variant(None, interval, None)
            past = None if history is None else _given(history, "the history")
            ahead = None if future is None else _given(future, "the future")
            sources = [None if each is None else inputs.source(each) for each in (past, ahead)]
            piece = predictor.forecast(sources[0], steps, sources[1])
            labels = LabelTypes(self._types_in_forecast(past))
        frames = (each.frame for each in (past, ahead) if isinstance(each, GivenRows))
        like = next((frame for frame in frames if frame is not None), None)
        return as_result(labels.columns([piece]), like)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, which `Predictor`, `load` and every command take.

        Parameters
        ----------
        path : str or path
            The file to write, usually NAME.safetensors.
        """
        with reporting(Path(path)):
            write_atomically(Path(path), *self._file())

    def __getstate__(self) -> tuple[bytes, int | None, str]:
        return b"".join(self._file()), self._threads, self._device

    def __setstate__(self, state: tuple[bytes, int | None, str]) -> None:
        content, threads, device = state
        with no_fork, tempfile.TemporaryDirectory() as folder:
            write_own(file := Path(folder, MODEL_NAME), content)
            opened = open_any(file)
            self._start(opened.resolved, opened.required_weights(str(file)), threads, device)

    def __repr__(self) -> str:
        return f"<oarlock.Predictor of {', '.join(repr(h.name) for h in self._plain.heads)}>"

    def _file(self) -> list[bytes | memoryview]:
        with self._lock:
            return encode(self._plain.resolved.config, self._plain.weights)

    def _variant(
        self, layer: str | None, interval: float | None, threshold: float | None
    ) -> tuple[TablePredictor, ModelInputs]:
        """The model with these options, and what it reads."""
        key = layer, interval, threshold
        if key == (None, None, None):
            return self._plain, self._inputs
        if key not in self._variants:
            if len(self._variants) == _MOST_VARIANTS:
                del self._variants[next(iter(self._variants))]
            varied = self._plain.varied(*key)
            self._variants[key] = varied, ModelInputs(varied)
        return self._variants[key]

    def _types_in_forecast(self, history: GivenRows | Path | None) -> list[ColumnType]:
        """The types of the groups and the time: the history's own, or else those of training."""
        data = self._plain.resolved.config.data
        if not isinstance(history, GivenRows):
            return list(data.column_types)
        names = {*data.forecast.groups, data.time_column}
        columns = history.with_index(names).read(names)
        own = (type_of(name, column, is_label=True) for name, column in columns.items())
        return [*data.column_types, *own]


def of_trained(model: TrainedModel, threads: int | None, device: str) -> Predictor:
    """The predictor of a model that is in memory."""
    predictor = Predictor.__new__(Predictor)
    predictor._start(model.resolved, model.weights, threads, device, model.history)
    return predictor


def class_probabilities(predictor: Predictor, rows: Any) -> tuple[Array, Array]:
    """A classifier's labels, and the probability of each for every row, however many they are."""
    return predictor._labels.classes(predictor._plain.heads[0].target_info), predictor.embed(rows)


def _given(rows: Any, name: str = NAME) -> GivenRows | Path:
    if not is_path(rows):
        return GivenRows.of(rows, name)
    if isinstance(rows, str) and not os.path.exists(rows):
        raise DataError(f"{rows[:200]}: there is no such file. If it is a text, put it in a list.")
    return Path(rows)


def _prompts(prompts: Any) -> list[Any]:
    """The prompts in a list, a series, or a table of one column."""
    if isinstance(prompts, list | tuple):
        is_one_chat = bool(prompts) and all(isinstance(each, Mapping) for each in prompts)
        return [prompts] if is_one_chat else list(prompts)
    given = GivenRows.of(prompts, "the prompts")
    if given.plain is not None:
        return list(given.plain)
    if len(given.columns) != 1:
        raise DataError(f"the prompts have {len(given.columns)} columns. Give only that of texts.")
    (column,) = given.read().values()
    return list(column.values)


def _require_count(name: str, value: object) -> None:
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if value is not None and not (is_whole and value >= 1):  # type: ignore[operator]
        raise Error(f"{name} is {value!r}. Give a whole number, 1 or more.")
