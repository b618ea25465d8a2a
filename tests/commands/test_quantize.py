import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import network, predicted, run, scored, write_table
from safetensors.numpy import load_file

import oarlock
from oarlock.model import model_file
from oarlock.model.predictor import TablePredictor

CONFIG = """
model:
  layers:
    - {name: x, type: data}
    - {type: fc, size: 96, active_type: relu}
    - {name: wide, type: fc, size: 200, active_type: relu}
    - {name: out, type: fc, size: 1}
    - {name: y, type: data}
    - {type: square_error, inputs: [out, y]}
data:
  train: rows.csv
  validation: 0.3
  columns:
    - {layer: x, type: number, column: [a, b]}
    - {layer: y, type: number, column: y}
optimizer: {learning_method: adam}
training: {num_passes: 5, calibrate: true}
"""
WRITER = """
model:
  generation: {probabilities: out, previous: text, max_length: 12}
  layers:
    - {name: text, type: data}
    - {type: embedding, size: 192, inputs: [{input_layer_name: text, input_parameter_name: table}]}
    - {name: step, type: each_step}
    - {name: before, type: memory, of: h, size: 192}
    - {name: h, type: fc, size: 192, inputs: [step, before], active_type: tanh}
    - {type: recurrent_group}
    - {name: body, type: transformer_decoder, num_heads: 2}
    - name: out
      type: fc
      transposed: true
      active_type: softmax
      inputs: [{input_layer_name: body, input_parameter_name: table}]
    - {name: next, type: data}
    - {type: cross_entropy, inputs: [out, next]}
data: {train: book.txt, text: {layer: text, next_layer: next, steps: 16}}
optimizer: {learning_method: adam}
training: {num_passes: 8, batch_size: 8}
"""


def exported(config, *data):
    Path("net.yaml").write_text(config)
    trained = run("train", "net.yaml", "--save-dir", "run")
    assert trained.status == 0, trained.err
    result = run("export", "run", *data, "-o", "small.safetensors", "--quantize", "int8")
    assert result.status == 0, result.err
    return result.out


@pytest.fixture
def printed():
    rows = np.random.default_rng(0).standard_normal((400, 2))
    write_table("rows.csv", [("a", "b", "y"), *((a, b, a * b + a) for a, b in rows)])
    return exported(CONFIG, "rows.csv")


def test_it_prints_the_scores_that_test_gives_and_every_command_takes_the_file(printed):
    before, after = (scored(model, "rows.csv")["cost"] for model in ("run", "small.safetensors"))
    assert before != after and after == pytest.approx(before, rel=0.05)
    (line,) = (line for line in printed.splitlines() if line.startswith("cost"))
    assert [float(each) for each in line.split()[1:]] == pytest.approx([before, after], rel=1e-3)
    assert load_file("small.safetensors")["_wide.w0"].dtype == np.int8
    for command in (
        ("predict", "small.safetensors", "rows.csv", "--interval", "0.9"),
        ("predict", "small.safetensors", "rows.csv", "--device", "reference"),
        ("explain", "small.safetensors", "rows.csv"),
        ("summary", "small.safetensors"),
        ("export", "small.safetensors", "-o", "small.onnx"),
    ):
        result = run(*command)
        assert result.status == 0, result.err


def test_one_row_is_predicted_as_it_is_among_many(printed):
    Path("one.csv").write_text("".join(Path("rows.csv").read_text().splitlines(True)[:2]))
    one, many = (predicted("small.safetensors", name) for name in ("one.csv", "rows.csv"))
    assert float(one[0]["prediction"]) == pytest.approx(float(many[0]["prediction"]), abs=1e-5)


def test_a_shape_that_does_not_fit_is_refused_as_the_file_opens(printed):
    result = run("summary", "small.safetensors", "--set", "model.layers.wide.size=201")
    assert result.status and "small.safetensors: parameter '_wide.w0' is [96, 201]" in result.err


def test_training_it_is_refused(printed):
    for command in (
        ("train", "small.safetensors", "--set", "data.train=rows.csv", "--save-dir", "again"),
        ("train", "net.yaml", "--init-model-path", "small.safetensors", "--save-dir", "again"),
        ("checkgrad", "small.safetensors"),
        ("time", "small.safetensors"),
        ("export", "small.safetensors", "-o", "twice.safetensors", "--quantize", "int8"),
    ):
        result = run(*command)
        assert result.status and "quantized to int8" in result.err, command
    assert not Path("again/model.safetensors").exists()
    net = oarlock.load("small.safetensors")
    feed = {"x": np.ones((2, 2)), "y": np.ones((2, 1))}
    assert np.isfinite(net.forward(feed, fetch=["out"])["out"]).all()
    for attempt in (
        lambda: net.forward(feed, train=True),
        lambda: net.parameters["_wide.w0"].set_value(np.zeros((96, 200))),
        lambda: oarlock.Trainer("small.safetensors").step(feed),
    ):
        with pytest.raises(oarlock.Error, match="quantized to int8"):
            attempt()


def test_the_packed_weights_give_the_same_file_again(printed):
    predictor = TablePredictor.open("small.safetensors")
    predictor.predict(Path("rows.csv"))
    for weights in (predictor.weights, pickle.loads(pickle.dumps(predictor.weights))):
        content = b"".join(model_file.encode(predictor.resolved.config, weights))
        assert content == Path("small.safetensors").read_bytes()


def test_a_language_model_with_a_tied_table_and_a_group_writes_what_it_did():
    Path("book.txt").write_text("the quick brown fox jumps over a lazy dog. " * 60)
    exported(WRITER)
    assert load_file("small.safetensors")["table"].dtype == np.int8
    for model in ("run", "small.safetensors"):
        assert run("generate", model, "the quick").out == " brown \n"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("-o", "a.onnx", "--quantize", "int8"), "End its name in .safetensors"),
        (("-o", "a.safetensors"), "or add --quantize int8"),
        (("rows.csv", "-o", "a.onnx"), "DATA is for scoring"),
        (("-o", "run/model.safetensors", "--quantize", "int8"), "run/model.safetensors"),
    ],
)
def test_mistakes_in_the_options(printed, arguments, problem):
    model = Path("run/model.safetensors").read_bytes()
    result = run("export", "run", *arguments)
    assert result.status and problem in result.err.replace("\\", "/")
    assert Path("run/model.safetensors").read_bytes() == model


def test_a_model_that_predicts_holds_each_weight_once():
    net = network(
        "name: x, type: data, shape: [256, 2, 2]",
        "type: exconv, num_filters: 512, conv_conf: {filter_size: 3, padding: 1}",
        "type: batch_norm, active_type: relu",
        "name: out, type: fc, size: 600",
    )
    oarlock.save(net, "net.safetensors")
    x = np.random.default_rng(0).random((20, 256, 2, 2), np.float32)
    expected = net.forward({"x": x})["out"]
    np.save("x.npy", x)
    list(TablePredictor.open("net.safetensors").arrays(Path("x.npy")))  # imports, and kernels
    tracemalloc.start()
    try:
        predictor = TablePredictor.open("net.safetensors")
        found = np.concatenate(list(predictor.arrays(Path("x.npy"))))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert 1 < held / Path("net.safetensors").stat().st_size < 1.3


def test_a_matrix_that_meets_massive_activations_stays_in_float32():
    net = network(
        "name: ids, type: data, size: 4, ids: true",
        "name: table, type: embedding, size: 64",
        "name: first, type: fc, size: 64, active_type: tanh",
        "name: second, type: fc, size: 64",
    )
    table = np.ones((4, 64))
    table[0, 7] = 5000
    net.parameters["_table.w0"].set_value(table)
    oarlock.save(net, "net.safetensors")
    assert (
        run("export", "net.safetensors", "-o", "small.safetensors", "--quantize=int8").status == 0
    )
    types = {name: each.dtype for name, each in load_file("small.safetensors").items()}
    assert (types["_first.w0"], types["_second.w0"]) == (np.float32, np.int8)
