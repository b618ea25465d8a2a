"""What kind of thing is to be predicted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oarlock.data.cells.names import natural_order, value_key
from oarlock.data.encoders.categories import NO, YES
from oarlock.errors import DataError, listed
from oarlock.scaffold.guesses import Guess, describe_category, described, natural_type, numbers_of
from oarlock.scaffold.sample import Profile
from oarlock.scaffold.wishes import Wishes

_BY_TASK = {
    "classification": "category",
    "regression": "number",
    "forecast": "number",
    "multilabel": "labels",
    "tagging": "tokens",
    "segmentation": "mask",
}
_MOST_NUMBERED_CLASSES = 20
_CLASS_NAME = re.compile(r"(?i).*(label|class|category|digit).*")


def _separator(profile: Profile) -> str:
    """What stands between the labels of a cell, if it looks as if they hold several."""
    for mark in ";|,":
        pieces = {piece.strip() for text in profile.counts for piece in text.split(mark)}
        if profile.share(re.compile(re.escape(mark)).search) > 0.05 and len(pieces) < len(
            profile.counts
        ):
            return mark
    return ""


def _kind(profile: Profile, inputs: Sequence[Guess]) -> str:
    kind, table = natural_type(profile), profile.rows.table
    if kind == "image":
        return "mask"
    if (
        kind == "series"
        and profile.nested
        and np.asarray(first := max(profile.nested, key=len)).dtype.kind in "iu"
    ):
        if np.ndim(first) == 2 and any(each.type == "image" for each in inputs):
            return "mask"
        # Lists of one length would be flags or quantities, not the numbers of tags or labels.
        if np.ndim(first) == 1 and (
            len(set(map(len, profile.nested))) > 1 or any(each.type == "tokens" for each in inputs)
        ):
            kind = "tokens"
    if kind == "tokens":
        others = (profile.rows.cells(each.name) for each in inputs if each.type == "tokens")
        own = list(map(len, profile.rows.cells(profile.name)))
        return "tokens" if any(list(map(len, cells)) == own for cells in others) else "labels"
    if table.kind in ("folder", "lines", "classified series", "series"):
        return "number" if table.kind == "series" else "category"
    if kind == "number":
        values = numbers_of(profile)
        most = (
            len(values) / 3
            if _CLASS_NAME.fullmatch(profile.name)
            else min(_MOST_NUMBERED_CLASSES, len(values) / 3)
        )
        return (
            "category"
            if (values == values.round()).all() and len(set(values)) <= max(most, 2)
            else "number"
        )
    return "labels" if kind == "category" and _separator(profile) else kind


def guess_targets(
    profiles: Sequence[Profile], inputs: Sequence[Guess], wishes: Wishes
) -> list[Guess]:
    """Several columns of yes and no become one set of labels, with their names in `column`."""
    for profile in profiles:
        if not (profile.nested or profile.counts):
            raise DataError(
                f"{profile.rows.table.name}: the target, {profile.name!r}, has no values. "
                f"{_FIX[profile.rows.table.kind == 'folder']}"
            )
    are_flags = all(set(map(value_key, each.counts)) <= {*YES, *NO} for each in profiles)
    if len(profiles) > 1 and are_flags and wishes.task in (None, "multilabel"):
        names = [each.name for each in profiles]
        return [Guess("labels", "labels", f"yes or no for {listed(names)}", {"column": names})]
    return [
        _target(each, _BY_TASK.get(wishes.task or "") or _kind(each, inputs), wishes)
        for each in profiles
    ]


_FIX = ("Name another with --target.", "Put the files of each class in a folder of their own.")


def _target(profile: Profile, kind: str, wishes: Wishes) -> Guess:
    place, guess = (
        f"{profile.rows.table.name}: the target, {profile.name!r},",
        Guess(profile.name, kind),
    )
    if kind in ("date", "series"):
        raise DataError(
            f"{place} is a {kind}, and not a class or a number. Name another with --target."
        )
    if kind == "number":
        guess.about = described(profile, kind).about.replace(", with a long tail", "")
    elif kind == "labels" and not profile.nested:
        guess.settings["separator"] = _separator(profile) or next(
            (m for m in ";|, " if m in "".join(profile.counts)), ";"
        )
    elif kind == "category":
        describe_category(profile, guess)
        guess.settings.pop("min_count", None)
        if not wishes.task and guess.size > max(10, profile.counts.total() / 2):
            raise DataError(
                f"{place} is different in nearly every row, so there are no classes to learn. Name "
                "another with --target."
            )
        guess.about = f"{guess.size:,} classes: {listed(class_counts(profile, guess, wishes))}"
        if (
            natural_type(profile) == "number"
            and guess.size > 2
            and not wishes.task
            and profile.rows.table.kind == "table"
        ):
            guess.about += ". For a quantity, give --task regression"
    if wishes.label_map and kind in ("category", "labels"):
        guess.settings["label_map"] = dict(wishes.label_map)
    return guess


def class_counts(profile: Profile, guess: Guess, wishes: Wishes) -> dict[str, int]:
    """In the order in which training will number the classes."""
    keep_case = bool(guess.settings.get("keep_case"))
    renamed = {value_key(old, keep_case): new for old, new in wishes.label_map.items()}
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in profile.counts.most_common():
        text = renamed.get(value_key(text, keep_case), text)
        counts[spellings.setdefault(value_key(text, keep_case), text)] += count
    return {name: counts[name] for name in sorted(counts, key=natural_order)}


def balanced_weights(counts: Sequence[int]) -> list[float]:
    """Each class then counts alike, and a row 1 on average."""
    return [float(f"{weight:.3g}") for weight in sum(counts) / len(counts) / np.array(counts)]
