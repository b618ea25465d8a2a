import numpy as np
from helpers import after_fc, assert_close, output_of

GRADIENT_CASES = {"tree_softmax": [after_fc("type: tree_softmax", size=n) for n in (1, 5, 7)]}


def test_three_classes():
    # The root's odd child is class 0, and its even one leads to the classes 1 and 2.
    scores = np.log([[1 / 4, 3]])
    assert_close(output_of("type: tree_softmax", x=scores), [[0.2, 0.8 * 0.25, 0.8 * 0.75]])
