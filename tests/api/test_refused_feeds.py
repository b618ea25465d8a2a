"""Feeds that would give a wrong answer in silence."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import assert_close, images, model, network, parse, run, write_table

import oarlock
from oarlock.proto import write_message

LINE = """
model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc}
    - {name: y, type: data}
    - {name: cost, type: square_error, inputs: [out, y]}
data:
  train: t.csv
  columns: [{layer: x, type: number, column: a}, {layer: y, type: number, column: y}]
"""
WEIGHTED = (
    "name: x, type: data, size: 1",
    "name: out, type: fc, size: 1",
    "name: y, type: data",
    "name: w, type: data",
    "name: cost, type: square_error, inputs: [out, y, w]",
)
RAW = [1000.0, 1010.0, 1020.0]


@pytest.mark.parametrize(
    "table", [pd.DataFrame({"a": RAW}), pd.Series(RAW), pa.table({"a": RAW}), pa.array(RAW)]
)
def test_a_table_is_not_taken_for_preprocessed_values(table):
    write_table("t.csv", [("a", "y"), *zip(RAW, RAW, strict=True)])
    trainer = oarlock.Trainer(parse(LINE), device="reference")
    for call in (
        trainer.train,
        trainer.test,
        trainer.step,
        trainer.predict,
        trainer.network.forward,
    ):
        with pytest.raises(oarlock.DataError, match=r"'y' takes values that .*oarlock predict"):
            call({"x": images(3, 1), "y": table})


def test_a_model_without_preprocessing_takes_a_table():
    net = network(*WEIGHTED[:2], device="reference")
    assert_close(net.forward({"x": pd.DataFrame(RAW)})["out"], net.forward({"x": RAW})["out"])


@pytest.mark.parametrize("weight", [-0.5, np.nan, np.inf])
def test_a_bad_row_weight_is_refused_with_its_row(weight):
    feed = {"x": images(3, 1), "y": images(3, 1), "w": np.array([0, 1, weight])}
    trainer, message = oarlock.Trainer(network(*WEIGHTED)), f"row 2 has the weight {weight}"
    for call in (trainer.train, trainer.test, trainer.step, trainer.network.forward):
        with pytest.raises(oarlock.DataError, match=message):
            call(feed)
    np.savez("data.npz", **feed)
    write_message(model(*WEIGHTED), "net.yaml")
    result = run("train", "net.yaml", "--set=data.train=data.npz", "--save-dir=run")
    assert result.status == 2 and f"data.npz: data layer 'w': {message}" in result.err


def test_predict_names_the_row_that_gives_nan():
    layers = "name: x, type: data, size: 1, sequence: true", "type: activation, active_type: sqrt"
    oarlock.save(network(*layers), "model.safetensors")
    np.savez("data.npz", x=[[1.0], [1], [1], [-1], [1]], **{"x.lengths": [2, 1, 2]})
    assert (
        "data.npz, row 2: the model gives NaN"
        in run("predict", "model.safetensors", "data.npz").err
    )


def test_predict_names_the_line_whose_sequences_differ_in_length():
    config = parse("""
    model:
      layers:
        - {name: words, type: data}
        - {name: a, type: embedding, size: 2}
        - {name: tags, type: data}
        - {name: b, type: embedding, size: 2}
        - {type: concat, inputs: [a, b]}
    data:
      train: train.csv
      format: csv
      header: true
      columns: [{layer: words, column: words}, {layer: tags, column: tags}]
    """)
    rows = [("words", "tags"), ("a b", "x y")]
    write_table("train.csv", rows)
    write_table("new.csv", [*rows, ("a b", "x")])
    oarlock.save(oarlock.load(config), "model.safetensors")
    result = run("predict", "model.safetensors", "new.csv")
    assert result.status == 2 and "new.csv:3" in result.err
    assert "Its sequences: 'words' has 2 steps, 'tags' has 1 step." in result.err


def test_a_cross_entropy_with_no_softmax_is_not_trained():
    layers = "name: x, type: data, size: 2", "name: out, type: fc, size: 3, active_type: sigmoid"
    net = network(*layers, "name: y, type: data", "type: cross_entropy, inputs: [out, y]")
    with pytest.raises(oarlock.ConfigError, match="never lowers the others"):
        oarlock.Trainer(net)
