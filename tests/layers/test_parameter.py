import numpy as np
from helpers import after_conv, after_fc, assert_close, images, network, randomise, sequences

GRADIENT_CASES = {
    "parameter": [
        after_conv("name: p, type: parameter, shape: [6, 5, 7]", "type: addto, inputs: [p, x]"),
        after_conv(
            "name: p, type: parameter, size: 3",
            "name: q, type: fc, size: 6",
            "type: elementwise_mul, inputs: [x, q]",
        ),
        after_fc(
            "name: p, type: parameter, size: 4",
            "name: h, type: gru, size: 4, inputs: [x, p]",
            "type: concat, inputs: [p, h]",
        ),
    ]
}


def test_it_is_repeated_for_each_row_and_fetched_as_one():
    net = network(
        "name: x, type: data, shape: [2, 3, 4]",
        "name: p, type: parameter, shape: [2, 3, 4]",
        "name: y, type: elementwise_sub, inputs: [p, x]",
    )
    p, x = randomise(net)["_p.w0"], images(5, 2, 3, 4)
    assert_close(net.forward({"x": x})["y"], p - x)
    assert_close(net.forward({}, "p")["p"], [p])


def test_it_is_repeated_for_each_step_and_can_be_shared():
    net = network(
        "name: x, type: data, size: 3, sequence: true",
        "name: h, type: fc, size: 2, bias_parameter_name: shared",
        "name: p, type: parameter, size: 2, parameter_name: shared",
        "name: y, type: concat, inputs: [p, x]",
    )
    p, x = randomise(net)["shared"], sequences([2, 0, 3], 3)
    y = net.forward({"x": x}, "y")["y"]
    assert y.lengths.tolist() == [2, 0, 3]
    assert_close(y.values, np.hstack([[p] * 5, x.values]))
