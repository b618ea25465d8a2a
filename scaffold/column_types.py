"""What each column looks like."""

from __future__ import annotations

import functools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.data.cells import CellError
from oarlock.data.encoders.numbers import DAY
from oarlock.data.sentences import words
from oarlock.data.spelling import distinct_values, spelling_key
from oarlock.errors import DataError, Error
from oarlock.scaffold import column_names as names
from oarlock.scaffold.file_columns import holds_images, unreadable_files
from oarlock.scaffold.sample import Profile

DROPPED = "dropped"
MOST_ONE_HOT = 50
_SKEWED, _SKEWED_AMOUNT = 3, 1
_PADDED = re.compile(r"0\d+")
_TYPED_EITHER_WAY = frozenset(("y", "n", "no", "t", "f", "m", "ok"))


@dataclass
class Guess:
    """What a column is taken for: its type in data.columns, or DROPPED, and why."""

    name: str
    type: str
    about: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # of its entry
    size: int = 0  # how many different values it has
    channels: int = 1  # of a series
    is_amount: bool = False  # a number that is never negative, and has a long upper tail


def _is_mostly(profile: Profile, test: Callable[[str], object]) -> bool:
    """Whether nearly all cells pass a test. A stray one is reported when the column is read."""
    count = profile.counts.total()
    return profile.share(test) >= min(0.9, (count - 1) / count if count >= 5 else 1) - 1e-9


def _is_numeric(profile: Profile) -> bool:
    def test(text: str) -> bool:
        return profile.parser.is_number(text) or text.casefold() in profile.parser.no_number

    some = list(profile.counts)[:1000]
    # A word such as "unknown" may fill many cells. Reading it says how to make it a gap.
    has_markers = len(some) > 15 and sum(not test(text) for text in some) <= 3
    if not (has_markers or _is_mostly(profile, test)) or not profile.share(
        profile.parser.is_number
    ):
        return False
    unit = profile.parser.common_unit(some)
    others = [
        text
        for text in some
        if not test(text) or profile.parser.common_unit([text]) not in ("", unit)
    ]
    # 0, 1, 2 and 3+ are categories; so are 2a, 4b and 9c.
    is_choice = len(profile.counts) <= 12 and any(profile.counts[text] > 1 for text in others)
    return not is_choice and len(others) <= max(1, len(some) // 4)


def _is_dates(profile: Profile) -> bool:
    def test(text: str) -> bool:
        return text.casefold() in profile.parser.no_number or profile.parser.is_date(text)

    return _is_mostly(profile, test) and profile.share(profile.parser.is_date) > 0


def _is_list(profile: Profile, text: str) -> bool:
    try:
        return profile.parser.written_list(text) is not None
    except CellError:
        return False


def _type_of_cells(profile: Profile) -> str:
    if holds_images(profile):
        return "image"
    if profile.nested:
        first = next((cell for cell in profile.nested if len(cell)), [0])
        is_listed = profile.rows.table.kind == "conll" or isinstance(first[0], str)
        return "tokens" if is_listed else "series"
    if not profile.counts:
        return DROPPED
    if profile.declared:  # a text is no number, but JSON has no other way to hold a date
        return "date" if profile.declared == "text" and _is_dates(profile) else "category"
    if profile.plain_numbers is not None:
        return "number"
    if _is_dates(profile):
        return "date"
    if _is_numeric(profile):
        return "number"
    if _is_mostly(profile, profile.parser.is_series) and profile.share(re.compile(r"\d").search):
        return "series"
    return "tokens" if _is_mostly(profile, functools.partial(_is_list, profile)) else "category"


def natural_type(profile: Profile) -> str:
    """What a column's cells are, before any thought of what it is good for."""
    profile.natural_type = profile.natural_type or _type_of_cells(profile)
    return profile.natural_type


def guess_input(profile: Profile, is_alone: bool) -> Guess:
    """What to take an input for. `is_alone` says that it is the only one."""
    name = profile.name
    if reason := unreadable_files(profile):
        return Guess(name, DROPPED, reason)
    kind = natural_type(profile)
    if kind == DROPPED:
        return Guess(name, DROPPED, "empty")
    if _is_constant(profile):
        return Guess(name, DROPPED, "always the same")
    if kind == "number" and _is_index(profile, is_alone):
        return Guess(name, DROPPED, "it numbers the rows")
    if kind == "number" and not is_alone and _is_code(profile):
        if names.is_named_id(name) and profile.distinct > max(10, profile.filled / 3):
            return Guess(name, DROPPED, "different in most rows, like an id")
        kind = "category"
    elif kind == "category" and profile.declared != "category" and _is_text(profile, is_alone):
        kind = "text"
    if kind == "category" and _is_mostly_different(profile):
        return Guess(name, DROPPED, "different in most rows, like an id")
    return described(profile, kind)


def token_columns(inputs: Sequence[Guess]) -> list[Guess]:
    """The columns that a tagger reads. The first, which has the most values, is its words."""
    found = [each for each in inputs if each.type in ("tokens", "text", "category")]
    if not found:
        raise Error("tags need a column of tokens to go with. Name it: --type COLUMN=tokens.")
    return sorted(found, key=lambda each: (each.type != "text", -each.size))


def _is_constant(profile: Profile) -> bool:
    if natural_type(profile) == "tokens":
        return len(_tokens(profile)) < 2
    return not profile.nested and profile.distinct == 1 and profile.filled == profile.total


def _is_mostly_different(profile: Profile) -> bool:
    return profile.filled >= 10 and profile.distinct > 0.5 * profile.filled


def _is_text(profile: Profile, is_alone: bool) -> bool:
    if profile.rows.table.kind != "table":
        return True
    is_varied = _is_mostly_different(profile)
    if is_alone and (is_varied or profile.distinct > 1000):
        return True
    if not is_varied and profile.distinct <= MOST_ONE_HOT:
        return False
    some = list(profile.counts)[:500]
    length = statistics.mean(sum(word.isalnum() for word in words(text)) for text in some)
    return length >= 4 and profile.share(lambda text: " " in text or not text.isascii()) > 0.5


def is_spelled_as_codes(profile: Profile) -> bool:
    """Whether to read its cells as numbers would lose what they tell apart: 01, or 1.1 and 1.10."""
    if profile.plain_numbers is None:
        return False
    if profile.share(_PADDED.fullmatch) > 0.02 and profile.share(str.isdecimal) == 1:
        return True
    if profile.distinct > MOST_ONE_HOT and names.last_word(profile.name) not in names.CODE:
        return False
    spellings = Counter(profile.plain_numbers.tolist())
    # Programs write 2 or 2.0 as they please, but none writes 2.5 in two ways, or 2 in three.
    return any(count > 1 + value.is_integer() for value, count in spellings.items())


def _is_code(profile: Profile) -> bool:
    if is_spelled_as_codes(profile):
        return True
    word = names.last_word(profile.name)
    is_id = names.is_named_id(profile.name)
    if not (is_id or word in names.CODE) or not profile.is_whole or profile.unit:
        return False
    is_amount = "of" in names.words_of(profile.name)  # as in lines of code
    return not is_amount


def _is_index(profile: Profile, is_alone: bool) -> bool:
    """Whether whole numbers only tell the rows apart, in whatever order and with whatever gaps."""
    table = profile.rows.table
    if not profile.is_whole or profile.unit or profile.filled < profile.total:
        return False
    is_nameless = profile.name in table.nameless or names.is_written_index(profile.name)
    if is_nameless and profile.numbers.min() >= 0:
        return True
    if is_alone or profile.distinct < max(10, profile.filled):
        return False
    span = np.ptp(profile.numbers) + 1
    is_rising = bool((np.diff(profile.numbers) > 0).all())
    if span <= 1.05 * profile.total + 1 and (is_rising or 0 <= profile.numbers.min() <= span / 20):
        return True
    is_named = names.last_word(profile.name) in names.ROW_NUMBER
    is_of_r = profile.name == table.names[0] == "X"
    # Among so many quantities in so small a range, some would be equal.
    chance_repeats = profile.total**2 / (2 * span)
    is_key = is_named and len(names.words_of(profile.name)) > 1 and _has_one_length(profile)
    return is_key or ((is_named or is_of_r) and (is_rising or bool(chance_repeats >= 3)))


def _has_one_length(profile: Profile) -> bool:
    return len(set(map(len, profile.counts))) == 1


def _tokens(profile: Profile) -> set[str]:
    return {token for cell in profile.rows.lists(profile.name) for token in cell}


def described(profile: Profile, kind: str) -> Guess:
    """The guess that a column has this type, with the settings that suit it."""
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
        guess.size = len(_tokens(profile))
        guess.about = f"{guess.size:,} different ones"
        guess.settings = {"lowercase": True, "min_count": 2} if guess.size > 200 else {}
    elif kind == "series":
        cells = profile.rows.series(profile.name)
        lengths = list(map(len, cells))
        guess.channels = max(cell.shape[1] for cell in cells)
        guess.about = f"{min(lengths)} to {max(lengths)} steps"
        guess.size = int(statistics.median(lengths))
    if not profile.nested and kind != "image" and profile.filled < profile.total:
        guess.about += f", {1 - profile.filled / profile.total:.1%} missing"
    return guess


def _describe_number(profile: Profile, guess: Guess) -> None:
    values = profile.numbers
    if len(values):
        guess.about = f"{values.min():g} to {values.max():g}"
        skew = np.mean(((values - values.mean()) / (values.std() or 1)) ** 3)
        guess.is_amount = skew > _SKEWED_AMOUNT and not profile.has_negative
        if abs(skew) > _SKEWED and abs(values).max() > 50:
            guess.settings["log"] = True
            guess.about += ", with a long tail"


def case_matters(counts: Counter[str]) -> bool:
    """Whether values that differ only in letter case are different: Aa and aa, or mW and MW.

    A word in small letters, in capitals and with a capital is one, as people type it.
    """
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        spellings[spelling_key(text)][spelling_key(text, keep_case=True)] += count
    twins = {key: own for key, own in spellings.items() if len(own) > 1}
    if not twins or spellings.keys() <= _TYPED_EITHER_WAY | {"yes"}:
        return False
    if all(sum(map(str.isalpha, key)) <= 2 for key in twins):
        return not twins.keys() <= {"no", "ok"}
    # People who type carelessly do so in every word, or else seldom.
    is_even = all(4 * min(own.values()) >= max(own.values()) > 2 for own in twins.values())
    return is_even and 2 * len(twins) <= len(spellings)


def describe_category(profile: Profile, guess: Guess) -> None:
    """Fills in the size and the settings of a category."""
    is_exact = profile.rows.table.kind in ("folder", "lines") or bool(profile.declared)
    has_twins = len(set(map(spelling_key, profile.counts))) < len(profile.counts)
    keep_case = has_twins and (is_exact or case_matters(profile.counts))
    if keep_case:
        guess.settings["keep_case"] = True
    merged = len(profile.counts) - len(distinct_values(profile.counts, keep_case))
    guess.size = profile.distinct - merged
    guess.about = f"{guess.size:,} values"
    if guess.size > MOST_ONE_HOT:
        guess.settings["min_count"] = 3


def _describe_date(profile: Profile, guess: Guess) -> None:
    seconds = profile.some_cells.dates(profile.name)
    seconds = np.unique(seconds[~np.isnan(seconds)])
    if not len(seconds):
        raise DataError(f"{profile.rows.table.name}: column {profile.name!r} has no date in it.")
    days = np.ptp(seconds) / DAY
    step = np.median(np.diff(seconds)) / DAY if len(seconds) > 1 else 0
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
    guess.about = f"about {length:.0f} words each" if length >= 1.5 else "a word each"
    guess.size = round(length)
