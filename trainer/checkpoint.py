"""A checkpoint: the schema of its state, and whether it is of the run that is asked for now."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import (
    Any,
    NamedTuple,
    TypedDict,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from oarlock.errors import DataError, Error, listed
from oarlock.kernels.types import Array
from oarlock.model.model_file import read_model
from oarlock.model.refitting import take_fits
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config
from oarlock.proto.diff import FITTED, differences

PassRecord = dict[str, float]  # one line of metrics.jsonl
_IN_EVERY_RECORD = {"pass", "step", "learning_rate", "cost", "seconds"}
_LARGEST = 2**53  # a float holds every whole number below it
# Where the files are, how long the run is and when it is saved have no bearing on a step.
_FREE = re.compile(
    r"data\.(train|test|column_names|format)|training\.(num_passes|patience|saving_period.*)|weights"
)


class StepState(TypedDict):
    """What a TrainStep keeps besides its arrays."""

    steps: int
    updates: int
    waiting: tuple[int, int]  # the batches, and their rows, that are gathered for an update
    carried: list[tuple[tuple[str, str], str]]  # each recurrent state's owner and name


class ScoresState(TypedDict):
    """The running sums of the costs and the metrics, by cost layer."""

    totals: dict[str, float]
    rows: dict[str, int]
    # Each metric's numerator and denominator. The key is as the first release wrote it.
    judges: dict[str, dict[str, tuple[float, float]]]


class _UnfinishedPass(TypedDict, total=False):
    """A checkpoint within a pass has all of these, and one after a pass has none."""

    batch: int
    scores: ScoresState
    seconds: float


class _RunId(TypedDict, total=False):
    run_id: str  # the first release did not write it


class LoopState(_UnfinishedPass, _RunId):
    """What a TrainLoop keeps."""

    history: list[PassRecord]
    gradients: dict[str, dict[str, float]]  # their size after each pass, by layer


class _SplitMark(TypedDict, total=False):
    split: int  # a checksum of which rows are trained on; the first release did not write it


class DataMarks(_SplitMark):
    """What a checkpoint knows its training data by."""

    data: int  # a checksum
    samples: int


class _RefitMark(TypedDict, total=False):
    refit_after: int  # in the checkpoint of a refit: the passes of the training before it


class RunState(StepState, LoopState, DataMarks, _RefitMark):
    """All that a checkpoint holds as JSON. Stored runs depend on these keys."""

    threads: int
    ranks: int


class Checkpoint(NamedTuple):
    """A run as it was after some step. Its state fits the schema."""

    folder: Path  # of the run
    config: Config
    arrays: Mapping[str, Array]
    progress: RunState

    def mismatch(self) -> DataError:
        """The error for a state that its own config cannot have led to."""
        return DataError(
            f"{self.folder}: its last checkpoint does not fit its own config. Remove that file "
            "from checkpoints/, and resume."
        )


def read_checkpoint(file: Path, folder: Path) -> Checkpoint:
    """Reads and validates one. A checksum shows damage, but not what another program wrote."""
    stored = read_model(file)
    state = cast(RunState, stored.progress)
    if not (_has_type(state, RunState) and _is_consistent(state)):
        raise DataError(f"{file}: its record of the run is faulty.")
    return Checkpoint(folder, stored.config, stored.arrays, state)


def _has_type(value: Any, hint: Any) -> bool:
    """Whether a value from JSON is what a type of the schema says. An int there is a count."""
    if hint is str:
        return isinstance(value, str)
    if hint is int:
        return type(value) is int and 0 <= value < _LARGEST
    if hint is float:
        return type(value) is float or (type(value) is int and abs(value) < _LARGEST)
    if is_typeddict(hint):
        if not (isinstance(value, dict) and hint.__required_keys__ <= value.keys()):
            return False
        fields = get_type_hints(hint)
        return all(_has_type(value[key], fields[key]) for key in fields.keys() & value.keys())
    inner = get_args(hint)
    if get_origin(hint) is dict:
        return isinstance(value, dict) and all(_has_type(each, inner[1]) for each in value.values())
    if not isinstance(value, list):
        return False
    if get_origin(hint) is tuple:
        return len(value) == len(inner) and all(map(_has_type, value, inner))
    return all(_has_type(each, inner[0]) for each in value)


def _is_consistent(state: RunState) -> bool:
    """Whether its passes count from 1, and any unfinished one is there in full."""
    for number, record in enumerate(state["history"], 1):
        if not (record.keys() >= _IN_EVERY_RECORD and record["pass"] == number):
            return False
    if state.get("batch"):
        return "scores" in state and "seconds" in state
    return bool(state["history"])


def as_it_was_fitted(config: Config, checkpoint: Checkpoint) -> Config | None:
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
    if any(
        getattr(data, key) != getattr(before.data, key) for key in ("columns", "text", "assets")
    ):
        take_fits(resumed, before.data)
    return None if resumed.message == config.message else resumed


def require_same_run(checkpoint: Checkpoint, config: TrainerConfig, marks: DataMarks) -> None:
    """Refuses to resume with other settings or other data, and names them."""
    if changes := list(_changes(checkpoint, config, marks)):
        raise Error(
            f"cannot resume {checkpoint.folder}: it was started with something else for "
            f"{listed(changes)}. Undo that, or start a new run from its weights with "
            "--init-model-path."
        )


def _changes(checkpoint: Checkpoint, config: TrainerConfig, marks: DataMarks) -> Iterator[str]:
    before = checkpoint.config.message
    then = checkpoint.progress
    settings = {k: v for k, v in differences([before, config]).items() if not _FREE.fullmatch(k)}
    chosen = {key: values for key, values in settings.items() if not FITTED.fullmatch(key)}
    yield from (f"{key} ({old} then, {new} now)" for key, (old, new) in chosen.items())
    if before.model != config.model and not any(key.startswith("model.") for key in settings):
        yield "the order or the spelling of the layers"
    name = config.data.train or "the table"
    if then["samples"] != marks["samples"]:
        yield f"the training data ({then['samples']:,} samples then, {marks['samples']:,} now)"
    elif (then["data"] != marks["data"] or settings) and not chosen:
        yield f"the training data (some values in {name} are others now)"
    elif "split" in then and then["split"] != marks["split"] and not chosen:
        yield f"the training data (other rows of {name} would be held out now)"
