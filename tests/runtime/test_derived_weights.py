"""A test pass keeps packed and folded weights. Every way to change a weight must expire them."""

from unittest import mock

import numpy as np
import pytest
from helpers import assert_close, network, parse

import oarlock
from oarlock.kernels.cpu.launch import NativeProgram

NETWORK = """\
model:
  layers:
    - {name: x, type: data, shape: [32, 12, 12]}
    - {name: conv, type: exconv, num_filters: 32, conv_conf: {filter_size: 3, padding: 1}}
    - {type: batch_norm, active_type: relu}
    - {type: exconv, num_filters: 3, conv_conf: {filter_size: 4, stride: 4}}
    - {name: out, type: fc, size: 5}
    - {name: y, type: data, size: 5}
    - {type: square_error, inputs: [out, y]}
optimizer: {learning_method: adam, learning_rate: 0.01, average_decay: 0.5}
"""
RNG = np.random.default_rng(0)
FEED = {"x": RNG.random((4, 32, 12, 12), np.float32), "y": RNG.random((4, 5), np.float32)}


def predicted(net):
    return net.forward(FEED, "out")["out"]


def checked(net):
    """What it predicts, which a new network with its weights must predict too."""
    fresh = oarlock.load(parse(NETWORK), device="reference")
    for name, parameter in net.parameters.items():
        fresh.parameters[name].set_value(parameter.value)
    assert_close(found := predicted(net), predicted(fresh))
    return found


def double(name):
    return lambda trainer: (own := trainer.network.parameters[name]).set_value(2 * own.value)


@pytest.mark.parametrize(
    "change",
    [
        double("_conv.w0"),
        double("_out.w0"),
        lambda trainer: trainer.step(FEED),
        lambda trainer: trainer.train(FEED, FEED, num_passes=2),
        lambda trainer: trainer.network.forward(FEED, train=True),  # it moves the statistics
    ],
)
def test_a_change_shows_in_the_next_pass_of_every_clone(change):
    trainer = oarlock.Trainer(parse(NETWORK))
    clone = trainer.network.clone(for_test=True)
    before = checked(clone)
    change(trainer)
    assert not np.allclose(checked(clone), before, atol=1e-3)
    checked(trainer.network)


def test_the_moving_average_comes_and_goes():
    trainer = oarlock.Trainer(parse(NETWORK))
    for _ in range(3):
        trainer.step(FEED)
    latest = checked(trainer.network)
    with trainer.averaged() as net:
        assert not np.allclose(checked(net), latest, atol=1e-3)
    assert_close(predicted(trainer.network), latest)


def test_the_average_waits_for_a_pass_in_another_thread():
    trainer = oarlock.Trainer(parse(NETWORK))
    for _ in range(2):
        trainer.step(FEED)
    engine, held = trainer.network._engine, []
    spy = mock.patch.object(engine.store, "note_change", lambda: held.append(engine.lock.locked()))
    with spy, trainer.averaged():
        assert not engine.lock.locked()
    assert held == [True, True]


def test_a_long_narrow_matrix_is_not_kept_with_its_padding():
    net = network("name: x, type: data, size: 300000", "type: fc, size: 1")
    net.forward({"x": np.ones((1, 300_000), np.float32)})
    assert not net._engine.store.derived.arrays


def test_unchanged_weights_are_not_packed_again(monkeypatch):
    net, ran, run = oarlock.load(parse(NETWORK)), [], NativeProgram.__call__
    predicted(net)
    monkeypatch.setattr(NativeProgram, "__call__", lambda p: (ran.extend(p._launches), run(p)))
    net.forward({"x": FEED["x"][:3]}, "out")
    kernels = {launch.kernel for launch in ran}
    assert "winograd.forward" in kernels
    assert not kernels & {"packing.gathered", "packing.matrix", "channels.fold"}
