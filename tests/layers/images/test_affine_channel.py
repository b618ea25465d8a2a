import pytest
from helpers import DEVICES, after_conv, after_fc, assert_close, images, network

GRADIENT_CASES = {
    "affine_channel": [
        after_conv("type: affine_channel"),
        after_fc("type: affine_channel, bias: false"),
    ],
}


@pytest.mark.parametrize("device", DEVICES)
def test_each_channel_has_its_own_scale_and_shift(device):
    layers = "name: x, type: data, shape: [2, 3, 4]", "name: y, type: affine_channel"
    net = network(*layers, device=device)
    net.parameters["_y.w0"].set_value([2, 3])
    net.parameters["_y.wbias"].set_value([-1, 5])
    x = images(5, 2, 3, 4)
    y = net.forward({"x": x})["y"]
    assert_close(y[:, 0], 2 * x[:, 0] - 1)
    assert_close(y[:, 1], 3 * x[:, 1] + 5)
