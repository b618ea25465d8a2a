import numpy as np
import pytest
from helpers import (
    DEVICES,
    after_conv,
    after_fc,
    assert_close,
    images,
    network,
    output_of,
    randomise,
)

import oarlock

GRADIENT_CASES = {
    "activation": [
        after_conv("type: activation, active_type: leaky_relu, negative_slope: 0.2"),
        after_conv("type: activation, active_type: softmax"),
        after_conv("type: activation, active_type: flat_softmax"),
        after_fc("type: activation, active_type: linear"),
    ],
    "prelu": [
        after_fc("type: prelu"),
        *(after_conv(f"type: prelu, partial_sum: {n}") for n in (0, 14, 70)),
    ],
    "maxout": [case("type: maxout, maxout_conf: {groups: 2}") for case in (after_conv, after_fc)],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("partial_sum", "count"), [(0, 4), (1, 24), (4, 6), (12, 2), (24, 1)])
def test_prelu_shares_slopes_in_the_public_order(partial_sum, count, device):
    layer = f"name: y, type: prelu, partial_sum: {partial_sum}"
    net, x = (
        network("name: x, type: data, shape: [4, 2, 3]", layer, device=device),
        images(5, 4, 2, 3),
    )
    slopes = randomise(net)["_y.w0"].repeat(24 // count).reshape(4, 2, 3)
    assert_close(net.forward({"x": x})["y"], np.where(x > 0, x, slopes * x))


def test_an_activation_layer_leaves_its_input_for_others():
    net = network(*after_conv("name: y, type: activation, active_type: relu"))
    y = net.forward({"fed": images(2, 2, 5, 7)}, ["x", "y"])
    assert y["x"].min() < 0 and (y["y"] == np.maximum(y["x"], 0)).all()


def test_softmax_goes_over_channels_and_flat_softmax_over_everything():
    x = images(2, 3, 4, 5)
    assert_close(output_of("type: activation, active_type: softmax", x=x).sum(1), 1)
    assert_close(output_of("type: activation, active_type: flat_softmax", x=x).sum((1, 2, 3)), 1)
    with pytest.raises(oarlock.ConfigError, match="there is only one"):
        output_of("type: activation, active_type: softmax", x=x[:, :1])
