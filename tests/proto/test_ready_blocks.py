import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_close, network, parse, randomise, run, sequences

import oarlock
from oarlock import nn
from oarlock.layers import registry
from oarlock.model.opening import open_any
from oarlock.proto import write_message
from oarlock.proto.ready_blocks import ready_block, ready_names

X = "name: x, type: data, size: 8"
MEMORY = "name: m, type: data, size: 5"
CONFIG = """\
model:
  layers:
    - {name: x, type: data, size: 8}
    - name: body
      type: transformer_encoder
      num_heads: 4
      repeat: 2
"""


def shapes(config, *overrides):
    parameters = open_any(config, overrides).resolved.graph.parameters
    return {name: each.size for name, each in parameters.items()}


def assert_same_network(block, *layers):
    """Both are given the same parameters, in the order in which they come."""
    found, wanted = (network(MEMORY, X, *own, device="reference") for own in ([block], layers))
    for parameter, value in zip(found.parameters.values(), randomise(wanted).values(), strict=True):
        parameter.set_value(value)
    feed = {"x": sequences([3, 0, 5], 8), "m": sequences([2, 4, 6], 5)}
    assert_close(*(net.forward(feed, "y")["y"].values for net in (found, wanted)))


def test_by_default_norms_come_first_and_one_ends_the_stack():
    def layer(source, name):
        return (
            "type: layer_norm",
            f"name: {name}_a, type: attention, num_heads: 4",
            f"name: {name}_b, type: addto, inputs: [{source}, {name}_a]",
            "type: layer_norm",
            "type: fc, size: 32, active_type: gelu",
            f"name: {name}_c, type: fc, size: 8",
            f"name: {name}, type: addto, inputs: [{name}_b, {name}_c]",
        )

    assert_same_network(
        "name: y, type: transformer_encoder, num_heads: 4, repeat: 2",
        *layer("x", "one"),
        *layer("one", "two"),
        "name: y, type: layer_norm",
    )


def test_a_decoder_with_norms_after_and_a_second_input():
    assert_same_network(
        "name: y, type: transformer_decoder, inputs: [x, m], num_heads: 2, norm_first: false, "
        "feed_forward_size: 7, active_type: relu, epsilon: 0.1, rotary_base: 50",
        "name: a, type: attention, num_heads: 2, causal: true, rotary_base: 50",
        "type: addto, inputs: [x, a]",
        "name: b, type: layer_norm, epsilon: 0.1",
        "name: c, type: attention, inputs: [b, m], num_heads: 2",
        "type: addto, inputs: [b, c]",
        "name: d, type: layer_norm, epsilon: 0.1",
        "type: fc, size: 7, active_type: relu",
        "name: e, type: fc, size: 8",
        "type: addto, inputs: [d, e]",
        "name: y, type: layer_norm, epsilon: 0.1",
    )


@pytest.mark.parametrize("block", ["transformer_decoder", "transformer_encoder, causal: true"])
def test_a_layer_of_llama(block):
    heads = "num_heads: 4, num_key_value_heads: 2, head_size: 6, rotary_base: 500, bias: false"
    assert_same_network(
        f"name: y, type: {block}, {heads}, norm_type: rms_norm, gated: true",
        "type: rms_norm",
        f"name: a, type: attention, causal: true, {heads}",
        "name: b, type: addto, inputs: [x, a]",
        "type: rms_norm",
        "type: fc, size: 64, bias: false",
        "type: glu",
        "name: c, type: fc, size: 8, bias: false",
        "type: addto, inputs: [b, c]",
        "name: y, type: rms_norm",
    )


@pytest.mark.parametrize("name", ready_names())
def test_the_rates_of_dropout_reach_the_branches(name):
    text = CONFIG.replace("transformer_encoder", name)
    text += "      drop_rate: 0.25\n      attention_drop_rate: 0.5\n"
    layers = open_any(parse(text)).resolved.config.model.layers
    rates = {(each.type, each.drop_rate, each.attention_drop_rate) for each in layers}
    assert {each for each in rates if any(each[1:])} == {
        ("attention", 0.25, 0.5),
        ("feed_forward", 0.25, 0),
    }


def test_every_way_of_writing_one_gives_the_same_model():
    wanted = shapes(parse(CONFIG + "      feed_forward_size: 5\n"))
    assert wanted["_body.1.feed_forward.wbias"] == 5
    write_message(parse(CONFIG), "net.pbtxt")
    for key in ("feed_forward_size", "args.feed_forward_size"):
        assert shapes("net.pbtxt", f"model.layers.body.{key}=5") == wanted
    x = nn.data("x", size=8)
    y = nn.transformer_encoder(x, name="body", num_heads=4, repeat=2, feed_forward_size=5)
    assert {name: each.value.size for name, each in nn.build(y).parameters.items()} == wanted


def test_set_reaches_each_layer_of_a_saved_block_and_never_takes_the_last_for_all():
    oarlock.save(oarlock.load(parse(CONFIG)), "model.safetensors")

    def dropping(layer):
        opened = open_any("model.safetensors", [f"model.layers.{layer}.drop_rate=0.5"])
        return [each.name for each in opened.resolved.config.model.layers if each.drop_rate]

    assert dropping("body.0.attention") == ["body.0.attention"]
    assert dropping("13") == ["body"]
    with pytest.raises(oarlock.ConfigError, match=r"'body' is only the last.*layers\.13\."):
        dropping("body")


def test_two_blocks_with_no_name_are_named_in_python_as_in_a_config():
    block = "type: transformer_encoder, repeat: 2"
    x = nn.data("x", size=8)
    built = nn.build(nn.transformer_encoder(nn.transformer_encoder(x, repeat=2), repeat=2))
    assert list(built.parameters) == list(network(X, block, block).parameters)
    assert "_transformer_encoder2.1.attention.wo" in built.parameters


def test_a_second_call_in_python_shares_the_parameters():
    block = nn.transformer_decoder(num_heads=2)
    a, b = nn.data("a", size=4), nn.data("b", size=4)
    assert list(nn.build(block(a, b) + block(b, a)).parameters) == list(
        nn.build(block(a, b)).parameters
    )
    with pytest.raises(oarlock.ConfigError, match="Did you mean 'num_heads'"):
        nn.transformer_decoder(a, num_head=2)
    with pytest.raises(oarlock.ConfigError, match="3 heads do not divide the 4 values"):
        nn.transformer_decoder(a, num_heads=3)


def test_a_block_of_the_user_s_wins_but_not_within_a_ready_one():
    own = "  blocks: [{name: %s, layers: [{type: fc, size: 3}]}]\n"
    plain = CONFIG.replace("      num_heads: 4\n", "")
    assert shapes(parse(plain + own % "transformer_encoder"))["_body.0.w0"] == 24
    assert shapes(parse(CONFIG + own % "feed_forward")) == shapes(parse(CONFIG))


def test_a_custom_layer_wins(monkeypatch):
    monkeypatch.setitem(registry._CUSTOM, "transformer_encoder", registry.layer_type("attention"))
    assert "_body.0.wo" in shapes(parse(CONFIG))


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("heads: 4", "heads: 3", 6, "3 heads do not divide the 8 values"),
        ("num_heads: 4", "active_type: gelo", 6, "Did you mean 'gelu'"),
        ("num_heads: 4", "drop_rate: 2", 6, "drop_rate is 2"),
        ("num_heads: 4", "size: 16", 6, "size is 16, but the output is"),
        ("num_heads: 4", "num_filters: 4", 6, "transformer_encoder has no use for num_filters"),
        ("num_heads: 4", "norm_type: batch_norm", 6, "Write layer_norm or rms_norm"),
        ("repeat: 2", "num_layers: 2", 7, "Did you mean 'repeat'"),
        ("repeat: 2", "args: {num_heads: 2}", 6, "num_heads is in its `args` too"),
        ("repeat: 2", "inputs: [x, x]", 7, "reads 1 (input), but it is given 2"),
        ("_encoder", "_encodr", 5, "Did you mean 'transformer_encoder'"),
    ],
)
def test_a_mistake_is_at_the_user_s_line(old, new, line, message):
    Path("net.yaml").write_text(CONFIG.replace(old, new))
    with pytest.raises(oarlock.ConfigError, match=f"^net.yaml:{line}: .*{re.escape(message)}"):
        oarlock.load("net.yaml")


@pytest.mark.parametrize("name", ready_names())
def test_the_help(name):
    assert re.search(f"^{name} ", run("layers").out, re.MULTILINE)
    assert ready_block(name).example in run("layers", name).out
    assert name in dir(nn)
    page = (ROOT / "docs" / "transformers.md").read_text("utf-8")
    assert [key for key in ready_block(name).fields if f"`{key}`" not in page] == ["size"]


def test_an_encoder_and_a_decoder_are_exported():
    onnxruntime = pytest.importorskip("onnxruntime")
    net = network(
        MEMORY,
        "name: encoded, type: transformer_encoder, head_size: 4, rotary_base: 100",
        X,
        "name: y, type: transformer_decoder, inputs: [x, encoded], num_heads: 4, "
        "num_key_value_heads: 2, gated: true",
        device="reference",
    )
    randomise(net)
    oarlock.save(net, "model.safetensors")
    assert run("export", "model.safetensors", "-o", "model.onnx").status == 0
    x, m = sequences([4, 4, 4], 8), sequences([6, 0, 2], 5)
    padded_m = np.full((3, 6, 5), np.nan, np.float32)
    padded_m[np.arange(6) < m.lengths[:, None]] = m.values
    feed = {"x": x.values.reshape(3, 4, 8).astype(np.float32), "m": padded_m}
    feed |= {"x.lengths": x.lengths, "m.lengths": m.lengths}
    (found,) = onnxruntime.InferenceSession("model.onnx").run(None, feed)
    wanted = net.forward({"x": x, "m": m})["y"].values
    np.testing.assert_allclose(found.reshape(12, 8), wanted, atol=1e-4)
