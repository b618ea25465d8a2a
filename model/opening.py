"""Opens whatever a user names: a config, a bundled example, a model or a run folder."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from oarlock.configs import locate
from oarlock.data.table import Table
from oarlock.errors import ConfigError, Error, listed
from oarlock.interop import huggingface
from oarlock.interop.imported import ImportOptions, LazyWeights
from oarlock.interop.importers import import_network
from oarlock.interop.safetensors_file import is_safetensors
from oarlock.interop.unreadable import refuse_unreadable
from oarlock.kernels.types import Array
from oarlock.layers.registry import available_types
from oarlock.model.model_file import ModelFile, read_model, stored_config
from oarlock.model.refitting import adopt_inputs, refit
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.model.run_config import read_run_config, restore_paths
from oarlock.model.run_files import RunFiles, run_named_by
from oarlock.model.transfer import transfer
from oarlock.model.weights import add_assets, all_weights, is_from_hugging_face, starting_weights
from oarlock.proto import ModelConfig, TrainerConfig
from oarlock.proto.config import Config, ConfigLike, open_config
from oarlock.runtime.fixed_weights import NOT_TRAINABLE, FixedWeights, is_quantized, stored_weight
from oarlock.runtime.parameters import all_reshaped
from oarlock.system.files import MODEL_NAME

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    """A config or a model that has been read and checked."""

    resolved: ResolvedConfig
    weights: Mapping[str, Array] | None  # a model has them, and a config does not
    aliases: Mapping[str, str] | None = None  # other names by which layers are fetched

    def all_weights(self, parameters: Path | None = None) -> Mapping[str, Array] | None:
        """The weights in `parameters`, or its own, or those that its config names. All must fit."""
        named = self.resolved.config.weights if self.weights is None else ""
        if not (parameters or named):
            return self.weights
        return all_weights(parameters or Path(named), self.resolved.graph)

    def required_weights(self, name: str, parameters: Path | None = None) -> Mapping[str, Array]:
        """`all_weights`, or an error if `name`, which was opened, has none."""
        weights = self.all_weights(parameters)
        if weights is None:
            raise Error(f"{name} is a config, with no weights. Train it, and name the run folder.")
        return weights

    def first_weights(self, initial: Path | None = None) -> Mapping[str, Array] | None:
        """The weights to start a run from. Those that do not fit start afresh, and are listed."""
        named = self.resolved.config.weights if self.weights is None else ""
        if not (initial or named):
            return self.weights
        return starting_weights(initial or Path(named), self.resolved)


def open_any(
    given: ConfigLike,
    overrides: Sequence[str] = (),
    models_first: bool = False,
    initial: Path | None = None,
    adjust: Callable[[Config], None] = lambda config: None,
    import_options: ImportOptions | None = None,
    for_new_run: bool = False,
    train_table: Table | None = None,
) -> Opened:
    """A config or a model, checked and with its preprocessing fitted.

    `models_first` settles a name that is both a run folder's and an example's. `initial` holds
    weights to start from; if it is a model, the inputs keep the meaning that they have there.
    `for_new_run` also fits a model to its training data, which may be other data now.
    `train_table` is training data in memory, to fit on in place of data.train.
    """
    if not isinstance(given, str | os.PathLike | TrainerConfig | ModelConfig):
        raise ConfigError(f"give a path or a config, and not a {type(given).__name__}.")
    given = _located(given, models_first)
    path = Path(given) if isinstance(given, str | os.PathLike) else None
    if stored := _stored_model(path) if path else None:
        return _open_model(stored, overrides, initial, adjust, for_new_run, train_table)
    is_of_run = path is not None and path.name == "config.yaml" and bool(run_named_by(path))
    imported = None
    if path and is_of_run:
        config = open_config(read_run_config(path), overrides, path.parent, available_types())
    else:
        if path:
            imported = import_network(path, import_options or ImportOptions(initial))
        config = open_config(
            imported.config if imported else given, overrides, Path(), available_types()
        )
    adjust(config)
    named = Path(config.message.weights) if config.message.weights else None
    own_models = RunFiles(path.parent).models() if path and is_of_run else []
    add_assets(config, filter(None, [*own_models, initial or named]))
    is_stored = is_of_run or bool(config.message.data.column_names)
    _settle_fits(config, initial or named, is_stored, for_new_run, train_table)
    resolved = prepare(config, train_table)
    if imported is None:
        return Opened(resolved, None)
    if imported.weights is None:
        return Opened(resolved, None, imported.aliases)
    weights = all_reshaped(imported.weights, resolved.graph.parameters, resolved.source.name)
    return Opened(resolved, weights)


def _stored_model(path: Path) -> ModelFile | None:
    """The model that a path stands for; None if it may be a config."""
    if is_from_hugging_face(path):
        imported = huggingface.read(path)
        config = prepare(open_config(imported.config)).as_config  # as a model file would have it
        return ModelFile(config, imported.weights or {}, {})
    if (file := _model_file(path)) is None:
        return None
    stored = read_model(file)
    restore_paths(stored.config.message, file)
    return stored


def _open_model(
    stored: ModelFile,
    overrides: Sequence[str],
    initial: Path | None,
    adjust: Callable[[Config], None],
    for_new_run: bool,
    train_table: Table | None,
) -> Opened:
    if for_new_run and is_quantized(stored.arrays):
        raise Error(f"{stored.config.source.name}: {NOT_TRAINABLE}")
    message = open_config(stored.config.message, overrides, Path(), available_types()).message
    config = Config(message, stored.config.source)
    adjust(config)
    if for_new_run:
        _settle_fits(config, initial, is_stored=True, for_new_run=True, train_table=train_table)
    resolved = prepare(config, train_table)
    arrays = stored.arrays
    if for_new_run:
        arrays, redrawn = transfer(arrays, stored.config, resolved)
        if redrawn and not initial:
            _log.warning("these start afresh, for other classes or columns: %s.", listed(redrawn))
    parameters = resolved.graph.parameters
    if isinstance(arrays, LazyWeights) and arrays.keys() == parameters.keys():
        return Opened(resolved, arrays)  # their shapes are checked as they are read
    place = stored.config.source.name
    if is_quantized(arrays):
        weights = {name: stored_weight(arrays, name) for name in arrays}
        return Opened(resolved, FixedWeights(all_reshaped(weights, parameters, place)))
    return Opened(resolved, all_reshaped(arrays, parameters, place))


def _settle_fits(
    config: Config,
    weights: Path | None,
    is_stored: bool,
    for_new_run: bool,
    train_table: Table | None,
) -> None:
    """Fits the preprocessing to a new run's data, or takes it from the model in `weights`."""
    data = config.message.data
    if not (data.columns or data.HasField("text")):
        return
    initial = stored_config(weights) if weights else None
    has_data = data.train or train_table is not None
    if for_new_run and has_data and (initial or is_stored):
        refit(config, initial.message.data if initial else None, is_stored, train_table)
    elif initial:
        adopt_inputs(config, initial.message.data)


def _located(given: ConfigLike, models_first: bool) -> ConfigLike:
    is_folder = models_first and isinstance(given, str) and os.path.isdir(given)
    return given if is_folder else locate(given)


def is_stored(given: str, models_first: bool) -> bool:
    """Whether it names a model, or something else that a run has written."""
    found = _located(given, models_first)
    path = Path(found) if isinstance(found, str | os.PathLike) else None
    return bool(path and (run_named_by(path) or is_from_hugging_face(path) or _model_file(path)))


def _model_file(path: Path) -> Path | None:
    """The model file that a path stands for; None if it may be a config."""
    refuse_unreadable(path, ConfigError)
    if os.path.isdir(path):
        if not (path / MODEL_NAME).exists():
            raise ConfigError(
                f"{path}: this folder has no {MODEL_NAME}. Name a config, a model file, or the "
                "folder of a run that has finished a pass."
            )
        return path / MODEL_NAME
    is_model = is_safetensors(path, ConfigError) or path.suffix == ".safetensors"
    return path if is_model else None
