"""The public API against what PaddlePaddle and Caffe computed."""

import numpy as np
import pytest
from device_checks import RECORDED_CASES, assert_reproduces, check_recorded_case
from helpers import CONFORMANCE, DEVICES, ROOT, run
from remote_kernels import RemoteKernels

import oarlock
from oarlock.model.synthetic import synthetic_batch

LENET = CONFORMANCE / "legacy" / "net_lenet"


@pytest.mark.parametrize("device", [*DEVICES, "remote"])
@pytest.mark.parametrize("case", RECORDED_CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_recorded_case(case, device, monkeypatch):
    if device == "remote":
        monkeypatch.setattr("oarlock.api.loading.open_device", lambda *given: RemoteKernels())
    check_recorded_case(case, device)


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
@pytest.mark.parametrize("file", FULL_SIZE, ids=[file.stem for file in FULL_SIZE])
def test_a_full_size_legacy_model_takes_a_training_step(file):
    trainer = oarlock.Trainer(file, optimizer={"learning_method": "sgd", "learning_rate": 1e-3})
    network = trainer.network
    assert np.isfinite(trainer.step(synthetic_batch(network._graph, 2, np.random.default_rng(0))))
    assert any(each.grad.any() for each in network.parameters.values())
