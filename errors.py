"""The errors that users see, and help in wording them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable

_MOST_LISTED = 12


class Error(Exception):
    """Something that the user can put right. The message says where, what and how."""


class ConfigError(Error):
    """A mistake in a config."""


class DataError(Error):
    """A mistake in a data file, a parameter file or a fed array."""


class RunError(Error):
    """A run that was set up rightly could not go on: it diverged, or a file could not be saved."""


class DivergedError(RunError):
    """A NaN or an infinity. A sweep goes on to its next run."""


def listed(names: Iterable[str]) -> str:
    names = list(names)
    shown = ", ".join(names[:_MOST_LISTED])
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def out_of_range(name: str, value: float, lowest: float, beyond: float) -> str | None:
    """What to say if `value` is not from `lowest` to below `beyond`."""
    if lowest <= value < beyond:
        return None
    wanted = f"from {lowest} to below {beyond}" if beyond < math.inf else f"{lowest} or more"
    return f"{name} is {value}. It must be {wanted}."


def suggest(found: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name or, if none is near, lists them."""
    by_lower_case = {name.lower(): name for name in known}
    shuffled = [name for name in by_lower_case if sorted(name) == sorted(found.lower())]
    nearest = difflib.get_close_matches(found.lower(), shuffled or by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    if not by_lower_case:
        return "There are none to choose from."
    return f"Choose from: {listed(by_lower_case.values())}."
