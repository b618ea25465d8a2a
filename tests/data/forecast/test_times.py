"""The step that `init` finds, and the times that `forecast` writes."""

import datetime as dt

import numpy as np
import pytest
from helpers import forecasted, run, write_table

from oarlock.data.forecast.clock import Step
from oarlock.proto import read_message


def every(start, count, **step):
    return [start + n * dt.timedelta(**step) for n in range(count)]


def months(count, step=1):
    return [dt.date(2015 + n * step // 12, n * step % 12 + 1, 1) for n in range(count)]


DAYS = every(dt.datetime(2023, 11, 20), 42, days=1)  # up to the 31st of December
HOURS = every(dt.datetime(2024, 2, 27), 72, hours=1)
WORKING = [day for day in every(dt.date(2024, 1, 1), 40, days=1) if day.weekday() < 5]
OPEN = [t for t in every(dt.datetime(2024, 1, 1), 24 * 26, hours=1) if 9 <= t.hour < 12]
SUMMER = dt.datetime(2024, 3, 31, 1)
ZONED = [
    f"{t + dt.timedelta(hours=1 + (t >= SUMMER)):%Y-%m-%dT%H:%M:%S}+0{1 + (t >= SUMMER)}:00"
    for t in every(dt.datetime(2024, 3, 29), 60, hours=1)
]
CASES = {
    "iso": ([f"{t:%Y-%m-%d}" for t in DAYS], "day", ["2024-01-01", "2024-01-02"]),
    "us": ([f"{t.month}/{t.day}/{t.year}" for t in DAYS], "day", ["1/1/2024", "1/2/2024"]),
    "german": ([f"{t:%d.%m.%y}" for t in DAYS], "day", ["01.01.24", "02.01.24"]),
    "named": ([f"{t:%a, %d %b %Y}" for t in DAYS], "day", ["Mon, 01 Jan 2024", "Tue, 02 Jan 2024"]),
    "compact": ([f"{t:%Y%m%d}" for t in DAYS], "day", ["20240101", "20240102"]),
    "hours": (
        [f"{t:%Y-%m-%d %H:%M}" for t in HOURS],
        "hour",
        ["2024-03-01 00:00", "2024-03-01 01:00"],
    ),
    "twelve": (
        [f"{t:%m/%d/%Y %I:%M %p}" for t in HOURS],
        "hour",
        ["03/01/2024 12:00 AM", "03/01/2024 01:00 AM"],
    ),
    "zones": (ZONED, "hour", ["2024-03-31T14:00:00+02:00", "2024-03-31T15:00:00+02:00"]),
    "weeks": (
        [f"{t:%G-W%V}" for t in every(dt.date(2020, 3, 2), 43, weeks=1)],
        "week",
        ["2020-W53", "2021-W01"],
    ),
    "months": ([f"{t:%Y-%m}" for t in months(35)], "month", ["2017-12", "2018-01"]),
    "month names": ([f"{t:%B %Y}" for t in months(29)], "month", ["June 2017", "July 2017"]),
    "month ends": (
        [str(t - dt.timedelta(1)) for t in months(39)],
        "month",
        ["2018-03-31", "2018-04-30"],
    ),
    "compact months": ([f"{t:%Y%m}" for t in months(35)], "month", ["201712", "201801"]),
    "quarters": (
        [f"{t.year} Q{t.month // 3 + 1}" for t in months(31, 3)],
        "quarter",
        ["2022 Q4", "2023 Q1"],
    ),
    "years": ([f"{1980 + n}-07-01" for n in range(30)], "year", ["2010-07-01", "2011-07-01"]),
    "numbers": (list(range(100, 250, 5)), "5", ["250", "255"]),
    "working days": (WORKING, "day", ["2024-02-12", "2024-02-13"]),
    "open hours": (OPEN, "hour", ["2024-01-27 09:00:00", "2024-01-27 10:00:00"]),
    "gaps": (
        [f"{t:%Y-%m-%d}" for n, t in enumerate(DAYS) if n % 9 != 4],
        "day",
        ["2024-01-01", "2024-01-02"],
    ),
    "newest first": ([f"{t:%Y-%m-%d}" for t in DAYS[::-1]], "day", ["2024-01-01", "2024-01-02"]),
}


def started(times, *options):
    values = np.random.default_rng(0).normal(20, 2, len(times))
    write_table("t.csv", [("time", "y"), *zip(times, values.round(2), strict=True)])
    return run("init", "t.csv", "--task=forecast", *options, "-o", "net.yaml")


@pytest.mark.parametrize("case", CASES)
def test_the_next_times_follow_the_step_in_the_file_s_own_spelling(case):
    times, step, following = CASES[case]
    assert started(times, "--horizon=2").status == 0
    assert read_message("net.yaml").data.forecast.step == step
    assert run("train", "net.yaml", "--save-dir=run", "--num-passes=1").status == 0
    assert [row["time"] for row in forecasted("run")] == following


def test_times_on_no_grid_go_by_their_rows():
    gaps = np.random.default_rng(0).integers(60, 90_000, 60)
    assert (
        started([dt.datetime(2024, 1, 1) + dt.timedelta(0, int(s)) for s in gaps.cumsum()]).status
        == 0
    )
    assert read_message("net.yaml").data.forecast.step == "row"


def test_a_repeated_time_is_named_unless_the_clocks_went_back():
    hours = every(dt.datetime(2023, 10, 27), 100, hours=1)
    back = started([*hours[:51], *hours[50:]])
    assert back.status == 0 and "'2023-10-29 02:00:00' comes twice, as when the clocks" in back.err
    twice = started([*hours[:61], *hours[60:]])
    assert twice.status == 2 and "t.csv:63: the time '2023-10-29 12:00:00' comes twice" in twice.err
    assert "t.csv:62" in twice.err and "--group" in twice.err


def test_a_time_that_is_centuries_off_is_named():
    result = started([*HOURS, dt.datetime(2224, 3, 1)])
    assert result.status == 2 and "t.csv:74: the time '2224-03-01 00:00:00' is 1," in result.err


@pytest.mark.parametrize(
    "text", ["day", "15 minutes", "2 weeks", "quarter", "0.5", "row", "90 seconds"]
)
def test_a_step_is_written_as_it_is_read(text):
    assert str(Step.parse(text)) == text


@pytest.mark.parametrize("text", ["", "0 days", "fortnight", "1.5 months", "2 rows", "-1"])
def test_what_is_no_step(text):
    assert Step.parse(text) is None
