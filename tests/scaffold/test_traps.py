"""Data on which a careless guess would give a model that looks good and is not."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import days_after, fitted_run, predicted, run, windowed_run, write_table
from PIL import Image

from oarlock.proto import read_message

RNG = np.random.default_rng


def columns_of(*arguments):
    result = run("init", *arguments, "-o", "net.yaml")
    assert result.status == 0, result.err
    return read_message("net.yaml").data.columns


@pytest.mark.parametrize(("key", "is_one_hot"), [("y", True), ("Y", False)])
def test_no_part_of_a_target_matrix_is_an_input(key, is_one_hot):
    y = np.eye(3)[np.arange(60) % 3] if is_one_hot else RNG(1).random((60, 3))
    np.savez("a.npz", x=RNG(0).random((60, 4)), **{key: y})
    first, _, *targets = columns_of("a.npz")
    assert list(first.column) in (["x[*]"], [f"x[{n}]" for n in range(1, 5)])
    assert {each.type for each in targets} == {"category" if is_one_hot else "number"}


def days(values, start=0):
    dates = days_after("2020-01-01", start + np.arange(len(values)))
    return [["day", "level", "y"]] + [
        [day, "high" if y and y > 0.5 else "low", y] for day, y in zip(dates, values, strict=True)
    ]


def test_a_forecast_reads_no_category_of_its_own_row_unless_told():
    write_table("a.csv", days(RNG(0).random(90)))
    for options, is_read in (((), False), (("--type=level=category",), True)):
        names = [n for c in columns_of("a.csv", "--task=forecast", *options) for n in c.column]
        assert ("level" in names) == is_read


def test_a_window_goes_on_from_the_last_known_value_of_its_own_training_file():
    values = RNG(0).random(90).tolist()
    windowed_run(write_table("a.csv", days([*values, "", ""])), passes=1)
    result = run("predict", "run", write_table("next.csv", days(["", ""], 90)))
    assert "no row before" not in result.err and "next.csv:3: the newest 'y'" in result.err
    write_table("a.csv", days([*values, 5, 6, 7]))
    run("train", "net.yaml", "--num-passes=1", "--init-model-path=run", "--save-dir=more")
    old, new = (
        next(c for c in read_message(f"{name}/config.yaml").data.columns if c.type == "window")
        for name in ("run", "more")
    )
    assert new.fitted[0].recent[-1] == 7 and new.fitted[0].mean == old.fitted[0].mean
    late = write_table("late.csv", days([1, 2, 3, 4], 90) + days([5], 200)[1:])
    assert "comes long after" in run("predict", "run", late).err


def test_numbers_with_many_markers_are_not_taken_for_categories():
    rows = [["unknown" if n % 4 == 0 else n / 7, n % 2] for n in range(80)]
    result = run("init", write_table("a.csv", [["x", "y"], *rows]))
    assert result.status == 2 and "--missing" in result.err


def test_other_words_for_yes_and_no_a_lone_sign_and_a_row_of_totals():
    rows = [["yes" if n % 2 else "no", "+-"[n % 2]] for n in range(60)]
    fitted_run(write_table("a.csv", [["x", "y"], *rows]))
    new = write_table("b.csv", [["x"], ["TRUE"], ["0"], ["Total"]])
    assert [row["prediction"] for row in predicted("run", new)] == ["-", "+"]


def test_labels_that_differ_by_a_full_stop_get_a_warning():
    rows = [[n % 7, ["a", "b", "a."][n % 3]] for n in range(60)]
    assert "'a.' and 'a'" in run("init", write_table("a.csv", [["x", "y"], *rows])).err


def save(name, array):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(name)


def test_a_wrapped_folder_of_12_bit_images_with_an_unlabelled_test_part():
    for n in range(20):
        image = RNG(n).integers(4000, size=(8, 8), dtype=np.uint16)
        save(f"all/set/Train/{['NA', 'EU'][n % 2]}/{n}.png", image)
        save(f"all/set/Test/{n}.png", image)
    fitted_run("all", passes=1)
    data = read_message("run/config.yaml").data
    assert (data.test, data.columns[0].white) == ("", 4095)
    assert data.columns[1].fitted[0].values == ["EU", "NA"]


def test_jpeg_masks_with_a_few_stray_levels_have_two_classes():
    for n in range(10):
        mask = np.zeros((16, 16), np.uint8)
        mask[3:9, 5:12] = 255
        save(f"set/train_images/{n}.png", mask)
        save(f"set/ground_truth/{n}.jpg", mask)
    assert columns_of("set")[1].threshold == 128


def test_arrays_of_float_images_and_of_masks():
    x = RNG(0).random((20, 8, 8, 3), np.float32)
    np.savez("a.npz", x=x, y=x[..., 0] > 0.5)
    assert [each.type for each in columns_of("a.npz")] == ["image", "mask"]


def test_numbered_tags():
    records = (
        {"tokens": list("abc")[: 2 + n % 2], "tags": [0, 1, 2][: 2 + n % 2]} for n in range(30)
    )
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert {each.type for each in columns_of("a.jsonl")} == {"tokens"}


def test_a_ctc_gets_room_for_its_blank_and_spells_its_text():
    steps = {"Ab": [[1, 0]] * 3 + [[0, 1]] * 3, "bA": [[0, 1]] * 3 + [[1, 0]] * 3}
    Path("a.jsonl").write_text(
        "".join(json.dumps({"x": x, "y": y}) + "\n" for y, x in steps.items()) * 20
    )
    Path("net.yaml").write_text("""
model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: ctc, inputs: [out, y]}
data:
  train: a.jsonl
  columns:
    - {layer: x, type: series, column: x}
    - {layer: y, type: text, column: y, characters: true}
optimizer: {learning_rate: 0.2}
training: {num_passes: 40}
""")
    assert run("train", "net.yaml", "--save-dir=run").status == 0
    assert [row["prediction"] for row in predicted("run", "a.jsonl")[:2]] == ["Ab", "bA"]
