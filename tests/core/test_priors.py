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
