import itertools
import math

import numpy as np
import pytest
from helpers import after_fc, assert_close, network, split

import oarlock
from oarlock import Ragged

GRADIENT_CASES = {
    "ctc": [
        after_fc(
            f"name: p, type: fc, size: 3, active_type: {activation}", "name: t, type: data", *rest
        )
        for activation in ("softmax", "sigmoid")
        for rest in (
            ["type: ctc, inputs: [p, t]"],
            ["name: weight, type: data", "type: ctc, inputs: [p, t, weight], norm_by_times: true"],
        )
    ]
}
FORWARD_CASES = {"ctc_decoding": [after_fc("type: ctc_decoding", size=size) for size in (3, 7)]}


@pytest.fixture
def net():
    return network(
        "name: p, type: data, size: 3",
        "name: t, type: data",
        "name: cost, type: ctc, inputs: [p, t]",
        "name: best, type: ctc_decoding, inputs: p",
    )


def collapsed(path):
    return [label for label, _ in itertools.groupby(path) if label != 2]


@pytest.mark.parametrize("labels", [[], [1], [0, 0], [0, 1, 0], [1, 1, 0]])
def test_against_every_alignment(net, labels):
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 4)
    paths = [path for path in itertools.product(range(3), repeat=4) if collapsed(path) == labels]
    got = net.forward({"p": Ragged(p, [4]), "t": Ragged(np.array(labels, int), [len(labels)])})
    assert_close(got["cost"], [[-math.log(sum(p[range(4), path].prod() for path in paths))]])


def test_a_long_sequence_is_not_capped(net):
    # One label in T steps has T(T + 1) / 2 alignments, each as likely as the others.
    got = net.forward({"p": Ragged(np.full((3000, 3), 1 / 3), [3000]), "t": Ragged([0], [1])})
    assert got["cost"][0, 0] == pytest.approx(3000 * math.log(3) - math.log(3000 * 3001 / 2), 1e-6)


def test_greedy_decoding(net):
    best = net.forward({"p": Ragged(np.eye(3)[[0, 0, 2, 0, 1, 1, 1, 2, 2]], [6, 0, 2, 1])}, "best")
    assert [each.tolist() for each in split(best["best"])] == [[0, 0, 1], [], [1], []]


def test_labels_that_cannot_fit(net):
    p = Ragged(np.full((4, 3), 1 / 3), [2, 2])
    net.forward({"p": p, "t": Ragged([0, 1, 1, 0], [2, 2])})
    with pytest.raises(oarlock.DataError, match=r"layer 'cost': .* sequence 1 .* need 3 steps"):
        net.forward({"p": p, "t": Ragged([0, 1, 1, 1], [2, 2])})


def test_norm_by_times_divides_only_the_gradient():
    results = []
    for normed in ("false", "true"):
        scores = "name: x, type: data, size: 2", "name: p, type: fc, size: 3, active_type: softmax"
        net = network(
            *scores, "name: t, type: data", f"type: ctc, inputs: [p, t], norm_by_times: {normed}"
        )
        net.forward({"x": Ragged(np.eye(4, 2), [4, 0]), "t": Ragged([1], [1, 0])}, train=True)
        results.append((net.backward(), net.parameters["_p.w0"].grad))
    assert results[0][0] == results[1][0]
    assert_close(results[0][1], 4 * results[1][1])
