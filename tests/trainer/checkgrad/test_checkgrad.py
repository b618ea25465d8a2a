from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, run

from oarlock.kernels.cpu.pool import CpuPool
from oarlock.layers.costs.classification import CrossEntropy
from oarlock.layers.fc import FullyConnected
from oarlock.layers.images.conv import Conv
from oarlock.layers.images.pool import Pool


def plant(monkeypatch, layer, part, factor):
    """Scales one of the gradients that a layer computes."""
    right = layer.backward

    def wrong(self, call, gradients):
        right(self, call, gradients)
        if (target := getattr(gradients, part)[0]) is not None:
            call.kernels.matrix.product(target, np.full_like(target, factor), target)

    monkeypatch.setattr(layer, "backward", wrong)


@pytest.mark.parametrize("factor", [1.001, 0, np.nan])
@pytest.mark.parametrize(
    ("layer", "part", "name"),
    [
        (Conv, "parameters", "conv"),
        (Pool, "inputs", "pool"),
        (FullyConnected, "inputs", "out"),
        (CrossEntropy, "inputs", "cost"),
    ],
)
def test_a_planted_fault_names_its_layer_alone(project, monkeypatch, layer, part, name, factor):
    plant(monkeypatch, layer, part, factor)
    status, out, err = run("checkgrad", project)
    assert status == 1
    assert f"the gradient of layer {name!r} is wrong" in err
    assert "FAILED" in out


def test_a_fault_in_the_fast_path_alone_is_caught(project, monkeypatch):
    monkeypatch.setattr(CpuPool, "max_backward", lambda self, dy, winners, dx, _: dx.fill(0))
    status, _, err = run("checkgrad", project)
    assert (status, "layer 'pool' is wrong" in err) == (1, True)
    assert run("checkgrad", project, "--device", "reference").status == 0


def test_train_checks_first_and_stops_on_a_failure(project, monkeypatch):
    status, out, _ = run("train", project, "--checkgrad", "--save-dir", "good")
    assert (status, "check passed" in out, Path("good/model.safetensors").exists()) == (
        0,
        True,
        True,
    )
    plant(monkeypatch, Pool, "inputs", 2)
    assert run("train", project, "--checkgrad", "--save-dir", "bad").status == 1
    assert not list(Path("bad").iterdir())


def test_no_false_alarms_from_kinks_with_made_up_data():
    Path("net.yaml").write_text(CLASSIFIER.split("\ndata:")[0])
    assert [run("checkgrad", "net.yaml", "--seed", seed).status for seed in range(40)] == [0] * 40


@pytest.mark.parametrize("example", ["lenet", "autoencoder"])
def test_no_false_alarms_on_black_backgrounds(example):
    status, out, _ = run("checkgrad", example, "--checkgrad_eps=1e-3")
    assert (status, "_out.wbias" in out) == (0, True)


def test_no_false_alarm_where_float32_cannot_resolve_a_saturated_gradient():
    Path("net.yaml").write_text(
        "layers:\n"
        "  - {name: x, type: data, size: 3}\n"
        "  - {name: y, type: fc, size: 2, active_type: tanh}\n"
        "  - {name: t, type: data}\n"
        "  - {type: square_error, inputs: [y, t]}\n"
        "parameters: [{name: _y.wbias, initial_mean: 8}]"
    )
    assert run("checkgrad", "net.yaml").status == 0
