"""Each metric against a count made in the plainest way, at several batch sizes."""

import itertools

import numpy as np
import pytest
from helpers import model

from oarlock.data.dataset import Dataset
from oarlock.kernels.devices import open_device
from oarlock.model.opening import open_any
from oarlock.proto import TrainerConfig
from oarlock.trainer.metrics.scores import evaluate

RNG = np.random.default_rng(0)


def scores(layers, top_k=(), **columns):
    results = []
    for size in (1, 7, 100):
        config = TrainerConfig(model=model(*layers), training={"batch_size": size, "top_k": top_k})
        resolved = open_any(config).resolved
        results.append(evaluate(resolved, resolved.start(open_device(), None), Dataset(columns)))
    assert results[0] == pytest.approx(results[1], rel=1e-5) == results[2]
    return results[0]


def after(activation, shape, cost):
    return [
        f"name: x, type: data, shape: {shape}",
        f"name: p, type: activation, active_type: {activation}",
        "name: y, type: data",
        f"name: cost, type: {cost}, inputs: [p, y]",
    ]


def by_class(predicted, wanted):
    """Precision, recall, F1 and IoU, from two arrays of booleans."""
    both = (predicted & wanted).sum()
    precision, recall = both / max(predicted.sum(), 1), both / max(wanted.sum(), 1)
    f1 = both and 2 * precision * recall / (precision + recall)
    return precision, recall, f1, both / (predicted | wanted).sum()


def auc(score, truth):
    return np.mean(
        [(a > b) + (a == b) / 2 for a, b in itertools.product(score[truth], score[~truth])]
    )


def picked(found, *names):
    return [found[name] for name in names]


def test_many_classes():
    x, y = RNG.standard_normal((60, 8)), RNG.integers(6, size=60)
    x[:, 7] -= 100  # neither a label nor a prediction, so it does not count
    found = scores(after("softmax", 8, "cross_entropy"), [2, 3], x=x, y=y)
    wanted = np.mean([by_class(x.argmax(1) == c, y == c) for c in range(7)], 0)
    assert picked(found, "precision", "recall", "f1") == pytest.approx(wanted[:3])
    for k in (2, 3):
        hits = [label in np.argsort(-row)[:k] for row, label in zip(x, y, strict=True)]
        assert found[f"top_{k}_accuracy"] == pytest.approx(np.mean(hits))
    p = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    assert found["auc"] == pytest.approx(np.mean([auc(p[:, c], y == c) for c in range(6)]))
    assert "top_5_accuracy" in scores(after("softmax", 8, "cross_entropy"), x=x, y=y)


@pytest.mark.parametrize(
    "layers",
    [
        after("softmax", 2, "cross_entropy"),
        after("linear", 1, "huber"),
        after("sigmoid", 1, "multi_binary_label_cross_entropy"),
    ],
)
def test_two_classes_judge_class_one_and_rank_sure_or_tied_predictions_rightly(layers):
    score, y = 50.0 * RNG.integers(-3, 4, size=60) + 1, RNG.integers(2, size=60)
    found = scores(
        layers, x=np.stack([0 * score, score], 1) if "softmax" in layers[1] else score, y=y
    )
    assert picked(found, "precision", "recall", "f1") == pytest.approx(
        by_class(score > 0, y == 1)[:3]
    )
    assert picked(found, "auc", "accuracy") == pytest.approx(
        [auc(score, y == 1), np.mean((score > 0) == y)]
    )


def test_masks():
    x, y = RNG.standard_normal((9, 3, 4, 5)), RNG.integers(3, size=(9, 4, 5))
    found = scores(after("softmax", [3, 4, 5], "cross_entropy"), x=x, y=y)
    assert found["accuracy"] == pytest.approx(np.mean(x.argmax(1) == y))
    assert found["iou"] == pytest.approx(
        np.mean([by_class(x.argmax(1) == c, y == c)[3] for c in range(3)])
    )
    flags = (y == 1)[:, None].astype(np.uint8)
    found = scores(
        after("sigmoid", [1, 4, 5], "multi_binary_label_cross_entropy"), x=x[:, :1], y=flags
    )
    assert found["iou"] == pytest.approx(by_class(x[:, 0] > 0, y == 1)[3])


def test_numbers_far_from_zero():
    y = (1e5 + RNG.standard_normal((60, 2))).astype(np.float32)
    x = y + RNG.standard_normal((60, 2), np.float32) / 2
    errors, spread = (x - y).astype(float), y.astype(float).var(0).mean()
    wanted = np.sqrt(np.mean(errors**2)), np.mean(abs(errors)), 1 - np.mean(errors**2) / spread
    assert picked(
        scores(after("linear", 2, "smooth_l1"), x=x, y=y), "rmse", "mae", "r2"
    ) == pytest.approx(wanted)


def test_what_the_labels_do_not_define_is_left_out():
    x = RNG.standard_normal((9, 2))
    assert "r2" not in scores(after("linear", 2, "square_error"), x=x, y=np.ones((9, 2)))
    assert "auc" not in scores(after("softmax", 2, "cross_entropy"), x=x, y=np.ones(9, int))


def test_several_costs_are_told_apart():
    layers = [
        *after("linear", 2, "square_error"),
        "name: other, type: smooth_l1, inputs: [x, y], coeff: 2",
    ]
    found = scores(layers, x=np.full((3, 2), 3.0), y=np.ones((3, 2)))
    assert picked(found, "cost", "cost/cost", "cost/other", "rmse", "rmse/other") == [
        14,
        8,
        6,
        2,
        2,
    ]
