"""The public API against what PaddlePaddle and Caffe computed."""

import numpy as np
import pytest
from helpers import CONFORMANCE, DEVICES, ROOT, run

import oarlock
from oarlock.data.dataset import rows_of
from oarlock.trainer.made_up import made_up_batch

CASES = sorted(file.parent for file in CONFORMANCE.rglob("expected.npz"))
LENET = CONFORMANCE / "legacy" / "net_lenet"


def assert_reproduces(network, case):
    feed, expected = dict(np.load(case / "inputs.npz")), dict(np.load(case / "expected.npz"))
    for name in [name for name in feed if f"{name}.lengths" in feed]:
        feed[name] = oarlock.Ragged(feed[name], feed.pop(f"{name}.lengths"))
    fetch = [key.removeprefix("out/") for key in expected if key.startswith("out/")]
    actual = {
        f"out/{name}": rows_of(value) for name, value in network.forward(feed, fetch=fetch).items()
    }
    if "cost" in expected:
        network.forward(feed, train=True)
        actual["cost"] = network.backward()
        actual |= {f"grad/{name}": each.grad for name, each in network.parameters.items()}
    if (stats := case / "stats_after_train.npz").exists():
        expected |= dict(np.load(stats))
        actual |= {name: each.value for name, each in network.parameters.items()}
    for key, wanted in expected.items():
        # Both sides round in float32, and some true gradients are zero.
        tolerance = 1e-4 * max(1, np.abs(wanted).max())
        np.testing.assert_allclose(np.ravel(actual[key]), wanted.ravel(), 0, tolerance, err_msg=key)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_recorded_case(case, device):
    config, parameters = {
        "legacy": ("model.protostr", "params"),
        "fluid": ("model.yaml", "params.npz"),
        "caffe": ("model.prototxt", "model.caffemodel"),
    }[case.parent.name]
    weights = case / parameters if (case / parameters).exists() else None
    assert_reproduces(oarlock.load(case / config, weights, device=device), case)


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        ("model.bin", "params.tar"),
        ("model.protostr", "model.paddle"),
        ("model.paddle", None),
    ],
)
def test_every_container_gives_the_same_bits_before_and_after_an_import(model, parameters):
    given = [LENET / name for name in (model, parameters) if name]
    assert run("import", *given, "-o", "new").status == 0
    feed = dict(np.load(LENET / "inputs.npz"))
    expected = oarlock.load(LENET / "model.protostr", LENET / "params").forward(feed)
    for network in (oarlock.load(*given), oarlock.load("new"), oarlock.load("new/config.yaml")):
        np.testing.assert_equal(network.forward(feed), expected)
        assert_reproduces(network, LENET)


FULL_SIZE = sorted((ROOT.parent / "shared" / "conformance" / "legacy-models").glob("*.protostr"))


@pytest.mark.skipif(not FULL_SIZE, reason="the full-size models are not part of the project")
@pytest.mark.parametrize("file", FULL_SIZE, ids=lambda file: file.stem)
def test_a_full_size_legacy_model_takes_a_training_step(file):
    trainer = oarlock.Trainer(file, optimizer={"learning_method": "sgd", "learning_rate": 1e-3})
    network = trainer.network
    assert np.isfinite(trainer.step(made_up_batch(network._graph, 2, np.random.default_rng(0))))
    assert any(each.grad.any() for each in network.parameters.values())
