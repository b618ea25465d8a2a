from pathlib import Path

import numpy as np
import pytest
from helpers import CONFORMANCE, assert_close, images, run, scored

import oarlock
from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.proto import read_message

CASE = CONFORMANCE / "caffe" / "small_classifier"
TRAIN_NET = """
layer { name: "d" type: "Data" top: "data" top: "label" include { phase: TRAIN }
  transform_param { scale: 0.00390625 mean_value: [1, 2, 3] mirror: true }
  data_param { source: "train_lmdb" batch_size: 8 backend: LMDB } }
layer { name: "d" type: "Data" top: "data" top: "label" include { phase: TEST }
  transform_param { scale: 0.00390625 mean_value: [1, 2, 3] } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "c"
  param { lr_mult: 0 } param { lr_mult: 2 decay_mult: 0 }
  convolution_param { num_output: 4 kernel_size: 3 engine: CUDNN weight_filler { type: "msra" } } }
layer { name: "relu" type: "ReLU" bottom: "c" top: "c" }
layer { name: "ip" type: "InnerProduct" bottom: "c" top: "ip"
  inner_product_param { num_output: 3 } }
layer { name: "top2" type: "Accuracy" bottom: "ip" bottom: "label" top: "top2"
  accuracy_param { top_k: 2 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "ip" bottom: "label" top: "loss" }
"""
LINE = """
input: "x" input: "t" input_shape { dim: 4 dim: 3 } input_shape { dim: 4 dim: 2 }
layer { name: "ip" type: "InnerProduct" bottom: "x" top: "y" param { lr_mult: 2 decay_mult: 3 }
  inner_product_param { num_output: 2 bias_term: false } }
layer { name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "t" top: "loss" }
"""


def net(text, name="net.prototxt"):
    Path(name).write_text(text)
    return name


def test_a_solver_and_its_train_net_become_a_config_that_trains():
    Path("examples/a").mkdir(parents=True)
    net(TRAIN_NET, "examples/a/train.prototxt")
    solver = net(
        'net: "examples/a/train.prototxt" base_lr: 0.05 momentum: 0.9 weight_decay: 0.0005\n'
        'lr_policy: "fixed" max_iter: 100 test_iter: 5 solver_mode: GPU snapshot_prefix: "a"',
        "examples/a/solver.prototxt",
    )
    assert "--input-shape BLOB=C,H,W): 'data'" in run("import", solver, "-o", "new").err
    result = run("import", solver, "--input-shape=data=3,5,6", "-o", "new")
    assert "train_lmdb, is not read" in result.err and "TRAIN net, without 'd'" in result.err
    config = read_message("new/config.yaml")
    assert (config.optimizer.decay_rate, config.training.batch_size) == (0.0005, 8)
    assert config.data.augment.flip and config.training.top_k == [2]
    label = np.arange(96) % 3
    data = (200 * np.eye(3)[label][..., None, None] * np.ones((5, 6))).astype(np.uint8)
    np.savez("data.npz", data=data, label=label)
    result = run("train", "new/config.yaml", "--set=data.train=data.npz", "--save-dir=run")
    assert "Frozen: _conv.w0" in result.err and "pass 9/9" in result.err
    assert scored("run", "data.npz")["accuracy"] == 1
    seen = oarlock.load("run").forward({"data": data[:1]}, "data_2")["data_2"]
    assert_close(seen[0, :, 0, 0], np.array([-1, -2, 197]) / 256)  # as BGR


def caffe_steps(kind, w, gradients, rates):
    v, a = np.zeros_like(w), np.zeros_like(w)
    for t, base in enumerate(rates, 1):
        g, r = gradients(w, t - 1), 2 * base
        g = g * min(1, 1.5 / np.linalg.norm(g)) / 2 + 3 * 0.01 * w
        if kind in ("SGD", "Nesterov"):
            before, v = v, 0.9 * v + r * g
            w = w - (v if kind == "SGD" else 1.9 * v - 0.9 * before)
        elif kind == "Adam":
            v, a = 0.9 * v + 0.1 * g, 0.999 * a + 0.001 * g**2
            w = w - r * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * v / (np.sqrt(a) + 0.01)
        elif kind == "AdaDelta":
            a = 0.9 * a + 0.1 * g**2
            step = g * np.sqrt((v + 0.01) / (a + 0.01))
            v, w = 0.9 * v + 0.1 * step**2, w - r * step
        else:
            a = a + g**2 if kind == "AdaGrad" else 0.99 * a + 0.01 * g**2
            w = w - r * g / (np.sqrt(a) + 0.01)
    return w


@pytest.mark.parametrize(
    ("kind", "policy", "factor"),
    [
        ("SGD", "step", lambda t: 0.5 ** (t // 2)),
        ("SGD", "multistep", lambda t: 0.5 ** ((t >= 1) + (t >= 4))),
        ("Nesterov", "inv", lambda t: (1 + 0.5 * t) ** -0.75),
        ("Adam", "poly", lambda t: (1 - t / 6) ** 0.75),
        ("AdaGrad", "exp", lambda t: 0.5**t),
        ("RMSProp", "sigmoid", lambda t: 1 / (1 + np.exp(-0.5 * (t - 2)))),
        ("AdaDelta", "fixed", lambda t: 1),
    ],
)
def test_the_solver_takes_caffe_s_steps(kind, policy, factor):
    solver = net(
        f'net_param {{ {LINE} }} type: "{kind}" lr_policy: "{policy}" base_lr: 0.05 momentum: 0.9 '
        "gamma: 0.5 power: 0.75 stepsize: 2 stepvalue: 1 stepvalue: 4 max_iter: 6 delta: 0.01 "
        "weight_decay: 0.01 iter_size: 2 clip_gradients: 1.5"
    )
    trainer, batches = oarlock.Trainer(solver), images(6, 2, 4, 5)
    weight = trainer.network.parameters["_ip.w0"]

    def gradients(w, step):
        return sum((each[:, :3] @ w.T - each[:, 3:]).T @ each[:, :3] / 4 for each in batches[step])

    expected = caffe_steps(
        kind, weight.value.astype(float), gradients, [0.05 * factor(t) for t in range(6)]
    )
    for batch in batches.reshape(12, 4, 5):
        trainer.step({"x": batch[:, :3], "t": batch[:, 3:]})
    assert_close(weight.value, expected)


def test_all_that_is_not_supported_is_in_one_message():
    more = """
layer { name: "a" type: "Python" bottom: "y" top: "a" python_param { module: "os" } }
layer { name: "b" type: "Concat" bottom: "y" bottom: "y" top: "b" concat_param { axis: 0 } }
layer { name: "c" type: "SoftmaxWithLoss" bottom: "a" bottom: "t" loss_param { weights: 1 } }
layer { name: "d" type: "ReLU" bottom: "b" top: "d" loss_weight: 1 }"""
    with pytest.raises(oarlock.ConfigError) as refusal:
        oarlock.load(net(LINE + more))
    assert [line.strip() for line in str(refusal.value).splitlines()[1:]] == [
        "the layer type 'Python': 'a' (net.prototxt:7)",
        "Concat along axis 0: 'b' (net.prototxt:8)",
        "the field loss_param.weights of SoftmaxWithLoss: 'c' (net.prototxt:9)",
        "a loss_weight on a layer that is no loss: 'd' (net.prototxt:10)",
        "To cut the net before that, and compute the rest from its outputs yourself, give "
        "`oarlock import` these options:",
        "--cut-after loss",
    ]


def test_blobs_are_fetched_from_their_last_writer_and_fed_by_their_name():
    network = oarlock.load(
        net("""
input: "x" input_dim: [1, 4, 1, 2]
layer { name: "copy" type: "Split" bottom: "x" top: "a:b" top: "kept" }
layer { name: "p" type: "Power" bottom: "x" top: "x" power_param { power: 3 scale: 2 shift: 1 } }
layer { name: "s" type: "Slice" bottom: "x" top: "left" top: "right"
  slice_param { slice_point: 1 } }
layer { name: "r" type: "Reshape" bottom: "right" top: "row"
  reshape_param { shape { dim: [0, -1] } } }
""")
    )
    x = images(2, 4, 1, 2)
    found = network.forward({"x": x}, ["x", "a:b", "kept", "row"])
    np.testing.assert_allclose(found["x"], (2 * x + 1) ** 3, 1e-4, 1e-5)
    np.testing.assert_equal(found["row"], found["x"][:, 1:].reshape(2, 6))
    assert_close([found["a:b"], found["kept"]], [x, x])


def changed_weights(change):
    weights = caffe.Net.FromString((CASE / "model.caffemodel").read_bytes())
    change(next(layer for layer in weights.layer if layer.blobs))
    return weights.SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            lambda: changed_weights(lambda layer: None)[:700],
            r"layer '\w+' promises [\d,]+ bytes, and",
        ),
        (
            lambda: changed_weights(lambda layer: layer.blobs[0].data.pop()),
            r"blob 0 of layer .* shape is",
        ),
        (
            lambda: changed_weights(lambda layer: layer.blobs.reverse()),
            r"'_\w+.w0' is \[.*\], but the array",
        ),
        (
            lambda: changed_weights(lambda layer: layer.ClearField("blobs")),
            "it has no values for '_",
        ),
        (lambda: b"\x12\xff\xff\xff\xff\xff\x0f", "cut short"),
    ],
)
def test_bad_weights(content, message):
    Path("bad.caffemodel").write_bytes(content())
    with pytest.raises(oarlock.DataError, match=message):
        oarlock.load(CASE / "model.prototxt", "bad.caffemodel")


def test_an_import_is_the_same_model_and_its_config_takes_the_caffemodel_too():
    given, feed = (
        (CASE / "model.prototxt", CASE / "model.caffemodel"),
        dict(np.load(CASE / "inputs.npz")),
    )
    assert run("import", *given, "-o", "new.safetensors").status == 0
    expected = oarlock.load(*given).forward(feed)
    for network in (oarlock.load("new.safetensors"), oarlock.load("new.yaml", given[1])):
        np.testing.assert_equal(network.forward(feed), expected)
    assert "would be overwritten" in run("import", *given, "-o", "new.yaml").err
    assert "the network is in a .prototxt" in run("summary", given[1]).err


def test_an_auxiliary_loss_does_not_give_the_prediction():
    heads = "".join(
        f"""layer {{ name: "{name}" type: "InnerProduct" bottom: "x" top: "{name}"
          inner_product_param {{ num_output: 3 }} }}
        layer {{ name: "{name}/loss" type: "SoftmaxWithLoss" bottom: "{name}" bottom: "label"
          loss_weight: {weight} }}"""
        for name, weight in (("aux", 0.3), ("main", 1))
    )
    inputs = 'input: ["x", "label"] input_shape { dim: [1, 4] } input_shape { dim: 1 }'
    model = oarlock.load(net(inputs + heads))
    oarlock.save(model, "model.safetensors")
    x = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    np.savez("data.npz", x=x, label=model.forward({"x": x}, "main")["main"].argmax(1))
    assert scored("model.safetensors", "data.npz")["accuracy"] == 1


def test_a_larger_input_is_cropped_in_the_middle_and_accuracy_needs_no_loss():
    text = """
    layer { name: "d" type: "Data" top: "data" top: "label" transform_param { crop_size: 4 } }
    layer { name: "f" type: "Flatten" bottom: "data" top: "f" }
    layer { name: "a" type: "Accuracy" bottom: "f" bottom: "label" top: "a"
      accuracy_param { ignore_label: 0 } }"""
    result = run("import", net(text), "--input-shape=data=1,6,9", "-o", "new")
    assert result.status == 0 and "only where there is a loss" in result.err
    x = np.arange(54, dtype=np.float32).reshape(1, 1, 6, 9)
    found = oarlock.load("new/config.yaml").forward({"data": x})
    assert list(found) == ["f"]
    assert_close(found["f"], x[..., 1:5, 2:6].reshape(1, -1))
    assert "is only 3" in run("import", net(text), "--input-shape=data=1,3,9", "-o", "small").err


def chain(*layers):
    lines = (f'layer {{ bottom: "x" top: "x" {each} }}' for each in layers)
    return net('input: "x" input_shape { dim: [1, 4] }' + "\n".join(lines))


def test_a_layer_s_own_phase_holds():
    x = np.arange(8, dtype=np.float32).reshape(2, 4)

    def result(layer, train):
        model = oarlock.load(chain(f'name: "a" {layer}'))
        return next(iter(model.forward({"x": x}, "x", train=train).values()))

    assert_close(result('type: "Dropout" phase: TEST', True), x)
    assert_close(result('type: "BatchNorm" phase: TEST', True), x / np.sqrt(1 + 1e-5))
    assert_close(
        result('type: "BatchNorm" phase: TRAIN', False), (x - x.mean(0)) / np.sqrt(4 + 1e-5)
    )


@pytest.mark.parametrize(
    ("layers", "status", "message"),
    [
        (['name: "a" type: "Dropout" phase: TRAIN'], 2, "drops in testing too"),
        (['name: "a" type: "PReLU"'] * 2, 2, "two layers with weights under one name"),
        (['name: "a" type: "PReLU" param { name: "w" lr_mult: 2 }'] * 2, 0, ""),
        (['type: "Slice" top: "y" top: "z"'], 2, "3 tops do not divide 4"),
        (['type: "Slice" slice_param { slice_point: 1 }'], 2, "1 values of slice_point"),
    ],
)
def test_what_would_differ_from_caffe_is_said(layers, status, message):
    result = run("import", chain(*layers), "-o", "new")
    assert result.status == status and message in result.err
