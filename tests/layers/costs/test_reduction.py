from pathlib import Path

import numpy as np
import pytest
from helpers import DEVICES, assert_close, images, network, run, scored

import oarlock

SCORES = "name: p, type: activation, active_type: softmax"


def classifier(shape, options, *more, device="cpu"):
    cost = f"name: cost, type: cross_entropy, inputs: [p, label], {options}"
    layers = f"name: x, type: data, shape: {shape}", SCORES, "name: label, type: data", cost
    return network(*layers, *more, device=device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [[3], [3, 2, 4]])
@pytest.mark.parametrize("ignored", [255, -1, 1])
def test_each_reduction_of_a_cross_entropy(device, shape, ignored):
    x = images(5, *shape)
    ids = np.random.default_rng(1).integers(3, size=(5, *shape[1:]))
    logs = x - np.log(np.exp(x).sum(1, keepdims=True))
    total = -(np.take_along_axis(logs, ids[:, None], 1)[:, 0] * (ids != 1)).sum()
    feed = {"x": x, "label": np.where(ids == 1, ignored, ids)}
    for kind, count in {"sum": 5, "mean": ids.size, "labelled_mean": (ids != 1).sum()}.items():
        net = classifier(shape, f"ignore_label: {ignored}, reduction: {kind}", device=device)
        assert_close(net.forward(feed, "cost")["cost"].mean(), total / count)
    nothing = feed | {"label": np.full_like(ids, ignored)}
    assert not net.forward(nothing, "cost")["cost"].any()


def test_no_other_label_is_let_through():
    feed = {"x": images(2, 3), "label": [0, 254]}
    with pytest.raises(oarlock.DataError, match="only 255 is ignored, and row 1 has the label 254"):
        classifier([3], "ignore_label: 255").forward(feed, "cost")
    shared = classifier([3], "ignore_label: 254", "type: embedding, size: 2, inputs: label")
    with pytest.raises(oarlock.DataError, match="row 1 has the label 254"):
        shared.forward(feed, "cost")


def test_an_unknown_reduction():
    with pytest.raises(oarlock.ConfigError, match=r"reduction is 'summ'.*'sum'"):
        classifier([3], "reduction: summ")


def test_ignored_rows_change_no_score():
    oarlock.save(classifier([7], "ignore_label: -1"), "model.safetensors")
    x, label = images(30, 7), np.arange(30) % 8 - 1
    np.savez("all.npz", x=x, label=label)
    np.savez("kept.npz", x=x[label >= 0], label=label[label >= 0])
    found, wanted = (scored("model.safetensors", name) for name in ("all.npz", "kept.npz"))
    for key in ("accuracy", "top_5_accuracy", "f1", "auc", "baseline_accuracy"):
        assert found[key] == pytest.approx(wanted[key]), key


def test_ignored_flags_are_not_scored():
    net = network(
        "name: x, type: data, size: 2",
        "name: p, type: activation, active_type: sigmoid",
        "name: t, type: data",
        "type: multi_binary_label_cross_entropy, inputs: [p, t], ignore_label: 255",
    )
    oarlock.save(net, "model.safetensors")
    np.savez("data.npz", x=[[1.0, -1], [1, 1], [-1, -1]], t=[[1, 255], [0, 1], [255, 0]])
    found = scored("model.safetensors", "data.npz")
    assert (found["accuracy"], found["recall"], found["baseline_accuracy"]) == (0.75, 1, 0.5)


@pytest.mark.parametrize("shape", [[3], [3, 4, 4]])
def test_training_and_its_report_take_an_ignored_label(shape):
    head = (
        "fc, size: 3" if len(shape) == 1 else "exconv, num_filters: 3, conv_conf: {filter_size: 1}"
    )
    Path("net.yaml").write_text(f"""
        model:
          layers:
            - {{name: x, type: data, shape: {shape}}}
            - {{name: p, type: {head}, active_type: softmax}}
            - {{name: label, type: data}}
            - {{type: cross_entropy, inputs: [p, label], ignore_label: 255}}
        data: {{train: data.npz, validation: 0.2}}
        optimizer: {{learning_rate: 0.1}}
        training: {{num_passes: 10, batch_size: 16}}
        """)
    rng = np.random.default_rng(0)
    ids = rng.integers(3, size=(100, *shape[1:]))
    label = np.where(rng.random(ids.shape) < 0.3, 255, ids).astype(np.uint8)
    np.savez("data.npz", x=np.moveaxis(np.eye(3)[ids], -1, 1), label=label)
    for command in (["train", "net.yaml", "--save-dir=run"], ["report", "run"]):
        result = run(*command)
        assert result.status == 0, result.err
    assert scored("run", "data.npz")["accuracy"] == 1
