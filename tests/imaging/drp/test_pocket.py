import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from pgmpy_brain.imaging import PocketPerceptron


def test_it_is_a_scikit_learn_classifier():
    assert any(check["status"] == "passed" for check in check_estimator(PocketPerceptron(), on_skip=None))


@pytest.mark.parametrize("seed", range(5))
def test_separable_classes_are_separated_and_training_stops(seed):
    labels = np.arange(60) % 3
    features = 8 * np.eye(3)[labels] + np.random.default_rng(seed).standard_normal((60, 3))
    pocket = PocketPerceptron(random_state=seed).fit(features, labels)
    assert pocket.score(features, labels) == 1 and pocket.n_iter_ < 200


def gallant(inputs, signs, draws):
    """The pocket algorithm with ratchet for two classes. Gives the pocket, and the plain perceptron's last weights."""
    weights = pocket = np.zeros(inputs.shape[1])
    run = pocket_run = pocket_right = 0
    for subject in draws:
        if signs[subject] * (inputs[subject] @ weights) <= 0:
            weights, run = weights + signs[subject] * inputs[subject], 0
        elif (run := run + 1) > pocket_run and (right := np.sum(signs * (inputs @ weights) > 0)) > pocket_right:
            pocket, pocket_run, pocket_right = weights, run, right
    return pocket, weights


def test_classes_that_overlap_give_gallants_weights_which_beat_the_plain_perceptrons():
    signs, gains = np.tile([-1, 1], 15), []
    for seed in range(10):
        inputs = np.column_stack([np.random.default_rng(seed).normal(0.3 * signs[:, None], 1, (30, 2)), np.ones(30)])
        expected, plain = gallant(inputs, signs, np.random.RandomState(seed).randint(30, size=200 * 30))
        pocket = PocketPerceptron(random_state=seed).fit(inputs[:, :2], signs)
        np.testing.assert_allclose([*pocket.coef_[0], *pocket.intercept_], expected)
        gains.append(pocket.score(inputs[:, :2], signs) - np.mean(signs * (inputs @ plain) > 0))
    assert np.mean(gains) > 0.05
