"""Reads the data that a model is to predict, and encodes it as its training data was."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.data.array_files import is_arrays, read_dataset
from oarlock.data.cells import as_text
from oarlock.data.dataset import Dataset
from oarlock.data.encoders.subwords import Subwords
from oarlock.data.encoders.text import Tokens
from oarlock.data.images.column import ImageColumn
from oarlock.data.images.image_source import ImageSource
from oarlock.data.pipeline import Pipeline
from oarlock.data.read_options import ReadOptions
from oarlock.data.running_text import text_ids
from oarlock.data.sentences import Sentence
from oarlock.data.sources import STANDARD_INPUT, open_table
from oarlock.data.table import CHUNK_ROWS, Chunk, Table, TableSource
from oarlock.errors import DataError, listed
from oarlock.model.data_checks import require_fed
from oarlock.model.preprocessing import open_pipeline
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto.config import Config
from oarlock.values.feed import checked
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Spec


class EncodedChunk(NamedTuple):
    """Some samples, ready to feed, with the rows that they were made from."""

    dataset: Dataset
    source: str  # the name of the file or the table
    chunk: Chunk | None = None  # a file of arrays has none
    tokens: Sequence[Sequence[str]] | None = None  # where a file has a token on each line
    sentences: Sequence[Sentence] | None = None  # where a tagger has them as texts

    def place(self, sample: int) -> str:
        """Where a sample is in the user's data."""
        return self.chunk.place(sample) if self.chunk else f"{self.source}, row {sample}"

    def images(self) -> Sequence[ImageSource]:
        """The input images, if they are files."""
        columns = self.dataset.columns.values()
        return next((each.sources for each in columns if isinstance(each, ImageColumn)), [])

    def texts(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The cells of some columns, by title. For a folder, the files' names come first."""
        if self.chunk is None:
            if names:
                raise DataError(f"{self.source}: arrays have no columns to keep. Remove --keep.")
            return {}
        table = self.chunk.table
        if table.kind in ("folder", "masks"):
            names = ["file", *names]
        return {table.names[table.position(name)]: self.chunk.texts(name) for name in names}


class UnlabelledReader:
    """Reads what tables and files feed to the data layers `layers`."""

    def __init__(self, resolved: ResolvedConfig, layers: Mapping[str, Spec]) -> None:
        self._resolved = resolved
        self._layers = layers
        # Opening one takes longer than predicting a row, and for a vocabulary far longer.
        self._kept: tuple[Pipeline, ReadOptions] | None = None

    def chunks(
        self, data: TableSource, read_options: Mapping[str, Any]
    ) -> Generator[EncodedChunk, None, None]:
        """The encoded data, a chunk at a time."""
        if not self._layers:
            raise DataError("that depends on no data, so there is nothing to predict.")
        settings = self._resolved.config.data
        if settings.HasField("text"):
            yield from _lines(self._resolved, data, read_options)
        elif not settings.columns and isinstance(data, Table) and self._holds_arrays(data):
            yield from self._arrays(data)
        elif settings.columns or (self._reads_one_image and not _is_array_file(data)):
            pipeline, options = self._pipeline()
            if read_options:
                options = dataclasses.replace(options, **read_options)
            yield from _columns(pipeline, data, options)
        elif isinstance(data, Table):
            raise DataError(
                f"{data.name}: this model has no data.columns, so it reads arrays, and not a "
                f"table. Give an array for {listed(map(repr, self._layers))}; or for sequences, "
                "use network.forward."
            )
        elif data == STANDARD_INPUT:
            raise DataError("this model reads arrays, and those need a file. Name one, not -.")
        else:
            yield EncodedChunk(read_dataset(data, self._layers), str(data))

    def inputs(self) -> list[str]:
        """The columns that a table must have, in the order of the training data."""
        settings = self._resolved.config.data
        if settings.HasField("text"):
            return ["text"]
        if not (settings.columns or self._reads_one_image):
            return list(self._layers)
        names = dict.fromkeys(
            name for each in self._pipeline()[0].encoders for name in each.columns
        )
        return list(dict.fromkeys([*(n for n in settings.column_names if n in names), *names]))

    def _holds_arrays(self, table: Table) -> bool:
        """Whether a table in memory has an array for each data layer, to feed as it is."""
        if not table.is_in_memory or any(spec.sequence for spec in self._layers.values()):
            return False
        if table.names == ["image"] and self._reads_one_image:
            cells = next(iter(table), Chunk(table, [()], [])).columns[0]
            (spec,) = self._layers.values()
            return isinstance(cells, np.ndarray) and cells.shape[1:] in (spec.shape, (spec.size,))
        return set(self._layers) <= set(table.names)

    def _arrays(self, table: Table) -> Iterator[EncodedChunk]:
        for chunk in table:
            columns = {}
            for name, spec in self._layers.items():
                cells = chunk.cells(name if name in table.names else "image")
                if isinstance(cells, np.ndarray) and cells.ndim == 1 and not spec.ids:
                    cells = cells[:, None]
                checked(name, spec, cells)  # NumPy's own error for uneven rows would name nothing
                columns[name] = np.asarray(cells)
            yield EncodedChunk(Dataset(columns), table.name, chunk)

    @property
    def _reads_one_image(self) -> bool:
        return [spec.is_image for spec in self._layers.values()] == [True]

    def _pipeline(self) -> tuple[Pipeline, ReadOptions]:
        if self._kept:
            return self._kept
        if self._resolved.config.data.columns:
            require_fed(self._resolved, self._layers)
            config = self._resolved.as_config
        else:
            config = _for_image_files(self._resolved, self._layers)
        pipeline = open_pipeline(config, self._layers)
        opened = pipeline, pipeline.read_options(is_unlabelled=True)
        if not pipeline.windows:  # which remember the rows before
            self._kept = opened
        return opened


def _is_array_file(data: TableSource) -> bool:
    return not isinstance(data, Table) and is_arrays(data)


def _for_image_files(resolved: ResolvedConfig, layers: Mapping[str, Spec]) -> Config:
    """A config with which a model that was trained on arrays of images reads image files."""
    ((name, spec),) = layers.items()
    config = copy.deepcopy(resolved.config)
    config.data.columns.add(layer=name, type="image", column=["image"])
    config.model.layers[resolved.graph.get_node(name).index].shape[:] = spec.shape
    return Config(config, resolved.source)


def _columns(pipeline: Pipeline, data: TableSource, options: ReadOptions) -> Iterator[EncodedChunk]:
    with open_table(data, options) as table:
        for name in (name for each in pipeline.encoders for name in each.columns):
            table.position(name)
        first = pipeline.encoders[0]
        for whole in table:
            # Looking ahead for the end would hold up a stream.
            chunk = whole.without_totals() if len(whole) < CHUNK_ROWS else whole
            dataset = Dataset(pipeline.encode(chunk, np.ones(len(chunk), bool)))
            pipeline.warn_of_short_history(chunk)
            encoded = EncodedChunk(dataset, table.name, chunk)
            if isinstance(first, Tokens | Subwords):
                if table.kind == "conll":
                    encoded = encoded._replace(tokens=first.given(chunk))
                elif pipeline.data.split_punctuation:
                    encoded = encoded._replace(sentences=first.sentences(chunk))
            yield encoded
        table.warnings.report()


def _lines(
    resolved: ResolvedConfig, data: TableSource, read_options: Mapping[str, Any]
) -> Iterator[EncodedChunk]:
    """The lines of a file, for a model of running text."""
    text = resolved.config.data.text
    options = ReadOptions(**{**read_options, "format": "lines", "is_unlabelled": True})
    with open_table(data, options) as table:
        for chunk in table:
            lines = [as_text(line).removesuffix("\n") for line in chunk.cells("text")]
            each = [text_ids(line, resolved.config.data) for line in lines]
            ids = Ragged(np.concatenate(each), list(map(len, each)))
            yield EncodedChunk(Dataset({text.layer: ids}), table.name, chunk)
        table.warnings.report()
