"""Features of frozen layers that are computed once, and training again on all the rows."""

import secrets
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import run
from short_runs import FROZEN, history, write_data

from oarlock.model.model_file import read_model
from oarlock.model.opening import open_any
from oarlock.trainer import frozen
from oarlock.trainer.step import TrainStep


@pytest.fixture(autouse=True)
def config():
    write_data()
    Path("net.yaml").write_text(FROZEN)


def trained(folder, *options):
    result = run("train", "net.yaml", "--threads=1", f"--save-dir={folder}", *options)
    assert result.status == 0, result.err
    return result


def weights(folder):
    return read_model(Path(folder, "model.safetensors")).arrays


def assert_same_weights(folder, other, tolerance=0):
    assert weights(folder).keys() == weights(other).keys()
    for name, value in weights(other).items():
        np.testing.assert_allclose(weights(folder)[name], value, rtol=0, atol=tolerance)


def test_features_give_the_same_model_as_running_the_frozen_layers_in_each_step(monkeypatch):
    fed = []
    step = TrainStep.step
    monkeypatch.setattr(
        TrainStep, "step", lambda s, feed, *a: fed.append(feed) or step(s, feed, *a)
    )
    once = trained("once")
    assert all(set(feed) == {"features", "label"} for feed in fed)
    monkeypatch.setattr(frozen, "_FEWEST_FLOPS", 10**12)
    always = trained("always")
    assert set(fed[-1]) == {"x", "label"}
    assert_same_weights("once", "always", 1e-5)
    assert once.out.splitlines()[-1] == always.out.splitlines()[-1]


@pytest.mark.parametrize(
    "change",
    [
        "model.layers.conv.drop_rate=0.1",
        "data.augment.flip=true",
        "model.layers.norm.use_global_stats=false",
        "model.parameters=[{name: _norm.*, is_static: true}]",
    ],
)
def test_what_changes_from_pass_to_pass_is_never_computed_once(change):
    usual, changed = (open_any("net.yaml", own).resolved for own in ([], [change]))
    assert "features" in frozen.FrozenFeatures.of(usual).head.data
    parts = frozen.FrozenFeatures.of(changed)
    assert parts is None or "conv" in parts.head.data  # the one layer before the norm


def test_cached_features_are_only_those_of_the_same_weights_and_data():
    number = secrets.randbits(60)  # it draws the frozen weights, which no earlier test has cached
    seed = f"--seed={number}"
    assert "frozen layers once" in trained("first", seed).err
    assert "frozen layers once" not in trained("again", seed).err
    assert_same_weights("again", "first")
    assert "frozen layers once" in trained("weights", f"--seed={number + 1}").err
    arrays = dict(np.load("images.npz"))
    np.savez("images.npz", x=arrays["x"] + 1, label=arrays["label"])
    assert "frozen layers once" in trained("data", seed).err


def test_a_refit_is_a_run_on_all_rows_up_to_the_best_pass_and_leaves_the_scores_alone():
    unordered = "--set=training.shuffle=false", "--set=data.split=time", "--num-passes=6"
    noisy = "--set=optimizer.learning_rate=0.5", *unordered
    plain = trained("plain", *noisy, "--set=training.refit=false")
    refit = trained("refit", *noisy)
    assert history("refit") == history("plain")
    best = min(reversed(history("plain")), key=lambda record: record["validation_cost"])["pass"]
    assert f"(pass {best})" in plain.out and f"(pass {best}, refit on all the rows)" in refit.out
    assert "Training again on all 162 samples" in refit.err
    trained("all", *noisy, "--set=data.validation=0", f"--num-passes={best}")
    assert_same_weights("refit", "all")


@pytest.mark.parametrize("steps", [3, 17, 25, 33])
def test_a_run_that_is_stopped_before_or_within_its_refit_resumes_bit_for_bit(steps, monkeypatch):
    trained("start", "--seed=5")
    options = "--set=training.saving_period=5", "--init-model-path=start"
    trained("whole", *options)
    count = iter(range(1, 100))
    step = TrainStep.step

    def interrupted(*arguments):
        if next(count) == steps:
            signal.raise_signal(signal.SIGINT)
        return step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(TrainStep, "step", interrupted)
        assert run("train", "net.yaml", "--threads=1", "--save-dir=run", *options).status == 130
    Path("start/model.safetensors").unlink()  # the checkpoint has what the refit starts from
    assert run("train", "run", "--resume", "--threads=1").status == 0
    assert history("run") == history("whole")
    assert_same_weights("run", "whole")


def test_a_run_that_was_refit_can_get_more_passes():
    trained("run", "--num-passes=1")
    trained("run", "--num-passes=3", "--resume")
    trained("whole", "--num-passes=3")
    assert_same_weights("run", "whole")
    assert "refit pass" not in trained("run", "--num-passes=3", "--resume").err
    assert_same_weights("run", "whole")


def test_a_sweep_ranks_by_validation_and_its_best_model_is_refit():
    result = run("sweep", "net.yaml", "--set=optimizer.learning_rate=1e-2,1e-3", "--save-dir=sweep")
    assert result.status == 0, result.err
    assert len(list(Path("sweep").glob("*/checkpoints/refit.safetensors"))) == 2


def test_a_report_never_scores_a_refit_model_on_rows_that_it_has_seen():
    trained("run", "--set=data.test=")
    assert run("report", "run").status == 0
    page = Path("report.html").read_text()
    best = min(each["validation_cost"] for each in history("run"))
    assert "before the refit" in page and page.count(f"<td>{best:.5g}</td>") == 2
    Path("run/checkpoints/validated.safetensors").unlink()
    assert run("report", "run").status == 0
    assert "it has no validation or test data at hand" in Path("report.html").read_text()
