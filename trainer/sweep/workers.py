"""The runs of a sweep: a coordinator assigns them, and each rank trains one after another."""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oarlock.errors import DivergedError
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array
from oarlock.model.opening import Opened, open_any
from oarlock.model.resolved import prepare
from oarlock.proto.config import Config
from oarlock.system import read_files
from oarlock.trainer.datasets import read_run_data
from oarlock.trainer.loop import TrainLoop, Watcher
from oarlock.trainer.mpi.remote_folder import RemoteRunFolder
from oarlock.trainer.mpi.rpc import RpcChannel
from oarlock.trainer.rescaling import with_heads_rescaled
from oarlock.trainer.run import SavedRun
from oarlock.trainer.run_folder import RunFolder, claim_folder
from oarlock.trainer.step import TrainStep
from oarlock.trainer.sweep.grid import Point

_log = logging.getLogger(__name__)


def open_point(config: str, point: Point, initial: Path | None) -> Opened:
    """The config with the settings of one point, checked for use in a sweep."""
    overrides = [f"{key}={value}" for key, value in point.items()]
    with read_files.reading_data([Path(config)]):
        opened = open_any(config, overrides, initial=initial, for_new_run=True)
    resolved = opened.resolved
    resolved.require_trainable()
    resolved.require_training_data()
    if not resolved.config.data.validation:
        problem = "a sweep ranks its runs on validation data. Add --set data.validation=0.1."
        raise resolved.source.error(("data",), problem)
    return opened


class _Assignment(NamedTuple):
    folder: RunFolder
    point: Point
    opened: Opened
    claim: contextlib.ExitStack  # closing it frees the folder


class Coordinator:
    """The RPC handler that assigns the runs, and keeps their folders and results.

    It is on the first rank, and each method takes the caller's rank first.
    """

    def __init__(
        self, config: str, initial: Path | None, runs: Mapping[Path, Point], rank_count: int
    ) -> None:
        self._config = config
        self._initial = initial
        self._run_count = len(runs)
        self._rank_count = rank_count
        points = list(runs.values())
        self.varied = [key for key in points[0] if len({p[key] for p in points}) > 1]
        # The old runs first: they are what shows that the config or the data has changed.
        self._waiting = enumerate(sorted(runs.items()), 1)
        self._assigned: dict[int, _Assignment] = {}
        self.results: list[dict[str, Any]] = []
        self.claims = contextlib.ExitStack()

    def next_run(self, rank: int) -> tuple[Path, Config] | None:
        """The folder and the config of a run for this rank, if any is left."""
        waiting = next(self._waiting, None)
        if waiting is None:
            return None
        number, (path, point) = waiting
        about = " ".join(f"{key}={point[key]}" for key in self.varied)
        where = f"in {path}" if self._rank_count == 1 else f"in {path}, on rank {rank}"
        _log.info("Run %d of %d, %s: %s", number, self._run_count, where, about)
        opened = open_point(self._config, point, self._initial)
        claim = self.claims.enter_context(contextlib.ExitStack())
        folder = claim.enter_context(claim_folder(path, "", resume=True))
        self._assigned[rank] = _Assignment(folder, point, opened, claim)
        return path, opened.resolved.as_config

    def first_weights(self, rank: int) -> Mapping[str, Array] | None:
        return self._assigned[rank].opened.first_weights(self._initial)

    def call_folder(self, rank: int, method: str, *arguments: object) -> object:
        return getattr(self._assigned[rank].folder, method)(*arguments)

    def log(self, rank: int, level: int, message: str) -> None:
        _log.log(level, "rank %d: %s", rank, message)

    def finish_run(self, rank: int, result: dict[str, Any]) -> None:
        folder, point, _, claim = self._assigned.pop(rank)
        claim.close()
        if "error" in result:
            _log.warning("%s: %s", folder.path, result["error"])
        self.results.append({"run": str(folder.path), "settings": point, **result})


class _LogForwarder(logging.Handler):
    def __init__(self, channel: RpcChannel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        if threading.current_thread() is threading.main_thread():  # only it may call MPI
            self._channel.call("log", record.levelno, record.getMessage())


@contextlib.contextmanager
def forwarding_logs(channel: RpcChannel) -> Iterator[None]:
    """Sends this rank's log messages to the coordinator."""
    log = logging.getLogger("oarlock")
    handler = _LogForwarder(channel)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


class _Polling(Watcher):
    """Keeps the channel going while a run trains."""

    def __init__(self, channel: RpcChannel) -> None:
        self._channel = channel

    def start_pass(self, loop: TrainLoop) -> None:
        self._channel.poll()

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None:
        self._channel.poll()

    def end_pass(self, loop: TrainLoop) -> None:
        self._channel.poll()


def train_runs(channel: RpcChannel, kernels: Kernels, watchers: Sequence[Watcher]) -> None:
    """Trains runs until none is left. Test data is not scored, so that no choice is made by it."""
    while assigned := channel.call("next_run"):
        path, config = assigned
        resolved, data = read_run_data(prepare(config), with_test=False)
        folder = RemoteRunFolder(path, functools.partial(channel.call, "call_folder"))
        run = SavedRun(resolved, data, folder, resume=True)
        weights = channel.call("first_weights") if run.is_new else None
        weights = with_heads_rescaled(resolved, data.train, kernels, weights)
        channel.grant_stop()
        result: dict[str, Any]
        try:
            best = run.train(kernels, [_Polling(channel), *watchers], weights).best
            result = {k: v for k, v in best.items() if k.startswith(("pass", "validation_"))}
        except DivergedError as error:
            result = {"error": str(error)}
        channel.call("finish_run", result)
        channel.grant_stop()
