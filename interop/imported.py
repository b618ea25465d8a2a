"""What the importers take and give."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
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


class LazyWeights(Mapping[str, Array]):
    """Weights that are read one at a time, so that a large model is never held twice."""

    def __init__(self, readers: Mapping[str, Callable[[], Array]]) -> None:
        self._readers = readers

    def __getitem__(self, name: str) -> Array:
        return self._readers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)  # another rank may not have the files


class ImportOptions(NamedTuple):
    """The user's answers to what a Caffe net may leave open."""

    parameters: Path | None = None  # its caffemodel, which may show the shape of the input
    shapes: Mapping[str, tuple[int, ...]] = MappingProxyType({})  # of the inputs, by blob
    phase: str | None = None  # "train" or "test"
    last_layers: tuple[str, ...] = ()  # if any, only what these need is kept
