import numpy as np
import pytest
from helpers import DEVICES, assert_close, network

X = "name: x, type: data, shape: [2, 3, 4]"
WEIGHT = "name: weight, type: fc, inputs: x, size: 1, active_type: sigmoid"
IMAGE = "type: exconv, inputs: x, num_filters: 3, conv_conf: {filter_size: 2}"
WEIGHTS = "name: weights, type: fc, inputs: x, size: 18, active_type: sigmoid"
PAIR = X, *(f"name: {n}, type: fc, inputs: x, size: 18, active_type: exponential" for n in "ab")
GRADIENT_CASES = {
    "square_error": [
        [X, f"name: a, {IMAGE}", "name: b, type: fc, inputs: x, size: 18", *rest]
        for rest in (
            ["type: square_error, inputs: [a, b]"],
            [WEIGHT, "type: square_error, inputs: [b, a, weight], coeff: 2"],
            [WEIGHTS, "type: square_error, inputs: [a, b, weights]"],
        )
    ],
    "quantile": [[*PAIR, WEIGHTS, "type: quantile, quantile: 0.8, inputs: [a, b, weights]"]],
    "poisson": [[*PAIR, WEIGHT, "type: poisson, inputs: [a, b, weight]"]],
    "smooth_l1": [
        [
            X,
            f"name: a, {IMAGE}",
            "name: b, type: fc, inputs: x, size: 18",
            WEIGHT,
            "type: smooth_l1, inputs: [a, b, weight]",
        ]
    ],
    "rank-cost": [
        [
            X,
            WEIGHT,
            *(f"name: {n}, type: fc, inputs: x, size: 1" for n in "abc"),
            "type: rank-cost, inputs: [a, b, c, weight]",
        ]
    ],
    "sum_cost": [[X, f"name: a, {IMAGE}", WEIGHT, "type: sum_cost, inputs: [a, weight]"]],
}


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


def test_rank_cost_stays_finite_and_exact_for_scores_far_apart():
    net = network(
        *(f"name: {n}, type: data, size: 1" for n in "abc"), "type: rank_cost, inputs: [a, b, c]"
    )
    cost = net.forward({"a": [500, 500, 0], "b": [0, 0, 0], "c": [0, 1, 0.5]})["rank_cost1"]
    assert_close(cost, [[500], [0], [np.log(2)]])


@pytest.mark.parametrize(
    ("cost", "wanted"),
    [
        ("square_error", 4 + 10 * 9),
        ("quantile, quantile: 0.9", 0.1 * 2 + 10 * 0.9 * 3),
        ("poisson", 2 * 2 + 10 * 2 * (4 * np.log(4) - 3)),
    ],
)
def test_each_value_can_have_a_weight_of_its_own(cost, wanted):
    data = (f"name: {name}, type: data, size: 3" for name in ("y", "t", "weights"))
    net = network(*data, f"name: cost, type: {cost}, inputs: [y, t, weights]")
    feed = {"y": [[2, 1, 7]], "t": [[0, 4, 1]], "weights": [[1, 10, 0]]}
    assert_close(net.forward(feed, "cost")["cost"], [[wanted]])
