"""The folder of the images or masks that `predict` writes, which holds no other image."""

from __future__ import annotations

import contextlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image, PngImagePlugin

from oarlock.data.file_kinds import is_image
from oarlock.errors import Error, RunError
from oarlock.model.outputs import is_within
from oarlock.system import read_files, writing

_NAME = re.compile(r"\d{6,}(-\d+)?\.png")
_MARK_KEY = "Software"  # a keyword of PNG's own


def _mark(image: Image.Image) -> str:
    """The text that marks an image as ours. It has a checksum: a corrected mask is the user's."""
    return f"Oarlock {zlib.crc32(image.tobytes()):08x}"


def _is_prediction(file: Path) -> bool:
    if not _NAME.fullmatch(file.name) or file.is_symlink():
        return False
    try:
        with Image.open(file, formats=["PNG"]) as image:
            return _MARK_KEY in image.info and image.info[_MARK_KEY] == _mark(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


class ImageFolder:
    """The folder that predicted images go to.

    They are named by their row, and replace an earlier prediction's once all are made.
    """

    def __init__(self, path: Path, sources: Sequence[Path]) -> None:
        """`sources` are the files and folders of data, which it must keep out of."""
        self.path = path
        fix = "Name a new folder with -o."
        for source in sources:
            if is_within(path, source):
                raise Error(f"images written to {path} would land in the data, {source}. {fix}")
        with writing.reporting(path):
            listed = sorted(path.iterdir()) if os.path.lexists(path) else []
        self.earlier = [each for each in listed if is_image(each) and each.name[0] != "."]
        for file in self.earlier:
            if not _is_prediction(file):
                raise Error(f"{path} holds images that are not predictions, such as {file}. {fix}")
            read_files.note_output(file)

    @contextlib.contextmanager
    def filling(self) -> Iterator[None]:
        """Surrounds the calls of `add` and `publish`, and clears up if they fail."""
        with contextlib.ExitStack() as stack:
            with writing.reporting(self.path):
                writing.make_folder(self.path, stack)
                self._unfinished = writing.new_own_folder(self.path, "unfinished", prefix=".")
            stack.callback(writing.remove_own_folder, self._unfinished)
            yield

    def add(self, image: Image.Image, name: str) -> Path:
        """Saves an image out of sight, and returns where `publish` will put it."""
        texts = PngImagePlugin.PngInfo()
        texts.add_text(_MARK_KEY, _mark(image))
        with (
            writing.reporting(self.path / name, RunError),
            writing.append_to(self._unfinished / name, is_private=False) as file,
        ):
            image.save(file, "PNG", pnginfo=texts)
        return self.path / name

    def publish(self) -> None:
        """Moves the new images in, and removes the rest of an earlier prediction's."""
        with writing.reporting(self.path, RunError):
            names = {file.name for file in self._unfinished.iterdir()}
            for name in names:
                writing.move_out(self._unfinished / name, self.path / name, _is_prediction)
            stale = (file for file in self.earlier if file.name not in names)
            writing.remove_marked(stale, _is_prediction)
