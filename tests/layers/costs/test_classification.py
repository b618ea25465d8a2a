import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, graph, model, network

import oarlock
from oarlock.kernels.cpu import CpuKernels
from oarlock.runtime.engine import Engine, Request
from oarlock.trainer.step import TRAINING

X = "name: x, type: data, shape: [2, 3, 4]"
WEIGHT = "name: weight, type: fc, inputs: x, size: 1, active_type: sigmoid"
IMAGE = "type: exconv, inputs: x, num_filters: 3, conv_conf: {filter_size: 2}"
OPTIONS = "class_weights: [1, 0.5, 3], label_smoothing: 0.2"
GRADIENT_CASES = {
    "cross_entropy": [
        [X, f"name: p, {scores}", "name: label, type: data", *rest]
        for scores in (
            "type: fc, size: 3, active_type: softmax",
            "type: fc, size: 3, active_type: sigmoid",
            f"{IMAGE}, active_type: softmax",
            f"{IMAGE}, active_type: sigmoid",
        )
        for rest in (
            ["type: cross_entropy, inputs: [p, label]"],
            [WEIGHT, f"type: cross_entropy, inputs: [p, label, weight], coeff: 0.3, {OPTIONS}"],
            [
                "type: cross_entropy, inputs: [p, label]",
                "type: fc, inputs: p, size: 1, name: z",
                "type: square_error, inputs: [z, p2]",
                "name: p2, type: data",
            ],
        )
    ],
    "multi_binary_label_cross_entropy": [
        [
            X,
            f"name: p, {scores}",
            WEIGHT,
            "name: t, type: data",
            f"type: multi_binary_label_cross_entropy, inputs: [p, t, weight], {OPTIONS}",
        ]
        for scores in (f"{IMAGE}, active_type: sigmoid", "type: fc, size: 3, active_type: softmax")
    ],
    "huber": [
        [
            X,
            "name: s, type: fc, size: 1",
            WEIGHT,
            "name: t, type: data",
            "type: huber, inputs: [s, t, weight], class_weights: [1, 2]",
        ]
    ],
}
GRADIENT_CASES["cross_entropy"] += [
    [*before, "name: label, type: data", f"type: cross_entropy, inputs: [p, label], {options}"]
    for before, options in (
        (after_fc("name: p, type: fc, size: 3, active_type: softmax"), "ignore_label: 1"),
        ([X, f"name: p, {IMAGE}, active_type: softmax"], f"ignore_label: 0, {OPTIONS}"),
        ([X, f"name: p, {IMAGE}, active_type: sigmoid"], "ignore_label: 2, reduction: sum"),
    )
]
GRADIENT_CASES["multi_binary_label_cross_entropy"].append(
    [
        X,
        f"name: p, {IMAGE}, active_type: sigmoid",
        "name: t, type: data",
        "type: multi_binary_label_cross_entropy, inputs: [p, t], soft_labels: true, "
        "ignore_label: -1, reduction: labelled_mean",
    ]
)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["cross_entropy", "multi-class-cross-entropy"])
def test_cross_entropy_is_exact_where_the_softmax_underflows(kind, device):
    net = network(
        "name: x, type: data, size: 3",
        "name: p, type: fc, size: 3, active_type: softmax",
        "name: label, type: data",
        f"name: cost, type: {kind}, inputs: [p, label]",
        device=device,
    )
    net.parameters["_p.w0"].set_value(np.eye(3))
    outputs = net.forward({"x": [[1000, 0, -1000]], "label": [2]}, ["p", "cost"], train=True)
    assert_close(outputs["p"], [[1, 0, 0]])
    assert_close(outputs["cost"], [[2000]])
    assert net.backward() == pytest.approx(2000)
    assert_close(net.parameters["_p.wbias"].grad, [1, 0, -1])


def log_softmax(x):
    return x - np.log(np.exp(x).sum(1, keepdims=True))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.parametrize("shape", [[3], [3, 2, 4]])
def test_class_weights_and_smoothing_for_rows_and_pixels(shape, from_logits, device):
    net = network(
        f"name: x, type: data, shape: {shape}",
        f"name: p, type: activation, active_type: {'softmax' if from_logits else 'exponential'}",
        "name: label, type: data",
        f"name: cost, type: cross_entropy, inputs: [p, label], {OPTIONS}",
        device=device,
    )
    rng = np.random.default_rng(0)
    x, label = log_softmax(rng.standard_normal((5, *shape))), rng.integers(3, size=(5, *shape[1:]))
    shares = 0.8 * np.eye(3)[label] + 0.2 / 3
    wanted = -(shares * [1, 0.5, 3] * np.moveaxis(x, 1, -1)).sum(-1).reshape(5, -1).mean(1)
    assert_close(net.forward({"x": x, "label": label})["cost"].ravel(), wanted)


@pytest.mark.parametrize("activation", ["sigmoid", "abs"])
def test_yes_or_no_labels_with_weights_and_smoothing(activation):
    net = network(
        "name: x, type: data, size: 3",
        f"name: p, type: activation, active_type: {activation}",
        "name: label, type: data",
        f"name: cost, type: multi_binary_label_cross_entropy, inputs: [p, label], {OPTIONS}",
    )
    p, yes = np.array([[0.2, 0.7, 0.9]]), np.array([0.9, 0.1, 0.9])
    feed = {"x": np.log(p / (1 - p)) if activation == "sigmoid" else p, "label": [[1, 0.4, 0.6]]}
    wanted = -(yes * [1, 0.5, 3] * np.log(p) + (1 - yes) * np.log(1 - p)).sum()
    assert_close(net.forward(feed)["cost"], [[wanted]])


def test_yes_or_no_labels_are_exact_where_the_sigmoid_saturates():
    net = network(
        "name: x, type: data, size: 2",
        "name: p, type: activation, active_type: sigmoid",
        "name: label, type: data, size: 2, ids: true",
        "name: cost, type: multi_binary_label_cross_entropy, inputs: [p, label]",
    )
    assert_close(net.forward({"x": [[200, -300]] * 2, "label": [0, 1]})["cost"], [[0], [500]])


SEGMENTER = (X, f"name: p, {IMAGE}, active_type: softmax")


@pytest.mark.parametrize(
    "mask", ["", ", size: 3, ids: true", ", shape: [2, 3]", ", shape: [1, 2, 3], size: 3"]
)
def test_a_mask_is_declared_or_inferred(mask):
    net = network(
        *SEGMENTER,
        f"name: m, type: data{mask}",
        "type: cross_entropy, inputs: [p, m]",
        "name: best, type: maxid, axis: 1, inputs: p",
    )
    feed = {"x": np.random.default_rng(0).random((4, 2, 3, 4)), "m": np.ones((4, 2, 3), np.uint8)}
    y = net.forward(feed, ["p", "cross_entropy1", "best"])
    assert_close(y["p"].sum(1), 1)
    assert_close(y["cross_entropy1"].ravel(), -np.log(y["p"][:, 1]).mean((1, 2)))
    assert (y["best"] == y["p"].argmax(1)).all()
    feed["m"][2, 1, 0] = 255
    with pytest.raises(oarlock.DataError, match=r"row 2, pixel \(1, 0\), has the label 255"):
        net.forward(feed)
    with pytest.raises(oarlock.DataError, match="For one label for each image, end the model"):
        net.forward(feed | {"m": [0, 1, 2, 0]})


@pytest.mark.parametrize(
    ("label", "cost", "message"),
    [
        (
            "shape: [3, 4]",
            "cross_entropy",
            "is a mask, 3x4 ids < 3, so 'p' must be 3x3x4, not 3x2x3",
        ),
        ("size: 4", "cross_entropy", "'p' must be 4x2x3, not 3x2x3"),
        ("size: 3", "cross_entropy, class_weights: [1, 2]", "has 2 numbers, but 'p' predicts 3"),
        ("size: 3", "cross_entropy, label_smoothing: 1", "from 0 to below 1"),
        ("size: 2", "huber", "For a regression, use smooth_l1"),
    ],
)
def test_mistakes(label, cost, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        network(*SEGMENTER, f"name: m, type: data, {label}", f"type: {cost}, inputs: [p, m]")


def test_a_missing_softmax_is_found_behind_layers_without_weights():
    layers = X, IMAGE, "name: p, type: bilinear_interp, scale_factor: 2", "name: m, type: data"
    with pytest.raises(oarlock.ConfigError, match=r"layer 'p':.*Set `active_type: softmax`"):
        oarlock.Trainer(model(*layers, "type: cross_entropy, inputs: [p, m]"))


def wide_classifier(settings=""):
    return (
        "name: x, type: data, size: 3",
        "name: scores, type: fc, size: 2000",
        "name: out, type: activation, active_type: softmax",
        "name: label, type: data, size: 2000, ids: true",
        f"name: cost, type: cross_entropy, inputs: [out, label], {settings}",
    )


WIDE_FEED = {"x": np.random.default_rng(0).normal(size=(50, 3)), "label": np.arange(50)}


@pytest.mark.parametrize("settings", ["", "label_smoothing: 0.1"])
def test_training_holds_one_array_of_scores_and_still_knows_the_best_classes(settings):
    engine = Engine(graph(*wide_classifier(settings)), CpuKernels(1), 0)
    scores = engine.forward(WIDE_FEED, Request(("scores",))).result("scores")
    plan = engine.forward(WIDE_FEED, TRAINING)
    plan.backward(mean=True)
    assert sum(len(block) >= scores.nbytes for block in engine._buffers._blocks) == 1
    cost, call = plan.cost_call("cost")
    assert cost.best_ids(call).tolist() == scores.argmax(1).tolist()


def test_a_second_backward_pass_gives_the_same_gradients():
    net = network(*wide_classifier())
    net.forward(WIDE_FEED, train=True)
    first_cost = net.backward()
    first = net.parameters["_scores.w0"].grad.copy()
    assert net.backward() == first_cost
    np.testing.assert_array_equal(net.parameters["_scores.w0"].grad, first)


@pytest.mark.parametrize("name", ["scores", "out"])
def test_a_fetched_value_outlasts_the_backward_pass(name):
    engine = Engine(graph(*wide_classifier()), CpuKernels(1), 0)
    plan = engine.forward(WIDE_FEED, Request((name,), objective=True, train=True))
    before = plan.result(name)
    plan.backward(mean=True)
    np.testing.assert_array_equal(plan.result(name), before)
