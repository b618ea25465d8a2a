"""`oarlock import`: another system's model as a model file and a config."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from oarlock.commands import text
from oarlock.errors import Error
from oarlock.interop.imported import ImportOptions
from oarlock.model.model_file import encode
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run, with_relative_paths
from oarlock.proto import yaml_format
from oarlock.system.files import MODEL_NAME
from oarlock.system.writing import write_atomically


def _places(output: Path) -> tuple[Path, Path]:
    """Of the model and of the config."""
    if output.suffix.lower() in (".safetensors", ".yaml", ".yml"):
        is_model = output.suffix.lower() == ".safetensors"
        return output.with_suffix(".safetensors"), output.with_suffix(
            ".yaml"
        ) if is_model else output
    return output / MODEL_NAME, output / "config.yaml"


def import_model(
    source: str,
    parameters: Path | None,
    output: Path,
    shapes: Mapping[str, tuple[int, ...]],
    phase: str | None,
) -> None:
    model, config = _places(output)
    if taken := next(filter(os.path.lexists, (model, config)), None):
        raise Error(f"{taken} would be overwritten. Remove it, or name another place with -o.")
    opened = open_any(source, import_options=ImportOptions(parameters, shapes, phase))
    resolved, weights = opened.resolved, opened.all_weights(parameters)
    protect_run(resolved, model)
    resolved.config.ClearField("weights")
    try:
        model.parent.mkdir(parents=True, exist_ok=True)
        if weights is not None:
            arrays = {name: each.astype("float32", "C") for name, each in weights.items()}
            write_atomically(model, encode(resolved.config, arrays))
            resolved.config.weights = model.name
        write_atomically(
            config, yaml_format.dump(with_relative_paths(resolved.config, config)).encode()
        )
    except OSError as error:
        raise Error(f"cannot write to {output}: {error.strerror}.") from None
    print(text.layer_table(resolved.graph))
    if weights is None:
        print(f"Wrote {config}. It has no weights; to import some, name them after the network.")
    else:
        print(f"Wrote {model}, and {config}, which starts from its weights.")
