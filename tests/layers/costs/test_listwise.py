import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, network, run, scored

import oarlock

GRADIENT_CASES = {
    "lambda_cost": [
        after_fc("name: r, type: data", f"type: lambda_cost, inputs: [x, r], {settings}", size=1)
        for settings in ("NDCG_num: 3", "NDCG_num: 2, max_sort_size: 3")
    ]
}


def by_the_book(scores, relevances, top, most):
    """The NDCG of one list, and its gradient."""

    def dcg(order):
        return sum((2 ** relevances[k] - 1) / math.log(i + 2) for i, k in enumerate(order[:top]))

    ideal = np.argsort(-relevances)
    gradient = np.zeros(len(scores))
    for (i, a), (j, b) in itertools.combinations(enumerate(ideal), 2):
        if i < most:
            discount = math.log(j + 2) - math.log(i + 2) if j < most else math.log(i + 2)
            change = (2 ** relevances[a] - 2 ** relevances[b]) / discount
            push = change / (dcg(ideal) * (1 + math.exp(scores[a] - scores[b])))
            gradient[[a, b]] += -push, push
    return dcg(np.argsort(-scores)) / dcg(ideal), gradient


def ranked(scores, relevances, lengths, settings="", device="cpu"):
    """The output and the gradient. Each item's score is a weight of its own."""
    net = network(
        f"name: item, type: data, size: {len(scores)}",
        "name: score, type: embedding, size: 1",
        "name: r, type: data",
        f"name: cost, type: lambda_cost, inputs: [score, r], {settings}",
        device=device,
    )
    net.parameters["_score.w0"].set_value(np.reshape(scores, (-1, 1)))
    feed = {
        "item": oarlock.Ragged(np.arange(len(scores)), lengths),
        "r": oarlock.Ragged(np.reshape(relevances, (-1, 1)), lengths),
    }
    ndcg = net.forward(feed, "cost", train=True)["cost"].values
    net.backward()
    return ndcg.ravel(), net.parameters["_score.w0"].grad.ravel()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("most", [-1, 3, 5])
def test_the_ndcg_and_the_lambdas(most, device):
    rng = np.random.default_rng(0)
    scores, relevances = rng.standard_normal(12), 3 * rng.random(12)
    lengths = [6, 2, 0, 4]
    found = ranked(scores, relevances, lengths, f"NDCG_num: 3, max_sort_size: {most}", device)
    for rows in (slice(0, 6), slice(6, 8), slice(8, 12)):
        ndcg, gradient = by_the_book(scores[rows], relevances[rows], 3, most % 100)
        assert_close(found[0][rows], ndcg)
        assert_close(found[1][rows], gradient)


def test_a_list_with_no_relevance_counts_for_nothing():
    assert_close(ranked([1.0, 2.0], [0.0, 0.0], [2]), np.zeros((2, 2)))


def test_training_keeps_the_pass_with_the_highest_ndcg():
    x = np.random.default_rng(0).random((400, 3))
    lengths = np.full(80, 5)
    np.savez("train.npz", x=x, r=3 * x[:, 1:2], **{"x.lengths": lengths, "r.lengths": lengths})
    Path("net.yaml").write_text("""
model:
  layers:
    - {name: x, type: data, size: 3}
    - {name: score, type: fc, size: 1}
    - {name: r, type: data}
    - {name: cost, type: lambda_cost, inputs: [score, r]}
data: {train: train.npz, validation: 0.25}
optimizer: {learning_method: adam, learning_rate: 0.05}
training: {batch_size: 10, num_passes: 30}
""")
    assert run("train", "net.yaml", "--save-dir=run").status == 0
    assert scored("run", "train.npz")["ndcg"] > 0.99
    assert run("predict", "run", "train.npz").status == 0
    checked = run("checkgrad", "net.yaml")
    assert checked.status == 0 and "is not checked" in checked.err
