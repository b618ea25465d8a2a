import numpy as np
import pytest
from helpers import after_conv, after_fc, assert_close, output_of

import oarlock

FORWARD_CASES = {
    "top_k": [
        after_fc("type: top_k"),
        after_conv("type: top_k, k: 3, axis: 2, gives_values: true"),
    ]
}


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize("k", [1, 3])
def test_the_largest_come_first_and_of_a_tie_the_later(axis, k):
    def best(line):
        return sorted(zip(line, range(len(line)), strict=True), reverse=True)[:k]

    x = np.random.default_rng(0).integers(4, size=(2, 3, 4, 5)).astype(float)
    for part, option in enumerate(("true", "false")):
        wanted = np.apply_along_axis(lambda line, i=part: [p[i] for p in best(line)], axis, x)
        layer = f"type: top_k, k: {k}, axis: {axis}, gives_values: {option}"
        assert_close(output_of(layer, x=x), wanted)


def test_k_must_fit():
    with pytest.raises(oarlock.ConfigError, match=r"k is 4, but 'x' is 3\. Give 1 to 3"):
        output_of("type: top_k, k: 4", x=np.ones((1, 3)))
