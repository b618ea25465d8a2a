import pytest
from helpers import DEVICES, assert_close, network

GRADIENT_CASES = {
    "number_embedding": [
        [
            "name: fed, type: data, size: 3",
            "name: x, type: fc, size: 4, active_type: sigmoid",
            "type: number_embedding, bins: 5, vector_size: 3",
        ]
    ]
}


@pytest.mark.parametrize("device", DEVICES)
def test_a_vector_is_straight_within_each_bin_and_flat_past_the_ends(device):
    layer = "name: y, type: number_embedding, bins: 2, vector_size: 1"
    net = network("name: x, type: data, size: 1", layer, device=device)
    net.parameters["_y.w0"].set_value([[1]])
    net.parameters["_y.w0.bins"].set_value([[[10], [100]]])
    found = net.forward({"x": [-5, 0, 0.25, 0.5, 0.75, 1, 9]})["y"]
    assert_close(found[:, 0], [-56, -56, -50.5, -45, 5.5, 56, 56])
