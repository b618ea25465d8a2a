import pytest
from helpers import after_conv, after_fc, assert_close, graph, network, output_of

import oarlock

GRADIENT_CASES = {
    "featmap_expand": [
        after_fc("type: featmap_expand, num_filters: 3"),
        after_conv("type: featmap_expand, num_filters: 2", channels=2),
    ],
    "multiplex": [
        after_fc(
            "name: b, type: fc, size: 4, inputs: fed",
            "name: choice, type: data",
            "type: multiplex, inputs: [choice, x, b, x]",
        )
    ],
}
CHOICES = "name: a, type: data, size: 2", "name: b, type: data, size: 2"


def test_the_whole_row_is_repeated():
    assert_close(output_of("type: featmap_expand, num_filters: 2", x=[[1, 2]]), [[1, 2, 1, 2]])


def test_each_row_comes_from_the_input_that_its_id_names():
    net = network(*CHOICES, "name: k, type: data", "name: y, type: multiplex, inputs: [k, a, b]")
    feed = {"a": [[1, 2], [3, 4]], "b": [[5, 6], [7, 8]]}
    assert_close(net.forward(feed | {"k": [1, 0]})["y"], [[5, 6], [3, 4]])
    with pytest.raises(oarlock.DataError, match="data layer 'k'"):
        net.forward(feed | {"k": [2, 0]})


def test_every_id_needs_an_input():
    with pytest.raises(oarlock.ConfigError, match="must be an id < 2, but 'k' is id < 3"):
        graph(*CHOICES, "name: k, type: data, size: 3", "type: multiplex, inputs: [k, a, b]")
