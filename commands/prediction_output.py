"""Writes predictions: an array, or a table and a file for each image that the model outputs."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from oarlock.commands import streams
from oarlock.commands.prediction_images import ImageFolder
from oarlock.commands.spreadsheets import TableWriter
from oarlock.data.file_kinds import is_image
from oarlock.errors import Error, RunError
from oarlock.kernels.types import Array
from oarlock.model.decoding import DecodedColumn, Piece
from oarlock.system import writing

_INDEX = "predictions.csv"
_TABLES = (".csv", ".tsv", ".txt")
_NOT_TEXT = (".xlsx", ".parquet", ".json", ".jsonl", ".npz", ".gz")
_log = logging.getLogger(__name__)


def write_array(path: Path, batches: Iterable[Array]) -> None:
    """Writes batches of rows as one .npy file. They wait on disk until their number is known."""
    count = 0
    last = np.zeros(0, np.float32)
    with writing.reporting(path, RunError), tempfile.TemporaryFile(dir=path.parent) as rows:
        for last in batches:
            rows.write(last.tobytes())
            count += len(last)
        rows.seek(0)
        header = {
            "descr": last.dtype.str,
            "fortran_order": False,
            "shape": (count, *last.shape[1:]),
        }
        with writing.replacing(path) as file:
            np.lib.format.write_array_header_1_0(file, header)
            shutil.copyfileobj(rows, file)
    _log.info("Wrote an array of the shape %s to %s.", [count, *last.shape[1:]], path)


class PredictionWriter:
    """Writes predictions to standard output, a file, or a folder of images with their table.

    Making one checks the place, and writes nothing. `sources` are the data, to keep images out of.
    """

    def __init__(self, path: Path | None, has_images: bool, sources: Sequence[Path]) -> None:
        self.path = path  # of the table
        self._count = 0  # of the samples so far
        self._images: ImageFolder | None = None
        if has_images:
            self._place_images(path, sources)
        elif path and path.suffix.lower() in _NOT_TEXT:
            raise Error(
                f"{path}: predictions are written as text, or as an array. End the name in .csv, "
                ".tsv or .npy."
            )
        if self.path and (self._images is None or os.path.lexists(self.path)):
            writing.claim_output(self.path)

    def _place_images(self, path: Path | None, sources: Sequence[Path]) -> None:
        if path is None or is_image(path):
            raise Error("this model outputs images. Name a folder for them, as in -o predicted.")
        if path.suffix.lower() in _TABLES:
            self._images = ImageFolder(path.with_suffix(""), sources)
            return
        self._images = ImageFolder(path, sources)
        self.path = path / _INDEX
        if os.path.lexists(self.path) and not self._images.earlier:  # then it is not our table
            raise Error(f"{self.path} would be overwritten. Name a new folder with -o.")

    def write(self, pieces: Iterable[Piece]) -> None:
        with self._images.filling() if self._images else contextlib.nullcontext():
            with self._opened() as stream:
                self._write_table(pieces, stream)
            if self._images:
                self._images.publish()
        if self.path:
            noun = "prediction" if self._count == 1 else "predictions"
            _log.info("Wrote %s %s to %s.", f"{self._count:,}", noun, self.path)

    def _write_table(self, pieces: Iterable[Piece], stream: IO[str]) -> None:
        is_tsv = self.path and self.path.suffix.lower() == ".tsv"
        table = TableWriter(stream, "\t" if is_tsv else ",")
        for piece in pieces:
            columns = [self._cells(column) for column in piece.columns.values()]
            if not self._count:
                table.write_titles(piece.columns)
            table.write_columns(columns)
            self._count += piece.samples
            if piece.is_last:
                stream.flush()
            streams.stop_if_lost(stream)
        if not self._count:
            table.write_titles(["prediction"])
            _log.warning("the data has no rows.")

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        if self.path is None:
            streams.use_utf8()
            yield sys.stdout
            return
        with contextlib.ExitStack() as stack:
            stack.enter_context(writing.reporting(self.path, RunError))
            with writing.reporting(self.path):
                file = stack.enter_context(writing.replacing(self.path))
            text = io.TextIOWrapper(file, "utf-8", "replace", newline="")
            stack.callback(text.detach)
            yield text

    def _cells(self, column: DecodedColumn) -> list[str]:
        """A column as text. Images are saved, and their cells name the files."""
        if column.image_head is None:
            return column.texts()
        assert self._images
        assert self.path
        ending = f"-{column.image_head + 1}.png" if column.image_head else ".png"
        files = [
            self._images.add(Image.fromarray(pixels), f"{row:06}{ending}")
            for row, pixels in enumerate(column.values, self._count + 1)
        ]
        return [file.relative_to(self.path.parent).as_posix() for file in files]
