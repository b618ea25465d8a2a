import numpy as np
from helpers import after_fc, assert_close, network, randomise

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
