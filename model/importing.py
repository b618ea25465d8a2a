"""Saves another system's model as a model file and a config."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from oarlock.errors import Error
from oarlock.graph.graph import Graph
from oarlock.interop.imported import ImportOptions
from oarlock.model.model_file import encode
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run, with_relative_paths
from oarlock.proto import yaml_format
from oarlock.system.files import MODEL_NAME
from oarlock.system.writing import reporting, write_atomically


class ImportResult(NamedTuple):
    """The network that was imported, and the files that were written."""

    graph: Graph
    config_file: Path
    model_file: Path | None  # None if there were no weights


def import_model(source: str, output: Path, options: ImportOptions) -> ImportResult:
    """Imports the network in `source`, with the weights in it or in `options.parameters`.

    `output` is a folder, or the name of either of the two files. Nothing is overwritten.
    """
    model_file, config_file = _places(output)
    if taken := next(filter(os.path.lexists, (model_file, config_file)), None):
        raise Error(f"{taken} would be overwritten. Remove it, or name another place with -o.")
    opened = open_any(source, import_options=options)
    weights = opened.all_weights(options.parameters)
    protect_run(opened.resolved, model_file)
    config = opened.resolved.config
    config.ClearField("weights")
    with reporting(output):
        model_file.parent.mkdir(parents=True, exist_ok=True)
        if weights is not None:
            arrays = {
                name: each.astype("float32", "C", copy=False) for name, each in weights.items()
            }
            write_atomically(model_file, *encode(config, arrays))
            config.weights = model_file.name
        text = yaml_format.dump(with_relative_paths(config, config_file))
        write_atomically(config_file, text.encode())
    return ImportResult(opened.resolved.graph, config_file, None if weights is None else model_file)


def _places(output: Path) -> tuple[Path, Path]:
    """Where the model file goes, and where the config does."""
    suffix = output.suffix.lower()
    if suffix == ".safetensors":
        return output.with_suffix(".safetensors"), output.with_suffix(".yaml")
    if suffix in (".yaml", ".yml"):
        return output.with_suffix(".safetensors"), output
    return output / MODEL_NAME, output / "config.yaml"
