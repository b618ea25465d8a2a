"""Tells other systems' models from our own configs, by their content."""

from __future__ import annotations

import re
from pathlib import Path

from oarlock.errors import ConfigError
from oarlock.interop.imported import Imported, ImportOptions
from oarlock.proto.formats import decoded, is_binary_config, read_config_bytes
from oarlock.system.files import read_bytes

_PADDLE_BINARY = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\n\x02nn")  # a field with a ModelConfig
_PADDLE_TEXT = re.compile(r"\s*(model_config|opt_config|(test_)?data_config)\s*:?\s*[{<]")
_SOLVER = re.compile(r"\b(base_lr|lr_policy|train_net|net_param)\s*[:{]|^\s*net\s*:", re.MULTILINE)
_NET = re.compile(r"\b(bottom|top)\s*:\s*\[?[\"']|\binput_(dim|shape)\s*[:{]")


def is_merged_model(start: bytes) -> bool:
    return bool(_PADDLE_BINARY.match(start, 8))


def open_foreign(path: Path, known: ImportOptions) -> Imported | None:
    """The readers are imported only when they are needed."""
    if path.suffix.lower() in (".yaml", ".yml", ".py"):
        return None
    start = read_bytes(path, ConfigError, limit=262)
    if _PADDLE_BINARY.match(start) or is_merged_model(start):
        from oarlock.interop.paddle import files

        return files.read_binary(path) if _PADDLE_BINARY.match(start) else files.read_merged(path)
    if path.suffix.lower() == ".caffemodel":
        raise ConfigError(
            f"{path}: it holds the weights, and the network is in a .prototxt. Give both: oarlock "
            f"import deploy.prototxt {path.name} -o FOLDER"
        )
    if start[257:] == b"ustar":
        raise ConfigError(
            f"{path}: a tar holds only the parameters, and the network is in a ModelConfig. Give "
            f"both: oarlock import model.protostr {path.name} -o FOLDER"
        )
    if is_binary_config(path, start):
        return None
    text = decoded(read_config_bytes(path), str(path))
    bare = re.sub(r"(?m)^\s*#.*", "", text)
    if _PADDLE_TEXT.match(bare):
        from oarlock.interop.paddle import files

        return files.read_text(path, text)
    if (is_solver := _SOLVER.search(bare)) or _NET.search(bare):
        from oarlock.interop.caffe import files as caffe

        return (caffe.read_solver if is_solver else caffe.read_net)(path, text, known)
    return None
