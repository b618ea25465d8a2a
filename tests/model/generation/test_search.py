"""The searches, on a model whose probabilities are a table."""

import itertools

import numpy as np
import pytest

import oarlock
from oarlock.model.generation.search import Search, beam_search, results_of, single_paths


class Chain:
    """Sequences whose next id depends on the last two."""

    def __init__(self, table, count):
        self._table = table
        self._last = np.zeros(count, int)
        self.probabilities = table[self._last, self._last]

    def feed(self, ids, parents=None):
        before = self._last if parents is None else self._last[parents]
        self._last = ids
        self.probabilities = self._table[before, ids]


def test_a_wide_beam_finds_the_best_of_all_sequences():
    table = np.random.default_rng(0).dirichlet([1, 1, 0.4], (3, 3))
    paths = [
        ids
        for length in range(1, 5)
        for ids in itertools.product(range(3), repeat=length)
        if 2 not in ids[:-1] and (ids[-1] == 2 or length == 4)
    ]

    def score(ids):
        return np.log(
            [table[step] for step in zip((0, 0, *ids), (0, *ids), ids, strict=False)]
        ).sum()

    search = Search(4, beam_size=16, num_results=5, eos_ids=[2])
    (found,) = beam_search(Chain(table, 16), search, np.array([4]))
    assert [tuple(each.ids) for each in found] == sorted(paths, key=score)[::-1][:5]
    assert [each.score for each in found] == pytest.approx([score(each.ids) for each in found])


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"temperature": 1}, [0.1, 0.4, 0.2, 0.3]),
        ({"temperature": 0.5}, np.array([1, 16, 4, 9]) / 30),
        ({"top_k": 2}, [0, 4 / 7, 0, 3 / 7]),
        ({"top_p": 0.8}, [0, 4 / 9, 2 / 9, 3 / 9]),
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"temperature": 1, "banned_ids": [1]}, [1 / 6, 0, 2 / 6, 3 / 6]),
    ],
)
def test_samples_follow_the_reshaped_probabilities(options, shares):
    table = np.tile([0.1, 0.4, 0.2, 0.3], (4, 4, 1))
    search = Search(3000, seed=1, **options)
    (((ids, _),),) = results_of(single_paths(Chain(table, 1), search, np.array([3000])))
    found = np.bincount(ids, minlength=4) / 3000
    assert found == pytest.approx(shares, abs=0.03) and all((found == 0) == (np.array(shares) == 0))


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": -1},
        {"temperature": np.nan},
        {"top_p": 0},
        {"top_k": 1.5},
        {"beam_size": 999},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(oarlock.Error, match=f"^{next(iter(options))} is"):
        Search(5, **options)
