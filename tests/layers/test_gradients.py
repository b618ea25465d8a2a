"""Every registered layer against finite differences. Its cases are in its own test file."""

import pytest
from device_checks import cases_for, check_backward, with_cost
from helpers import graph

from oarlock.kernels.cpu import CpuKernels
from oarlock.layers.registry import layer_type, registered_types

GROUP = ("each_step", "memory", "recurrent_group")  # their examples make one together
pytestmark = pytest.mark.usefixtures("guarded_buffers")


@pytest.mark.parametrize(
    "name", [n for n, layer in registered_types().items() if layer.differentiable]
)
def test_backward_matches_finite_differences(name):
    cases = cases_for(name)
    assert cases, f"{name!r} is registered but has no GRADIENT_CASES"
    for layers in cases:
        model = with_cost(layers)
        assert name in [node.config.type for node in model.needed_for(model.objective)]
        check_backward(model, CpuKernels(2))


@pytest.mark.parametrize("name", registered_types())
def test_each_layer_explains_itself_with_an_example_that_works(name):
    layer = layer_type(name)
    assert "\n\n" in layer.__doc__
    around = [
        f"name: {each}, type: data" for each in ("label", "target") if f"{each}]" in layer.example
    ]
    if "words" in layer.example:
        around.append("name: words, type: data, size: 5, ids: true")
    if "weights]" in layer.example:
        around.append("name: weights, type: data, size: 1")
    image = "shape: [3, 2, 2]" if "conv_conf" not in layer.example else "shape: [1, 3, 3]"
    around += [
        "name: w, type: data, size: 1",
        "name: x, type: data, size: 4",
        f"name: out, type: data, {image}",
    ]
    examples = [layer.example[1:-1]]
    if name in GROUP:
        step, memory, group = (layer_type(each).example[1:-1] for each in GROUP)
        examples = [step, memory, "name: h, type: fc, size: 64, inputs: [step, before]", group]
    built = graph(*around, *examples)
    assert name in [node.config.type for node in built.nodes()[len(around) :]]
