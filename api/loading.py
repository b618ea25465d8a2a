"""`load`, `build` and `save`."""

from __future__ import annotations

import copy
import os
from pathlib import Path
from typing import Any

from oarlock.api.builder.assembly import assemble
from oarlock.api.builder.values import Value
from oarlock.api.network import Network
from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.interop.imported import ImportOptions
from oarlock.kernels.devices import open_device
from oarlock.model.model_file import encode
from oarlock.model.opening import open_any
from oarlock.model.resolved import prepare
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config, ConfigLike
from oarlock.proto.mappings import fill
from oarlock.proto.source import Source
from oarlock.runtime.engine import start
from oarlock.runtime.locks import no_fork
from oarlock.system.writing import reporting, write_atomically


@no_fork
def load(
    path: ConfigLike,
    parameters: str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    device: str = "cpu",
) -> Network:
    """The network of a config, a bundled example, a model file or a run folder.

    It can also be PaddlePaddle's or Caffe's. `parameters` is a file or folder that has every
    parameter. Without it, a config starts from the weights that it names, or from its seed's.
    """
    given = None if parameters is None else Path(parameters)
    opened = open_any(path, models_first=True, import_options=ImportOptions(given))
    weights = opened.all_weights(given) if given else opened.first_weights()
    engine = opened.resolved.start(open_device(device, threads), weights)
    return Network(engine, opened.resolved.config, aliases=opened.aliases)


@no_fork
def build(
    *outputs: Value,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    **fields: Any,
) -> Network:
    """The network that computes these values. `fields` are more of the model's, as in a config."""
    (model, names) = assemble(outputs, fields)
    config = TrainerConfig()
    config.model.CopyFrom(model)
    fill(config.training, {"seed": seed}, "build")
    graph = Graph(model, Source("build"))
    return Network(start(config, graph, open_device(device, threads), None), config, names)


def checked_config(network: Network, refusal: str) -> TrainerConfig:
    """An edit may have left the model at odds with its data section."""
    return prepare(Config(copy.deepcopy(network._config), Source(refusal))).config


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Writes a model file, which `load` and every command take."""
    if not isinstance(network, Network):
        raise Error("save takes a network, such as trainer.network or graph.get_network().")
    config = checked_config(network, f"cannot save {path}")
    with reporting(Path(path)):
        write_atomically(Path(path), encode(config, network._weights()))
