"""The validation split that `init` chooses."""

from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_table

from oarlock.proto import read_message
from oarlock.scaffold import sample

RNG = np.random.default_rng
DAY_ONE = np.datetime64("2021-03-01")


def proposed(columns, *options):
    """The data section for a table, whose last column is the target, and the inputs' names."""
    write_table("a.csv", [list(columns), *zip(*columns.values(), strict=True)])
    result = run("init", "a.csv", "-o", "net.yaml", *options)
    assert result.status == 0, result.err
    data = read_message("net.yaml").data
    return data, {name for entry in data.columns for name in entry.column}


def split_of(columns, *options):
    data = proposed(columns, *options)[0]
    return data.split, data.group_column, data.time_column


def noise(count, seed=0):
    return RNG(seed).random(count).round(5)


def labels_of(groups):
    """A random class for each group."""
    return RNG(7).choice(["ill", "well"], max(groups) + 1)[groups]


def words(numbers):
    return ["".join("abcdefghij"[int(digit)] for digit in str(n)) + "son" for n in numbers]


SORTED = np.arange(400) // 5
SCATTERED = RNG(1).permutation(SORTED)


@pytest.mark.parametrize("groups", [SORTED, SCATTERED, SCATTERED % 25, np.arange(400) * 3 // 5])
@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", lambda groups: [f"P{n}" for n in groups]),
        ("CustomerID", lambda groups: groups * 37 + 1000),
        ("household", lambda groups: groups),
        ("speaker", words),
        ("ref", lambda groups: [f"{n * 2654435761 % 2**32:x}" for n in groups]),
        ("who", words),
        ("p", lambda groups: groups),
    ],
)
def test_rows_that_belong_together_are_a_group_and_its_id_no_input(name, spell, groups):
    data, read = proposed({name: spell(groups), "x": noise(400), "y": labels_of(groups)})
    assert (data.group_column, read) == (name, {"x", "y"})


def test_a_named_group_needs_no_evidence_and_may_be_dropped():
    columns = {"speaker": words(SCATTERED % 6), "x": noise(400), "y": labels_of(np.arange(400))}
    assert split_of(columns, "--drop=speaker") == ("stratified_group", "speaker", "")


def test_a_thin_sample_still_shows_the_groups(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 500)
    groups = RNG(0).permutation(9000) // 3
    columns = {"ref": [f"u{n}" for n in groups], "x": noise(9000), "y": labels_of(groups)}
    assert split_of(columns)[1] == "ref"


def test_the_outer_of_two_ids_is_the_group():
    columns = {"visit_id": SORTED, "patient_id": SORTED // 3, "x": noise(400)}
    data, read = proposed(columns | {"y": labels_of(SORTED // 3)})
    assert (data.group_column, read) == ("patient_id", {"x", "y"})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("region", [f"R{n}" for n in SCATTERED % 40]),
        ("country", words(SCATTERED)),
        ("product_type_id", SCATTERED % 30),
        ("device", words(SCATTERED % 4)),
        ("customer_segment", words(SCATTERED % 8)),
        ("flavour", words(SCATTERED % 12)),
        ("age", SCATTERED + 18),
        ("price_per_person", SCATTERED + 18),
    ],
)
def test_a_category_or_a_quantity_that_decides_the_target_stays_an_input(name, values):
    rank = np.unique(values, return_inverse=True)[1]
    columns = {name: values, "x": noise(400), "y": np.where(rank > rank.mean(), "a", "b")}
    data, read = proposed(columns)
    assert name in read and not data.group_column


def test_users_and_items_alone_are_inputs():
    columns = {"user_id": SCATTERED, "item_id": RNG(3).permutation(SORTED), "y": noise(400)}
    data, read = proposed(columns)
    assert not data.group_column and read == set(columns)


STEPS = np.arange(300)


@pytest.mark.parametrize("target", [noise(300, 1), labels_of(STEPS)])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("date", DAY_ONE + STEPS),
        ("date", DAY_ONE - STEPS // 10),
        ("date", DAY_ONE + STEPS % 60),
        ("date", DAY_ONE + STEPS + RNG(0).integers(5, size=300)),
        ("year", 1990 + STEPS // 10),
        ("created", 1_600_000_000 + 3600 * STEPS),
    ],
)
def test_rows_in_time_order_are_split_by_time(name, values, target):
    assert split_of({name: values, "x": noise(300), "y": target}) == ("time", "", name)


def test_dates_in_no_order_are_no_time():
    columns = {"born": DAY_ONE + RNG(0).permutation(300), "x": noise(300), "y": noise(300, 1)}
    assert split_of(columns) == ("", "", "")


@pytest.mark.parametrize("times", [{"date": DAY_ONE + STEPS % 30}, {"week": STEPS % 30}])
def test_a_panel_is_split_by_time_and_keeps_its_entities(times):
    columns = {"device_id": STEPS // 30, **times, "x": noise(300), "y": STEPS // 30 + noise(300)}
    data, read = proposed(columns)
    assert data.time_column in times and not data.group_column and "device_id" in read


def test_groups_that_fix_the_target_come_before_time():
    columns = {"patient": STEPS // 10, "date": DAY_ONE + STEPS % 10, "y": labels_of(STEPS // 10)}
    assert split_of(columns) == ("stratified_group", "patient", "")


def test_sessions_in_time_order_are_whole_and_the_latest():
    columns = {"session": STEPS // 7, "date": DAY_ONE + STEPS, "x": noise(300)}
    assert split_of(columns | {"y": noise(300, 1)}) == ("latest_groups", "session", "date")


def test_classes_that_were_collected_in_turn_are_not_told_by_their_date():
    data, read = proposed({"date": DAY_ONE + STEPS, "x": noise(300), "y": words(STEPS // 100)})
    assert (data.split, read) == ("", {"x", "y"})


def test_it_says_what_it_chose_and_can_be_overruled():
    columns = {"patient": SORTED, "x": noise(400), "y": labels_of(SORTED)}
    proposed(columns)
    for said in (run("init", "a.csv").err, Path("net.yaml").read_text()):
        assert "whole groups of 'patient'. --split stratified" in said
    data, read = proposed(columns, "--split=stratified")
    assert not data.group_column and "patient" in read
    data, read = proposed(columns, "--type=patient=category")
    assert data.group_column == "patient" and "patient" in read
    assert split_of(columns, "--split=time") == ("time", "", "")
    assert split_of(columns, "--split=random") == ("random", "", "")


def test_customers_who_come_back_are_split_by_time_unless_told_to_stay_together():
    columns = {"date": DAY_ONE + np.arange(400), "customer": SCATTERED, "y": noise(400)}
    assert split_of(columns) == ("time", "", "date")
    assert split_of(columns, "--time=date", "--group=customer")[1] == "customer"
