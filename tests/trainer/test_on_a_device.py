"""The trainer and the commands, with arrays that refuse to mix with NumPy's."""

import json
from pathlib import Path

import fake_gpu
import numpy as np
import pytest
from helpers import ROOT, classifier_data, run, scored
from launching import also_importing_from, mpi, needs_mpi
from remote_kernels import RemoteKernels
from short_runs import (
    CARRIED,
    CONV,
    LSTM,
    assert_same_run,
    assert_same_scores,
    history,
    table_config,
    write_data,
)

import oarlock
from oarlock.kernels import cuda
from oarlock.model.opening import open_any
from oarlock.trainer.datasets import read_run_data
from oarlock.trainer.loop import TrainLoop
from oarlock.trainer.step import TrainStep

CONFIGS = pytest.mark.parametrize("config", [CONV, LSTM, CARRIED], ids=["conv", "lstm", "carried"])
ON_DEVICE = "--device=cuda"


@pytest.fixture(autouse=True)
def pretended_gpu(monkeypatch):
    monkeypatch.setattr(cuda, "open_gpu", lambda *_: RemoteKernels())
    fake_gpu.device.reset()
    write_data()


def succeeded(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


@CONFIGS
def test_a_run_is_the_cpu_s_and_goes_on_there_from_any_checkpoint(config):
    Path("net.yaml").write_text(config)
    succeeded("train", "net.yaml", "--save-dir=cpu")
    period = f"--saving-period-by-batches={history('cpu')[0]['step'] + 3}"
    for first, then in (("cuda", "cpu"), ("cpu", "cuda")):
        options = "train", "net.yaml", f"--save-dir={first}-{then}", period
        succeeded(*options, f"--device={first}")
        assert_same_run(f"{first}-{then}", "cpu")
        Path(f"{first}-{then}/checkpoints/pass-00002.safetensors").unlink()
        assert "after batch 3" in succeeded(*options, "--resume", f"--device={then}").err
        assert_same_run(f"{first}-{then}", "cpu")


@pytest.mark.parametrize(
    "optimizer",
    [
        "{learning_method: adamw, average_decay: 0.9, gradient_clipping_threshold: 0.01}",
        "{learning_method: momentum, formulas: caffe, momentum: 0.9, decay_rate_l1: 1e-3}",
        "{learning_method: adadelta, formulas: paddle, decay_rate_l1: 1e-3}",
        "{learning_method: adamax, formulas: paddle}",
    ],
)
def test_the_other_optimizers(optimizer):
    Path("net.yaml").write_text(CONV)
    for device in ("cuda", "reference"):
        options = f"--device={device}", f"--save-dir={device}", f"--set=optimizer={optimizer}"
        succeeded("train", "net.yaml", *options)
    assert_same_run("cuda", "reference")


@pytest.mark.parametrize("config", [CONV, LSTM, CARRIED, "kind", "weight"], ids=range(5))
def test_a_step_copies_its_batch_in_and_reads_nothing_back(config):
    if "model:" in config:
        Path("net.yaml").write_text(config)
    else:
        table_config(config)
    resolved, data = read_run_data(open_any("net.yaml", ["training.batch_size=8"]).resolved)
    loop = TrainLoop(resolved, data)
    steps = loop.steps(train_step := TrainStep(resolved, RemoteKernels(), None, loop.total_steps))
    next(steps)
    fake_gpu.device.reset()
    for _ in range(4):
        next(steps)
    assert fake_gpu.device.reads == 0 and train_step.steps == 5
    assert 0 < fake_gpu.device.uploaded_bytes / 4 < 8000
    assert loop.running.result()["cost"] > 0 and fake_gpu.device.reads


@pytest.mark.parametrize("target", ["kind", "weight"])
def test_every_command_that_computes(target):
    table_config(target)
    succeeded("train", "net.yaml", "--save-dir=run", "--num-passes=2", "--checkgrad", ON_DEVICE)
    assert_same_scores(scored("run", "table.csv", ON_DEVICE), scored("run", "table.csv"))
    predict = "predict", "run", "table.csv"
    assert succeeded(*predict, ON_DEVICE).out == succeeded(*predict, "--device=reference").out
    succeeded("report", "run", ON_DEVICE)
    succeeded("sweep", "net.yaml", "--set=training.seed=1,2", "--num-passes=1", ON_DEVICE)


def test_time_waits_for_the_device(project, monkeypatch):
    waits = []
    monkeypatch.setattr(RemoteKernels, "wait", lambda self: waits.append(1))
    monkeypatch.setattr("oarlock.trainer.timing._SECONDS", 0)
    monkeypatch.setattr("oarlock.trainer.timing._SGEMM_SIZE", 32)
    assert json.loads(succeeded("time", project, "--json", ON_DEVICE).out)["step_ms"] > 0 and waits


def test_python_sees_only_numpy_arrays(project):
    feed, results = classifier_data(40), []
    for device in ("cuda", "reference"):
        trainer, costs = oarlock.Trainer(project, device=device), []
        costs.append(trainer.step(feed))
        trainer.train(feed, 0.2, num_passes=2, on_batch=lambda _, cost, to=costs: to.append(cost))
        network = trainer.network.clone()
        network.parameters["_conv.wbias"].set_value(0.5)
        assert network.get_graph().get_network().parameters.keys() == network.parameters.keys()
        oarlock.save(network, f"{device}.safetensors")
        weight = oarlock.load(f"{device}.safetensors", device=device).parameters["_conv.w0"]
        results.append(
            [costs, network.forward(feed), weight.value, weight.grad, trainer.test(feed)]
        )
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("batch_size", [1, 16])  # passes of more steps than go unwatched, and fewer
def test_a_nan_is_found_though_the_cost_is_not_read_in_every_step(project, batch_size):
    options = "--set=optimizer={learning_rate: 1e30}", f"--set=training.batch_size={batch_size}"
    result = run("train", project, "--save-dir=run", ON_DEVICE, *options)
    assert result.status == 1 and not list(Path("run").rglob("*.safetensors"))
    assert f"diverged between steps 1 and {100 if batch_size == 1 else 10}." in result.err


PRETENDING = """
import pathlib
from remote_kernels import RemoteKernels
from oarlock.kernels import cuda

def open_gpu(index, local_rank):
    pathlib.Path(f"gpu-{index}-{local_rank}").touch()
    return RemoteKernels()

cuda.open_gpu = open_gpu
"""


@needs_mpi
@CONFIGS
def test_each_rank_takes_its_own_device(config):
    Path("net.yaml").write_text(config)
    Path("pretending.py").write_text(PRETENDING)
    succeeded("train", "net.yaml", "--save-dir=cpu")
    options = "--save-dir=shared", "--plugin=pretending.py", "--use_gpu"
    result = mpi(3, "train", "net.yaml", *options, env=also_importing_from(ROOT / "tests/support"))
    assert result.status == 0, result.err
    assert_same_run("shared", "cpu")
    assert sorted(map(str, Path().glob("gpu-*"))) == [f"gpu-None-{n}" for n in range(3)]
