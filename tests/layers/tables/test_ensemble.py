import numpy as np
import pytest
from helpers import DEVICES, assert_close, network, randomise

from oarlock.errors import DataError

X = "name: fed, type: data, size: 3", "name: x, type: fc, size: 5"
MEMBERS = *X, "type: ensemble, members: 3", "type: fc, size: 4, active_type: tanh"
CLASSES = (
    *MEMBERS,
    "name: each, type: fc, size: 3, active_type: softmax",
    "name: out, type: member_mean",
    "name: label, type: data",
    "name: weight, type: fc, inputs: fed, size: 1, active_type: sigmoid",
    "name: cost, type: cross_entropy, inputs: [out, label, weight]",
)
GRADIENT_CASES = {
    "ensemble": [[*MEMBERS, "type: member_mean"]],
    "member_scale": [[*MEMBERS, "type: member_scale, members: 3", "type: member_mean"]],
    "member_mean": [
        [*MEMBERS, "type: member_mean"],
        list(CLASSES),
        [
            *MEMBERS,
            "name: out, type: member_mean",
            "name: target, type: fc, inputs: fed, size: 4",
            "type: square_error, inputs: [out, target]",
        ],
    ],
}


@pytest.mark.parametrize("device", DEVICES)
def test_each_member_gets_the_row_times_its_own_scales(device):
    layers = "name: members, type: ensemble, members: 2", "name: out, type: member_mean"
    net = network("name: x, type: data, size: 2", *layers, device=device)
    net.parameters["_members.w0"].set_value([[1, -1], [3, 5]])
    found = net.forward({"x": [[1, 2], [10, 20]]}, ["members", "out"])
    assert_close(found["members"].values, [[1, -2], [3, 10], [10, -20], [30, 100]])
    assert_close(found["out"], [[2, 4], [20, 40]])


@pytest.mark.parametrize("device", DEVICES)
def test_training_scores_each_member_and_testing_scores_their_mean(device):
    net = network(*CLASSES, device=device)
    randomise(net)
    feed = {"fed": np.random.default_rng(0).normal(0, 2, (4, 3)), "label": [0, 2, 1, 2]}
    found = net.forward(feed, ["each", "weight", "cost"])
    own = found["each"].values.reshape(4, 3, 3)[np.arange(4), :, feed["label"]]
    assert_close(found["cost"], -found["weight"] * np.log(own.mean(1, keepdims=True)))
    trained = net.forward(feed, ["cost"], train=True)["cost"]
    assert_close(trained, -found["weight"] * np.log(own).mean(1, keepdims=True))
    assert (trained > found["cost"] + 1e-4).all()


def test_scales_for_another_number_of_members_are_refused():
    net = network(*MEMBERS, "type: member_scale, members: 2", "type: member_mean")
    with pytest.raises(DataError, match="Set `members: 3`"):
        net.forward({"fed": np.zeros((2, 3))})
