"""Further training from a model that is far off, and inputs that have no range to hold them."""

import numpy as np
import pytest
from helpers import days_after, fitted_run, predicted, run, scored, windowed_run, write_table

import oarlock
from oarlock.proto import read_message, write_message

BARELY = "--set=optimizer={learning_method: sgd, learning_rate: 1e-9}", "--num-passes=1"


def train_on(data, *options, command="train"):
    result = run(command, "run", f"--set=data.train={data}", "--save-dir=next", *options)
    assert result.status == 0, result.err


def prices(name, level, size):
    a, b = np.random.default_rng(0).random((2, 300))
    rows = zip(a, b, level + size * (a + b), strict=True)
    return write_table(name, [("a", "b", "y"), *rows])


def days(name, values, first=0):
    dates = days_after("2020-01-01", first + np.arange(len(values)))
    return write_table(name, [("day", "y"), *zip(dates, values, strict=True)])


def wave(level, size):
    return level + size * np.sin(np.arange(200) / 3)


@pytest.mark.parametrize(("level", "size"), [(300, 60), (900, 1000), (1500, -500)])
def test_a_regression_starts_on_the_line_of_the_new_target(level, size):
    fitted_run(prices("old.csv", 0, 1000), passes=10)
    new = prices("new.csv", level, size)
    assert scored("run", new)["r2"] < 0
    train_on(new, *BARELY)
    assert scored("next", new)["r2"] > 0.95


def test_a_sweep_starts_there_too():
    fitted_run(prices("old.csv", 0, 1000), passes=10)
    new = prices("new.csv", 300, 60)
    rates = "--set=optimizer.learning_rate=1e-9,2e-9"
    train_on(new, rates, "--set=training.num_passes=1", command="sweep")
    assert scored("next/001", new)["r2"] > 0.95


def test_a_model_that_suits_the_new_data_is_not_rescaled():
    old = prices("old.csv", 0, 1000)
    fitted_run(old, passes=10)
    train_on(prices("new.csv", 20, 1000), *BARELY)
    assert scored("next", old)["rmse"] == pytest.approx(scored("run", old)["rmse"], rel=1e-4)


def test_a_classifier_keeps_its_answers_but_not_its_certainty_beside_new_classes():
    def places(name, kinds):
        rows = ((3 * (i % len(kinds)) + i / 300, kinds[i % len(kinds)]) for i in range(300))
        return write_table(name, [("x", "y"), *rows])

    old, new = places("old.csv", "ab"), places("new.csv", "abc")
    fitted_run(old, passes=20)
    train_on(new, *BARELY)
    assert scored("next", new)["cost"] < np.log(3)
    for row, kind in zip(predicted("next", old), "ab" * 150, strict=True):
        assert (float(row["probability_a"]) > float(row["probability_b"])) == (kind == "a")


def test_a_quieter_series_is_forecast_on_its_own_scale():
    windowed_run(days("old.csv", wave(1000, 500)), passes=10)
    train_on(days("new.csv", wave(1200, 50)), *BARELY)
    expected = scored("run", "old.csv")["rmse"] / 10
    assert scored("next", "new.csv")["rmse"] == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("train", [fitted_run, windowed_run])
def test_a_forecast_follows_growth_but_not_a_leap(train):
    train(days("old.csv", wave(150, 50)), passes=10)
    spiked = wave(150, 50)
    spiked[100] = 9999
    rows = predicted("run", days("spiked.csv", spiked, 500))
    assert max(abs(float(row["prediction"])) for row in rows) < 1000
    rows = predicted("run", days("growing.csv", np.linspace(150, 3000, 200), 500))
    assert float(rows[-1]["prediction"]) > 2000


def test_a_model_with_no_stored_range_refuses_a_far_input():
    fitted_run(prices("old.csv", 100, 50), passes=1)
    config = read_message("run/config.yaml")
    for fit in config.data.columns[0].fitted:
        fit.ClearField("lowest")
        fit.ClearField("highest")
    write_message(config, "rangeless.yaml")
    oarlock.save(oarlock.load("rangeless.yaml", "run"), "rangeless.safetensors")
    write_table("ask.csv", [("a", "b"), (2, 0.5), (9999, 0.5)])
    result = run("predict", "rangeless.safetensors", "ask.csv")
    assert result.status == 2 and "ask.csv:3: column 'a': '9999' is too far" in result.err
