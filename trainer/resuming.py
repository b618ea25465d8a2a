"""Whether a checkpoint is of the run that is asked for now."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from oarlock.errors import Error, listed
from oarlock.proto import TrainerConfig
from oarlock.proto.differences import FITTED, differences
from oarlock.trainer.model_file import ModelFile
from oarlock.trainer.run_data import RunData

# Where the files are, how long the run is and when it is saved have no bearing on a step.
_FREE = re.compile(
    r"data\.(train|test|column_names|format)|training\.(num_passes|patience|saving_period.*)|weights"
)


def marks_of(data: RunData) -> dict[str, Any]:
    """What a checkpoint keeps, to know its data by."""
    return {
        "data": data.train.fingerprint(),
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
        history, gradients = state["history"], state.get("gradients", {})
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


def _changes(checkpoint: ModelFile, config: TrainerConfig, marks: dict[str, Any]) -> Iterator[str]:
    before, then = checkpoint.config.message, checkpoint.progress
    settings = {k: v for k, v in differences([before, config]).items() if not _FREE.fullmatch(k)}
    chosen = {key: values for key, values in settings.items() if not FITTED.fullmatch(key)}
    yield from (f"{key} ({old} then, {new} now)" for key, (old, new) in chosen.items())
    if before.model != config.model and not any(key.startswith("model.") for key in settings):
        yield "the order or the spelling of the layers"
    if then.get("samples", marks["samples"]) != marks["samples"]:
        yield f"the training data ({then['samples']:,} samples then, {marks['samples']:,} now)"
    elif (then["data"] != marks["data"] or settings) and not chosen:
        yield f"the training data (some values in {config.data.train} are others now)"


def require_same_run(
    checkpoint: ModelFile, config: TrainerConfig, marks: dict[str, Any], folder: Path
) -> None:
    if changes := list(_changes(checkpoint, config, marks)):
        raise Error(
            f"cannot resume {folder}: it was started with something else for {listed(changes)}. "
            "Undo that, or start a new run from its weights with --init-model-path."
        )
