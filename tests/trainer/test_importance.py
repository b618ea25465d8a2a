"""`oarlock explain`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import fitted_run, run, write_table


def explained(*arguments):
    result = run("explain", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_it_goes_by_the_user_s_columns_and_by_rows_that_the_weights_never_saw():
    rng = np.random.default_rng(0)
    count = 1200
    size, noise = rng.normal(size=(2, count))
    colour = rng.choice(["red", "green", "blue"], count)
    town = rng.integers(60, size=count)
    price = 4 * size + 4 * (colour == "red") + 2 * (town % 2) + rng.normal(0, 0.3, count)
    gaps = np.where(rng.random(count) < 0.1, np.nan, noise)
    rows = zip(gaps, colour, (f"town {n}" for n in town), size, price, strict=True)
    write_table("t.csv", [("the noise", "Colour", "town", "size", "price"), *rows])
    fitted_run("t.csv", passes=12)
    found = explained("run")
    assert list(found["importance"]) == ["size", "Colour", "town", "the noise"]
    # Shuffling adds twice a term's variance to the squared error.
    wanted = np.sqrt(found["score"] ** 2 + 2 * np.array([16, 32 / 9, 1])) - found["score"]
    assert list(found["importance"].values())[:3] == pytest.approx(wanted, rel=0.15)
    assert found["metric"] == "rmse" and abs(found["importance"]["the noise"]) < 0.1
    history = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    assert found["score"] == pytest.approx(min(each["validation_rmse"] for each in history), 1e-4)
    assert "before the refit" in run("explain", "run").out

    shutil.copy("run/model.safetensors", "alone.safetensors")
    assert "Name the data" in run("explain", "alone.safetensors").err
    assert next(iter(explained("alone.safetensors", "t.csv")["importance"])) == "size"
    assert run("report", "run").status == 0
    page = Path("report.html").read_text()
    assert "price: predicted against true" in page and "importance of the columns" in page


def test_a_text_is_shuffled_whole():
    rng = np.random.default_rng(0)
    words = ["good", "bad"]
    rows = [(f"it was {words[n % 2]} on day {n}", rng.random(), words[n % 2]) for n in range(100)]
    write_table("t.csv", [("review", "x", "y"), *rows])
    fitted_run("t.csv", passes=30)
    found = explained("run", "t.csv")
    assert found["metric"] == "cost" and found["importance"]["review"] > 0.5
    assert abs(found["importance"]["x"]) < 0.05


def test_a_model_of_arrays_has_no_columns(project):
    assert run("train", project, "--save-dir=run", "--num-passes=1").status == 0
    assert "reads the columns of a table" in run("explain", "run").err
