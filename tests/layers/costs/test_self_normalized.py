import numpy as np
from helpers import after_fc, assert_close, network

COST = "type: multi_class_cross_entropy_with_selfnorm, softmax_selfnorm_alpha: 0.3"
GRADIENT_CASES = {
    "multi_class_cross_entropy_with_selfnorm": [
        after_fc(
            f"name: p, type: fc, size: 5, active_type: {activation}",
            "name: label, type: data",
            "name: weight, type: fc, size: 1, inputs: x",
            f"{COST}, inputs: {inputs}",
        )
        for activation, inputs in (("exponential", "[p, label, weight]"), ("softmax", "[p, label]"))
    ]
}


def test_it_is_the_cross_entropy_and_a_penalty_on_the_sum():
    data = "name: p, type: data, size: 3", "name: label, type: data"
    net = network(*data, f"name: cost, {COST}, inputs: [p, label]")
    found = net.forward({"p": [[1, 2, 5], [0.5, 0.25, 0.25]], "label": [1, 0]}, "cost")["cost"]
    assert_close(found, [[np.log(4) + 0.3 * np.log(8) ** 2], [np.log(2)]])
