"""Writes predictions: one table and, for a model that outputs images, a file for each."""

from __future__ import annotations

import contextlib
import io
import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from oarlock.commands import streams
from oarlock.commands.prediction_columns import (
    Columns,
    kept_apart,
    of_rows,
    of_samples,
    side_by_side,
)
from oarlock.commands.prediction_images import ImageFolder
from oarlock.commands.spreadsheets import TableWriter
from oarlock.data.dataset import Column, rows_of
from oarlock.data.images.decoding import mask_image, upright_size
from oarlock.data.sources.folders import is_picture
from oarlock.errors import Error, RunError
from oarlock.graph.graph import Graph
from oarlock.kernels.types import Array
from oarlock.model.heads import Head
from oarlock.model.predictor import Piece
from oarlock.system import writing
from oarlock.values.ragged import Ragged

_INDEX = "predictions.csv"
_TABLES = (".csv", ".tsv", ".txt")
_NOT_TEXT = (".xlsx", ".parquet", ".json", ".jsonl", ".npy", ".npz", ".gz")
_log = logging.getLogger(__name__)


class Output:
    """Where the predictions go. Making one checks the place, and writes nothing."""

    def __init__(
        self,
        graph: Graph,
        heads: Sequence[Head],
        path: Path | None,
        top_k: int | None,
        sources: Sequence[Path],
    ) -> None:
        self._graph, self._heads, self._top_k = graph, heads, top_k
        self._count = 0
        self.path = path  # of the table
        self._images: ImageFolder | None = None
        if top_k and not any(
            head.kind == "classes" and not self._is_picture(head) for head in heads
        ):
            raise Error(
                "--top-k is for a model that gives each row one of several classes. Remove it."
            )
        if any(map(self._is_picture, heads)):
            self._place_images(path, sources)
        elif path and path.suffix.lower() in _NOT_TEXT:
            raise Error(f"{path}: predictions are written as text. End the name in .csv or .tsv.")
        if self.path and (self._images is None or os.path.lexists(self.path)):
            writing.claim_output(self.path)

    def _place_images(self, path: Path | None, sources: Sequence[Path]) -> None:
        if path is None or is_picture(path):
            raise Error("this model outputs images. Name a folder for them, as in -o predicted.")
        if path.suffix.lower() in _TABLES:
            self._images = ImageFolder(path.with_suffix(""), sources)
            return
        self._images = ImageFolder(path, sources)
        self.path = path / _INDEX
        if os.path.lexists(self.path) and not self._images.earlier:  # then it is not our table
            raise Error(f"{self.path} would be overwritten. Name a new folder with -o.")

    def _is_picture(self, head: Head) -> bool:
        return is_picture_head(self._graph, head)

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
            columns = self._columns(piece)
            if not self._count:
                table.write_titles(columns)
            table.write_columns(columns.values())
            self._count += len(piece.outputs[0])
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

    def _columns(self, piece: Piece) -> Columns:
        outputs = list(zip(self._heads, piece.outputs, strict=True))
        steps = piece.outputs[0].lengths.tolist() if isinstance(piece.outputs[0], Ragged) else None
        is_by_token = piece.tokens is not None and all(
            isinstance(each, Ragged) and each.lengths.tolist() == list(map(len, piece.tokens))
            for each in piece.outputs
        )
        if steps is None or not (is_by_token or self._heads[0].kind == "layer"):
            own = side_by_side(
                (head, self._of_samples(head, each, piece)) for head, each in outputs
            )
            return kept_apart(piece.kept, own) | own

        def repeated(cells: Iterable[object]) -> list[str]:
            return [
                str(cell) for cell, count in zip(cells, steps, strict=False) for _ in range(count)
            ]

        own = side_by_side((h, of_rows(h, rows_of(o), self._top_k)) for h, o in outputs)
        numbers = repeated(itertools.count(self._count + 1))
        if is_by_token:
            places = {"sentence": numbers, "token": list(itertools.chain(*piece.tokens or ()))}
            kept = {
                name: [token for cell in cells for token in cell.split(" ")]
                for name, cells in piece.kept.items()
            }
            return places | kept_apart(kept, places | own) | own
        places = {"row": numbers, "step": [str(i + 1) for count in steps for i in range(count)]}
        kept = {name: repeated(cells) for name, cells in piece.kept.items()}
        return kept_apart(kept, places | own) | places | own

    def _of_samples(self, head: Head, output: Column, piece: Piece) -> Columns:
        if not (self._images and self.path and self._is_picture(head)):
            return of_samples(head, output, self._top_k)
        place = self._heads.index(head)
        ending = f"-{place + 1}.png" if place else ".png"
        names = []
        for row, value in enumerate(rows_of(output)):
            image = as_picture(head, value)
            if head.kind != "numbers" and piece.pictures:  # so that a mask lies on its image
                image = image.resize(
                    piece.pictures[row].read(upright_size)[::-1], Image.Resampling.NEAREST
                )
            file = self._images.add(image, f"{self._count + row + 1:06}{ending}")
            names.append(file.relative_to(self.path.parent).as_posix())
        return {"prediction": names}


def is_picture_head(graph: Graph, head: Head) -> bool:
    spec = graph.values[head.value]
    has_channels = head.kind == "classes" or spec.shape[0] in (1, 3, 4)
    is_image = spec.is_image and spec.size > spec.shape[0] and has_channels
    return (
        head.kind != "layer" and head.value not in graph.sequences and (is_image or bool(spec.grid))
    )


def as_picture(head: Head, value: Array) -> Image.Image:
    if head.kind in ("classes", "ids"):
        ids = value.argmax(0) if head.kind == "classes" else value
        return mask_image(
            ids, list(head.target_info.classes) or [str(i) for i in range(ids.max() + 1)]
        )
    levels = (
        (255 * (value > 0.5 if head.kind == "flags" else value.clip(0, 1))).round().astype(np.uint8)
    )
    return Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0))
