import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, graph, network, randomise, sequences, split

import oarlock

GRADIENT_CASES = {
    "average": [
        after_fc(f"type: average, average_strategy: {s}, bias: true")
        for s in ("average", "sum", "squarerootn")
    ],
    "seqlastins": [
        after_fc("type: seqlastins"),
        after_fc("type: seqlastins, select_first: true"),
        after_fc("type: seqlastins, seq_pool_stride: 2, select_first: true"),
    ],
    "max": [
        after_fc("type: max, bias: true, active_type: tanh"),
        after_fc("type: max, trans_type: seq"),
        after_fc("type: fc, size: 1, active_type: sequence_softmax", "type: max"),
    ],
    "expand": [
        after_fc("name: mean, type: average", "type: expand, inputs: [mean, x], bias: true"),
        after_fc(
            "name: means, type: average, trans_type: seq",
            "type: expand, inputs: [means, x], trans_type: seq",
        ),
    ],
    "sequence_reverse": [after_fc("type: sequence_reverse")],
    "seqconcat": [
        after_fc("name: z, type: seqconcat, inputs: [x, x]", "type: seqconcat, inputs: [x, z]")
    ],
    "seqreshape": [after_fc("type: seqreshape, size: 6, bias: true")],
}
EVERY_KIND = [
    "type: lstm, size: 5, bidirectional: true, use_peepholes: true",
    "type: gru, size: 5, reversed: true",
    "type: recurrent",
    "type: sequence_conv, size: 3, context_length: 4",
    "type: context, context_length: 3, trainable_padding: true",
    "type: row_conv, context_length: 3",
    "type: attention, num_heads: 2",
    "type: add_position_encoding",
    "type: layer_norm",
    "type: fc, size: 1, active_type: sequence_softmax",
    "type: sequence_reverse",
    "type: seqconcat, inputs: [x, x]",
    "type: seqreshape, size: 2",
    "type: crf_decoding",
    "type: ctc_decoding",
    "type: max",
    "type: average",
    "type: seqlastins",
]


def by_sequence(value):
    return split(value) if isinstance(value, oarlock.Ragged) else value


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layer", EVERY_KIND)
def test_a_sequence_gives_the_same_alone_and_beside_a_long_one_or_an_empty_one(layer, device):
    net = network("name: x, type: data, size: 4", f"name: y, {layer}", device=device)
    randomise(net)
    x = sequences([500, 0, 7, 1], 4)
    together = by_sequence(net.forward({"x": x})["y"])
    for number, rows in list(enumerate(split(x)))[1:]:
        alone = net.forward({"x": oarlock.Ragged(rows, [len(rows)])})["y"]
        assert_close(by_sequence(alone)[0], together[number])
    assert not np.any(together[1])


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_of_empty_sequences_leaves_no_old_gradient(device):
    net = network(
        "name: x, type: data, size: 6",
        "type: embedding, size: 3",
        "type: lstm, size: 2",
        "type: max",
        "name: y, type: fc, size: 1",
        "name: t, type: data",
        "type: square_error, inputs: [y, t]",
        device=device,
    )
    for ids, lengths in (([1, 2, 3], [2, 1]), (np.zeros(0, int), [0, 0])):
        net.forward({"x": oarlock.Ragged(ids, lengths), "t": [1, 2]}, train=True)
        cost = net.backward()
    assert cost == pytest.approx(5)
    assert [name for name, each in net.parameters.items() if each.grad.any()] == ["_y.wbias"]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("type: concat", "sequence 1 has 2 steps in 'a', but 3 in 'b'"),
        ("type: square_error", "sequence 1 has 2 steps in 'a', but 3 in 'b'"),
        ("type: expand", "'a' has 6 rows, but it needs one for each of the 3 sequences"),
    ],
)
def test_lengths_that_disagree(layer, message):
    net = network(
        "name: a, type: data, size: 2",
        "name: b, type: data, size: 2",
        f"name: y, {layer}, inputs: [a, b]",
    )
    with pytest.raises(oarlock.DataError, match=f"layer 'y': {message}"):
        net.forward({"a": sequences([1, 2, 3], 2), "b": sequences([1, 3, 2], 2)})


def test_a_sequence_that_cannot_be_reshaped():
    net = network("name: x, type: data, size: 2", "name: y, type: seqreshape, size: 4")
    with pytest.raises(oarlock.DataError, match="layer 'y': sequence 1 has 6 values"):
        net.forward({"x": sequences([2, 3, 1], 2)})


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (
            "type: lstm, size: 2",
            "'last' has one row for each sequence, but it needs a row for each step",
        ),
        ("type: concat, inputs: [x, last]", "'x' has a row for each step, but 'last' has one row"),
        ("type: fc, size: 2, inputs: 'last:state'", "'last' has no output 'last:state'"),
        ("type: attention, inputs: x, num_heads: 3", "3 heads do not divide the 4 values"),
        ("type: lstmemory, inputs: x, size: 2", "with a state of 2 it reads 8 values"),
    ],
)
def test_layers_that_do_not_go_together(layer, message):
    with pytest.raises(oarlock.ConfigError, match=f"layer 'y': {message}"):
        graph("name: x, type: data, size: 4", "name: last, type: seqlastins", f"name: y, {layer}")


@pytest.mark.parametrize(
    ("layer", "values", "lengths"),
    [
        ("seqlastins, seq_pool_stride: 3", [2, 5, 6, 8], [3, 0, 1]),
        ("seqlastins, seq_pool_stride: 3, select_first: true", [0, 1, 4, 7], [3, 0, 1]),
        ("average, trans_type: seq", [0.5, 4, 7.5], [2, 0, 1]),
        ("max, trans_type: seq, output_max_index: true", [1, 6, 8], [2, 0, 1]),
    ],
)
def test_pooling_over_windows_and_sub_sequences(layer, values, lengths):
    x = oarlock.Ragged(np.arange(9.0)[:, None], [7, 0, 2], [2, 5, 2])
    found = network("name: x, type: data, size: 1", f"name: y, type: {layer}").forward({"x": x})
    assert found["y"].values.ravel().tolist() == values
    assert found["y"].lengths.tolist() == lengths and found["y"].sublengths is None


@pytest.mark.parametrize(
    ("sublengths", "problem"),
    [([2, 2], "sequence 0 ends within"), ([3, 0, 1], "1 or more"), ([3], "add up to 3")],
)
def test_sublengths_must_divide_the_sequences(sublengths, problem):
    with pytest.raises(oarlock.DataError, match=problem):
        oarlock.Ragged(np.zeros(4), [3, 1], sublengths)
