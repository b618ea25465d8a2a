"""OarlockClassifier and OarlockRegressor: `fit` and the Predictor, as scikit-learn's estimators."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from oarlock.api import fitting
from oarlock.api.estimator_data import (
    features,
    numeric_columns,
    row_weights,
    targets,
    training_rows,
)
from oarlock.api.predictor import class_probabilities
from oarlock.data.cells import as_text
from oarlock.data.given_rows import GivenRows
from oarlock.data.spelling import spelling_key
from oarlock.errors import Error
from oarlock.kernels.types import Array

_FEWEST_TO_VALIDATE = 20  # rows


class _Refusal(Error, ValueError):
    """One of Oarlock's errors, as the kind that scikit-learn's callers catch."""


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise _Refusal(str(error)) from error


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share: their parameters, and the calls below them."""

    def __init__(
        self,
        *,
        num_passes: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        types: Mapping[Any, str] | None = None,
        pretrained: str | None = None,
        overrides: Sequence[str] = (),
        random_state: Any = None,
        threads: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.num_passes = num_passes
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.types = types
        self.pretrained = pretrained
        self.overrides = overrides
        self.random_state = random_state
        self.threads = threads
        self.device = device
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _fit(self, inputs: GivenRows, y: Array, sample_weight: Any, task: str) -> None:
        """Trains on these rows. `y` has a column for each target."""
        rows, names, weight = training_rows(inputs, y, row_weights(sample_weight, len(y)))
        self.predictor_ = fitting.fit(
            rows,
            names,
            task=task,
            weight=weight,
            # `init` would leave out a column of numbers that counts up, or is named like an id.
            type=dict.fromkeys(numeric_columns(inputs), "number") | dict(self.types or {}),
            split="stratified",  # the caller's own splitter knows of any groups or times
            pretrained=self.pretrained,
            num_passes=self.num_passes,
            seed=self._seed(),
            overrides=self._changes(len(rows.columns[names[0]]().values)),
            threads=self.threads,
            device=self.device,
            verbose=self.verbose,
        )
        self._columns = list(inputs.columns)

    def _changes(self, count: int) -> list[str]:
        """The overrides of the config, for so many rows."""
        fields = {
            "training.batch_size": self.batch_size,
            "optimizer.learning_rate": self.learning_rate,
        }
        if count < _FEWEST_TO_VALIDATE:
            fields |= {"data.validation": 0, "training.patience": 0}
        own = [f"{key}={value}" for key, value in fields.items() if value is not None]
        return [*own, *([self.overrides] if isinstance(self.overrides, str) else self.overrides)]

    def _seed(self) -> int | None:
        if self.random_state is None or isinstance(self.random_state, int | np.integer):
            return self.random_state  # type: ignore[return-value]
        return int(check_random_state(self.random_state).randint(2**31))

    def _rows(self, X: Any) -> GivenRows:
        """The rows to predict, under the names that training gave the columns."""
        check_is_fitted(self)
        return features(self, X, reset=False).named(self._columns)


class OarlockClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn classifier: the model that `oarlock.fit` chooses for X.

    X is an array, a DataFrame or a list of texts. It needs no scaling or encoding, and may have
    gaps. Once it is fitted, `predictor_` is its Predictor.

    Parameters
    ----------
    num_passes, batch_size, learning_rate : optional
        By default, what suits the data. Training may stop before `num_passes`.
    types : dict, optional
        The types of some columns, as for `init --type`. An array's columns are x0, x1 and so on.
    pretrained : str, optional
        As for `init --pretrained`.
    overrides : list of str
        Any other changes to the config, as for --set.
    random_state : int or RandomState, optional
        The seed. None is a fixed one, so that fitting again gives the same model.
    threads, device, verbose
        As for `oarlock.fit`.

    Examples
    --------
    >>> import oarlock
    >>> X, y = [[1.5], [2.5], [8.5], [9.5]] * 10, [3, 3, 7, 7] * 10
    >>> oarlock.OarlockClassifier().fit(X, y).predict([[1.5], [9.5]])
    array([3, 7])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> OarlockClassifier:
        """Trains a new model.

        Parameters
        ----------
        X : array, DataFrame or list of str
            The inputs.
        y : array of shape [rows]
            The class of each row.
        sample_weight : array of shape [rows], optional
            How much each row counts.
        """
        with _refusing():
            inputs = features(self, X, reset=True)
            labels = targets(self, X, y, are_numbers=False)
            check_classification_targets(labels)
            self.classes_, ids = np.unique(labels, return_inverse=True)
            if len(self.classes_) < 2:
                raise Error("y has only one class, so there is nothing to tell apart.")
            self._has_own_labels = _stay_apart(self.classes_)
            given = labels if self._has_own_labels else ids
            self._fit(inputs, given[:, None], sample_weight, "classification")
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, as [rows, classes].

        Parameters
        ----------
        X : array, DataFrame or list of str
            The inputs.
        """
        with _refusing():
            rows = self._rows(X)
            labels, found = class_probabilities(self.predictor_, rows)
        if self._has_own_labels:
            labels = np.searchsorted(self.classes_, labels)
        # A class whose rows all had the weight 0 is not among the model's.
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, labels] = found
        return np.asarray(probabilities / probabilities.sum(1, keepdims=True))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row.

        Parameters
        ----------
        X : array, DataFrame or list of str
            The inputs.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likeliest])


def _stay_apart(classes: Array) -> bool:
    """Whether a model can name its classes so. It reads " a" as "a", and "" as a gap."""
    keys = {spelling_key(as_text(each), keep_case=True) for each in classes.tolist()}
    is_plain = classes.dtype.kind in "biuf" or all(isinstance(each, str) for each in classes)
    return is_plain and len(keys - {""}) == len(classes)


class OarlockRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn regressor: the model that `oarlock.fit` chooses for X.

    It takes what OarlockClassifier takes, and has the same parameters. y may have several columns.

    Examples
    --------
    >>> import oarlock
    >>> X, y = [[x] for x in range(100)], [3 * x for x in range(100)]
    >>> oarlock.OarlockRegressor().fit(X, y).score(X, y) > 0.99
    True
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> OarlockRegressor:
        """Trains a new model.

        Parameters
        ----------
        X : array, DataFrame or list of str
            The inputs.
        y : array of shape [rows] or [rows, targets]
            The numbers to predict.
        sample_weight : array of shape [rows], optional
            How much each row counts.
        """
        with _refusing():
            inputs = features(self, X, reset=True)
            numbers = targets(self, X, y, are_numbers=True)
            self._target_shape = numbers.shape[1:]
            self._fit(inputs, numbers.reshape(len(numbers), -1), sample_weight, "regression")
        return self

    def predict(self, X: Any) -> Array:
        """The prediction for each row, in the shape that y had.

        Parameters
        ----------
        X : array, DataFrame or list of str
            The inputs.
        """
        with _refusing():
            rows = self._rows(X)
            columns = self.predictor_.predict(rows)
        return np.stack(list(columns.values()), 1).reshape(-1, *self._target_shape)
