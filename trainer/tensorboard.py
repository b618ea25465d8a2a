"""A run's figures as TensorBoard's event files."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.extras import import_extra
from oarlock.trainer.learner import Learner
from oarlock.trainer.passes import Passes

_log = logging.getLogger(__name__)


class TensorBoard:
    """Writes the passes of a resumed run anew, so that a kill leaves no gap or repeat."""

    def __init__(self) -> None:
        # Not its SummaryWriter, whose thread would hold training up for good on a full disk.
        self._files, self._summary, self._events = (
            import_extra(f"tensorboardX.{name}", "tensorboard", "--tensorboard")
            for name in ("event_file_writer", "summary", "proto.event_pb2")
        )
        self._writer: Any = None
        self._written = 0

    @contextlib.contextmanager
    def writing(self, run: Path, passes: Passes) -> Iterator[TensorBoard]:
        self._folder = run.resolve() / "tensorboard"
        with self._carrying_on():
            self._folder.mkdir(exist_ok=True)
            for old in self._folder.glob("events.out.tfevents.*"):
                old.unlink()
            self._writer = self._files.EventsWriter(str(self._folder / "events"))
        self.end_pass(passes)
        try:
            yield self
        finally:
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

    def start_pass(self, passes: Passes) -> None:
        """Only whole passes are written."""

    def batch_done(self, passes: Passes, learner: Learner) -> None:
        """Only whole passes are written."""

    def end_pass(self, passes: Passes) -> None:
        with self._carrying_on():
            while self._writer and self._written < len(passes.history):
                step = passes.history[self._written]["step"]
                for tag, value in _scalars(passes, self._written):
                    summary = self._summary.scalar(tag, value)
                    event = self._events.Event(wall_time=time.time(), step=step, summary=summary)
                    self._writer.write_event(event)
                self._writer.flush()
                self._written += 1


def _scalars(passes: Passes, index: int) -> Iterator[tuple[str, float]]:
    for key, value in passes.history[index].items():
        if key.startswith("validation_"):
            yield key.replace("_", "/", 1), value
        elif key not in ("pass", "step"):
            yield f"training/{key}", value
    yield from (
        (f"gradient/{layer}", size)
        for layer, size in passes.gradients.get(str(index + 1), {}).items()
    )
