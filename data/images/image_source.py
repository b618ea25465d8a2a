"""One image of a data set, and where it was named."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from oarlock.data.images.pixel_arrays import ImageError, Source, laid_on, opened
from oarlock.errors import DataError
from oarlock.system.resources import available_cores

_THREADS = min(available_cores(), 8)


class ImageSource(NamedTuple):
    """An image's path, bytes or array, with its place for messages."""

    source: Source
    place: str  # where it was named
    under: Source | None = None  # of a mask, the image that it lies on

    def read(self, how: Callable[[Image.Image], Any]) -> Any:
        try:
            with opened(self.source) as image:
                return how(image if self.under is None else laid_on(image, self.under))
        except ImageError as error:
            own = str(self.source) if isinstance(self.source, Path) else self.place
            where = own if own == self.place else f"{self.place}: {own}"
            raise DataError(f"{where}: {error}") from None

    def checksum(self, so_far: int) -> int:
        if isinstance(self.source, Path):
            return zlib.crc32(_sample_of(self.source), so_far)
        if isinstance(self.source, bytes):
            return zlib.crc32(self.source, so_far)
        return zlib.crc32(self.source.tobytes(), so_far)


def read_all(sources: Sequence[ImageSource], how: Callable[[Image.Image], Any]) -> list[Any]:
    """What `how` makes of each image. Threads help, as Pillow lets go of the interpreter lock."""
    size = max(1, -(-len(sources) // _THREADS))
    with ThreadPoolExecutor(_THREADS) as pool:
        shares = pool.map(
            lambda i: [each.read(how) for each in sources[i : i + size]],
            range(0, len(sources), size),
        )
        return [result for share in shares for result in share]


def _sample_of(path: Path) -> bytes:
    """A file's name, size and middle. A copy of the data would change its times."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(size // 2)
        return os.fsencode(f"{path.name} {size}") + file.read(1024)
    return b""
