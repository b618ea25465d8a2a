"""Trainer on arrays in memory."""

from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, classifier_data, parse, run, scored, sequences

import oarlock
from oarlock import nn


def test_it_trains_tests_and_predicts_as_the_commands_do(project):
    run("train", project, "--save-dir=run")
    trainer, test = oarlock.Trainer(project), classifier_data(67, seed=1)
    history = trainer.train(classifier_data(200))
    assert [row["step"] for row in history] == [10, 20, 30, 40]
    for name, each in oarlock.load("run").parameters.items():
        np.testing.assert_equal(trainer.network.parameters[name].value, each.value)
    assert trainer.test(test).items() <= scored("run").items()
    right = trainer.predict(test)["out"].argmax(1) == test["label"]
    assert right.mean() == pytest.approx(scored("run")["accuracy"])


def test_a_built_network_is_trained_in_place_with_callbacks():
    x, t = nn.data("x", size=2), nn.data("t")
    y = nn.fc(x, size=1)
    net, points = nn.build(nn.square_error(y, t)), np.random.default_rng(0).random((100, 2))
    trainer = oarlock.Trainer(net, optimizer={"learning_rate": 0.3}, training={"batch_size": 10})
    steps, records = [], []

    def on_batch(step, cost):
        steps.append(step)
        if step == 295:
            trainer.stop()

    data = {x: points, t: points @ [2, -1] + 3}
    history = trainer.train(data, data, num_passes=99, on_batch=on_batch, on_pass=records.append)
    assert steps == list(range(1, 296)) and records == history and len(history) == 30
    assert net.forward({x: [[1, 1]]}, y)[y] == pytest.approx(4, abs=0.01)
    assert trainer.test(data)["cost"] == min(row["validation_cost"] for row in history)
    assert not list(Path().iterdir())


def test_each_call_has_its_own_schedule():
    trainer = oarlock.Trainer(parse(CLASSIFIER))
    first, second = (trainer.train(classifier_data(40), 0, num_passes=2) for _ in range(2))
    assert [row["learning_rate"] for row in first + second] == pytest.approx([0.01, 0.005] * 2)


def test_sequences_are_predicted_in_batches():
    y = nn.lstm(nn.data("x", size=3, sequence=True), size=2)
    net, fed = nn.build(nn.sum_cost(y)), {"x": sequences([3, 0, 1, 4, 2], 3)}
    found = oarlock.Trainer(net, training={"batch_size": 2}).predict(fed, y)[y]
    np.testing.assert_allclose(found.values, net.forward(fed, y)[y].values, atol=1e-6)
    assert found.lengths.tolist() == [3, 0, 1, 4, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": [0, 1]}, "'label' has 2 samples, but 'x' has 5"),
        ({"label": [0, 1, 2, 3, 0]}, "row 3 has the label 3"),
        ({"x": np.full((5, 84), np.nan)}, "row 0 has the value nan"),
        ({"lable": [0]}, "Did you mean 'label'"),
    ],
)
def test_the_arrays_are_checked_before_the_first_step(change, message):
    with pytest.raises(oarlock.DataError, match=message):
        oarlock.Trainer(parse(CLASSIFIER)).train(classifier_data(5) | change)


def test_predict_needs_no_label_however_the_cost_is_made():
    x, y = nn.data("x", size=3), nn.data("y", size=2)
    out, again = nn.fc(x, size=2, name="out"), nn.fc(x, size=3, name="again")
    cost = nn.sum_cost(nn.square(out - y)) + 0.5 * nn.square_error(again, x)
    assert list(oarlock.Trainer(nn.build(cost)).predict({"x": np.ones((4, 3))})) == ["out", "again"]
