"""Any number of ranks gives the result of one process, up to rounding."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, predicted, run, scored, write_table
from launching import OARLOCK, also_importing_from, finish, mpi, needs_mpi, start
from PIL import Image
from short_runs import (
    CARRIED,
    CONV,
    FROZEN,
    GROUP,
    LSTM,
    assert_same_run,
    assert_same_scores,
    history,
    table_config,
    write_data,
)

pytestmark = needs_mpi


@pytest.fixture(autouse=True)
def data():
    write_data()


@pytest.mark.parametrize(
    ("config", "ranks"),
    [(CONV, 2), (CONV, 3), (LSTM, 3), (FROZEN, 3), (GROUP, 2)],
    ids=["conv-2", "conv-3", "lstm", "frozen", "group"],
)
def test_twenty_steps(config, ranks):
    Path("net.yaml").write_text(config)
    alone = run("train", "net.yaml", "--save-dir=alone")
    shared = mpi(ranks, "train", "net.yaml", "--save-dir=shared")
    assert shared.status == 0, shared.err
    assert history("shared")[-1]["step"] == 20
    assert_same_run("shared", "alone")
    assert shared.out == alone.out.replace("alone", "shared")
    assert shared.err.count("\npass 2/2") == shared.err.count(f" on {ranks} ranks ") == 1


def test_every_layer_on_uneven_and_empty_shares():
    script = OARLOCK[0], Path(__file__).with_name("every_layer.py")
    result = finish(start(*[script] * 3, env=also_importing_from(ROOT / "tests" / "support")))
    assert result.status == 0 and int(result.out) > 100, result.err


@pytest.mark.parametrize("config", [CONV, CARRIED], ids=["conv", "carried"])
def test_a_checkpoint_within_a_pass_resumes_on_other_numbers_of_ranks(config):
    Path("net.yaml").write_text(config)
    assert run("train", "net.yaml", "--save-dir=alone").status == 0
    steps = history("alone")[0]["step"]
    options = "train", "net.yaml", "--save-dir=run", f"--saving-period-by-batches={steps + 3}"
    assert mpi(3, *options).status == 0
    for resume in (lambda *line: mpi(2, *line), run):
        Path("run/checkpoints/pass-00002.safetensors").unlink()
        result = resume(*options, "--resume")
        assert "after batch 3 of" in result.err and "It ran on 3 ranks" in result.err
        assert_same_run("run", "alone")


def test_the_other_hosts_need_only_the_config_and_the_data():
    Path("net.yaml").write_text(CONV)
    Path("far").mkdir()
    for name in ("net.yaml", "images.npz"):
        shutil.copy(name, "far")

    def on_two_hosts(*arguments):
        result = finish(start(*[[*OARLOCK, *arguments]] * 2, folders=[".", "far"]))
        assert result.status == 0, result.err
        return result

    on_two_hosts("train", "net.yaml", "--save-dir=run", "--num-passes=1", "--tensorboard")
    assert "Resuming run" in on_two_hosts("train", "run", "--resume", "--num-passes=2").err
    on_two_hosts("train", "net.yaml", "--init-model-path=run", "--num-passes=1")
    assert json.loads(on_two_hosts("test", "run", "--json").out)["samples"] == 162
    assert on_two_hosts("summary", "run").out == run("summary", "run").out
    assert sorted(file.name for file in Path("far").iterdir()) == ["images.npz", "net.yaml"]


@pytest.mark.parametrize("target", ["kind", "weight"])
def test_every_metric_counts_each_row_once(target):
    table_config(target)
    assert run("train", "net.yaml", "--save-dir=run", "--num-passes=3").status == 0
    shared = mpi(3, "test", "run", "table.csv", "--json", "--set=training.batch_size=16")
    assert_same_scores(json.loads(shared.out), scored("run", "table.csv"))


COUNTING = """
import atexit, os, pathlib
from oarlock.data import cache
from oarlock.data.images import pixel_arrays

decode, decoded = pixel_arrays.pixels, []
pixel_arrays.pixels = lambda *a, **k: decoded.append(1) or decode(*a, **k)
cache.LARGEST_IN_MEMORY = 4096
atexit.register(lambda: pathlib.Path(f"count-{os.getpid()}").write_text(str(len(decoded))))
"""


def test_each_rank_decodes_only_its_share_of_the_images(monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", "cache")
    for number in range(40):
        Path("photos", "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (16, 16), (number, 0, 9)).save(f"photos/{'ab'[number % 2]}/{number}.png")
    assert run("init", "photos", "-o", "net.yaml").status == 0
    shutil.rmtree("cache", ignore_errors=True)
    Path("counting.py").write_text(COUNTING)
    options = "--plugin=counting.py", "--num-passes=1", "--device=reference"
    result = mpi(2, "train", "net.yaml", *options)
    assert result.status == 0, result.err
    counts = [int(file.read_text()) for file in Path().glob("count-*")]
    assert len(counts) == 2 and max(counts) <= 22  # with the two that check the columns
    (kept,) = Path("cache").rglob("pixels.bin")
    assert kept.with_name("checksums").exists()
    assert run("train", "net.yaml", *options[1:], "--save-dir=again").out == result.out.replace(
        "runs/net", "again"
    )


def test_a_sweep_spreads_its_runs_and_writes_them_where_the_first_rank_is():
    Path("net.yaml").write_text(CONV)
    Path("far").mkdir()
    options = "sweep", Path("net.yaml").absolute(), "--json", "--threads=1"
    options += ("--set=optimizer.learning_rate=1e-4,1e30,0.02,0.01,3e-3",)
    alone = run(*options, "--save-dir=alone")
    job = start(*[[*OARLOCK, *options, "--save-dir=grid"]] * 3, folders=[".", "far", "far"])
    shared = finish(job)
    assert shared.status == 0 and not any(Path("far").iterdir()), shared.err
    assert shared.out == alone.out.replace("alone/", "grid/")
    assert "on rank 1" in shared.err and "on rank 2" in shared.err
    for file in Path("alone").glob("*/model.safetensors"):
        assert Path("grid", *file.parts[1:]).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("options", [["--task=regression"], ["--task=forecast", "--horizon=3"]])
def test_an_ensemble_and_a_forecaster_with_their_intervals_and_folds(options):
    rng = np.random.default_rng(0)
    x = rng.random(97)
    write_table("t.csv", [("x", "y"), *zip(x, np.arange(97) % 4 + x, strict=True)])
    assert run("init", "t.csv", *options, "-o", "net.yaml").status == 0
    line = "train", "net.yaml", "--num-passes=2", "--folds=2"
    assert run(*line, "--save-dir=alone").status == 0
    shared = mpi(3, *line, "--save-dir=shared")
    assert shared.status == 0, shared.err
    folds = (json.loads(Path(name, "folds.json").read_text()) for name in ("shared", "alone"))
    found, wanted = ([fold["cost"] for fold in each["folds"]] for each in folds)
    assert len(wanted) == 2 and found == pytest.approx(wanted, rel=1e-4)
    found, wanted = (
        [float(row["upper"] or 0) for row in predicted(name, "t.csv", "--interval=0.8")[9:]]
        for name in ("shared", "alone")
    )
    assert found == pytest.approx(wanted, abs=2e-3)
