import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, model, network, randomise, sequences, split

import oarlock
from oarlock.proto import TrainerConfig

STATES = (
    "name: s, type: data, size: 2",
    "name: h0, type: fc, size: 3",
    "name: c0, type: fc, size: 3",
)
WIDTHS = {"lstm": 5, "lstmemory": 12, "gru": 5, "gated_recurrent": 9, "recurrent": 3}
COMMON = [
    "",
    "reversed: true, active_type: relu",
    "bidirectional: true, drop_rate: 0.3",
    "inputs: [x, h0]",
]
GATED = ["active_gate_type: tanh, active_type: linear", "bias: false"]
LSTM = [
    "inputs: [x, h0, c0], reversed: true, active_state_type: sigmoid",
    "name: rnn",
    "name: rnn, bidirectional: true",
]
OPTIONS = {
    "lstm": [*COMMON, *GATED, *LSTM, "use_peepholes: true, inputs: [x, h0, c0]"],
    "lstmemory": [*COMMON, GATED[0], *LSTM],
    "gru": COMMON + GATED,
    "gated_recurrent": COMMON + GATED,
    "recurrent": [*COMMON, "bias: false, active_type: sigmoid", "active_type: stanh"],
}


def case(kind, options):
    fed, x, layer = after_fc(f"type: {kind}, size: 3, {options}", size=WIDTHS[kind])
    states = STATES[: 3 if "c0" in options else 2] if "h0" in options else ()
    reads_cells = ["type: fc, size: 2, inputs: 'rnn:state'"] if "rnn" in options else []
    return [*states, fed, x, layer, *reads_cells]


GRADIENT_CASES = {kind: [case(kind, each) for each in options] for kind, options in OPTIONS.items()}


def recurrent(kind, options="", device="cpu", **training):
    layers = (
        f"name: x, type: data, size: {WIDTHS[kind]}",
        f"name: y, type: {kind}, size: 3, {options}",
    )
    net = oarlock.load(TrainerConfig(model=model(*layers), training=training), device=device)
    return net, randomise(net)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", WIDTHS)
def test_carried_state_joins_a_sequence_that_is_split_over_batches(kind, device):
    x = sequences([9, 6, 4], WIDTHS[kind])
    whole = split(recurrent(kind, device=device)[0].forward({"x": x})["y"])
    net, _ = recurrent(kind, device=device, prev_batch_state=True)
    for _ in range(2):
        # The batches differ in size, and one has an empty sequence, which keeps its state.
        for cuts in (
            [(0, 2)],
            [(2, 5), (0, 3), (0, 1)],
            [(5, 7), (3, 3), (1, 4)],
            [(7, 9), (3, 6)],
        ):
            pieces = [rows[a:b] for rows, (a, b) in zip(split(x), cuts, strict=False)]
            y = net.forward({"x": oarlock.Ragged(np.vstack(pieces), list(map(len, pieces)))})["y"]
            for got, wanted, (a, b) in zip(split(y), whole, cuts, strict=False):
                assert_close(got, wanted[a:b])
        net.reset_state()


@pytest.mark.parametrize("options", ["reversed: true", "bidirectional: true"])
def test_state_cannot_be_carried_backwards(options):
    with pytest.raises(oarlock.ConfigError, match="layer 'y': it runs reversed"):
        recurrent("lstm", options, prev_batch_state=True)


def test_bidirectional_is_two_layers_side_by_side():
    x, (both, w) = sequences([3, 0, 5], 5), recurrent("lstm", "bidirectional: true")
    halves = []
    for options, ending in (("", ""), ("reversed: true", ".reversed")):
        net, _ = recurrent("lstm", options)
        for name, parameter in net.parameters.items():
            parameter.set_value(w[name + ending])
        halves.append(net.forward({"x": x}, ["y", "y:state"]))
    for name, value in both.forward({"x": x}, ["y", "y:state"]).items():
        assert_close(value.values, np.hstack([half[name].values for half in halves]))


def test_a_gru_is_a_projection_and_a_gated_recurrent():
    x, (gru, w), (bare, _) = sequences([3, 5], 5), recurrent("gru"), recurrent("gated_recurrent")
    bare.parameters["_y.w0"].set_value(w["_y.wh"])
    bare.parameters["_y.wbias"].set_value(w["_y.wbias"])
    projected = oarlock.Ragged(x.values @ w["_y.w0"], x.lengths)
    assert_close(gru.forward({"x": x})["y"].values, bare.forward({"x": projected})["y"].values)


def test_a_regular_array_is_sequences_of_one_length():
    net, x = recurrent("lstm")[0], sequences([4, 4], 5)
    y = net.forward({"x": x.values.reshape(2, 4, 5)})["y"]
    assert y.lengths.tolist() == [4, 4]
    assert_close(y.values, net.forward({"x": x})["y"].values)


def test_what_a_recurrent_layer_is_fed_is_checked():
    net = network(
        "name: h0, type: data, size: 3",
        "name: x, type: data, size: 5",
        "name: y, type: lstm, size: 3, inputs: [x, h0]",
    )
    with pytest.raises(
        oarlock.DataError, match="layer 'y': it needs sequences, and 'x' has no len"
    ):
        net.forward({"x": np.ones((4, 5)), "h0": np.ones((2, 3))})
    with pytest.raises(oarlock.DataError, match=r"layer 'y': 'h0' has 3 rows, .* the 2 sequences"):
        net.forward({"x": sequences([1, 3], 5), "h0": np.ones((3, 3))})
