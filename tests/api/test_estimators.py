"""OarlockClassifier and OarlockRegressor, among scikit-learn's own tools."""

import os
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import oarlock

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "a repeated row changes which rows share a batch, so the model is not the very same"
    )
}
SLOW = pytest.mark.skipif("OARLOCK_ESTIMATOR_CHECKS" not in os.environ, reason="`make estimators`")
X = np.random.default_rng(0).normal(size=(90, 3))


@SLOW
@pytest.mark.parametrize("name", ["OarlockClassifier", "OarlockRegressor"])
def test_scikit_learn_s_checks_pass(name):
    estimator = getattr(oarlock, name)()
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES, on_fail=None)
    assert {e["check_name"]: e["exception"] for e in results if e["status"] == "failed"} == {}


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=SLOW)])
def test_a_pipeline_is_cross_validated(jobs):
    model = make_pipeline(StandardScaler(), oarlock.OarlockRegressor(num_passes=30, threads=1))
    assert cross_val_score(model, X, X @ [1, 2, 3], cv=2, n_jobs=jobs).min() > 0.7


@pytest.mark.parametrize(
    "classes", [["10", "9", "B", "a"], ["", " a", "a", "A"], [9.0, 10.0, -1, 0]]
)
def test_probabilities_are_in_the_order_of_the_classes(classes):
    frame = pd.DataFrame({"y": list("pqrs") * 10, 3: [1.0, np.nan] * 20}).rename(columns=str)
    y = np.array(classes * 10)
    model = oarlock.OarlockClassifier(num_passes=20).fit(frame, y)
    assert model.classes_.tolist() == sorted(classes)
    assert model.classes_[model.predict_proba(frame).argmax(1)].tolist() == y.tolist()
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["3", "y"]])


def test_weights_shift_the_probabilities_and_zero_leaves_a_row_out():
    weights = np.tile([1, 9, 0], 90)
    model = oarlock.OarlockClassifier(num_passes=5)
    model.fit(np.repeat(X, 3, 0), [0, 1, 2] * 90, sample_weight=weights)
    np.testing.assert_allclose(model.predict_proba(X).mean(0), [0.1, 0.9, 0], atol=0.1)


def test_a_column_that_counts_up_is_an_input():
    rows = np.stack([np.arange(90), X[:, 0]], 1)
    assert oarlock.OarlockRegressor(num_passes=30).fit(rows, rows).score(rows, rows) > 0.9


def test_a_list_of_texts_is_one_column():
    texts = [f"{word} film number {n}" for n in range(20) for word in ("good", "bad")]
    model = oarlock.OarlockClassifier(num_passes=10).fit(texts, [True, False] * 20)
    assert model.predict(pd.Series(["a good film", "a bad film"])).tolist() == [True, False]


def test_a_bad_cell_is_a_value_error_with_its_place():
    with pytest.raises(ValueError, match="X, row 2: column 'x0': 'inf' is infinite"):
        oarlock.OarlockRegressor().fit([[1.0], [np.inf], [2.0]], [1, 2, 3])


def test_without_scikit_learn_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(oarlock.Error, match=r'pip install "oarlock\[sklearn\]"'):
        oarlock.OarlockClassifier()
