"""The weights of --balance, for exactly the classes that training will have."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oarlock.data.encoders.numbers import times
from oarlock.data.sources import open_table
from oarlock.data.splits import per_row
from oarlock.data.splits.by_row import first_held_time
from oarlock.data.table import TableSource
from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.sample import data_chunks
from oarlock.scaffold.targets import class_counts
from oarlock.scaffold.validation import Validation, validation_share


def class_weights(
    targets: Sequence[Guess],
    validation: Validation,
    rows: int,
    source: TableSource,
    options: InitOptions,
) -> dict[str, list[float]]:
    """The weights, by target, with which its classes count alike, and a row 1 on average.

    It reads the data again: a row that lacks any target is skipped, and a split by time leaves
    out the classes that come only in the latest rows.
    """
    guesses = [each for each in targets if each.type == "category"]
    counts = {each.name: Counter[str]() for each in guesses}
    earliest: dict[tuple[str, str], float] = {}
    moments = per_row.Growing(np.float64)
    needed = [each.name for each in targets if each.type in ("category", "number")]
    with open_table(source, options.read_options(source)) as table:
        for whole in data_chunks(table):
            chunk = whole.where(~np.any([whole.blanks(name) for name in needed], 0))
            own = len(moments.array) + np.arange(len(chunk), dtype=float)
            if column := validation.data.get("time_column"):
                own = times(chunk, column)
            moments.append(own)
            for name, counter in counts.items():
                counter.update(chunk.texts(name))
                # A row with no time is trained on.
                for text, moment in zip(
                    chunk.texts(name), np.nan_to_num(own, nan=-math.inf).tolist(), strict=True
                ):
                    earliest[name, text] = min(moment, earliest.get((name, text), math.inf))
    first_held = math.inf
    if validation.is_by_time:
        first_held = first_held_time(validation_share(rows), moments.array)
    weights = {}
    for guess in guesses:
        trained = {
            t: n for t, n in counts[guess.name].items() if earliest[guess.name, t] < first_held
        }
        sizes = np.array(list(class_counts(Counter(trained), guess, table.missing).values()))
        weights[guess.name] = [float(f"{each:.3g}") for each in sizes.mean() / sizes]
    return weights
