"""Weights that PyTorch saved as safetensors."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from oarlock.graph.graph import Graph
from oarlock.interop.safetensors_file import read_safetensors
from oarlock.kernels.types import Array

_NAMES = {"w0": "weight", "wbias": "bias", "w1": "running_mean", "w2": "running_var"}
_ALIKE = ("fc", "exconv", "exconvt", "batch_norm", "layer_norm", "embedding", "prelu")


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
            array = arrays.get(f"{node.name}.{theirs}") if ours in graph.parameters else None
            if array is not None:
                found[ours] = array.T if is_transposed else array
    return found | {name: arrays[name] for name in graph.parameters if name in arrays}
