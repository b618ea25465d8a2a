"""What PyTorch's optimizers do not have: accumulation, averaging, L1, warm-up and plateaus."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSIFIER, DEVICES, assert_close, classifier_data, parse, run

import oarlock
from oarlock.model.opening import open_any
from oarlock.trainer.optim.schedules import RateSchedule

MODEL = CLASSIFIER[: CLASSIFIER.index("data: {")]


def trainer(optimizer, parameters="", device="cpu"):
    text = f"{MODEL}  parameters: [{parameters}]\noptimizer: {{{optimizer}}}"
    return oarlock.Trainer(parse(text), device=device)


def weights(network):
    return np.concatenate([each.value.ravel() for each in network.parameters.values()])


def schedule(optimizer, total_steps):
    config = open_any(parse(f"{MODEL}optimizer: {{learning_rate: 1, {optimizer}}}")).resolved.config
    return RateSchedule(config.optimizer, total_steps, passes=4)


@pytest.mark.parametrize("device", DEVICES)
def test_accumulated_batches_of_any_sizes_make_the_update_of_one_large_batch(device):
    settings = "learning_method: nesterov, learning_rate: 0.1, gradient_clipping_norm: 0.5"
    whole = trainer(settings, device=device)
    parts = trainer(f"{settings}, accumulate_batches: 3", device=device)
    for seed in range(3):
        batch, before = classifier_data(12, seed), weights(parts.network)
        whole.step(batch)
        for rows in (slice(0, 7), slice(7, 8), slice(8, 12)):
            assert (weights(parts.network) == before).all()
            parts.step({name: array[rows] for name, array in batch.items()})
        assert_close(weights(parts.network), weights(whole.network))


@pytest.mark.parametrize("device", DEVICES)
def test_a_parameter_can_have_its_own_epsilon(device):
    adam = "learning_method: adam, learning_rate: 0.1"
    own = trainer(adam, "{name: _out.w0, adam_epsilon: 0.5}", device)
    usual = trainer(adam, device=device)
    large = trainer(f"{adam}, adam_epsilon: 0.5", device=device)
    for each in (own, usual, large):
        each.step(classifier_data(12))
    assert abs(weights(usual.network) - weights(large.network)).max() > 0.05
    for name, parameter in own.network.parameters.items():
        like = large if name == "_out.w0" else usual
        assert_close(parameter.value, like.network.parameters[name].value)


@pytest.mark.parametrize("device", DEVICES)
def test_the_average_weighs_recent_weights_most_and_leaves_training_alone(device):
    averaging, plain = trainer("average_decay: 0.8", device=device), trainer("", device=device)
    history = []
    for seed in range(5):
        for each in (averaging, plain):
            each.step(classifier_data(8, seed))
        history.append(weights(plain.network))
        with averaging.averaged() as network:
            assert_close(weights(network), np.average(history, 0, 0.8 ** -np.arange(seed + 1)))
        assert (weights(averaging.network) == history[-1]).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decay_biases", [True, False])
def test_decay_of_the_optimizer_and_of_single_parameters(decay_biases, device):
    own = "{name: '*.wbias', initial_std: 1}, {name: _out.w0, decay_rate: 0, decay_rate_l1: 0.3}"
    shared = f"decay_rate: 0.2, decay_rate_l1: 0.1, decay_biases: {decay_biases}"
    train_step = trainer(f"learning_method: sgd, learning_rate: 0.5, {shared}", own, device)
    before = {name: each.value for name, each in train_step.network.parameters.items()}
    train_step.step(classifier_data(8))
    for name, each in train_step.network.parameters.items():
        l2, l1 = (0, 0.3) if name == "_out.w0" else (0.2, 0.1)
        decay = (l2 * before[name] + l1 * np.sign(before[name])) * (
            decay_biases or "bias" not in name
        )
        assert_close(each.value, before[name] - 0.5 * (each.grad + decay))


def test_a_pattern_freezes_and_a_later_entry_wins():
    train_step = trainer("", "{name: '*', is_static: true}, {name: _out.w0, is_static: false}")
    before = {name: each.value for name, each in train_step.network.parameters.items()}
    train_step.step(classifier_data(8))
    parameters = train_step.network.parameters
    assert [name for name in before if (parameters[name].value != before[name]).any()] == [
        "_out.w0"
    ]


def test_initializers():
    def start(entry):
        layers = "[{type: data, size: 300}, {name: y, type: fc, size: 100}]"
        config = parse(f"{{layers: {layers}, parameters: [{{name: _y.w0, {entry}}}]}}")
        return oarlock.load(config).parameters["_y.w0"].value

    for name, variance in {"he": 2 / 300, "lecun": 1 / 300, "xavier": 2 / 400}.items():
        for strategy in (0, 1):
            values = start(f"initializer: {name}, initial_strategy: {strategy}")
            assert values.var() == pytest.approx(variance, rel=0.03)
    assert_close(start("initializer: orthogonal").T @ start("initializer: orthogonal"), np.eye(100))
    assert (start("initializer: constant, initial_mean: 2") == 2).all()


@pytest.mark.parametrize("warmup", ["warmup_steps: 4", "warmup_passes: 2"])
def test_the_schedule_starts_after_the_warm_up(warmup):
    rates = map(schedule(f"{warmup}, learning_rate_schedule: polynomial", 8).rate, range(8))
    assert list(rates) == [0.25, 0.5, 0.75, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize("name", ["cosine", "one_cycle", "polynomial", "exponential", "plateau"])
def test_without_a_length_the_rate_stays(name):
    assert schedule(f"learning_rate_schedule: {name}", None).rate(1000) == 1


def test_plateaus_lower_the_rate_down_to_the_floor():
    plateau = schedule(
        "learning_rate_schedule: plateau, schedule_patience: 1, min_learning_rate: 0.02", 8
    )
    losses, rates = [5, 4, 4, 3, 3.5, 3, 3, 2, 2, 2, 2, 2], []
    for count in range(1, len(losses) + 1):
        plateau.observe(losses[:count])
        rates.append(plateau.rate(0))
    assert rates == pytest.approx([1] * 5 + [0.1] * 4 + [0.02] * 3)


def test_resuming_is_exact_with_all_of_it(project):
    project.write_text(
        MODEL.replace(
            "    - {name: out",
            "    - {type: fc, size: 5}\n    - {type: batch_norm}\n    - {name: out",
        )
        + """
data: {train: train.npz, validation: 0.195, augment: {flip: true, crop_padding: 1, rotation: 9}}
optimizer:
  {learning_method: adamw, learning_rate: 0.3, accumulate_batches: 3, average_decay: 0.9,
   learning_rate_schedule: plateau, schedule_patience: 0, warmup_steps: 5}
training: {batch_size: 16, best_by: accuracy}
"""
    )
    assert run("train", project, "--save-dir=whole", "--num-passes=6").status == 0
    for passes in (1, 4, 6):
        assert (
            run("train", project, "--save-dir=parts", f"--num-passes={passes}", "--resume").status
            == 0
        )
    assert (weights(oarlock.load("whole")) == weights(oarlock.load("parts"))).all()
    whole, parts = (
        [
            json.loads(line) | {"seconds": 0}
            for line in Path(name, "metrics.jsonl").read_text().splitlines()
        ]
        for name in ("whole", "parts")
    )
    assert whole == parts
    assert whole[0]["step"] == 10  # of 161 samples: the odd one joins the last batch
    assert whole[-1]["learning_rate"] < whole[1]["learning_rate"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("optimizer.learning_method=adamww", "Did you mean 'adamw'?"),
        ("optimizer.learning_rate_schedule=step", "needs to know when to step"),
        ("optimizer.schedule_passes=[1, 0]", "optimizer.schedule_passes is 0"),
        ("optimizer.accumulate_batches=0", "It must be 1 or more"),
        ("optimizer.average_decay=1", "from 0 to below 1"),
        ("optimizer.min_learning_rate=0.5", "above the learning rate, 0.01"),
        ("training.best_by=acuracy", "Did you mean 'accuracy'?"),
        ("model.parameters=[{name: 'conv*'}]", "no layer has it"),
        ("model.parameters=[{name: '*', initializer: kaiming}]", "Choose from: he,"),
    ],
)
def test_mistakes(project, setting, message):
    status, _, error = run("train", project, "--set", setting)
    assert (status, message in error, setting in error) == (2, True, True), error


def test_a_setting_that_does_nothing_gets_a_warning(project):
    error = run(
        "summary", project, "--set=optimizer.ada_rou=0.5", "--set=optimizer.schedule_power=2"
    ).err
    assert "adam makes no use of ada_rou" in error
    assert "the cosine schedule makes no use of schedule_power" in error


def test_a_pattern_initializes_only_weights():
    layers = (
        "[{type: data, size: 300}, {name: y, type: fc, size: 100}, {name: n, type: batch_norm}]"
    )
    entries = "[{name: '_y*', initial_std: 1}, {name: '*', initializer: lecun}]"
    found = oarlock.load(parse(f"{{layers: {layers}, parameters: {entries}}}")).parameters
    assert found["_y.w0"].value.var() == pytest.approx(1 / 300, rel=0.03)
    assert (found["_n.w0"].value == 1).all() and (found["_n.w2"].value == 1).all()


@pytest.mark.parametrize("batches", [1, 2])
def test_a_large_table_gets_the_dense_update_in_rows_that_a_batch_does_not_use(batches):
    text = f"""
model:
  layers:
    - {{name: x, type: data, size: 2000, ids: true}}
    - {{type: embedding, size: 40}}
    - {{name: out, type: fc, size: 2, active_type: softmax}}
    - {{name: label, type: data, size: 2, ids: true}}
    - {{name: cost, type: cross_entropy, inputs: [out, label]}}
optimizer: {{learning_method: adam, learning_rate: 0.01, accumulate_batches: {batches}}}
"""
    fast, plain = (oarlock.Trainer(parse(text), device=device) for device in ("cpu", "reference"))
    for ids in ([3, 1999], [700, 3], [0, 1200], [50, 51]):
        for each in (fast, plain):
            each.step({"x": ids, "label": [0, 1]})
    assert_close(weights(fast.network), weights(plain.network))
