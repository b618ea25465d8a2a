"""What each column looks like."""

from __future__ import annotations

import re
import statistics
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np

from oarlock.data.cells.dates import looks_like_date
from oarlock.data.cells.names import value_key
from oarlock.data.cells.numbers import NO_NUMBER, common_unit, looks_like_number
from oarlock.data.cells.words import words
from oarlock.data.encoders.numbers import DAY
from oarlock.data.sources.folders import PICTURES
from oarlock.scaffold.sample import Profile

DROPPED = "dropped"
MOST_ONE_HOT = 50
_ID_NAME = re.compile(
    r"(?i)(.*[ _.-])?(id|uuid|guid|key|index|idx|no|nr|row|serial)\.?|unnamed.*|"
    r"(sample|record|case|serial) ?number|(?-i:.*[a-z]I[Dd])"
)
_CODE_NAME = re.compile(r"(?i).*(zip|postal|postcode|code)|(.*[ _.-])?id|(?-i:.*[a-z]I[Dd])")
_NUMBERS_IN_A_CELL = re.compile(r"\[?\s*(?:[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?(?:[\s,;]+|\s*\]?$)){4,}")
_SKEWED = 3


@dataclass
class Guess:
    name: str
    type: str
    about: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # of its entry
    size: int = 0  # how many different values it has


def _is_mostly(profile: Profile, test: Any) -> bool:
    """A stray cell does not change what a column is. It is reported when the column is read."""
    count = profile.counts.total()
    return profile.share(test) >= min(0.9, (count - 1) / count if count >= 5 else 1) - 1e-9


def is_numeric(profile: Profile) -> bool:
    def test(text: str) -> bool:
        return looks_like_number(text) or text.casefold() in NO_NUMBER

    some = list(profile.counts)[:1000]
    # A word such as "unknown" may fill many cells. Reading it says how to make it a gap.
    has_markers = len(some) > 15 and sum(not test(text) for text in some) <= 3
    if not (has_markers or _is_mostly(profile, test)) or not profile.share(looks_like_number):
        return False
    unit = common_unit(some)
    others = [text for text in some if not test(text) or common_unit([text]) not in ("", unit)]
    # 0, 1, 2 and 3+ are categories; so are 2a, 4b and 9c.
    is_choice = len(profile.counts) <= 12 and any(profile.counts[text] > 1 for text in others)
    return not is_choice and len(others) <= max(1, len(some) // 4)


def numbers_of(profile: Profile) -> np.ndarray[Any, Any]:
    values = profile.rows.numbers(profile.name, common_unit(list(profile.counts)[:100]))
    return np.asarray(values[~np.isnan(values)])


def natural_type(profile: Profile) -> str:
    """What its cells are, before any thought of what it is good for."""
    if profile.nested:
        first = next((cell for cell in profile.nested if len(cell)), profile.nested[0])
        if isinstance(first, np.ndarray) and (
            first.ndim == 3 or (first.ndim == 2 and first.dtype in (np.uint8, bool))
        ):
            return "image"
        is_listed = profile.rows.table.kind == "conll" or (
            len(first) > 0 and isinstance(first[0], str)
        )
        return "tokens" if is_listed else "series"
    if not profile.counts:
        return DROPPED
    if _is_mostly(profile, lambda text: PurePath(text).suffix.lower() in PICTURES):
        return "image"
    if _is_mostly(profile, looks_like_date):
        return "date"
    if is_numeric(profile):
        return "number"
    return (
        "series"
        if profile.share(
            lambda text: _NUMBERS_IN_A_CELL.fullmatch(
                text[:200].rpartition(" ")[0] if len(text) > 200 else text
            )
        )
        > 0.9
        else "category"
    )


def guess_input(profile: Profile, is_alone: bool) -> Guess:
    name, kind, distinct = profile.name, natural_type(profile), 0
    if kind == "tokens" and len({token for cell in profile.nested for token in map(str, cell)}) < 2:
        return Guess(name, DROPPED, "always the same")
    if not profile.nested:
        distinct, filled = len(profile.counts), profile.counts.total()
        if distinct == 0 or (distinct == 1 and filled == len(profile.rows)):
            return Guess(name, DROPPED, "always the same" if distinct else "empty")
        is_unique = filled >= 10 and distinct > 0.5 * filled
        if kind == "number" and not is_alone and _is_code(profile):
            kind = DROPPED if is_unique else "category"
        elif (
            kind == "number"
            and not is_alone
            and distinct >= max(10, filled / 4)
            and _is_id(profile)
        ):
            kind = DROPPED
        elif kind == "category" and (
            is_unique or distinct > MOST_ONE_HOT or profile.rows.table.kind != "table"
        ):
            length = statistics.mean(
                len([w for w in words(text) if w.isalnum()]) for text in list(profile.counts)[:500]
            )
            is_text = (
                (
                    length >= 4
                    and profile.share(lambda text: " " in text or not text.isascii()) > 0.5
                )
                or (is_alone and (is_unique or distinct > 1000))
                or profile.rows.table.kind != "table"
            )
            kind = "text" if is_text else DROPPED if is_unique else "category"
    return (
        Guess(name, kind, "different in most rows, like an id")
        if kind == DROPPED
        else described(profile, kind)
    )


def _is_code(profile: Profile) -> bool:
    is_padded = profile.share(lambda text: re.fullmatch(r"0\d+", text)) > 0.02
    return profile.share(str.isdecimal) == 1 and (
        is_padded or bool(_CODE_NAME.fullmatch(profile.name))
    )


def _is_id(profile: Profile) -> bool:
    values = numbers_of(profile)
    counts_rows = len(profile.counts) == len(values) and np.ptp(values) < 1.05 * profile.total
    counts_rows = counts_rows and (0 <= values.min() <= 1 or (np.diff(values) > 0).all())
    return bool(
        (values == values.round()).all() and (_ID_NAME.fullmatch(profile.name) or counts_rows)
    )


def described(profile: Profile, kind: str) -> Guess:
    """The settings that suit a column of this type."""
    guess = Guess(profile.name, kind)
    if kind == "number":
        _describe_number(profile, guess)
    elif kind == "category":
        describe_category(profile, guess)
    elif kind == "date":
        _describe_date(profile, guess)
    elif kind == "text":
        _describe_text(profile, guess)
    elif kind == "tokens":
        guess.size = len({token for cell in profile.nested for token in map(str, cell)})
        guess.about = f"{guess.size:,} different ones"
        guess.settings = {"lowercase": True, "min_count": 2} if guess.size > 200 else {}
    elif kind == "series":
        lengths = list(map(len, profile.rows.series(profile.name)))
        guess.about, guess.size = (
            f"{min(lengths)} to {max(lengths)} steps",
            int(statistics.median(lengths)),
        )
    gaps = 0 if profile.nested else len(profile.rows) - profile.counts.total()
    guess.about += f", {gaps / len(profile.rows):.1%} missing" * bool(gaps)
    return guess


def _describe_number(profile: Profile, guess: Guess) -> None:
    values = numbers_of(profile)
    if len(values):
        guess.about, spread = f"{values.min():g} to {values.max():g}", values.std()
        skew = np.mean(((values - values.mean()) / (spread or 1)) ** 3)
        if abs(skew) > _SKEWED and abs(values).max() > 50:
            guess.settings["log"], guess.about = True, guess.about + ", with a long tail"


def describe_category(profile: Profile, guess: Guess) -> None:
    guess.size = len(set(map(value_key, profile.counts)))
    if max(map(len, profile.counts), default=0) == 1 and len(profile.counts) > guess.size + 2:
        guess.settings["keep_case"], guess.size = True, len(profile.counts)  # they are letters
    guess.about = f"{guess.size:,} values"
    if guess.size > MOST_ONE_HOT:
        guess.settings["min_count"] = 3


def _describe_date(profile: Profile, guess: Guess) -> None:
    seconds = profile.rows.dates(profile.name)
    seconds = np.unique(seconds[~np.isnan(seconds)])
    days, step = np.ptp(seconds) / DAY, np.median(np.diff(seconds)) / DAY if len(seconds) > 1 else 0
    parts = {
        "trend": True,
        "year": days > 300,
        "week": days > 13 and step < 20,
        "day": len(np.unique(seconds % DAY)) > 1,
    }
    guess.settings["parts"] = [part for part, wanted in parts.items() if wanted]
    guess.about = " to ".join(
        str(np.datetime64(int(each), "s").astype("M8[D]")) for each in seconds[[0, -1]]
    )
    if 0 <= seconds[0] <= seconds[-1] < DAY:
        guess.about = "a time of day"


def _describe_text(profile: Profile, guess: Guess) -> None:
    length = statistics.mean(len(words(text)) for text in list(profile.counts)[:500] or [""])
    guess.settings = (
        {"characters": True}
        if length < 2.5 and not profile.share(lambda text: " " in text) > 0.5
        else {}
    )
    guess.about = "read by characters" if guess.settings else f"about {length:.0f} words each"
    guess.size = round(length)
