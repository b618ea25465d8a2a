"""A pass copies wide rows straight from the data to the engine."""

import numpy as np
import pytest

import oarlock
from oarlock import nn
from oarlock.data import dataset
from oarlock.values.feed import Selection


def data(dtype=np.float32):
    rng = np.random.default_rng(0)
    return {"x": rng.random((75, 2, 31, 29)).astype(dtype), "label": rng.integers(3, size=75)}


def test_only_wide_float32_rows_are_deferred():
    first, _, last = dataset.Dataset(data()).batches(32, defer=True)
    assert [type(each) for each in first.values()] == [Selection, np.ndarray]
    assert np.array_equal(first["x"], data()["x"][:32])
    assert type(last["x"]) is np.ndarray
    assert type(next(dataset.Dataset(data(np.float64)).batches(32, defer=True))["x"]) is np.ndarray


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_training_gives_the_same_weights_as_with_copies(device, monkeypatch):
    def trained():
        out = nn.fc(nn.data("x", shape=[2, 31, 29]), size=3, active_type="softmax", name="out")
        network = nn.build(nn.cross_entropy(out, nn.data("label")), device=device)
        trainer = oarlock.Trainer(network, training={"batch_size": 32})
        trainer.train(data(), num_passes=2)
        return trainer.network.parameters["_out.w0"].numpy()

    deferred = trained()
    monkeypatch.setattr(dataset, "_BYTES_DEFERRED", np.inf)
    assert np.array_equal(deferred, trained())
