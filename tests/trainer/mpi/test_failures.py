"""Whatever goes wrong on one rank ends the job, with one message and a checkpoint to go on from."""

import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import classifier_data, python, run
from launching import (
    OARLOCK,
    also_importing_from,
    finish,
    mpi,
    needs_mpi,
    start,
    telling_its_id,
    wait_for,
)

from oarlock.model.model_file import read_model

pytestmark = [needs_mpi, pytest.mark.usefixtures("project")]
TRAIN = "train", "net.yaml", "--save-dir=run", "--set=optimizer={learning_rate: 1e-3}"


def errors(result):
    return [line for line in result.err.splitlines() if "rror" in line or "Abort" in line]


def long_job(*arguments, ranks=2, env=None):
    """Once it has saved something, with the ranks' process ids."""
    commands = [telling_its_id(f"id{n}", *arguments, "--num-passes=9999") for n in range(ranks)]
    job = start(*commands, env=env)
    wait_for(lambda: any(Path("run").rglob("pass-*.safetensors")), job)
    return job, [int(Path(f"id{n}").read_text()) for n in range(ranks)]


def assert_resumes_to_an_unbroken_run():
    newest = max(Path("run/checkpoints").glob("pass-*.safetensors"))
    passes = len(read_model(newest).progress["history"]) + 2
    for folder in ("run", "whole"):
        result = mpi(2, *TRAIN, "--resume", f"--num-passes={passes}", f"--save-dir={folder}")
        assert result.status == 0 and "warning" not in result.err, result.err
    name = f"checkpoints/pass-{passes:05d}.safetensors"
    np.testing.assert_equal(*(read_model(Path(each, name)).arrays for each in ("run", "whole")))


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_is_killed(victim):
    job, ids = long_job(*TRAIN, "--saving-period-by-batches=3")
    os.kill(ids[victim], signal.SIGKILL)
    assert finish(job, 60).status != 0
    assert_resumes_to_an_unbroken_run()


@pytest.mark.parametrize(
    ("target", "number"), [("rank", signal.SIGTERM), ("mpiexec", signal.SIGINT)]
)
def test_a_signal_saves_and_stops_all(target, number):
    job, ids = long_job(*TRAIN)
    os.kill(ids[1] if target == "rank" else job.pid, number)
    result = finish(job, 60)
    assert "Saved " in result.err and errors(result) == ["error: interrupted."]
    assert result.status == 128 + number
    assert_resumes_to_an_unbroken_run()


@pytest.mark.slow
def test_a_rank_that_hangs_is_given_up():
    assert mpi(3, *TRAIN, "--save-dir=warm").status == 0  # compiling may take longer than 6 s
    job, ids = long_job(*TRAIN, ranks=3, env={"OARLOCK_MPI_TIMEOUT": "6"})
    os.kill(ids[1], signal.SIGSTOP)
    result = finish(job, 60)
    assert result.status == 1 and len(errors(result)) == 1
    assert re.search(r"error: rank 1 \(on \S+\) has not answered for 6 s", result.err)


FAULTY = """
import os, oarlock

@oarlock.register_layer("faulty")
class Faulty:
    calls = 0

    def forward(self, x):
        Faulty.calls += 1
        is_due = Faulty.calls > 16 and os.environ.get("PMI_RANK") == "2"
        return %s if is_due else x

    def backward(self, dy, x):
        return dy
"""


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("1 // 0", 2, "rank 2, on "),
        ("x * float('nan')", 1, "diverged at step 14: layer 'odd' is the first with a NaN"),
    ],
)
def test_a_fault_on_one_rank(project, fault, status, message):
    Path("faulty.py").write_text(FAULTY % fault)
    out = "    - {name: out"
    project.write_text(project.read_text().replace(out, "    - {name: odd, type: faulty}\n" + out))
    result = mpi(3, *TRAIN, "--plugin=faulty.py")
    (error,) = errors(result)
    assert result.status == status and message in error
    assert len(read_model(Path("run/checkpoints/pass-00001.safetensors")).progress["history"]) == 1


@pytest.mark.parametrize("option", ["--set=model.layers.conv.type=exconf", "--no-such-option"])
def test_a_mistake_that_all_make_is_told_once(option):
    alone, shared = run(*TRAIN, option), mpi(3, *TRAIN, option)
    assert shared.status == 2 and errors(shared) == errors(alone)


def far_away():
    Path("far").mkdir()
    for name in ("net.yaml", "train.npz", "test.npz"):
        shutil.copy(name, "far")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, ["--seed=5"], "rank 1 has something else than rank 0 for training.seed (5 there,"),
        (lambda: np.savez("far/train.npz", **classifier_data(200, 3)), [], "some values differ"),
        (lambda: np.savez("far/test.npz", **classifier_data(9)), [], "(9 samples there, 67 here)"),
        (Path("far/train.npz").unlink, [], "rank 1, on "),
    ],
)
def test_ranks_that_differ_are_found_at_the_start(change, options, message):
    far_away()
    if change:
        change()
    result = finish(start([*OARLOCK, *TRAIN], [*OARLOCK, *TRAIN, *options], folders=[".", "far"]))
    (error,) = errors(result)
    assert result.status == 2 and message in error and not Path("run").exists()


def test_without_the_extra_it_refuses_to_train_copies():
    Path("lacking").mkdir()
    Path("lacking/mpi4py.py").write_text("raise ImportError")
    env = also_importing_from("lacking")
    result = mpi(2, *TRAIN, env=env)
    (error,) = errors(result)
    assert result.status == 2 and 'pip install "oarlock[mpi]"' in error and not Path("run").exists()
    copies = mpi(2, "summary", "net.yaml", env=env | {"OARLOCK_MPI": "0"})
    assert copies.status == 0 and copies.out.count("Data: ") == 2


@pytest.mark.parametrize("victim", [0, 1])
def test_a_stopped_sweep_saves_every_run(victim):
    sweep = "sweep", "net.yaml", "--save-dir=run", "--set=optimizer.learning_rate=1e-4,1e-3,1e-2"
    job, ids = long_job(*sweep, "--set=training.saving_period=9999")
    # A stop just after the first pass would save under the name that that pass already has.
    files = [Path("run", folder, "metrics.jsonl") for folder in ("001", "002")]
    wait_for(lambda: all(f.exists() and f.read_text().count("\n") > 1 for f in files), job)
    saved = set(Path("run").rglob("pass-*"))
    os.kill(ids[victim], signal.SIGTERM)
    result = finish(job, 60)
    assert result.status == 128 + signal.SIGTERM and errors(result) == ["error: interrupted."]
    assert "--resume" in result.err and not Path("run/003").exists()
    for folder in ("001", "002"):
        assert set(Path("run", folder).rglob("pass-*")) - saved


@pytest.mark.parametrize(
    "variables",
    [
        {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "0"},
        {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0"},
    ],
)
def test_a_launcher_that_the_library_does_not_know(variables):
    result = python("-m", "oarlock", *TRAIN, env=os.environ | variables)
    assert result.status == 2 and "2 ranks were started, but MPICH cannot find them" in result.err


def test_a_pipe_is_refused_where_the_other_ranks_would_wait_on_it():
    assert run(*TRAIN).status == 0
    result = mpi(2, "test", "run", "-")
    assert result.status == 2 and "only one rank could read" in result.err


def test_a_rank_with_no_run_left_does_not_cut_short_the_saving_of_the_others():
    sweep = "sweep", "net.yaml", "--save-dir=run", "--set=optimizer.learning_rate=1e-4,1e-3"
    job, _ = long_job(*sweep, ranks=3)
    wait_for(lambda: len(list(Path("run").rglob("metrics.jsonl"))) == 2, job)
    job.terminate()
    result = finish(job, 60)
    assert result.status == 128 + signal.SIGTERM and errors(result) == ["error: interrupted."]
    assert "Saved run/001 " in result.err and "Saved run/002 " in result.err


def test_other_commands_or_settings_for_a_model_are_found_at_the_start():
    assert run(*TRAIN).status == 0
    for other, message in (
        (["summary", "run"], "rank 1 has summary for the command"),
        (["test", "run", "--set=training.top_k=[2]"], "rank 1 has training.top_k=[2] for --set"),
    ):
        result = finish(start([*OARLOCK, "test", "run"], [*OARLOCK, *other]), 60)
        assert result.status == 2 and message in result.err


def test_a_layer_that_needs_the_whole_batch_is_refused():
    layers = "[{type: data, size: 4}, {type: fc, size: 4}, {type: trans}, {type: sum_cost}]"
    Path("mixing.yaml").write_text(f"layers: {layers}")
    result = mpi(2, "train", "mixing.yaml")
    (message,) = errors(result)
    assert result.status and "layer 'trans1': it moves values between the rows" in message
