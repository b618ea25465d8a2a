"""One running text, for a model that predicts the next character or subword."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oarlock.data.cells import as_text
from oarlock.data.dataset import Batch, Column, Dataset, Indexes, shard_by_place
from oarlock.data.encoders.subwords import whole_tokenizer
from oarlock.data.lines import Lines
from oarlock.data.table import Table, TableSource, Warnings
from oarlock.errors import DataError
from oarlock.proto import DataConfig
from oarlock.system.files import open_bytes
from oarlock.system.ranks import ALONE, Ranks
from oarlock.system.read_files import reading_data
from oarlock.values.ragged import Ragged

_STRETCH = re.compile(r".{100000}\S*|.+", re.DOTALL)


def read_text(
    source: TableSource, encoding: str, warnings: Warnings, usual_encoding: str = ""
) -> str:
    """The whole text of a file, or of a table's one column, with a line for each row."""
    if isinstance(source, Table):
        if len(source.names) > 1:
            raise DataError(f"{source}: a running text is one column. Give only that.")
        text = "\n".join(as_text(cell) for chunk in source for cell in chunk.columns[0])
    else:
        text = _text_of_file(source, encoding, warnings, usual_encoding)
    if len(text) < 2:
        raise DataError(f"{source}: the text is too short to predict anything from.")
    return text


def _text_of_file(path: Path, encoding: str, warnings: Warnings, usual_encoding: str) -> str:
    with reading_data([path]), open_bytes(path, DataError) as stream:
        lines = Lines(stream, str(path), encoding, warnings, usual_encoding)
        text = "".join(lines)
    if lines.ends_open:  # that line feed is not in the file
        text = text.removesuffix("\n")
    return text


def text_ids(text: str, config: DataConfig) -> Indexes:
    """The id of each subword; or of each character, with 0 for one that the vocabulary lacks."""
    if config.text.subwords:
        return _subword_ids(text, config)
    ids = {character: n for n, character in enumerate(config.text.vocabulary, 1)}
    return np.array([ids.get(character, 0) for character in text], np.int32)


def _subword_ids(text: str, config: DataConfig) -> Indexes:
    # In stretches, as the tokenizer keeps far more than the id of each token.
    encodings = (
        whole_tokenizer(config).encode(each, add_special_tokens=False)
        for each in _STRETCH.findall(text)
    )
    ids: Indexes = np.fromiter((n for each in encodings for n in each.ids), np.int32)
    if ids.max(initial=0) >= config.text.subwords:
        raise DataError(
            f"the tokenizer gives the id {ids.max():,}, and the model has only "
            f"{config.text.subwords:,}. Use the tokenizer that the model was trained with."
        )
    return ids


def read_running_text(source: TableSource, config: DataConfig, encoding: str = "") -> RunningText:
    """The characters of a text. `encoding` is the one that the user gave for this very file."""
    warnings = Warnings()
    ids = text_ids(read_text(source, encoding, warnings, config.encoding), config)
    warnings.report()
    if len(ids) < 2:
        raise DataError(f"{source}: the text is too short to predict anything from.")
    return RunningText(
        {config.text.layer: ids[:-1], config.text.next_layer: ids[1:]}, config.text.steps
    )


class RunningText(Dataset):
    """A dataset whose samples are characters. A batch is the next stretch of several streams."""

    def __init__(self, columns: Mapping[str, Indexes], steps: int) -> None:
        super().__init__(columns)
        self._ids = columns
        self._steps = steps

    def _stream_bounds(self, size: int) -> Indexes:
        streams = min(size, len(self))
        return np.arange(streams + 1) * len(self) // streams

    def batch_count(self, size: int, fewest: int = 1) -> int:
        return -(-int(np.diff(self._stream_bounds(size)).max()) // self._steps)

    def batches(
        self,
        size: int,
        rng: np.random.Generator | None = None,
        by_length: bool = False,
        fewest: int = 1,
        skip: int = 0,
        ranks: Ranks = ALONE,
        keep_places: bool = False,
        defer: bool = False,
    ) -> Iterator[Batch]:
        """The batches, never shuffled: sequence k goes on from sequence k of the batch before."""
        bounds = self._stream_bounds(size)
        own = self.samples()
        streams = shard_by_place(size, ranks.number, ranks.count)
        for number in range(skip, self.batch_count(size)):
            places = bounds[:-1, None][streams] + number * self._steps + np.arange(self._steps)
            inside = places < bounds[1:, None][streams]
            samples = own[places[inside]]
            lengths = inside.sum(1)
            yield Batch({name: Ragged(ids[samples], lengths) for name, ids in self._ids.items()})

    def whole(self, sample: bool = False) -> Mapping[str, Column]:
        return next(self.batches(1))
