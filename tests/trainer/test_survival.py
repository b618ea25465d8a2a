"""A run that is stopped in any way, and resumed, is the run that was never stopped."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import classifier_data, python, run
from short_runs import history
from systems import KILLED, STOP_SIGNALS, STOPPABLE_OARLOCK, send

from oarlock.model import model_file
from oarlock.trainer import signals
from oarlock.trainer.step import TrainStep

# Its schedule counts steps, so that the length of the run makes no difference to a step.
OPTIMIZER = "learning_rate: 3e-3, learning_rate_schedule: exponential, schedule_steps: 200"
CONV = f"""
model:
  layers:
    - {{name: x, type: data, shape: [2, 6, 7]}}
    - {{type: exconv, num_filters: 8, conv_conf: {{filter_size: 3}}}}
    - {{type: batch_norm, active_type: relu, drop_rate: 0.2}}
    - {{name: out, type: fc, size: 3, active_type: softmax}}
    - {{name: label, type: data}}
    - {{type: cross_entropy, inputs: [out, label]}}
data: {{train: train.npz, validation: 0.1, augment: {{flip: true, crop_padding: 1}}}}
optimizer: {{{OPTIMIZER}, accumulate_batches: 3, average_decay: 0.9}}
training: {{batch_size: 16}}
"""
LSTM = f"""
model:
  layers:
    - {{name: x, type: data}}
    - {{type: embedding, size: 6}}
    - {{type: lstm, size: 8, drop_rate: 0.2}}
    - {{name: out, type: fc, active_type: softmax}}
    - {{name: next, type: data}}
    - {{type: cross_entropy, inputs: [out, next]}}
data: {{train: book.txt, validation: 0.1, text: {{layer: x, next_layer: next, steps: 8}}}}
optimizer: {{{OPTIMIZER}}}
training: {{batch_size: 4, prev_batch_state: true}}
""".replace("name: out, type: fc,", "name: out, type: fc, size: 7,")
# Its ragged batches have several capacities, and a resumed run records them in another order.
TRANSFORMER = f"""
model:
  layers:
    - {{name: x, type: data, size: 9}}
    - {{type: embedding, size: 16}}
    - {{type: transformer_decoder, num_heads: 2, rotary_base: 100, drop_rate: 0.2,
       attention_drop_rate: 0.2}}
    - {{name: out, type: fc, size: 9, active_type: softmax}}
    - {{type: cross_entropy, inputs: [out, x]}}
data: {{train: train.npz, validation: 0.1}}
optimizer: {{{OPTIMIZER}}}
training: {{batch_size: 4}}
"""
TRAIN = "train", "net.yaml", "--resume", "--threads=2"


@pytest.fixture(params=[CONV, LSTM], ids=["conv", "lstm"])
def config(request):
    Path("net.yaml").write_text(request.param)
    np.savez("train.npz", **classifier_data(600))
    Path("book.txt").write_text("".join(random.Random(0).choices(["ab ", "cde", "ba"], k=500)))


def assert_ends_as_an_unbroken_run():
    passes = 2 + (len(history("run")) if Path("run/metrics.jsonl").exists() else 0)
    for folder in ("run", "whole"):
        result = run(*TRAIN, f"--num-passes={passes}", f"--save-dir={folder}")
        assert result.status == 0 and "warning" not in result.err, result.err
    assert history("run") == history("whole") and len(history("run")) == passes
    for name in ("model.safetensors", f"checkpoints/pass-{passes:05d}.safetensors"):
        broken, whole = (model_file.read_model(Path(f, name)) for f in ("run", "whole"))
        assert {k: a.tobytes() for k, a in broken.arrays.items()} == {
            k: a.tobytes() for k, a in whole.arrays.items()
        }
    assert len([file for file in Path("run").rglob("*") if file.is_file()]) == 5


def started(*options):
    """A run that would go on for long, once it has begun to train."""
    command = [*STOPPABLE_OARLOCK, *TRAIN, "--save-dir=run", "--num-passes=9999"]
    before = set(Path("run/checkpoints").glob("pass-*"))
    child = subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True)
    while not set(Path("run/checkpoints").glob("pass-*")) - before:
        assert child.poll() is None, child.stderr.read()
        time.sleep(0.002)
    return child


def kill_at_random_moments(count):
    rng, said = random.Random(0), ""
    for _ in range(count):
        child = started("--saving-period-by-batches=4")
        time.sleep(rng.uniform(0, 0.06))
        child.kill()
        said += child.communicate()[1]
        assert child.returncode == KILLED
    assert "after batch" in said and "warning" not in said


class TestSignals:
    @pytest.mark.slow
    @pytest.mark.usefixtures("config")
    def test_twenty_kills_at_random_moments(self):
        kill_at_random_moments(20)
        assert_ends_as_an_unbroken_run()

    def test_a_killed_transformer_with_dropout(self):
        Path("net.yaml").write_text(TRANSFORMER)
        rng = np.random.default_rng(0)
        lengths = rng.integers(0, 150, 150)
        np.savez("train.npz", **{"x": rng.integers(9, size=lengths.sum()), "x.lengths": lengths})
        kill_at_random_moments(3)
        assert_ends_as_an_unbroken_run()

    @pytest.mark.usefixtures("config")
    def test_ctrl_c_and_sigterm_save_and_exit(self):
        for number in STOP_SIGNALS:
            child = started()
            send(child, number)
            assert "Saved " in child.communicate()[1] and child.returncode == 128 + number
        assert_ends_as_an_unbroken_run()


@pytest.mark.usefixtures("config")
def test_a_stop_after_any_batch_of_training_or_of_validation(monkeypatch):
    grants = iter(range(10**6))

    def grant_every_third(requests):
        if next(grants) % 3 == 2:
            raise signals.Stopped(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(signals.StopRequests, "grant", grant_every_third)
        said = [run(*TRAIN, "--save-dir=run").err for _ in range(16)]
    assert any("after batch 3 of" in each for each in said)
    assert any(f"after batch {n} of {n}." in each for each in said for n in range(60))
    assert_ends_as_an_unbroken_run()


def test_a_checkpoint_is_saved_when_it_has_been_too_long(project, monkeypatch):
    saved, state = [], TrainStep.state
    monkeypatch.setattr(TrainStep, "state", lambda self: saved.append(self.steps) or state(self))
    run("train", project, "--num-passes=1", "--set=training.saving_period_minutes=1e-9")
    run("train", project, "--num-passes=1")
    assert saved == [*range(1, 11), 10]


def test_resuming_says_what_changed(project):
    run("train", project, "--save-dir=run")

    def refusal(*options):
        result = run("train", project, "--save-dir=run", "--resume", *options)
        assert result.status == 2
        return result.err

    wider = refusal("--set=model.layers.conv.num_filters=5")
    assert "model.layers.conv.num_filters (4 then, 5 now)" in wider
    assert "optimizer.learning_rate (0.01 then, 0.5 now)" in refusal(
        "--set=optimizer.learning_rate=0.5"
    )
    np.savez("train.npz", **classifier_data(210))
    assert "200 samples then, 210 now" in refusal()


def test_a_lost_model_is_written_again_and_a_newer_checkpoint_is_not_skipped(project, monkeypatch):
    options = "train", project, "--save-dir=run", "--resume", "--set=data.validation=0"
    run(*options)
    model = Path("run/model.safetensors").read_bytes()
    Path("run/model.safetensors").write_bytes(model[:-1])
    assert run(*options).status == 0 and Path("run/model.safetensors").read_bytes() == model
    monkeypatch.setattr(model_file, "FORMAT_VERSION", 0)
    result = run(*options)
    assert result.status == 2 and "Upgrade Oarlock" in result.err and "skipping" not in result.err


def test_a_nan_in_a_gradient_names_its_step_and_layer_and_keeps_the_last_model(
    project, monkeypatch
):
    run("train", project, "--save-dir=good", "--num-passes=1", "--set=optimizer={}")
    flush = TrainStep.flush

    def spoil(train_step):
        if train_step.steps == 13 and train_step._waiting:
            train_step.engine.store.grads["_conv.w0"][0] = np.nan
        flush(train_step)

    monkeypatch.setattr(TrainStep, "flush", spoil)
    for options in ([], ["--saving-period-by-batches=1"]):
        result = run("train", project, "--save-dir=run", "--resume", "--set=optimizer={}", *options)
        assert result.status == 1
        assert "diverged at step 13: layer 'conv', or one of 'pool' after it," in result.err
        kept, good = (model_file.read_model(Path(f, "model.safetensors")) for f in ("run", "good"))
        np.testing.assert_equal(kept.arrays, good.arrays)


GROWTH = """
import os, sys
from oarlock.cli import main
from oarlock.report import progress

def note(self, loop, train_step):
    if train_step.steps in (2000, 12000):
        print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))

progress._Lines.batch_done = note
main(sys.argv[1:])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
@pytest.mark.parametrize("is_ragged", [False, True])
def test_memory_is_flat_over_ten_thousand_steps(is_ragged):
    data, text = classifier_data(2400), CONV.replace("validation: 0.1", "validation: 0")
    if is_ragged:  # so that each batch binds new lengths
        lengths = np.random.default_rng(0).integers(1, 30, 2400)
        data |= {"x": np.ones((lengths.sum(), 2), np.float32), "x.lengths": lengths}
        first = (
            "    - {name: x, type: data, size: 2}\n    - {type: lstm, size: 4}\n    - {type: max}\n"
        )
        text = (
            "model:\n  layers:\n"
            + first
            + text[text.index("    - {name: out") : text.index("data: {")]
        )
    Path("net.yaml").write_text(text)
    np.savez("train.npz", **data)
    options = "--set=training.batch_size=4", "--num-passes=20", "--set=data.train=train.npz"
    before, after = map(int, python("-c", GROWTH, "train", "net.yaml", *options).out.split()[:2])
    assert after - before < 3 << 20
