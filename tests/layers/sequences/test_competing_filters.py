import numpy as np
import pytest
from helpers import DEVICES, network, sequences

from oarlock import Ragged

X = "name: x, type: data, size: 1, sequence: true"
LAYER = "name: y, type: competing_filters, levels: 2, num_filters: 16"
FORWARD_CASES = {
    "competing_filters": [
        [
            "name: x, type: data, size: 4, sequence: true",
            f"type: competing_filters, levels: 3, num_filters: 16, of_changes: {of_changes}",
        ]
        for of_changes in ("false", "true")
    ]
}


def votes(series, layer=LAYER, device="cpu"):
    """The mean votes, as [series, levels, highest or lowest, rivals, groups]."""
    found = network(X, layer, device=device).forward({"x": series})["y"]
    return (found**2 - 1e-4).reshape(len(series), 2, 2, 8, 2)


@pytest.mark.parametrize("device", DEVICES)
def test_the_filters_of_a_group_share_about_one_vote_at_each_step(device):
    found = votes(sequences([60, 0], 1), device=device)
    totals = found[0, :, 1].sum(1)
    assert (totals > 0.999).all() and (totals < 1.3).all()
    assert abs(found[1]).max() < 1e-6


def test_the_votes_are_those_of_plain_convolutions():
    series = sequences([40], 1)
    net = network(X, LAYER)
    filters = net.parameters["_y.w0"].value[1, :, 0, :, 0].T
    filters = filters - filters.mean(1, keepdims=True)
    filters /= abs(filters).sum(1, keepdims=True)
    padded = np.pad(series.values[:, 0], 8)
    answers = np.array([np.correlate(padded, np.kron(each, [1, 0])[:-1]) for each in filters])
    nearness = 1 - (answers - answers.min(0)) / (0.05 * np.ptp(answers, axis=0))
    np.testing.assert_allclose(votes(series)[0, 1, 1, :, 0], nearness.clip(0).mean(1), atol=1e-4)


def test_its_changes_tell_nothing_of_the_level_of_a_series():
    series = sequences([30], 1)
    lifted = Ragged(series.values + 3, series.lengths)
    layer = f"{LAYER}, of_changes: true"
    np.testing.assert_allclose(votes(series, layer), votes(lifted, layer), atol=1e-4)
    assert abs(votes(series) - votes(lifted)).max() > 0.01
