"""Progress on standard error: a bar on a terminal, one line in a notebook, and many in a log."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TextIO

from oarlock.report.score_text import duration, headline
from oarlock.system.escapes import one_line
from oarlock.trainer.loop import TrainLoop, Watcher
from oarlock.trainer.step import TrainStep

_VALIDATION = "validation_"


class _Lines(Watcher):
    """A line for each pass, and one now and then within a long pass."""

    follows_refit = True
    interval = 30.0  # seconds between reports within a pass

    def __init__(self, period: int | None = None) -> None:
        self._period = period  # in batches, in place of the interval

    def start_pass(self, loop: TrainLoop) -> None:
        self._title = f"{loop.title} {len(loop.history) + 1}/{loop.passes}"
        self._due = time.monotonic() + self.interval

    def batch_done(self, loop: TrainLoop, train_step: TrainStep) -> None:
        is_due = loop.done % self._period == 0 if self._period else time.monotonic() >= self._due
        if is_due:
            self._show(loop, f"{headline(loop.running.result())} ({_pace(loop, train_step.rate)})")
            self._due = time.monotonic() + self.interval

    def _show(self, loop: TrainLoop, status: str) -> None:
        _say(f"{self._title}, batch {loop.done}/{loop.batches}: {status}")

    def end_pass(self, loop: TrainLoop) -> None:
        self.close()
        _say(_pass_line(loop))

    def close(self) -> None:
        """Takes down whatever is drawn."""


class _Bar(_Lines):
    """A bar within each pass, which the line for the pass then replaces."""

    interval = 0.1

    def __init__(self, terminal: TextIO) -> None:
        # Only on a terminal, since it is slow to import.
        from rich import console, progress, table

        super().__init__()
        self._bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(bar_width=12),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False, table_column=table.Column()),
            console=console.Console(file=terminal, force_jupyter=False),
            auto_refresh=False,  # its thread would compete with the kernels' for a core
            transient=True,
        )
        self._task = self._bar.add_task("", status="")

    def start_pass(self, loop: TrainLoop) -> None:
        super().start_pass(loop)
        self._bar.reset(self._task, total=loop.batches, description=self._title, status="")
        self._bar.start()

    def _show(self, loop: TrainLoop, status: str) -> None:
        status = one_line(status)
        self._bar.update(self._task, completed=loop.done, status=status, refresh=True)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


class _OneLine(_Lines):
    """One line of a notebook's cell, which each report replaces."""

    interval = 0.25

    def __init__(self) -> None:
        super().__init__()
        self._latest = ""
        self._width = 0  # of the longest so far, as a shorter line would leave its end
        self._drawn = -self.interval

    def _show(self, loop: TrainLoop, status: str) -> None:
        self._latest = f"{self._title}, batch {loop.done}/{loop.batches}: {status}"
        self._draw()

    def end_pass(self, loop: TrainLoop) -> None:
        self._latest = _pass_line(loop)
        if time.monotonic() >= self._drawn + self.interval:  # a notebook limits the rate of output
            self._draw()

    def _draw(self, end: str = "") -> None:
        line = one_line(self._latest).ljust(self._width)
        self._width = len(line)
        self._drawn = time.monotonic()
        print(f"\r{line}", end=end, file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._latest:
            self._draw(end="\n")


def _is_notebook() -> bool:
    """Whether this is the kernel of Jupyter, Colab or the like."""
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return hasattr(get_shell(), "kernel")


def _pace(loop: TrainLoop, rate: float) -> str:
    speed, seconds_left = loop.pace()
    text = f"rate {rate:.3g}, {speed:,.0f} samples/s"
    return f"{text}, {duration(seconds_left)} left" if seconds_left >= 0.5 else text


def _pass_line(loop: TrainLoop) -> str:
    record = loop.history[-1]
    own = {key: value for key, value in record.items() if not key.startswith(_VALIDATION)}
    held_out = {key.removeprefix(_VALIDATION): record[key] for key in record if key not in own}
    line = f"{loop.title} {record['pass']}/{loop.passes}: {headline(own)}"
    if held_out:
        line += f"; validation {headline(held_out, loop.best_by)}"
    return f"{line} ({record['seconds']:.1f} s, {_pace(loop, record['learning_rate'])})"


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_display(
    period: int | None = None, terminal: TextIO | None = None
) -> Iterator[Watcher]:
    """A watcher that shows the progress. With a `period`, it is a line every so many batches.

    `terminal` is where to draw the bar, if standard error would not pass on its control characters.
    """
    display = _Lines(period)
    if _is_notebook() and not period:
        display = _OneLine()
    elif sys.stderr.isatty() and not period:
        display = _Bar(terminal or sys.stderr)
    with contextlib.closing(display):
        yield display
