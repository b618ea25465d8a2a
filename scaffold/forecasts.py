"""Plans a forecast: its series, their step and season, the window, and what is known ahead."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.data.cells import Floats
from oarlock.data.forecast.clock import Step, TimeGrid
from oarlock.data.forecast.rows import SeriesRows
from oarlock.data.forecast.times import are_compact_dates
from oarlock.data.sources import open_table
from oarlock.data.table import TableSource
from oarlock.errors import DataError, Error
from oarlock.model.settings.forecast import MOST_STEPS
from oarlock.proto.trainer_config_pb2 import ForecastConfig
from oarlock.scaffold import column_names as names
from oarlock.scaffold.column_types import DROPPED, Guess, described, natural_type
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.sample import Profile, data_chunks
from oarlock.scaffold.seasons import season_of
from oarlock.scaffold.time_steps import add_calendar, step_of

_MOST_LOOKED_AT = 200  # series
_SHORT_WINDOW = 64
_LONGEST_WINDOW = 512  # unless the season or the horizon needs more
_MOST_PAST_VALUES = 256
_MOST_ORIGINS = 100_000
_INTERMITTENT = 0.3  # the share of zeros from which the median is no useful forecast


class ForecastPlan(NamedTuple):
    """What a recipe needs to know of a forecast."""

    config: ForecastConfig
    time_column: str
    known: list[Guess]
    past: list[Guess]
    samples: int  # about how many origins there are to train on
    is_intermittent: bool
    about: str


def require_numbers(targets: Sequence[Profile]) -> None:
    for each in targets:
        if each.counts and natural_type(each) != "number":
            raise DataError(
                f"{each.rows.table.name}: only numbers can be forecast, and the target, "
                f"{each.name!r}, has other values. To predict a class from the columns of its own "
                "row, give --task classification."
            )


def _time_column(profiles: Mapping[str, Profile], options: InitOptions) -> str:
    """The column of dates with the most values, or else one of numbers that is named as a time."""
    taken = {*options.targets, *options.groups, *options.known, *options.drop}
    free = [each for name, each in profiles.items() if name not in taken and not each.nested]
    whole = [each for each in free if each.filled >= 0.9 * each.total and each.distinct > 2]
    dates = [each for each in whole if natural_type(each) == "date"]
    counters = [each for each in whole if _counts_time(each, [profiles[n] for n in options.groups])]
    found = max(dates or counters, key=lambda each: each.distinct, default=None)
    return options.time or (found.name if found else "")


def _counts_time(profile: Profile, groups: Sequence[Profile]) -> bool:
    """Whether it is numbers, named as a time is, of which no series has one twice."""
    if (
        not (names.is_named_time(profile.name) or profile.name == "ds")
        or profile.plain_numbers is None
    ):
        return False
    pairs = set(zip(*(each.codes.tolist() for each in (profile, *groups)), strict=True))
    return len(pairs) == len(profile.codes)


def _are_dates(profile: Profile) -> bool:
    return natural_type(profile) == "date" or are_compact_dates(profile.counts)


def _read(
    source: TableSource, options: InitOptions, time: Profile | None, target: Profile
) -> tuple[Step, list[Floats], list[Floats]]:
    """The step, and the times and the values of each series."""
    are_dates = time is not None and _are_dates(time)
    # The finest step reads the times in UTC, and a day by the local clock.
    step = Step("seconds") if are_dates else Step("number" if time else "row")
    for _ in range(2):
        with open_table(source, options.read_options(source)) as table:
            rows = SeriesRows(table, options.groups, time.name if time else "", step)
            parts = []
            for chunk in data_chunks(table):
                rows.add(chunk)
                parts.append(chunk.numbers(target.name, target.unit))
        series = list(rows.series())
        times = [each[2] for each in series]
        found = step_of(times, are_dates) if time else step
        has_zones = are_dates and any(mark in rows.example[10:] for mark in "+-")
        if (
            not has_zones
            or found.is_within_a_day
            or found.unit == "row"
            or not step.is_within_a_day
        ):
            break
        step = found
    values = np.concatenate(parts)
    return found, times, [values[each[1]] for each in series]


def _on_grids(clock: TimeGrid, times: Sequence[Floats], values: Sequence[Floats]) -> list[Floats]:
    """The latest stretches of some of the series, with NaN for a step that has no value."""
    grids = []
    stride = len(times) // _MOST_LOOKED_AT + 1
    for own_times, own in zip(times[::stride], values[::stride], strict=True):
        positions = clock.positions(own_times)
        positions -= max(positions[-1] - 2 * MOST_STEPS, 0)
        grids.append(np.full(positions[-1] + 1, np.nan))
        grids[-1][positions[positions >= 0]] = own[positions >= 0]
    return grids


def _window(season: int, horizon: int, typical: int, total: int) -> int:
    """Whole seasons: the more, the more rows there are to learn their use from."""
    # Neighbouring windows are nearly the same sample, so a long one is soon learned by heart.
    learnable = max(min(total // 25, _SHORT_WINDOW), total // 200)
    wanted = min(max(14 * season, 4 * horizon, 28), _LONGEST_WINDOW, learnable, typical // 2)
    wanted = max(wanted, min(max(2 * season, horizon, 8), typical // 3), season, 2)
    return wanted // season * season


def _is_steady(grids: Sequence[Floats]) -> bool:
    """Whether most series end at a level that they had before, so that it means something."""

    def stays(values: Floats) -> bool:
        known = values[~np.isnan(values)]
        if len(known) < 8:
            return False
        early, late = np.split(known, [len(known) * 2 // 3])
        return bool(abs(late.mean() - early.mean()) <= 0.75 * early.std())

    return 2 * sum(map(stays, grids)) > len(grids)


def _sort_inputs(
    columns: Sequence[Guess], profiles: Mapping[str, Profile], options: InitOptions
) -> tuple[list[Guess], list[Guess]]:
    """The columns that are known ahead, and the numbers that are not. The rest are dropped."""
    known, past = [], []
    for guess in columns:
        if guess.name in (*options.known, *options.types):
            if guess.type == DROPPED and guess.name not in options.drop:
                guess = described(profiles[guess.name], natural_type(profiles[guess.name]))
            if guess.type not in ("number", "category", "labels", "date"):
                raise Error(
                    f"a forecast can know numbers, categories and dates ahead, and {guess.name!r} "
                    "is none of those. Leave it out, or give it another --type."
                )
            known.append(guess)
        elif guess.type == "number":
            past.append(guess)
    return known, past


def _about(config: ForecastConfig, count: int) -> str:
    step = f"steps of {config.step}" if config.step != "row" else "rows"
    days = f", on {' '.join(config.weekdays)}" if config.weekdays else ""
    season = f"a season of {config.season}" if config.season > 1 else "no season"
    return (
        f"It is a forecast of {count:,} series in {step}{days}, with {season}.\nIt looks "
        f"{config.horizon} ahead, from the {config.window} before. "
        "--horizon and --window change that."
    )


def plan_forecast(
    source: TableSource,
    options: InitOptions,
    profiles: Mapping[str, Profile],
    columns: Sequence[Guess],
) -> ForecastPlan:
    """The plan for a table. `columns` are the guesses for all but its targets."""
    if named := set(options.known) & {*options.targets, *options.groups}:
        raise Error(f"--known {named.pop()} names a target or a group. Remove it.")
    time_column = _time_column(profiles, options)
    target = profiles[options.targets[0]]
    step, times, values = _read(source, options, profiles.get(time_column), target)
    config = ForecastConfig(horizon=options.horizon or 1, step=str(step), groups=options.groups)
    add_calendar(config, times, step)
    grids = _on_grids(TimeGrid(config), times, values)
    lengths = np.array([(~np.isnan(each)).sum() for each in values])
    config.season = season_of(grids, config, step)
    typical = int(np.median(list(map(len, grids))))
    config.window = options.window or _window(config.season, config.horizon, typical, lengths.sum())
    if config.season > config.window:
        config.season = 1
    others = [each for each in columns if each.name not in (time_column, *options.groups)]
    known, past = _sort_inputs(others, profiles, options)
    if past:
        config.past_window = max(min(config.window, 28, _MOST_PAST_VALUES // len(past)), 1)
    if _is_steady(grids):
        config.level = True
    if lengths.sum() > _MOST_ORIGINS:
        fewest = config.horizon + 2 * config.season
        config.max_origins = max(math.ceil(_MOST_ORIGINS / len(lengths)), fewest)
    samples = int(np.minimum(lengths, config.max_origins or np.inf).sum())
    zeros = sum((each == 0).sum() for each in values) / max(lengths.sum(), 1)
    about = _about(config, len(times))
    return ForecastPlan(config, time_column, known, past, samples, zeros >= _INTERMITTENT, about)
