import pytest
from helpers import DEVICES, after_fc, assert_close, network, randomise, sequences

BEFORE = "name: before, type: fc, size: 3, inputs: fed"
GRADIENT_CASES = {
    "lstm_step": [
        after_fc(BEFORE, "type: lstm_step, inputs: [x, before]", size=12),
        after_fc(
            BEFORE,
            "name: h, type: lstm_step, inputs: [x, before], bias: true, active_state_type: sigmoid",
            "type: addto, inputs: [h, 'h:state']",
            size=12,
        ),
    ],
    "gru_step": [after_fc(BEFORE, "type: gru_step, inputs: [x, before]", size=9)],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backwards", ["false", "true"])
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_a_group_of_steps_equals_the_whole_layer(kind, backwards, device):
    weights = "{input_layer_name: %s, input_parameter_name: _whole.%s}"
    step = {
        "lstm": [
            f"name: more, type: fc, size: 20, inputs: {weights % ('before', 'wh')}, bias: false",
            "name: gates, type: addto, inputs: [step, more]",
            "name: c, type: memory, size: 5, of: 'h:state'",
            "name: h, type: lstm_step, inputs: [gates, c]",
        ],
        "gru": [
            f"name: h, type: gru_step, inputs: [{weights % ('step', 'wh')}, before], bias: false"
        ],
    }[kind]
    gates = 20 if kind == "lstm" else 15
    net = network(
        "name: x, type: data, size: 3",
        f"name: whole, type: {kind}, size: 5, bias: false, reversed: {backwards}",
        f"type: fc, size: {gates}, inputs: {weights % ('x', 'w0')}, bias: no",
        "name: step, type: each_step",
        "name: before, type: memory, size: 5, of: h",
        *step,
        f"name: group, type: recurrent_group, reversed: {backwards}",
        device=device,
    )
    randomise(net)
    for lengths in ([4, 0, 7, 1], [1, 9, 2, 2], [2, 2, 3, 2]):  # one plan serves all three
        found = net.forward({"x": sequences(lengths, 3)})
        assert_close(found["group"].values, found["whole"].values)
