"""No layer looks into a parameter that it has promised to hand to a kernel."""

import numpy as np
import pytest
from device_checks import batch_for, cases_for, with_cost

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.weights import Packed, Quantized, WeightUse
from oarlock.layers.registry import registered_types
from oarlock.runtime.engine import Engine, Request
from oarlock.runtime.fixed_weights import FixedWeights


def in_int8(weight, settings):
    if WeightUse.ANY in settings.uses:
        return weight
    return Quantized.of(weight, int(settings.uses == {WeightUse.MATRIX}))


def cost(model, kernels, weights):
    engine = Engine(model, kernels, 0, weights)
    return engine, engine.forward(batch_for(model), Request(objective=True)).cost(mean=True)


@pytest.mark.parametrize(
    "name", [n for n, layer in registered_types().items() if layer.differentiable]
)
def test_each_layer_runs_on_int8_weights(name):
    kernels = CpuKernels(2)
    for layers in cases_for(name):
        model = with_cost(layers)
        drawn = Engine(model, kernels, 0).store.on_host()
        weights = FixedWeights({n: in_int8(drawn[n], each) for n, each in model.parameters.items()})
        _, expected = cost(model, kernels, dict(weights))
        engine, found = cost(model, kernels, weights)
        np.testing.assert_allclose(found, expected, rtol=0.05, atol=0.05)  # some terms cancel
        for key, settings in model.parameters.items():
            if settings.uses == {WeightUse.MATRIX}:
                assert isinstance(engine.store.values[key], Packed)
