import numpy as np
import pytest
from helpers import DEVICES, after_conv, assert_close, images, output_of

import oarlock

OTHERS = [
    "type: exconv, num_filters: 6, conv_conf: {filter_size: 1}",
    "type: exconv, num_filters: 1, conv_conf: {filter_size: 1}",
    "type: fc, size: 6",
    "type: fc, size: 1",
]
OPERATIONS = {
    "elementwise_add": np.add,
    "elementwise_sub": np.subtract,
    "elementwise_mul": np.multiply,
}
GRADIENT_CASES = {
    kind: [
        after_conv(f"name: b, {other}", f"type: {kind}, inputs: {order}")
        for other in OTHERS
        for order in ("[x, b]", "[b, x]")
    ]
    for kind in OPERATIONS
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", OPERATIONS)
@pytest.mark.parametrize(
    ("shape", "meaning"),
    [
        ([3], [3, 1, 1]),
        ([3, 1, 1], [3, 1, 1]),
        ([1, 4, 5], [1, 4, 5]),
        ([1], [1, 1, 1]),
        ([60], [3, 4, 5]),
    ],
)
def test_either_input_is_repeated(shape, meaning, kind, device):
    a, b = images(2, 3, 4, 5), images(2, *shape, seed=1)
    for order, pair in (
        ("[a, b]", (a, b.reshape(2, *meaning))),
        ("[b, a]", (b.reshape(2, *meaning), a)),
    ):
        assert_close(
            output_of(f"type: {kind}, inputs: {order}", device, a=a, b=b), OPERATIONS[kind](*pair)
        )


@pytest.mark.parametrize("shape", [[5], [3, 5, 4], [4, 1, 1], [3, 4, 1]])
def test_shapes_that_do_not_fit(shape):
    with pytest.raises(
        oarlock.ConfigError, match=f"'a' is 3x4x5, but 'b' is {'x'.join(map(str, shape))}"
    ):
        output_of(
            "type: elementwise_add, inputs: [a, b]", a=images(2, 3, 4, 5), b=images(2, *shape)
        )
