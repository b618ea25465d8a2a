"""Whole training steps through the CUDA back end's own host code, in the simulator."""

from pathlib import Path

import numpy as np
import pytest
from fake_gpu import device
from simulated_gpu import simulated_gpu

import oarlock
from oarlock.values.ragged import rows_of

CONV_NET = """\
    - {name: x, type: data, shape: [2, 4, 5]}
    - {type: exconv, num_filters: 3, conv_conf: {filter_size: 2}, bias: false}
    - {type: batch_norm, active_type: relu}
    - {type: pool, pool_conf: {pool_type: max, size_x: 2}, drop_rate: 0.2}
"""
LSTM = """\
    - {name: x, type: data, size: 7, ids: true, sequence: true}
    - {type: embedding, size: 3}
    - {type: lstm, size: 2, bidirectional: true}
    - {type: seqlastins}
"""
HEAD = """\
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data, size: 3, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: adam, learning_rate: 0.05}
"""


def pixels(rng):
    return rng.integers(256, size=(3, 2, 4, 5), dtype=np.uint8)


def words(rng):
    return oarlock.Ragged(rng.integers(7, size=6), [2, 3, 1])


def trained(name, make_x):
    """The cost of each step, and then the output of a test pass."""
    rng, trainer = np.random.default_rng(0), oarlock.Trainer("net.yaml", device=name)
    feeds = [{"x": make_x(rng), "label": rng.integers(3, size=3)} for _ in range(4)]
    costs = [float(trainer.step(feed)) for feed in feeds]
    return [*costs, *rows_of(trainer.network.forward(feeds[0], ["out"])["out"]).ravel()]


@pytest.mark.parametrize(
    ("layers", "make_x"), [(CONV_NET, pixels), (LSTM, words)], ids=["conv", "lstm"]
)
def test_training_follows_the_reference_before_and_after_capture(layers, make_x):
    Path("net.yaml").write_text(f"model:\n  layers:\n{layers}{HEAD}")
    with simulated_gpu() as machine:
        actual = trained("cuda", make_x)
        assert machine.counts["graphLaunch"] >= 4 and device.reads
    np.testing.assert_allclose(actual, trained("reference", make_x), 1e-5, 1e-5)
