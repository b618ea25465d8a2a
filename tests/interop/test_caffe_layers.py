"""Caffe's layers on any axis, its forks' layers and its losses, against their formulas."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, images, run

import oarlock
from oarlock.interop.caffe import schema_pb2 as caffe

SHAPES = [(2, 6), (2, 6, 3), (2, 6, 3, 4), (2, 6, 1, 4), (2, 6, 3, 4, 5)]
AXES = [(shape, axis) for shape in SHAPES for axis in (*range(1, len(shape)), -1)]


def layer(kind, bottoms="x", top="y", rest=""):
    reads = " ".join(f'bottom: "{each}"' for each in bottoms.split())
    return f'layer {{ name: "{top}" type: "{kind}" {reads} top: "{top}" {rest} }}\n'


def prototxt(text, **feed):
    inputs = (
        layer("Input", "", name, f"input_param {{ shape {{ dim: {list(np.shape(value))} }} }}")
        for name, value in feed.items()
    )
    Path("net.prototxt").write_text("".join(inputs) + text)
    return "net.prototxt"


def caffemodel(**layers):
    net = caffe.Net()
    for name, arrays in layers.items():
        blobs = [{"shape": {"dim": np.shape(a)}, "data": np.ravel(a)} for a in arrays]
        net.layer.add(name=name, blobs=blobs)
    Path("net.caffemodel").write_bytes(net.SerializeToString())
    return "net.caffemodel"


def check(text, wanted, blobs=(), **feed):
    """The net's only output is `y`, with these values and this shape."""
    net = oarlock.load(prototxt(text, **feed), caffemodel(y=blobs) if blobs else None)
    found = net.forward({name: value for name, value in feed.items() if name != "unread"})
    assert list(found) == ["y"] and found["y"].shape == np.shape(wanted)
    assert_close(found["y"], wanted)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def by_channel(values, x):
    return np.reshape(values, (-1, *[1] * (x.ndim - 2)))


@pytest.mark.parametrize(("shape", "axis"), AXES)
def test_layers_on_any_axis(shape, axis):
    x = images(*shape)
    check(layer("Softmax", rest=f"softmax_param {{ axis: {axis} }}"), softmax(x, axis), x=x)
    z = np.repeat(x + 1, 2, axis)
    joined = np.concatenate([x, z], axis)
    check(layer("Concat", "x z", rest=f"concat_param {{ axis: {axis} }}"), joined, x=x, z=z)
    flat = x.reshape(*shape[:axis], -1)
    check(layer("Flatten", rest=f"flatten_param {{ axis: {axis} }}"), flat, x=x)
    flat = x.reshape(2, -1, *shape[axis % x.ndim + 1 :])
    check(layer("Flatten", rest=f"flatten_param {{ end_axis: {axis} }}"), flat, x=x)
    best = x.argmax(axis, keepdims=True)
    check(layer("ArgMax", rest=f"argmax_param {{ axis: {axis} }}"), best, x=x)
    values = f"argmax_param {{ axis: {axis} out_max_val: true }}"
    check(layer("ArgMax", rest=values), x.max(axis, keepdims=True), x=x)
    tops = f'top: "a" slice_param {{ axis: {axis} slice_point: {shape[axis]} }}'
    parts = layer("Slice", "z", "b", tops) + layer("Eltwise", "a b")
    check(parts, sum(np.split(z, 2, axis)), z=z)


@pytest.mark.parametrize("shape", SHAPES)
def test_layers_on_the_channels_of_any_blob(shape):
    x, w = images(*shape), images(6, seed=1)
    check(layer("PReLU"), np.where(x > 0, x, x * by_channel(w, x)), [w], x=x)
    check(layer("Scale"), x * by_channel(w, x), [w], x=x)
    own = layer("BatchNorm", rest="batch_norm_param { use_global_stats: false eps: 0.5 }")
    others = (0, *range(2, x.ndim))
    centred = x - x.mean(others, keepdims=True)
    check(own, centred / np.sqrt(x.var(others, keepdims=True) + 0.5), x=x)
    shuffle = layer("ShuffleChannel", rest="shuffle_channel_param { group: 2 }")
    check(shuffle, x[:, [0, 3, 1, 4, 2, 5]], x=x)
    gate = images(2, 6, *[1] * (x.ndim - 2), seed=2)
    check(layer("Axpy", "gate x z"), gate * x + x**2, gate=gate, x=x, z=x**2)
    for across, axes in (("true", tuple(range(1, x.ndim))), ("false", 1)):
        unit = x / np.sqrt((x * x).sum(axes, keepdims=True) + 0.5)
        for shared, scale in (("true", w[0]), ("false", w)):
            rest = f"norm_param {{ across_spatial: {across} channel_shared: {shared} eps: 0.5 }}"
            check(layer("Normalize", rest=rest), unit * by_channel(scale, x), [scale], x=x)
    check(layer("Normalize", rest="norm_param { across_spatial: false eps: 0.5 }"), unit, x=x)


@pytest.mark.parametrize(
    ("param", "shape"),
    [
        ("shape { dim: [0, -1, 2] }", (2, 36, 2)),
        ("shape { dim: [2, -1, 0] }", (2, 24, 3)),
        ("shape { dim: [-1, 3, 0, 8] }", (2, 3, 3, 8)),
        ("shape { dim: [2, 3] } axis: 1 num_axes: 1", (2, 2, 3, 3, 4)),
        ("shape { dim: 1 } axis: -1", (2, 6, 3, 4, 1)),
        ("shape { dim: -1 } axis: 2", (2, 6, 12)),
    ],
)
def test_reshape(param, shape):
    x = images(2, 6, 3, 4)
    check(layer("Reshape", rest=f"reshape_param {{ {param} }}"), x.reshape(shape), x=x)


def test_a_permute_keeps_the_axes_that_it_does_not_name_in_order():
    x = images(2, 6, 3, 4)
    check(layer("Permute", rest="permute_param { order: [0, 3] }"), x.transpose(0, 3, 1, 2), x=x)


def test_a_detector_s_head_takes_any_batch():
    text = (
        layer("Permute", "x", "last", "permute_param { order: [0, 2, 3, 1] }")
        + layer("Reshape", "last", "rows", "reshape_param { shape { dim: [1, -1, 2] } }")
        + layer("Softmax", "rows", rest="softmax_param { axis: 2 }")
    )
    x = images(3, 4, 2, 5)
    found = oarlock.load(prototxt(text, x=x[:1])).forward({"x": x})["y"]
    assert_close(found, softmax(x.transpose(0, 2, 3, 1).reshape(3, -1, 2), 2))


@pytest.mark.parametrize(
    ("param", "like", "box"),
    [
        ("offset: 1", (2, 9, 2, 3), np.s_[:, :, 1:3, 1:4]),
        ("axis: 1 offset: [2, 0, 1]", (2, 3, 2, 3), np.s_[:, 2:5, :2, 1:4]),
        ("axis: -1", (2, 1, 1, 3), np.s_[..., :3]),
        ("axis: 0", (2, 6, 4, 5), np.s_[:]),
    ],
)
def test_crop(param, like, box):
    x = images(2, 6, 4, 5)
    text = layer("Crop", "x unread", rest=f"crop_param {{ {param} }}")
    check(text, x[box], x=x, unread=np.zeros(like))


def test_what_a_crop_measures_by_is_no_output():
    x = images(1, 1, 4, 4)
    pool = layer("Pooling", "x", "small", "pooling_param { kernel_size: 2 stride: 2 }")
    check(pool + layer("Crop", "x small", rest="crop_param { offset: 1 }"), x[..., 1:3, 1:3], x=x)


def test_an_arg_max_with_no_axis_goes_over_the_whole_sample():
    x = np.array([[1.0, 7, 3, 7, 5, 0]])
    check(layer("ArgMax"), [[[3]]], x=x)
    both = layer("ArgMax", rest="argmax_param { top_k: 3 out_max_val: true }")
    check(both, [[[[3], [1], [4]], [[7], [7], [5]]]], x=x.reshape(1, 2, 1, 3))


def test_ceil_mode_false_rounds_down():
    text = layer("Pooling", rest="pooling_param { kernel_size: 2 stride: 2 ceil_mode: false }")
    check(text, [[[[6, 8], [16, 18]]]], x=np.arange(25.0).reshape(1, 1, 5, 5))


@pytest.mark.parametrize("kind", ["ConvolutionDepthwise", "DepthwiseConvolution"])
@pytest.mark.parametrize("group", ["", "group: 3"])
def test_depthwise_convolutions(kind, group):
    x, w, b = images(2, 3, 4, 5), images(3, 1, 2, 2, seed=1), images(3, seed=2)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))
    wanted = np.einsum("nchwij,cij->nchw", windows, w[:, 0]) + b[:, None, None]
    rest = f"convolution_param {{ num_output: 3 kernel_size: 2 {group} }}"
    check(layer(kind, rest=rest), wanted, [w, b], x=x)


def test_a_bare_input_gives_way_to_a_layer_or_takes_a_shape():
    x = images(1, 1, 2, 2)
    check('input: "x" input: "unused"' + layer("ReLU"), np.maximum(x, 0), x=x)
    alone = prototxt('input: "x"' + layer("Softmax", rest="softmax_param { axis: 3 }"))
    assert "--input-shape BLOB=C,H,W): 'x'" in run("import", alone, "-o", "new").err
    assert run("import", alone, "--input-shape=x=1,2,2", "-o", "new").status == 0


@pytest.mark.parametrize(("passes", "learns"), [("true", True), ("false", False)])
def test_propagate_down(passes, learns):
    size = "inner_product_param { num_output: 3 }"
    text = (
        layer("InnerProduct", "x", "a", f"{size} propagate_down: false")
        + layer("InnerProduct", "a", "b", f"{size} propagate_down: {passes}")
        + layer("SoftmaxWithLoss", "b label", rest="propagate_down: [true, false]")
    )
    feed = {"x": images(4, 5), "label": np.arange(4) % 3}
    trainer = oarlock.Trainer(prototxt(text, **feed))
    weights = [trainer.network.parameters[name] for name in ("_a.w0", "_b.w0")]
    before = [each.value.copy() for each in weights]
    trainer.step(feed)
    moved = [(each.value != old).any() for each, old in zip(weights, before, strict=True)]
    assert moved == [learns, True]


def loss_of(text, **feed):
    net = oarlock.load(prototxt(text, **feed))
    assert run("import", "net.prototxt", "-o", "new").status == 0
    coeff = oarlock.proto.read_message("new/config.yaml").model.layers[-1].coeff
    return coeff * net.forward(feed, "y")["y"].mean()


NORMALIZATIONS = {
    "normalization: FULL": "all",
    "normalization: VALID": "labelled",
    "normalization: BATCH_SIZE normalize: true": "batch",
    "normalization: NONE": "none",
    "normalize: false": "batch",
    "normalize: true": "labelled",
}


@pytest.mark.parametrize(("param", "divisor"), [*NORMALIZATIONS.items(), ("", "labelled")])
@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 3), 1), ((2, 3, 4, 5), 1), ((2, 4, 3), 2), ((2, 4, 3, 5), 2)]
)
def test_a_softmax_loss_is_normalised_as_in_caffe(param, divisor, shape, axis):
    x = images(*shape)
    ids = np.random.default_rng(1).integers(3, size=x.sum(axis, keepdims=True).shape)
    total = -(np.log(np.take_along_axis(softmax(x, axis), ids, axis)) * (ids != 1)).sum()
    counts = {"all": ids.size, "labelled": (ids != 1).sum(), "batch": np.prod(shape[:axis])}
    rest = f"loss_weight: 2 softmax_param {{ axis: {axis} }} loss_param {{ ignore_label: 255 "
    text = layer("SoftmaxWithLoss", "x label", rest=f"{rest} {param} }}")
    found = loss_of(text, x=x, label=np.where(ids == 1, 255, ids).squeeze(axis))
    assert_close(found, 2 * total / counts.get(divisor, 1))


@pytest.mark.parametrize(("param", "divisor"), [*NORMALIZATIONS.items(), ("", "batch")])
def test_a_sigmoid_loss_takes_soft_and_ignored_targets(param, divisor):
    x = 30 * images(2, 3, 4, 5)
    t = np.random.default_rng(1).random(x.shape)
    kept = t > 0.2
    total = ((np.logaddexp(0, x) - t * x) * kept).sum()
    counts = {"all": t.size, "labelled": kept.sum(), "batch": 2}
    text = layer(
        "SigmoidCrossEntropyLoss", "x t", rest=f"loss_param {{ ignore_label: -1 {param} }}"
    )
    assert_close(loss_of(text, x=x, t=np.where(kept, t, -1)), total / counts.get(divisor, 1))


@pytest.mark.parametrize(("legacy", "wanted"), [("false", (1 + 9) / 4), ("true", (1 + 1) / 4)])
def test_a_contrastive_loss(legacy, wanted):
    rest = f"contrastive_loss_param {{ margin: 5 legacy_version: {legacy} }}"
    feed = {"a": np.array([[1.0, 0], [0, 2]]), "b": np.zeros((2, 2)), "sim": np.array([1, 0])}
    assert_close(loss_of(layer("ContrastiveLoss", "a b sim", rest=rest), **feed), wanted)


def trained(text, shape, *options, **arrays):
    """Imports, trains and predicts. Returns the predictions."""
    np.savez("data.npz", **arrays)
    settings = "--set=training.num_passes=30", "--set=optimizer.learning_rate=0.05"
    for command in (
        ["import", prototxt(text), f"--input-shape=x={shape}", "-o", "new"],
        ["train", "new/config.yaml", "--set=data.train=data.npz", "--save-dir=run", *settings],
        ["predict", "run", "data.npz", "-o", "out.npy", *options],
    ):
        result = run(*command)
        assert result.status == 0, result.err
    return np.load("out.npy")


def test_a_siamese_net_trains():
    shared = 'param { name: "w" } inner_product_param { num_output: 2 bias_term: false }'
    text = (
        layer("Data", "", "x", 'top: "sim" data_param { batch_size: 16 }')
        + layer("Slice", "x", "a", 'top: "b" slice_param { slice_dim: 1 slice_point: 1 }')
        + layer("InnerProduct", "a", "fa", shared)
        + layer("InnerProduct", "b", "fb", shared)
        + layer("ContrastiveLoss", "fa fb sim")
    )
    classes = np.random.default_rng(0).integers(2, size=(64, 2))
    x = np.eye(2)[classes][:, :, None] / 4
    found = trained(text, "2,1,2", x=x, sim=(classes[:, 0] == classes[:, 1]).astype(int))
    first, second = (found[classes[:, 0] == each][0] for each in (0, 1))
    assert np.linalg.norm(first - second) > 0.9


def test_an_autoencoder_learns_grey_levels():
    text = (
        layer("Data", "", "x", "data_param { batch_size: 16 }")
        + layer("Flatten", "x", "flat")
        + layer("InnerProduct", "x", "code", "inner_product_param { num_output: 2 }")
        + layer("SigmoidCrossEntropyLoss", "code flat")
        + layer("Sigmoid", "code", "image")
        + layer("EuclideanLoss", "image flat", "error", "loss_weight: 0")
    )
    found = trained(text, "1,1,2", "--layer=image", x=np.tile([0.3, 0.8], (64, 1, 1, 1)))
    np.testing.assert_array_equal(found[0].round(1), np.float32([0.3, 0.8]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("Reshape", rest="reshape_param { shape { dim: [-1, 2] } }"), "changes the batch"),
        (layer("Reshape", rest="reshape_param { shape { dim: [0, -1, 7] } }"), "does not fit"),
        (layer("Reshape", rest="reshape_param { shape { dim: [0, 0, 0, 0, 0] } }"), "does not fit"),
        (layer("Permute", rest="permute_param { order: [1, 0] }"), "moves the batch"),
        (layer("Permute", rest="permute_param { order: [0, 2, 2] }"), "axes 0 to 3 only once"),
        (layer("Softmax", rest="softmax_param { axis: -4 }"), "Softmax along axis -4"),
        (layer("Softmax", rest="softmax_param { axis: 4 }"), "has 4 axes. Give 0 to 3"),
        (layer("Crop", "x x", rest="crop_param { offset: 1 }"), "3 values from offset 1"),
        (layer("Crop", "x x", rest="crop_param { offset: [0, 0, 0] }"), "has 3 offsets"),
        (layer("Concat", "x z", rest="concat_param { axis: 2 }"), "except along axis 2"),
        (layer("ShuffleChannel", rest="shuffle_channel_param { group: 4 }"), "its 6 channels"),
        (layer("ArgMax", rest="argmax_param { axis: 2 top_k: 4 }"), "Give 1 to 3"),
        (layer("Axpy", "z x x"), "the first sizes differ"),
        (layer("Pooling", "z", rest="pooling_param { kernel_size: 1 }"), "a blob of 3 axes"),
        (layer("ReLU", rest="propagate_down: [true, true]"), "2 values of propagate_down"),
        (layer("Python", "", rest='python_param { module: "voc" }'), "a layer of the type Input"),
        ('layers { type: INTERP bottom: "x" top: "y" interp_param { } }', "layer type 'INTERP'"),
    ],
)
def test_what_cannot_be_imported_says_why(text, message):
    feed = {"x": np.zeros((2, 6, 3, 4)), "z": np.zeros((2, 4, 6))}
    result = run("import", prototxt(text, **feed), "-o", "new")
    assert result.status == 2 and message in result.err


def test_a_detector_is_refused_by_its_types_and_opens_when_cut_as_advised():
    filters = "convolution_param { num_output: 4 kernel_size: 1 bias_term: false }"
    text = (
        layer("Convolution", "x", "conv", filters)
        + layer("PriorBox", "conv x", "prior", "prior_box_param { min_size: 30 flip: true }")
        + layer("Concat", "prior prior", "priors", "concat_param { axis: 2 }")
        + layer("Permute", "conv", "last", "permute_param { order: [0, 2, 3, 1] }")
        + layer("Flatten", "last", "box offsets")
        + layer("Sigmoid", "conv", "scores")
        + 'layer { name: "own" type: "Python" bottom: "scores" bottom: "info" top: "scores" }'
        + layer("DetectionOutput", "scores priors", "out", "detection_output_param { top_k: 9 }")
        + layer("InnerProduct", "out", "more", "inner_product_param { num_output: 2 }")
    )
    x, w = images(2, 3, 2, 5), images(4, 3, 1, 1, seed=1)
    inputs = 'input: ["x", "info"] input_shape { dim: [1, 3, 2, 5] } input_shape { dim: [1, 3] }'
    command = "import", prototxt(inputs + text), caffemodel(conv=[w], more=[x]), "-o", "new"
    _, *refusals, _, options = run(*command).err.splitlines()
    assert [each.split(":")[0].strip() for each in refusals] == [
        f"the layer type {kind!r}" for kind in ("PriorBox", "Python", "DetectionOutput")
    ]
    assert run(*command, *shlex.split(options)).status == 0
    found = oarlock.load("new").forward({"x": x})
    conv = np.einsum("nchw,oc->nohw", x, w[..., 0, 0])
    assert list(found) == ["box offsets", "scores"]
    assert_close(found["box offsets"], conv.transpose(0, 2, 3, 1).reshape(2, -1))
    assert_close(found["scores"], 1 / (1 + np.exp(-conv)))
    assert "no layer 'cnov'" in run(*command[:2], "-o", "other", "--cut-after=cnov").err


def test_hdf5_weights_are_named_with_how_to_convert_them():
    Path("net.caffemodel.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(200))
    net = prototxt(layer("PReLU"), x=np.zeros((1, 2)))
    result = run("import", net, "net.caffemodel.h5", "-o", "new")
    assert "Caffe's weights as HDF5" in result.err and ".save('net.caffemodel')" in result.err
