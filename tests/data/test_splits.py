"""What a validation split keeps on one side."""

import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import parse, write_table
from PIL import Image

from oarlock.data import cache
from oarlock.data.splits import copies
from oarlock.model.opening import open_any
from oarlock.trainer.datasets import read_run_data

RNG = np.random.default_rng
CONFIG = """
model:
  layers:
    - {name: x, type: data%s}
    - {name: out, type: fc, size: %d, active_type: softmax}
    - {name: y, type: data, size: %d, ids: true}
    - {type: cross_entropy, inputs: [out, y]}
data: {validation: 0.2, %s}
"""


def parts(data, layer="", classes=2):
    """The row numbers of the training part, and those of the validation part."""
    resolved = open_any(parse(CONFIG % (layer, classes, classes, data))).resolved
    return [part.samples() for part in read_run_data(resolved)[1][:2]]


def table_parts(inputs, labels, kind="number", settings="", layer="", **others):
    """`inputs` has a tuple for each row."""
    names = [f"x{n}" for n in range(len(inputs[0]))]
    rows = zip(inputs, labels, *others.values(), strict=True)
    write_table("a.csv", [[*names, "y", *others], *([*own, *rest] for own, *rest in rows)])
    entries = f"{{layer: x, type: {kind}, column: x*}}, {{layer: y, type: category, column: y}}"
    return parts(f"train: a.csv, columns: [{entries}], {settings}", layer, len(set(labels)))


def shared(keys, split):
    train, validation = ({keys[row] for row in rows} for rows in split)
    return train & validation


@pytest.mark.parametrize("is_large", [False, True])
def test_copies_stay_on_one_side_however_spelled_and_classes_keep_their_shares(
    is_large, monkeypatch
):
    if is_large:
        monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 1000)
    original = RNG(0).permutation(np.arange(6000) % 1500)
    inputs = [(f"{n}{'.0' * (row % 2)}", ["NA", ""][row % 2]) for row, n in enumerate(original)]
    labels = np.where(original < 300, "rare", "common")
    split = table_parts(inputs, labels, id=range(6000))
    assert not shared(original, split)
    assert Counter(labels[split[1]]) == {"rare": 240, "common": 960}


def test_an_explicit_stratified_split_is_the_one_that_stored_runs_had():
    inputs = [(n % 40 / 7,) for n in range(60)]
    held = table_parts(inputs, ["a", "b"] * 30, settings="split: stratified")[1]
    assert held.tolist() == [2, 4, 8, 15, 17, 28, 29, 38, 45, 51, 52, 59]
    groups = [f"g{n % 10}" for n in range(60)]
    held = table_parts(inputs, ["a", "b"] * 30, settings="split: group, group_column: g", g=groups)
    assert {groups[row] for row in held[1]} == {"g8", "g4"}


@pytest.mark.parametrize("kind", ["category", "number"])
def test_a_few_categories_that_agree_by_chance_are_all_trained_on(kind):
    inputs = list(map(tuple, RNG(0).integers(3, size=(400, 2))))
    train, validation = table_parts(inputs, [sum(row) % 2 for row in inputs], kind)
    assert len({inputs[row] for row in train}) == 9 and len(validation) == 80


def test_copies_among_many_categories_are_no_chance():
    inputs = list(map(tuple, RNG(0).integers(4, size=(60, 8)))) * 10
    assert not shared(inputs, table_parts(inputs, ["a", "b"] * 300, "category"))


def test_a_row_that_fills_half_the_file_stays_in_training():
    inputs = [(n / 3 if n < 200 else -1,) for n in range(400)]
    validation = table_parts(inputs, ["a", "b"] * 200)[1]
    assert len(validation) == 80 and validation.max() < 200


def test_one_image_under_two_names_stays_on_one_side():
    for n in range(20):
        Image.fromarray(RNG(n).integers(255, size=(4, 4), dtype=np.uint8)).save(f"{n}.png")
        shutil.copy(f"{n}.png", f"{n + 20}.png")
    inputs = [(f"{n}.png",) for n in range(40)]
    split = table_parts(inputs, ["a", "b"] * 20, "image", layer=", shape: [1, 4, 4]")
    assert not shared(np.arange(40) % 20, split) and len(split[1]) == 8


def test_one_text_in_other_letter_case_stays_on_one_side():
    texts = [f"text {n % 30}" if n < 30 else f"Text  {n % 30}" for n in range(60)]
    write_table("a.csv", [["x", "y"], *zip(texts, "ab" * 30, strict=True)])
    entries = "{layer: x, type: text, column: x}, {layer: y, type: category, column: y}"
    pooled = "}\n    - {type: embedding, size: 2}\n    - {type: average"
    split = parts(f"train: a.csv, columns: [{entries}]", pooled)
    assert not shared(np.arange(60) % 30, split) and len(split[1]) == 12


@pytest.mark.parametrize("width", [3, 100])
def test_copies_in_arrays_stay_on_one_side(width):
    original = np.arange(200) % 50
    np.savez("a.npz", x=RNG(0).random((50, width))[original], y=original % 2)
    split = parts("train: a.npz", f", size: {width}")
    assert not shared(original, split) and Counter(original[split[1]] % 2) == {0: 20, 1: 20}


def test_groups_are_stratified_and_leave_each_class_in_training():
    groups = np.arange(210) // 10
    labels = np.array(["a", "b"] * 10 + ["lone"])[groups]
    inputs = [(n / 7,) for n in range(210)]
    split = table_parts(inputs, labels, settings="group_column: g", g=groups)
    assert not shared(groups, split) and set(labels[split[0]]) == {"a", "b", "lone"}
    assert Counter(labels[split[1]]) == {"a": 20, "b": 20}


def test_a_copy_ties_two_groups_together_and_a_blank_ties_nothing():
    groups = [f"g{n // 4}" if n < 400 else "" for n in range(600)]
    inputs = [((n - 1 if n % 8 == 4 else n) / 7,) for n in range(600)]
    split = table_parts(inputs, ["a", "b"] * 300, settings="group_column: g", g=groups)
    assert shared(groups, split) == {""} and not shared(inputs, split)


def test_the_latest_groups_are_held_out_whole():
    groups = (np.arange(100) + np.arange(100) % 2 * 3) // 7
    settings = "split: latest_groups, group_column: g, time_column: t"
    inputs = [(n / 7,) for n in range(100)]
    split = table_parts(inputs, ["a", "b"] * 50, settings=settings, g=groups, t=range(100))
    assert set(groups[split[1]]) == {11, 12, 13, 14} and not shared(groups, split)


def test_each_row_finds_its_first_copy_across_blocks():
    hashes = RNG(0).integers(-(2**62), 2**62, 50_000)[RNG(1).integers(50_000, size=150_000)]
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    assert (copies.first_rows(hashes) == firsts[places]).all()


def test_copies_of_sequences_stay_on_one_side():
    original = np.arange(120) % 30
    own = [RNG(n).random((1 + n % 4, 2)) for n in original]
    lengths = {"x.lengths": list(map(len, own))}
    np.savez("a.npz", x=np.concatenate(own), y=original % 2, **lengths)
    split = parts("train: a.npz", ", size: 2, sequence: true}\n    - {type: average")
    assert not shared(original, split) and len(split[1]) == 24
