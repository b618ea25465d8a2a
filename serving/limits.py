"""The most that a request may ask for. docs/serving.md lists the same."""

from __future__ import annotations

from dataclasses import dataclass

MEGABYTE = 1 << 20
MOST_NESTING = 16  # of lists and objects in a body
MOST_HEAD_BYTES = 64 << 10  # of a request's line and headers
HELD_BODIES = 16  # all the bodies in hand may be as large as so many of the largest


@dataclass(frozen=True)
class Limits:
    """The limits that `oarlock serve` has an option for: `rows` is --max-rows."""

    megabytes: int = 8  # of a body
    rows: int = 10_000  # of each table in a request
    cell: int = 50_000  # the characters of a text, or the values of a list
    megapixels: int = 50  # of all the images in a request
    length: int = 1024  # new tokens for each prompt
    paths: int = 64  # prompts times beam size
    steps: int = 1000  # of a forecast
    queue: int = 512  # requests that have been accepted and not yet answered
    seconds: int = 30  # for the headers to arrive, and again for the body

    @property
    def body_bytes(self) -> int:
        return self.megabytes * MEGABYTE
