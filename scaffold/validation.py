"""Chooses the validation split, so that it scores what the model does with new data."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oarlock.data.splits.by_row import first_held_time
from oarlock.errors import Error
from oarlock.scaffold.column_types import DROPPED, Guess
from oarlock.scaffold.draft import size_for
from oarlock.scaffold.groups import CLOSE, Group, GroupFinder, is_named_group, lies_within
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.sample import Profile
from oarlock.scaffold.time_order import Clock, calendar_clock, clock_of, find_clock, is_panel

_MOST_HELD = 0.35  # of the rows, since those of one time stay together
_MOST_UNSEEN = 0.1  # of the held rows, in classes that training would lack
_LONG_PANEL = 10  # times
_SHARES = {2000: 0.15, 8000: 0.1, 200_000: 0.05, math.inf: 0.02}  # by rows
_SHARES_OF_TABLES = {15_000: 0.2, 60_000: 0.1, 200_000: 0.05, math.inf: 0.02}
FORECAST_SHARE = 0.1  # of the steps of a series
_ANY_ROWS = "--split stratified takes any rows"


@dataclass
class Validation:
    """A split: its fields of the data section, and the inputs that it rules out."""

    about: str
    data: dict[str, str] = field(default_factory=dict)
    left_out: list[Guess] = field(default_factory=list)

    @property
    def is_by_time(self) -> bool:
        return self.data.get("split") == "time"


def validation_share(rows: int, is_plain_table: bool = False) -> float:
    """The share of so many rows to hold out.

    A plain table is refit, so it can spare more, which makes its intervals surer.
    """
    return size_for(rows, _SHARES_OF_TABLES if is_plain_table else _SHARES)


def of_forecast(options: InitOptions) -> Validation:
    """The split of a forecast, which is always by time."""
    if options.split not in (None, "time"):
        raise Error("a forecast is validated on its latest rows. Remove --split.")
    return Validation("Validation takes the latest steps of each series.")


def _by_rows(reason: str = "") -> Validation:
    return Validation(
        f"Validation takes rows from all over the file, with any copies of them{reason}. --group "
        "COLUMN keeps rows together, and --time COLUMN takes the latest."
    )


def _by_time(name: str | None) -> Validation:
    if name is None:
        about = f"Validation takes the end of the file, as its latest rows. {_ANY_ROWS}."
        return Validation(about, {"split": "time"})
    return Validation(
        f"Validation takes the latest rows, in order of {name!r}. {_ANY_ROWS}, and --time COLUMN "
        "goes by another column.",
        {"split": "time", "time_column": name},
    )


class Planner:
    """Chooses the split. `columns` are all but the targets, also those that are dropped."""

    def __init__(
        self,
        profiles: Mapping[str, Profile],
        columns: Sequence[Guess],
        target: Profile,
        target_type: str,
    ) -> None:
        self._profiles = profiles
        self._columns = columns
        self._inputs = [each for each in columns if each.type != DROPPED]
        self._target = target
        self._has_classes = target_type == "category"
        self._groups = GroupFinder(profiles, self._inputs, target, target_type)

    def plan(self, options: InitOptions) -> Validation:
        """The split that is asked for, or else detected. Options use the file's own names."""
        if options.split in ("stratified", "random") and (options.time or options.group):
            raise Error(f"--split {options.split} goes by no column. Remove --time and --group.")
        if options.split == "random":
            return Validation("Validation takes any rows, at random.", {"split": "random"})
        if options.split == "stratified":
            return _by_rows()
        clock = clock_of(self._profiles[options.time]) if options.time else None
        group = self._groups.measure(self._profiles[options.group]) if options.group else None
        if options.split == "time":
            clock = clock or self._find_clock()
            return _by_time(clock.profile.name if clock else None)
        if options.split == "group":
            if not (group := group or self._find_group(options)):
                raise Error("no column looks like the rows' group. Name it with --group COLUMN.")
            return self._by_group(group, clock)
        if clock or group:
            return self._choose(clock, group, is_requested=True)
        return self._detect(options)

    def _find_clock(self) -> Clock | None:
        return find_clock(self._profiles[each.name] for each in self._columns)

    def _find_group(self, options: InitOptions) -> Group | None:
        """The rows' group. A column with a type given is one only if it is named so."""
        candidates = [
            each
            for each in self._columns
            if each.name not in options.types or is_named_group(self._profiles[each.name])
        ]
        return self._groups.find(candidates)

    def _detect(self, options: InitOptions) -> Validation:
        if self._target.rows.table.kind != "table":
            return _by_rows()
        group = self._find_group(options)
        clock = self._find_clock()
        fault = self._fault_of(clock) if clock else ""
        if not group and (not clock or fault) and self._follows_calendar():
            return _by_time(None)
        if not (clock and fault):
            return self._choose(clock, group, is_requested=False)
        name = clock.profile.name
        plan = self._by_group(group, None) if group else _by_rows(f": by {name!r}, {fault}")
        if self._classes_take_turns(clock) and len(self._inputs) > 1:
            plan.left_out.append(Guess(name, DROPPED, "each class has its own stretch of it"))
        return plan

    def _follows_calendar(self) -> bool:
        clock = calendar_clock(self._profiles[each.name] for each in self._columns)
        return clock is not None and not self._fault_of(clock)

    def _choose(self, clock: Clock | None, group: Group | None, is_requested: bool) -> Validation:
        if group and (not clock or self._groups_matter_more(group, clock, is_requested)):
            return self._by_group(
                group, clock if clock and (is_requested or clock.is_sorted) else None
            )
        return _by_time(clock.profile.name) if clock else _by_rows()

    def _groups_matter_more(self, group: Group, clock: Clock, is_requested: bool) -> bool:
        """Whether to split by group. A split by time scores known groups, as suits a panel."""
        if group.fixes_target:
            return True
        has_same_times = is_panel(group.profile, clock.profile)
        if has_same_times and clock.profile.distinct >= _LONG_PANEL:
            return False
        if is_requested or group.closeness >= CLOSE or not (clock.is_sorted or has_same_times):
            return True
        # Sessions do not come back, so that whole ones are the latest rows too.
        is_late = self._held(clock)
        codes = group.profile.codes
        return bool(is_late.any() and np.isin(codes[is_late], codes[~is_late]).mean() < 0.5)

    def _by_group(self, group: Group, clock: Clock | None) -> Validation:
        name = group.profile.name
        data = {"split": "stratified_group", "group_column": name}
        which = ""
        if clock:
            data |= {"split": "latest_groups", "time_column": clock.profile.name}
            which = f": the latest, in order of {clock.profile.name!r}"
        about = (
            f"Validation takes whole groups of {name!r}{which}. {_ANY_ROWS}, and --group COLUMN "
            "goes by another column."
        )
        # The held groups are ones that training never saw, so their ids can tell nothing.
        left_out = (
            [Guess(name, "group", f"the ids of {group.profile.distinct:,} groups")]
            if group.is_id
            else []
        )
        for each in self._inputs:
            is_other = each.type == "category" and each.name != name
            if is_other and lies_within(self._profiles[each.name], group.profile):
                left_out.append(Guess(each.name, DROPPED, "each is in one group"))
        return Validation(about, data, left_out)

    def _held(self, clock: Clock) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
        share = validation_share(clock.profile.total)
        return np.asarray(clock.times >= first_held_time(share, clock.times))

    def _fault_of(self, clock: Clock) -> str:
        """Why the latest rows would be no fit validation part; or else the empty string."""
        held = self._held(clock)
        if not 0 < held.mean() <= _MOST_HELD:
            return "too many rows would be the latest"
        if not self._has_classes:
            return ""
        classes = self._target.codes
        unseen = ~np.isin(classes[held], classes[~held])
        # In a thin sample, a class may be unseen only for being rare.
        is_common = np.bincount(classes + 1)[classes[held] + 1] >= 5
        is_lacking = np.mean(unseen & is_common) > _MOST_UNSEEN or np.ptp(classes[~held]) == 0
        if is_lacking or self._classes_take_turns(clock):
            return "the latest rows would not have the classes of the others"
        return ""

    def _classes_take_turns(self, clock: Clock) -> bool:
        """Whether each class has a stretch of time to itself, as if collected in turn."""
        known = (self._target.codes >= 0) & ~np.isnan(clock.times)
        if not self._has_classes or not known.any():
            return False
        classes = np.unique(self._target.codes[known], return_inverse=True)[1]
        starts = np.full(classes.max() + 1, np.inf)
        ends = -starts
        np.minimum.at(starts, classes, clock.times[known])
        np.maximum.at(ends, classes, clock.times[known])
        return bool((np.sort(ends)[:-1] <= np.sort(starts)[1:]).all())
