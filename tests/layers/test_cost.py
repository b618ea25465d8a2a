import numpy as np
import pytest
from helpers import DEVICES, assert_close, network

X = "name: x, type: data, shape: [2, 3, 4]"
WEIGHT = "name: weight, type: fc, inputs: x, size: 1, active_type: sigmoid"
IMAGE = "type: exconv, inputs: x, num_filters: 3, conv_conf: {filter_size: 2}"
GRADIENT_CASES = {
    "cross_entropy": [
        [X, f"name: p, {scores}", "name: label, type: data", *rest]
        for scores in (
            "type: fc, size: 5, active_type: softmax",
            "type: fc, size: 5, active_type: sigmoid",
            f"{IMAGE}, active_type: softmax",
        )
        for rest in (
            ["type: cross_entropy, inputs: [p, label]"],
            [WEIGHT, "type: cross_entropy, inputs: [p, label, weight], coeff: 0.3"],
            [
                "type: cross_entropy, inputs: [p, label]",
                "type: fc, inputs: p, size: 1, name: z",
                "type: square_error, inputs: [z, p2]",
                "name: p2, type: data",
            ],
        )
    ],
    "square_error": [
        [X, f"name: a, {IMAGE}", "name: b, type: fc, inputs: x, size: 18", *rest]
        for rest in (
            ["type: square_error, inputs: [a, b]"],
            [WEIGHT, "type: square_error, inputs: [b, a, weight], coeff: 2"],
        )
    ],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["cross_entropy", "multi-class-cross-entropy"])
def test_cross_entropy_is_exact_where_the_softmax_underflows(kind, device):
    net = network(
        "name: x, type: data, size: 3",
        "name: p, type: fc, size: 3, active_type: softmax",
        "name: label, type: data",
        f"name: cost, type: {kind}, inputs: [p, label]",
        device=device,
    )
    net.parameters["_p.w0"].set_value(np.eye(3))
    outputs = net.forward({"x": [[1000, 0, -1000]], "label": [2]}, ["p", "cost"], train=True)
    assert_close(outputs["p"], [[1, 0, 0]])
    assert_close(outputs["cost"], [[2000]])
    assert net.backward() == pytest.approx(2000)
    assert_close(net.parameters["_p.wbias"].grad, [1, 0, -1])


@pytest.mark.parametrize("device", DEVICES)
def test_a_weight_scales_the_output_and_coeff_only_the_objective(device):
    net = network(
        "name: x, type: data, size: 2",
        "name: y, type: fc, size: 2",
        "name: t, type: data",
        "name: weight, type: data",
        "name: cost, type: square_error, inputs: [y, t, weight], coeff: 0.5",
        device=device,
    )
    net.parameters["_y.w0"].set_value(np.eye(2))
    feed = {"x": [[1, 2], [3, 4]], "t": [[0, 0], [1, 1]], "weight": [2, 10]}
    assert_close(net.forward(feed, train=True)["cost"], [[10], [130]])
    assert net.backward() == pytest.approx(70)
    assert_close(net.parameters["_y.wbias"].grad, [22, 34])
