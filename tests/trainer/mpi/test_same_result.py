"""Any number of ranks gives the result of one process, up to rounding."""

import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, classifier_data, run, scored, write_table
from launching import OARLOCK, finish, mpi, needs_mpi, start
from PIL import Image

from oarlock.trainer.model_file import read_model

pytestmark = needs_mpi

CONV = """
model:
  layers:
    - {name: x, type: data, shape: [2, 6, 7]}
    - {type: exconv, num_filters: 8, conv_conf: {filter_size: 3}}
    - {type: batch_norm, active_type: relu, drop_rate: 0.2}
    - {type: fc, size: 9}
    - {type: batch_norm, active_type: tanh}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data}
    - {type: cross_entropy, inputs: [out, label]}
data:
  {train: images.npz, test: images.npz, validation: 0.1, augment: {flip: true, crop_padding: 1}}
optimizer: {learning_method: adam, learning_rate: 3e-3, gradient_clipping_norm: 1}
training: {batch_size: 16, num_passes: 2}
"""
LSTM = """
model:
  layers:
    - {name: words, type: data, size: 300, ids: true}
    - {type: embedding, size: 6}
    - {type: lstm, size: 8, drop_rate: 0.2}
    - {name: out, type: fc, size: 4, active_type: softmax}
    - {name: tags, type: data}
    - {type: cross_entropy, inputs: [out, tags]}
data: {train: words.npz, test: words.npz, validation: 0.1}
optimizer: {learning_method: adam, learning_rate: 1e-2, accumulate_batches: 2}
training: {batch_size: 16, num_passes: 2}
"""
CARRIED = """
model:
  layers:
    - {name: x, type: data}
    - {type: embedding, size: 6}
    - {type: lstm, size: 8}
    - {name: out, type: fc, size: 7, active_type: softmax}
    - {name: next, type: data}
    - {type: cross_entropy, inputs: [out, next]}
data: {train: book.txt, validation: 0.1, text: {layer: x, next_layer: next, steps: 8}}
optimizer: {learning_rate: 1e-2}
training: {batch_size: 5, num_passes: 2, prev_batch_state: true}
"""


@pytest.fixture(autouse=True)
def data():
    """146 samples are trained on: nine batches, and one of two that leaves a rank nothing."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(12, size=162)
    words = rng.integers(300, size=lengths.sum())
    np.savez("images.npz", **classifier_data(162))
    np.savez(
        "words.npz",
        words=words,
        tags=words % 4,
        **{"words.lengths": lengths, "tags.lengths": lengths},
    )
    Path("book.txt").write_text("".join(random.Random(0).choices(["ab ", "cde", "ba"], k=200)))


def history(folder):
    rows = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in row.items() if key != "seconds"} for row in rows]


def assert_same_run(folder, other):
    for found, expected in zip(history(folder), history(other), strict=True):
        assert found == pytest.approx(expected, abs=1e-4)
    for name in ("model.safetensors", "checkpoints/pass-00002.safetensors"):
        found, expected = (read_model(Path(each, name)).arrays for each in (folder, other))
        assert found.keys() == expected.keys()
        for key, array in expected.items():
            np.testing.assert_allclose(found[key], array, rtol=0, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("config", [CONV, LSTM], ids=["conv", "lstm"])
def test_twenty_steps(config, ranks):
    Path("net.yaml").write_text(config)
    alone = run("train", "net.yaml", "--save-dir=alone")
    shared = mpi(ranks, "train", "net.yaml", "--save-dir=shared")
    assert shared.status == 0, shared.err
    assert history("shared")[-1]["step"] == 20
    assert_same_run("shared", "alone")
    assert shared.out == alone.out.replace("alone", "shared")
    assert shared.err.count("pass 2/2") == shared.err.count(f" on {ranks} ranks ") == 1


def test_every_layer_on_uneven_and_empty_shares():
    script = OARLOCK[0], Path(__file__).with_name("every_layer.py")
    paths = [str(ROOT / "tests" / "support"), *filter(None, [os.environ.get("PYTHONPATH")])]
    result = finish(start(*[script] * 3, env={"PYTHONPATH": os.pathsep.join(paths)}))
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


def flattened(value, key=""):
    if not isinstance(value, dict | list):
        return {key: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for name, each in items for k, v in flattened(each, f"{key}/{name}").items()}


@pytest.mark.parametrize("target", ["kind", "weight"])
def test_every_metric_counts_each_row_once(target):
    rng = np.random.default_rng(0)
    rows = [(a, b, "xyz"[int(a + b)], 1000 + a - b) for a, b in rng.random((65, 2)) * 1.4]
    write_table("table.csv", [("a", "b", "kind", "weight"), *rows])
    assert run("init", "table.csv", "--target", target, "-o", "net.yaml").status == 0
    assert run("train", "net.yaml", "--save-dir=run", "--num-passes=3").status == 0
    shared = mpi(3, "test", "run", "table.csv", "--json", "--set=training.batch_size=16")
    expected = flattened(scored("run", "table.csv"))
    assert {"/auc", "/r2"} & expected.keys()
    found = flattened(json.loads(shared.out))
    assert found.pop("/baseline") == expected.pop("/baseline")
    assert found == pytest.approx(expected, rel=1e-5)


COUNTING = """
import atexit, os, pathlib
from oarlock.data import cache
from oarlock.data.cells import pictures

decode, decoded = pictures.pixels, []
pictures.pixels = lambda *a, **k: decoded.append(1) or decode(*a, **k)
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
