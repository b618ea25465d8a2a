from pathlib import Path

import numpy as np
import pytest
from helpers import DEVICES, after_fc, assert_close, graph, network, randomise, sequences, split

import oarlock

TWO_INPUTS = (
    "name: fed, type: data, size: 3",
    "name: x, type: fc, size: 6",
    "name: longer, type: seqconcat, inputs: [x, x]",
    "name: memory, type: fc, size: 5",
)
GRADIENT_CASES = {
    "attention": [
        *(
            after_fc(f"type: attention, {options}", size=6)
            for options in (
                "num_heads: 3, causal: true, attention_drop_rate: 0.3",
                "size: 5, bias: false",
                "num_heads: 4, num_key_value_heads: 2, head_size: 4, rotary_base: 50",
            )
        ),
        [*TWO_INPUTS, "type: attention, inputs: [x, memory], num_heads: 2, causal: true"],
        [*TWO_INPUTS, "type: attention, inputs: [memory, x], head_size: 2, causal: true"],
        [*TWO_INPUTS, "type: attention, inputs: [x, fed], num_heads: 3, num_key_value_heads: 1"],
    ],
    "attention_pool": [
        after_fc("name: q, type: max", "type: attention_pool, inputs: [q, x], num_heads: 2"),
        after_fc("name: q, type: parameter, size: 3", "type: attention_pool, inputs: [q, x]"),
    ],
}


def rotated(head, step, base):
    half = len(head) // 2
    turned = (head[:half] + 1j * head[half:]) * np.exp(1j * step / base ** (np.arange(half) / half))
    return np.concatenate([turned.real, turned.imag])


def plain_attention(q, k, v, causal, base=None):
    """One sequence, one query and one head at a time. Each is [steps, heads, size]."""
    y = np.zeros(q.shape)
    for i, head in np.ndindex(q.shape[:2]):
        shared = head // (q.shape[1] // k.shape[1])
        seen = range(i + 1 + len(k) - len(q) if causal else len(k))
        powers = []
        for j in seen:
            query, key = q[i, head], k[j, shared]
            if base:
                query, key = rotated(query, i, base), rotated(key, j, base)
            powers.append(np.exp(query @ key / np.sqrt(len(key))))
        y[i, head] = sum(powers[j] / sum(powers) * v[j, shared] for j in seen)
    return y.reshape(len(q), q.shape[1] * q.shape[2])


def by_head(rows, heads, size):
    return rows.reshape(len(rows), heads, size)


@pytest.mark.parametrize("device", DEVICES)
def test_shared_key_heads_with_rotary_positions(device):
    net = network(
        "name: x, type: data, size: 5",
        "name: a, type: attention, num_heads: 4, num_key_value_heads: 2, head_size: 6, "
        "rotary_base: 100, causal: true, bias: false, attention_drop_rate: 0.5",
        device=device,
    )
    w, x = randomise(net), sequences([4, 0, 9], 5)
    for steps, found in zip(split(x), split(net.forward({"x": x})["a"]), strict=True):
        q, k, v = np.split(by_head(steps @ w["_a.w0"], 8, 6), [4, 6], axis=1)
        assert_close(found, plain_attention(q, k, v, True, 100) @ w["_a.wo"])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("key_lengths", [[7, 3, 0, 2], [0, 0, 0, 0]])
def test_attention_to_a_second_input(key_lengths, causal, device):
    net = network(
        "name: x, type: data, size: 6",
        "name: m, type: data, size: 5",
        f"name: a, type: attention, inputs: [x, m], num_heads: 2, causal: {causal}",
        "type: sum_cost",
        device=device,
    )
    w, x, m = randomise(net), sequences([4, 0, 3, 5], 6), sequences(key_lengths, 5)
    y = net.forward({"x": x, "m": m}, "a", train=True)["a"]
    for steps, memory, found in zip(split(x), split(m), split(y), strict=True):
        q = by_head(steps @ w["_a.w0"] + w["_a.wbias"], 2, 3)
        k, v = np.split(by_head(memory @ w["_a.w1"] + w["_a.w1bias"], 4, 3), 2, axis=1)
        assert_close(found, plain_attention(q, k, v, causal) @ w["_a.wo"] + w["_a.wobias"])
    net.backward()
    assert net.parameters["_a.w1"].grad.any() == any(key_lengths)


def test_both_inputs_must_have_as_many_sequences():
    net = network(
        "name: x, type: data, size: 2",
        "name: m, type: data, size: 2",
        "type: attention, inputs: [x, m]",
    )
    with pytest.raises(oarlock.DataError, match="'x' has 2 sequences, but 'm' has 1"):
        net.forward({"x": sequences([1, 2], 2), "m": sequences([3], 2)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("num_heads: 6, num_key_value_heads: 4", "is 4, which does not divide the 6 heads"),
        ("num_key_value_heads: 2", "is 2, which does not divide the 1 heads"),
        ("attention_drop_rate: 1", "attention_drop_rate is 1"),
        ("rotary_base: -5", "rotary_base is -5"),
        ("rotary_base: .nan", "rotary_base is nan"),
        ("rotary_base: 100, num_heads: 2", "a head has 3. Give an even head_size"),
        ("rotary_base: 100, inputs: [x, x]", "Remove rotary_base, or the second input"),
        ("head_size: 4000000000", "would hold"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        graph("name: x, type: data, size: 6", f"type: attention, {options}")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("causal", [False, True])
def test_an_encoder_layer_gives_pytorch_s_outputs_and_gradients(causal, device):
    """The numbers are recorded by tools/record_transformer.py."""
    recorded = np.load(Path(__file__).with_name("transformer.npz"))
    net = network(
        "name: x, type: data, size: 12",
        f"name: attend, type: attention, num_heads: 3, causal: {causal}",
        "type: addto, inputs: [x, attend]",
        "name: norm1, type: layer_norm",
        "name: wide, type: fc, size: 7, active_type: relu",
        "name: narrow, type: fc, size: 12",
        "type: addto, inputs: [norm1, narrow]",
        "name: norm2, type: layer_norm",
        "type: square_error, inputs: [norm2, x]",
        device=device,
    )
    for name, parameter in net.parameters.items():
        parameter.set_value(recorded[name])
    y = net.forward({"x": oarlock.Ragged(recorded["x"], recorded["lengths"])}, "norm2", train=True)
    assert_close(y["norm2"].values, recorded[f"{causal}/y"])
    net.backward()
    for name, parameter in net.parameters.items():
        wanted = recorded[f"{causal}/{name}"]
        np.testing.assert_allclose(parameter.grad, wanted, atol=1e-5 * abs(wanted).max())


@pytest.mark.parametrize("device", DEVICES)
def test_attention_pool_is_a_softmax_weighted_mean_and_zeros_for_no_steps(device):
    net = network(
        "name: q, type: data, size: 3",
        "name: x, type: data, size: 5",
        "name: y, type: attention_pool, inputs: [q, x], size: 4, bias: false",
        device=device,
    )
    w = randomise(net)
    q, x = np.random.default_rng(1).standard_normal((3, 3)), sequences([4, 0, 9], 5)
    found = net.forward({"q": q, "x": x})["y"]
    for query, steps, row in zip(q @ w["_y.w0"], split(x), found, strict=True):
        keys, values = np.split(steps @ w["_y.w1"], 2, axis=1)
        powers = np.exp(keys @ query / 2)
        assert_close(row, powers @ values / (powers.sum() or 1))
