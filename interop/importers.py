"""The table of the formats of models and weights that Oarlock reads from other systems.

To add a format, write its reader, and add a row to IMPORTERS.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from oarlock.errors import ConfigError, DataError
from oarlock.graph.graph import Graph
from oarlock.interop import huggingface, pytorch
from oarlock.interop.caffe import blobs as caffe_blobs
from oarlock.interop.caffe import files as caffe
from oarlock.interop.imported import Imported, ImportOptions
from oarlock.interop.paddle import files as paddle
from oarlock.interop.paddle import parameters as paddle_parameters
from oarlock.interop.safetensors_file import is_safetensors
from oarlock.kernels.types import Array
from oarlock.proto.formats import decoded, is_binary_config, read_config_bytes
from oarlock.system.files import read_bytes
from oarlock.system.npz import ZIP_START, read_npz
from oarlock.system.shells import quoted

_PADDLE_BINARY = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\n\x02nn")  # a field with a ModelConfig
_PADDLE_TEXT = re.compile(r"\A\s*(model_config|opt_config|(test_)?data_config)\s*:?\s*[{<]")
_CAFFE_SOLVER = re.compile(r"(?m)\b(base_lr|lr_policy|train_net|net_param)\s*[:{]|^\s*net\s*:")
_CAFFE_NET = re.compile(r"\b(bottom|top)\s*:\s*\[?[\"']|\binput_(dim|shape)\s*[:{]")
_CAFFEMODEL_STARTS = (b"\n", b"\x12", b"\xa2")  # the fields that may come first


class Importer(NamedTuple):
    """One format: how to know it, and how to read whichever of the two parts it holds."""

    matches: Callable[[Path], bool]
    # The network, with any weights that the same file has.
    read: Callable[[Path, ImportOptions], Imported] | None = None
    # The weights alone, under the names that a graph has for them, in whatever shape.
    read_weights: Callable[[Path, Graph], Mapping[str, Array]] | None = None


def _start(path: Path) -> bytes:
    """Enough of a file to show its format. A tar's mark ends at byte 262."""
    return read_bytes(path, DataError, limit=262)


def _is_npz(path: Path) -> bool:
    return _start(path).startswith(ZIP_START)


def _read_npz(path: Path, graph: Graph) -> dict[str, Array]:
    return read_npz(path, graph.parameters).loaded


def _is_plain_tar(path: Path) -> bool:
    return _start(path)[257:] == b"ustar"


def _is_tar(path: Path) -> bool:
    return _is_plain_tar(path) or ".tar" in path.suffixes


def _is_paddle_binary(path: Path) -> bool:
    return bool(_PADDLE_BINARY.match(_start(path)))


def _is_paddle_merged(path: Path) -> bool:
    return bool(_PADDLE_BINARY.match(_start(path), 8))  # after the length of the config


def _is_caffemodel(path: Path) -> bool:
    return path.suffix == ".caffemodel" or _start(path).startswith(_CAFFEMODEL_STARTS)


def _text_with(pattern: re.Pattern[str]) -> Callable[[Path], bool]:
    """A test for a text file that has the pattern outside its comments."""

    def matches(path: Path) -> bool:
        if is_binary_config(path, _start(path)):
            return False
        text = decoded(read_config_bytes(path), str(path))
        return bool(pattern.search(re.sub(r"(?m)^\s*#.*", "", text)))

    return matches


# The first that matches is taken. Folders come first, as the other tests read a file.
IMPORTERS: dict[str, Importer] = {
    "Hugging Face": Importer(huggingface.is_model, huggingface.read, huggingface.read_weights),
    "PaddlePaddle folder": Importer(os.path.isdir, read_weights=paddle_parameters.read_folder),
    "safetensors": Importer(is_safetensors, read_weights=pytorch.read_weights),
    "npz": Importer(_is_npz, read_weights=_read_npz),
    "PaddlePaddle tar": Importer(_is_tar, read_weights=paddle_parameters.read_tar),
    "PaddlePaddle binary config": Importer(_is_paddle_binary, paddle.read_binary),
    "PaddlePaddle merged model": Importer(
        _is_paddle_merged, paddle.read_merged, paddle.read_merged_weights
    ),
    "caffemodel": Importer(_is_caffemodel, read_weights=caffe_blobs.read_weights),
    "PaddlePaddle text config": Importer(_text_with(_PADDLE_TEXT), paddle.read_text),
    "Caffe solver": Importer(_text_with(_CAFFE_SOLVER), caffe.read_solver),
    "Caffe net": Importer(_text_with(_CAFFE_NET), caffe.read_net),
}


def import_network(path: Path, options: ImportOptions) -> Imported | None:
    """The network in another system's file; None if the file is for our own config reader."""
    if path.suffix.lower() in (".yaml", ".yml", ".py"):
        return None
    _refuse_weights_alone(path)
    for importer in IMPORTERS.values():
        if importer.read and importer.matches(path):
            return importer.read(path, options)
    return None


def import_weights(path: Path, graph: Graph) -> Mapping[str, Array]:
    """Those of the graph's parameters that a file or folder has, in whatever shape it has them."""
    for importer in IMPORTERS.values():
        if importer.read_weights and importer.matches(path):
            return importer.read_weights(path, graph)
    raise DataError(
        f"{path}: not a file of parameters. Give an .npz, .safetensors or .caffemodel file, a run "
        "folder, or a PaddlePaddle folder, tar or merged model."
    )


def _refuse_weights_alone(path: Path) -> None:
    if path.suffix.lower() == ".caffemodel":
        raise ConfigError(
            f"{path}: it holds the weights, and the network is in a .prototxt. Give both: oarlock "
            f"import deploy.prototxt {path.name} -o FOLDER"
        )
    if _is_plain_tar(path):
        raise ConfigError(
            f"{path}: a tar holds only the parameters, and the network is in a ModelConfig. Give "
            f"both: oarlock import model.protostr {quoted(path.name)} -o FOLDER"
        )
