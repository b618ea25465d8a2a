import numpy as np
import pytest
from helpers import DEVICES, assert_close, graph, network

GRADIENT_CASES = {
    "pool": [
        [
            "type: data, shape: [3, 6, 7]",
            "type: exconv, num_filters: 2, conv_conf: {filter_size: 1}",
            f"type: pool, pool_conf: {{pool_type: {kind}, {window}}}",
        ]
        for kind in ("max", "avg")
        for window in (
            "size_x: 2",
            "size_x: 3, stride: 2, padding: 1, ceil_mode: true",
            "size_x: 2, size_y: 3, stride: 3, stride_y: 1, padding_y: 1",
            "global_pooling: true",
        )
    ]
}
IMAGE = -np.arange(1.0, 13).reshape(1, 1, 3, 4)  # negative, so that padding must not win
LOWEST = np.finfo(np.float32).min


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("conf", "expected"),
    [
        ("size_x: 2", [[-1, -3]]),
        ("size_x: 2, ceil_mode: true", [[-1, -3], [-9, -11]]),
        ("size_x: 2, padding: 1", [[-1, -2, -4], [-5, -6, -8]]),
        ("pool_type: avg, size_x: 2, ceil_mode: true", [[-3.5, -5.5], [-9.5, -11.5]]),
        ("pool_type: avg, size_x: 2, padding: 1", [[-0.25, -1.25, -1], [-3.5, -8.5, -5]]),
        ("pool_type: average, global_pooling: true", [[-6.5]]),
        ("pool_type: max, global_pooling: true", [[-1]]),
        ("size_x: 1, stride: 2, ceil_mode: true", [[-1, -3], [-9, -11]]),
        (
            "size_x: 1, stride: 2, ceil_mode: true, keep_empty_windows: true",
            [[-1, -3, LOWEST], [-9, -11, LOWEST]],
        ),
        (
            "pool_type: avg, size_x: 1, stride: 2, ceil_mode: true, keep_empty_windows: true",
            [[-1, -3, 0], [-9, -11, 0]],
        ),
    ],
)
def test_values(conf, expected, device):
    layers = "name: x, type: data, shape: [1, 3, 4]", f"name: y, type: pool, pool_conf: {{{conf}}}"
    assert_close(network(*layers, device=device).forward({"x": IMAGE})["y"][0, 0], expected)


def test_pooling_and_convolution_round_alike():
    model = graph(
        "name: x, type: data, shape: [1, 10, 10]",
        "type: pool, pool_conf: {size_x: 3, stride: 2}",
        "type: exconv, inputs: x, num_filters: 1, conv_conf: {filter_size: 3, stride: 2}",
    )
    assert [node.spec.shape for node in model.nodes()[1:]] == [(1, 4, 4)] * 2
