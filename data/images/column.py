"""A column of image files, which are decoded when a batch first asks for them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
from PIL import Image

from oarlock.data import cache
from oarlock.data.dataset import Indexes, Lazy
from oarlock.data.images.image_source import ImageSource, read_all
from oarlock.system import memory_maps, read_files, writing
from oarlock.system.ranks import Ranks


def _files(sources: list[ImageSource]) -> list[Path]:
    return [each.source for each in sources if isinstance(each.source, Path)]


def _mapped(
    path: Path, dtype: Any, mode: Literal["r", "r+"], shape: tuple[int, ...]
) -> np.memmap[Any, Any]:
    return memory_maps.watched(np.memmap(path, dtype, mode, shape=shape), path)


class ImageColumn(Lazy):
    """A column of images, which `decode` turns into arrays of one shape when they are taken."""

    def __init__(
        self,
        sources: list[ImageSource],
        decode: Callable[[Image.Image], Any],
        shape: tuple[int, ...],
        dtype: Any,
    ) -> None:
        self.sources = sources
        self._decode = decode
        self._shape = shape
        self._dtype = np.dtype(dtype)
        self._decoded: npt.NDArray[Any] | None = None
        self._done: npt.NDArray[Any] = np.zeros(0, bool)
        self._when_whole: Callable[[], None] | None = None
        self._stamps: dict[Path, read_files.Stamp] = {}
        self._fingerprint: int | None = None
        read_files.note_inputs(_files(sources))

    def __len__(self) -> int:
        return len(self.sources)

    def remember(self, source: object, recipe: object, at_once: bool, ranks: Ranks) -> None:
        """Keeps each image once it is decoded, in memory or in the cache.

        A file that is no image is found straight away. Ranks divide that search among them.
        """
        ranks.meet()
        ranks.require_same(len(self), "the number of images")  # what follows depends on it
        files = _files(self.sources)
        self._stamps = dict(zip(files, read_files.first_stamps(files), strict=True))
        self._fingerprint = self.fingerprint()
        shape = (len(self), *self._shape)
        self._done = np.zeros(len(self), bool)
        if math.prod(shape) * self._dtype.itemsize <= cache.LARGEST_IN_MEMORY:
            self._decoded = np.empty(shape, self._dtype)
            at_once = True
        else:
            entry = cache.Entry(source, [recipe, self.fingerprint(), *cache.stamps(files)])
            self._map(entry, shape, ranks)
        for start in range(0, len(self), 512):
            waiting = start + np.flatnonzero(~self._done[start : start + 512])
            waiting = waiting[waiting % ranks.count == ranks.number]
            if at_once:
                self.take(waiting)
            else:
                read_all([self.sources[i] for i in waiting], lambda image: None)

    def _find(self, entry: cache.Entry, shape: tuple[int, ...]) -> None:
        with contextlib.suppress(OSError, ValueError):
            if found := entry.find():
                self._decoded = _mapped(found / "pixels.bin", self._dtype, "r", shape)
                self._done[...] = True

    def _map(self, entry: cache.Entry, shape: tuple[int, ...], ranks: Ranks) -> None:
        """Maps the cache's file. The ranks of a host fill one, and see each other's work."""
        self._find(entry, shape)
        ranks.meet()
        is_needed = self._decoded is None
        place = ranks.host, entry.key, is_needed
        leader = ranks.exchange(place).index(place)
        folder = None
        layouts = {"pixels.bin": (shape, self._dtype), "done.bin": (shape[:1], np.dtype(bool))}
        if is_needed and leader == ranks.number:
            entry.discard()
            folder = entry.start()
            for name, layout in layouts.items():
                with cache.writing(), writing.append_to(folder / name) as file:
                    cache.allocate(file, *layout)
        ranks.meet()
        if folder := ranks.exchange(folder)[leader]:
            with cache.writing():
                mapped, self._done = (
                    _mapped(folder / name, dtype, "r+", size)
                    for name, (size, dtype) in layouts.items()
                )

            def keep() -> None:
                mapped.flush()
                entry.keep(folder)

            self._decoded = mapped
            self._when_whole = keep
        ranks.meet()  # all have opened the files before the leader can remove them

    @property
    def is_slow(self) -> bool:
        return self._decoded is None or isinstance(self._decoded, np.memmap)

    def take(self, samples: Indexes) -> npt.NDArray[Any]:
        if self._decoded is None:
            return np.array(read_all([self.sources[i] for i in samples], self._decode), self._dtype)
        with memory_maps.unchanged(watches := memory_maps.watches_of([self._decoded, self._done])):
            new = samples[~self._done[samples]]
        decoded = self._decode_unchanged(new) if len(new) else None
        with memory_maps.unchanged(watches):
            if decoded is not None:
                self._decoded[new] = decoded
                self._done[new] = True
                if self._when_whole and self._done.all():
                    self._when_whole()
            return np.asarray(self._decoded[samples])

    def _decode_unchanged(self, samples: Indexes) -> list[Any]:
        """Decodes images, which must be the ones that were there when the run began."""
        sources = [self.sources[i] for i in samples]
        files = _files(sources)
        try:
            return read_all(sources, self._decode)
        finally:
            read_files.require_unchanged(files, (self._stamps[file] for file in files))

    def fingerprint(self) -> int:
        if self._fingerprint is not None:
            return self._fingerprint
        checksum = 0
        for image in self.sources:
            checksum = image.checksum(checksum)
        return checksum
