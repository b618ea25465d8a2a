"""`oarlock generate`."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from typing import Any

from oarlock.commands import streams
from oarlock.commands.inputs import open_kernels
from oarlock.model.generation.texts import Ending
from oarlock.model.predictor import TablePredictor

_log = logging.getLogger(__name__)


def generate(
    model: str,
    prompt: str,
    overrides: Sequence[str],
    device: str,
    threads: int | None,
    **options: Any,
) -> None:
    predictor = TablePredictor.open(
        model, overrides, device=device, threads=threads, open_kernels=open_kernels
    )
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    streams.use_utf8()
    pieces = predictor.stream(prompt, **options)
    try:
        while True:
            print(next(pieces), end="", flush=True)
            streams.stop_if_lost(sys.stdout)
    except StopIteration as end:
        print(flush=True)
        if end.value is Ending.CONTEXT_LENGTH:
            _log.info("It stopped at the most that this model can read.")
        elif end.value is Ending.MAX_LENGTH and options["max_length"] is None:
            _log.info("It stopped at the usual length. --max-length allows more.")
