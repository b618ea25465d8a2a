import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, DEVICES, assert_close, classifier_data, parse

import oarlock

LINEAR = """
model:
  layers:
    - {name: x, type: data, size: 3}
    - {name: y, type: fc, size: 2}
    - {name: t, type: data}
    - {type: square_error, inputs: [y, t]}
"""


def momentum_rule(momentum):
    def step(state, gradient, _):
        state["v"] = momentum * state.get("v", 0) + gradient
        return state["v"]

    return step


def adam_rule(state, gradient, t):
    state["m"] = 0.8 * state.get("m", 0) + 0.2 * gradient
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * gradient**2
    return state["m"] / (1 - 0.8**t) / (np.sqrt(state["v"] / (1 - 0.999**t)) + 0.01)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("schedule", ["constant", "cosine"])
@pytest.mark.parametrize(
    ("method", "rule"),
    [
        ("sgd", momentum_rule(0)),
        ("momentum, momentum: 0.9", momentum_rule(0.9)),
        ("adam, adam_beta1: 0.8, adam_epsilon: 0.01", adam_rule),
    ],
)
def test_steps_follow_the_textbook_on_the_mean_cost(method, rule, schedule, device):
    config = parse(
        f"{LINEAR}  parameters: [{{name: _y.w0, learning_rate: 0.5, decay_rate: 0.1}}]\n"
        f"optimizer: {{learning_method: {method}, learning_rate: 0.05, "
        f"learning_rate_schedule: {schedule}}}"
    )
    trainer = oarlock.Trainer(config, device=device, total_steps=8)
    parameters = trainer.network.parameters.values()
    w, b = (parameter.value.astype(float) for parameter in parameters)
    rng, w_state, b_state = np.random.default_rng(0), {}, {}
    for step in range(8):
        x, t = rng.random((3 + step % 3, 3)), rng.random((3 + step % 3, 2))
        error = x @ w + b - t
        assert trainer.step({"x": x, "t": t}) == pytest.approx((error**2).sum(1).mean(), rel=1e-4)
        rate = 0.05 * (1 if schedule == "constant" else (1 + math.cos(math.pi * step / 8)) / 2)
        w -= 0.5 * rate * rule(w_state, 2 * x.T @ error / len(x) + 0.1 * w, step + 1)
        b -= rate * rule(b_state, 2 * error.mean(0), step + 1)
    for parameter, expected in zip(parameters, (w, b), strict=True):
        assert_close(parameter.value, expected)
    assert not list(Path().iterdir())


def weights_after(steps, config=CLASSIFIER, **options):
    trainer = oarlock.Trainer(parse(config), **options)
    for seed in range(steps):
        trainer.step(classifier_data(700, seed))
    return {name: each.value for name, each in trainer.network.parameters.items()}


def test_the_same_threads_give_the_same_bits_and_others_differ_by_rounding():
    first = weights_after(5, threads=3)
    np.testing.assert_equal(weights_after(5, threads=3), first)
    for options in ({"threads": 1}, {"device": "reference"}):
        for name, value in weights_after(5, **options).items():
            assert_close(value, first[name])


def test_a_static_parameter_stays_and_the_rest_move():
    config = CLASSIFIER.replace(
        "\ndata:", "\n  parameters: [{name: _conv.wbias, is_static: true}]\ndata:"
    )
    before, after = weights_after(0, config), weights_after(2, config)
    assert [name for name in before if (before[name] == after[name]).all()] == ["_conv.wbias"]


def test_a_nan_stops_the_step_before_it_spoils_the_weights():
    trainer = oarlock.Trainer(parse(CLASSIFIER))
    bias = trainer.network.parameters["_conv.wbias"]
    before = trainer.network.parameters["_out.w0"].value
    bias.set_value([0, np.nan, 0, 0])
    with pytest.raises(oarlock.RunError, match=r"step 1: layer 'conv' is the first"):
        trainer.step(classifier_data(4))
    np.testing.assert_equal(trainer.network.parameters["_out.w0"].value, before)


def test_a_parameter_outside_the_objective_does_not_decay():
    side = "    - {name: side, type: fc, size: 2, inputs: x}\n"
    side += "  parameters: [{name: _side.w0, decay_rate: 1}]"
    config = CLASSIFIER.replace("\ndata:", f"\n{side}\ndata:")
    np.testing.assert_equal(*(weights_after(n, config)["_side.w0"] for n in (0, 2)))


def test_another_thread_can_predict_during_training():
    trainer, feed = oarlock.Trainer(parse(CLASSIFIER), threads=1), classifier_data(300)
    alone = oarlock.Trainer(parse(CLASSIFIER), threads=1)
    with ThreadPoolExecutor(1) as pool:
        costs = pool.submit(lambda: [trainer.step(feed) for _ in range(100)])
        while not costs.done():
            trainer.network.forward({"x": feed["x"][:50]})
    assert costs.result() == [alone.step(feed) for _ in range(100)]


@pytest.mark.parametrize("scale", [1, 1e12])
@pytest.mark.parametrize(("key", "order"), [("norm", 2), ("threshold", np.inf)])
def test_clipping_bounds_the_update(key, order, scale):
    def update(clipping):
        optimizer = f"optimizer: {{learning_method: sgd, learning_rate: 1, {clipping}}}"
        trainer = oarlock.Trainer(parse(LINEAR + optimizer))
        parameters = trainer.network.parameters.values()
        before = np.concatenate([each.value.ravel() for each in parameters])
        trainer.step({"x": [[scale, 2, -3]], "t": [[9, -5]]})
        return before - np.concatenate([each.value.ravel() for each in parameters], dtype=float)

    free, clipped = update(""), update(f"gradient_clipping_{key}: 0.5")
    assert np.linalg.norm(clipped, order) == pytest.approx(0.5, rel=1e-5)
    assert_close(
        clipped, 0.5 * free / np.linalg.norm(free) if key == "norm" else free.clip(-0.5, 0.5)
    )
    np.testing.assert_equal(update(f"gradient_clipping_{key}: 1e30"), free)
