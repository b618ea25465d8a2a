"""Writes predictions: one table and, for a model that outputs images, a file for each."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from oarlock.console.prediction_columns import Columns, as_text, of_rows, of_samples, side_by_side
from oarlock.data.cells.pictures import mask_image, upright_size
from oarlock.data.dataset import rows_of
from oarlock.data.sources.folders import is_picture
from oarlock.errors import Error, RunError
from oarlock.graph.graph import Graph
from oarlock.kernels.interface import Array
from oarlock.ragged import Ragged
from oarlock.trainer.heads import Head
from oarlock.trainer.predict import Piece
from oarlock.writing import replacing

_INDEX = "predictions.csv"
_TABLES = (".csv", ".tsv", ".txt")
_log = logging.getLogger(__name__)


class Output:
    def __init__(
        self, graph: Graph, heads: Sequence[Head], path: Path | None, top_k: int | None
    ) -> None:
        self._graph, self._heads, self._top_k, self._count = graph, heads, top_k, 0
        self.path, self._folder = path, Path()
        if top_k and not any(
            head.kind == "classes" and not self._is_picture(head) for head in heads
        ):
            raise Error(
                "--top-k is for a model that gives each row one of several classes. Remove it."
            )
        if any(map(self._is_picture, heads)):
            if path is None or is_picture(path):
                raise Error(
                    "this model outputs images. Name a folder for them, as in -o predicted."
                )
            self._folder = path.with_suffix("") if path.suffix.lower() in _TABLES else path
            self.path = path if path != self._folder else path / _INDEX
            with _writing(self._folder, Error):
                self._folder.mkdir(parents=True, exist_ok=True)
            if not self.path.exists() and any(self._folder.glob("[0-9]" * 6 + "*.png")):
                raise Error(
                    f"{self._folder} has numbered images that would be overwritten. Name another."
                )
        elif path and path.suffix.lower() in (
            ".xlsx",
            ".parquet",
            ".json",
            ".jsonl",
            ".npy",
            ".npz",
            ".gz",
        ):
            raise Error(f"{path}: predictions are written as text. End the name in .csv or .tsv.")

    def _is_picture(self, head: Head) -> bool:
        return is_picture_head(self._graph, head)

    def write(self, pieces: Iterable[Piece]) -> None:
        with self._opened() as stream:
            separator = "\t" if self.path and self.path.suffix.lower() == ".tsv" else ","
            writer, titles = csv.writer(stream, delimiter=separator, lineterminator="\n"), None
            for piece in pieces:
                columns = self._columns(piece)
                if titles is None:
                    writer.writerow(map(as_text, titles := list(columns)))
                writer.writerows(zip(*map(_safe, columns.values()), strict=True))
                self._count += len(piece.outputs[0])
                if piece.is_last:
                    stream.flush()
            if titles is None:
                writer.writerow(["prediction"])
                _log.warning("the data has no rows.")
        if self.path:
            _log.info(
                "Wrote %s %s to %s.",
                f"{self._count:,}",
                "prediction" + "s" * (self._count != 1),
                self.path,
            )

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        if self.path is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", errors="replace")
            yield sys.stdout
            return
        is_device = self.path.exists() and not self.path.is_file()  # such as a pipe
        with contextlib.ExitStack() as stack:
            stack.enter_context(_writing(self.path, RunError))
            with _writing(self.path, Error):
                file = stack.enter_context(
                    self.path.open("wb") if is_device else replacing(self.path)
                )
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
            own = [
                (
                    head.name,
                    self._pictures(head, rows_of(output), piece)
                    if self._is_picture(head)
                    else of_samples(head, output, self._top_k),
                )
                for head, output in outputs
            ]
            return self._with_kept(piece.kept, side_by_side(own))

        def repeated(cells: Iterable[object]) -> list[str]:
            return [
                str(cell) for cell, count in zip(cells, steps, strict=False) for _ in range(count)
            ]

        kept = {"sentence" if is_by_token else "row": repeated(itertools.count(self._count + 1))}
        if is_by_token:
            kept["token"] = list(itertools.chain.from_iterable(piece.tokens or ()))
            kept |= {
                name: [token for cell in cells for token in cell.split(" ")]
                for name, cells in piece.kept.items()
            }
        else:
            kept["step"] = [str(step + 1) for count in steps for step in range(count)]
            kept = {name: repeated(cells) for name, cells in piece.kept.items()} | kept
        return self._with_kept(
            kept, side_by_side((h.name, of_rows(h, rows_of(o), self._top_k)) for h, o in outputs)
        )

    @staticmethod
    def _with_kept(kept: Columns, own: Columns) -> Columns:
        return {
            f"{name}_given" if name in own else name: cells for name, cells in kept.items()
        } | own

    def _pictures(self, head: Head, values: Array, piece: Piece) -> Columns:
        """They are named by their row, never by anything in the data."""
        names, place = [], self._heads.index(head)
        for row, value in enumerate(values):
            image = as_picture(head, value)
            if head.kind != "numbers" and piece.pictures:  # so that a mask lies on its image
                image = image.resize(
                    piece.pictures[row].read(upright_size)[::-1], Image.Resampling.NEAREST
                )
            file = self._folder / f"{self._count + row + 1:06}{f'-{place + 1}' * bool(place)}.png"
            image.save(file)
            names.append(file.relative_to(self.path.parent if self.path else "").as_posix())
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
        return mask_image(ids, list(head.meaning.classes) or [str(i) for i in range(ids.max() + 1)])
    levels = (
        (255 * (value > 0.5 if head.kind == "flags" else value.clip(0, 1))).round().astype(np.uint8)
    )
    return Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0))


def _safe(cells: list[str]) -> Iterable[str]:
    return (as_text(cell) if cell[:1] in "=+-@\t\r " else cell for cell in cells)


@contextlib.contextmanager
def _writing(path: Path, error_type: type[Error]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise error_type(f"cannot write to {path}: {error.strerror}.") from None
