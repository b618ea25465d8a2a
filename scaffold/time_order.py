"""Finds the column by which a table's rows are in time order."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.encoders.numbers import DAY, times
from oarlock.scaffold import column_names as names
from oarlock.scaffold.column_types import natural_type
from oarlock.scaffold.sample import Profile

_FEWEST_STEPS = 10
_DENSE = 0.5  # the share of all pairs of an entity and a time that a panel has
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_UNIX_TIME = re.compile(r"1\d{9}(\d{3}|\d{6}|\d{9}|\.\d+)?")
_CALENDAR = ("year", "month", "day", "hour", "minute")
_MOST_TRIED = 30  # columns, so that a wide table takes linear time


class Clock(NamedTuple):
    """A column that gives each row its time."""

    profile: Profile
    times: Floats  # of the sample's rows
    is_sorted: bool  # the whole file is, and not only each of its series


def clock_of(profile: Profile) -> Clock:
    """A column as the rows' times."""
    moments = times(profile.rows, profile.name)
    known = moments[~np.isnan(moments)]
    if len(known) < 3 or known.min() == known.max():
        return Clock(profile, moments, False)
    # By ranks, since a log has a few lines out of order. Ties keep the file's order.
    places = np.arange(len(known))
    orders = (np.argsort(each, kind="stable") for each in (known, -known))
    return Clock(profile, moments, max(np.corrcoef(each, places)[0, 1] for each in orders) > 0.95)


def calendar_clock(profiles: Iterable[Profile]) -> Clock | None:
    """The rows' own order, if columns such as year, month and day together rise with it."""
    numeric = (each for each in profiles if each.plain_numbers is not None)
    named = {each.name.casefold(): each for each in numeric}
    parts = [named[word] for word in _CALENDAR if word in named]
    if len(parts) < 2:
        return None
    values = np.stack([each.rows.numbers(each.name, each.unit) for each in parts], 1)
    ranks = np.unique(values, axis=0, return_inverse=True)[1].ravel()
    places = np.arange(len(ranks), dtype=float)
    if ranks.max() < _FEWEST_STEPS or np.corrcoef(ranks, places)[0, 1] < 0.95:
        return None
    return Clock(parts[0], places, True)


def _is_time(profile: Profile) -> bool:
    if profile.nested or profile.distinct < 3 or profile.filled < profile.total / 2:
        return False
    if profile.plain_numbers is None:
        return natural_type(profile) == "date"
    if names.is_named_time(profile.name):
        return True
    first = next(iter(profile.counts))
    return not names.is_named_id(profile.name) and any(
        spelling.fullmatch(first) and profile.share(spelling.fullmatch) == 1
        for spelling in (_COMPACT_DATE, _UNIX_TIME)
    )


def _runs_one_way(profile: Profile) -> bool:
    """Whether the first rows are series that follow each other, each in time order."""
    moments = times(profile.rows.table.head, profile.name)
    steps = np.diff(moments[~np.isnan(moments)])
    rising = np.count_nonzero(steps > 0)
    falling = np.count_nonzero(steps < 0)
    return bool(max(rising, falling) >= max(_FEWEST_STEPS, 0.85 * (rising + falling)))


def is_panel(entity: Profile, time: Profile) -> bool:
    """Whether most entities have a row at most of the times."""
    return entity.filled >= _DENSE * entity.distinct * time.distinct


def _is_one_row_each(entity: Profile, time: Profile) -> bool:
    pairs = set(zip(entity.codes.tolist(), time.codes.tolist(), strict=True))
    return len(pairs) >= 0.99 * len(time.codes)


def _is_in_series(clock: Clock, others: Sequence[Profile]) -> bool:
    """Whether the file has several series over the same time."""
    profile = clock.profile
    if profile.plain_numbers is None:
        is_cycle = bool(np.nanmin(clock.times) >= 0 and np.nanmax(clock.times) < DAY)
    else:
        is_cycle = names.last_word(profile.name) in ("hour", "month", "quarter")
    if is_cycle:
        return False
    if profile.plain_numbers is None and _runs_one_way(profile):
        return True
    if profile.distinct > 0.55 * profile.filled:
        return False
    entities = [each for each in others if each.distinct > 1 and is_panel(each, profile)]
    return any(_is_one_row_each(each, profile) for each in entities[:_MOST_TRIED])


def find_clock(profiles: Iterable[Profile]) -> Clock | None:
    """The finest time that the rows are sorted by, or else that each of several series is."""
    clocks = []
    others = []
    for profile in profiles:
        if _is_time(profile):
            clocks.append(clock_of(profile))
        elif not profile.nested:
            others.append(profile)
    clocks = [each for each in clocks if not np.isnan(each.times).all()]
    clocks.sort(key=lambda each: (each.profile.plain_numbers is not None, -each.profile.distinct))
    in_series = (each for each in clocks[:_MOST_TRIED] if _is_in_series(each, others))
    return next((each for each in clocks if each.is_sorted), None) or next(in_series, None)
