"""The queue of jobs, from which one thread takes a batch at a time.

No job is held back to fill a batch: those that came during one batch make the next.
"""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from oarlock.serving.answering import Outcome, outcomes_of
from oarlock.serving.endpoint import Job


class _Waiting(NamedTuple):
    job: Job
    outcome: asyncio.Future[Outcome]


class Batcher:
    """Runs jobs on `model_thread`, oldest first. Only the event loop may call it."""

    def __init__(self, model_thread: ThreadPoolExecutor) -> None:
        self._model_thread = model_thread
        self._waiting: list[_Waiting] = []
        self._running: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> asyncio.Future[Outcome]:
        """The job's outcome. If that is cancelled before its turn, the job is dropped."""
        outcome = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(job, outcome))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return outcome

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        while batch := self._next_batch():
            jobs = [each.job for each in batch]
            outcomes = await loop.run_in_executor(self._model_thread, outcomes_of, jobs)
            for each, outcome in zip(batch, outcomes, strict=True):
                if not each.outcome.done():
                    each.outcome.set_result(outcome)

    def _next_batch(self) -> list[_Waiting]:
        """Takes the oldest job, and those that can share its batch."""
        batch: list[_Waiting] = []
        later = []
        load = 0.0
        for each in self._waiting:
            if each.outcome.done():
                continue
            if not batch or (_can_share(batch[0].job, each.job) and load + each.job.load <= 1):
                batch.append(each)
                load += each.job.load
            else:
                later.append(each)
        self._waiting = later
        return batch


def _can_share(first: Job, other: Job) -> bool:
    is_alike = other.endpoint is first.endpoint and other.batch_key == first.batch_key
    return is_alike and first.batch_key is not None
