"""What `init` makes of dates in several columns, tuples, bare words and masks beside `train`."""

import datetime
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_table
from PIL import Image

from oarlock.proto import read_message


def proposed(data, *options):
    result = run("init", data, "-o", "net.yaml", *options)
    assert result.status == 0, result.err
    return read_message("net.yaml").data, result.out


@pytest.mark.parametrize("days", [70, 600, 731])
@pytest.mark.parametrize("is_sorted", [True, False])
def test_year_month_and_day_together_give_the_order_of_time(days, is_sorted):
    rng = np.random.default_rng(0)
    order = range(days) if is_sorted else rng.permutation(days).tolist()
    dates = (datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in order)
    rows = ([date.year, date.month, date.day, *rng.random(2)] for date in dates)
    write_table("a.csv", [["Year", "Month", "Day", "x", "y"], *rows])
    assert (proposed("a.csv")[0].split == "time") == is_sorted


@pytest.mark.parametrize(
    ("cell", "kind"), [("({}, 9.5)", "series"), ("({}, 9.5]", "category"), ("[{},9)", "category")]
)
def test_a_tuple_of_numbers_is_a_series_and_an_interval_a_category(cell, kind):
    write_table("a.csv", [["x", "y"], *([cell.format(n % 7), "ab"[n % 2]] for n in range(40))])
    assert {each.column[0]: each.type for each in proposed("a.csv")[0].columns}["x"] == kind


def test_init_says_that_it_took_a_row_of_words_for_the_header():
    rows = ([f"word{n}", f"c{n % 5} d{n % 7}"] for n in range(60))
    write_table("a.tsv", rows, delimiter="\t")
    assert "--no-header" in proposed("a.tsv", "--task=multilabel")[1]
    assert "--no-header" not in proposed("a.tsv", "--task=multilabel", "--header")[1]


@pytest.mark.parametrize("mask", ["train_masks/{}_mask.gif", "train_labels/{}_L.png"])
def test_the_masks_of_train_may_lie_beside_it(mask):
    for n in range(12):
        for name in (f"train/{n}.png", mask.format(n)):
            Path("data", name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(255 * np.eye(16, k=n, dtype=np.uint8)).save(Path("data", name))
    assert [each.type for each in proposed("data")[0].columns] == ["image", "mask"]


@pytest.mark.parametrize(
    ("name", "is_time"), [("Time (s)", True), ("timestamp_ms", True), ("hours_per_week", False)]
)
def test_a_time_may_name_its_unit_and_a_rate_is_no_time(name, is_time):
    rng = np.random.default_rng(0)
    write_table("a.csv", [[name, "x", "y"], *([n / 4, *rng.random(2)] for n in range(100))])
    assert proposed("a.csv")[0].time_column == (name if is_time else "")


def test_a_code_whose_rows_have_little_in_common_stays_an_input():
    rng = np.random.default_rng(0)
    rows = ([f"E{n % 40}.1", *rng.random(2)] for n in range(400))
    write_table("a.csv", [["diagnosis", "x", "y"], *rows])
    data = proposed("a.csv")[0]
    assert not data.group_column
    assert ["diagnosis"] in [list(each.column) for each in data.columns]
