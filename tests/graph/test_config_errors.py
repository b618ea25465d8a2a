"""Each mistake gets one short message with the file, the line, the layer and the fix."""

import re
from pathlib import Path

import pytest
from helpers import CLASSIFIER, parse, run

from oarlock.proto import write_message

# What to replace in CLASSIFIER and with what; then the line, and a pattern for the rest.
MISTAKES = [
    ("softmax", "softmax, drop_rate: 0.5", 6, "layer 'out': .* dropped probabilities"),
    ("filter_size: 3", "filter_size: 8", 4, "layer 'conv': a 8x8 filter .* filter_size to 6"),
    ("size_x: 2", "size: 2", 5, "layer 'pool': .* mean 'size_x'"),
    ("size_x: 2", "size_x: 2, stride_x: 2", 5, "layer 'pool': .* mean 'stride'"),
    ("filter_size: 3", "filter_size: 3, padding: same", 4, "layer 'conv': .* keeps the size"),
    ("batch_size: 16", "batch_size:16", 11, "unknown key .* a space after the colon"),
    ("type: fc, size: 3", "type: fc, size: 3, inputs: label", 6, "layer 'out': it reads numbers"),
    ("train.npz", "gone.npz", 9, ".*gone.npz: there is no such file"),
    ("num_filters", "num_filtres", 4, "layer 'conv': unknown key .* mean 'num_filters'"),
    ("active_type: relu", "activation: relu", 4, "layer 'conv': .* mean 'active_type'"),
    ("active_type: relu", "filter_size: 3", 4, "layer 'conv': .* belongs inside 'conv_conf'"),
    ("optimizer:", "optimiser:", 10, "unknown key 'optimiser'. Did you mean 'optimizer'"),
    ("type: exconv", "type: exconf", 4, "layer 'conv': unknown type .* mean 'exconv'"),
    ("type: fc", "type: Dense", 6, "layer 'out': unknown type .* mean 'fc'"),
    ("type: fc,", "", 6, "layer 'out': it has no type. Choose from"),
    ("[out, label]", "[out, lable]", 8, "layer 'cost': its input 'lable' .* mean 'label'"),
    ("relu", "rleu", 4, "layer 'conv': unknown active_type .* mean 'relu'"),
    ("pool_type: max", "pool_type: maxi", 5, "layer 'pool': unknown pool_type .* mean 'max'"),
    ("fc, size: 3", "fc, size: 3, size: 4", 6, "layer 'out': key 'size' is repeated .* Remove one"),
    ("num_filters: 4", "num_filters: 4, numFilters: 4", 4, "layer 'conv': .* repeats"),
    ("training:", "data: {}\ntraining:", 11, "key 'data' is repeated from line 9"),
    ("name: pool", "name: conv", 5, r"layer 'conv': layer 2 \(net.yaml:4\) has this name"),
    ("type: exconv", "type: exconv, inputs: out", 4, "layer 'conv': .* cycle, .*conv -> pool"),
    (
        "filter_size: 3",
        "filter_size: 7",
        4,
        "layer 'conv': a 7x7 filter .* 6x7 .* filter_size_y to 6",
    ),
    ("filter_size: 3", "filter_size: 3, dilation: 3", 4, "layer 'conv': .* dilated to 7x7.* to 2"),
    ("size_x: 2", "size_x: 5", 5, "layer 'pool': a 5x5 window .* 4x5 output of 'conv'"),
    ("size_x: 2", "size_x: 2, padding: 2", 5, "layer 'pool': .* Lower the padding to 1"),
    ("filter_size: 3", "filter_size: 3, groups: 4", 4, "layer 'conv': .* divide the 2 input chan"),
    ("4, conv_conf: {", "5, conv_conf: {groups: 2, ", 4, "layer 'conv': .* divide the 5 filters"),
    ("num_filters: 4", "num_filters: 4, size: 81", 4, "layer 'conv': size is 81.* Set it to 80"),
    ("filter_size: 3", "filter_size: 3, output_x: 4", 4, "layer 'conv': output_x .* Set it to 5"),
    ("filter_size: 3", "filter_size: 3, img_size_y: 7", 4, "layer 'conv': img_size_y .* to 6"),
    ("filter_size: 3", "filter_size: 3, channels: 3", 4, "layer 'conv': channels is 3, but 'x'"),
    ("filter_size: 3", "filter_size: 3, padding: 4000000000", 4, "layer 'conv': .* too large"),
    ("filter_size: 3", "filter_size: [3, 2]", 4, "layer 'conv': .* height goes in filter_size_y"),
    ("filter_size: 3", "filter_size: -3", 4, "layer 'conv': .* a whole number from 0"),
    ("filter_size: 3", "filter_size: 2.5", 4, "layer 'conv': .* a whole number from 0"),
    ("filter_size: 3", "stride: 2", 4, "layer 'conv': it needs a window"),
    ("shape: [2, 6, 7]", "size: 84", 4, "layer 'conv': its input 'x' is 84 values, not an image"),
    ("shape: [2, 6, 7]", "shape: [2, 0, 7]", 3, "layer 'x': .* must be 1 or more"),
    (", shape: [2, 6, 7]", "", 3, "layer 'x': it needs a shape"),
    ("fc, size: 3", "fc", 6, "layer 'out': it needs a size"),
    ("fc, size: 3", "fc, size: 1e12", 6, "layer 'out': .* the limit is"),
    ("fc, size: 3", "fc, size: 4", 8, "layer 'cost': 'out' predicts 4 classes, but 'label' has 3"),
    ("fc, size: 3", "fc, size: 3, num_filters: 2", 6, "layer 'out': fc has no use for num_filters"),
    (", active_type: softmax", "", 6, "layer 'out': .* Set `active_type: softmax`"),
    (
        "[out, label]",
        "[label, out]",
        8,
        "layer 'cost': 'label' holds ids. List the prediction first",
    ),
    (", inputs: [out, label]", "", 8, "layer 'cost': cross_entropy takes 2 to 3 inputs, not 0"),
    ("[out, label]", "[out, label, x]", 8, "layer 'cost': .* 'x' must have size 1"),
    ("\ndata:", "\n  parameters: [{name: _out.w1}]\ndata:", 9, "parameter .* mean '_out.w0'"),
    ("\ndata:", "\n  parameters: [{name: _out.w0, size: 2}]\ndata:", 9, "parameter .* needs 48"),
    ("\ndata:", "\n  output_layer_names: [cots]\ndata:", 9, "output_layer_names .* mean 'cost'"),
    ("method: adam", "method: adma", 10, "unknown learning_method .* mean 'adam'"),
    ("learning_method: adam", "momentum: 0.9", 10, "momentum is set, but the default method"),
    ("1e-2", "fast", 10, "learning_rate is 'fast'. It takes a number"),
    ("1e-2", ".nan", 10, "optimizer.learning_rate is nan"),
    (
        "validation: 0.2",
        "validation: 20",
        9,
        "data.validation is 20.0. It must be from 0 to below 1",
    ),
]


@pytest.mark.parametrize(
    ("old", "new", "line", "rest"), MISTAKES, ids=[m[3][:50] for m in MISTAKES]
)
def test_mistake(old, new, line, rest):
    assert old in CLASSIFIER
    Path("net.yaml").write_text(CLASSIFIER.replace(old, new, 1))
    status, out, err = run("train", "net.yaml")
    assert re.match(f"error: net.yaml:{line}: {rest}", err), err
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert len(err.replace(str(Path.cwd()), "")) < 250
    assert not Path("runs").exists()


@pytest.mark.parametrize("suffix", [".pbtxt", ".yaml"])
def test_a_layer_over_many_lines_gets_the_line_of_the_field(suffix):
    path = Path(f"net{suffix}")
    write_message(parse(CLASSIFIER.replace("filter_size: 3", "filter_size: 9")).model, path)
    path.write_text(path.read_text().replace(", ", ",\n      "))
    line = next(
        n for n, text in enumerate(path.read_text().split("\n"), 1) if "filter_size" in text
    )
    assert run("summary", path).err.startswith(f"error: {path}:{line}: layer 'conv': a 9x9 filter")
