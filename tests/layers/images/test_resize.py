import numpy as np
import pytest
from helpers import DEVICES, after_conv, assert_close, images, output_of

import oarlock

SIZES = ("scale_factor: 2", "height: 3, width: 11")
GRADIENT_CASES = {
    kind: [after_conv(f"type: {kind}, {size}") for size in SIZES]
    for kind in ("nearest_interp", "bilinear_interp")
}


@pytest.mark.parametrize("device", DEVICES)
def test_nearest(device):
    x = images(2, 3, 4, 5)
    assert_close(
        output_of("type: nearest_interp, scale_factor: 3", device, x=x), x.repeat(3, 2).repeat(3, 3)
    )
    found = output_of("type: nearest_interp, height: 2, width: 7", device, x=x)
    assert_close(found, x[:, :, [0, 2]][..., [0, 0, 1, 2, 2, 3, 4]])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("aligned", "wanted"), [(False, [0, 3, 9, 12]), (True, [0, 4, 8, 12])])
def test_bilinear(aligned, wanted, device):
    layer = f"type: bilinear_interp, scale_factor: 2, align_corners: {aligned}"
    found = output_of(layer, device, x=[[[[0, 12], [120, 132]]]])
    assert_close(found[0, 0], np.add.outer(np.multiply(wanted, 10), wanted))


@pytest.mark.parametrize("settings", ["", ", scale_factor: 0.1"])
def test_it_needs_a_size(settings):
    with pytest.raises(oarlock.ConfigError, match="a pixel of the 4x5 output of 'x'"):
        output_of(f"type: nearest_interp{settings}", x=images(2, 3, 4, 5))


def test_a_factor_that_leaves_a_rest_is_still_the_step():
    x = np.arange(49).reshape(1, 1, 7, 7)
    assert_close(output_of("type: bilinear_interp, scale_factor: 0.5", x=x)[0, 0, 0], [4, 6, 8])
    assert_close(output_of("type: nearest_interp, scale_factor: 0.5", x=x)[0, 0, 0], [0, 2, 4])


@pytest.mark.parametrize(
    ("layer", "width", "cells"),
    [  # PyTorch 2.13 gave these for a row that counts from 0
        ("type: bilinear_interp, scale_factor: 1.3", 3, [0, 1, 2]),
        ("type: nearest_interp, scale_factor: 1.3", 3, [0, 1, 2]),
        ("type: nearest_interp, scale_factor: 2.3", 3, [0, 0, 1, 1, 2, 2]),
        ("type: nearest_interp, height: 1, width: 82", 2, [0] * 42 + [1] * 40),
    ],
)
def test_awkward_sizes_come_out_as_in_pytorch(layer, width, cells):
    row = np.arange(width).reshape(1, 1, 1, width)
    assert_close(output_of(layer, "reference", x=row)[0, 0, 0], cells)
