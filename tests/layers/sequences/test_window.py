import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, network, randomise, sequences, split

import oarlock

GRADIENT_CASES = {
    "context": [
        after_fc(f"type: context, context_length: 3, {options}")
        for options in ("", "trainable_padding: true", "trainable_padding: true, context_start: 1")
    ],
    "sequence_conv": [
        after_fc("type: sequence_conv, size: 5, context_length: 2, active_type: relu")
    ],
    "row_conv": [after_fc("type: row_conv, context_length: 3")],
}


@pytest.mark.parametrize("device", DEVICES)
def test_learned_padding_fills_what_is_outside_the_sequence(device):
    layer = "name: y, type: context, context_start: -2, context_length: 4, trainable_padding: true"
    net = network("name: x, type: data, size: 1", layer, device=device)
    net.parameters["_y.w0"].set_value([-2, -1, 9])
    y = net.forward({"x": oarlock.Ragged([1, 2, 3, 4], [3, 1])})["y"]
    assert y.values.tolist() == [[-2, -1, 1, 2], [-1, 1, 2, 3], [1, 2, 3, 9], [-2, -1, 4, 9]]


def test_convolution_over_time():
    net = network(
        "name: x, type: data, size: 2", "name: y, type: sequence_conv, size: 4, context_length: 3"
    )
    w, x = randomise(net), sequences([4, 1], 2)
    for rows, got in zip(split(x), split(net.forward({"x": x})["y"]), strict=True):
        padded = np.pad(rows, ((1, 1), (0, 0)))
        assert_close(
            got, [padded[t : t + 3].ravel() @ w["_y.w0"] + w["_y.wbias"] for t in range(len(rows))]
        )
