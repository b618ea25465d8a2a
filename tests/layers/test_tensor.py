import numpy as np
import pytest
from helpers import after_fc, assert_close, graph, images, network, randomise

import oarlock

OTHER = "name: b, type: fc, size: 3, inputs: fed"
GRADIENT_CASES = {
    "tensor": [
        after_fc(OTHER, "type: tensor, size: 5, inputs: [x, b], active_type: tanh"),
        after_fc("type: tensor, size: 2, inputs: [x, x], bias: false"),
    ]
}
DATA = "name: a, type: data, size: 4", "name: b, type: data, size: 3"


def test_each_output_is_a_bilinear_form():
    net = network(*DATA, "name: y, type: tensor, size: 5, inputs: [a, b]")
    w, bias = randomise(net).values()
    a, b = images(6, 4), images(6, 3, seed=1)
    assert_close(net.forward({"a": a, "b": b})["y"], np.einsum("rm,kmn,rn->rk", a, w, b) + bias)


def test_the_second_input_has_no_weights():
    second = "{input_layer_name: b, input_parameter_name: w}"
    with pytest.raises(oarlock.ConfigError, match="belongs to the first input"):
        graph(*DATA, f"type: tensor, size: 5, inputs: [a, {second}]")
