import numpy as np
from helpers import after_fc, graph, output_of

from oarlock.kernels.reference import ReferenceKernels
from oarlock.layers.sampling import uniform
from oarlock.runtime.engine import Engine, Request

FORWARD_CASES = {
    "sampling_id": [after_fc("type: fc, size: 5, active_type: softmax", "type: sampling_id")]
}


def test_classes_are_drawn_by_their_chances_and_the_last_takes_the_rest():
    ids = output_of("type: sampling_id", x=np.tile([0.5, 0, 0.2, 0.1], (20_000, 1)))
    np.testing.assert_allclose(np.bincount(ids) / len(ids), [0.5, 0, 0.2, 0.3], atol=0.01)
    assert 1 not in ids


def test_the_draws_follow_from_the_step_alone():
    model = graph("name: x, type: data, size: 4", "name: y, type: sampling_id")
    engine = Engine(model, ReferenceKernels(), 0)

    def drawn(step):
        engine.use_randomness_of(step)
        return engine.forward({"x": np.full((40, 4), 0.25)}, Request(("y",))).result("y").tolist()

    assert drawn(1) != drawn(2) != drawn(1) == drawn(1)


def test_a_share_of_a_batch_draws_what_its_rows_draw_in_the_whole():
    whole, share = (uniform(np, np.int32([5, -7, first]), "y", 7 - first, 3) for first in (0, 4))
    np.testing.assert_equal(share, whole[4:])
    assert len(np.unique(whole)) == 21
