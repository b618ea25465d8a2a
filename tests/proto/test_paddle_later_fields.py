"""Configs as the parsers of PaddlePaddle 0.10 and 0.11 write them."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, run

import oarlock
from oarlock.model.resolved import prepare
from oarlock.proto import read_message
from oarlock.proto.config import open_config

X = np.float32([[-2, 1, 2, 3]])
POOL = """type: "pool" depth: 1 inputs { input_layer_name: "x" pool_conf {
  pool_type: "%s-projection" img_size: 2 size_x: 2 stride: 1 img_size_z: 1 %s } }"""


def written(layer, form="text"):
    model = f"""type: "nn"
layers {{ name: "x" type: "data" size: 4 active_type: "" height: 2 width: 2 }}
layers {{ name: "y" {layer} }}
sub_models {{ name: "root" }}
"""
    Path("net.protostr").write_text(f"model_config {{ {model} }}" if form == "trainer" else model)
    if form != "binary":
        return "net.protostr"
    Path("net.bin").write_bytes(read_message("net.protostr").SerializeToString())
    return "net.bin"


every_form = pytest.mark.parametrize("form", ["text", "binary", "trainer"])


@every_form
def test_a_depth_of_one_says_nothing(form):
    inputs = 'inputs { input_layer_name: "x" }' * 2
    net = oarlock.load(written(f'type: "addto" size: 4 {inputs} height: 0 width: 0 depth: 1', form))
    assert_close(net.forward({"x": X})["y"].ravel(), [-4, 2, 4, 6])


@every_form
def test_the_sides_that_an_fc_was_handed_are_dropped(form):
    fc = 'type: "fc" size: 3 inputs { input_layer_name: "x" input_parameter_name: "w" }'
    net = oarlock.load(written(f"{fc} height: 2 width: 2", form))
    net.parameters["w"].set_value(1)
    assert_close(net.forward({"x": X})["y"], [[4, 4, 4]])


@every_form
def test_a_layer_that_we_lack_is_refused_by_its_type(form):
    clip = 'type: "clip" size: 4 inputs { input_layer_name: "x" clip_conf { min: -1 max: 1 } }'
    result = run("summary", written(clip, form))
    (cause,) = result.err.splitlines()[1:]
    assert result.status and cause.startswith("  the layer type 'clip': 'y'")


def test_a_binary_file_has_their_numbers_for_dilation_and_epsilon():
    config = read_message(
        written("""type: "exconv" num_filters: 1 inputs { input_layer_name: "x"
          conv_conf { filter_size: 2 padding: 1 } } }
        layers { name: "norm" type: "batch_norm" inputs { input_layer_name: "y" }""")
    )
    config.layers[1].inputs[0].conv_conf.MergeFromString(b"\x78\x03\x80\x01\x02")  # 15 and 16
    config.layers[2].MergeFromString(b"\xe1\x03" + np.array(0.25, "<f8").tobytes())  # 60
    Path("net.bin").write_bytes(config.SerializeToString())
    graph = prepare(open_config("net.bin")).graph
    assert graph.get_node("y").spec.shape == (1, 2, 1)
    assert graph.get_node("norm").config.epsilon == 0.25


@pytest.mark.parametrize(
    ("kind", "conf", "status", "message"),
    [
        ("max", "padding: 1 exclude_mode: true", 0, ""),
        ("avg", "exclude_mode: true", 0, ""),
        ("avg", "padding: 1 output_x: 3 exclude_mode: false", 0, ""),
        ("avg", "padding: 1", 0, "counts its padding"),
        ("avg", "padding: 1 exclude_mode: true", 1, "the exclude_mode of a pool"),
        ("max", "size_z: 2", 1, "images with a depth"),
    ],
)
def test_a_pool_is_refused_only_if_its_result_would_change(kind, conf, status, message):
    result = run("summary", written(POOL % (kind, conf)))
    assert (bool(result.status), bool(result.err)) == (bool(status), bool(message)), result.err
    assert message in result.err
