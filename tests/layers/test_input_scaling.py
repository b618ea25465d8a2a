import pytest
from helpers import DEVICES, after_conv, assert_close, images, output_of

import oarlock

GRADIENT_CASES = {
    "normalize": [after_conv("type: normalize, std: [1, 2, 4], reverse_channels: true", channels=3)]
}


@pytest.mark.parametrize("device", DEVICES)
def test_the_channels_are_reversed_before_they_are_scaled(device):
    x = images(2, 3, 4, 5)
    y = output_of("type: normalize, mean: [1, 2, 3], std: 2, reverse_channels: true", device, x=x)
    assert_close(y, (x[:, ::-1] - [[[1]], [[2]], [[3]]]) / 2)


@pytest.mark.parametrize("fields", ["mean: [1, 2]", "std: 0"])
def test_mistakes(fields):
    with pytest.raises(oarlock.ConfigError, match=fields[:3]):
        output_of(f"type: normalize, {fields}", x=images(1, 3, 2, 2))
