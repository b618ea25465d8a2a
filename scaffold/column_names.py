"""What the whole words of a column's name suggest. The values have the last word."""

from __future__ import annotations

import re

from oarlock.data.images.lookup import name_words


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID = word_set("id uuid guid")
ROW_NUMBER = word_set("index idx key no nr num number row rowid rownames rownum serial")
CODE = word_set("code zip zipcode postal postcode")
CLASS = word_set("label labels class category digit")
TIME = word_set(
    "date datetime time timestamp ts epoch year quarter month week day hour period step timestep t"
)
_TIME_UNITS = word_set("s sec secs seconds ms us ns utc")
PEOPLE = word_set(
    "patient customer client user speaker participant person respondent individual member student "
    "employee author writer player donor mrn pid uid"
)
# Each may also be a plain category, as a device is in "phone" or "tablet".
OTHER_GROUPS = word_set(
    "subject device session household family account recording visit encounter trial sensor "
    "machine vehicle animal video document conversation group"
)
# New rows are of the same ones as the old, so a model is right to learn each.
PLACES_AND_GOODS = word_set("store shop branch site station product item sku article movie model")
KINDS = CODE - {"code"} | word_set(
    "type kind category class segment brand make region country state province county city town "
    "district area zone neighborhood neighbourhood language currency department dept industry "
    "sector occupation color colour size status channel species genre"
)
_NUMBERED = word_set("id sample record case serial order invoice ticket policy phone")
# What pandas, Arrow and R call an index that had no name, once it is read and written again.
_WRITTEN_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|level_0|\.\.\.1|row\.?names")


def is_written_index(name: str) -> bool:
    """Whether pandas, Arrow or R gives this name to an index that had none."""
    return bool(_WRITTEN_INDEX.fullmatch(name))


def words_of(name: str) -> list[str]:
    """A name's words in lower case, without its numbers: `PatientID_2` has patient and id."""
    words = [word for word in name_words(name) if not word.isdecimal()]
    stem = words[-1].removesuffix("id") if words else ""
    if stem in PEOPLE | OTHER_GROUPS | PLACES_AND_GOODS and stem != words[-1]:
        return [*words[:-1], stem, "id"]
    return words


def last_word(name: str) -> str:
    """The word that says what a column is: `class_size` is a size."""
    return "".join(words_of(name)[-1:])


def is_named_id(name: str) -> bool:
    """Whether a name is that of an id, as `user_id` and `patient_no` are."""
    words = words_of(name)
    if len(words) > 1 and words[-1] in ("no", "nr", "num", "number"):
        return words[-2] in PEOPLE | OTHER_GROUPS | _NUMBERED
    return not ID.isdisjoint(words[:1] + words[-1:])


def is_named_time(name: str) -> bool:
    """Whether a name is that of a time, as `Time (s)` is, and `day_7` or `cups_per_day` not."""
    words = name_words(name)
    if words[-1:] and words[-1] in _TIME_UNITS:
        words.pop()
    return "per" not in words and not TIME.isdisjoint(words[-1:])


def subject_of(name: str) -> str:
    """What a column names or numbers: a patient, in `patient`, `patient_no` and `id_patient`."""
    words = [word for word in words_of(name) if word not in ID]
    while words and words[-1] in ROW_NUMBER | {"name", "code", "ref", "hash"}:
        words.pop()
    return "".join(words[-1:])
