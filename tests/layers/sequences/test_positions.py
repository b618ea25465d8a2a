import math
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    DEVICES,
    after_fc,
    assert_close,
    graph,
    images,
    network,
    randomise,
    run,
    sequences,
    split,
    write_table,
)

import oarlock

STEPS = "type: data, shape: [5, 4]", "type: layer_norm"
GRADIENT_CASES = {
    "add_position_encoding": [
        after_fc("type: add_position_encoding, alpha: 0.5"),
        [*STEPS, "type: add_position_encoding"],
    ],
    "position_embedding": [
        after_fc("type: position_embedding, max_length: 9"),
        [*STEPS, "type: position_embedding, max_length: 6"],
    ],
}
LEARNED = "name: x, type: data, size: 3", "name: y, type: position_embedding, max_length: 4"


@pytest.mark.parametrize("device", DEVICES)
def test_sinusoids_stay_exact_in_a_long_sequence(device):
    layer = "name: y, type: add_position_encoding, alpha: 3, beta: 2"
    x = sequences([2, 0, 20000], 6)
    y = network("name: x, type: data, size: 6", layer, device=device).forward({"x": x})["y"]
    for row, step in [(1, 1), (2, 0), (66, 64), (20001, 19999)]:
        angles = [step, step / 100, step / 10000]
        encoding = np.array([*map(math.sin, angles), *map(math.cos, angles)])
        assert_close(y.values[row], 3 * x.values[row] + 2 * encoding)


@pytest.mark.parametrize("device", DEVICES)
def test_each_step_gets_its_own_learned_row(device):
    net = network(*LEARNED, device=device)
    table = randomise(net)["_y.w0"]
    x = sequences([2, 0, 4], 3)
    for before, after in zip(split(x), split(net.forward({"x": x})["y"]), strict=True):
        assert_close(after, before + table[: len(before)])
    net = network("name: x, type: data, shape: [2, 3]", LEARNED[1], device=device)
    table = randomise(net)["_y.w0"]
    assert_close(net.forward({"x": images(5, 2, 3)})["y"], images(5, 2, 3) + table[:2])


def test_a_sequence_that_is_too_long_is_refused_even_where_a_plan_fits_its_batch():
    net = network(*LEARNED)
    net.forward({"x": sequences([4, 4], 3)})
    with pytest.raises(oarlock.Error, match=r"layer 'y': sequence 1 has 5 steps.*max_length is 4"):
        net.forward({"x": sequences([3, 5], 3)})


@pytest.mark.parametrize(
    ("setting", "message"), [("", "it needs a max_length"), ("max_length: 4", "has 5 steps")]
)
def test_mistakes_in_max_length(setting, message):
    with pytest.raises(oarlock.Error, match=message):
        graph(*STEPS, f"type: position_embedding, {setting}")


TEXT_MODEL = """\
model:
  layers:
    - {name: text, type: data}
    - {type: embedding, size: 4}
    - {type: position_embedding, max_length: 3}
    - {type: average}
    - {name: out, type: fc, size: 2, active_type: softmax}
    - {name: label, type: data}
    - {type: cross_entropy, inputs: [out, label]}
"""


def test_a_row_of_a_file_that_is_too_long_is_named_before_training():
    rows = [["a b", "yes"], ["b a", "no"]] * 5
    write_table("train.csv", [["text", "label"], *rows, ["a b a b", "no"]])
    columns = "[{layer: text, type: tokens, column: 1}, {layer: label, type: category, column: 2}]"
    Path("net.yaml").write_text(f"{TEXT_MODEL}data: {{train: train.csv, columns: {columns}}}\n")
    result = run("train", "net.yaml")
    assert result.status and "train.csv:12" in result.err, result.err
    assert "this row has 4 steps" in result.err


def test_the_data_that_checkgrad_makes_up_fits_max_length():
    text = TEXT_MODEL.replace("text, type: data", "text, type: data, size: 5")
    Path("net.yaml").write_text(text)
    result = run("checkgrad", "net.yaml")
    assert result.status == 0, result.err
