from pathlib import Path

import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, network

import oarlock

GRADIENT_CASES = {
    "attention": [
        after_fc(f"type: attention, {options}", size=6)
        for options in ("size: 5", "num_heads: 3, causal: true, bias: false")
    ],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("causal", [False, True])
def test_an_encoder_layer_gives_pytorch_s_outputs_and_gradients(causal, device):
    """The numbers are recorded by tools/record_transformer.py."""
    recorded = np.load(Path(__file__).with_name("transformer.npz"))
    net = network(
        "name: x, type: data, size: 12",
        f"name: attend, type: attention, num_heads: 3, causal: {causal}",
        "type: addto, inputs: [x, attend]",
        "name: norm1, type: layer_norm",
        "name: wide, type: fc, size: 7, active_type: relu",
        "name: narrow, type: fc, size: 12",
        "type: addto, inputs: [norm1, narrow]",
        "name: norm2, type: layer_norm",
        "type: square_error, inputs: [norm2, x]",
        device=device,
    )
    for name, parameter in net.parameters.items():
        parameter.set_value(recorded[name])
    y = net.forward({"x": oarlock.Ragged(recorded["x"], recorded["lengths"])}, "norm2", train=True)
    assert_close(y["norm2"].values, recorded[f"{causal}/y"])
    net.backward()
    for name, parameter in net.parameters.items():
        wanted = recorded[f"{causal}/{name}"]
        np.testing.assert_allclose(parameter.grad, wanted, atol=1e-5 * abs(wanted).max())
