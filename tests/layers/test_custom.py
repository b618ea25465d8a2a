from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, assert_close, images, network, python, run, scored, sequences

import oarlock
from oarlock import nn
from oarlock.layers import registry

PLUGIN = '''
import numpy as np
import oarlock

@oarlock.register_layer("swish")
class Swish:
    """x * sigmoid(beta * x), with a gain for each channel."""

    def __init__(self, beta: float = 1):
        self.beta = beta

    def parameters(self, shape):
        return {"gain": ((shape[0], 1, 1), oarlock.nn.Constant(1))}

    def forward(self, x, gain):
        self.gate = 1 / (1 + np.exp(-self.beta * x))
        return gain * x * self.gate

    def backward(self, dy, x, gain):
        slope = self.gate + self.beta * x * self.gate * (1 - self.gate)
        return dy * gain * slope, (dy * x * self.gate).sum((0, 2, 3))[:, None, None]
'''
POOL = "    - {name: pool"


@pytest.fixture(autouse=True)
def no_custom_layers(monkeypatch):
    monkeypatch.setattr(registry, "_CUSTOM", {})


@pytest.fixture
def with_swish(project):
    own = "    - {name: mine, type: swish, options: {beta: 1.5}}\n"
    project.write_text(CLASSIFIER.replace(POOL, own + POOL))
    Path("mine.py").write_text(PLUGIN)


@pytest.mark.usefixtures("with_swish")
def test_a_wrong_backward_is_caught_and_a_right_one_trains():
    Path("wrong.py").write_text(PLUGIN.replace("+ self.beta * x", "+ x"))
    result = run("checkgrad", "net.yaml", "--plugin=wrong.py")
    assert result.status == 1 and "the gradient of layer 'mine' is wrong" in result.err
    options = "--plugin=mine.py", "--checkgrad", "--num-passes=12", "--save-dir=run"
    assert run("train", "net.yaml", *options).status == 0
    assert scored("run")["accuracy"] > 0.95
    assert (oarlock.load("run").parameters["_mine.gain"].value != 1).all()
    assert "options.beta" in run("layers", "swish").out
    registry._CUSTOM.clear()
    assert "A custom layer needs --plugin FILE" in run("test", "run").err


def install_mine():
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[oarlock.layers]\na = mine\nb = gone\n")


def test_a_registered_layer_shadows_a_built_in_one(caplog):
    @oarlock.register_layer("cos")
    class Cos:
        def forward(self, x):
            return np.cos(x)

        def backward(self, dy, x):
            return -dy * np.sin(x)

    assert "the custom layer 'cos' takes the place of the built-in one" in caplog.text
    x = images(2, 3)
    written = network("name: x, type: data, size: 3", "name: y, type: cos", device="reference")
    built = nn.build(nn.cos(nn.data("x", size=3), name="y"), device="reference")
    for each in (written, built):
        assert_close(each.forward({"x": x})["y"], np.cos(x))


def test_an_installed_layer_shadows_a_built_in_one_and_yields_to_a_plugin_file(project):
    project.write_text(CLASSIFIER.replace(POOL, "    - {name: mine, type: prelu}\n" + POOL))
    Path("mine.py").write_text(PLUGIN.replace('"swish"', '"prelu"'))
    Path("own.py").write_text(Path("mine.py").read_text().replace("gain", "own"))
    install_mine()
    result = python("-m", "oarlock", "summary", "net.yaml")
    assert "_mine.gain 4x1x1" in result.out and "'prelu' takes the place" in result.err
    assert (
        "_mine.own 4x1x1" in python("-m", "oarlock", "summary", "net.yaml", "--plugin=own.py").out
    )


@pytest.mark.usefixtures("with_swish")
def test_an_installed_package_can_add_a_layer():
    install_mine()
    result = python("-m", "oarlock", "summary", "net.yaml")
    assert "_mine.gain 4x1x1" in result.out and "the plugin gone failed" in result.err


@pytest.mark.usefixtures("with_swish")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy", "import numbpy", "mine.py:2: the plugin failed: ModuleNotFoundError"),
        ("def backward", "def back", "needs a method backward"),
        ("beta: float = 1", "alpha=1", "net.yaml:5: layer 'mine': it has no option 'beta'"),
        ("beta: float = 1", "beta: int", "option beta is 1.5"),
        ("beta: float = 1", "beta, gamma", "it needs the option gamma"),
        ("shape[0], 1, 1", "0,", "the shape of its parameter 'gain' is"),
        ("return gain * x", "x *= 2; return x", "failed with ValueError at mine.py:17"),
        ("return gain * x * self.gate", "return x[:, 0]", "must be an array of [3, 4, 4, 5]"),
        ("[:, None, None]", "", "the gradient of 'gain' must be an array of [4, 1, 1], not [4]"),
        ("return dy * gain * slope, ", "return ", "must return 2 gradients"),
    ],
)
def test_mistakes(old, new, message):
    Path("mine.py").write_text(PLUGIN.replace(old, new))
    result = run("checkgrad", "net.yaml", "--plugin=mine.py")
    assert result.status == 2 and message in result.err


def test_arrays_come_and_go_in_the_public_order():
    @oarlock.register_layer("first_rows")
    class FirstRows:
        def __init__(self, rows=1):
            self.rows = rows

        def output_shape(self, a, b):
            return a[0], self.rows, a[2]

        def forward(self, a, ids):
            return a[:, :, : self.rows] * ids[:, None, None, None]

        def backward(self, dy, a, ids):
            return None, None

    x, ids = nn.data("x", shape=[2, 3, 4]), nn.data("ids", size=9, ids=True)
    y, fed = nn.first_rows(-x, ids, rows=2), images(1, 2, 3, 4)
    net = nn.build(y)
    assert_close(net.forward({x: fed, ids: [5]}, y)[y], -5 * fed[:, :, :2])
    assert "rows=2" in net.get_graph().get_code()


def test_it_can_ask_for_the_mode_the_lengths_and_random_numbers():
    seen = []

    @oarlock.register_layer("noise")
    class Noise:
        def forward(self, x, train, lengths, rng):
            seen.append((train, lengths.tolist(), rng.random()))
            return x

        def backward(self, dy, x, rng):
            seen.append(rng.random())
            return dy

    net = network(
        "name: x, type: data, size: 2", "type: fc, size: 2", "type: noise", "type: sum_cost"
    )
    for _ in range(2):
        net.forward({"x": sequences([1, 2], 2)}, train=True)
        net.backward()
    assert seen[0] == (True, [1, 2], seen[1]) and seen[1] != seen[3]
    assert np.any(net.parameters["_fc1.w0"].grad)
