"""Looks at the data as a whole: which columns are inputs, which are targets, and how to split."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.data.encoders.numbers import DAY, times
from oarlock.data.sources.arrays import TARGET_NAMES
from oarlock.data.table import Table
from oarlock.errors import DataError, Error, suggest
from oarlock.scaffold import pretrained
from oarlock.scaffold.guesses import DROPPED, Guess, described, guess_input, natural_type
from oarlock.scaffold.images import measure_images
from oarlock.scaffold.sample import Profile, Sample, take_sample
from oarlock.scaffold.targets import balanced_weights, class_counts, guess_targets
from oarlock.scaffold.wishes import Wishes

_INPUT_TYPES = ("number", "category", "date", "text", "tokens", "labels", "series", "image")


@dataclass
class Survey:
    rows: int
    inputs: list[Guess]
    targets: list[Guess]
    dropped: list[Guess]
    data: dict[str, Any] = field(default_factory=dict)  # more for the data section
    shapes: dict[str, list[int]] = field(default_factory=dict)  # of images and masks
    class_weights: dict[str, list[float]] = field(default_factory=dict)
    window: dict[str, int] = field(default_factory=dict)  # its settings, in a forecast
    remarks: list[str] = field(default_factory=list)
    pretrained: str | None = None


def survey(table: Table, wishes: Wishes) -> Survey:
    sample = take_sample(table)

    def named(names: Sequence[str]) -> list[str]:
        found = (of_matrix(name) or [table.names[table.position(name)]] for name in names)
        return list(dict.fromkeys(itertools.chain.from_iterable(found)))

    def of_matrix(name: str) -> list[str]:
        pattern = re.compile(rf"{re.escape(name)}\[\d+\]", re.IGNORECASE)
        return [] if table.has_lines else list(filter(pattern.fullmatch, table.names))

    own = [
        name
        for name in TARGET_NAMES
        if (table.kind != "table" or not table.has_lines)
        and (of_matrix(name) or name in map(str.casefold, table.names))
    ]
    targets = named(wishes.targets or own[:1]) or table.names[-1:]
    types = dict(zip(named(list(wishes.types)), wishes.types.values(), strict=False))
    left_out = named(wishes.drop) + ["file"] * (table.kind in ("folder", "masks"))
    others = [name for name in named(table.names) if name not in targets and name not in left_out]
    guesses = [_input(Profile(sample, name), types.get(name), len(others) == 1) for name in others]
    inputs = [each for each in guesses if each.type != DROPPED]
    dropped = [each for each in guesses if each.type == DROPPED] + [
        Guess(n, DROPPED, "as asked") for n in named(wishes.drop)
    ]
    profiles = [Profile(sample, name) for name in targets]
    found = Survey(sample.total, inputs, [], dropped)
    for key, name in (("time_column", wishes.time), ("group_column", wishes.group)):
        found.data |= {key: named([name])[0]} if name else {}
    if not wishes.targets and not own:
        found.remarks.append(
            f"The last column, {targets[0]!r}, is the target. --target names another."
        )
    if _is_forecast(found, sample, profiles, wishes):
        found.targets = guess_targets(profiles, inputs, Wishes(wishes.data, task="forecast"))
        _drop_what_is_not_known_ahead(found, types)
        _plan_forecast(found, sample, wishes)
    else:
        _drop_group(found)
        found.targets = guess_targets(profiles, found.inputs, wishes)
        if not found.inputs:
            reasons = "".join(f" {each.name!r} is {each.about}." for each in found.dropped[:3])
            raise DataError(
                f"{table.name}: no column is left to predict from.{reasons} --type COLUMN=TYPE "
                "keeps one; --task forecast predicts from the rows before."
            )
    found.shapes = measure_images(found.inputs, found.targets, sample)
    if wishes.pretrained:
        _plan_fine_tuning(found, wishes.pretrained)
    for profile, guess in zip(profiles, found.targets, strict=False):
        if wishes.balance and guess.type == "category":
            found.class_weights[guess.name] = balanced_weights(
                list(class_counts(profile, guess, wishes).values())
            )
    if wishes.balance and not found.class_weights:
        raise Error("--balance is for a target that is one of several classes. Remove it.")
    if (wishes.window or wishes.horizon) and not found.window:
        raise Error("--window and --horizon are for a forecast. Give --task forecast.")
    return found


def _input(profile: Profile, told: str | None, is_alone: bool) -> Guess:
    if told is None:
        return guess_input(profile, is_alone)
    if told not in _INPUT_TYPES:
        raise Error(f"--type: there is no type {told!r}. {suggest(told, _INPUT_TYPES)}")
    return described(profile, told)


def _drop_group(found: Survey) -> None:
    """In a split by group, the held-out groups are ones that training never saw."""
    if "time_column" not in found.data:
        for guess in [each for each in found.inputs if each.name == found.data.get("group_column")]:
            found.inputs.remove(guess)
            found.dropped.append(Guess(guess.name, DROPPED, "it is the group"))


def _is_forecast(found: Survey, sample: Sample, targets: Sequence[Profile], wishes: Wishes) -> bool:
    """Also settles the time column: dates that only ever rise are the order of the rows."""
    dates = [each.name for each in found.inputs if each.type == "date"]
    rising = [name for name in dates if (np.diff(sample.rows.dates(name)) > 0).mean() > 0.99]
    are_numbers = all(natural_type(each) == "number" for each in targets)
    is_bare = (
        all(each.type == "date" for each in found.inputs) and sample.rows.table.kind == "table"
    )
    is_asked = wishes.task == "forecast" or (
        not wishes.task and bool(wishes.window or wishes.horizon)
    )
    is_forecast = is_asked or (not wishes.task and are_numbers and is_bare and bool(dates))
    if is_forecast and dates:
        found.data.setdefault("time_column", (rising or dates)[0])
    elif rising and are_numbers and not wishes.task and "time_column" not in found.data:
        found.remarks.append(
            f"The rows are in order of {rising[0]!r}. To predict from earlier rows, give --task "
            "forecast."
        )
    return is_forecast


def _drop_what_is_not_known_ahead(found: Survey, told: Collection[str]) -> None:
    """A category of the row that is forecast may give its target away."""
    for guess in list(found.inputs):
        is_kept = guess.name in told or guess.name in found.data.values()
        if guess.type not in ("number", "date") and not is_kept:
            found.inputs.remove(guess)
            found.dropped.append(Guess(guess.name, DROPPED, "perhaps not known ahead"))


def _plan_forecast(found: Survey, sample: Sample, wishes: Wishes) -> None:
    """The window holds a few of the cycles that the step between rows suggests."""
    name, length = found.data.get("time_column"), 24
    if (
        name
        and len(moments := np.unique(times(sample.rows, name))) > 2
        and sample.total == len(sample.rows)
    ):
        days = np.nanmedian(np.diff(moments)) / DAY
        length = 48 if 0 < days < 0.9 else 28 if days < 2 else 13 if days < 40 else 8
    found.window = {"window": wishes.window or max(1, min(length, sample.total // 6))}
    found.window |= {"horizon": wishes.horizon} if wishes.horizon else {}
    found.inputs = [
        each
        for each in found.inputs
        if each.type != "number" or each.name not in found.data.values()
    ]
    for guess in found.inputs:
        if guess.type == "number":  # the present row's are not known when it is forecast
            guess.type, guess.about = "window", "its earlier rows"
        elif guess.type == "date":  # the window has the level, and the trend would not go on
            guess.settings["parts"] = guess.settings["parts"][1:] or ["trend"]
    ahead = wishes.horizon or 1
    found.remarks.append(
        f"It is a forecast, {ahead} row{'s' * (ahead > 1)} ahead, from the "
        f"{found.window['window']} before. --window and --horizon change that."
    )


def _plan_fine_tuning(found: Survey, name: str) -> None:
    images = [each for each in found.inputs if each.type == "image"]
    if len(images) != 1 or any(each.type == "mask" for each in found.targets):
        raise Error("--pretrained is for one image in each row, and a target that is not a mask.")
    found.pretrained, found.shapes[images[0].name] = name, list(pretrained.SHAPE)
    images[0].settings["crop"], images[0].about = pretrained.CROP, f"its middle, for {name}"
