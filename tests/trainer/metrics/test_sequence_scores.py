import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run

from oarlock.data.tags import chunks
from oarlock.trainer.metrics.sequence_scores import edit_distance


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-A I-A B-A O", {(0, 2, "A"), (2, 3, "A")}),
        ("I-A I-A I-B O I-B", {(0, 2, "A"), (2, 3, "B"), (4, 5, "B")}),
        ("S-A B-A E-A E-A I-A-x", {(0, 1, "A"), (1, 3, "A"), (3, 4, "A"), (4, 5, "A-x")}),
        ("O O", set()),
    ],
)
def test_chunks(tags, expected):
    assert chunks(tags.split()) == expected


@pytest.mark.parametrize(
    ("a", "b", "edits"), [("kitten", "sitting", 3), ("", "ab", 2), ("ab", "ba", 2)]
)
def test_edit_distance(a, b, edits):
    assert edit_distance(a, b) == edit_distance(b, a) == edits


def test_ctc_learns_to_read_and_bad_labels_are_found_before_training():
    Path("net.yaml").write_text(
        "model: {layers: [{name: x, type: data, size: 4},\n"
        "  {name: p, type: fc, size: 4, active_type: softmax},\n"
        "  {name: t, type: data}, {name: cost, type: ctc, inputs: [p, t]}]}\n"
        "data: {train: a.npz, test: a.npz}\ntraining: {batch_size: 8}"
    )
    labels = np.random.default_rng(0).integers(3, size=120)
    x = np.eye(4)[np.stack([labels, np.full(120, 3)], 1).ravel()]  # each label, then a gap
    np.savez("a.npz", x=x, t=labels, **{"x.lengths": [6] * 40, "t.lengths": [3] * 40})
    for name, rate, wrong in (("untrained", 0, True), ("trained", 0.1, False)):
        run("train", "net.yaml", "--save-dir", name, f"--set=optimizer.learning_rate={rate}")
        scores = json.loads(run("test", name, "--json").out)
        assert (scores["edit_distance"] > 0) == wrong
        assert scores["label_error_rate"] == pytest.approx(scores["edit_distance"] / 3)
    np.savez("a.npz", x=x, t=labels, **{"x.lengths": [6] * 38 + [2, 10], "t.lengths": [3] * 40})
    assert (
        "a.npz: layer 'cost': the labels of sequence 38 are too long"
        in run("train", "net.yaml").err
    )


def test_each_of_two_costs_keeps_its_own_perplexity_and_empty_sequences_do_no_harm():
    heads = "".join(
        f"  - {{name: p{n}, type: fc, inputs: x, size: {n}, active_type: softmax}}\n"
        f"  - {{name: t{n}, type: data}}\n"
        f"  - {{name: cost{n}, type: cross_entropy, inputs: [p{n}, t{n}]}}\n"
        "  - {type: average}\n"
        for n in (3, 20)
    )
    Path("net.yaml").write_text(f"layers:\n  - {{name: x, type: data, size: 2}}\n{heads}")
    ids = np.zeros(5, int)
    np.savez(
        "a.npz",
        x=np.zeros((5, 2)),
        t3=ids,
        t20=ids,
        **{
            "x.lengths": [0] * 40 + [5],
            "t3.lengths": [0] * 40 + [5],
            "t20.lengths": [0] * 40 + [5],
        },
    )
    options = "--set=data.train=a.npz", "--set=optimizer.learning_rate=0", "--checkgrad"
    assert run("train", "net.yaml", "--save-dir=run", *options).status == 0
    scores = json.loads(run("test", "run", "a.npz", "--json").out)
    assert (scores["perplexity"], scores["perplexity/cost20"]) == pytest.approx((3, 20), 1e-5)
