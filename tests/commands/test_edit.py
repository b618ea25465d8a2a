import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, predicted, run, scored, write_table

import oarlock

PENGUINS = ROOT / "configs" / "penguins" / "penguins.csv"
ROWS = list(csv.reader(PENGUINS.read_text().splitlines()))


def edit(*arguments, status=0):
    result = run("edit", "run", *arguments)
    assert result.status == status, result.err
    return result


def test_edits_apply_in_order_and_keep_the_weights(project):
    run("train", project, "--save-dir=run")
    out = edit(
        *("--insert-after", "conv", "[{name: a, type: batch_norm}, {name: b, type: prelu}]"),
        *("--erase", "a"),
        *("--insert-before", "out", "{name: a, type: flatten}"),
        *("--replace", "b", "{name: c, type: activation, active_type: relu}"),
        *("--freeze", "*", "--unfreeze", "out", "-o", "new.safetensors"),
    ).out
    assert "Reset: nothing.\nFrozen: _conv.w0, _conv.wbias." in out
    layers = [each.name for each in oarlock.load("new.safetensors").sublayers()]
    assert layers == ["x", "conv", "c", "pool", "a", "out", "label", "cost"]
    assert scored("new.safetensors", "test.npz") == scored("run")
    for name in ("new.yaml", "new.py"):
        edit("--cut=pool", "-o", name)
    assert "pool" in run("summary", "new.yaml").out and "nn.pool(" in Path("new.py").read_text()
    before = Path("run/model.safetensors").read_bytes()
    assert "is what is being read" in edit("-o", "run/model.safetensors", status=2).err
    assert "cannot erase 'out'" in edit("--erase=out", "-o", "no.yaml", status=2).err
    assert Path("run/model.safetensors").read_bytes() == before and not Path("no.yaml").exists()


@pytest.fixture
def penguins():
    assert run("train", "penguins", "--num-passes=2", "--save-dir=run").status == 0
    layers = [each for each in oarlock.load("run").sublayers() if each.type == "fc"]
    return layers[-2], layers[-1]


def test_a_resized_head_learns_other_classes_on_frozen_features(penguins):
    hidden, head = penguins
    out = edit("--resize-head=2", f"--freeze-through={hidden.name}", "-o", "two.safetensors").out
    assert f"Reset: {head.weight.name}, {head.bias.name}." in out
    write_table("two.csv", [row for row in ROWS if row[0] != "Adelie"])
    assert "Train it first" in run("test", "two.safetensors", "two.csv").err
    result = run("train", "two.safetensors", "--set=data.train=two.csv", "--save-dir=two")
    assert result.status == 0 and "Frozen: " in result.err
    tuned = oarlock.load("two").parameters[hidden.weight.name]
    np.testing.assert_equal(tuned.value, hidden.weight.value)
    assert {row["prediction"] for row in predicted("two", "two.csv")} == {"Chinstrap", "Gentoo"}


def test_a_cut_model_gives_features_from_raw_rows(penguins):
    edit(f"--cut={penguins[0].name}", "-o", "cut.safetensors")
    cut, whole = (
        predicted("cut.safetensors", PENGUINS),
        predicted("run", PENGUINS, f"--layer={penguins[0].name}"),
    )
    np.testing.assert_allclose(
        *([float(v) for v in rows[0].values()] for rows in (cut, whole)), 1e-6
    )


def test_a_head_for_as_many_other_classes_starts_afresh(penguins):
    write_table("new.csv", [ROWS[0], *([row[0][::-1], *row[1:]] for row in ROWS[1:])])
    options = "--init-model-path=run", "--set=data.train=new.csv", "--num-passes=1"
    assert f"{penguins[1].weight.name} (other classes)" in run("train", "penguins", *options).err


def test_an_edit_that_does_not_suit_the_data_section_is_refused(penguins):
    err = edit("--replace", "table", "{type: data, size: 5}", "-o", "no.safetensors", status=2).err
    assert "size is 5, but its data needs 14" in err and not Path("no.safetensors").exists()
