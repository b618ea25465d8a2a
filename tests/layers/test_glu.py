import math

import numpy as np
import pytest
from helpers import DEVICES, after_conv, after_fc, assert_close, graph, images, output_of

import oarlock

GATES = {
    "silu": lambda a: a / (1 + np.exp(-a)),
    "gelu": lambda a: a * (1 + np.vectorize(math.erf)(a / math.sqrt(2))) / 2,
    "gelu_tanh": lambda a: a * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a**3))) / 2,
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    "relu": lambda a: np.maximum(a, 0),
}
GRADIENT_CASES = {
    "glu": [
        after_fc("type: glu", size=6),
        after_conv("type: glu, active_type: sigmoid"),
        after_fc("type: glu, active_type: gelu_tanh, inputs: [x, fed]", size=3),
    ]
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", GATES)
def test_the_first_half_gates_the_second(name, device):
    a, b = 2 * images(2, 3, 5)
    wanted = GATES[name](a) * b
    layer = f"type: glu, active_type: {name}"
    assert_close(output_of(layer, device, x=np.hstack([a, b])), wanted)
    assert_close(output_of(f"{layer}, inputs: [a, b]", device, a=a, b=b), wanted)


@pytest.mark.parametrize(("shape", "axis"), [((2, 6, 3, 5), 1), ((2, 3, 4), 2)])
def test_images_are_halved_along_the_channels_and_steps_along_their_values(shape, axis):
    x = images(*shape)
    a, b = np.split(x, 2, axis)
    assert_close(output_of("type: glu", x=x), GATES["silu"](a) * b)


@pytest.mark.parametrize(
    ("layer", "message"),
    [("type: glu", "5 is odd"), ("type: glu, active_type: softmax", "Use one of silu, gelu")],
)
def test_mistakes(layer, message):
    with pytest.raises(oarlock.Error, match=message):
        graph("name: x, type: data, size: 5", layer)
