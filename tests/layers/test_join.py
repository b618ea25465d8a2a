import numpy as np
import pytest
from helpers import after_fc, assert_close, images, network, output_of, randomise

import oarlock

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
