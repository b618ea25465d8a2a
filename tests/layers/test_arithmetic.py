"""The values of these layers are held to PaddlePaddle's in test_conformance.py."""

import numpy as np
import pytest
from helpers import after_conv, assert_close, images, output_of

import oarlock

OTHERS = (
    "name: w, type: fc, inputs: x, size: 1",
    "name: positive, type: activation, inputs: x, active_type: sigmoid",
)
GRADIENT_CASES = {
    kind: [after_conv(*OTHERS, f"type: {kind}, {settings}")]
    for kind, settings in {
        "slope_intercept": "slope: -2, intercept: 1",
        "scaling": "inputs: [w, x]",
        "power": "inputs: [w, positive]",
        "interpolation": "inputs: [w, x, positive]",
        "cos": "inputs: [x, positive], cos_scale: 3",
        "l2_normalize": "inputs: x",
        "sum_to_one_norm": "inputs: positive",
    }.items()
}
GRADIENT_CASES["l2_normalize"].append(after_conv("type: l2_normalize, axis: 1, length_epsilon: 2"))
GRADIENT_CASES["elementwise_max"] = [
    [
        "name: x, type: data, size: 5",
        "name: a, type: fc, size: 4",
        "name: b, type: fc, size: 4, inputs: x",
        "type: elementwise_max, inputs: [a, b]",
    ]
]


def test_a_slope_or_a_scale_that_is_not_given_is_one_and_a_zero_row_has_no_angle():
    assert_close(output_of("type: slope_intercept, intercept: 2", x=[[1, 2]]), [[3, 4]])
    assert_close(
        output_of("type: cos, inputs: [a, b]", a=[[2, 0], [0, 0]], b=[[3, 4], [3, 4]]), [[0.6], [0]]
    )


def test_the_weight_comes_first():
    with pytest.raises(oarlock.ConfigError, match="but 'x' is 3"):
        output_of("type: scaling, inputs: [x, w]", x=images(2, 3), w=images(2, 1))


def test_each_pixel_gets_a_length_of_its_own():
    x = np.array([[[[3.0, 0]], [[-4, 1]]]])
    found = output_of("type: l2_normalize, axis: 1, length_epsilon: 24", x=x)
    assert_close(found, x / [7, 5])


def test_rows_get_the_length_one_and_zeros_stay():
    assert_close(output_of("type: l2_normalize", x=[[3, -4], [0, 0]]), [[0.6, -0.8], [0, 0]])
