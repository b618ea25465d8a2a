"""Opening, building and saving a network."""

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
    """Opens a config or a trained model as a network.

    Parameters
    ----------
    path : str, path, TrainerConfig or ModelConfig
        A config, a bundled example, a model file, a run folder, or a model of PaddlePaddle or
        Caffe.
    parameters : str or path, optional
        A file or a folder that has every parameter. Without it, a config starts from the weights
        that it names, or from its seed's.
    threads : int, optional
        How many CPU threads to compute with. By default, one for each core.
    device : str, default "cpu"
        Where to compute, as the command line's --device takes it.

    Returns
    -------
    Network

    Examples
    --------
    >>> import oarlock
    >>> network = oarlock.load("lenet")
    >>> network.parameters["_conv1.w0"].shape
    (6, 1, 3, 3)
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
    """Makes the network that computes these values, with fresh weights.

    Parameters
    ----------
    *outputs : Value
        The outputs, such as a cost. The network has every layer that they depend on.
    seed : int, default 1
        The seed of the initial weights and of dropout.
    threads : int, optional
        How many CPU threads to compute with. By default, one for each core.
    device : str, default "cpu"
        Where to compute, as the command line's --device takes it.
    **fields
        More fields of the model, as in a config, such as `parameters` or `evaluators`.

    Returns
    -------
    Network

    Examples
    --------
    >>> from oarlock import nn
    >>> x = nn.data("x", size=4)
    >>> out = nn.fc(x, size=3, active_type="softmax", name="out")
    >>> network = nn.build(nn.cross_entropy(out, nn.data("label")))
    >>> list(network.parameters)
    ['_out.w0', '_out.wbias']
    """
    (model, names) = assemble(outputs, fields)
    config = TrainerConfig()
    config.model.CopyFrom(model)
    fill(config.training, {"seed": seed}, "build")
    graph = Graph(model, Source("build"))
    return Network(start(config, graph, open_device(device, threads), None), config, names)


def checked_config(network: Network, refusal: str) -> TrainerConfig:
    """A network's config, checked again: an edit may have left it at odds with its data section."""
    return prepare(Config(copy.deepcopy(network._config), Source(refusal))).config


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Writes a network to a model file, which `load` and every command take.

    Parameters
    ----------
    network : Network
        The network. Any preprocessing that it was loaded with is saved too.
    path : str or path
        The file to write, usually NAME.safetensors.

    Examples
    --------
    >>> import oarlock
    >>> oarlock.save(oarlock.load("lenet"), "lenet.safetensors")
    >>> len(oarlock.load("lenet.safetensors").parameters)
    10
    """
    if not isinstance(network, Network):
        raise Error("save takes a network, such as trainer.network or graph.get_network().")
    config = checked_config(network, f"cannot save {path}")
    with reporting(Path(path)):
        write_atomically(Path(path), *encode(config, network._weights()))
