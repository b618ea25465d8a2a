"""Transformers from Hugging Face, on the hub or in a folder, as ordinary layers.

`families` has a table for each model_type, and `heads` adds what the model was trained to predict.
No code of a model is ever run, and no pickle is read.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from oarlock.errors import DataError
from oarlock.graph.graph import Graph
from oarlock.interop import pytorch
from oarlock.interop.huggingface.families import Body, body_of, is_known
from oarlock.interop.huggingface.files import CONFIG_NAME, is_on_hub, open_files
from oarlock.interop.huggingface.heads import add_features, add_head
from oarlock.interop.huggingface.settings import Settings
from oarlock.interop.huggingface.tensors import Tensors
from oarlock.interop.huggingface.tokenizer import tokenizer_json
from oarlock.interop.imported import Imported, ImportOptions, LazyWeights
from oarlock.kernels.types import Array
from oarlock.proto.config import Config
from oarlock.proto.source import Source


def is_model(path: Path) -> bool:
    """Whether a path is hf:OWNER/NAME, or a folder with a config.json."""
    return is_on_hub(path) or os.path.isfile(path / CONFIG_NAME)


def read_body(path: Path) -> Body:
    """A model without its head, to put a new one on."""
    return body_of(open_files(path))


def read_tokenizer(path: Path) -> str:
    """The text of a model's tokenizer.json, without a download of its weights."""
    files = open_files(path)
    return tokenizer_json(files, str(Settings.read(files, CONFIG_NAME).get("model_type")))


def read(path: Path, options: ImportOptions | None = None) -> Imported:
    """A whole model, with its preprocessing and its head."""
    body = read_body(path)
    add_head(body)
    return Imported(Config(body.net.config, Source(body.files.name)), LazyWeights(body.net.weights))


def read_weights(path: Path, graph: Graph) -> Mapping[str, Array]:
    """The graph's parameters, where its layers are named as PyTorch's, or as those of a body.

    So a new head never gets the weights of the old one.
    """
    files = open_files(path)
    is_transformer = files.find(CONFIG_NAME) is not None and is_known(files)
    found = pytorch.for_graph(Tensors(files), graph)
    if not is_transformer or found.keys() == graph.parameters.keys():
        return found
    try:
        body = body_of(files)
    except DataError:
        if found:
            return found
        raise
    if body.modules:
        add_features(body)
    wanted = body.net.weights.keys() & graph.parameters.keys()
    return found | {name: body.net.weights[name]() for name in wanted}
