import numpy as np
import pytest
from helpers import DEVICES, assert_close, network

import oarlock

TABLE = "type: embedding, size: 3, inputs: [{input_layer_name: %s, input_parameter_name: table}]"
GRADIENT_CASES = {
    "embedding": [
        ["type: data, size: 4, sequence: true", "type: embedding, size: 5, active_type: tanh"],
        [
            "name: a, type: data, size: 6",
            "name: b, type: data, size: 6",
            TABLE % "a",
            TABLE % "b",
            "type: concat, inputs: [embedding1, embedding2]",
        ],
    ],
    "embedding_bag": [
        [
            "name: ids, type: data, size: 6",
            "name: x, type: data, size: 3",
            "name: weights, type: fc, size: 1",
            "type: embedding_bag, size: 5, inputs: [ids, weights]",
        ]
    ],
}
FORWARD_CASES = {
    "eos_id": [["type: data, size: 3, sequence: true", "type: eos_id, eos_id: 1"]],
    "maxid": [
        ["type: data, size: 5", "type: maxid"],
        ["type: data, shape: [3, 5, 7]", "type: maxid"],
        ["type: data, shape: [3, 5, 7]", "type: maxid, axis: 1"],
    ],
}


def embedded(device="cpu"):
    layers = (
        "name: x, type: data, size: 6",
        "name: y, type: embedding, size: 2",
        "name: t, type: data",
    )
    return network(*layers, "type: square_error, inputs: [y, t]", device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_only_the_rows_of_the_last_batch_have_a_gradient(device):
    net = embedded(device)
    table = net.parameters["_y.w0"]
    for ids in ([0, 5, 2], [1, 2, 1]):
        net.forward({"x": ids, "t": np.zeros((3, 2))}, train=True)
        net.backward()
        assert_close(table.grad, 2 * np.bincount(ids, minlength=6)[:, None] * table.value)


def test_an_id_outside_the_table_names_its_sequence():
    with pytest.raises(oarlock.DataError, match="data layer 'x': sequence 2, step 1, has the id 6"):
        embedded().forward({"x": oarlock.Ragged([1, 2, 3, 6], [2, 0, 2])}, ["y"])


def test_maxid_takes_the_first_of_ties():
    net = network("name: x, type: data, size: 3", "name: y, type: maxid")
    assert net.forward({"x": [[0, 2, 2], [3, 1, 2]]})["y"].tolist() == [1, 0]


def test_a_data_layer_holds_ids_whichever_of_its_users_comes_first():
    net = network(
        "name: words, type: data, size: 9",
        "name: topic, type: data, size: 2",
        "name: spread, type: expand, inputs: [topic, words]",
        "name: vectors, type: embedding, size: 3, inputs: words",
    )
    outputs = net.forward({"words": oarlock.Ragged([8, 1], [2]), "topic": [[1, 2]]})
    assert outputs["spread"].values.tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize("device", DEVICES)
def test_a_bag_is_the_weighted_sum_of_its_vectors(device):
    inputs = "name: ids, type: data, size: 3", "name: weights, type: data"
    net = network(
        *inputs, "name: y, type: embedding_bag, size: 2, inputs: [ids, weights]", device=device
    )
    net.parameters["_y.w0"].set_value([[1, 2], [10, 20], [100, 200]])
    ids = oarlock.Ragged([2, 0, 1], [2, 0, 1])
    y = net.forward({"ids": ids, "weights": oarlock.Ragged([[0.5], [3], [-1]], ids.lengths)})["y"]
    assert y.tolist() == [[53, 106], [0, 0], [-10, -20]]


def test_the_end_token_is_marked():
    net = network("name: x, type: data, size: 4", "name: y, type: eos_id, eos_id: 2")
    assert net.forward({"x": [2, 0, 3, 2]})["y"].tolist() == [1, 0, 0, 1]
    with pytest.raises(oarlock.ConfigError, match="eos_id is 4, but 'x' is an id < 4"):
        network("name: x, type: data, size: 4", "type: eos_id, eos_id: 4")
