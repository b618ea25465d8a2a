import numpy as np
import pytest
from helpers import after_conv, assert_close, images, output_of

import oarlock

GRADIENT_CASES = {
    "spp": [
        after_conv(f"type: spp, spp_conf: {{pyramid_height: {n}, pool_type: {kind}}}")
        for kind, n in (("max", 2), ("avg", 3))
    ],
    "blockexpand": [
        after_conv(
            "type: blockexpand, block_expand_conf: {block_x: 3, block_y: 2, "
            "stride_x: 2, padding_x: 1}",
            "type: average",
        )
    ],
}
FORWARD_CASES = {
    "similarity_focus": [
        after_conv(f"type: similarity_focus, axis: {axis}, indexes: [0, 2]") for axis in (1, 2, 3)
    ]
}


def test_patches_are_a_sequence():
    x = images(2, 3, 4, 6)
    found = output_of("type: blockexpand, block_expand_conf: {block_x: 3, block_y: 2}", x=x)
    assert found.lengths.tolist() == [4, 4]
    assert_close(
        found.values, x.reshape(2, 3, 2, 2, 2, 3).transpose(0, 2, 4, 1, 3, 5).reshape(8, -1)
    )


@pytest.mark.parametrize("side", [4, 7, 13])
def test_a_pyramid_has_one_size_whatever_the_image(side):
    x = images(2, 3, side, 8)
    found = output_of("type: spp, spp_conf: {pyramid_height: 3}", x=x)
    assert found.shape == (2, 3 * 21) and found.min() > -100
    assert_close(found[:, :3], x.max((2, 3)))
    assert_close(found[:, 15:].reshape(2, 3, 16).max(2), x.max((2, 3)))


@pytest.mark.parametrize("value", [1, -np.inf])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_tied_cells_go_to_the_lowest_position(axis, value):
    x = np.full((2, 3, 4, 6), value)
    found = np.moveaxis(
        output_of(f"type: similarity_focus, axis: {axis}, indexes: [1]", x=x), axis, 1
    )
    assert (found == np.eye(*found.shape[2:])).all()


def test_a_pyramid_with_an_empty_maximum_is_refused():
    with pytest.raises(oarlock.ConfigError, match="3x5x8 output of 'x' it can be 1 to 2"):
        output_of("type: spp, spp_conf: {pyramid_height: 3}", x=images(2, 3, 5, 8))
