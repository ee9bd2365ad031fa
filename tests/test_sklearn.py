import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit, log_expit, logit, logsumexp
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from statsmodels.genmod.api import GLM, families

import bayeslogit as bl
from bayeslogit.sklearn import BayesianLogisticRegression

X, Y = make_classification(300, 3, n_redundant=0, flip_y=0.2, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    equivalence = {f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")}
    # In 1.6 these make y binary by its first value, which differs between the two fits.
    faulty = equivalence if sklearn.__version__.startswith("1.6.") else set()
    results = check_estimator(
        BayesianLogisticRegression(draws=200), expected_failed_checks=dict.fromkeys(faulty, "1.6")
    )
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert equivalence - faulty <= passed


def test_weighted_shuffled_rows_give_the_draws_of_repeated_ones():
    rng = np.random.default_rng(1)
    counts, order = rng.integers(0, 4, len(Y)), rng.permutation(len(Y))
    repeated = fitted(X.repeat(counts, axis=0), Y.repeat(counts))
    np.testing.assert_allclose(
        fitted(X[order], Y[order], counts[order]).fit_.draws, repeated.fit_.draws
    )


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


def fitted(x=X, y=Y, sample_weight=None, **settings):
    model = BayesianLogisticRegression(**{"draws": 400, "random_state": 1} | settings)
    return model.fit(x, y, sample_weight)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_pickle_holds_no_training_row(fit_intercept):
    weights = np.random.default_rng(1).uniform(0.5, 2, len(Y))
    model = fitted(sample_weight=weights, fit_intercept=fit_intercept)
    elpd = bl.loo(model.fit_).elpd  # nor may anything that was computed from the rows go along
    content = pickle.dumps(model)
    assert not any(value.tobytes() in content for value in [*X.flat, *weights])
    assert X[0, 0].tobytes() in pickle.dumps(model.fit_.data.frames)
    copy = pickle.loads(content)
    np.testing.assert_array_equal(copy.predict_interval(X), model.predict_interval(X))
    assert str(copy.fit_) == str(model.fit_)
    assert bl.loo(model.fit_).elpd == elpd


def test_the_fit_has_the_rows_as_given_and_so_can_be_compared():
    x = X.round()  # many rows are alike, and more with fewer columns
    fits = {"one": fitted(x[:, :1], draws=4000).fit_, "all": fitted(x, draws=4000).fit_}
    direct = {
        name: bl.Model.from_arrays(np.c_[np.ones(len(x)), x[:, :width]], Y).fit(seed=2)
        for name, width in {"one": 1, "all": 3}.items()
    }
    np.testing.assert_allclose(fits["all"].predict(), direct["all"].predict(), atol=0.02)
    columns = ["elpd", "diff_se", "log_evidence"]
    np.testing.assert_allclose(bl.compare(fits)[columns], bl.compare(direct)[columns], atol=0.3)
    assert len(fits["all"].effect("x0")) == 1


def test_a_sparse_pipeline_gives_what_a_dense_one_gives():
    levels = X.round().clip(-1, 1).astype(str)
    sparse, dense = (
        make_pipeline(encoder, BayesianLogisticRegression(draws=400, random_state=1))
        .fit(levels, Y)
        .predict_proba(levels)
        for encoder in (OneHotEncoder(), OneHotEncoder(sparse_output=False))
    )
    np.testing.assert_array_equal(sparse, dense)


def test_log_odds_and_log_probabilities_stay_finite_far_out():
    model = fitted()
    np.testing.assert_allclose(model.decision_function(X), logit(model.predict_proba(X)[:, 1]))
    far = np.outer([-5000, -30, 0, 30, 5000], model.coef_)
    log_odds = np.c_[np.ones(5), far] @ model.fit_.draws.to_numpy().T
    expected = [logsumexp(log_expit(sign * log_odds), axis=1) - np.log(400) for sign in (-1, 1)]
    np.testing.assert_allclose(model.predict_log_proba(far).T, expected, atol=1e-12)
    assert np.isfinite(model.decision_function(far)).all()


@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 0.2}])
def test_weights_are_powers(class_weight):
    y, weights = np.array(["a", "b"])[Y], np.where(Y, 2.5, 0.5) * (1 + (X[:, 0] > 0))
    model = fitted(X, y, weights, class_weight=class_weight, prior=bl.Flat())
    factors = {"b": 0.2 if class_weight else 1, "a": 1}
    if class_weight == "balanced":
        factors = {label: weights.sum() / (2 * weights[y == label].sum()) for label in "ab"}
    powers = weights * [factors[label] for label in y]
    peer = GLM(Y, np.c_[np.ones(len(Y)), X], families.Binomial(), var_weights=powers).fit()
    np.testing.assert_allclose(model.fit_.mode.coef, peer.params, atol=1e-6)
    assert model.fit_.outcome.weighting == "power"
    assert model.fit_.tally.cases == pytest.approx(powers.sum())


THREE = np.digitize(X[:, 0] - X[:, 1] + np.random.default_rng(1).logistic(size=300), [-1, 1])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_several_classes_match_scikit_learns_own_model(fit_intercept):
    y = np.array(["mid", "low", "high"])[THREE]
    model = fitted(X, y, draws=2000, fit_intercept=fit_intercept)
    peer = LogisticRegression(fit_intercept=fit_intercept).fit(X, y, np.full(300, 1e4))
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=0.05)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=0.05)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=0.03)
    assert "mid ~ x2" in model.fit_.terms
    far = model.predict_log_proba(1e4 * X[:5])
    assert np.isfinite(far).all()
    np.testing.assert_allclose(logsumexp(far, axis=1), 0, atol=1e-5)
    content = pickle.dumps(model)
    assert not any(value.tobytes() in content for value in X.flat)
    ends, mean = pickle.loads(content).predict_interval(X), model.predict_proba(X)
    assert ((ends[..., 0] < mean) & (mean < ends[..., 1])).all()


def test_ordered_classes_match_statsmodels():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    model = fitted(X, 10 * THREE - 5, family="ordinal", draws=2000)
    peer = OrderedModel(THREE, X, distr="logit").fit(method="bfgs", disp=False)
    cutpoints = peer.model.transform_threshold_params(peer.params)[1:-1]
    np.testing.assert_allclose(model.coef_, [peer.params[:3]], atol=0.05)
    np.testing.assert_allclose(model.intercept_, -cutpoints, atol=0.05)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict(), atol=0.02)
    with pytest.raises(bl.DataError, match="order is not known"):
        fitted(X, np.array(["low", "mid", "high"])[THREE], family="ordinal")
