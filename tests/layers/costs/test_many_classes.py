from pathlib import Path

import numpy as np
import pytest
from helpers import (
    after_fc,
    assert_close,
    graph,
    images,
    network,
    predicted,
    randomise,
    run,
    write_table,
)

import oarlock

LABEL = "name: label, type: data"
WEIGHT = "name: weight, type: fc, size: 1, inputs: fed"
WEIGHTED = "inputs: [x, fed, label, weight], has_row_weights: true"
GRADIENT_CASES = {
    "hsigmoid": [
        after_fc(LABEL, WEIGHT, f"type: hsigmoid, num_classes: 5, {WEIGHTED}"),
        after_fc(LABEL, "type: hsigmoid, num_classes: 300, inputs: [x, label], bias: false"),
    ],
    "nce": [
        after_fc(LABEL, WEIGHT, f"type: nce, num_classes: 5, {WEIGHTED}"),
        after_fc(LABEL, "type: nce, num_classes: 99, num_neg_samples: 2, inputs: [x, label]"),
        after_fc(
            f"{LABEL}, ids: false, size: 3",
            "type: nce, inputs: [x, label], neg_sampling_dist: [0.7, 0, 0.3], bias: false, "
            "active_type: exponential",
        ),
    ],
}
FEATURES = "name: a, type: data, size: 3", "name: b, type: data, size: 2"


def costs_and_scores(cost, label, label_layer=LABEL):
    net = network(*FEATURES, label_layer, f"name: cost, inputs: [a, b, label], {cost}")
    wa, wb, bias = randomise(net).values()
    a, b = images(len(label), 3), images(len(label), 2, seed=1)
    found = net.forward({"a": a, "b": b, "label": label}, "cost")["cost"]
    return found.ravel(), a @ wa.T + b @ wb.T + bias


@pytest.mark.parametrize("classes", [2, 5, 8, 300])
def test_an_hsigmoid_follows_the_binary_digits_of_its_label(classes):
    found, scores = costs_and_scores(f"type: hsigmoid, num_classes: {classes}", np.arange(classes))
    longest = len(f"{2 * classes - 1:b}")
    for label, z in enumerate(scores):
        code = f"{label + classes:b}"
        turns = [(z[int(code[:n], 2) - 1], int(code[n])) for n in range(1, len(code))]
        wanted = sum(np.log(1 + np.exp(score)) - bit * score for score, bit in turns)
        assert_close(found[label], wanted + (longest - len(code)) * np.log(2))


@pytest.mark.parametrize("label", [[0, 1, 2], [[1, 0, 1], [0, 0, 0], [0, 1, 1]]])
def test_an_nce_that_can_draw_only_one_class(label):
    is_flags = np.ndim(label) == 2
    cost = "type: nce, num_classes: 3, num_neg_samples: 4, neg_sampling_dist: [0, 0, 1]"
    found, z = costs_and_scores(cost, label, f"{LABEL}, size: 3, ids: {not is_flags}")
    o, q = 1 / (1 + np.exp(-z)), np.array([0, 0, 4])
    truth = label if is_flags else np.eye(3)[label]
    assert_close(found, -(truth * np.log(o / (o + q))).sum(1) - 4 * np.log(4 / (o[:, 2] + 4)))


@pytest.mark.parametrize("chances", [[], [0.1, 0.6, 0.3]])
def test_an_nce_draws_by_its_distribution(chances):
    draws = 20_000
    cost = f"type: nce, num_classes: 3, num_neg_samples: {draws}, neg_sampling_dist: {chances}"
    found, z = costs_and_scores(cost, [1, 2])
    o, q = 1 / (1 + np.exp(-z)), draws * np.array(chances or [1 / 3] * 3)
    expected = np.log1p(q / o)[[0, 1], [1, 2]] + (q * np.log1p(o / q)).sum(1)
    np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("hsigmoid, inputs: [a, b]", "it has 1 classes"),
        ("hsigmoid, inputs: [a, label], num_classes: 3", "Set num_classes to 4 or more"),
        ("hsigmoid, inputs: [a, hidden]", "must be a class id"),
        ("nce, inputs: [a, label, hidden]", "has_row_weights: true"),
        ("nce, inputs: [a, label], has_row_weights: true", "needs three inputs"),
        ("nce, inputs: [a, label], num_neg_samples: 0", "num_neg_samples is 0"),
        ("nce, inputs: [a, label], neg_sampling_dist: [1]", "1 numbers, for 4 classes"),
        ("nce, inputs: [a, label], neg_sampling_dist: [1, 1, -1, 0]", "none below 0"),
        ("nce, inputs: [a, label], active_type: tanh", "never be negative"),
    ],
)
def test_mistakes(layer, message):
    around = "name: hidden, type: fc, size: 3", f"{LABEL}, size: 4, ids: true"
    with pytest.raises(oarlock.ConfigError, match=message):
        graph(FEATURES[0], *around, "name: b, type: data, size: 1", f"type: {layer}")


@pytest.mark.parametrize(
    "cost",
    [
        "type: hsigmoid, inputs: [hidden, b, label]",
        "type: nce, inputs: [hidden, b, label], num_neg_samples: 3",
        "type: multi_class_cross_entropy_with_selfnorm, inputs: [scores, label]",
    ],
)
def test_it_learns_a_table_and_then_predicts_and_exports_its_classes(cost):
    names = ["ash", "beech", "cedar", "elm", "fir"]
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=200)
    points = np.c_[np.cos(1.25 * labels), np.sin(1.25 * labels)] + rng.normal(0, 0.05, (200, 2))
    rows = [[*point, names[label]] for point, label in zip(points, labels, strict=True)]
    write_table("trees.csv", [["u", "v", "tree"], *rows])
    scores = "- {name: scores, type: fc, inputs: [hidden, b], active_type: exponential}"
    Path("net.yaml").write_text(f"""
model:
  layers:
    - {{name: a, type: data}}
    - {{name: b, type: data}}
    - {{name: hidden, type: fc, size: 16, inputs: [a, b], active_type: tanh}}
    {scores if "scores" in cost else ""}
    - {{name: label, type: data}}
    - {{{cost}}}
data:
  train: trees.csv
  validation: 0.2
  columns:
    - {{layer: a, type: number, column: u}}
    - {{layer: b, type: number, column: v}}
    - {{layer: label, type: category, column: tree}}
optimizer: {{learning_method: adam, learning_rate: 0.05}}
training: {{batch_size: 20, num_passes: 10, calibrate: true}}
""")
    trained = run("train", "net.yaml", "--save-dir=run")
    assert trained.status == 0, trained.err
    found = predicted("run", "trees.csv")
    assert [next(iter(row.values())) for row in found] == [row[2] for row in rows]
    for command in (["test", "run", "trees.csv"], ["export", "run", "-o", "trees.onnx"]):
        result = run(*command)
        assert result.status == 0, result.err
