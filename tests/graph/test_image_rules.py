"""Fusing the layers of a network on images changes none of its results."""

import numpy as np
import pytest
from helpers import DEVICES, assert_close, graph, images, network, randomise

from oarlock.graph.lowering import lower
from oarlock.kernels.reference import ReferenceKernels

DATA = "name: x, type: data, shape: [3, 8, 9]"
CONV = "type: exconv, num_filters: 3, conv_conf: {filter_size: 3, padding: 1}"
MAX_POOL = "type: pool, pool_conf: {size_x: 3, stride: 2, padding: 1, ceil_mode: true}"
AVERAGE = "type: pool, pool_conf: {pool_type: avg, global_pooling: true}"
# The layers, and what they are lowered to.
NETWORKS = {
    "two norms in a sum": (
        [
            f"name: c, {CONV}",
            "name: a, type: batch_norm",
            "name: b, type: batch_norm, inputs: x",
            "name: y, type: addto, inputs: [b, a], active_type: relu",
        ],
        "Conv BatchNorm FusedNorm",
    ),
    "squeeze and excitation": (
        [
            f"name: c, {CONV}",
            "name: a, type: batch_norm, active_type: silu",
            f"name: mean, {AVERAGE}",
            "name: gate, type: fc, size: 3",
            "name: y, type: elementwise_mul, inputs: [gate, a]",
        ],
        "Conv FusedNorm FullyConnected Multiply",
    ),
    "only the average is read": (
        [
            "name: a, type: affine_channel, active_type: elu",
            f"name: mean, {AVERAGE}",
            "name: y, type: fc, size: 2",
        ],
        "FusedNorm FullyConnected",
    ),
    "fixed statistics and a residual with no gradient": (
        [
            f"name: c, {CONV}",
            "name: a, type: batch_norm, use_global_stats: true",
            "name: y, type: addto, inputs: [x, a], active_type: tanh",
        ],
        "Conv FusedNorm Activation",
    ),
    "a gradient that two norms share": (
        [
            "name: a, type: batch_norm, active_type: relu",
            "name: b, type: batch_norm, inputs: x, active_type: leaky_relu",
            "name: y, type: addto, inputs: [a, b]",
        ],
        "FusedNorm FusedNorm AddTo",
    ),
    "a norm that is added to itself": (
        ["name: a, type: batch_norm", "name: y, type: addto, inputs: [a, a]"],
        "BatchNorm AddTo",
    ),
    "max pools": (
        [
            f"name: c, {CONV}, active_type: relu",
            f"name: p, {MAX_POOL}",
            f"name: d, {CONV}, bias: false",
            f"name: y, {MAX_POOL}, active_type: tanh",
        ],
        "PooledConv Activation PooledConv Activation",
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_what_is_fused(name):
    layers, expected = NETWORKS[name]
    kinds = [type(op.layer).__name__ for op in lower(graph(DATA, *layers), ["y"])]
    assert [kind for kind in kinds if kind not in ("Data", "Relayout")] == expected.split()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NETWORKS)
def test_fusing_and_fetching_the_inner_values_change_nothing(name, device, monkeypatch):
    layers, _ = NETWORKS[name]
    every_layer = [layer.split(",")[0].removeprefix("name: ") for layer in layers]
    squares = "type: addto, inputs: y, active_type: square", "type: sum_cost"
    results = []
    for fuses, fetch in ((False, ["y"]), (True, ["y"]), (True, every_layer)):
        monkeypatch.setattr(ReferenceKernels, "fuses_images", fuses)
        net = network(DATA, *layers, *squares, device=device)
        for key, value in randomise(net).items():
            if key.endswith(".w2"):  # a variance
                net.parameters[key].set_value(np.abs(value) + 0.5)
        feed = {"x": images(4, 3, 8, 9)}
        trained = net.forward(feed, fetch, train=True)["y"]
        net.backward()
        gradients = [each.grad for key, each in net.parameters.items() if key[-1] not in "12"]
        flat = np.concatenate([each.ravel() for each in gradients])
        results.append((trained, flat / np.abs(flat).max(), net.forward(feed, fetch)["y"]))
    for plain, fused, fetched in zip(*results, strict=True):
        assert_close(fused, plain)
        assert_close(fetched, plain)
