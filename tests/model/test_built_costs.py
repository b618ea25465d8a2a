"""What is predicted by a model whose cost is built from layers."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import images, network, onnx_session, predicted, run, write_table

import oarlock

SUBTRACTED = ["name: miss, type: elementwise_sub, inputs: [y, out]"]
NEGATED = [
    "name: minus, type: slope_intercept, slope: -1, inputs: out",
    "type: addto, inputs: [minus, y]",
]
SQUARED = ["type: activation, active_type: square", "name: cost, type: sum_cost"]
# (out - y)^2, less the y^2 that no weight changes.
EXPANDED = [
    "name: twice, type: elementwise_mul, inputs: [out, y]",
    "name: middle, type: slope_intercept, slope: -2",
    "name: first, type: activation, active_type: square, inputs: out",
    "type: addto, inputs: [first, middle]",
    "name: cost, type: sum_cost",
]
NEW = np.array([0.2, 0.8])


def train(*cost, out="size: 1", outputs=(), target="number"):
    a = np.linspace(0, 1, 64)
    y = 1000 + 500 * a if target == "number" else np.where(a > 0.5, 7, 3)
    write_table("train.csv", [("a", "y"), *zip(a, y, strict=True)])
    write_table("new.csv", [("a",), *NEW[:, None]])
    layers = ("name: x, type: data", f"name: out, type: fc, {out}", "name: y, type: data", *cost)
    Path("net.yaml").write_text(f"""
model:
  layers: [{", ".join(f"{{{each}}}" for each in layers)}]
  output_layer_names: {json.dumps(outputs)}
data:
  train: train.csv
  columns: [{{layer: x, type: number, column: a}}, {{layer: y, type: {target}, column: y}}]
optimizer: {{learning_method: momentum, learning_rate: 0.2}}
training: {{batch_size: 8, num_passes: 3}}
""")
    result = run("train", "net.yaml", "--save-dir=run", "--device=reference")
    assert result.status == 0, result.err


def assert_predicts_the_target(title="prediction"):
    found = [float(row[title]) for row in predicted("run", "new.csv")]
    np.testing.assert_allclose(found, 1000 + 500 * NEW, atol=1)


@pytest.mark.parametrize(
    "cost",
    [SUBTRACTED + SQUARED, NEGATED + SQUARED, ["type: square_error, inputs: [y, out]"]],
    ids=["subtracted", "negated", "target first"],
)
def test_the_prediction_is_in_the_target_s_units_and_needs_no_target(cost):
    train(*cost)
    assert_predicts_the_target()


def test_several_predictions_of_one_target_are_exported_in_its_units():
    train(*SUBTRACTED, *SQUARED, out="size: 2")
    assert_predicts_the_target("prediction_2")
    assert run("export", "run", "-o", "model.onnx").status == 0
    (found,) = onnx_session("model.onnx").run(None, {"x": np.float32([[0.2]])})
    np.testing.assert_allclose(found, [[1100, 1100]], atol=1)


@pytest.mark.parametrize(
    "cost",
    [
        EXPANDED,
        [*EXPANDED, "name: unread, type: elementwise_sub, inputs: [y, out]"],
        [
            *SUBTRACTED,
            "name: more, type: fc, size: 1, inputs: x",
            "type: elementwise_sub, inputs: [miss, more]",
            *SQUARED,
        ],
    ],
    ids=["no difference", "an unread error", "in two parts"],
)
def test_a_cost_that_does_not_show_the_prediction_asks_for_its_name(cost):
    train(*cost)
    for command in (("predict", "run", "train.csv"), ("export", "run", "-o", "model.onnx")):
        result = run(*command)
        assert result.status == 2 and "output_layer_names: [LAYER, cost]" in result.err


def test_the_export_bounds_a_far_input_as_predict_does():
    train("type: square_error, inputs: [out, y]")
    write_table("new.csv", [("a",), (50,)])
    assert run("export", "run", "-o", "model.onnx").status == 0
    (found,) = onnx_session("model.onnx").run(None, {"x": np.float32([[50]])})
    (row,) = predicted("run", "new.csv")
    np.testing.assert_allclose([found.item(), float(row["prediction"])], 1750, atol=2)


def test_an_output_that_is_named_is_predicted():
    train(*EXPANDED, outputs=["out", "cost"])
    assert_predicts_the_target()


def test_named_probabilities_have_the_names_of_their_classes():
    entropy = (
        "name: logs, type: activation, active_type: log, inputs: out",
        "type: elementwise_mul, inputs: [logs, y]",
        "type: slope_intercept, slope: -1",
        "name: cost, type: sum_cost",
    )
    train(*entropy, out="size: 2, active_type: softmax", outputs=["out"], target="category")
    assert [row["prediction"] for row in predicted("run", "new.csv")] == ["3", "7"]


def test_an_autoencoder_gives_back_its_columns_in_their_units():
    train("type: square_error, inputs: [out, x]")
    found = [float(row["prediction"]) for row in predicted("run", "new.csv")]
    np.testing.assert_allclose(found, NEW, atol=0.01)


def test_a_trainer_predicts_no_loss_when_it_is_fed_the_target():
    inputs = "name: y, type: data, size: 1", "name: x, type: data, size: 1"
    feed = {"x": images(4, 1), "y": images(4, 1, seed=1)}

    def trainer(cost):
        return oarlock.Trainer(network(*inputs, "name: out, type: fc, size: 1", *cost))

    assert list(trainer(SUBTRACTED + SQUARED).predict(feed)) == ["out"]
    with pytest.raises(oarlock.Error, match="give it as `fetch`"):
        trainer(EXPANDED).predict(feed)
