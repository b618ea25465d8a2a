"""A column of image files, which are decoded when a batch first asks for them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from oarlock.data import cache
from oarlock.data.dataset import Indexes, Lazy
from oarlock.data.picture import Picture, read_all
from oarlock.ranks import Ranks


class Pictures(Lazy):
    def __init__(
        self,
        pictures: list[Picture],
        decode: Callable[[Image.Image], Any],
        shape: tuple[int, ...],
        dtype: Any,
    ) -> None:
        self.pictures, self._decode, self._shape, self._dtype = (
            pictures,
            decode,
            shape,
            np.dtype(dtype),
        )
        self._decoded: npt.NDArray[Any] | None = None
        self._done: npt.NDArray[Any] = np.zeros(0, bool)
        self._when_whole: Callable[[], None] | None = None

    def __len__(self) -> int:
        return len(self.pictures)

    def _files(self) -> list[Path]:
        return [each.source for each in self.pictures if isinstance(each.source, Path)]

    def remember(self, source: object, recipe: object, at_once: bool, ranks: Ranks) -> None:
        """From now on each is decoded only once. A file that is no image is found straight away.

        Ranks divide that search among them.
        """
        ranks.meet()
        ranks.require_same(len(self), "the number of images")  # what follows depends on it
        shape, self._done = (len(self), *self._shape), np.zeros(len(self), bool)
        if math.prod(shape) * self._dtype.itemsize <= cache.LARGEST_IN_MEMORY:
            self._decoded, at_once = np.empty(shape, self._dtype), True
        else:
            entry = cache.Entry(source, [recipe, self.fingerprint(), *cache.stamps(self._files())])
            self._map(entry, shape, ranks)
        for start in range(0, len(self), 512):
            waiting = start + np.flatnonzero(~self._done[start : start + 512])
            waiting = waiting[waiting % ranks.count == ranks.number]
            if at_once:
                self.take(waiting)
            else:
                read_all([self.pictures[i] for i in waiting], lambda image: None)

    def _find(self, entry: cache.Entry, shape: tuple[int, ...]) -> None:
        with contextlib.suppress(OSError, ValueError):
            if found := entry.find():
                self._decoded = np.memmap(found / "pictures.bin", self._dtype, "r", shape=shape)
                self._done[...] = True

    def _map(self, entry: cache.Entry, shape: tuple[int, ...], ranks: Ranks) -> None:
        """The ranks of a host fill one file, and see what the others have done."""
        self._find(entry, shape)
        ranks.meet()
        is_needed = self._decoded is None
        place = ranks.host, str(entry.place), is_needed
        leader, folder = ranks.exchange(place).index(place), None
        layouts = {"pictures.bin": (shape, self._dtype), "done.bin": (shape[:1], np.dtype(bool))}
        if is_needed and leader == ranks.number:
            entry.discard()
            folder = entry.start()
            for name, layout in layouts.items():
                with cache.writing(), (folder / name).open("w+b") as file:
                    cache.allocate(file, *layout)
        ranks.meet()
        if folder := ranks.exchange(folder)[leader]:
            with cache.writing():
                mapped, self._done = (
                    np.memmap(folder / name, dtype, "r+", shape=size)
                    for name, (size, dtype) in layouts.items()
                )

            def keep() -> None:
                mapped.flush()
                entry.keep(folder)

            self._decoded, self._when_whole = mapped, keep
        ranks.meet()  # all have opened the files before the folder gets its name

    @property
    def is_slow(self) -> bool:
        return self._decoded is None or isinstance(self._decoded, np.memmap)

    def take(self, samples: Indexes) -> npt.NDArray[Any]:
        if self._decoded is None:
            return np.array(
                read_all([self.pictures[i] for i in samples], self._decode), self._dtype
            )
        if len(new := samples[~self._done[samples]]):
            self._decoded[new] = read_all([self.pictures[i] for i in new], self._decode)
            self._done[new] = True
            if self._when_whole and self._done.all():
                self._when_whole()
        return np.asarray(self._decoded[samples])

    def fingerprint(self) -> int:
        checksum = 0
        for picture in self.pictures:
            checksum = picture.checksum(checksum)
        return checksum
