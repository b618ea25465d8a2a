from pathlib import Path

import numpy as np
import pytest
from helpers import (
    DEVICES,
    after_conv,
    after_fc,
    assert_close,
    graph,
    images,
    network,
    randomise,
    run,
)

import oarlock
from oarlock.graph.lowering import lower
from oarlock.layers.images.folded_conv import FoldedConv

GRADIENT_CASES = {
    "batch_norm": [
        after_conv("type: batch_norm, active_type: relu"),
        after_conv("type: batch_norm, use_global_stats: true"),
        after_conv(
            "name: n, type: batch_norm",
            "name: sum, type: addto, inputs: [n, x], active_type: silu",
            "name: mean, type: pool, pool_conf: {pool_type: avg, global_pooling: true}",
            "type: elementwise_mul, inputs: [sum, mean]",
        ),
        after_fc("type: batch_norm, bias: false"),
    ],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [[3], [3, 4, 5]])
def test_batch_norm_in_training_and_then_in_testing(shape, device):
    net = network(
        f"name: x, type: data, shape: {shape}", "name: y, type: batch_norm", device=device
    )
    x = 3 * images(6, *shape) + 2
    by_channel = np.moveaxis(x, 1, -1)
    pixels = by_channel.reshape(-1, 3)

    def normalized(mean, variance):
        return np.moveaxis((by_channel - mean) / np.sqrt(variance + 1e-5), -1, 1)

    assert_close(net.forward({"x": x}, train=True)["y"], normalized(pixels.mean(0), pixels.var(0)))
    moving = 0.1 * pixels.mean(0), 0.9 + 0.1 * pixels.var(0, ddof=1)
    assert_close(net.forward({"x": x})["y"], normalized(*moving))
    net.forward({"x": x * np.nan}, train=True)
    assert_close([net.parameters[name].value for name in ("_y.w1", "_y.w2")], moving)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["batch_norm", "affine_channel"])
@pytest.mark.parametrize(
    "conv", ["bias: true", "bias: false", "conv_conf: {filter_size: 2, groups: 4}"]
)
def test_folding_into_the_convolution_changes_nothing(conv, kind, device):
    layers = (
        "name: x, type: data, shape: [4, 5, 6]",
        f"name: c, type: exconv, num_filters: 4, {conv}"
        + ", conv_conf: {filter_size: 3}" * ("bias" in conv),
        f"name: y, type: {kind}, active_type: relu",
    )
    net, feed = network(*layers, device=device), {"x": images(3, 4, 5, 6)}
    for fetch, train, folds in (
        (["y"], False, True),
        (["y", "c"], False, False),
        (["y"], True, False),
    ):
        assert (
            any(isinstance(op.layer, FoldedConv) for op in lower(graph(*layers), fetch, train))
            == folds
        )
    for seed in range(2):
        randomise(net, seed)
        if kind == "batch_norm":
            net.parameters["_y.w2"].set_value([0.5, 1, 2, 3])
        assert_close(net.forward(feed)["y"], net.forward(feed, ["y", "c"])["y"])


def test_static_statistics_are_used_in_training_and_never_move():
    rest = "parameters: [{name: '_y.*', is_static: true}]"
    net = network("name: x, type: data, size: 2", "name: y, type: batch_norm", rest=rest)
    assert_close(net.forward({"x": [[3, 4]]}, train=True)["y"], [[3, 4]])
    assert_close(net.parameters["_y.w1"].value, 0)


def test_batch_norm_over_a_single_value_is_refused_with_its_line(project):
    Path("net.yaml").write_text(
        project.read_text().replace(
            "    - {name: out",
            "    - {name: h, type: fc, size: 5}\n"
            "    - {name: bn, type: batch_norm}\n    - {name: out",
        )
    )
    message = (
        "net.yaml:7: layer 'bn': it needs 2 or more values of each channel, "
        "but 'h' is 5 and the batch has 1 row"
    )
    assert message in run("train", "net.yaml", "--set=training.batch_size=1").err
    trainer, feed = oarlock.Trainer("net.yaml"), {"x": images(1, 2, 6, 7), "label": [0]}
    with pytest.raises(oarlock.DataError, match=message):
        trainer.step(feed)
    assert trainer.network.forward(feed, "out")["out"].shape == (1, 3)


@pytest.mark.parametrize(
    ("settings", "other_user", "is_cancelled"),
    [("", "y", True), (", use_global_stats: true", "y", False), ("", "x", False)],
)
def test_a_bias_that_batch_norm_cancels_has_no_gradient_at_all(settings, other_user, is_cancelled):
    net = network(
        *after_conv(f"name: y, type: batch_norm{settings}"),
        f"name: z, type: addto, inputs: [y, {other_user}], active_type: square",
        "type: sum_cost",
    )
    randomise(net)
    net.forward({"fed": images(3, 2, 5, 7)}, train=True)
    net.backward()
    assert net.parameters["_x.wbias"].grad.any() != is_cancelled
