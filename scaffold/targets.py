"""What kind of thing is to be predicted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from oarlock.data.encoders.categories import NO, YES
from oarlock.data.sources.labelled_lines import LABEL_SEPARATOR
from oarlock.data.spelling import distinct_values, natural_order, spelling_key, value_key
from oarlock.errors import DataError, listed
from oarlock.scaffold import column_names as names
from oarlock.scaffold.column_types import (
    Guess,
    case_matters,
    describe_category,
    described,
    is_spelled_as_codes,
    natural_type,
)
from oarlock.scaffold.file_columns import unreadable_files
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.sample import Profile

_BY_TASK = {
    "classification": "category",
    "regression": "number",
    "forecast": "number",
    "multilabel": "labels",
    "tagging": "tokens",
    "segmentation": "mask",
}
_MOST_NUMBERED_CLASSES = 20
_NAME_ANOTHER = "Name another with --target."
_SORT_FILES = "Put the files of each class in a folder of their own."


def _separator(profile: Profile) -> str:
    """What stands between the labels of a cell, if it looks as if they hold several."""
    for mark in ";|,":
        pieces = {piece.strip() for text in profile.counts for piece in text.split(mark)}
        if profile.share(re.compile(re.escape(mark)).search) > 0.05 and len(pieces) < len(
            profile.counts
        ):
            return mark
    return ""


def _lists_kind(profile: Profile, inputs: Sequence[Guess]) -> str:
    """What a target with a list in each cell is: a mask, tags, labels or a series."""
    longest = max(profile.nested, key=len, default=[])
    if len(longest) and isinstance(longest[0], list | np.ndarray):
        is_whole = np.asarray(longest[0][:1], object).ndim == 1 and all(
            isinstance(value, int | np.integer) for value in longest[0]
        )
        return "mask" if is_whole and any(each.type == "image" for each in inputs) else "series"
    own = profile.rows.lists(profile.name)
    lengths = list(map(len, own))
    tokens = [each.name for each in inputs if each.type == "tokens"]
    if natural_type(profile) == "series":
        are_whole = all(item.lstrip("-").isdecimal() for cell in own for item in cell)
        # Lists of one length would be flags or quantities, not the numbers of tags or labels.
        if not (are_whole and (len(set(lengths)) > 1 or tokens)):
            return "series"
    are_tags = any(list(map(len, profile.rows.lists(name))) == lengths for name in tokens)
    return "tokens" if are_tags else "labels"


def _are_numbered_classes(profile: Profile) -> bool:
    if is_spelled_as_codes(profile):
        return True
    most = profile.filled / 3
    if names.subject_of(profile.name) not in names.CLASS and not names.is_named_id(profile.name):
        most = min(most, _MOST_NUMBERED_CLASSES)
    values = profile.numbers if profile.plain_numbers is None else profile.plain_numbers
    return profile.is_whole and len(np.unique(values)) <= max(most, 2)


def _kind(profile: Profile, inputs: Sequence[Guess]) -> str:
    kind = natural_type(profile)
    table = profile.rows.table
    if table.kind == "fasttext" and any(LABEL_SEPARATOR in text for text in profile.counts):
        return "labels"
    if table.kind in ("folder", "lines", "fasttext", "labelled", "classified series"):
        return "category"
    if table.kind == "series":
        return "number"
    if profile.declared == "category" or (profile.declared and kind == "date"):
        return "category"
    if kind == "image":
        return "mask"
    if kind in ("series", "tokens"):
        return _lists_kind(profile, inputs)
    if kind == "number":
        return "category" if _are_numbered_classes(profile) else "number"
    return "labels" if kind == "category" and _separator(profile) else kind


def guess_targets(
    profiles: Sequence[Profile], inputs: Sequence[Guess], options: InitOptions
) -> list[Guess]:
    """What to take each target for.

    Several columns of yes and no become one set of labels, with their names in `column`.
    """
    for profile in profiles:
        if not (profile.nested or profile.counts):
            fix = _SORT_FILES if profile.rows.table.kind == "folder" else _NAME_ANOTHER
            raise DataError(
                f"{profile.rows.table.name}: the target, {profile.name!r}, has no values. {fix}"
            )
        if reason := unreadable_files(profile):
            raise DataError(
                f"{profile.rows.table.name}: the target, {profile.name!r}, is {reason}. "
                f"{_NAME_ANOTHER}"
            )
    are_flags = all(set(map(value_key, each.counts)) <= {*YES, *NO} for each in profiles)
    if len(profiles) > 1 and are_flags and options.task in (None, "multilabel"):
        flags = [each.name for each in profiles]
        return [
            Guess(
                "labels", "labels", f"yes or no for {listed(flags)}", {"column": flags}, len(flags)
            )
        ]
    return [
        _target(each, _BY_TASK.get(options.task or "") or _kind(each, inputs), options)
        for each in profiles
    ]


def _target(profile: Profile, kind: str, options: InitOptions) -> Guess:
    place = f"{profile.rows.table.name}: the target, {profile.name!r},"
    guess = Guess(profile.name, kind)
    if kind in ("date", "series"):
        raise DataError(
            f"{place} is a {kind}, and not a class or a number. Name another with --target."
        )
    if options.label_map and kind in ("category", "labels"):
        guess.settings["label_map"] = dict(options.label_map)
    if kind == "number":
        number = described(profile, kind)
        guess.about = number.about.replace(", with a long tail", "")
        guess.is_amount = number.is_amount
    elif kind == "labels" and natural_type(profile) in ("tokens", "series"):
        _describe_labels(profile, guess)
    elif kind == "labels":
        guess.settings["separator"] = _separator(profile) or next(
            (m for m in ";|, " if m in "".join(profile.counts)), ";"
        )
        _describe_labels(profile, guess)
    elif kind == "category":
        describe_category(profile, guess)
        guess.settings.pop("min_count", None)
        if not options.task and guess.size > max(10, profile.filled / 2):
            raise DataError(
                f"{place} is different in nearly every row, so there are no classes to learn. Name "
                "another with --target."
            )
        classes = class_counts(profile.counts, guess, profile.rows.table.missing)
        guess.about = f"{len(classes):,} classes: {listed(classes)}"
        if (
            natural_type(profile) == "number"
            and not is_spelled_as_codes(profile)
            and guess.size > 2
            and not options.task
            and profile.rows.table.kind == "table"
        ):
            guess.about += ". For a quantity, give --task regression"
    return guess


def _describe_labels(profile: Profile, guess: Guess) -> None:
    cells = profile.rows.lists(profile.name, guess.settings.get("separator", ";"))
    counts = Counter(label for cell in cells for label in cell)
    guess.size = len(counts)
    if case_matters(counts):
        guess.settings["keep_case"] = True


def class_counts(texts: Counter[str], guess: Guess, missing: Collection[str]) -> dict[str, int]:
    """The rows of each class that these cells stand for, in the order that training gives them."""
    keep_case = bool(guess.settings.get("keep_case"))
    renamed = guess.settings.get("label_map", {})
    by_spelling = {spelling_key(old, keep_case): new for old, new in renamed.items()}
    by_value = {value_key(old, keep_case): new for old, new in renamed.items()}
    counts: Counter[str] = Counter()
    for text, count in texts.items():
        by_value_key = by_value.get(value_key(text, keep_case), text)
        name = by_spelling.get(spelling_key(text, keep_case), by_value_key)
        counts["" if name.casefold() in missing else name] += count
    classes = sorted(distinct_values(counts, keep_case), key=lambda own: natural_order(own[0]))
    return {own[0]: sum(counts[name] for name in own) for own in classes}
