"""What the readers of other systems' files give and take."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from oarlock.kernels.types import Array
from oarlock.proto.config import Config


class Imported(NamedTuple):
    config: Config
    weights: Mapping[str, Array] | None = None
    aliases: Mapping[str, str] = MappingProxyType({})  # other names by which layers are fetched


class ImportOptions(NamedTuple):
    """What a Caffe net may leave open."""

    parameters: Path | None = None
    shapes: Mapping[str, tuple[int, ...]] = MappingProxyType({})
    phase: str | None = None
