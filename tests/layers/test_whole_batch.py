from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, images, network, output_of, run, sequences

import oarlock


def after_rows(*layers):
    return ["name: fed, type: data, size: 3", "type: fc, size: 6", *layers]


# Each comes back to the 4 rows of a batch, which its target has.
GRADIENT_CASES = {
    "resize": [after_rows("type: resize, size: 8", "type: fc, size: 4", "type: resize, size: 3")],
    "trans": [
        after_rows("type: trans, size: 4", "type: fc, size: 2", "type: resize, size: 3"),
        after_rows("type: trans", "type: resize, size: 6"),
    ],
}
X = [[1, 2, 3], [4, 5, 6]]


def test_the_values_of_the_batch_are_cut_and_transposed():
    assert_close(output_of("type: resize, size: 2", x=X), [[1, 2], [3, 4], [5, 6]])
    assert_close(output_of("type: trans, size: 2", x=X), [[1, 4], [2, 5], [3, 6]])
    assert_close(output_of("type: trans", x=X), [[1], [4], [2], [5], [3], [6]])


def test_the_result_is_no_sequence():
    net = network("name: x, type: data, size: 3, sequence: true", "name: y, type: resize, size: 2")
    steps = sequences([3, 1], 3)
    assert_close(net.forward({"x": steps})["y"], steps.values.reshape(6, 2))


@pytest.mark.parametrize(
    ("layer", "message"),
    [("resize, size: 4", "do not fill rows of 4"), ("trans, size: 3", "Feed 3 at a time")],
)
def test_a_batch_that_does_not_fit(layer, message):
    with pytest.raises(oarlock.DataError, match=message):
        output_of(f"type: {layer}", x=X)


def test_a_file_need_not_have_the_rows_of_one_batch():
    case = after_rows("type: trans, size: 4", "type: fc, size: 2", "type: sum_cost")
    layers = "".join(f"    - {{{each}}}\n" for each in case)
    Path("net.yaml").write_text(f"model:\n  layers:\n{layers}training: {{batch_size: 4}}")
    np.savez("train.npz", fed=images(12, 3))
    result = run("train", "net.yaml", "--set=data.train=train.npz", "--num-passes=1")
    assert result.status == 0, result.err
