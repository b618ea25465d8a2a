"""Weights that PyTorch saved as safetensors, here or on Hugging Face."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.interop.safetensors_file import read_safetensors
from oarlock.kernels.types import Array
from oarlock.proto.config import HUB
from oarlock.system.extras import import_extra

_NAMES = {"w0": "weight", "wbias": "bias", "w1": "running_mean", "w2": "running_var"}
_ALIKE = ("fc", "exconv", "exconvt", "batch_norm", "layer_norm", "embedding", "prelu")
_log = logging.getLogger(__name__)


def read_weights(path: Path, graph: Graph) -> dict[str, Array]:
    """The graph's parameters in a safetensors file, under our names or under PyTorch's."""
    return for_graph(read_safetensors(path)[0], graph)


def for_graph(arrays: Mapping[str, Array], graph: Graph) -> dict[str, Array]:
    """The arrays that the graph has a parameter for, under our names.

    PyTorch's names are understood for the layers that are named as its modules are.
    """
    found = {}
    for node in (each for each in graph.nodes() if each.config.type in _ALIKE):
        is_transposed = node.config.type == "fc" and not node.config.transposed
        for key, theirs in _NAMES.items():
            ours = f"_{node.name}.{key}"
            array = arrays.get(f"{node.name}.{theirs}")
            if array is not None and ours in graph.parameters:
                found[ours] = array.T if is_transposed else array
    return found | {name: array for name, array in arrays.items() if name in graph.parameters}


def download(name: str) -> Path:
    """The weights of hf:OWNER/MODEL, which Hugging Face's client keeps in its own cache."""
    repository = name.removeprefix(HUB)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise DataError(f"{name}: name a model as in hf:timm/resnet18.a1_in1k.")
    hub = import_extra("huggingface_hub", "hub", f"{name}: downloading it")
    cached = hub.try_to_load_from_cache(repository, "model.safetensors")
    if isinstance(cached, str):  # so that a run does not change, or wait, with the hub
        return Path(cached)
    _log.info("Downloading %s from Hugging Face.", repository)
    try:
        return Path(hub.hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # its kinds depend on the client's version
        raise DataError(
            f"{name}: cannot download its model.safetensors: {str(error).strip().splitlines()[0]} "
            "Fetch that file in another way, and give its path."
        ) from None
