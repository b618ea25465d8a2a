import itertools

import numpy as np
import pytest
from helpers import DEVICES, assert_close, graph, network, randomise

import oarlock
from oarlock.graph.graph import Graph
from oarlock.kernels.devices import open_device
from oarlock.proto import LayerConfig, ModelConfig
from oarlock.trainer.checkgrad.single_layer import Probe

UNEVEN = (
    "filter_size: 2, filter_size_y: 3, stride: 3, stride_y: 2, padding: 0, padding_y: 2, "
    "dilation: 2, dilation_y: 1"
)
OPTIONS = [
    "conv_conf: {filter_size: 3, padding: 1}, active_type: relu",
    f"conv_conf: {{{UNEVEN}}}",
    f"conv_conf: {{{UNEVEN}, caffe_mode: false, groups: 2}}, bias: false",
    "conv_conf: {filter_size: 2, stride: 2}, shared_biases: false, active_type: tanh",
    "conv_conf: {filter_size: 1}, partial_sum: 1, "
    "inputs: [x, {input_layer_name: x, conv_conf: {filter_size: 3, padding: 1}}]",
]
GRADIENT_CASES = {
    kind: [
        [
            "type: data, shape: [3, 5, 7]",
            "name: x, type: exconv, num_filters: 4, conv_conf: {filter_size: 1}",
            f"type: {kind}, num_filters: 6, {options}",
        ]
        for options in OPTIONS
    ]
    for kind in ("exconv", "exconvt")
}


def data_layer(size):
    layer = LayerConfig()
    layer.name, layer.type, layer.size = "x", "data", size
    return layer


def conv_layer(kind, filters, size, **conv_conf):
    layer = LayerConfig()
    layer.name, layer.type, layer.size = "y", kind, size
    layer.num_filters, layer.partial_sum, layer.shared_biases = filters, 1, True
    source = layer.inputs.add()
    source.input_layer_name = "x"
    source.conv_conf.groups = 1
    for key, value in conv_conf.items():
        setattr(source.conv_conf, key, value)
    return layer


@pytest.mark.parametrize("device", DEVICES)
def test_exconvt_is_the_input_gradient_of_exconv(device):
    geometry = {"filter_size": 2, "filter_size_y": 4, "padding": 0, "padding_y": 1}
    geometry |= {"stride": 2, "stride_y": 2, "img_size": 16, "output_x": 8, "filter_channels": 3}
    up = conv_layer("exconvt", 3, 3 * 16 * 16, channels=16, **geometry)
    down = conv_layer("exconv", 16, 16 * 8 * 8, channels=3, **geometry)
    rng = np.random.default_rng(0)
    small, weights = rng.random((100, 16, 8, 8)), rng.standard_normal(384) / 4

    transposed = oarlock.load(ModelConfig(layers=[data_layer(1024), up]), device=device)
    transposed.parameters["_y.w0"].set_value(weights)
    forward = transposed.forward({"x": small.reshape(100, 1024)})["y"]

    layer = Graph(ModelConfig(layers=[data_layer(768), down])).get_node("y").layer
    parameters = [weights.reshape(16, 3, 4, 2), np.zeros(16)]
    probe = Probe(layer, open_device(device), [rng.random((100, 768))], parameters)
    probe.forward()
    gradient = probe.backward(small.transpose(0, 2, 3, 1)).inputs[0].transpose(0, 3, 1, 2)

    assert forward.shape == (100, 3, 16, 16)
    assert_close(forward, gradient)
    assert_close(forward, by_hand(small, parameters[0], (16, 16), (2, 2), (1, 0), transposed=True))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("size", "stride", "padding", "window", "profile"),
    [
        (1, 1, 0, 5, [1, 1, 1, 1, 1]),
        (2, 1, 0, 4, [1, 2, 2, 2, 1]),
        (2, 2, 1, 5, [1, 2, 2, 2, 1]),
        (2, 2, 0, 3, [1, 1, 2, 1, 1]),
    ],
)
def test_exconvt_of_ones_counts_the_overlaps(size, stride, padding, window, profile, device):
    square = {"filter_size": window, "stride": stride, "padding": padding}
    square |= {f"{key}_y": value for key, value in square.items()}
    layer = conv_layer(
        "exconvt", 1, 25, channels=1, filter_channels=1, img_size=5, output_x=size, **square
    )
    net = oarlock.load(ModelConfig(layers=[data_layer(size * size), layer]), device=device)
    net.parameters["_y.w0"].set_value(np.ones(window * window))
    y = net.forward({"x": np.ones((1, size * size))})["y"]
    np.testing.assert_array_equal(y[0, 0], np.outer(profile, profile))


def by_hand(x, w, size, stride, padding, dilation=(1, 1), groups=1, transposed=False):
    """The defining sums. `narrow` is the side that has one cell for each window."""
    y = np.zeros((len(x), w.shape[1] * groups if transposed else len(w), *size))
    narrow, wide = (x, y) if transposed else (y, x)
    for f, c, a, b, i, j in itertools.product(*map(range, (*w.shape, *narrow.shape[2:]))):
        row = i * stride[0] - padding[0] + a * dilation[0]
        column = j * stride[1] - padding[1] + b * dilation[1]
        channel = f // (len(w) // groups) * w.shape[1] + c
        if 0 <= row < wide.shape[2] and 0 <= column < wide.shape[3]:
            if transposed:
                y[:, channel, row, column] += w[f, c, a, b] * x[:, f, i, j]
            else:
                y[:, f, i, j] += w[f, c, a, b] * x[:, channel, row, column]
    return y


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "extra", "size"),
    [
        ("exconv", "caffe_mode: true", (4, 2)),
        ("exconv", "caffe_mode: false", (5, 3)),
        ("exconvt", "caffe_mode: true", (9, 21)),
        ("exconvt", "caffe_mode: false", (8, 19)),
        ("exconvt", "img_size: 23, img_size_y: 10", (10, 23)),
    ],
)
def test_uneven_geometry_with_groups_and_a_bias_for_each_cell(kind, extra, size, device):
    net = network(
        "name: x, type: data, shape: [4, 6, 7]",
        f"name: y, type: {kind}, num_filters: 6, shared_biases: false, "
        f"conv_conf: {{{UNEVEN}, groups: 2, {extra}}}",
        device=device,
    )
    w, x = randomise(net), np.random.default_rng(1).random((3, 4, 6, 7))
    expected = by_hand(x, w["_y.w0"], size, (2, 3), (2, 0), (1, 2), 2, kind == "exconvt")
    assert_close(net.forward({"x": x})["y"], expected + w["_y.wbias"])


def output_shape(kind, size, conf, fields=""):
    layer = f"type: {kind}, num_filters: 2, conv_conf: {{{conf}}}, {fields}"
    return graph(f"type: data, shape: [1, {size}, {size}]", layer).nodes()[-1].spec.shape[1:]


@pytest.mark.parametrize(
    ("conf", "fields", "size"),
    [
        ("", "", (31, 31)),
        ("img_size: 32", "", (32, 32)),
        ("img_size: 32, img_size_y: 31", "", (31, 32)),
        ("", "height: 32, width: 31", (32, 31)),
        ("", "size: 2048", (32, 32)),
    ],
)
def test_exconvt_can_be_told_its_size(conf, fields, size):
    assert (
        output_shape("exconvt", 16, f"filter_size: 3, stride: 2, padding: 1, {conf}", fields)
        == size
    )


@pytest.mark.parametrize("caffe_mode", ["true", "false"])
@pytest.mark.parametrize(
    ("window", "stride", "padding"), [(3, 2, 1), (4, 3, 0), (2, 1, 0), (2, 3, 1)]
)
def test_exconvt_takes_exactly_the_sizes_that_exconv_maps_back(window, stride, padding, caffe_mode):
    conf = f"filter_size: {window}, stride: {stride}, padding: {padding}, caffe_mode: {caffe_mode}"
    for size in range(window, 20):
        if output_shape("exconv", size, conf) == (4, 4):
            assert output_shape("exconvt", 4, f"{conf}, img_size: {size}") == (size, size)
        else:
            with pytest.raises(oarlock.ConfigError, match=f"img_size is {size}"):
                output_shape("exconvt", 4, f"{conf}, img_size: {size}")


@pytest.mark.parametrize(
    ("conf", "image"),
    [
        ("channels: 3", (3, 4, 4)),
        ("img_size: 4", (3, 4, 4)),
        ("channels: 2, img_size: 6", (2, 4, 6)),
        ("img_size: 8, img_size_y: 2", (3, 2, 8)),
    ],
)
def test_a_flat_input_gets_its_shape_from_the_conf(conf, image):
    layer = f"type: exconv, num_filters: 1, conv_conf: {{filter_size: 1, {conf}}}"
    assert graph("type: data, size: 48", layer).nodes()[-1].layer.reads[0].shape == image


def test_a_nan_stays_in_its_own_sample():
    net = network(
        "name: x, type: data, shape: [1, 2, 2]",
        "name: y, type: exconvt, num_filters: 1, conv_conf: {filter_size: 2, stride: 2}",
    )
    x = np.ones((3, 1, 2, 2))
    x[0, 0, 1, 1] = np.nan
    assert np.isnan(net.forward({"x": x})["y"]).any((1, 2, 3)).tolist() == [True, False, False]
