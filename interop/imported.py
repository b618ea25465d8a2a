"""What the importers take and give."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from oarlock.kernels.types import Array
from oarlock.proto.config import Config


class Imported(NamedTuple):
    """Another system's model, in our own terms."""

    config: Config
    weights: Mapping[str, Array] | None = None  # None if the file holds only the network
    aliases: Mapping[str, str] = MappingProxyType({})  # other names by which layers are fetched
    assets: Mapping[str, bytes] = MappingProxyType({})  # other files that it needs, by name


class ImportOptions(NamedTuple):
    """The user's answers to what a Caffe net may leave open."""

    parameters: Path | None = None  # its caffemodel, which may show the shape of the input
    shapes: Mapping[str, tuple[int, ...]] = MappingProxyType({})  # of the inputs, by blob
    phase: str | None = None  # "train" or "test"
