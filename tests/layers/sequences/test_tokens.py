import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, network

from oarlock import Ragged

GRADIENT_CASES = {
    "class_token": [after_fc("type: class_token")],
    "pick_steps": [
        after_fc("name: at, type: data, size: 4", "type: pick_steps, inputs: [x, at]"),
    ],
}


@pytest.mark.parametrize("device", DEVICES)
def test_a_class_token_starts_every_sequence_and_an_empty_one_too(device):
    net = network("name: x, type: data, size: 1", "name: y, type: class_token", device=device)
    net.parameters["_y.w0"].set_value([9])
    y = net.forward({"x": Ragged([[1.0], [2], [3]], [2, 0, 1])})["y"]
    assert_close(y.values[:, 0], [9, 1, 2, 9, 9, 3])
    assert y.lengths.tolist() == [3, 1, 2]


@pytest.mark.parametrize("device", DEVICES)
def test_steps_are_picked_within_each_sequence_and_past_its_end_are_zeros(device):
    layers = "name: x, type: data, size: 1", "name: at, type: data, size: 5"
    net = network(*layers, "name: y, type: pick_steps, inputs: [x, at]", device=device)
    x = np.arange(1.0, 6)[:, None]
    for lengths, wanted in (([2, 3], [2, 0, 1, 5]), ([4, 1], [2, 3, 1, 0])):  # one plan for both
        y = net.forward({"x": Ragged(x, lengths), "at": Ragged([1, 2, 0, 2], [3, 1])})["y"]
        assert_close(y.values[:, 0], wanted)
        assert y.lengths.tolist() == [3, 1]
