import numpy as np
import pytest
from helpers import DEVICES, after_fc, network

GRADIENT_CASES = {
    "dropout": [
        after_fc(f"type: dropout, drop_rate: 0.4, scale_at_test: {v}") for v in ("true", "false")
    ]
}
ONES = {"x": np.ones((200, 500))}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("legacy", "trained", "tested"), [("false", 4 / 3, 1), ("true", 1, 0.75)])
@pytest.mark.parametrize("kind", ["dropout", "addto"])
def test_scaling(kind, legacy, trained, tested, device):
    layer = f"name: y, type: {kind}, drop_rate: 0.25, scale_at_test: {legacy}"
    net = network("name: x, type: data, size: 500", layer, device=device)
    y = net.forward(ONES, train=True)["y"]
    assert np.unique(y) == pytest.approx([0, trained])
    assert (y == 0).mean() == pytest.approx(0.25, abs=0.005)
    assert (net.forward(ONES)["y"] == tested).all()


def test_masks_are_independent_between_passes_layers_rows_and_columns():
    net = network(
        "name: x, type: data, size: 500",
        "name: a, type: dropout, drop_rate: 0.5",
        "name: b, type: dropout, drop_rate: 0.5, inputs: x",
    )
    first, second = net.forward(ONES, train=True), net.forward(ONES, train=True)
    a = first["a"]
    for other in (first["b"], second["a"], np.roll(a, 1, 0), np.roll(a, 1, 1)):
        assert (a == other).mean() == pytest.approx(0.5, abs=0.006)


def test_a_data_layer_can_drop_its_values():
    y = network("name: x, type: data, size: 500, drop_rate: 0.1").forward(ONES, train=True)["x"]
    assert (y == 0).mean() == pytest.approx(0.1, abs=0.005)
