from pathlib import Path

import numpy as np
import pytest
from helpers import (
    DEVICES,
    after_fc,
    assert_close,
    graph,
    network,
    randomise,
    run,
    sequences,
    split,
)

import oarlock
from oarlock import nn

STEP = "name: step, type: each_step, inputs: x"
BEFORE = "name: before, type: memory, of: h, size: 5"
H = "name: h, type: fc, size: 5, inputs: [step, before], active_type: tanh"
GROUP = "name: group, type: recurrent_group, inputs: h"
ATTENDING = after_fc(
    "name: first, type: max, inputs: x",
    "name: boot, type: fc, size: 130, active_type: tanh",
    STEP,
    "name: before, type: memory, of: h, inputs: boot",
    "name: seen, type: attention_pool, inputs: [before, x], size: 6, num_heads: 2",
    "name: h, type: fc, size: 130, inputs: [step, before, seen, first], active_type: tanh",
    "name: small, type: fc, size: 3, drop_rate: 0.2",
    "name: group, type: recurrent_group, inputs: [small, seen], reversed: true",
    "type: concat, inputs: [group, 'group:seen']",
)
GRADIENT_CASES = {
    "each_step": [
        after_fc(STEP, "name: h, type: fc, size: 2", GROUP),
        after_fc(  # one group within another
            "name: sentence, type: each_step, trans_type: seq, within: outer",
            "name: earlier, type: memory, of: last, size: 5, within: outer",
            "name: step, type: each_step, inputs: sentence",
            "name: before, type: memory, of: h, inputs: earlier",
            H,
            GROUP,
            "name: last, type: seqlastins",
            "name: outer, type: recurrent_group, inputs: group",
        ),
    ],
    "memory": [
        after_fc(
            "name: boot, type: parameter, size: 5",
            STEP,
            "name: before, type: memory, of: h, inputs: boot",
            "name: older, type: memory, of: before, size: 5",
            "name: last_step, type: memory, of: step, size: 4",
            "name: h, type: fc, size: 5, inputs: [older, last_step, step], active_type: tanh",
            GROUP,
        ),
        after_fc(  # a memory of whole sequences
            STEP,
            "name: notes, type: memory, of: changed, inputs: x, sequence: true",
            "name: spread, type: expand, inputs: [step, notes]",
            "name: changed, type: fc, size: 4, inputs: [notes, spread], active_type: tanh",
            "name: h, type: average",
            GROUP,
        ),
    ],
    "recurrent_group": [after_fc(STEP, BEFORE, H, GROUP), ATTENDING],
}
DATA = "name: x, type: data, size: 3"


@pytest.mark.parametrize("device", DEVICES)
def test_a_group_is_the_loop_that_it_describes(device):
    net = network(DATA, STEP, BEFORE, H, GROUP, device=device)
    w = randomise(net)
    x = sequences([3, 0, 6], 3)
    for steps, found in zip(split(x), split(net.forward({"x": x})["group"]), strict=True):
        h = np.zeros(5)
        for step, row in zip(steps, found, strict=True):
            h = np.tanh(step @ w["_h.w0"] + h @ w["_h.w1"] + w["_h.wbias"])
            assert_close(row, h)


def test_a_plan_that_is_replayed_on_longer_sequences_gives_their_own_gradients():
    layers = *ATTENDING, "name: y, type: fc, size: 3", "type: square_error, inputs: [y, fed]"
    used = network(*layers)
    for lengths in ([7, 7, 7], [1, 1, 19], [20, 0, 2], [6, 8, 7]):
        fresh = network(*layers, device="reference")
        for net in (used, fresh):
            net._training_count = 0  # so that both drop the same values
            net.forward({"fed": sequences(lengths, 3)}, train=True)
            net.backward()
        for name, each in fresh.parameters.items():
            np.testing.assert_allclose(used.parameters[name].grad, each.grad, 1e-3, 1e-4)
    assert len(used._engine._capacity_plans) == 1 and not used._engine._plans


def test_each_step_drops_other_values():
    net = network(DATA, STEP, "name: h, type: dropout, drop_rate: 0.5", GROUP)
    ones = oarlock.Ragged(np.ones((40, 3)), [40])
    assert len(np.unique(net.forward({"x": ones}, train=True)["group"].values, axis=0)) == 8


def test_a_step_can_feed_on_the_ids_that_it_chose():
    net = network(
        DATA,
        STEP,
        "name: before, type: memory, of: h, size: 4, ids: true, initial_id: 2",
        "name: table, type: embedding, size: 4",
        "type: fc, size: 4, inputs: [table, step], name: scores",
        "name: h, type: maxid",
        GROUP,
    )
    net.parameters["_table.w0"].set_value(np.roll(np.eye(4), 1, 1))
    net.parameters["_scores.w0"].set_value(np.eye(4))
    found = net.forward({"x": oarlock.Ragged(np.zeros((6, 3)), [4, 2])})["group"]
    assert found.values.tolist() == [3, 0, 1, 2, 3, 0]


def test_a_custom_layer_keeps_what_it_needs_of_each_step():
    @oarlock.register_layer("remembering_square")
    class Square:
        def forward(self, x):
            self.x = x.copy()
            return x * x

        def backward(self, dy, x):
            return 2 * self.x * dy

    net = network(
        *after_fc(STEP, "name: h, type: remembering_square", GROUP, "type: sum_cost", size=1)
    )
    w = randomise(net)
    fed = sequences([3, 2], 3)
    net.forward({"fed": fed}, train=True)
    net.backward()
    assert_close(
        net.parameters["_x.wbias"].grad, 2 * (fed.values @ w["_x.w0"] + w["_x.wbias"]).sum()
    )


def test_a_group_in_a_repeated_block_has_memories_of_its_own():
    layers = "".join(f"      - {{{each}}}\n" for each in (STEP, BEFORE, H, GROUP))
    rest = f"blocks:\n  - name: rnn\n    inputs: [x]\n    layers:\n{layers}"
    net = network(DATA, "name: deep, type: rnn, repeat: 2", rest=rest)
    assert [each.of for each in net.get_config().layers if each.of] == ["deep.0.h", "deep.1.h"]
    assert net.forward({"x": sequences([2, 3], 3)})["deep"].values.shape == (5, 5)


def test_the_builder_and_the_code_of_a_graph_make_the_same_group():
    before = nn.memory(size=5, name="before")
    h = nn.fc(nn.each_step(nn.data("x", size=3)), before, size=5, active_type="tanh", name="h")
    built = nn.build(nn.recurrent_group(before.remembers(h), name="group"))
    oarlock.save(built, "group.safetensors")
    assert run("edit", "group.safetensors", "-o", "code.py").status == 0
    names = {}
    exec(Path("code.py").read_text(), names)
    feed = {"x": sequences([2, 3], 3)}
    wanted = network(DATA, STEP, BEFORE, H, GROUP).forward(feed)["group"].values
    for net in (built, names["network"]):
        assert_close(net.forward(feed)["group"].values, wanted)


def test_a_group_carries_its_memories_to_the_next_batch():
    layers = DATA, STEP, BEFORE, H, GROUP
    Path("net.yaml").write_text(
        f"model: {{layers: [{', '.join(f'{{{each}}}' for each in layers)}]}}\n"
        "training: {prev_batch_state: true}"
    )
    x = sequences([6], 3)
    carrying = oarlock.load("net.yaml")
    halves = [carrying.forward({"x": half[None]})["group"].values for half in np.split(x.values, 2)]
    assert_close(np.vstack(halves), network(*layers).forward({"x": x})["group"].values)


@pytest.mark.parametrize(
    ("layers", "problem"),
    [
        ([STEP, BEFORE, H], "'step': no recurrent_group depends on it"),
        (["name: h, type: fc, size: 2", GROUP], "it has no steps to run over"),
        ([STEP, BEFORE.replace("of: h", "of: hh"), H, GROUP], "not a layer. Did you mean 'h'"),
        ([STEP, BEFORE.replace("5", "4"), H, GROUP], "it is 4, but 'h' is 5"),
        ([STEP, BEFORE, H, GROUP, "type: fc, size: 1, inputs: h"], "read `group:h`"),
        ([STEP, "name: before, type: memory, of: h, inputs: step", H, GROUP], "before the first"),
    ],
)
def test_a_faulty_group_is_refused(layers, problem):
    with pytest.raises(oarlock.ConfigError, match=problem):
        graph(DATA, *layers)


def test_what_a_step_cannot_give_is_refused():
    feed = {"x": sequences([2, 3], 3)}
    net = network(DATA, STEP, "name: h, type: batch_norm", GROUP)
    with pytest.raises(oarlock.Error, match="ask for `group:h`"):
        net.forward(feed, "h")
    with pytest.raises(oarlock.ConfigError, match="Use a layer_norm in a group"):
        net.forward(feed, train=True)
