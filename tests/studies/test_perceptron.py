import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Perceptron

from bayeslogit.studies.classifiers import simulate
from bayeslogit.studies.perceptron import Line, perceptron

POINTS, LABELS = np.array([[2.0, 1.0], [0.5, 2.5]]), np.array([1, 0])


def test_weights_move_at_each_mistake_not_only_on_the_last_pass():
    # The constant is 1.5. The first row scores 0 and is added; the second scores 5.75 and is taken.
    line = perceptron(POINTS, LABELS, passes=1)
    assert (*line.normal, line.intercept) == (1.5, -1.5, 0)


def test_the_constants_weight_is_the_last_one():
    # The constant is 2.5, and only the first row is a mistake: the weights are (1, 2, 2.5).
    line = perceptron(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1, 1]))
    assert (*line.normal, line.intercept) == (1, 2, 6.25)


def test_the_error_is_a_fraction_and_a_point_on_the_line_counts():
    points = np.array([[0.0, 0.0], [0.25, 0.0], [0.5, 0.0]])
    assert Line(np.array([1.0, 0.0]), -0.25).error(points, np.array([0, 1, 1])) == 1 / 3


@given(st.integers(0, 10_000), st.sampled_from([5, 10, 30, 50]))
def test_matches_scikit_learn_after_thirty_passes(seed, variance):
    points, labels = simulate(np.random.default_rng(seed), variance)
    features = np.column_stack([points, np.full(30, points.mean())])
    peer = Perceptron(fit_intercept=False, max_iter=30, tol=None, shuffle=False)
    scores = peer.fit(features, labels).decision_function(features)
    assert perceptron(points, labels).score(points) == pytest.approx(scores)
