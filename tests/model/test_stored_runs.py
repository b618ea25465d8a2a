"""What a run stores can be passed on, opened and resumed."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import fitted_run, predicted, run, scored, write_table
from hypothesis import given
from hypothesis import strategies as st

import oarlock
from oarlock.model import model_file
from oarlock.proto import TrainerConfig, formats, yaml_format
from oarlock.proto.source import Source


def table(name, count=60):
    x = np.random.default_rng(0).random(count)
    rows = ((x[i], f"shop {i % 20:03}", "ab"[int(x[i] > 0.5)]) for i in range(count))
    return write_table(name, [("x", "shop", "y"), *rows])


def test_no_model_file_tells_where_the_data_or_the_first_weights_were():
    Path("client").mkdir()
    fitted_run(
        table("client/t.csv"), "--test", table("client/u.csv", 30), passes=1, folder="client/a"
    )
    run("train", "net.yaml", "--set=weights=client/a", "--num-passes=1", "--save-dir=run")
    run("edit", "run", "--freeze=hidden", "-o", "edited.safetensors")
    oarlock.save(oarlock.load("run"), "saved.safetensors")
    files = list(Path().rglob("*.safetensors"))
    assert len(files) == 10
    assert [file for file in files if b"client" in file.read_bytes()] == []
    shutil.move("run", "moved")
    for model in ("moved", "moved/model.safetensors", "moved/checkpoints/pass-00001.safetensors"):
        assert scored(model)["samples"] == 30
    assert run("train", "moved", "--num-passes=1", "--save-dir=more").status == 0


def test_a_run_whose_config_outgrew_the_limit_for_configs_opens_and_resumes(monkeypatch):
    fitted_run(table("t.csv"), "--type=shop=category", passes=1)
    monkeypatch.setattr(formats, "_LARGEST", 100)
    assert len(predicted("run", "t.csv")) == 60
    assert "Resuming run" in run("train", "run", "--resume", "--num-passes=2").err


def test_a_config_that_no_model_file_could_hold_is_refused_before_training(monkeypatch):
    run("init", table("t.csv"), "--type=shop=category", "-o", "net.yaml")
    monkeypatch.setattr(model_file, "_LARGEST_CONFIG", 100)
    result = run("train", "net.yaml", "--save-dir=run")
    assert result.status == 2 and "Raise min_count" in result.err
    assert not list(Path("run").glob("*.safetensors"))


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_any_category_comes_back_from_a_stored_config(values):
    config = TrainerConfig()
    config.model.layers.add(name="x")
    config.data.columns.add().fitted.add(values=values)
    for for_people in (True, False):
        text = formats.decoded(yaml_format.dump(config, for_people).encode())
        assert yaml_format.parse(text, Source(), is_generated=True) == config


@pytest.mark.parametrize(
    "command",
    [("net.yaml",), ("run", "--save-dir=other"), ("copy.safetensors", "--set=data.train=t.csv")],
)
def test_resume_does_not_start_a_new_run_in_place_of_the_one_that_was_meant(command):
    fitted_run(table("t.csv"), passes=1)
    shutil.copy("run/model.safetensors", "copy.safetensors")
    result = run("train", *command, "--resume")
    assert result.status == 2 and "to resume" in result.err
    assert not Path("runs").exists() and not Path("other").exists()


def test_a_run_resumes_after_its_config_has_lost_its_comment():
    fitted_run(table("t.csv"), passes=1)
    config = Path("run/config.yaml")
    config.write_text(config.read_text().partition("\n")[2])
    assert "Resuming run after pass 1" in run("train", "run", "--resume", "--num-passes=2").err
