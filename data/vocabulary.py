"""From tokens to ids. Id 0 stands for every token that is not in the vocabulary."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np

from oarlock.data.dataset import Column, Dataset, rows_of
from oarlock.data.text import LINE
from oarlock.proto import DataConfig
from oarlock.proto.vocabularies import vocabularies
from oarlock.ragged import Ragged

_log = logging.getLogger(__name__)


def fit(config: DataConfig, train: Dataset) -> None:
    """Fills in the vocabularies that are empty, from the training part alone."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in train.columns}
    for batch in train.batches(4096):
        for name, column in batch.items():
            counts[name].update(rows_of(column))
    for entry in config.columns:
        common = (token for token, n in counts[entry.layer].most_common() if n >= entry.min_count)
        entry.vocabulary = entry.vocabulary or " ".join(common)
    if config.HasField("text") and not config.text.vocabulary:
        config.text.vocabulary = "".join(sorted(set().union(*counts.values())))


def encode(
    tokens: Dataset,
    config: DataConfig,
    layers: Collection[str],
    labels: Collection[str],
    path: Path,
) -> Dataset:
    """The ids of `layers`. The `labels` among them keep their tags too, to be scored by."""
    columns: dict[str, Column] = {}
    tags: dict[str, Ragged] = {}
    for name, vocabulary in vocabularies(config).items():
        if name not in layers:
            continue
        column, ids_of = tokens.columns[name], {token: n for n, token in enumerate(vocabulary, 1)}
        ids = np.array([ids_of.get(token, 0) for token in rows_of(column)], np.int32)
        columns[name] = Ragged(ids, column.lengths) if isinstance(column, Ragged) else ids
        if name in labels and isinstance(column, Ragged):
            tags[name] = column
            if unseen := np.flatnonzero(ids == 0).tolist():
                _log.warning(
                    "%s:%d: the tag %r is not in the training data, so it counts as wrong. "
                    "There are %d such tags in the file.",
                    *(path, tokens.rows(LINE)[unseen[0]], column.values[unseen[0]], len(unseen)),
                )
    return tokens.with_columns(columns, tags)
