import math

import numpy as np
import pytest
from helpers import DEVICES, graph, network

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.reference.activation import ACTIVATIONS
from oarlock.trainer.checkgrad import check_gradients

EVERYWHERE, POSITIVE = [-50, -3, -0.25, 0.5, 2, 30, 50], [0.01, 0.5, 2, 50]
FORMULAS = {
    "linear": (EVERYWHERE, lambda x: x),
    "sigmoid": (EVERYWHERE, lambda x: 1 / (1 + math.exp(-max(x, -40)))),
    "tanh": (EVERYWHERE, math.tanh),
    "stanh": (EVERYWHERE, lambda x: 1.7159 * math.tanh(2 * x / 3)),
    "relu": (EVERYWHERE, lambda x: max(x, 0)),
    "brelu": (EVERYWHERE, lambda x: min(max(x, 0), 24)),
    "relu6": (EVERYWHERE, lambda x: min(max(x, 0), 6)),
    "leaky_relu": (EVERYWHERE, lambda x: max(x, x / 100)),
    "elu": (EVERYWHERE, lambda x: x if x > 0 else math.expm1(x)),
    "gelu": ([-50, -2, -0.25, 0.5, 2, 50], lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2),
    "gelu_tanh": (
        [-50, -2, -0.25, 0.5, 2, 50],
        lambda x: x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    ),
    "silu": (EVERYWHERE[1:], lambda x: x / (1 + math.exp(-x))),
    "softrelu": (EVERYWHERE, lambda x: math.log1p(math.exp(min(max(x, -40), 40)))),
    "softmax": (POSITIVE, lambda x: math.exp(x) / sum(map(math.exp, POSITIVE))),
    "abs": (EVERYWHERE, abs),
    "square": (EVERYWHERE, lambda x: x * x),
    "exponential": (EVERYWHERE, math.exp),
    "log": (POSITIVE, math.log),
    "sqrt": (POSITIVE, math.sqrt),
    "reciprocal": (POSITIVE, lambda x: 1 / x),
}


def alone(name, size):
    return (
        f"name: x, type: data, shape: [{size}, 1, 1]",
        f"name: y, type: pool, pool_conf: {{size_x: 1}}, active_type: {name}",
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["linear", *ACTIVATIONS])
def test_values(name, device):
    points, formula = FORMULAS[name]
    y = network(*alone(name, len(points)), device=device).forward({"x": [points]})["y"]
    np.testing.assert_allclose(y.ravel(), list(map(formula, points)), rtol=1e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_gradients_on_each_piece_of_the_curve(name):
    for point in FORMULAS[name][0][: 5 if name == "exponential" else None]:
        model = graph(*alone(name, 2), "name: t, type: data", "type: square_error, inputs: [y, t]")
        report = check_gradients(model, {"x": [[point, 1]], "t": [[0.3, 0.2]]}, CpuKernels(1))
        assert report.passed, (point, report)
