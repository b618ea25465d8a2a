import errno
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import classifier_data, run
from short_runs import history
from systems import native

import oarlock
from oarlock.kernels import cache
from oarlock.model import model_file
from oarlock.trainer import run_folder
from oarlock.trainer.run_folder import claim_folder


def train(*options, folder="run", status=0):
    result = run("train", "net.yaml", "--save-dir", folder, *options)
    assert result.status == status, result.err
    return result


def weights(folder):
    return safetensors.numpy.load_file(f"{folder}/model.safetensors")


def snapshot(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def scores(*arguments):
    return json.loads(run("test", *arguments, "--json").out)


pytestmark = pytest.mark.usefixtures("project")


def test_compiling_does_not_count_in_the_time_of_a_pass(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(cache, "_compile_times", [])

    def compile_slowly():
        now[0] += 100
        return "", b""

    def on_batch(step, cost):
        cache.cached(Path("one.kernel"), "processor", compile_slowly)
        now[0] += 1

    trainer = oarlock.Trainer("net.yaml", device="reference")
    passes = trainer.train(classifier_data(200), 0, num_passes=2, on_batch=on_batch)
    assert [each["seconds"] for each in passes] == [passes[0]["step"]] * 2


def test_a_run_learns_and_leaves_its_four_things():
    out = train("--num-passes", 12).out
    assert sorted(file.as_posix() for file in snapshot("run")) == [
        "run/checkpoints/pass-00011.safetensors",
        "run/checkpoints/pass-00012.safetensors",
        "run/config.yaml",
        "run/metrics.jsonl",
        "run/model.safetensors",
    ]
    assert [row["step"] for row in history()] == list(range(10, 121, 10))
    assert history()[6]["learning_rate"] == pytest.approx(0.005)
    assert scores("run")["accuracy"] > 0.95
    assert f"accuracy {scores('run')['accuracy']:.2%} on 67 samples" in out


def test_the_model_file_alone_scores_every_row_once_at_any_batch_size():
    train("--num-passes", 1)
    shutil.move("run/model.safetensors", "kept")
    shutil.rmtree("run")
    Path("net.yaml").unlink()
    Path("train.npz").unlink()
    data = classifier_data(67, seed=1)
    p = oarlock.load("kept").forward({"x": data["x"]})["out"]
    expected = {
        "samples": 67,
        "cost": -np.log(p[np.arange(67), data["label"]]).mean(),
        "accuracy": (p.argmax(1) == data["label"]).mean(),
    }
    for size in (1, 10, 1000):
        found = scores("kept", "test.npz", f"--set=training.batch_size={size}")
        assert {key: found[key] for key in expected} == pytest.approx(expected, 1e-5)
    assert run("summary", "kept").status == 0


def test_the_model_is_from_the_best_pass_by_validation():
    noise = classifier_data(60) | {"label": np.random.default_rng(5).integers(3, size=60)}
    np.savez("train.npz", **noise)
    options = "--set=optimizer={learning_rate: 0.03}", "--set=data.validation=0.5"
    out = train("--num-passes=30", *options).out
    best = min(history(), key=lambda row: row["validation_cost"])["pass"]
    assert best < 30 and f"(pass {best})" in out
    train(f"--num-passes={best}", *options, folder="short")
    np.testing.assert_equal(weights("run"), weights("short"))


def test_the_saved_config_repeats_the_run_and_a_seed_or_no_shuffling_changes_it():
    train()
    assert run("train", "run/config.yaml", "--save-dir", "again").status == 0
    assert (
        Path("again/model.safetensors").read_bytes() == Path("run/model.safetensors").read_bytes()
    )
    for folder, option in (("seed", "--seed=2"), ("order", "--set=training.shuffle=false")):
        train(option, folder=folder)
        assert not np.array_equal(weights(folder)["_out.w0"], weights("run")["_out.w0"])


def test_an_earlier_run_is_never_overwritten():
    train()
    before = snapshot("run")
    assert "holds an earlier run" in train(status=2).err
    assert "already finished" in train("--resume").err
    assert snapshot("run") == before
    for name in ("net", "net-2"):
        assert native(f"runs/{name}/model.safetensors") in run("train", "net.yaml").out


@pytest.mark.parametrize("options", [[], ["--resume"]])
@pytest.mark.parametrize("name", ["config.yaml", "model.safetensors", "metrics.jsonl"])
def test_nor_is_a_user_s_own_file(name, options):
    Path(name).write_text("mine")
    train(*options, folder=".", status=2)
    assert Path(name).read_text() == "mine"


def test_a_folder_in_use_or_unwritable_is_refused_before_training():
    with claim_folder(Path("run"), "net", resume=False):
        assert "another run is using" in train("--resume", status=2).err
    assert native("cannot write to net.yaml/run") in train(folder="net.yaml/run", status=2).err


@pytest.mark.parametrize("writes", range(1, 13))
def test_a_full_disk_at_any_write_loses_nothing(writes, monkeypatch):
    train(folder="whole")
    write, done = run_folder.writing.write_own, []

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def counted(path, *content, **options):
        with monkeypatch.context() as patch:
            if len(done) == writes:
                patch.setattr(os, "fsync", no_space)
            write(path, *content, **options)
        done.append(path)

    monkeypatch.setattr(run_folder.writing, "write_own", counted)
    assert "No space left on device" in train(status=1).err
    assert not list(Path("run").rglob("*.tmp"))
    monkeypatch.setattr(run_folder.writing, "write_own", write)
    train("--resume")
    np.testing.assert_equal(weights("run"), weights("whole"))
    assert history() == history("whole")


def test_a_damaged_checkpoint_falls_back_to_the_one_before():
    train("--resume")
    before, last = history(), Path("run/checkpoints/pass-00004.safetensors")
    whole = model_file.read_model(last).arrays
    last.write_bytes(last.read_bytes()[:-4] + b"oops")
    err = run("train", "run", "--resume").err
    assert "warning: skipping a checkpoint" in err and "after pass 3 of 4" in err
    np.testing.assert_equal(model_file.read_model(last).arrays, whole)
    assert history() == before


def test_resuming_can_lengthen_a_run_but_change_nothing_else():
    train()
    assert "training.seed" in train("--resume", "--seed=3", status=2).err
    train("--resume", "--num-passes=6")
    assert len(history()) == 6
    np.savez("train.npz", **classifier_data(200, seed=9))
    assert "the training data" in train("--resume", status=2).err


def test_starting_from_other_weights_says_what_starts_afresh():
    train()
    wider = "--set=model.layers.out.size=4", "--set=model.layers.label.size=4"
    err = train(
        "--init-model-path=run", "--set=optimizer.learning_rate=0", *wider, folder="next"
    ).err
    assert "loaded _conv.w0, _conv.wbias" in err and "_out.w0 ([16, 3] there, [16, 4] here)" in err
    np.testing.assert_equal(weights("next")["_conv.w0"], weights("run")["_conv.w0"])


def test_divergence_fails_the_run_and_leaves_the_folder_usable():
    err = train("--set=optimizer={learning_method: sgd, learning_rate: 1e30}", status=1).err
    assert "diverged" in err and "layer '" in err
    train()


def test_bad_test_data_is_found_before_training():
    np.savez("test.npz", x=np.ones((2, 84)), label=[0, 3])
    assert "test.npz: data layer 'label': row 1 has the label 3" in train(status=2).err
    assert not Path("run").exists()


def test_a_damaged_or_newer_model_file_is_refused(monkeypatch):
    train()
    whole = Path("run/model.safetensors").read_bytes()
    for content in (whole[:-1], whole[:20], whole[:-4] + b"oops", whole.replace(b"relu", b"tanh")):
        Path("bad.safetensors").write_bytes(content)
        with pytest.raises(oarlock.DataError, match="truncated or damaged"):
            oarlock.load("bad.safetensors")
    monkeypatch.setattr(model_file, "FORMAT_VERSION", 0)
    with pytest.raises(oarlock.DataError, match="Upgrade Oarlock"):
        oarlock.load("run")


@pytest.mark.parametrize("trained_on", [(np.uint8, (-1, 2, 6, 7)), (np.int64, (-1, 84))])
def test_a_model_reads_whole_numbers_as_it_did_in_training(trained_on):
    data = classifier_data(50)

    def save(name, dtype, shape):
        np.savez(name, x=(data["x"] * 120).astype(dtype).reshape(shape), label=data["label"])
        return name

    save("train.npz", *trained_on)
    Path("net.yaml").write_text(
        "layers: [{name: x, type: data, size: 84}, {type: fc, size: 3, active_type: softmax},\n"
        "  {name: label, type: data}, {type: cross_entropy, inputs: [fc1, label]}]"
    )
    said = train("--set=data.train=train.npz").err
    assert ("divided by 255" in said) == (trained_on[0] is np.uint8)
    expected = scores("run", "train.npz")
    for dtype, shape in ((np.uint8, (-1, 84)), (np.uint8, (-1, 2, 6, 7)), (np.int32, (-1, 12, 7))):
        assert scores("run", save("other.npz", dtype, shape)) == expected
    warned = "Divide them by 255" in run("test", "run", save("other.npz", float, (-1, 84))).err
    assert warned == (trained_on[0] is np.uint8)


def test_a_model_whose_test_data_is_gone_says_how_to_name_other_data():
    train()
    Path("test.npz").unlink()
    assert "is not there. Name the data: oarlock test run FILE" in run("test", "run").err


def test_a_trainer_goes_on_from_a_saved_model():
    train()
    np.testing.assert_equal(
        oarlock.Trainer("run").network.parameters["_out.w0"].value, weights("run")["_out.w0"]
    )
    assert "already finished" in train("--resume", folder="run/model.safetensors").err


def test_sequences_train_even_if_a_whole_batch_is_empty():
    lengths = {"x.lengths": [0, 0, 15, 5], "label.lengths": [0, 0, 15, 5]}
    np.savez("train.npz", **classifier_data(20), **lengths)
    options = "--set=data={train: train.npz}", "--set=training.batch_size=1"
    train(*options)
    np.savez("train.npz", **classifier_data(20), **lengths | {"x.lengths": [0, 0, 5, 15]})
    assert (
        "train.npz: layer 'cost': sequence 2 has 5 steps"
        in train(*options, folder="other", status=2).err
    )


def test_a_run_that_is_named_goes_on_with_its_latest_settings():
    worse = "--set=optimizer={learning_rate: 0}"  # so that the model is not written again
    train("--num-passes=1", worse)
    model = Path("run/model.safetensors").read_bytes()
    train("--resume", "--num-passes=3", worse)
    Path("run/model.safetensors").write_bytes(model)
    Path("run/checkpoints/pass-00003.safetensors").unlink()
    assert "after pass 2 of 3" in run("train", "run", "--resume").err
    assert (
        "already finished" in run("train", "run/checkpoints/pass-00002.safetensors", "--resume").err
    )


def test_a_model_that_is_no_run_resumes_the_last_run_that_started_from_it():
    train()
    shutil.copy("run/model.safetensors", "start.safetensors")
    command = "train", "start.safetensors", "--set=data.train=train.npz"
    for _ in range(3):
        run(*command, "--num-passes=1")
    shutil.rmtree("runs/start")
    assert native("Resuming runs/start-3 after pass 1") in run(*command, "--resume").err
