"""`--resume` with a name that is near a run's never starts another run."""

import shutil
from pathlib import Path

import pytest
from helpers import fitted_run, run, write_table
from systems import native


@pytest.fixture(autouse=True)
def earlier_run():
    write_table("t.csv", [("x", "y"), *((i / 7, "ab"[i > 30]) for i in range(60))])
    fitted_run("t.csv", passes=1, folder="runs/first")


@pytest.mark.parametrize("part", ["checkpoints", "config.yaml"])
def test_a_part_of_a_run_resumes_that_run(part):
    save_dir = f"--save-dir=runs/first/{part}"
    result = run("train", "net.yaml", save_dir, "--resume", "--num-passes=2")
    assert result.status == 0, result.err
    assert len(Path("runs/first/metrics.jsonl").read_text().splitlines()) == 2


def test_a_folder_of_runs_is_refused():
    result = run("train", "net.yaml", "--save-dir=runs", "--resume")
    assert result.status == 2 and native("runs is no run, but holds runs/first") in result.err
    assert not Path("runs/config.yaml").exists()


def test_a_class_that_came_since_asks_for_a_new_run():
    with Path("t.csv").open("a") as file:
        file.write("9.5,c\n9.6,c\n")
    result = run("train", "runs/first", "--resume", "--num-passes=2")
    assert result.status == 2 and "start a new run, without --resume" in result.err


def test_a_run_that_was_tidied_down_to_its_model_keeps_it():
    shutil.rmtree("runs/first/checkpoints")
    Path("runs/first/metrics.jsonl").unlink()
    model = Path("runs/first/model.safetensors").read_bytes()
    result = run("train", "net.yaml", "--save-dir=runs/first", "--resume")
    assert result.status == 2 and "no checkpoint to resume from" in result.err
    assert Path("runs/first/model.safetensors").read_bytes() == model
