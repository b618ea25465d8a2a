"""Config files in any of the three formats."""

from __future__ import annotations

import os
import re
from pathlib import Path

from google.protobuf.message import DecodeError, Message

from oarlock.errors import ConfigError
from oarlock.proto import text_format, yaml_format
from oarlock.proto.model_config_pb2 import ModelConfig
from oarlock.proto.schema import is_repeated
from oarlock.proto.source import Source
from oarlock.proto.trainer_config_pb2 import TrainerConfig
from oarlock.system.files import read_bytes
from oarlock.system.text_encoding import encoding_of, require_text
from oarlock.system.writing import reporting, write_atomically

_YAML = (".yaml", ".yml")
_TEXT = (".protostr", ".pbtxt", ".prototxt", ".textproto", ".txtpb")
_BINARY = (".bin", ".pb", ".binpb")
_MODEL_START = b"\x0a\x02nn"  # field 1, the type
_TRAINER_STARTS = (b"\xc2\x3e", b"\xca\x3e", b"\xd2\x3e", b"\xda\x3e", b"\xe2\x3e")  # 1000 to 1004
_MODEL_STARTS = (_MODEL_START, b"\x0a\x0crecurrent_nn")
_BINARY_STARTS = (*_MODEL_STARTS, *_TRAINER_STARTS)
_DATA_STARTS = (b"PK\3\4", b"\x1f\x8b", b"\0\0\x08")  # NPZ, gzip and IDX
# Protobuf text opens its first message without a colon, which YAML cannot.
_TEXT_START = re.compile(r"""(?:\s|#.*\n|\w+\s*:\s*["'][^"'\n]*["'])*\w+\s*[{<]""")
_SCRIPT = re.compile(rb"^(from|import) paddle\b", re.MULTILINE)
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")
_LARGEST = 16 << 20


def read_message(path: str | os.PathLike[str]) -> TrainerConfig | ModelConfig:
    """Reads a config file in any of the three formats, exactly as it is written.

    Parameters
    ----------
    path : str or path
        A file of YAML, protobuf text or protobuf binary.

    Returns
    -------
    TrainerConfig or ModelConfig
        Whichever the file holds. Blocks are not expanded, and no default is filled in.

    Examples
    --------
    >>> from oarlock.proto import read_message
    >>> with open("net.yaml", "w") as file:
    ...     print("layers: [{name: x, type: data, size: 4}]", file=file)
    >>> read_message("net.yaml").layers[0].size
    4
    """
    return read_with_source(Path(path))[0]


def write_message(message: TrainerConfig | ModelConfig, path: str | os.PathLike[str]) -> None:
    """Writes a config as YAML, protobuf text or protobuf binary.

    Parameters
    ----------
    message : TrainerConfig or ModelConfig
        What to write.
    path : str or path
        The file. Its ending chooses the format: .yaml, .pbtxt or .bin.

    Examples
    --------
    >>> from oarlock.proto import TrainerConfig, read_message, write_message
    >>> config = TrainerConfig()
    >>> config.training.batch_size = 32
    >>> write_message(config, "net.pbtxt")
    >>> read_message("net.pbtxt") == config
    True
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in _BINARY:
        content = message.SerializeToString(deterministic=True)
        if isinstance(message, ModelConfig) and not message.HasField("type"):
            content = _MODEL_START + content
    elif suffix in _YAML + _TEXT:
        content = (yaml_format if suffix in _YAML else text_format).dump(message).encode()
    else:
        raise ConfigError(f"{path}: end the name in .yaml, .pbtxt or .bin, to choose a format.")
    with reporting(path, ConfigError):
        write_atomically(path, content)


def read_config_bytes(path: Path) -> bytes:
    if len(content := read_bytes(path, ConfigError, _LARGEST + 1)) > _LARGEST:
        raise ConfigError(f"{path}: not a config: it is larger than {_LARGEST >> 20} MB.")
    if content.startswith(_DATA_STARTS):
        raise ConfigError(f"{path}: this looks like data. Name the config or the model first.")
    return content


def is_binary_config(path: Path, start: bytes) -> bool:
    """Whether a file is protobuf binary, by its first bytes or its name."""
    return start.startswith(_BINARY_STARTS) or (
        path.suffix.lower() in _BINARY and bool(_NOT_TEXT.search(start))
    )


def read_with_source(path: Path) -> tuple[TrainerConfig | ModelConfig, Source]:
    source = Source(str(path))
    suffix = path.suffix.lower()
    content = read_config_bytes(path)
    if suffix == ".py" or _SCRIPT.search(content):
        raise ConfigError(
            f"{path}: a config is never run as code. If it is PaddlePaddle's, have that write it "
            f"out: python -m paddle.utils.dump_config {path.name} '' --whole > trainer.protostr"
        )
    if content.startswith(_BINARY_STARTS):
        return _parse_binary(content, source), source
    if suffix in _BINARY and _NOT_TEXT.search(content):
        raise ConfigError(f'{path}: not a binary config: a ModelConfig starts with its type, "nn".')
    text = decoded(content, str(path))
    is_text = suffix in _TEXT or _TEXT_START.match(text) is not None
    return (text_format if is_text else yaml_format).parse(text, source), source


def decoded(content: bytes, name: str = "the config") -> str:
    """The text of a config file, with line feeds for its line ends."""
    encoding = encoding_of(content)
    require_text(content, encoding, name, ConfigError)
    if not encoding:
        raise ConfigError(f"{name}: not a config in UTF-8, UTF-16 or Latin-1. Save it as UTF-8.")
    text = content.decode(encoding).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_binary(content: bytes, source: Source) -> TrainerConfig | ModelConfig:
    message = ModelConfig() if content.startswith(_MODEL_STARTS) else TrainerConfig()
    parse_foreign_binary(content, message, source)
    require_known_fields(message, source)
    return message


def parse_foreign_binary(content: bytes, message: Message, source: Source) -> None:
    """Parses protobuf binary into `message`. It may have fields that the schema lacks."""
    damaged = ConfigError(f"{source.name}: this binary config is damaged or cut short.")
    try:
        message.ParseFromString(content)
    except DecodeError:
        raise damaged from None
    if _has_invalid_text(message):
        raise damaged


def require_known_fields(message: Message, source: Source) -> None:
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise ConfigError(
            f"{source.name}: it has fields that this version does not know. "
            "Upgrade Oarlock, or convert it to text to see which."
        )


def _has_invalid_text(message: Message) -> bool:
    # protobuf hands back bytes for a string that is not UTF-8.
    return any(
        _has_invalid_text(item) if field.message_type else isinstance(item, bytes)
        for field, value in message.ListFields()
        for item in (value if is_repeated(field) else [value])
    )
