import pytest
from helpers import after_fc, assert_close, images, output_of

import oarlock


def beside(size, layer):
    return after_fc(f"name: b, type: fc, size: {size}, inputs: fed", f"{layer}, inputs: [x, b]")


GRADIENT_CASES = {
    "cos_vm": [beside(12, "type: cos_vm, cos_scale: 3")],
    "conv_shift": [beside(3, "type: conv_shift"), beside(7, "type: conv_shift")],
    "convex_comb": [beside(12, "type: convex_comb")],
}


def test_a_vector_has_a_cosine_with_each_slot():
    found = output_of(
        "type: cos_vm, cos_scale: 2, inputs: [a, b]", a=[[3, 4]], b=[[1, 0, -6, -8, 0, 0]]
    )
    assert_close(found, [[1.2, -2, 0]])


def test_a_shift_wraps_around_and_its_kernel_is_not_flipped():
    found = output_of("type: conv_shift, inputs: [a, b]", a=[[1, 2, 3, 4]], b=[[100, 10, 1]])
    assert_close(found, [[412, 123, 234, 341]])


def test_the_weights_of_slots_are_not_normalised():
    found = output_of("type: convex_comb, inputs: [a, b]", a=[[10, 1]], b=[[1, 2, 3, 4, 5, 6]])
    assert_close(found, [[14, 25, 36]])


@pytest.mark.parametrize(
    ("kind", "message"),
    [("cos_vm", "a multiple of the 3"), ("convex_comb", "a multiple"), ("conv_shift", "odd size")],
)
def test_sizes_that_do_not_go_together(kind, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        output_of(f"type: {kind}, inputs: [a, b]", a=images(2, 3), b=images(2, 4))
