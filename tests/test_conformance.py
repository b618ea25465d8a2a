"""The public API against what PaddlePaddle computed."""

import numpy as np
import pytest
from helpers import CONFORMANCE, DEVICES

import oarlock
from oarlock.data.dataset import rows_of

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
    is_legacy = case.parent.name == "legacy"
    config, parameters = ("model.protostr", "params") if is_legacy else ("model.yaml", "params.npz")
    weights = case / parameters if (case / parameters).exists() else None
    assert_reproduces(oarlock.load(case / config, weights, device=device), case)


def test_binary_model_with_a_tar_of_parameters():
    assert_reproduces(oarlock.load(LENET / "model.bin", LENET / "params.tar"), LENET)
