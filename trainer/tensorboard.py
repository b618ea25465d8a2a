"""A run's figures as TensorBoard's event files."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator
from typing import Any

from oarlock.system.extras import import_extra
from oarlock.system.writing import remove_marked
from oarlock.trainer.loop import RunStart, TrainLoop, Watcher

_log = logging.getLogger(__name__)


class TensorBoard(Watcher):
    """A watcher that writes event files. A resumed run's are written anew, with no gap."""

    def __init__(self) -> None:
        # Not its SummaryWriter, whose thread would hold training up for good on a full disk.
        self._files, self._summary, self._events = (
            import_extra(f"tensorboardX.{name}", "tensorboard", "--tensorboard")
            for name in ("event_file_writer", "summary", "proto.event_pb2")
        )
        self._writer: Any = None
        self._written = 0
        self._has_failed = False

    def start_run(self, start: RunStart) -> None:
        assert start.folder, "the event files go in the run's folder"
        self._folder = start.folder.resolve() / "tensorboard"
        self.end_pass(start.loop)

    def close(self) -> None:
        with self._carrying_on():
            if self._writer:
                self._writer.close()

    @contextlib.contextmanager
    def _carrying_on(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            _log.warning(
                "cannot write to %s: %s. It is left as it is.", self._folder, error.strerror
            )
            self._writer = None
            self._has_failed = True

    def _start_file(self, loop: TrainLoop) -> None:
        mark = f".oarlock-{loop.run_id}"
        self._folder.mkdir(exist_ok=True)
        remove_marked(self._folder.iterdir(), lambda file: file.suffix == mark)
        self._writer = self._files.EventsWriter(str(self._folder / "events"), mark)

    def end_pass(self, loop: TrainLoop) -> None:
        with self._carrying_on():
            while not self._has_failed and self._written < len(loop.history):
                if self._writer is None:
                    self._start_file(loop)
                step = loop.history[self._written]["step"]
                for tag, value in _scalars(loop, self._written):
                    summary = self._summary.scalar(tag, value)
                    event = self._events.Event(wall_time=time.time(), step=step, summary=summary)
                    self._writer.write_event(event)
                self._writer.flush()
                self._written += 1


def _scalars(loop: TrainLoop, index: int) -> Iterator[tuple[str, float]]:
    for key, value in loop.history[index].items():
        if key.startswith("validation_"):
            yield key.replace("_", "/", 1), value
        elif key not in ("pass", "step"):
            yield f"training/{key}", value
    yield from (
        (f"gradient/{layer}", size)
        for layer, size in loop.gradients.get(str(index + 1), {}).items()
    )
