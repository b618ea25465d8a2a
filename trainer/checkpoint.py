"""Whether a checkpoint is of the run that is asked for now."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from oarlock.errors import Error, listed
from oarlock.model.model_file import ModelFile
from oarlock.model.refitting import take_fits
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config
from oarlock.proto.diff import FITTED, differences
from oarlock.trainer.datasets import RunData

# Where the files are, how long the run is and when it is saved have no bearing on a step.
_FREE = re.compile(
    r"data\.(train|test|column_names|format)|training\.(num_passes|patience|saving_period.*)|weights"
)


def marks_of(data: RunData) -> dict[str, Any]:
    """What a checkpoint keeps, to know its data by."""
    return {
        "data": data.train.fingerprint(),
        "split": data.train.selection_fingerprint(),
        "samples": len(data.train) + len(data.validation or ()),
    }


def is_sound(state: Any) -> bool:
    """A checksum shows damage, but not what another program has written."""

    def are_numbers(values: Iterable[object]) -> bool:
        return all(
            isinstance(each, float) or (isinstance(each, int) and abs(each) < 2**53)
            for each in values
        )

    try:
        history = state["history"]
        gradients = state.get("gradients", {})
        counts = [
            state.get(key, 0)
            for key in ("batch", "steps", "updates", "samples", "threads", "ranks")
        ]
        return (
            all(
                type(n) is int and 0 <= n < 2**53
                for n in (state["data"], *counts, *state.get("waiting", ()))
            )
            and [row["pass"] for row in history] == list(range(1, len(history) + 1))
            and all({"cost", "seconds", "step", "learning_rate"} <= row.keys() for row in history)
            and all(are_numbers(each.values()) for each in (*history, *gradients.values()))
            and bool(history or state["batch"])
        )
    except (KeyError, TypeError, AttributeError):
        return False


def as_it_was_fitted(config: Config, checkpoint: ModelFile) -> Config | None:
    """The config with the checkpoint's split and fits, which the weights so far depend on.

    They may differ from those of a new run: they may be from a model that has gone, or from a
    release with other defaults. None if they are the same, or if other settings have changed.
    """
    resumed = Config(copy.deepcopy(config.message), config.source)
    before = checkpoint.config.message
    data = resumed.message.data
    if data.split == "stratified_group" and before.data.split in ("stratified", "group"):
        data.split = before.data.split
    changed = (
        key for key in differences([before.data, data]) if not _FREE.fullmatch(f"data.{key}")
    )
    if not all(FITTED.fullmatch(f"data.{key}") for key in changed):
        return None
    if data.columns != before.data.columns or data.text != before.data.text:
        take_fits(resumed, before.data)
    return None if resumed.message == config.message else resumed


def _changes(checkpoint: ModelFile, config: TrainerConfig, marks: dict[str, Any]) -> Iterator[str]:
    before = checkpoint.config.message
    then = checkpoint.progress
    settings = {k: v for k, v in differences([before, config]).items() if not _FREE.fullmatch(k)}
    chosen = {key: values for key, values in settings.items() if not FITTED.fullmatch(key)}
    yield from (f"{key} ({old} then, {new} now)" for key, (old, new) in chosen.items())
    if before.model != config.model and not any(key.startswith("model.") for key in settings):
        yield "the order or the spelling of the layers"
    if then.get("samples", marks["samples"]) != marks["samples"]:
        yield f"the training data ({then['samples']:,} samples then, {marks['samples']:,} now)"
    elif (then["data"] != marks["data"] or settings) and not chosen:
        yield f"the training data (some values in {config.data.train} are others now)"
    elif then.get("split", marks["split"]) != marks["split"] and not chosen:
        yield f"the training data (other rows of {config.data.train} would be held out now)"


def require_same_run(
    checkpoint: ModelFile, config: TrainerConfig, marks: dict[str, Any], folder: Path
) -> None:
    if changes := list(_changes(checkpoint, config, marks)):
        raise Error(
            f"cannot resume {folder}: it was started with something else for {listed(changes)}. "
            "Undo that, or start a new run from its weights with --init-model-path."
        )
