"""Progress on standard error: a bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator

from oarlock.console.reports import pass_line
from oarlock.trainer.run import PassRecord, Progress


class _Lines:
    interval = 30.0  # seconds between reports within a pass

    def __init__(self, best_by: str) -> None:
        self._best_by = best_by

    def start_pass(self, number: int, passes: int, batches: int) -> None:
        self._title, self._passes, self._batches = f"pass {number}/{passes}", passes, batches
        self._done, self._total_cost = 0, 0.0
        self._due = time.monotonic() + self.interval

    def batch_done(self, cost: float) -> None:
        self._done += 1
        self._total_cost += cost
        if time.monotonic() >= self._due:
            self._show(f"cost {self._total_cost / self._done:.5g}")
            self._due = time.monotonic() + self.interval

    def _show(self, status: str) -> None:
        _say(f"{self._title}, batch {self._done}/{self._batches}: {status}")

    def end_pass(self, record: PassRecord) -> None:
        self.close()
        _say(pass_line(record, self._passes, self._best_by))

    def close(self) -> None:
        """Takes down whatever is drawn."""


class _Bar(_Lines):
    interval = 0.1

    def __init__(self, best_by: str) -> None:
        from rich import console, progress

        super().__init__(best_by)
        self._bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "{task.fields[status]}",
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            auto_refresh=False,  # its thread would compete with the kernels' for a core
            transient=True,
        )
        self._task = self._bar.add_task("", status="")

    def start_pass(self, number: int, passes: int, batches: int) -> None:
        super().start_pass(number, passes, batches)
        self._bar.reset(self._task, total=batches, description=self._title, status="")
        self._bar.start()

    def _show(self, status: str) -> None:
        self._bar.update(self._task, completed=self._done, status=status, refresh=True)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_display(best_by: str) -> Iterator[Progress]:
    with contextlib.closing((_Bar if sys.stderr.isatty() else _Lines)(best_by)) as display:
        yield display
