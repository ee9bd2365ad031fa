from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslogit as bl

DATA = pd.DataFrame({"y": [0, 1, 0, 1, 1], "x": [3.0, 5, 8, 9, 14], "z": [0, 1, 1, 0, 1]})
COV = np.array([[4, 1, 0], [1, 2, -0.5], [0, -0.5, 1]])
POINTS = np.random.default_rng(0).normal(size=(5, 3))


def resolved(prior):
    return bl.Model("y ~ x + z", DATA, prior=prior).prior


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (bl.Normal(1, 2), stats.multivariate_normal([1, 1, 1], 4)),
        (bl.Normal([0, 1, 2], cov=COV), stats.multivariate_normal([0, 1, 2], COV)),
        (bl.StudentT([1, 3, 7], 1, 2), stats.t([1, 3, 7], 1, 2)),
    ],
)
def test_an_explicit_prior_means_what_it_says(prior, law):
    expected = law.logpdf(POINTS).reshape(5, -1).sum(axis=1)
    assert resolved(prior).log_density(POINTS) == pytest.approx(expected)
    ours = bl.Model("y ~ x + z", DATA, prior=prior).prior_draws(5000, seed=1)
    theirs = law.rvs(size=5000 if hasattr(law, "cov") else (5000, 3), random_state=1)
    assert list(ours) == ["Intercept", "x", "z"]
    assert stats.ks_2samp(ours @ [1, 2, 3], theirs @ [1, 2, 3]).pvalue > 1e-3


def test_terms_without_a_prior_of_their_own_keep_their_joint_default():
    spread = np.linalg.inv(resolved(None).root)
    others = stats.multivariate_normal(cov=(spread @ spread.T)[np.ix_([0, 2], [0, 2])])
    expected = others.logpdf(POINTS[:, [0, 2]]) + stats.t(3, 1, 2).logpdf(POINTS[:, 1])
    assert resolved({"x": bl.StudentT(3, 1, 2)}).log_density(POINTS) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bl.Normal(0, -1), "positive"),
        (lambda: bl.Normal(0, np.inf), "finite"),
        (lambda: bl.Normal("a", 1), "mean"),
        (lambda: bl.Normal(0), "either an sd"),
        (lambda: bl.Normal(0, cov=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: bl.StudentT(0), "df"),
        (lambda: resolved(bl.Normal(0, [1, 2])), "for 2 terms, but it must cover 3"),
        (lambda: resolved(bl.Normal(0, cov=np.eye(2))), "must cover 3"),
        (lambda: resolved({"intercept": bl.Flat()}), "Did you mean 'Intercept'"),
        (lambda: resolved("normal"), "not a prior"),
        (lambda: resolved(bl.Flat()).draw(np.random.default_rng(0), 1), "flat prior cannot"),
    ],
)
def test_a_bad_prior_is_explained(make, message):
    with pytest.raises(bl.DataError, match=message):
        make()


TERMS, SHUFFLED = ["Intercept", "x", "z"], ["z", "Intercept", "x"]
VALUES = pd.Series([1.0, 2, 3], TERMS)
TABLE = pd.DataFrame(COV, TERMS, TERMS)


@pytest.mark.parametrize("given", [VALUES[SHUFFLED], VALUES[SHUFFLED].to_dict()])
@pytest.mark.parametrize(
    "make",
    [
        lambda v: bl.Normal(v, 1),
        lambda v: bl.Normal(0, v),
        lambda v: bl.Normal(v, cov=COV if isinstance(v, list) else TABLE.loc[SHUFFLED, ::-1]),
        lambda v: bl.StudentT(v, v, v),
    ],
)
def test_labels_place_a_priors_values_and_its_call_keeps_them(make, given):
    expected, found = resolved(make([1, 2, 3])).log_density(POINTS), resolved(make(given))
    assert found.log_density(POINTS) == pytest.approx(expected)
    assert resolved(eval(found.call)).log_density(POINTS) == pytest.approx(expected)


def test_a_series_that_is_only_numbered_goes_by_position():
    assert resolved(bl.Normal(pd.Series([1, 2, 3]), 1)).centre == pytest.approx([1, 2, 3])


def test_labelled_priors_in_a_formula_and_in_the_estimator():
    from bayeslogit.sklearn import BayesianLogisticRegression

    data = pd.read_csv(Path(__file__).parents[2] / "cases" / "prior_labels.csv")
    prior = bl.Normal(pd.Series({"Intercept": 0.5, "z": -1, "x": 2}), 0.1)
    found = bl.Model("y ~ x + z", data, prior=prior).map().coef[["x", "z"]]
    assert found.to_numpy() == pytest.approx([2, -1], abs=0.02)
    estimator = BayesianLogisticRegression(prior, random_state=1).fit(data[["x", "z"]], data.y)
    assert estimator.coef_[0] == pytest.approx([2, -1], abs=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bl.Normal(VALUES.rename({"z": "zz"}), 1), "'zz', which is not a term"),
        (lambda: bl.StudentT(3, 0, VALUES[:2]), "scale has no value for '?z"),
        (lambda: bl.Normal(0, cov=TABLE.iloc[1:, 1:]), "cov has no value for '?Intercept"),
        (lambda: bl.Normal(VALUES.rename({"z": "x"}), 1), "each term once"),
        (lambda: bl.Normal(0, cov=TABLE.rename({"z": "w"})), "rows and in its columns"),
        (lambda: bl.Normal(VALUES[SHUFFLED], [1, 2, 3]), "Label both"),
        (lambda: {"x": bl.Normal({"z": 1}, 1)}, "names 'z'"),
    ],
)
def test_labels_that_do_not_fit_the_terms_are_refused(make, message):
    with pytest.raises(bl.DataError, match=message):
        resolved(make())
