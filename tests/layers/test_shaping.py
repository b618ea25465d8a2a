import numpy as np
import pytest
from helpers import after_conv, after_fc, assert_close, images, output_of

import oarlock

GRADIENT_CASES = {
    "flatten": [after_conv("type: flatten"), after_conv("type: flatten, active_type: tanh")],
    "reshape": [
        after_conv("type: reshape, shape: [5, 2, -1]"),
        after_fc("type: reshape, shape: [2, 1, 2]"),
    ],
    "slice": [
        after_fc("type: slice, start: 1"),
        *(after_conv(f"type: slice, axis: {n}, start: 1, stop: -2") for n in (1, 2, 3)),
    ],
    "pad": [after_conv("type: pad, pad_conf: {pad_c: [1, 0], pad_h: 2, pad_w: [0, 3]}")],
}
X = images(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("layer", "wanted"),
    [
        ("type: flatten", X.reshape(2, -1)),
        ("type: reshape, shape: [5, -1, 2]", X.reshape(2, 5, 6, 2)),
        ("type: reshape, shape: [6, 10]", X.reshape(2, 6, 10)),
        ("type: slice, stop: 2", X[:, :2]),
        ("type: slice, axis: 2, start: -3, stop: -1", X[:, :, 1:3]),
        ("type: slice, axis: -1, start: 4", X[..., 4:]),
        (
            "type: pad, pad_conf: {pad_h: 1, pad_w: [0, 2]}",
            np.pad(X, [(0, 0), (0, 0), (1, 1), (0, 2)]),
        ),
    ],
)
def test_values(layer, wanted):
    found = output_of(layer, x=X)
    assert found.shape == wanted.shape
    assert_close(found, wanted)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("type: reshape, shape: [7, -1]", "'x' is 3x4x5, and its 60 values do not fill"),
        ("type: reshape, shape: [-1, -1]", "one may be -1"),
        ("type: slice, start: 2, stop: 9", "axis 1 has 3 positions, and 2 to 9 is no stretch"),
        ("type: slice, axis: 0", "The batch is axis 0, so give 1 to 3"),
        ("type: pad, pad_conf: {pad_h: [1, 2, 3]}", "or one number for both"),
    ],
)
def test_mistakes(layer, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        output_of(layer, x=X)
