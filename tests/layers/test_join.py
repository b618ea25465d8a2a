import numpy as np
import pytest
from device_checks import check_backward, with_cost
from helpers import after_fc, assert_close, images, network, output_of, randomise

import oarlock
from oarlock.kernels.cpu import CpuKernels

IMAGES = (
    "name: x, type: data, shape: [2, 3, 4]",
    "name: a, type: exconv, num_filters: 3, conv_conf: {filter_size: 1}",
    "name: flat, type: fc, size: 36",
)
GRADIENT_CASES = {
    "addto": [
        after_fc("type: addto, inputs: [x, x]"),
        [*IMAGES, "type: addto, inputs: [a, flat], bias: true"],
    ],
    "concat": [
        [*IMAGES, "type: concat, inputs: [flat, a]"],
        [*IMAGES[:2], "type: concat, inputs: [a, x, a]"],
    ],
}


def test_images_join_in_the_public_order():
    net = network(
        *IMAGES,
        "name: stacked, type: concat, inputs: [x, a]",
        "name: side, type: concat, inputs: [a, flat]",
        "name: sum, type: addto, inputs: [a, flat], bias: true",
    )
    w, x = randomise(net), np.random.default_rng(0).random((2, 2, 3, 4))
    y = net.forward({"x": x}, ["a", "flat", "stacked", "side", "sum"])
    assert_close(y["stacked"], np.concatenate([x, y["a"]], 1))
    assert_close(y["side"], np.hstack([y["a"].reshape(2, -1), y["flat"]]))
    assert_close(y["sum"], y["a"].reshape(2, -1) + y["flat"] + w["_sum.wbias"])


@pytest.mark.parametrize("kind", ["addto", "concat"])
def test_images_that_do_not_fit_are_refused_with_both_shapes(kind):
    with pytest.raises(oarlock.ConfigError, match="'a' is 3x4x5, but 'b' is 3x5x4"):
        output_of(f"type: {kind}, inputs: [a, b]", a=images(1, 3, 4, 5), b=images(1, 3, 5, 4))


@pytest.mark.parametrize(
    "layers",
    [
        # Both sides run in place, and would overwrite the gradient that they share.
        [
            "name: a, type: fc, size: 4, active_type: tanh, inputs: x",
            "name: b, type: fc, size: 4, active_type: sigmoid, inputs: x",
            "type: addto, inputs: [a, b]",
        ],
        # `a` gets a second gradient while `x` still shares the first.
        [
            "name: a, type: fc, size: 4, inputs: x",
            "name: b, type: fc, size: 4, inputs: a",
            "type: addto, inputs: [x, a, b]",
        ],
        ["name: a, type: addto, inputs: [x, x]", "type: addto, inputs: [a, x, a]"],
    ],
)
def test_the_inputs_of_a_sum_share_its_gradient_safely(layers):
    check_backward(with_cost(after_fc(*layers)), CpuKernels(1))
