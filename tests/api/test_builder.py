import numpy as np
import pytest
from helpers import (
    DEVICES,
    ROOT,
    assert_close,
    classifier_data,
    images,
    python,
    run,
    scored,
    sequences,
)

import oarlock
from oarlock import nn
from oarlock.layers.registry import registered_types
from oarlock.proto import write_message


def lenet(device="cpu"):
    features = nn.Sequential(
        nn.exconv(num_filters=6, filter_size=3, padding=1, active_type="relu"),
        nn.pool(size_x=2),
        nn.exconv(num_filters=16, filter_size=5, active_type="relu"),
        nn.pool(size_x=2),
        name="features",
    )
    whole = nn.Sequential(features, nn.Sequential(nn.fc(size=120), nn.fc(size=84), nn.fc(size=10)))
    return nn.build(whole(nn.data("x", shape=[None, 1, 28, 28])), device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_apply_sets_what_sublayers_reads_and_forward_uses(device):
    net, wanted, seen = lenet(device), {"fc": (0.9, -0.1), "exconv": (0.7, -0.2)}, []
    feed = {"x": np.zeros((2, 1, 28, 28))}
    net.forward(feed)

    def set_values(layer):
        seen.append(layer.name)
        if layer.type in wanted:
            layer.weight.set_value(np.full(layer.weight.shape, wanted[layer.type][0]))
            layer.bias.set_value(wanted[layer.type][1])

    assert net.apply(set_values) is net
    assert seen == [
        *("x", "exconv1", "pool1", "exconv2", "pool2", "features"),
        *("fc1", "fc2", "fc3", "sequential_2", "sequential"),
    ]
    layers = net.sublayers()
    assert [each.name for each in layers[1:4]] == ["sequential", "features", "exconv1"]
    assert sum(each.type in wanted for each in layers) == 5
    for each in layers:
        if each.type in wanted:
            assert each.weight.dtype == np.float32
            assert_close(each.weight.numpy(), wanted[each.type][0])
            assert_close(each.bias.numpy(), wanted[each.type][1])
        else:
            assert each.weight is each.bias is None
    assert_close(net.forward(feed)["fc3"], ((-0.1 * 120 * 0.9 - 0.1) * 84 * 0.9) - 0.1)
    assert_close(net.forward({"x": feed["x"] + 1}, "exconv1")["exconv1"][:, :, 5, 5], 9 * 0.7 - 0.2)


def test_a_name_given_twice_is_a_prefix_and_shares_nothing():
    x, y, z = (nn.data(name, size=1) for name in "xyz")
    first, second = nn.elementwise_add(x, y, name="add"), nn.elementwise_add(y, z, name="add")
    total = first + second
    found = nn.build(total).forward(
        {x: [2], "y": [3], z: [5]}, fetch=[first, second, total, "add_2"]
    )
    assert [each.item() for each in found.values()] == [5, 8, 13, 8]
    twice = nn.build(nn.fc(nn.fc(x, size=1, name="f"), size=1, name="f"))
    assert list(twice.parameters) == ["_f.w0", "_f.wbias", "_f_2.w0", "_f_2.wbias"]


def test_arithmetic_with_values_numbers_and_parameters():
    x, w = nn.data("x", size=2), nn.create_parameter([2], nn.Constant(2.0), name="w")
    y = 1 - (np.float32(3) * x - w) * w / 4 + -x
    net = nn.build(y)
    assert_close(net.forward({"x": [[1, 2], [0, 0]]}, y)[y], [[-0.5, -3], [2, 2]])
    assert list(net.parameters) == ["w"]


def test_one_test_clone_fetches_four_layers():
    picture, cube = nn.data("picture", shape=[1, 2, 2]), nn.data("cube", shape=[1, 2, 2])
    steps, ragged = nn.data("steps", size=64), nn.data("ragged", size=1)
    scale, shift = (nn.create_parameter([1], nn.Constant(n)) for n in (2.0, 0.5))
    values = [
        nn.affine_channel(picture, weight=scale, bias=shift),
        nn.similarity_focus(cube, axis=1, indexes=[0]),
        nn.add_position_encoding(steps, alpha=1.0, beta=1.0),
        nn.sequence_reverse(ragged),
    ]
    feed = {
        "picture": np.ones((1, 1, 2, 2)),
        "cube": [[[[0.8, 0.1], [0.4, 0.5]]]],
        "steps": np.ones((1, 32, 64)),
        "ragged": oarlock.Ragged(np.arange(4.0)[:, None], [1, 3]),
    }
    found = list(nn.build(*values).clone(for_test=True).forward(feed, values).values())
    assert_close(found[0], np.full((1, 1, 2, 2), 2.5))
    assert_close(found[1], [[np.eye(2)]])
    angles = np.arange(32)[:, None] / 10000 ** (np.arange(32) / 31)
    assert_close(found[2].values, 1 + np.hstack([np.sin(angles), np.cos(angles)]))
    assert (found[3].values.ravel().tolist(), found[3].lengths.tolist()) == ([0, 3, 2, 1], [1, 3])


def test_a_test_clone_shares_the_weights_and_never_trains():
    x = nn.data("x", size=50)
    y = nn.batch_norm(nn.fc(x, size=4, drop_rate=0.5), name="y")
    net = nn.build(nn.sum_cost(y))
    clone, feed = net.clone(for_test=True), {"x": images(8, 50)}
    net.parameters["_y.wbias"].set_value(7)
    expected = net.forward(feed, "y")["y"]
    np.testing.assert_equal(clone.forward(feed, "y", train=True)["y"], expected)
    assert not net.parameters["_y.w1"].value.any() and expected.mean() > 5
    with pytest.raises(oarlock.Error, match="no backward pass"):
        clone.backward()
    net.forward(feed, train=True)
    clone.forward(feed)
    assert net.backward() == pytest.approx(8 * 4 * 7, rel=1e-5)
    net.forward(feed, train=True)
    clone.parameters["_y.wbias"].set_value(1)
    with pytest.raises(oarlock.Error, match="on the same weights"):
        net.backward()


def test_a_layer_that_is_called_twice_shares_its_parameters():
    tower = nn.Sequential(nn.fc(size=3), nn.batch_norm(), nn.lstm(size=2))
    a, b = (tower(nn.data(name, size=4, sequence=True)) for name in "ab")
    net = nn.build(a, b)
    assert len(net.parameters) == len(nn.build(a).parameters)
    found = net.forward(dict.fromkeys("ab", sequences([2, 3], 4)), [a, b, b["state"]])
    np.testing.assert_equal(found[a].values, found[b].values)


def test_initializers():
    x = nn.data("x", size=200)
    y = nn.fc(x, size=100, weight=nn.Uniform(1, 3), bias=nn.Normal(5, 0.01))
    net = nn.build(y, parameters=[{"name": "*", "initializer": "he"}])
    w, b = (each.value for each in net.parameters.values())
    assert (w.min(), w.max(), b.mean()) == pytest.approx((1, 3, 5), abs=0.01)


def test_the_command_line_trains_what_is_built_and_opens_what_is_saved():
    out = nn.Sequential(nn.fc(size=8), nn.relu(), nn.fc(size=3), nn.softmax())
    net = nn.build(nn.cross_entropy(out(nn.data("x", shape=[2, 6, 7])), nn.data("label")))
    np.savez("train.npz", **classifier_data(200))
    write_message(net.get_config(), "net.yaml")
    options = "--set=data.train=train.npz", "--set=optimizer.learning_rate=0.02"
    assert run("train", "net.yaml", "--save-dir=run", *options).status == 0
    trained = oarlock.load("run")
    assert [each.name for each in trained.sublayers()] == [each.name for each in net.sublayers()]
    oarlock.save(trained, "copy.safetensors")
    assert scored("copy.safetensors", "train.npz") == scored("run", "train.npz")


X = nn.data("x", shape=[1, 4, 4])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.exconv(X, num_filters=1, filter_size=5), "a 5x5 filter does not fit"),
        (lambda: nn.exconv(kernel_size=3), "Did you mean 'filter_size'"),
        (lambda: nn.fc(size="ten"), "size is 'ten'. It takes a whole number"),
        (lambda: nn.fc(10), "Give its fields by name"),
        (lambda: nn.fc(size=len), "cannot hold a builtin"),
        (lambda: nn.pool(X, X, size_x=2), "takes one input, not 2"),
        (lambda: nn.pool(X, size_x=2, weight=nn.Constant(1)), "it has no weight"),
        (lambda: nn.fc(X, size=2, bias=nn.create_parameter(3)), r"create_parameter\(\[2\]\)"),
        (lambda: X + np.ones(3), "comes in through nn.data"),
        (lambda: X["state"], "no output 'state'"),
        (lambda: nn.Sequential(X), "a layer with no inputs yet"),
        (lambda: nn.build(nn.fc(size=1)), "Call a layer"),
        (lambda: nn.build(X).forward({X: np.ones((1, 16))}, -X), "is not in this network"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(oarlock.Error, match=message):
        mistake()


def test_every_layer_has_a_function_and_the_types_are_current():
    assert {name.replace("-", "_") for name in registered_types()} <= set(dir(nn))
    with pytest.raises(AttributeError, match="Did you mean 'exconv'"):
        nn.Conv2d  # noqa: B018
    written = python(ROOT / "tools" / "builder_stub.py").out
    assert written == (ROOT / "nn.pyi").read_text("utf-8"), "run `make generate`"
