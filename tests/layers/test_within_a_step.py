"""Layers that keep something from their forward pass, in the step of a recurrent group."""

import pytest
from device_checks import check_backward
from helpers import after_fc, graph

from oarlock.kernels.cpu import CpuKernels

STEP = after_fc(
    "name: given, type: data",
    "name: step, type: each_step, inputs: x",
    "name: other, type: each_step, inputs: given",
    "name: before, type: memory, of: h, size: 3",
    "name: h, type: fc, size: 3, inputs: [step, before], active_type: sigmoid",
)


@pytest.mark.parametrize(
    "layer",
    [
        "type: hsigmoid, num_classes: 5, inputs: [h, other]",
        "type: nce, num_classes: 5, inputs: [h, other]",
        "type: multi_class_cross_entropy_with_selfnorm, inputs: [h, other]",
        "type: selective_fc, size: 5, num_selected: 2, inputs: [h, other], active_type: tanh",
        "type: multiplex, inputs: [other, h, before]",
    ],
)
def test_the_gradients_are_those_of_each_step(layer):
    model = graph(*STEP, f"name: y, {layer}", "type: recurrent_group, inputs: y", "type: sum_cost")
    check_backward(model, CpuKernels(2))
