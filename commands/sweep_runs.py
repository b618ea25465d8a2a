"""The runs of a sweep: handing them out, and training them on one rank or on several."""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oarlock.commands.progress import progress_display
from oarlock.errors import DivergedError
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.opening import Opened, open_any
from oarlock.model.resolved import prepare
from oarlock.proto.config import Config
from oarlock.system import read_files
from oarlock.trainer.calibration import calibrated
from oarlock.trainer.datasets import read_run_data
from oarlock.trainer.loop import TrainLoop
from oarlock.trainer.mpi.remote_folder import FolderElsewhere
from oarlock.trainer.mpi.rpc import Office
from oarlock.trainer.run import Run
from oarlock.trainer.run_folder import RunFolder, claim_folder
from oarlock.trainer.sweep import Point

_log = logging.getLogger(__name__)


def open_point(config: str, point: Point, initial: Path | None) -> Opened:
    with read_files.reading_data([Path(config)]):
        opened = open_any(
            config,
            [f"{key}={value}" for key, value in point.items()],
            initial=initial,
            for_new_run=True,
        )
    resolved = opened.resolved
    resolved.require_trainable()
    resolved.require_training_data()
    if not resolved.config.data.validation:
        problem = "a sweep ranks its runs on validation data. Add --set data.validation=0.1."
        raise resolved.source.error(("data",), problem)
    return opened


class Desk:
    """Hands out the runs, and keeps their folders and results. Each method takes a rank first."""

    def __init__(self, config: str, initial: Path | None, runs: Mapping[Path, Point]) -> None:
        self._config = config
        self._initial = initial
        self._count = len(runs)
        points = list(runs.values())
        self.varied = [key for key in points[0] if len({p[key] for p in points}) > 1]
        # The old runs first: they are what shows that the config or the data has changed.
        self._waiting = enumerate(sorted(runs.items()), 1)
        self._taken: dict[int, tuple[RunFolder, Point, Opened, contextlib.ExitStack]] = {}
        self.results: list[dict[str, Any]] = []
        self.claims = contextlib.ExitStack()

    def take_run(self, rank: int, is_alone: bool) -> tuple[Path, Config] | None:
        for number, (path, point) in self._waiting:
            about = " ".join(f"{key}={point[key]}" for key in self.varied)
            where = f"in {path}" if is_alone else f"in {path}, on rank {rank}"
            _log.info("Run %d of %d, %s: %s", number, self._count, where, about)
            opened = open_point(self._config, point, self._initial)
            claim = self.claims.enter_context(contextlib.ExitStack())
            folder = claim.enter_context(claim_folder(path, "", resume=True))
            self._taken[rank] = folder, point, opened, claim
            return path, opened.resolved.as_config
        return None

    def first_weights(self, rank: int) -> Mapping[str, Array] | None:
        return self._taken[rank][2].first_weights(self._initial)

    def in_folder(self, rank: int, method: str, *arguments: object) -> object:
        return getattr(self._taken[rank][0], method)(*arguments)

    def say(self, rank: int, level: int, message: str) -> None:
        _log.log(level, "rank %d: %s", rank, message)

    def hand_in(self, rank: int, found: dict[str, Any]) -> None:
        folder, point, _, claim = self._taken.pop(rank)
        claim.close()
        if "error" in found:
            _log.warning("%s: %s", folder.path, found["error"])
        self.results.append({"run": str(folder.path), "settings": point, **found})


class _ToDesk(logging.Handler):
    def __init__(self, office: Office) -> None:
        super().__init__()
        self._office = office

    def emit(self, record: logging.LogRecord) -> None:
        if threading.current_thread() is threading.main_thread():  # only it may call MPI
            self._office.ask("say", record.levelno, record.getMessage())


@contextlib.contextmanager
def logging_to_desk(office: Office) -> Iterator[None]:
    log = logging.getLogger("oarlock")
    handler = _ToDesk(office)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


class _Attendant:
    """A watcher that keeps the office going while a run trains."""

    def __init__(self, office: Office) -> None:
        self._office = office

    def start_pass(self, passes: TrainLoop, *_: object) -> None:
        self._office.attend()

    batch_done = end_pass = start_pass


def train_runs(office: Office, kernels: Kernels, is_alone: bool) -> None:
    """One run after another. The test data is not scored, so that no choice is made by it."""
    while taken := office.ask("take_run", is_alone):
        resolved, data = read_run_data(prepare(taken[1]), with_test=False)
        folder = FolderElsewhere(taken[0], functools.partial(office.ask, "in_folder"))
        run = Run(resolved, data, folder, resume=True)
        weights = office.ask("first_weights") if run.is_new else None
        weights = calibrated(resolved, data.train, kernels, weights)
        office.grant_stop()
        try:
            # The passes of several runs at once could not be told apart.
            with (
                progress_display()
                if is_alone
                else contextlib.nullcontext(_Attendant(office)) as watcher
            ):
                best = run.train(kernels, [watcher], weights).best
            found = {k: v for k, v in best.items() if k.startswith(("pass", "validation_"))}
            office.ask("hand_in", found)
        except DivergedError as error:
            office.ask("hand_in", {"error": str(error)})
        office.grant_stop()
