import numpy as np
import pytest
from helpers import after_fc, assert_close, images, network, randomise

import oarlock

SELECTION = "name: selection, type: data"
GRADIENT_CASES = {
    "selective_fc": [
        after_fc(SELECTION, f"type: selective_fc, {settings}")
        for settings in (
            "size: 7, num_selected: 3, inputs: [x, fed, selection], active_type: softmax",
            "size: 70, num_selected: 2, inputs: [x, selection], bias: false",
        )
    ]
}


def selecting(size):
    return network(
        "name: a, type: data, size: 3",
        "name: b, type: data, size: 4",
        SELECTION,
        f"name: y, type: selective_fc, size: {size}, num_selected: 2, inputs: [a, b, selection]",
    )


@pytest.mark.parametrize("size", [6, 100])
def test_it_gives_the_selected_columns_of_an_fc(size):
    net = selecting(size)
    wa, wb, bias = randomise(net).values()
    a, b = images(3, 3), images(3, 4, seed=1)
    columns = np.array([[0, 5], [2, 3], [1, 5]])
    found = net.forward({"a": a, "b": b, "selection": np.eye(size)[columns].sum(1)})["y"]
    assert_close(found, np.take_along_axis(a @ wa.T + b @ wb.T + bias, columns, 1))


def test_every_row_selects_as_many():
    feed = {"a": images(2, 3), "b": images(2, 4), "selection": [[1, 1, 0], [1, 1, 1]]}
    with pytest.raises(oarlock.DataError, match="selects 3 columns, but num_selected is 2"):
        selecting(3).forward(feed)
