import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayeslogit as bl
from bayeslogit.sklearn import BayesianLogisticRegression

X, Y = make_classification(300, 3, n_redundant=0, flip_y=0.2, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    results = check_estimator(BayesianLogisticRegression(draws=200))
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert "check_sample_weight_equivalence_on_dense_data" in passed


def test_probabilities_match_quadrature_not_the_mode():
    model = BayesianLogisticRegression(bl.Normal(0, 10), draws=40_000, random_state=1)
    model.fit([[-2], [1], [2]], [0, 1, 1])
    event = model.predict_proba([[-1], [0], [1.5]])[:, 1]
    assert event == pytest.approx([0.177746, 0.584585, 0.989869], abs=0.008)
    assert [model.coef_.item(), model.intercept_.item()] == pytest.approx([10.654, 1.730], abs=0.13)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_coefficients_and_intervals(fit_intercept):
    model = BayesianLogisticRegression(fit_intercept=fit_intercept, random_state=1).fit(X + 0.5, Y)
    peer = LogisticRegression(fit_intercept=fit_intercept).fit(X + 0.5, Y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=0.06)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=0.06)
    draws = model.fit_.draws
    log_odds = X[:5] @ draws[["x0", "x1", "x2"]].to_numpy().T + np.array(draws.get("Intercept", 0))
    expected = np.quantile(expit(log_odds), [0.1, 0.9], axis=1).T
    np.testing.assert_allclose(model.predict_interval(X[:5], 0.8), expected)


@pytest.mark.parametrize("labels", [["no", "yes"], ["b", "a"], [-1, 1], [7, 2], [False, True]])
def test_labels_of_any_type(labels):
    y = np.array(labels)[Y]
    model = BayesianLogisticRegression(draws=400, random_state=1).fit(X, y)
    assert model.classes_.tolist() == sorted(labels)
    assert model.score(X, y) > 0.7


def test_a_grid_search_over_priors_in_a_pipeline():
    pipeline = make_pipeline(
        StandardScaler(), BayesianLogisticRegression(draws=400, random_state=1)
    )
    priors = [bl.Normal(0, 0.001), bl.Normal(0, 2), bl.Normal(5, 0.1)]
    grid = {"bayesianlogisticregression__prior": priors}
    assert GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(X, Y).best_index_ == 1


def test_features_keep_their_names():
    frame = pd.DataFrame(X, columns=["age", "dose µg", "Intercept"])
    model = BayesianLogisticRegression({"dose µg": bl.Normal(3, 1e-3)}, draws=400).fit(frame, Y)
    assert model.fit_.summary().loc["dose µg", "mean"] == pytest.approx(3, abs=0.01)
    assert model.predict_interval(frame).shape == (300, 2)
