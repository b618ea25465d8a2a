"""A run that starts from a model keeps what that knew, and learns what is new."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import days_after, fitted_run, predicted, run, scored, write_table

import oarlock
from oarlock.proto import read_message

STILL = (
    "--set=optimizer={learning_method: sgd, learning_rate: 0}",
    "--set=training.calibrate=false",
    "--num-passes=1",
)
BOTH_WAYS = pytest.mark.parametrize(
    "start", [("run",), ("net.yaml", "--init-model-path=run")], ids=["model", "config"]
)


def train_on(data, start, *options, folder="next"):
    result = run("train", *start, f"--set=data.train={data}", f"--save-dir={folder}", *options)
    assert result.status == 0, result.err
    return result


def entry_of(folder, kind):
    return next(c for c in read_message(f"{folder}/config.yaml").data.columns if c.type == kind)


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def shops(name, names, count=300):
    x = np.random.default_rng(0).random(count)
    rows = ((x[i], names[i % len(names)], ("no", "yes")[i % 2]) for i in range(count))
    return write_table(name, [("x", "shop", "y"), *rows])


def animals(name, kinds):
    rng, centres = np.random.default_rng(1), {"ant": 9, "cat": 0, "dog": 3, "eel": 6}
    rows = ((centres[kind] + round(rng.random(), 1), kind) for kind in kinds * 80)
    return write_table(name, [("x", "y"), *rows])


def prices(name, x_unit=1, y_unit=1, span=(0, 1)):
    a, b = np.random.default_rng(2).uniform(*span, (2, 300))
    rows = zip(a * x_unit, b, (100 + 50 * a - 20 * b) * y_unit, strict=True)
    return write_table(name, [("a", "b", "y"), *rows])


@BOTH_WAYS
@pytest.mark.parametrize("count", [4, 60], ids=["one-hot", "embedded"])
def test_new_categories_are_learned_and_old_ones_are_kept(start, count):
    old = shops("old.csv", [f"m{n}" for n in range(count)])
    new = shops("new.csv", [f"{'az'[n % 2 * (n > 1)]}{n}" for n in range(count)])
    fitted_run(old, "--type=shop=category", "--target=y", passes=12)
    assert "New in this data: 'a0'" in train_on(new, start, *STILL, folder="still").err
    before, after = (column(predicted(each, old), "probability_yes") for each in ("run", "still"))
    np.testing.assert_allclose(after, before, atol=1e-5)
    train_on(new, start, "--num-passes=20")
    assert scored("next", new)["accuracy"] > 0.95


@BOTH_WAYS
def test_a_new_class_is_learned_and_the_old_ones_keep_their_weights(start):
    old, new = animals("old.csv", ["cat", "dog"]), animals("new.csv", ["cat", "dog", "ant"])
    fitted_run(old, "--type=x=category", passes=10)
    train_on(new, start, *STILL, folder="still")
    before, after = (  # each member's odds of a cat against a dog
        column(rows, f"head_{cat}") / column(rows, f"head_{cat + 1}")
        for each, cat in (("run", 1), ("still", 2))
        for rows in [predicted(each, old, "--layer=head")]
    )
    np.testing.assert_allclose(after, before, rtol=1e-3)
    train_on(new, start, "--num-passes=25")
    assert scored("next", new)["accuracy"] > 0.95


def test_numbers_that_go_past_the_old_quantiles_keep_their_vectors_and_get_new_ones():
    def waves(name, stop):
        x = np.random.default_rng(0).uniform(0, stop, 600)
        return write_table(name, [("x", "y"), *zip(x, np.sin(x), strict=True)])

    old, new = waves("old.csv", 6), waves("new.csv", 10)
    fitted_run(old, passes=15)
    train_on(new, ["run"], *STILL, folder="still")
    assert entry_of("still", "quantiles").fitted[0].quantiles[-1] > 9.9
    assert scored("still", old)["rmse"] < 0.05
    train_on(new, ["run"], "--num-passes=15")
    assert scored("next", new)["rmse"] < 0.05


def test_a_model_keeps_the_classes_that_new_data_lacks_and_a_config_does_not():
    rare = animals("old.csv", ["cat", "cat", "cat", "dog"])
    fitted_run(rare, "--balance", passes=1)
    train_on(animals("new.csv", ["ant"]), ["run"], *STILL)
    assert entry_of("next", "category").fitted[0].values == ["ant", "cat", "dog"]
    assert entry_of("next", "category").fitted[0].counts == [80, 0, 0]
    config = "net.yaml", "--init-model-path=run"
    train_on(animals("two.csv", ["dog", "eel"]), config, *STILL, folder="two")
    assert entry_of("two", "category").fitted[0].values == ["dog", "eel"]


def test_each_class_keeps_its_weight_and_a_new_one_gets_one():
    run("init", animals("old.csv", ["cat", "dog"]), "-o", "net.yaml")
    train_on(
        "old.csv",
        ["net.yaml", "--set=model.layers.cost.class_weights=[0.5, 2]"],
        *STILL,
        folder="run",
    )
    train_on(animals("new.csv", ["ant"]), ["run"], *STILL)
    assert read_message("next/config.yaml").model.layers[-1].class_weights == [1, 0.5, 2]


def test_a_run_s_config_is_fitted_anew_for_other_data():
    fitted_run(animals("old.csv", ["cat", "dog"]), passes=1)
    shutil.copy("run/config.yaml", "copy.yaml")
    train_on(animals("new.csv", ["cat", "dog", "eel"]), ["copy.yaml"], *STILL)
    assert entry_of("next", "category").fitted[0].values == ["cat", "dog", "eel"]


def test_a_class_that_a_config_does_not_list_is_refused_and_a_rare_one_is_skipped():
    run("init", animals("t.csv", ["cat", "dog"]), "-o", "net.yaml")
    with Path("t.csv").open("a") as file:
        file.write("6.5,eel\n")
    listing = "--set=data.columns.2.fitted=[{values: [cat, dog]}]"
    result = run("train", "net.yaml", listing)
    assert result.status == 2 and "t.csv:162: column 'y': 'eel' is not one of" in result.err
    whole = "--set=data.validation=0", "--set=training.patience=0", "--num-passes=1"
    result = run("train", "net.yaml", "--set=data.columns.2.min_count=2", *whole)
    assert "160 training samples" in result.err and "rarer than min_count" in result.err


@BOTH_WAYS
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1000, 1), (0.001, 1), (1, 500)])
def test_data_in_other_units_gets_its_own_scale(start, x_unit, y_unit):
    old, new = prices("old.csv"), prices("new.csv", x_unit, y_unit)
    fitted_run(old, passes=5)
    train_on(new, start, *STILL)
    expected = scored("run", old)["rmse"] * y_unit
    assert scored("next", new)["rmse"] == pytest.approx(expected, rel=1e-3)


def test_a_part_of_the_old_range_keeps_the_old_scale_and_bounds():
    old = prices("old.csv")
    fitted_run(old, passes=5)
    train_on(prices("new.csv", span=(0.6, 0.75)), ["run"], *STILL)
    assert scored("next", old)["rmse"] == pytest.approx(scored("run", old)["rmse"], rel=1e-5)


def test_columns_may_be_added_reordered_and_have_new_gaps():
    rows = np.random.default_rng(3).random((200, 4)).round(3).tolist()
    write_table("old.csv", [("a", "b", "y"), *(row[1:] for row in rows)])
    fitted_run("old.csv", passes=3)
    wider = [["" if i % 9 else c, "" if i == 5 else b, a, y] for i, (c, a, b, y) in enumerate(rows)]
    run("init", write_table("new.csv", [("c", "b", "a", "y"), *wider]), "-o", "new.yaml")
    train_on("new.csv", ["new.yaml", "--init-model-path=run"], *STILL)
    old, new = (oarlock.load(each).parameters["_fc1.w0"].value for each in ("run", "next"))
    assert len(new) == 5 + 3 * 16  # the numbers, two flags for gaps, and the numbers' vectors
    np.testing.assert_array_equal(new[[2, 1, *range(37, 53), *range(21, 37)]], old)


def test_later_dates_extend_the_trend():
    def days(name, first):
        rows = ((days_after("2020-01-01", day), day % 7, day / 3) for day in first + np.arange(99))
        return write_table(name, [("day", "x", "y"), *rows])

    fitted_run(days("old.csv", 0), "--task=regression", passes=1)
    train_on(days("new.csv", 60), ["run"], *STILL)
    trends = [
        column(predicted(each, data, "--layer=table"), "table_1")
        for each, data in (("run", "old.csv"), ("next", "old.csv"), ("next", "new.csv"))
    ]
    np.testing.assert_allclose(trends[1][:80], trends[0][:80], atol=1e-6)
    assert (np.diff(trends[2][:80]) > 0).all()


@BOTH_WAYS
def test_new_words_are_learned(start):
    def reviews(name, good, bad):
        rows = ((f"it was {(bad, good)[i % 2]} on day {i % 31}", i % 2) for i in range(200))
        return write_table(name, [("text", "y"), *rows])

    old, new = reviews("old.csv", "good", "bad"), reviews("new.csv", "fine", "poor")
    fitted_run(old, "--type=text=text", passes=15)
    train_on(new, start, *STILL, folder="still")
    before, after = (column(predicted(each, old), "probability_1") for each in ("run", "still"))
    np.testing.assert_allclose(after, before, atol=1e-5)
    train_on(new, start, "--num-passes=25")
    assert scored("next", new)["accuracy"] == 1


@BOTH_WAYS
def test_a_tagger_keeps_its_tags_and_transitions_beside_new_ones(start):
    known = "".join(f"the O\nbig{n} B-X\ndog I-X\nran O\n\n" for n in range(40))
    Path("old.txt").write_text(known)
    Path("new.txt").write_text("".join(f"a O\nb{n} B-Y\nc B-Y\n\n" for n in range(60)) + known)
    fitted_run("old.txt", passes=6)
    train_on("new.txt", start, *STILL)
    weights = [oarlock.load(each).parameters for each in ("run", "next")]
    tags = [read_message(f"{each}/config.yaml").data.columns[-1] for each in ("run", "next")]
    old, new = (entry.vocabulary.split() for entry in tags)
    ids = np.array([0, *(1 + new.index(tag) for tag in old)])
    assert "B-Y" in new
    for name, rows in (("_scores.w0", slice(None)), ("_cost.w0", [0, 1, *(ids + 2)])):
        np.testing.assert_array_equal(weights[1][name].value[rows][:, ids], weights[0][name].value)


def test_a_character_model_learns_new_characters():
    Path("old.txt").write_text("bcd" * 200)
    Path("new.txt").write_text("abcde" * 200)
    train_on("old.txt", ["char_lm"], "--set=data.test=", "--num-passes=1", folder="run")
    train_on("new.txt", ["run"], *STILL)
    assert read_message("next/config.yaml").data.text.vocabulary == "abcde"
    old, new = (
        next(iter(oarlock.load(each).parameters.values())).value for each in ("run", "next")
    )
    np.testing.assert_array_equal(new[[0, 2, 3, 4]], old)


def test_further_training_resumes_after_its_first_model_has_gone():
    fitted_run(shops("old.csv", ["a", "b"]), passes=1)
    new, start = shops("new.csv", ["c", "d"]), ("net.yaml", "--init-model-path=run")
    train_on(new, start, "--num-passes=3", folder="whole")
    for folder in ("next", "other"):
        train_on(new, start, "--num-passes=2", folder=folder)
    shutil.rmtree("run")
    assert "Resuming" in train_on(new, start, "--num-passes=3", "--resume").err
    assert "Resuming" in run("train", "other", "--num-passes=3", "--resume").err
    models = {Path(each, "model.safetensors").read_bytes() for each in ("whole", "next", "other")}
    assert len(models) == 1


def test_a_frozen_head_is_refused_a_new_class():
    fitted_run(animals("old.csv", ["cat", "dog"]), passes=1)
    run("edit", "run", "--freeze=head", "-o", "frozen.safetensors")
    animals("new.csv", ["cat", "eel"])
    result = run("train", "frozen.safetensors", "--set=data.train=new.csv")
    assert result.status == 2 and "layer 'head': it is frozen" in result.err


def test_a_new_label_counts_as_missed_until_it_is_learned():
    def films(name, third):
        rows = ((i % 3 + i / 999, ("war", "war;epic", third)[i % 3]) for i in range(150))
        return write_table(name, [("x", "genres"), *rows])

    old, new = films("old.csv", "epic"), films("new.csv", "epic;noir")
    fitted_run(old, "--task=multilabel", passes=40)
    assert scored("run", old)["accuracy"] == 1
    found = scored("run", new)
    assert (found["accuracy"], found["recall"]) == (300 / 350, 2 / 3)
    train_on(new, ["run"], "--num-passes=40")
    assert scored("next", new)["accuracy"] == 1
