import numpy as np
import pytest
from helpers import after_fc, assert_close, output_of

import oarlock

PAIR = after_fc("name: b, type: fc, size: 4, inputs: fed", "name: alike, type: data")
GRADIENT_CASES = {
    "contrastive": [
        [*PAIR, f"type: contrastive, inputs: [x, b, alike], {options}"]
        for options in ("margin: 2", "margin: 3, squared_margin: true")
    ]
}


@pytest.mark.parametrize(
    ("options", "wanted"),
    [("margin: 7", [12.5, 2, 0, 24.5]), ("margin: 30, squared_margin: true", [12.5, 2.5, 0, 15])],
)
def test_known_values(options, wanted):
    a = np.array([[3.0, 4], [3, 4], [6, 8], [0, 0]])
    layer = f"type: contrastive, inputs: [a, b, alike], {options}"
    found = output_of(layer, a=a + 1, b=np.ones((4, 2)), alike=[[1], [0], [0], [0]])
    assert_close(found[:, 0], wanted)


def test_the_label_is_one_number():
    with pytest.raises(oarlock.ConfigError, match="1 or 0 for each pair"):
        output_of("type: contrastive, inputs: [a, a, a]", a=np.ones((1, 2)))
