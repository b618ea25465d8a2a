"""Warnings about a file."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection

_log = logging.getLogger(__name__)


class Warnings:
    """What a user should know of a file. Each kind is said once, with how often it happened."""

    def __init__(self) -> None:
        self._first: dict[object, str] = {}
        self._counts: Counter[object] = Counter()

    def add(self, kind: object, message: str, count: int = 1) -> None:
        self._first.setdefault(kind, message)
        self._counts[kind] += count

    def messages(self, without: Collection[str] = ()) -> list[str]:
        """A note on a column has the kind (what, column), and `without` names the first."""
        return [
            message + f" ({self._counts[kind]:,} in all)" * (self._counts[kind] > 1)
            for kind, message in self._first.items()
            if not (isinstance(kind, tuple) and kind[0] in without)
        ]

    def report(self) -> None:
        for message in self.messages():
            _log.warning("%s", message)
