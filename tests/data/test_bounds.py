"""Values that would give a wild or a wrong result are bounded, kept apart or refused."""

from pathlib import Path

import numpy as np
import pytest
from helpers import days_after, fitted_run, predicted, run, scored, windowed_run, write_table

from oarlock.proto import read_message

RNG = np.random.default_rng


def predictions(rows):
    return [float(row["prediction"]) for row in predicted("run", write_table("ask.csv", rows))]


def test_a_far_input_is_read_as_the_nearest_that_is_plausible():
    a, b = RNG(0).random((2, 300))
    fitted_run(write_table("t.csv", [("a", "b", "y"), *zip(a, b, 100 + 50 * (a + b), strict=True)]))
    near, past, far, farther, low = predictions(
        [("a", "b"), *((a, 0.5) for a in (1, 1.3, 9999, 1e30, -9999))]
    )
    assert 75 < low < near < past < far == farther < 225
    assert "ask.csv:4: column 'a': '9999' is far outside" in run("predict", "run", "ask.csv").err


def test_a_far_step_of_a_series_is_bounded():
    series = RNG(0).random((60, 6))
    rows = ((" ".join(map(str, each)), each.mean()) for each in series)
    fitted_run(write_table("t.csv", [("s", "y"), *rows]), passes=2)
    (far,), (farther,) = (predictions([("s",), (f"0 1 {step} 1 0 1",)]) for step in (900, 9e9))
    assert far == farther and abs(far) < 3


def test_a_window_follows_a_growing_series_and_refuses_a_wild_one():
    def days(values, first=0):
        dates = days_after("2020-01-01", first + np.arange(len(values)))
        return [("date", "y"), *zip(dates, values, strict=True)]

    windowed_run(write_table("t.csv", days(np.arange(200) + RNG(0).random(200))), passes=3)
    assert predictions(days(np.arange(900, 960), 900))[-1] == pytest.approx(959, abs=20)
    result = run("predict", "run", write_table("ask.csv", days([1, 2, 1e9, 4])))
    assert result.status == 2 and "ask.csv:4: column 'y'" in result.err


WEIGHTED = """\
model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc, active_type: sigmoid}
    - {name: y, type: data}
    - {name: w, type: data}
    - {type: multi_binary_label_cross_entropy, inputs: [out, y, w]}
data:
  train: t.csv
  columns:
    - {layer: x, type: number, column: x}
    - {layer: y, type: number, column: "y"}
    - {layer: w, type: number, column: w}
"""


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((0.5, 1, -999), "t.csv:4: column 'w': '-999' is negative"),
        ((0.5, -1, 1), "t.csv:4: column 'y': '-1' is not from 0 to 1"),
    ],
)
def test_a_negative_weight_or_probability_is_refused(row, message):
    Path("net.yaml").write_text(WEIGHTED)
    write_table("t.csv", [("x", "y", "w"), (0.1, 0, 0), (0.9, 1, 2), row])
    result = run("train", "net.yaml")
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["250", "250.0", "250.00", "250.1"], ["250", "250.0", "250.00", "250.1"]),
        (["1.1", "1.10", "01", "1"], ["01", "1", "1.1", "1.10"]),
        (["0", "1", "0", "1", "0.0", "1.0"], ["0", "1"]),
    ],
)
def test_codes_stay_apart_and_whole_numbers_do_not(labels, classes):
    rows = [(i / 7, label) for i, label in enumerate(labels * 12)]
    fitted_run(write_table("t.csv", [("x", "y"), *rows]), "--task=classification", passes=1)
    assert read_message("run/config.yaml").data.columns[-1].fitted[0].values == classes
    counts = [each["samples"] for each in scored("run", "t.csv")["classes"].values()]
    assert counts == [len(rows) // len(classes)] * len(classes)


def test_each_baseline_stands_beside_its_own_metric():
    a, b = RNG(0).random((2, 90))
    colours, sizes = np.where(a < 0.7, "blue", "red"), np.where(b < 0.2, "big", "small")
    rows = zip(a, b, colours, 100 + 50 * b, sizes, strict=True)
    data = write_table("t.csv", [("a", "b", "colour", "price", "size"), *rows])
    fitted_run(data, "--target=colour", "--target=price", "--target=size", passes=1)
    found = scored("run", data)
    assert found["baseline_accuracy/cost_3"] == (sizes == "small").mean()
    assert found["baseline_rmse"] == pytest.approx(50 * b.std())
    lines = {line.split()[0]: line for line in run("test", "run", data).out.splitlines() if line}
    for key, rule in (("accuracy", "'blue'"), ("rmse", "mean"), ("accuracy/cost_3", "'small'")):
        assert rule in found[f"baseline/{key}"] and rule in lines[key]


SPELLING = """\
model:
  layers:
    - {name: word, type: data}
    - {type: embedding, size: 4}
    - {name: out, type: fc, active_type: softmax}
    - {name: sounds, type: data}
    - {type: COST, inputs: [out, sounds]}
data:
  train: t.csv
  columns:
    - {layer: word, type: text, column: word, characters: true}
    - {layer: sounds, type: tokens, column: sounds}
"""


@pytest.mark.parametrize("cost", ["ctc", "cross_entropy"])
def test_labels_that_do_not_fit_their_row_are_named_by_its_line(cost):
    Path("net.yaml").write_text(SPELLING.replace("COST", cost))
    rows = [("abc", "A B C")] * 5000
    rows[4500] = ("ab", "A B C A")
    write_table("t.csv", [("word", "sounds"), *rows])
    result = run("summary", "net.yaml")
    assert result.status == 2 and "t.csv:4502: layer" in result.err


def test_the_order_of_the_entries_does_not_matter():
    Path("net.yaml").write_text("""\
model:
  layers:
    - {name: word, type: data}
    - {type: embedding, size: 4}
    - {name: state, type: max}
    - {name: before, type: data}
    - {name: e, type: embedding, size: 4}
    - {type: gru, size: 4, inputs: [e, state]}
    - {name: out, type: fc, active_type: softmax}
    - {name: after, type: data}
    - {type: cross_entropy, inputs: [out, after]}
data:
  train: t.csv
  columns:
    - {layer: word, type: text, column: word, characters: true}
    - {layer: before, type: tokens, column: before}
    - {layer: after, type: tokens, column: after}
""")
    write_table("t.csv", [("word", "before", "after"), *[("eight", "^ EY T", "EY T $")] * 9])
    assert "9 training samples" in run("summary", "net.yaml").out


def test_a_label_that_is_mapped_to_a_gap_is_no_class():
    rows = [(i / 7, label) for i, label in enumerate(["a", "b", "unsure"] * 12)]
    fitted_run(write_table("t.csv", [("x", "y"), *rows]), "--label-map=unsure=NA", passes=1)
    assert list(scored("run", "t.csv")["classes"]) == ["a", "b"]
