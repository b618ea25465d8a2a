import numpy as np
import pytest
from helpers import after_fc, assert_close, graph, network, randomise

import oarlock

GRADIENT_CASES = {
    "feed_forward": [
        after_fc(f"type: feed_forward, {options}")
        for options in (
            "feed_forward_size: 7",
            "gated: true, bias: false, size: 3",
            "active_type: tanh, drop_rate: 0.3",
        )
    ]
}
X = np.random.default_rng(0).standard_normal((5, 3))


def test_it_is_four_times_as_wide_within():
    net = network("name: x, type: data, size: 3", "name: f, type: feed_forward, active_type: relu")
    w = randomise(net)
    hidden = np.maximum(X @ w["_f.w0"] + w["_f.wbias"], 0)
    assert hidden.shape == (5, 12)
    assert_close(net.forward({"x": X})["f"], hidden @ w["_f.wo"] + w["_f.wobias"])


def test_gated_it_is_swiglu():
    net = network(
        "name: x, type: data, size: 3",
        "name: f, type: feed_forward, gated: true, feed_forward_size: 7, bias: false",
    )
    w = randomise(net)
    gate, up = np.split(X @ w["_f.w0"], [7], axis=1)
    assert_close(net.forward({"x": X})["f"], (gate / (1 + np.exp(-gate)) * up) @ w["_f.wo"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("active_type: gelo", "Did you mean 'gelu'"),
        ("active_type: tanh, gated: true", "cannot be its gate"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        graph("name: x, type: data, size: 3", f"type: feed_forward, {options}")
