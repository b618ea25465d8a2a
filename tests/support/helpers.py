"""What many tests need: short ways to write a model, data, and a command line."""

import contextlib
import csv
import io
import json
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import oarlock
from oarlock.cli import main
from oarlock.graph.graph import Graph
from oarlock.proto import yaml_format
from oarlock.proto.source import Source

ROOT = Path(__file__).parents[2]
CONFORMANCE = ROOT / "tests" / "conformance"
DEVICES = ["cpu", "reference"]

CLASSIFIER = """\
model:
  layers:
    - {name: x, type: data, shape: [2, 6, 7]}
    - {name: conv, type: exconv, num_filters: 4, conv_conf: {filter_size: 3}, active_type: relu}
    - {name: pool, type: pool, pool_conf: {pool_type: max, size_x: 2}}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data, size: 3, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
data: {train: train.npz, test: test.npz, validation: 0.2}
optimizer: {learning_method: adam, learning_rate: 1e-2, learning_rate_schedule: cosine}
training: {batch_size: 16, num_passes: 4}
"""


def classifier_data(samples, seed=0):
    """Three classes that differ in which row of the image is bright."""
    rng = np.random.default_rng(seed)
    label = rng.integers(3, size=samples)
    x = rng.random((samples, 2, 6, 7), np.float32)
    x[np.arange(samples), :, 2 * label] += 1
    return {"x": x, "label": label}


def parse(text):
    return yaml_format.parse(text, Source())


def model(*layers, rest=""):
    """A ModelConfig from each layer's YAML, without the braces."""
    return parse("layers:\n" + "".join(f"  - {{{layer}}}\n" for layer in layers) + rest)


def graph(*layers, rest=""):
    return Graph(model(*layers, rest=rest))


def network(*layers, rest="", device="cpu"):
    return oarlock.load(model(*layers, rest=rest), device=device)


def randomise(net, seed=0):
    """Gives every parameter, biases too, a random value, and returns the values."""
    rng = np.random.default_rng(seed)
    for parameter in net.parameters.values():
        parameter.set_value(rng.standard_normal(parameter.shape) / 2)
    return {name: parameter.value.astype(float) for name, parameter in net.parameters.items()}


def sequences(lengths, size, seed=0):
    return oarlock.Ragged(
        np.random.default_rng(seed).standard_normal((sum(lengths), size)), lengths
    )


def split(ragged):
    return np.split(ragged.values, ragged.lengths.cumsum()[:-1])


def after_fc(*layers, size=4):
    """A gradient case in which the layers read `x`, sequences that have a gradient."""
    return [
        "name: fed, type: data, size: 3, sequence: true",
        f"name: x, type: fc, size: {size}",
        *layers,
    ]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def idx_bytes(array, code=0x08):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    """Runs the command in this process. Any exception but an exit fails the test."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main(list(map(str, arguments)), prog_name="oarlock")
        except SystemExit as exit:
            status = exit.code
    return Result(status, out.getvalue(), err.getvalue())


def python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=400,
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def after_conv(*layers, channels=6):
    """A gradient case in which the layers read `x`, an image that has a gradient."""
    return [
        "name: fed, type: data, shape: [2, 5, 7]",
        f"name: x, type: exconv, num_filters: {channels}, conv_conf: {{filter_size: 1}}",
        *layers,
    ]


def output_of(layer, device="cpu", **feed):
    """The output of one layer, with a data layer for each array."""
    data = [f"name: {name}, type: data, shape: {list(np.shape(a)[1:])}" for name, a in feed.items()]
    return network(*data, f"name: y, {layer}", device=device).forward(feed, "y")["y"]


def images(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def write_table(name, rows, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return Path(name)


def fitted_run(data, *options, passes=None, folder="run"):
    """`init` and `train`. Returns what init printed."""
    made = run("init", data, *options, "-o", "net.yaml")
    assert made.status == 0, made.err
    trained = run(
        "train", "net.yaml", "--save-dir", folder, *([f"--num-passes={passes}"] if passes else [])
    )
    assert trained.status == 0, trained.err
    return made.out


WINDOWED = """
model:
  layers:
    - {name: history, type: data}
    - {name: latest, type: slice, start: -1}
    - {name: changes, type: elementwise_sub, inputs: [history, latest]}
    - {name: change, type: fc, bias: false}
    - {name: out, type: addto, inputs: [change, latest]}
    - {name: y, type: data}
    - {type: square_error, inputs: [out, y]}
  parameters: [{name: _change.w0, initial_std: 0}]
data:
  validation: 0.15
  time_column: "1"
  columns:
    - {layer: history, type: window, column: y, window: 14}
    - {layer: y, type: number, column: y}
training: {batch_size: 16}
"""


def windowed_run(data, passes):
    """Trains a model that predicts the column y from a `window` of the rows before."""
    Path("net.yaml").write_text(WINDOWED.replace("data:\n", f"data:\n  train: {data}\n"))
    trained = run("train", "net.yaml", "--save-dir=run", f"--num-passes={passes}")
    assert trained.status == 0, trained.err


def predicted(*arguments, command="predict"):
    result = run(command, *arguments)
    assert result.status == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def forecasted(*arguments):
    return predicted(*arguments, command="forecast")


def scored(*arguments):
    result = run("test", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def require_onnxruntime():
    """It has no wheel for the newest Python."""
    return pytest.importorskip("onnxruntime")


def onnx_session(path):
    return require_onnxruntime().InferenceSession(path)


def assert_export_is_checked(result):
    assert result.status == 0, result.err
    require_onnxruntime()
    assert "onnxruntime is within" in result.out


def days_after(date, days):
    """A date, or an array of them, so many days later."""
    return np.datetime64(date) + np.asarray(days).astype("m8[D]")
