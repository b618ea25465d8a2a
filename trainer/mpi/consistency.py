"""Giving all the ranks one config, and finding those that were started with another."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from oarlock.data.dataset import Dataset
from oarlock.errors import Error, listed
from oarlock.layers.whole_batch import NEEDS_ONE_PROCESS
from oarlock.model.opening import Opened, is_stored, open_any
from oarlock.model.resolved import ResolvedConfig, prepare
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config, ConfigLike
from oarlock.proto.diff import FITTED, differences
from oarlock.system.ranks import Ranks
from oarlock.trainer.datasets import FROM_CONFIG, Tables

_Marks = Mapping[str, tuple[int, int]]  # each part's count of samples, and its checksum


def open_together(
    ranks: Ranks,
    given: ConfigLike,
    overrides: Sequence[str],
    initial: Path | None = None,
    models_first: bool = False,
    for_new_run: bool = False,
    tables: Tables = FROM_CONFIG,
) -> Opened:
    """`open_any`, on every rank.

    Each reads a config for itself. A model or a run need only be where the first rank is, and then
    only that has its weights.
    """

    @functools.cache
    def opened() -> Opened:
        return open_any(
            given,
            overrides,
            models_first,
            initial,
            adjust=tables.name_in,
            for_new_run=for_new_run,
            train_table=tables.train_in_memory,
        )

    def stored_on_first() -> Config | None:
        is_on_first = initial or (isinstance(given, str) and is_stored(given, models_first))
        return opened().resolved.as_config if is_on_first else None

    if ranks.count == 1:
        return opened()
    if stored := ranks.from_first(stored_on_first):
        ranks.require_same(" ".join(overrides) or "nothing", "--set")
    found = Opened(prepare(stored), None) if stored and not ranks.is_first else opened()
    graph = found.resolved.graph
    for node in graph.nodes():
        if node.layer.needs_whole_batch:
            raise graph.error(node, NEEDS_ONE_PROCESS)
    return found._replace(resolved=found.resolved._replace(ranks=ranks))


def require_agreement(resolved: ResolvedConfig, datasets: Mapping[str, Dataset | None]) -> None:
    """Refuses ranks whose config or data differ, paths aside. Only the first rank raises."""
    if resolved.ranks.count == 1:
        return
    config = copy.deepcopy(resolved.config)
    for owner, key in ((config.data, "train"), (config.data, "test"), (config, "weights")):
        if getattr(owner, key):
            setattr(owner, key, "a file")
    marks = {name: (len(each), each.fingerprint()) for name, each in datasets.items() if each}
    resolved.ranks.meet()  # reading the data may take one of them much longer
    for number, (other, other_marks) in enumerate(resolved.ranks.collect((config, marks)), 1):
        if changes := _changes(config, other, marks, other_marks):
            raise Error(
                f"rank {number} has something else than rank 0 for {listed(changes)}. Give every "
                "rank the same config, options and data."
            )


def _changes(
    config: TrainerConfig, other: TrainerConfig, marks: _Marks, other_marks: _Marks
) -> list[str]:
    """What differs. What is fitted follows from the data, so it is named only as a last resort."""
    settings = differences([other, config])
    changes = {key: f"{key} ({own} there, {ours} here)" for key, (own, ours) in settings.items()}
    of_data = []
    for name in marks.keys() & other_marks.keys():
        (count, checksum) = marks[name]
        (other_count, other_checksum) = other_marks[name]
        if count != other_count:
            of_data.append(f"the {name} data ({other_count:,} samples there, {count:,} here)")
        elif checksum != other_checksum:
            of_data.append(f"the {name} data (some values differ)")
    chosen = [text for key, text in changes.items() if not FITTED.fullmatch(key)]
    if not (settings or of_data) and config != other:
        return ["the order or the spelling of the layers"]
    return [*chosen, *sorted(of_data)] or list(changes.values())
