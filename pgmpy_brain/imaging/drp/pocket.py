"""Gallant's pocket algorithm: a perceptron that keeps the best weights it has had."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pgmpy_brain.compiled import kernel
from pgmpy_brain.exceptions import InputError, check_count

_WORK_PER_CALL = 10_000_000  # Ctrl-C is heard between calls of the kernel.


class PocketPerceptron(ClassifierMixin, BaseEstimator):
    """A one-layer perceptron trained by the pocket algorithm with ratchet (Gallant 1990).

    Subjects are drawn at random, and a mistake moves the weights. Weights that have had a longer run of right answers
    than those in the pocket replace them, if they also get more of the training set right. More than two classes make
    it a linear machine, with weights for each. Standardize the features first.

    Parameters
    ----------
    max_iter : int, default 200
        The most epochs, each of as many draws as there are subjects. Training ends once all subjects are right.
    random_state : int, RandomState or None, default 0
        For the draws.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The labels.
    coef_, intercept_ : numpy.ndarray
        The weights in the pocket: one row for two classes, else one for each.
    n_iter_ : int
        The epochs that were begun.

    Examples
    --------
    >>> PocketPerceptron().fit([[-2.0], [-1.0], [1.0], [2.0]], ["a", "a", "b", "b"]).predict([[-3.0], [3.0]]).tolist()
    ['a', 'b']
    """

    def __init__(self, max_iter: int = 200, random_state: Any = 0) -> None:
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train the perceptron.

        Parameters
        ----------
        X : array-like
            One row a subject, with a column for each feature.
        y : array-like
            Each subject's class.
        """
        check_count("max_iter", self.max_iter, 1, 10_000_000)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The training labels hold one class; a classifier needs two.")
        inputs = np.ascontiguousarray(np.column_stack([X, np.ones(len(X))]))
        weights, pocket = np.zeros((2, len(self.classes_), inputs.shape[1]))
        tallies, random = np.zeros(4, np.int64), check_random_state(self.random_state)
        n_draws, step = self.max_iter * len(X), max(1, _WORK_PER_CALL // weights.size)
        while tallies[0] < n_draws and tallies[3] < len(X):
            draws = random.randint(len(X), size=min(step, n_draws - tallies[0]), dtype=np.int64)
            _train(inputs, labels.astype(np.int64), draws, weights, pocket, tallies)
        self.n_iter_ = -(-int(tallies[0]) // len(X))
        pocket = pocket[1:] if len(self.classes_) == 2 else pocket  # The first of two rows mirrors the second.
        self.coef_, self.intercept_ = pocket[:, :-1], pocket[:, -1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Give each class's activation or, for two classes, that of the second.

        Parameters
        ----------
        X : array-like
            One row a subject, with a column for each feature.
        """
        check_is_fitted(self)
        activations = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_
        return activations[:, 0] if len(self.classes_) == 2 else activations

    def predict(self, X: Any) -> np.ndarray:
        """Give the class of the highest activation.

        Parameters
        ----------
        X : array-like
            One row a subject, with a column for each feature.
        """
        activations = self.decision_function(X)
        return self.classes_[(activations > 0).astype(int) if activations.ndim == 1 else activations.argmax(axis=1)]


@kernel(inline="always")
def _rival(inputs: np.ndarray, subject: int, label: int, weights: np.ndarray) -> int:
    """Give the wrong class that does best, or -1 if the right one beats them all."""
    own, best, rival = 0.0, -np.inf, -1
    for other in range(len(weights)):
        activation = 0.0
        for feature in range(inputs.shape[1]):
            activation += weights[other, feature] * inputs[subject, feature]
        if other == label:
            own = activation
        elif activation > best:
            best, rival = activation, other
    return -1 if own > best else rival


@kernel
def _train(
    inputs: np.ndarray,
    labels: np.ndarray,
    draws: np.ndarray,
    weights: np.ndarray,
    pocket: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Go on training. ``tallies`` are the draws so far, the present run, and the pocket's run and right answers."""
    counted = False
    for subject in draws:
        tallies[0] += 1
        rival = _rival(inputs, subject, labels[subject], weights)
        if rival >= 0:
            for feature in range(inputs.shape[1]):
                weights[labels[subject], feature] += inputs[subject, feature]
                weights[rival, feature] -= inputs[subject, feature]
            tallies[1], counted = 0, False
            continue
        tallies[1] += 1
        if tallies[1] > tallies[2] and not counted:
            n_right, counted = 0, True
            for other in range(len(inputs)):
                n_right += _rival(inputs, other, labels[other], weights) < 0
            if n_right > tallies[3]:
                tallies[2], tallies[3] = tallies[1], n_right
                for label in range(len(weights)):
                    for feature in range(inputs.shape[1]):
                        pocket[label, feature] = weights[label, feature]
                if n_right == len(inputs):
                    return
