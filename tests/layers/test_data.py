import pytest
from helpers import graph

from oarlock.values.spec import Spec

GRADIENT_CASES = {
    "data": [
        ["type: data, shape: [2, 5, 7]", "type: fc, size: 3"],
        ["type: data, shape: [4, 5]", "type: fc, size: 3"],
        ["type: data, size: 4, sequence: true", "type: fc, size: 3"],
    ]
}


@pytest.mark.parametrize(
    ("fields", "spec"),
    [
        ("size: 5", Spec((5,))),
        ("shape: [2, 3, 4], size: 24", Spec((2, 3, 4))),
        ("size: 24, height: 3, width: 4", Spec((2, 3, 4))),
        ("size: 7, ids: true", Spec((7,), ids=True)),
    ],
)
def test_ways_to_give_the_shape(fields, spec):
    assert graph(f"name: x, type: data, {fields}").data["x"] == spec


def test_labels_targets_and_weights_take_what_they_hold_from_their_cost():
    model = graph(
        *(f"name: {name}, type: data" for name in ("label", "weight", "target")),
        "name: x, type: data, shape: [2, 1, 3]",
        "type: cross_entropy, inputs: [x, label, weight]",
        "type: square_error, inputs: [x, target]",
    )
    specs = [model.data[name] for name in ("label", "weight", "target")]
    assert specs == [Spec((2,), ids=True, grid=(1, 3)), Spec((1,)), Spec((2, 1, 3))]
