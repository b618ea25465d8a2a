"""What `init` takes each column for, and whether it shifts images."""

from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run, write_table
from PIL import Image

from oarlock.model.opening import open_any
from oarlock.proto import read_message
from oarlock.scaffold import sample

RNG = np.random.default_rng
ROWS = np.arange(200)
NOISE = RNG(0).random(200).round(4)
AMOUNTS = RNG(1).integers(5, 400, 200)
TWO = RNG(2).choice(["a", "b"], 200)
FILTERED = np.sort(RNG(3).choice(1500, 200, replace=False))


@pytest.fixture
def thin_sample(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 500)


def proposed(columns, *options):
    write_table("a.csv", [list(columns), *zip(*columns.values(), strict=True)])
    result = run("init", "a.csv", "-o", "net.yaml", *options)
    assert result.status == 0, result.err
    return read_message("net.yaml")


def entries(columns, *options):
    found = proposed(columns, *options).data.columns
    return {name: entry for entry in found for name in entry.column}


@pytest.mark.parametrize(
    "name", ["paid", "No", "row", "index", "barcode", "lines_of_code", "zip_rate", "unnamed_costs"]
)
def test_a_quantity_is_one_whatever_its_name_holds(name):
    assert entries({"x": NOISE, name: AMOUNTS, "y": TWO})[name].type == "number"


@pytest.mark.parametrize("name", ["classification_score", "digital_sales", "class_size"])
def test_a_target_is_no_class_for_a_part_of_its_name(name):
    assert entries({"x": NOISE, name: AMOUNTS % 40})[name].type == "number"


@pytest.mark.parametrize("order", [FILTERED, RNG(4).permutation(FILTERED)])
@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index", "X", "...1", "rownames"])
def test_an_index_is_dropped_even_if_filtered_or_shuffled(name, order):
    assert set(entries({name: order, "w": NOISE, "y": TWO})) == {"w", "y"}


def test_the_index_of_joined_frames_is_dropped_and_is_no_group():
    data = proposed({"": ROWS % 50, "x": NOISE, "y": TWO}).data
    assert [entry.column for entry in data.columns] == [["x"], [], ["y"]] and not data.group_column


@pytest.mark.parametrize(
    "labels",
    [
        ("250", "250.0", "250.00"),
        ("1.1", "1.10", "1.2"),
        ("01", "1", "2"),
        ("A", "a", "b"),
        ("AA", "Aa", "aa"),
        ("mW", "MW", "kW"),
    ],
)
def test_values_that_differ_stay_apart_in_inputs_and_targets(labels):
    proposed({"x": RNG(5).choice(labels, 200), "w": NOISE, "y": RNG(6).choice(labels, 200)})
    assert run("train", "net.yaml", "--save-dir=run", "--num-passes=1").status == 0
    entries = read_message("run/config.yaml").data.columns
    found = {each.column[0]: each.fitted[0] for each in entries if each.column}
    assert set(found["x"].values) == set(found["y"].values) == set(labels)


def test_one_word_as_people_type_it_is_one_class():
    labels = RNG(5).choice(["Yes", "yes", "YES", "No", "no"], 200)
    assert not entries({"x": NOISE, "y": labels})["y"].keep_case


def test_what_only_a_few_rows_have_is_seen(thin_sample):
    rows = np.arange(6000)
    found = entries(
        {
            "x": RNG(0).random(6000).round(4),
            "flag": np.where(rows == 4321, "on", "off"),
            "fee": np.where(rows % 3000 == 77, rows.astype(str), ""),
            "due": np.where(rows == 99, "2020-01-05", ""),
            "town": np.where(rows % 100 == 1, np.char.add("t", rows.astype(str)), "main"),
            "y": np.where(rows == 55, 0.5, rows % 2),
        }
    )
    types = [found[name].type for name in ("flag", "fee", "due", "town", "y")]
    assert types == ["category", "number", "date", "category", "number"]
    assert found["town"].min_count == 3  # it has too many values for one-hot


def test_many_classes_of_a_few_rows_are_classes(thin_sample):
    labels = [f"k{n % 1000}" for n in range(4000)]
    assert entries({"x": RNG(0).random(4000).round(5), "y": labels})["y"].type == "category"


def test_balance_counts_every_class_of_the_file_after_renaming(thin_sample):
    labels = ["a", "b", "b."] * 1000 + ["rare"]
    proposed({"x": RNG(0).random(3001).round(5), "y": labels}, "--balance", "--label-map=b.=b")
    assert open_any("net.yaml").resolved.config.data.columns[-1].fitted[0].counts == [1000, 2000, 1]


@pytest.mark.parametrize("spell", [str, lambda labels: str(np.array(labels, str))])
def test_lists_of_labels_as_pandas_writes_them(spell):
    labels = [spell(["Road Trip", "Crime", "Sci, Fi"][n % 3 :][: n % 4]) for n in ROWS]
    assert entries({"x": NOISE, "y": labels})["y"].type == "labels"


@pytest.mark.parametrize(
    ("first", "others", "options"),
    [
        ("1 2 x 4 5", "1 2 3 4 {}", []),
        ("[1, 2, oops]", "[1, 2, {}]", []),
        ("soon", "2020-01-0{}", []),
        ("", "", ["--type=x=date"]),
        ("word", "{}", ["--type=x=series"]),
    ],
)
def test_a_bad_first_cell_gets_a_message(first, others, options):
    cells = [first, *(others.format(1 + n % 9) for n in range(199))]
    write_table("a.csv", [["x", "w", "y"], *zip(cells, NOISE, TWO, strict=True)])
    result = run("init", "a.csv", *options)
    assert result.status == 2 and "column 'x'" in result.err


def spots(describe):
    """Pictures of a bar, across or down, at some place, with the target that `describe` gives."""
    rows = [["image", "y"]]
    for n, (down, across, turn) in enumerate(RNG(0).integers((3, 3, 0), (25, 25, 2), (60, 3))):
        image = RNG(n).integers(40, size=(28, 28), dtype=np.uint8)
        image[down - 2 * turn : down + 3, across - 2 * (1 - turn) : across + 3] = 255
        Image.fromarray(image).save(f"{n}.png")
        rows.append([f"{n}.png", describe(down, across, turn)])
    return write_table("a.csv", rows)


@pytest.mark.parametrize(
    ("describe", "padding"),
    [
        (lambda down, across, turn: across + 0.5, 0),
        (lambda down, across, turn: ["left", "right"][turn], 0),
        (lambda down, across, turn: 2 * (down > 13) + (across > 13), 0),
        (lambda down, across, turn: ["flat", "tall"][turn], 2),
    ],
)
def test_images_are_shifted_only_if_the_target_is_no_position(describe, padding):
    assert run("init", spots(describe), "-o", "net.yaml").status == 0
    assert read_message("net.yaml").data.augment.crop_padding == padding


def test_conllu_is_tagged_from_its_words_alone():
    tokens = [
        "1\tDogs\tdog\tNOUN\tNNS\t_\t2\tnsubj\t_\t_",
        "2\trun\trun\tVERB\tVB\t_\t0\troot\t_\t_",
    ]
    Path("a.conllu").write_text(("\n".join(tokens) + "\n\n") * 20)
    assert run("init", "a.conllu", "-o", "net.yaml").status == 0
    *inputs, target = (entry.column[0] for entry in read_message("net.yaml").data.columns)
    assert (set(inputs), target) == ({"2"}, "4")


def test_clothes_are_shifted_though_shoes_lie_lower_than_shirts():
    images = ROOT / "configs" / "fashion-mnist" / "train-images-idx3-ubyte.gz"
    assert "augment: {crop_padding: 2}" in run("init", images).out
