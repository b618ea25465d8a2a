import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, graph, images, network, randomise

from oarlock import DataError
from oarlock.graph import norm_rules
from oarlock.graph.lowering import lower
from oarlock.kernels.reference import ReferenceKernels
from oarlock.trainer.checkgrad import check_gradients

STEPS = "type: data, shape: [5, 4]", "type: layer_norm"
NORM_FIRST = after_fc(
    "name: first, type: rms_norm",
    "name: branch, type: fc, size: 4",
    "name: total, type: addto, inputs: [x, branch]",
    "name: second, type: rms_norm",
    "name: last, type: fc, size: 4",
    "name: y, type: addto, inputs: [total, last]",
)
NORM_AFTER = after_fc(
    "name: branch, type: fc, size: 4, drop_rate: 0.3",
    "name: total, type: addto, inputs: [branch, x]",
    "name: y, type: layer_norm",
)
GRADIENT_CASES = {
    "layer_norm": [
        after_fc("type: layer_norm"),
        [*STEPS, "type: layer_norm, bias: false, epsilon: 0.1"],
        NORM_AFTER,
    ],
    "rms_norm": [[*STEPS, "type: rms_norm, bias: true, epsilon: 0.1"], NORM_FIRST],
}


@pytest.mark.parametrize("device", DEVICES)
def test_values(device):
    net = network(
        "name: x, type: data, shape: [3, 5]",
        "name: layer, type: layer_norm, epsilon: 0.1",
        "name: rms, type: rms_norm, epsilon: 0.1, inputs: x",
        device=device,
    )
    w = randomise(net)
    x = images(2, 3, 5) + 2
    found = net.forward({"x": x}, ["layer", "rms"])
    standard = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 0.1)
    assert_close(found["layer"], standard * w["_layer.w0"] + w["_layer.wbias"])
    assert_close(found["rms"], x / np.sqrt((x * x).mean(2, keepdims=True) + 0.1) * w["_rms.w0"])
    assert "_rms.wbias" not in w


@pytest.mark.parametrize(
    ("layers", "owners"),
    [
        (NORM_FIRST, ["fed", "x", "first", "branch", "second", "last", "y"]),
        (NORM_AFTER, ["fed", "x", "branch", "y"]),
    ],
)
def test_the_sum_and_the_dropout_are_fused_into_the_norm(layers, owners):
    assert [op.owner for op in lower(graph(*layers), ["y"])] == owners


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ((2, 3, 2), "layer 'total': '[ab]' has . rows, but '[ab]' has"),
        ((2, 2, 3), "layer 'later': 'total' has 2 rows, but 'c' has 3"),
    ],
)
def test_a_fused_sum_keeps_its_name_in_errors(rows, message):
    net = network(
        *(f"name: {name}, type: data, size: 4" for name in "abc"),
        "name: total, type: addto, inputs: [a, b]",
        "name: norm, type: layer_norm",
        "name: later, type: concat, inputs: [total, c, norm]",
    )
    with pytest.raises(DataError, match=message):
        net.forward({name: images(count, 4) for name, count in zip("abc", rows, strict=True)})


def test_the_gradient_check_lists_a_fused_sum():
    model = graph(*NORM_AFTER, "name: cost, type: sum_cost")
    report = check_gradients(model, {"fed": images(2, 3)}, ReferenceKernels())
    assert list(report.layers) == ["x", "branch", "total", "y", "cost"]


@pytest.mark.parametrize("fetch", [["y"], ["y", "total"], ["y", "branch"]])
@pytest.mark.parametrize(
    "layers",
    [
        NORM_FIRST,
        NORM_AFTER,
        # The sum is read before its norm, and one of its sides has no gradient.
        after_fc(
            "name: branch, type: dropout, drop_rate: 0.3, scale_at_test: true",
            "name: total, type: addto, inputs: [fed, branch]",
            "name: early, type: fc, size: 3",
            "name: norm, type: layer_norm, inputs: total",
            "name: y, type: addto, inputs: [early, norm]",
            size=3,
        ),
        after_fc(
            "name: branch, type: fc, size: 4, drop_rate: 0.3",
            "name: total, type: addto, inputs: [branch, branch]",
            "name: y, type: layer_norm",
        ),
    ],
)
def test_fusing_changes_no_value_and_no_gradient(layers, fetch, monkeypatch):
    def results():
        net = network(*layers, "type: fc, size: 2, active_type: square", "type: sum_cost")
        randomise(net)
        feed = {"fed": images(2, 5, 3)}
        found = [net.forward(feed, fetch, train) for train in (False, True)]
        net.backward()
        values = [each[name].values for each in found for name in fetch]
        return values + [parameter.grad for parameter in net.parameters.values()]

    fused = results()
    monkeypatch.setattr(norm_rules, "fuse_residuals", lambda *arguments: None)
    for actual, wanted in zip(fused, results(), strict=True):
        assert_close(actual, wanted)
