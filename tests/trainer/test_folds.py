"""Cross-validation."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_table

from oarlock.model.opening import open_any
from oarlock.trainer.datasets import FROM_CONFIG, read_folds, read_run_data
from oarlock.trainer.folds import fold_data

ROWS = 120
CONFIG = """
model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: t.csv
  validation: 0.2
  columns: [{layer: x, type: number, column: x}, {layer: y, type: category, column: y}]
optimizer: {learning_rate: 0.1}
training: {num_passes: 4, batch_size: 16}
"""
DAYS = np.random.default_rng(0).permutation(ROWS) // 2
IS_RARE = np.arange(ROWS) % 10 == 0


@pytest.fixture(autouse=True)
def data():
    x = np.random.default_rng(1).normal(size=ROWS) + 3 * IS_RARE
    x[1::20] = x[2::20]  # copies
    rows = zip(x, np.arange(ROWS) // 6, DAYS, IS_RARE.astype(int), strict=True)
    write_table("t.csv", [("x", "patient", "day", "y"), *rows])
    Path("net.yaml").write_text(CONFIG)


def folds(*changes):
    resolved, data = read_run_data(open_any("net.yaml", ["training.folds=4", *changes]).resolved)
    numbers = read_folds(resolved, data, FROM_CONFIG)
    return [[part.samples() for part in fold_data(data, numbers, n, 4)[:2]] for n in range(4)]


def test_each_row_is_scored_once_with_its_copies_and_each_fold_has_its_share_of_a_class():
    found = folds()
    assert sorted(np.concatenate([held for _, held in found])) == list(range(ROWS))
    for train, held in found:
        assert sorted([*train, *held]) == list(range(ROWS))
        assert 2 <= IS_RARE[held].sum() <= 4
        assert list(np.isin(np.arange(1, ROWS, 20), held)) == list(
            np.isin(np.arange(2, ROWS, 20), held)
        )


def test_a_group_stays_on_one_side():
    for train, held in folds("data.group_column=patient"):
        assert len(held) == 30 and set(train // 6).isdisjoint(held // 6)


def test_in_time_order_a_fold_is_trained_only_on_what_came_before_it():
    found = folds("data.time_column=day")
    assert [len(train) for train, _ in found] == [24, 48, 72, 96]
    for train, held in found:
        assert len(held) == 24 and DAYS[train].max() < DAYS[held].min()


def test_the_scores_are_printed_and_kept_and_the_model_is_as_without_them():
    result = run("train", "net.yaml", "--save-dir=run", "--folds=3", "--threads=1")
    stored = json.loads(Path("run/folds.json").read_text())
    accuracies = [each["accuracy"] for each in stored["folds"]]
    assert sum(each["samples"] for each in stored["folds"]) == ROWS and min(accuracies) > 0.8
    assert f"accuracy {np.mean(accuracies):.2%} +/- {np.std(accuracies, ddof=1):.2%}" in result.out
    assert run("train", "net.yaml", "--save-dir=plain", "--threads=1").status == 0
    assert run("predict", "run", "t.csv").out == run("predict", "plain", "t.csv").out

    Path("run/folds.json").write_text(json.dumps(stored | {"folds": stored["folds"][:2]}))
    resumed = run("train", "run", "--resume", "--threads=1")
    assert resumed.out == result.out and resumed.err.count("Fold ") == 1


def test_arrays_have_folds_too(project):
    result = run("train", project, "--folds=2", "--num-passes=1")
    assert "Cross-validation, 2 folds: cost" in result.out


def test_more_folds_than_groups_are_refused_before_training():
    result = run("train", "net.yaml", "--folds=30", "--set=data.group_column=patient")
    assert result.status == 2 and "Lower --folds" in result.err and "pass 1" not in result.err
