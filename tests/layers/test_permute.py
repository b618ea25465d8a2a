import itertools

import numpy as np
import pytest
from helpers import after_conv, after_fc, assert_close, images, output_of

import oarlock

GRADIENT_CASES = {
    "permute": [
        after_conv("type: permute, order: [2, 3, 1]"),
        after_fc("type: reshape, shape: [2, 3]", "type: permute, order: [2, 1]", size=6),
        after_conv("type: reshape, shape: [2, 3, 5, 7]", "type: permute, order: [3, 1, 4, 2]"),
    ]
}


@pytest.mark.parametrize("shape", [(3,), (3, 4), (3, 4, 5), (1, 4, 5), (3, 4, 5, 6)])
def test_every_order_is_numpy_s(shape):
    x = images(2, *shape)
    for order in itertools.permutations(range(1, x.ndim)):
        found = output_of(f"type: permute, order: {list(order)}", x=x)
        assert_close(found, x.transpose(0, *order))


@pytest.mark.parametrize("order", [[], [0, 2, 1], [1, 1], [2, 3]])
def test_an_order_names_each_axis_once(order):
    with pytest.raises(oarlock.ConfigError, match="List each of the axes 1 to 2 once"):
        output_of(f"type: permute, order: {order}", x=np.ones((1, 2, 3)))
