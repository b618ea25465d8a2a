import itertools

import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, network, randomise, sequences, split

import oarlock

GRADIENT_CASES = {
    "crf": [
        after_fc("name: t, type: data", "type: crf, inputs: [x, t]"),
        after_fc(
            "name: t, type: data",
            "type: average, inputs: x",
            "name: weight, type: fc, size: 1",
            "type: crf, inputs: [x, t, weight], coeff: 2",
        ),
    ]
}
FORWARD_CASES = {
    "crf_decoding": [
        after_fc("type: crf_decoding"),
        after_fc("name: t, type: data", "type: crf_decoding, inputs: [x, t]"),
    ]
}


def tagger(device):
    return network(
        "name: x, type: data, size: 3",
        "name: t, type: data",
        "name: cost, type: crf, inputs: [x, t]",
        "name: best, type: crf_decoding, "
        "inputs: [{input_layer_name: x, input_parameter_name: _cost.w0}]",
        device=device,
    )


@pytest.mark.parametrize("device", DEVICES)
def test_against_every_path(device):
    net, x = tagger(device), sequences([4, 1, 0], 3)
    w, tags = randomise(net)["_cost.w0"], oarlock.Ragged([2, 0, 0, 1, 1], x.lengths)
    got = net.forward({"x": x, "t": tags})
    assert got["cost"][2] == 0
    for k, rows in enumerate(split(x)[:2]):
        scores = {
            path: w[0, path[0]]
            + w[1, path[-1]]
            + rows[range(len(rows)), path].sum()
            + sum(w[2 + a, b] for a, b in itertools.pairwise(path))
            for path in itertools.product(range(3), repeat=len(rows))
        }
        assert_close(
            got["cost"][k], np.logaddexp.reduce([*scores.values()]) - scores[tuple(split(tags)[k])]
        )
        assert tuple(split(got["best"])[k]) == max(scores, key=scores.get)


@pytest.mark.parametrize("device", DEVICES)
def test_a_long_sequence_with_large_scores_stays_right(device):
    # With no transition scores the steps are independent, so the answer is a sum of softmaxes.
    net, x = tagger(device), 200 * sequences([5000], 3).values
    tags = np.random.default_rng(1).integers(3, size=5000)
    net.forward({"x": oarlock.Ragged(x, [5000]), "t": oarlock.Ragged(tags, [5000])}, train=True)
    log_p = x - np.logaddexp.reduce(x, 1, keepdims=True)
    assert net.backward() == pytest.approx(-log_p[range(5000), tags].sum(), rel=1e-6)
    excess = np.exp(log_p[:-1]).T @ np.exp(log_p[1:]) - np.eye(3)[tags[:-1]].T @ np.eye(3)[tags[1:]]
    np.testing.assert_allclose(net.parameters["_cost.w0"].grad[2:], excess, atol=0.05)
