import json
import struct
import sys
from pathlib import Path

import pytest
from helpers import run
from systems import native
from tensorboardX.proto.event_pb2 import Event

from oarlock.trainer.sweep.grid import grid

RATES = "--set=optimizer.learning_rate=1e-5,1e30,0.02"


def sweep(*options, status=0):
    result = run("sweep", "net.yaml", "--save-dir=grid", *options)
    assert result.status == status, result.err
    return result


def test_values_are_cut_at_the_commas_between_them():
    points = grid(["a=[1,2],{b: 1, c: 2},'x,y',it's", "d=1"])
    assert [point["a"] for point in points] == ["[1,2]", "{b: 1, c: 2}", "'x,y'", "it's"]


def test_a_grid_is_ranked_by_validation_and_each_run_is_that_of_train(project):
    found = json.loads(sweep(RATES, "--set=training.batch_size=16,32", "--json").out)["runs"]
    assert [each["run"][-1] for each in found] == list("561234")
    assert found[0]["validation_cost"] < found[1]["validation_cost"] and "error" in found[-1]
    run("train", project, "--save-dir=alone", "--set=optimizer.learning_rate=0.02")
    model = Path("alone/model.safetensors").read_bytes()
    assert Path("grid/005/model.safetensors").read_bytes() == model


def test_it_resumes_and_can_grow(project):
    first = sweep(RATES, "--set=training.best_by=accuracy").out.splitlines()
    assert "0.02" in first[1] and "diverged" in first[3]
    assert "holds an earlier sweep" in sweep(RATES, status=2).err
    Path("grid/003/checkpoints/pass-00004.safetensors").unlink()
    more = sweep(RATES.replace("=1e-5", "=0,1e-5"), "--set=training.best_by=accuracy", "--resume")
    assert (
        native("grid/001 is already finished") in more.err
        and native("grid/003 after pass 3 of 4") in more.err
    )
    assert native("in grid/004: optimizer.learning_rate=0") in more.err
    assert more.out.splitlines()[1].split() == first[1].split()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=training.batch_size=16,many", "batch_size is 'many'"),
        ("--set=data.validation=0", "ranks its runs on validation data"),
    ],
)
def test_a_mistake_is_found_before_any_run(project, option, message):
    assert message in sweep(option, status=2).err and not Path("grid").exists()


def scalars(folder):
    (file,) = Path(folder).iterdir()
    content, at = file.read_bytes(), 0
    while at < len(content):  # a length, its checksum, an event and its checksum
        (length,) = struct.unpack_from("<Q", content, at)
        event, at = Event.FromString(content[at + 12 : at + 12 + length]), at + 16 + length
        yield from ((each.tag, event.step, each.simple_value) for each in event.summary.value)


def test_tensorboard_gets_each_pass_once_across_a_resume(project, monkeypatch):
    options = "train", project, "--save-dir=run", "--tensorboard", "--resume"
    for passes in (2, 3):
        assert run(*options, f"--num-passes={passes}").status == 0
    rows = list(map(json.loads, Path("run/metrics.jsonl").read_text().splitlines()))
    found = list(scalars("run/tensorboard"))
    assert [each[1:] for each in found if each[0] == "validation/cost"] == [
        (row["step"], pytest.approx(row["validation_cost"])) for row in rows
    ]
    assert sum(tag == "gradient/conv" and value > 0 for tag, _, value in found) == 3
    monkeypatch.setitem(sys.modules, "tensorboardX.summary", None)
    assert 'pip install "oarlock[tensorboard]"' in run(*options).err


def test_a_longer_sweep_goes_on_with_its_runs_but_not_from_other_weights(project):
    sweep("--set=optimizer.learning_rate=0.01,0.02", "--num-passes=1")
    again = "--set=optimizer.learning_rate=1e-2,0.02", "--num-passes=2", "--resume"
    assert sweep(*again).err.count("after pass 1 of 2") == 2
    assert "was not given" in sweep(*again, "--init-model-path=grid/001", status=2).err


def test_costs_of_different_kinds_are_not_compared(project):
    found = json.loads(sweep("--set=model.layers.cost.coeff=1,0.01", "--json").out)
    assert found["ranked_by"] == "validation_accuracy"
