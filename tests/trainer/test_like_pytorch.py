"""Training against what tools/record_training.py recorded from PyTorch."""

from pathlib import Path

import numpy as np
import pytest
from helpers import DEVICES, parse

import oarlock
from oarlock.model.opening import open_any
from oarlock.trainer.optim.schedules import RateSchedule

RECORDED = dict(np.load(Path(__file__).with_name("pytorch.npz")))
MODEL = """
model:
  blocks:
    - name: unit
      args: {filters, size: 3, stride: 1, after: linear}
      layers:
        - name: conv
          type: exconv
          num_filters: $filters
          conv_conf: {filter_size: $size, stride: $stride, padding: $size // 2}
          bias: false
        - {type: batch_norm, active_type: $after}
  layers:
    - {name: x, type: data, shape: [3, 6, 7]}
    - {name: stem, type: unit, args: {filters: 6, after: relu}}
    - {name: a, type: unit, args: {filters: 6, after: relu}}
    - {name: b, type: unit, args: {filters: 6}}
    - {name: first, type: addto, inputs: [b, stem], active_type: relu}
    - {name: c, type: unit, args: {filters: 10, stride: 2, after: relu}}
    - {name: d, type: unit, args: {filters: 10}}
    - {name: skip, type: unit, inputs: first, args: {filters: 10, size: 1, stride: 2}}
    - {type: addto, inputs: [d, skip], active_type: relu}
    - {type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
    - {name: out, type: fc, size: 4, active_type: softmax}
    - {name: label, type: data}
    - {type: cross_entropy, inputs: [out, label]}
"""


def sections(kind):
    return [key.removeprefix(kind) for key in RECORDED if key.startswith(kind)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("section", sections("costs/"))
def test_twenty_steps_of_a_residual_net(section, device):
    trainer = oarlock.Trainer(parse(f"{MODEL}optimizer: {{{section}}}"), device=device)
    for name in RECORDED.keys() & trainer.network.parameters.keys():
        trainer.network.parameters[name].set_value(RECORDED[name])
    images, labels = RECORDED["images"], RECORDED["labels"]
    costs = [trainer.step({"x": images[i % 4], "label": labels[i % 4]}) for i in range(20)]
    np.testing.assert_allclose(costs, RECORDED[f"costs/{section}"], rtol=0, atol=1e-4)
    tested = trainer.network.forward({"x": images[0]})["out"]  # by the moving statistics
    np.testing.assert_allclose(tested, RECORDED[f"tested/{section}"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("section", sections("rates/"))
def test_schedules(section):
    text = f"{MODEL}optimizer: {{learning_rate: 1, learning_rate_schedule: {section}}}"
    schedule = RateSchedule(
        open_any(parse(text)).resolved.config.optimizer, total_steps=20, passes=4
    )
    rates = [schedule.rate(step) for step in range(20)]
    np.testing.assert_allclose(rates, RECORDED[f"rates/{section}"], rtol=1e-9)
