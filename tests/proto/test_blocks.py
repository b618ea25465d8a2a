import re
from pathlib import Path

import pytest
from helpers import ROOT, parse, run

import oarlock
from oarlock.model.opening import open_any
from oarlock.proto import read_message, write_message

CONFIG = """\
model:
  blocks:
    - name: dense
      args: {size, after: relu}
      layers:
        - {name: wide, type: fc, size: 2 * $size, active_type: $after}
        - {type: fc, size: $size}
    - name: twice
      args: {size}
      layers:
        - {name: inner, type: dense, args: {size: $size + $turn}}
        - {type: concat, inputs: [inner, input, x]}
  layers:
    - {name: x, type: data, size: 3}
    - {name: first, type: dense, args: {size: 4, after: tanh}}
    - {name: second, type: twice, args: {size: 5}, repeat: 2}
    - {type: fc, size: 7, inputs: [second, first.wide]}
"""


def layers(config, *overrides):
    nodes = open_any(config, overrides).resolved.graph.nodes()
    return [(node.name, node.inputs, node.spec.size, node.activation) for node in nodes]


def test_uses_expand_to_plain_layers():
    assert layers(parse(CONFIG)) == [
        ("x", [], 3, None),
        ("first.wide", ["x"], 8, "tanh"),
        ("first", ["first.wide"], 4, None),
        ("second.0.inner.wide", ["first"], 10, "relu"),
        ("second.0.inner", ["second.0.inner.wide"], 5, None),
        ("second.0", ["second.0.inner", "first", "x"], 12, None),
        ("second.1.inner.wide", ["second.0"], 12, "relu"),
        ("second.1.inner", ["second.1.inner.wide"], 6, None),
        ("second", ["second.1.inner", "second.0", "x"], 21, None),
        ("fc1", ["second", "first.wide"], 7, None),
    ]
    assert not open_any(parse(CONFIG)).resolved.config.model.blocks


def test_a_plain_layer_repeats_or_is_skipped():
    text = (
        "layers: [{name: x, type: data, size: 3}, "
        "{name: h, type: fc, size: 2, repeat: %d}, {type: maxid}]"
    )
    assert [row[:2] for row in layers(parse(text % 2))[1:]] == [
        ("h.0", ["x"]),
        ("h", ["h.0"]),
        ("maxid1", ["h"]),
    ]
    assert [row[:2] for row in layers(parse(text % 0))[1:]] == [("maxid1", ["x"])]


def test_arguments_and_repeats_can_be_set_from_the_command_line():
    found = layers(parse(CONFIG), "model.layers.first.args.size=9", "model.layers.second.repeat=1")
    assert [row[2] for row in found] == [3, 18, 9, 10, 5, 17, 7]


@pytest.mark.parametrize("suffix", [".yaml", ".pbtxt", ".bin"])
def test_blocks_survive_every_format(suffix):
    original = read_message(ROOT / "configs" / "resnet.yaml")
    write_message(original, f"copy{suffix}")
    assert read_message(f"copy{suffix}") == original


def test_resnet_20_takes_under_25_lines():
    text = (ROOT / "configs" / "resnet.yaml").read_text("utf-8")
    text = text[text.index("model:") : text.index("data:\n")].replace("[1, 28, 28]", "[3, 32, 32]")

    def structure(config):
        nodes = open_any(config).resolved.graph.nodes()
        places = {node.name: place for place, node in enumerate(nodes)}
        return [
            (n.config.type, [places[i] for i in n.inputs], n.spec, n.activation, n.layer.flops)
            for n in nodes
        ]

    assert text.count("\n") < 25
    assert structure(parse(text)) == structure(ROOT / "benchmarks" / "workloads" / "resnet20.yaml")


def test_an_error_in_a_block_names_its_line_the_block_and_the_use():
    Path("net.yaml").write_text(CONFIG.replace("after: relu", "after: rellu"))
    assert run("summary", "net.yaml").err == (
        "error: net.yaml:6: layer 'second.0.inner.wide': unknown active_type 'rellu'. "
        "Did you mean 'relu'?\n"
        "  in block 'dense', used as 'second.0.inner' at net.yaml:11\n"
        "  in block 'twice', used as 'second.0' at net.yaml:16\n"
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (
            "{type: fc, size: $size}",
            "{type: twice, args: {size: 1}}",
            11,
            "uses itself, dense -> twice -> dense",
        ),
        ("{size: 4, after", "{after", 15, "block 'dense' needs size"),
        ("{size: 4, after", "{size: 4, aftre", 15, "no argument 'aftre'. Did you mean 'after'?"),
        (
            "2 * $size",
            "2 * $sise",
            6,
            "$sise is not an argument of the block. Did you mean '$size'?",
        ),
        ("2 * $size", "$size / 3", 6, "It takes a whole number"),
        ("2 * $size", "$size // 0", 6, "divides by zero"),
        ("2 * $size", "$size ** 9 ** 9 ** 9", 6, "too large"),
        ("2 * $size", "$after * 1000", 6, "cannot be worked out where $after is tanh"),
        ("2 * $size", "print($size)", 6, "cannot be worked out"),
        (
            "first, type: dense,",
            "first, type: dense, size: 3,",
            15,
            "a use of a block takes no size",
        ),
        ("first, type: dense,", "first, type: dence,", 15, "Did you mean 'dense'?"),
        (
            "first, type: dense,",
            "first, type: dense, inputs: [x, x],",
            15,
            "reads 1 (input), but it is given 2",
        ),
        ("name: twice", "name: dense", 8, "has this name too"),
        ("name: wide", "name: input", 6, "an input of the block has this name too"),
        ("[inner, input, x]", "[iner, input]", 12, "its input 'iner' is not a layer"),
        ("repeat: 2", "repeat: 4000000000", None, "more than 10,000 layers"),
    ],
)
def test_mistakes(old, new, line, message):
    Path("net.yaml").write_text(CONFIG.replace(old, new))
    with pytest.raises(oarlock.ConfigError, match=f"^net.yaml:{line or ''}.*{re.escape(message)}"):
        oarlock.load("net.yaml")


@pytest.mark.parametrize(
    ("formula", "size"),
    [
        ("$size or 16", 4),
        ("$zero or 16", 16),
        ("3 if $flag else 7", 7),
        ("$double * 12.5 * 1.1", 110),
    ],
)
def test_formulas(formula, size):
    text = CONFIG.replace("2 * $size", formula)
    text = text.replace("after: relu", "after: relu, zero: 0, flag: no, double: 2 * $size")
    assert layers(parse(text), "model.layers.second.repeat=0")[1][2] == size


def test_a_flag_makes_a_layer_optional():
    text = CONFIG.replace("$after}", "$after, repeat: $wide}").replace("relu}", "relu, wide: true}")
    assert len(layers(parse(text.replace("size: $size +", "wide: false, size: $size +")))) == 8


def test_a_field_that_holds_an_argument_can_be_set():
    for value, size in (("7", 7), ("3 * $size", 12)):
        assert layers(parse(CONFIG), f"model.blocks.dense.layers.wide.size={value}")[1][2] == size
    with pytest.raises(oarlock.ConfigError, match="Set it as a whole"):
        layers("resnet", "model.blocks.conv.layers.0.conv_conf.dilation=2")
