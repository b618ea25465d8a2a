"""Whole training steps on a back end, beside the reference's. Each check raises if it fails."""

from functools import partial

import numpy as np
from helpers import ROOT, parse

import oarlock
from oarlock.model.synthetic import synthetic_batch

STEPS = 4  # enough for a back end to replay them in each of its ways
WORKLOADS = ("mlp", "lenet", "autoencoder", "tagger", "smallnet", "resnet20", "text_lstm")
# It has no kink, so that rounding stays small.
SMOOTH = """
model:
  layers:
    - {name: x, type: data, shape: [3, 6, 7]}
    - {type: exconv, num_filters: 4, conv_conf: {filter_size: 3, padding: 1}, active_type: tanh}
    - {name: out, type: exconv, num_filters: 3, conv_conf: {filter_size: 1}, active_type: softmax}
    - {name: mask, type: data}
    - {type: cross_entropy, inputs: [out, mask]}
training: {batch_size: 5}
"""
METHODS = (
    "sgd",
    "momentum",
    "nesterov",
    "adam",
    "adamw",
    "adamax",
    "adagrad",
    "adadelta",
    "rmsprop",
)
SETTINGS = {
    **{name: f"optimizer: {{learning_method: {name}, decay_rate: 0.1}}" for name in METHODS},
    "accumulation": "optimizer: {accumulate_batches: 2, gradient_clipping_norm: 0.01}",
    "augmentation": "data: {augment: {flip: true, rotation: 20, cutout: 2, hue: 0.2}}",
}


def _trained(config, device):
    """The costs, the first step's gradients, and how far the weights have moved."""
    trainer, rng = oarlock.Trainer(config, device=device), np.random.default_rng(0)
    network = trainer.network

    def flat(name):
        return np.concatenate([getattr(each, name).ravel() for each in network.parameters.values()])

    size, start = trainer._resolved.config.training.batch_size, flat("value")
    feeds = [synthetic_batch(network._graph, size, rng, (5, 50)) for _ in range(STEPS)]
    costs, gradients = [trainer.step(feeds[0])], flat("grad")
    costs += map(trainer.step, feeds[1:])
    return costs, gradients, flat("value") - start


def check_training(config, device, tolerance):
    (costs, *arrays), (wanted_costs, *wanted) = (_trained(config, d) for d in (device, "reference"))
    np.testing.assert_allclose(costs, wanted_costs, 1e-4, err_msg="the costs")
    for name, actual, expected in zip(("gradients", "updates"), arrays, wanted, strict=True):
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        assert error < tolerance, f"the {name} are off by {error:.1e} of their norm"


def training_checks(device):
    for name, section in SETTINGS.items():
        yield f"training/{name}", partial(check_training, parse(SMOOTH + section), device, 1e-3)
    # At their full size, for large grids. Rounding opens a few of their many ReLUs the other way.
    for name in WORKLOADS:
        config = ROOT / "benchmarks" / "workloads" / f"{name}.yaml"
        yield f"workloads/{name}", partial(check_training, config, device, 2e-2)
