"""Text files as tokens: CoNLL columns, or one running text."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oarlock.data.dataset import Batch, Column, Dataset, Indexes
from oarlock.errors import DataError
from oarlock.files import read_bytes
from oarlock.proto import DataConfig
from oarlock.ragged import Ragged

LINE = "line number:"  # a column of CoNLL data; no layer can have this name
_NOTE = re.compile(r"-DOCSTART-|# \S+ = |# new(doc|par)")


def read_tokens(path: Path, config: DataConfig) -> Dataset:
    """Columns of strings, under the names of their data layers."""
    text = _read_text(path, config.encoding)
    if config.columns:
        return _conll(text, path, config)
    if len(text) < 2:
        raise DataError(f"{path}: the text is too short to predict anything from.")
    characters = np.array(list(text), object)
    columns = {config.text.layer: characters[:-1], config.text.next_layer: characters[1:]}
    return RunningText(columns, config.text.steps)


def _read_text(path: Path, encoding: str) -> str:
    content = read_bytes(path, DataError)
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except LookupError:
        raise DataError(f"data.encoding: there is no encoding {encoding!r}. Try latin-1.") from None
    except UnicodeError as error:
        line = content[: getattr(error, "start", 0)].count(b"\n") + 1
        raise DataError(
            f"{path}:{line}: this is not {encoding or 'UTF-8'} text. Name its encoding, as in "
            "--set data.encoding=latin-1."
        ) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _cells(line: str) -> list[str]:
    # Not str.split, which also cuts at a no-break space. A vocabulary has spaces between its
    # tokens, so one within a token, which only tabs allow, becomes a no-break space.
    parts = (part.strip(" ") for part in line.split("\t" if "\t" in line.strip(" \t") else " "))
    return [part.strip("\t").replace(" ", "\xa0") for part in parts if part.strip("\t")]


def _conll(text: str, path: Path, config: DataConfig) -> Dataset:
    lines = [
        (n, _cells(line)) for n, line in enumerate(text.split("\n"), 1) if not _NOTE.match(line)
    ]
    widths = Counter(len(cells) for _, cells in lines if cells)
    if not widths:
        raise DataError(f"{path}: the file holds no tokens.")
    width = widths.most_common(1)[0][0]
    rows, numbers, lengths = [], [], [0]
    for number, cells in lines:
        if len(cells) == width:  # even if it starts with #, which is a token in newspaper text
            rows.append(cells)
            numbers.append(number)
            lengths[-1] += 1
        elif not cells:
            lengths.append(0)
        elif not cells[0].startswith("#"):
            raise DataError(
                f"{path}:{number}: this line has {len(cells)} columns, and the others have "
                f"{width}. A line is one token, and a blank line ends a sentence."
            )
    table, sizes = np.array(rows, object), [length for length in lengths if length]
    columns = {LINE: Ragged(numbers, sizes)}
    for entry in config.columns:
        if abs(entry.column) > width:
            raise DataError(
                f"{path}: {entry.layer!r} reads column {entry.column}, but there are {width}."
            )
        tokens = table[:, entry.column - (entry.column > 0)]
        if entry.lowercase:
            tokens = np.array([token.lower() for token in tokens], object)
        columns[entry.layer] = Ragged(tokens, sizes)
    return Dataset(columns)


class RunningText(Dataset):
    """Each character is a sample. A batch is the next stretch of each of several long streams."""

    def __init__(self, columns: Mapping[str, Column], steps: int) -> None:
        super().__init__(columns)
        self._steps = steps

    def split(self, count: int, rng: np.random.Generator | None) -> tuple[Dataset, Dataset]:
        """The end of the text is held out, since neighbouring characters are not independent."""
        return super().split(count, None)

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
    ) -> Iterator[Batch]:
        """Never shuffled: sequence k goes on from sequence k of the batch before."""
        bounds = self._stream_bounds(size)
        for number in range(self.batch_count(size)):
            places = bounds[:-1, None] + number * self._steps + np.arange(self._steps)
            inside = places < bounds[1:, None]
            samples, lengths = self._samples[places[inside]], inside.sum(1)
            yield Batch({name: Ragged(self.rows(name)[samples], lengths) for name in self.columns})

    def whole(self) -> Mapping[str, Column]:
        return next(self.batches(1))
