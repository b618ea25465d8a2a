"""Scores and times as text, the same in a terminal and on the page."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

_SHARES = re.compile(
    r"(top_\d+_|baseline_)?accuracy|(chunk_)?f1|precision|recall|iou|(label|token)_error_rate|exact_match"
)
_DETAILS = re.compile(
    r"pass|step|learning_rate|seconds|samples|top_|precision|recall|f1|auc|pr_auc|mae|r2"
)


def score(key: str, value: float) -> str:
    """The value of the metric `key`: a share as a percentage, and any other to five digits."""
    return f"{value:.2%}" if _SHARES.match(key) else f"{value:.5g}"


def duration(seconds: float) -> str:
    """A time in seconds, minutes or hours, whichever reads best."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def main_scores(keys: Iterable[str], wanted: str = "") -> list[str]:
    """The scores that are worth a place in one line, and `wanted` whatever it is."""
    return [key for key in keys if key == wanted or not _DETAILS.match(key)]


def headline(scores: Mapping[str, float], wanted: str = "") -> str:
    """The main scores in one line."""
    return ", ".join(f"{key} {score(key, scores[key])}" for key in main_scores(scores, wanted))
