"""Answers a batch of jobs, so that a job's fault is no other job's."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence

from oarlock.errors import ConfigError, Error
from oarlock.serving.endpoint import Endpoint, Job
from oarlock.serving.json_text import json_list
from oarlock.serving.refusal import Refusal, internal_error

Outcome = bytes | Refusal  # the body of an answer, or else why there is none

# How Chunk.place starts a message, in the tables that `table_of` names.
_PLACE = re.compile(r"(the data|history|future), row (\d+): ")
_OPTION = re.compile(r"(?<= )--(steps|future|chat)( FILE)?")
_log = logging.getLogger(__name__)


def outcomes_of(jobs: Sequence[Job]) -> list[Outcome]:
    """The outcome of each of some jobs that may share a batch."""
    found: dict[int, Outcome] = {}
    left = dict(enumerate(jobs))
    while left:
        own = list(left.values())
        try:
            found |= zip(left, _answers(own), strict=True)
            break
        except Exception as error:
            blamed = _blame(error, own)
        if blamed is None:  # only running them apart shows whose fault it is
            found |= {number: outcomes_of([job])[0] for number, job in left.items()}
            break
        position, refusal = blamed
        number = list(left)[position]
        found[number] = refusal
        del left[number]
    return [found[number] for number in range(len(jobs))]


def _answers(jobs: Sequence[Job]) -> list[bytes]:
    endpoint = jobs[0].endpoint
    items = endpoint.answer(jobs) if any(job.samples for job in jobs) else []
    if len(jobs) == 1:
        return [json_list(endpoint.answer_key, items)]
    if len(items) != sum(job.samples for job in jobs):  # or a client would get another's rows
        raise ValueError("the model's answers do not match its rows")
    bodies = []
    start = 0
    for job in jobs:
        bodies.append(json_list(endpoint.answer_key, items[start : start + job.samples]))
        start += job.samples
    return bodies


def _blame(error: Exception, jobs: Sequence[Job]) -> tuple[int, Refusal] | None:
    """The position of the job at fault, and its refusal; or None, if the error does not say."""
    if isinstance(error, Error) and (place := _PLACE.match(str(error))):
        row = int(place[2])
        for position, job in enumerate(jobs):
            if row <= job.samples or len(jobs) == 1:
                return position, _of_row(job, place[1], row, str(error)[place.end() :])
            row -= job.samples
    if len(jobs) > 1:
        return None
    if isinstance(error, Refusal):
        return 0, error
    if isinstance(error, Error) and not isinstance(error, ConfigError):  # which names its file
        return 0, Refusal(_for_a_client(str(error), jobs[0].endpoint))
    _log.error("a request to %s failed.", jobs[0].endpoint.path, exc_info=error)
    return 0, internal_error()


def _of_row(job: Job, table: str, row: int, problem: str) -> Refusal:
    names = [column.name for column in job.endpoint.columns]
    column = names[0] if len(names) == 1 else None
    for name in names:
        if problem.startswith(start := f"column {name!r}: "):
            column = name
            problem = problem.removeprefix(start)
            break
    key = job.endpoint.required[0] if table == "the data" else table
    return Refusal.of_row(key, row, column, _for_a_client(problem, job.endpoint))


def _for_a_client(message: str, endpoint: Endpoint) -> str:
    """The message with no path of ours, and with a request's names for the command's options."""
    model_file = re.escape(endpoint.predictor.resolved.source.name)
    message = re.sub(rf"(?<!\S){model_file}(:\d+)*(?=[:,])", "the model", message)
    return _OPTION.sub(r'"\1"', message).replace("the data, row", "row")
