import numpy as np
import pytest
from helpers import DEVICES, assert_close, network, randomise

from oarlock.kernels.reference.activation import ACTIVATIONS

NEED_POSITIVE_INPUT = ("log", "sqrt", "reciprocal")
GRADIENT_CASES = {
    "fc": [
        [
            "name: x, type: data, size: 5",
            "type: fc, size: 4",
            "type: fc, size: 3, transposed: true",
        ],
        ["type: data, size: 5", "type: fc, size: 4, bias: false"],
        [
            "name: a, type: data, shape: [2, 3, 4]",
            "name: b, type: fc, size: 5, active_type: tanh",
            "type: fc, size: 7, inputs: [a, b, b]",
        ],
        [
            "name: a, type: data, size: 4",
            "name: b, type: fc, size: 4, inputs: [{input_layer_name: a, input_parameter_name: w}]",
            "type: fc, size: 4, bias_parameter_name: _b.wbias, inputs: [{input_parameter_name: w}]",
        ],
        *(
            ["type: data, size: 5", f"type: fc, size: 4, active_type: {name}"]
            for name in ACTIVATIONS
            if name not in NEED_POSITIVE_INPUT
        ),
    ]
}


@pytest.mark.parametrize("device", DEVICES)
def test_images_are_flattened_channel_first_and_inputs_are_summed(device):
    net = network(
        "name: a, type: data, shape: [2, 3, 4]",
        "name: image, type: pool, pool_conf: {size_x: 1}",
        "name: b, type: data, size: 5",
        "name: y, type: fc, size: 7, inputs: [image, b]",
        device=device,
    )
    w, rng = randomise(net), np.random.default_rng(1)
    a, b = rng.random((3, 2, 3, 4)), rng.random((3, 5))
    expected = a.reshape(3, -1) @ w["_y.w0"] + b @ w["_y.w1"] + w["_y.wbias"]
    assert_close(net.forward({"a": a, "b": b})["y"], expected)


@pytest.mark.parametrize(("activation", "variance"), [("relu", 2), ("tanh", 1)])
def test_initial_weights_keep_the_signal_s_size(activation, variance):
    net = network(
        "type: data, size: 400", f"name: y, type: fc, size: 300, active_type: {activation}"
    )
    assert net.parameters["_y.w0"].value.var() * 400 == pytest.approx(variance, rel=0.02)
    assert not net.parameters["_y.wbias"].value.any()
