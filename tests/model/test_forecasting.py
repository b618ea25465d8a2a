"""Forecasts of several series, from `init` to `forecast`, `predict`, `test` and the export."""

import datetime as dt
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import fitted_run, forecasted, onnx_session, predicted, run, scored, write_table

from oarlock.model.model_file import read_model
from oarlock.proto import read_message

HEADER = ("region", "shop", "date", "price", "visitors", "units")
LEVELS = {("north", "a"): 10, ("north", "b"): 1000, ("south", "a"): 100_000}
TRAINED, HORIZON = 200, 7
OPTIONS = (
    "--target=units",
    "--group=region",
    "--group=shop",
    "--known=price",
    f"--horizon={HORIZON}",
)


def day(number):
    return str(dt.date(2023, 1, 2) + dt.timedelta(number))


def rows_of_days(days, shops=LEVELS):
    """A weekly rhythm, and half as much again at the lower price."""
    rows = []
    for shop in shops:
        for n in days:
            rng = np.random.default_rng([n, LEVELS[shop]])
            price = rng.choice([2, 3])
            units = LEVELS[shop] * (1 + 0.5 * (n % 7 > 4)) * (2.5 - price / 2) * rng.normal(1, 0.02)
            rows.append((*shop, day(n), price, rng.integers(100), round(units, 2)))
    return rows


def table(name, rows):
    return write_table(name, [HEADER, *rows])


def values(rows, title="prediction"):
    return np.array([float(row[title]) for row in rows])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        fitted_run(table("t.csv", rows_of_days(range(TRAINED))), *OPTIONS, passes=40)
    return folder


@pytest.fixture
def model(trained):
    return trained / "run"


NEXT = rows_of_days(range(TRAINED, TRAINED + HORIZON))


def test_init_finds_the_season_and_sorts_the_columns(trained):
    data = read_message(trained / "net.yaml").data
    assert (data.forecast.step, data.forecast.season, data.time_column) == ("day", 7, "date")
    assert data.forecast.window % 7 == 0 and list(data.forecast.calendar) == ["week"]
    layers = {entry.column[0]: entry.layer for entry in data.columns}
    assert layers == {"price": "ahead", "visitors": "past", "units": "units"}


def test_each_series_is_forecast_on_its_own_scale_from_the_model_file_alone(model):
    shutil.copy(model / "model.safetensors", "alone.safetensors")
    future = write_table("f.csv", [HEADER[:4], *(row[:4] for row in NEXT[::-1])])
    found = forecasted("alone.safetensors", "--future", future, "--interval=0.9")
    assert list(found[0]) == ["region", "shop", "date", "prediction", "lower", "upper"]
    assert [tuple(row.values())[:3] for row in found] == [row[:3] for row in NEXT]
    truth = np.array([row[-1] for row in NEXT])
    assert abs(values(found) / truth - 1).mean() < 0.06
    lower, upper = values(found, "lower"), values(found, "upper")
    assert ((lower < truth) & (truth < upper)).mean() > 0.7 and (upper < 1.5 * lower).all()


def test_the_future_s_own_targets_and_other_columns_are_never_read(model):
    plain = forecasted(model, "--future", table("f.csv", NEXT))
    spoiled = table("g.csv", [(*row[:4], 1e6, -5) for row in NEXT])
    assert forecasted(model, "--future", spoiled) == plain
    awaiting = table("h.csv", [(*row[:4], "", "") for row in NEXT])
    assert forecasted(model, awaiting) == plain


def test_a_future_with_no_groups_is_for_every_series(model):
    prices = [(day(TRAINED + n), 2 + n % 2) for n in range(HORIZON)]
    shared = forecasted(model, "--future", write_table("f.csv", [("date", "price"), *prices]))
    each = write_table("g.csv", [HEADER[:4], *((*s, *row) for s in LEVELS for row in prices)])
    assert shared == forecasted(model, "--future", each)


def test_a_known_column_that_is_lacking_is_named_with_its_series_and_its_time(model):
    assert "needs 'price'" in (error := run("forecast", model).err) and "--future" in error
    short = table("f.csv", NEXT[:-2])
    result = run("forecast", model, "--future", short)
    assert result.status == 2 and f"'south, a' at '{NEXT[-2][2]}'" in result.err
    assert (
        "--steps 5" in result.err and len(forecasted(model, "--future", short, "--steps=5")) == 15
    )


def test_newer_history_goes_on_from_what_the_model_remembers(model):
    shops = [("north", "b")]
    future = "--future", table("f.csv", rows_of_days(range(203, 210), shops))
    joined = forecasted(model, table("new.csv", rows_of_days(range(200, 203), shops)), *future)
    assert joined == forecasted(model, table("all.csv", rows_of_days(range(203), shops)), *future)
    assert [row["date"] for row in joined] == list(map(day, range(203, 210)))


def test_steps_past_the_horizon_come_from_its_own_forecasts_and_have_no_interval(model):
    later = rows_of_days(range(TRAINED, TRAINED + 10))
    options = model, "--future", table("f.csv", later), "--steps=10"
    assert abs(values(forecasted(*options)) / [row[-1] for row in later] - 1).mean() < 0.08
    assert "--horizon 10" in run("forecast", *options, "--interval=0.9").err


def test_predict_reads_nothing_from_within_a_horizon_of_each_row(model):
    rows = rows_of_days(range(TRAINED, TRAINED + 12), [("north", "b")])
    plain = values(predicted(model, table("a.csv", rows)))
    assert abs(plain / [row[-1] for row in rows] - 1).mean() < 0.06
    rows[2] = (*rows[2][:4], 0, 5000)
    changed = values(predicted(model, table("b.csv", rows)))
    assert (plain[: 2 + HORIZON] == changed[: 2 + HORIZON]).all() and plain[9] != changed[9]
    assert values(predicted(model, table("c.csv", rows[::-1]))) == pytest.approx(
        changed[::-1], rel=1e-5
    )


def test_the_backtest_is_the_mean_of_the_forecasts_from_each_unseen_origin(model):
    later = rows_of_days(range(TRAINED, TRAINED + HORIZON + 1))
    found = scored(model, table("later.csv", later))
    assert found == scored(model, table("all.csv", rows_of_days(range(TRAINED + HORIZON + 1))))
    past = np.array([row[-1] for row in rows_of_days(range(TRAINED))]).reshape(3, -1)
    scales = abs(past[:, 7:] - past[:, :-7]).mean(1, keepdims=True)
    truth = np.array([row[-1] for row in later]).reshape(3, -1)
    one_more = table("h.csv", rows_of_days([TRAINED]))
    errors = [
        abs(values(forecasted(model, *history, "--future=later.csv")).reshape(3, -1) - wanted)
        for history, wanted in (([], truth[:, :-1]), ([one_more], truth[:, 1:]))
    ]
    assert found["samples"] == 6 and found["mase"] == pytest.approx(np.mean(errors / scales), 1e-4)
    assert found["leads"]["7"]["mase"] == pytest.approx(np.mean((errors / scales)[..., 6]), 1e-4)
    assert found["mase"] < found["baseline_mase"] / 3 and len(found["worst_series"]) == 3
    text = run("test", model, "later.csv").out
    assert "the seasonal naive" in text and "worst series" in text and "\nlead " in text


def test_a_score_on_the_training_rows_says_so(model, trained):
    assert "training saw every row" in run("test", model, trained / "t.csv").err


def test_a_new_series_shorter_than_the_window_is_forecast_and_never_below_zero(model):
    rows = [("east", "z", day(300 + n), 3, 1, units) for n, units in enumerate([90, 60, 30, 0, 0])]
    future = table("f.csv", [("east", "z", day(305 + n), 3, "", "") for n in range(HORIZON)])
    found = forecasted(model, table("new.csv", rows), "--future", future, "--interval=0.95")
    assert len(found) == HORIZON and values(found, "lower").min() >= 0 and values(found).max() < 200


def test_explain_and_the_report_show_what_it_leans_on(model):
    importance = json.loads(run("explain", model, "--json").out)["importance"]
    assert importance["price"] > 10 * abs(importance["visitors"]) and "units" in importance
    assert run("report", model).status == 0
    page = Path("report.html").read_text()
    assert page.count("<polygon") == 3 and "south, a, units" in page


def test_the_export_takes_raw_windows_and_holds_none_of_the_series(model):
    assert run("export", model, "-o", "model.onnx").status == 0
    assert b"south" not in Path("model.onnx").read_bytes()
    session = onnx_session("model.onnx")
    sizes = {each.name: each.shape[1] for each in session.get_inputs()}
    rows = np.array([row[3:] for row in rows_of_days(range(TRAINED + HORIZON), [("north", "b")])])
    days = np.array([day(TRAINED + n) for n in range(HORIZON)], "M8[s]")
    feed = {
        "history": rows[TRAINED - sizes["history"] : TRAINED, 2:],
        "past": rows[TRAINED - sizes["past"] : TRAINED, 1:2],
        "ahead": rows[-sizes["ahead"] :, :1],
        "times": days,
    }
    (found,) = session.run(None, {name: each[None].astype(float) for name, each in feed.items()})
    wanted = values(forecasted(model, "--future", table("f.csv", NEXT)))[HORIZON : 2 * HORIZON]
    np.testing.assert_allclose(found.ravel(), wanted, rtol=1e-4)


def test_it_resumes_bit_for_bit_passes_the_gradient_check_and_has_rolling_folds(trained):
    line = "train", trained / "net.yaml", "--threads=1", "--folds=2"
    line += ("--set=optimizer.learning_rate_schedule=constant",)
    whole = run(*line, "--save-dir=whole", "--num-passes=3", "--checkgrad")
    assert "Cross-validation, 2 folds: " in whole.out and "mase" in whole.out, whole.err
    assert run(*line, "--save-dir=parts", "--num-passes=1").status == 0
    assert run("train", "parts", "--resume", "--threads=1", "--num-passes=3").status == 0
    for name in ("model.safetensors", "folds.json"):
        assert Path("parts", name).read_bytes() == Path("whole", name).read_bytes()


def test_no_held_out_value_reaches_the_weights_that_are_validated(trained):
    rows = rows_of_days(range(TRAINED))
    # Swapping two whole weeks keeps the scales, which are of the whole file.
    swap = {day(n): day(n + 7) for n in range(186, 193)} | {
        day(n + 7): day(n) for n in range(186, 193)
    }
    table("swapped.csv", sorted((*row[:2], swap.get(row[2], row[2]), *row[3:]) for row in rows))
    options = "--num-passes=1", "--set=training.refit=false", "--threads=1"
    for name, data in (("a", trained / "t.csv"), ("b", "swapped.csv")):
        assert (
            run(
                "train",
                trained / "net.yaml",
                f"--set=data.train={data}",
                f"--save-dir={name}",
                *options,
            ).status
            == 0
        )
    first, second = (read_model(Path(name, "model.safetensors")).arrays for name in "ab")
    for name, weights in first.items():
        np.testing.assert_allclose(second[name], weights, atol=1e-6)


def test_several_targets_with_no_times_are_forecast_by_step():
    steps = np.arange(120)
    write_table("t.csv", [("a", "b"), *zip(10 + steps % 4, -500.5 * (steps % 2), strict=True)])
    fitted_run("t.csv", "--task=forecast", "--target=a", "--target=b", "--horizon=3", passes=60)
    found = forecasted("run", "--interval=0.8")
    assert list(found[0]) == [
        "step",
        "prediction",
        "lower",
        "upper",
        "prediction_b",
        "lower_b",
        "upper_b",
    ]
    assert values(found) == pytest.approx([10, 11, 12], abs=0.2)
    assert values(found, "prediction_b") == pytest.approx([0, -500, 0], abs=40)


def test_a_row_after_skipped_days_is_not_taken_for_the_next():
    write_table(
        "t.csv", [("date", "y"), *((day(n), (10.5, 50.5, 90.5)[n % 3]) for n in range(150))]
    )
    fitted_run("t.csv", passes=40)
    later = write_table("next.csv", [("date", "y"), (day(151), ""), (day(155), "")])
    assert values(predicted("run", later)) == pytest.approx([50.5, 90.5], abs=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target=shop", "--task=forecast"], "only numbers can be forecast"),
        (["--target=units", "--task=forecast", "--group=region"], "name the further column"),
        (["--target=units", "--task=regression", "--known=price"], "Give --task forecast"),
        ([*OPTIONS, "--horizon=400"], "Give a shorter horizon"),
    ],
)
def test_what_cannot_be_forecast_is_refused(trained, options, message):
    result = run("init", trained / "t.csv", *options)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("step=fortnight", "Give one such as"),
        ("season=1000", "season is 1,000"),
        ("calendar=[weak]", "Did you mean 'week'"),
        ("groups=[store]", "no column 'store'"),
    ],
)
def test_a_faulty_setting_is_refused(trained, change, message):
    result = run("summary", trained / "net.yaml", f"--set=data.forecast.{change}")
    assert result.status == 2 and message in result.err
