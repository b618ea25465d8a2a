"""Opens whatever a user names: a config, a bundled example, a model file or a run folder."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.configs import locate
from oarlock.errors import ConfigError, DataError
from oarlock.files import MODEL_NAME, read_bytes
from oarlock.interop.foreign import Known
from oarlock.interop.opening import open_foreign
from oarlock.kernels.interface import Array
from oarlock.names import matching
from oarlock.proto import DataConfig, ModelConfig, TrainerConfig
from oarlock.proto.config import Config, ConfigLike, open_config
from oarlock.trainer.job import Job, prepare

_BY_CLASS = ("cross_entropy", "multi_binary_label_cross_entropy", "huber")


class Opened(NamedTuple):
    job: Job
    weights: Mapping[str, Array] | None  # a model has them, and a config does not
    aliases: Mapping[str, str] | None = None

    def all_weights(self, parameters: Path | None = None) -> Mapping[str, Array] | None:
        """From `parameters`, or its own, or those that its config names. Every one must fit."""
        named = self.job.config.weights if self.weights is None else ""
        if not (parameters or named):
            return self.weights
        from oarlock.trainer.weights import all_weights

        return all_weights(parameters or Path(named), self.job.graph)

    def first_weights(self, initial: Path | None = None) -> Mapping[str, Array] | None:
        """The same, for a new run: those that do not fit start afresh, and are listed."""
        named = self.job.config.weights if self.weights is None else ""
        if not (initial or named):
            return self.weights
        from oarlock.trainer.weights import starting_weights

        return starting_weights(initial or Path(named), self.job)


def open_any(
    given: ConfigLike,
    overrides: Sequence[str] = (),
    models_first: bool = False,
    initial: Path | None = None,
    adjust: Callable[[Config], None] = lambda config: None,
    known: Known | None = None,
) -> Opened:
    """`models_first` settles a name that is both a run folder's and an example's.

    `initial` holds weights to start from. If it is a model, its inputs must keep their meaning, so
    their preprocessing is taken over.
    """
    if not isinstance(given, str | os.PathLike | TrainerConfig | ModelConfig):
        raise ConfigError(f"give a path or a config, and not a {type(given).__name__}.")
    given = _located(given, models_first)
    path = Path(given) if isinstance(given, str | os.PathLike) else None
    model = _model_file(path) if path else None
    if model is None:
        foreign = open_foreign(path, known or Known(initial)) if path else None
        config = open_config(foreign.config if foreign else given, overrides)
        adjust(config)
        data, named = config.message.data, config.message.weights
        if (earlier := initial or named) and (data.columns or data.HasField("text")):
            _inherit_preprocessing(data, Path(earlier))
        job = prepare(config)
        if foreign is None or foreign.weights is None:
            return Opened(job, None, foreign.aliases if foreign else None)
        from oarlock.graph.parameters import all_fitted

        return Opened(job, all_fitted(foreign.weights, job.graph.parameters, job.source.name))
    # Only now, so that an error in a config does not wait for NumPy.
    from oarlock.graph.parameters import all_fitted
    from oarlock.trainer.model_file import read_model

    stored = read_model(model)
    config = Config(open_config(stored.config.message, overrides).message, stored.config.source)
    adjust(config)
    job = prepare(config)
    return Opened(job, all_fitted(stored.arrays, job.graph.parameters, str(model)))


def _located(given: ConfigLike, models_first: bool) -> ConfigLike:
    is_folder = models_first and isinstance(given, str) and os.path.isdir(given)
    return given if is_folder else locate(given)


def is_stored(given: str, models_first: bool) -> bool:
    """Whether it names something that a run has written."""
    from oarlock.trainer.run_folder import run_named_by

    found = _located(given, models_first)
    path = Path(found) if isinstance(found, str | os.PathLike) else None
    return bool(path and (run_named_by(path) or _model_file(path)))


def stored_config(path: Path) -> Config | None:
    """None for bare weights, and for a fault that reading the weights will report."""
    from oarlock.trainer.model_file import read_model

    try:
        return read_model(path / MODEL_NAME if path.is_dir() else path).config
    except DataError:
        return None


def _inherit_preprocessing(data: DataConfig, initial: Path) -> None:
    if (config := stored_config(initial)) is None:
        return
    stored, model = config.message.data, config.message.model
    targets = {
        source.input_layer_name
        for layer in model.layers
        for source in layer.inputs[1:2]
        if layer.type in _BY_CLASS
    }
    for entry, old in itertools.product(data.columns, stored.columns):
        if (entry.layer, entry.type) == (old.layer, old.type):
            if old.vocabulary and not entry.vocabulary:
                entry.vocabulary = old.vocabulary
            # New data may have other classes, and then the last layer starts afresh.
            if (
                not entry.fitted
                and entry.layer not in targets
                and _are_same(entry.column, old.column, stored.column_names)
            ):
                entry.fitted.extend(old.fitted)
    if data.HasField("text"):
        data.text.vocabulary = data.text.vocabulary or stored.text.vocabulary


def _are_same(written: Sequence[str], resolved: Sequence[str], names: Sequence[str]) -> bool:
    return [found for name in written for found in matching(name, names)] == list(resolved)


def _model_file(path: Path) -> Path | None:
    if os.path.isdir(path):
        if not (path / MODEL_NAME).exists():
            raise ConfigError(
                f"{path}: this folder has no {MODEL_NAME}. Name a config, a model file, or the "
                "folder of a run that has finished a pass."
            )
        return path / MODEL_NAME
    start = read_bytes(path, ConfigError, limit=9)
    return path if path.suffix == ".safetensors" or is_safetensors(start) else None


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # the length of a JSON header, and its first character
