"""Intervals, probabilities and decisions that hold on new rows."""

from pathlib import Path

import numpy as np
import pytest
from helpers import fitted_run, predicted, run, scored, write_table

import oarlock
from oarlock.model.intervals import fit_errors, margins
from oarlock.model.model_file import read_model


def column(rows, title):
    return np.array([float(row[title]) for row in rows])


def prices(name, count, seed):
    """A target with a long tail, whose noise grows with it."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 2)).clip(-2.5, 2.5)
    means = 500 * np.exp(x[:, 0])
    truth = means * rng.gamma(25, 1 / 25, count)
    write_table(name, [("x", "z", "price"), *np.column_stack([x, truth]).round(3)])
    return means, truth


def rare(name, count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    is_yes = rng.random(count) < 1 / (1 + np.exp(2.5 - 1.5 * x))
    write_table(name, [("x", "y"), *zip(x.round(3), np.where(is_yes, "yes", "no"), strict=True)])
    return is_yes


def test_a_skewed_target_has_no_bias_and_its_intervals_hold_at_either_end():
    prices("t.csv", 3000, 0)
    means, truth = prices("new.csv", 3000, 1)
    fitted_run("t.csv", passes=12)
    found = predicted("run", "new.csv", "--interval=0.9")
    lower, middle, upper = (column(found, title) for title in ("lower", "prediction", "upper"))
    is_covered = (lower <= truth) & (truth <= upper)
    assert 0.87 < is_covered.mean() < 0.93 and lower.min() >= 0
    for fifth in np.array_split(np.argsort(means), 5):
        assert middle[fifth].mean() == pytest.approx(means[fifth].mean(), rel=0.05)
        assert 0.82 < is_covered[fifth].mean() < 0.97


@pytest.mark.parametrize("count", [19, 150, 5000])
def test_an_interval_covers_its_share_on_average_however_few_the_errors(count):
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(200 if count < 1000 else 10):
        fit = fit_errors(np.zeros(count), rng.exponential(size=count) - 1, 80)
        (below,), (above,) = margins(fit, np.zeros(1), 0.9)
        shares.append(np.exp(-max(1 - below, 0)) - np.exp(-1 - above))
    assert np.mean(shares) == pytest.approx(0.9, abs=0.015)


def test_intervals_are_refused_where_they_would_not_hold():
    prices("t.csv", 60, 0)
    fitted_run("t.csv", passes=2)
    assert "at most 0.923" in run("predict", "run", "t.csv", "--interval=0.99").err
    assert "such as 0.9" in run("predict", "run", "t.csv", "--interval=90").err
    assert "two classes" in run("predict", "run", "t.csv", "--threshold=0.3").err
    network = oarlock.load("run")
    network.parameters["_head.wbias"].set_value([3])
    oarlock.save(network, "changed.safetensors")
    assert run("predict", "changed.safetensors", "t.csv", "--interval=0.5").status == 2


def test_balance_moves_the_decisions_and_leaves_the_probabilities_true():
    rare("t.csv", 3000, 0)
    is_yes = rare("new.csv", 4000, 1)
    fitted_run("t.csv", "--balance", passes=8)
    found = predicted("run", "new.csv")
    chances = column(found, "probability_yes")
    assert chances.mean() == pytest.approx(is_yes.mean(), abs=0.02)
    says_yes = np.array([row["prediction"] == "yes" for row in found])
    assert says_yes[is_yes].mean() > 0.65 and (~says_yes)[~is_yes].mean() > 0.65
    scores = scored("run", "new.csv")
    assert scores["recall"] == pytest.approx(says_yes[is_yes].mean())
    hits = is_yes[np.argsort(-chances)]
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    assert scores["pr_auc"] == pytest.approx(precisions[hits].mean(), abs=2e-3)
    moved = predicted("run", "new.csv", "--threshold=0.6")
    assert [row["prediction"] == "yes" for row in moved] == list(chances >= 0.6)
    assert "predicts a number" in run("predict", "run", "new.csv", "--interval=0.9").err


OVERSURE = """
model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: t.csv
  validation: 0.5
  columns: [{layer: x, type: number, column: x}, {layer: y, type: category, column: y}]
optimizer: {learning_rate: 0}
training: {num_passes: 1, calibrate: true}
"""


def test_a_model_that_is_twice_too_sure_gets_a_temperature_of_two_and_only_once():
    rare("t.csv", 8000, 0)
    Path("net.yaml").write_text(OVERSURE)
    np.savez("first.npz", **{"_out.w0": [[0, 3.0]], "_out.wbias": [0, -5.0]})
    line = "train", "net.yaml", "--save-dir=run", "--init-model-path=first.npz"
    for options in ([], ["--resume"]):
        assert run(*line, *options).status == 0
        weights = read_model(Path("run/model.safetensors")).arrays
        assert weights["_out.w0"][0, 1] == pytest.approx(1.5, rel=0.12)


def test_quantile_costs_learn_their_quantiles_under_their_own_names():
    rng = np.random.default_rng(0)
    write_table("t.csv", [("x", "y"), *np.column_stack([rng.random(2000), 50 * rng.random(2000)])])
    heads = "".join(
        f"    - {{name: {name}, type: fc, inputs: x}}\n"
        f"    - {{type: quantile, quantile: {level}, inputs: [{name}, y]}}\n"
        for name, level in (("middle", 0.5), ("high", 0.9))
    )
    Path("net.yaml").write_text(
        f"model:\n  layers:\n    - {{name: x, type: data}}\n    - {{name: y, type: data}}\n{heads}"
        "data: {train: t.csv, columns: [{layer: x, type: number, column: x}, "
        "{layer: y, type: number, column: y}]}\n"
        "optimizer: {learning_rate: 0.03, learning_rate_schedule: cosine}"
    )
    assert run("train", "net.yaml", "--save-dir=run").status == 0
    found = predicted("run", "t.csv")
    assert column(found, "prediction").mean() == pytest.approx(25, abs=2)
    assert column(found, "prediction_high").mean() == pytest.approx(45, abs=1.5)
