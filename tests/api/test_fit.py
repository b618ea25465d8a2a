"""oarlock.fit: typed data is taken as it is, labels keep their type, and nothing is written."""

import datetime
import pickle
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import ROOT, predicted

import oarlock
from oarlock.data import cache
from oarlock.data.value_types import type_shown_by

PENGUINS = ROOT / "configs" / "penguins" / "penguins.csv"
X = np.tile([0.5, 1.5], 20) + np.linspace(0, 0.1, 40)


def fit(rows, target=None, **options):
    return oarlock.fit(rows, target, **{"num_passes": 1, "verbose": False} | options)


def types_of(predictor):
    return {name: entry.type for entry in predictor.config.data.columns for name in entry.column}


@pytest.mark.parametrize(
    "pair",
    [
        pd.Series([3, -7], dtype="int32"),
        pd.Series([False, True]),
        pd.Series([1.0, 2.5]),
        pd.Series(["007", "7"]),
        pd.Series(["1", "2"]),
        pd.Series(["NA", "na"]),
        pd.Series([" >50K", " <=50K"]),
        pd.Series([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]),
        pd.Series(pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True)),
        pd.Series(pd.Categorical([20, 10])),
    ],
    ids=lambda pair: f"{pair.dtype}-{pair[0]}",
)
def test_labels_keep_their_type_through_a_pickle(pair):
    frame = pd.DataFrame({"x": X, "y": pd.concat([pair] * 20, ignore_index=True)})
    predictor = pickle.loads(pickle.dumps(fit(frame, task="classification", num_passes=15)))
    pd.testing.assert_series_equal(
        predictor.predict(frame)["prediction"], frame["y"], check_names=False
    )


def test_polars_and_arrow_get_their_own_categories_back():
    frame = pl.DataFrame({"x": X, "y": pl.Series(["b", "a"] * 20, dtype=pl.Enum(["b", "a"]))})
    predictor = fit(frame)
    assert predictor.predict(frame).schema["prediction"] == frame.schema["y"]
    assert pa.types.is_dictionary(predictor.predict(frame.to_arrow())["prediction"].type)


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        ("0 1 -2", "int64"),
        ("True false", "bool"),
        ("1.0 2.5", "float64"),
        ("1 a", "text"),
        ("007 8", "text"),
        ("1.1 1.10", "text"),
        ("1 1.0", "text"),
        ("nan inf", "text"),
    ],
)
def test_the_classes_of_a_file_get_the_type_that_loses_nothing(texts, kind):
    assert type_shown_by(texts.split()) == kind


def test_columns_are_what_their_types_say():
    frame = pd.DataFrame(
        {
            "digits": ["12", "13", "15", "NA"] * 10,
            "kind": pd.Categorical([1.5, 2.5] * 20),
            "count": pd.array([1, None, 3, 4] * 10, "Int64"),
            "flag": pd.array([True, None, False, True] * 10, "boolean"),
            "when": pd.Series(pd.date_range("2024-01-01", periods=40)).where(X < 1.55),
            "wait": pd.to_timedelta(X, "s"),
            0: X,
            "y": pd.array([1, 2] * 19 + [None, 2], "Int64"),
        }
    )
    predictor = fit(frame, "y")
    assert types_of(predictor) == {
        **dict.fromkeys(["digits", "kind", "flag", "y"], "category"),
        **dict.fromkeys(["count", "wait", "0"], "number"),
        "when": "date",
    }
    assert any("NA" in own.values for each in predictor.config.data.columns for own in each.fitted)
    wanted = predictor.predict(frame)
    assert wanted["prediction"].dtype == np.int64
    table = pa.table(frame.rename(columns=str))
    decoded = table.set_column(1, "kind", table["kind"].cast(pa.float64()))  # for an older Polars
    for rows in (frame.to_dict("records"), table, pl.from_arrow(decoded)):
        found = np.asarray(predictor.predict(rows)["probability_1"])
        np.testing.assert_allclose(found, wanted["probability_1"], rtol=1e-6)


def test_a_frame_trains_the_model_that_its_file_does():
    frame = pd.read_csv(PENGUINS)
    found = fit(frame, "species").predict(frame)["probability_Gentoo"]
    fit(PENGUINS, "species", save_dir="run")
    wanted = [float(row["probability_Gentoo"]) for row in predicted("run", PENGUINS)]
    np.testing.assert_allclose(found, wanted, rtol=1e-5)


def test_pandas_numbers_the_columns_of_a_file_with_no_header_from_zero():
    pd.DataFrame({"a": X, "b": X[::-1] ** 2, "y": X > 1}).to_csv("t.csv", header=False, index=False)
    predictor = fit("t.csv")
    found = predictor.predict(pd.read_csv("t.csv", header=None))
    np.testing.assert_allclose(
        found["probability_True"], predictor.predict("t.csv")["probability_True"]
    )


def test_times_keep_their_zone_across_a_change_of_the_clocks():
    times = pd.date_range("2024-03-28", periods=72, freq="h", tz="Europe/Paris")
    frame = pd.DataFrame({"time": times, "shop": "007", "load": np.sin(np.arange(72) / 3.8)})
    predictor = fit(frame, "load", task="forecast", group="shop", horizon=4)
    wanted = list(pd.date_range(times[-1], periods=5, freq="h")[1:])
    assert predictor.forecast()["time"].tolist() == wanted
    found = predictor.forecast(frame)
    assert (found["time"].tolist(), found["shop"].tolist()) == (wanted, ["007"] * 4)
    in_utc = predictor.forecast(pl.from_pandas(frame.assign(time=times.tz_convert("UTC"))))
    np.testing.assert_allclose(in_utc["prediction"], found["prediction"])
    assert predictor.predict(frame[:0]).columns.tolist() == ["prediction"]


def test_lists_are_tags_labels_and_series():
    words = [["a", "b", "c"], ["b", "a"]] * 15
    tagger = fit({"words": words, "tags": [[1, 2, 2], [2, 1]] * 15})
    tags = tagger.predict(pl.DataFrame({"words": words[:2]}))["prediction"]
    assert (tags.dtype, tags.list.len().to_list()) == (pl.List(pl.Int64), [3, 2])
    rows = {"steps": [np.arange(9.0), -np.arange(12.0)] * 15, "labels": [["1", "2"], ["2"]] * 15}
    labels = fit(rows).predict(rows["steps"], threshold=0)["prediction"]
    assert labels[0] == ["1", "2"]


def test_a_weight_says_how_much_a_row_counts():
    rows = {"x": np.repeat(X, 2), "y": [0.0, 10.0] * 40, "w": [1.0, 9.0] * 40}
    predictor = fit(rows, "y", task="regression", weight="w", num_passes=30)
    assert predictor.predict({"x": X})["prediction"].mean() == pytest.approx(9, abs=1)


def test_nothing_is_written_without_a_folder(monkeypatch):
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 100)
    monkeypatch.setattr(cache, "cache_root", lambda: Path("cache"))
    predictor = fit(PENGUINS, "species", num_passes=2)
    assert list(Path().iterdir()) == []
    assert [each["pass"] for each in predictor.history] == [1, 2]


def test_progress_is_a_line_for_each_pass_and_in_a_notebook_one_line(capsys, monkeypatch):
    rows = {"id": range(40), "x": X, "y": X > 1}
    fit(rows, verbose=True, num_passes=2, test=rows)
    said = capsys.readouterr().err
    assert all(each in said for each in ("Left out: 'id'", "\npass 2/2", "\nTest: "))
    shell = types.SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    fit(rows, verbose=True, num_passes=2)
    said = capsys.readouterr().err
    assert (said.count("\n"), "\rpass 1/2" in said) == (2, True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"horizn": 3}, TypeError, "Did you mean 'horizon'"),
        ({"task": "regresion"}, oarlock.Error, "Did you mean 'regression'"),
        ({"horizon": 0}, oarlock.Error, "horizon is 0"),
        ({"header": False}, oarlock.Error, "for reading a file"),
        ({"target": pd.Series(X)}, oarlock.Error, "a column's name, not its values"),
        ({"target": "z"}, oarlock.DataError, "no column 'z'"),
        ({"task": "forecast", "weight": "x"}, oarlock.Error, "one answer for each row"),
    ],
)
def test_a_wrong_keyword_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        fit({"x": X, "y": X**2}, **options)


def test_a_series_is_forecast_by_its_index():
    series = pd.Series(
        X, pd.period_range("2020-01", periods=40, freq="M", name="month"), name="sold"
    )
    found = fit(series, task="forecast", horizon=2).forecast(series[:-1])
    assert found["month"].astype("M8[M]").astype(str).tolist() == ["2023-04", "2023-05"]


def test_a_list_of_texts_is_a_running_text():
    predictor = fit(["abab"] * 30, task="language-model")
    assert predictor.config.data.text.vocabulary == "\nab"
    assert len(predictor.generate(["a"], max_length=3)[0]) == 3


def test_any_name_can_be_a_column_s_and_a_dict_is_several():
    rows = {("a", 1): X, "": X**2, "own": [{"b": each} for each in X], ("y", 1): X > 1}
    predictor = fit(rows, ("y", 1))
    row = {("a", 1): 1.0, "": 1.0, "own": None}
    first, second = predictor.embed([row, row | {"": 2.0}], layer="hidden")
    assert first.shape == (128,)
    assert (first != second).any()
