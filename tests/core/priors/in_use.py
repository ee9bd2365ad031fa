"""What the tests of the default prior share."""

import numpy as np
import pytest

import bayeslogit as bl
from bayeslogit.sklearn import BayesianLogisticRegression


def gap_in_standard_errors(model):
    mle = model.mle()
    return ((model.map().coef - mle.coef) / mle.se).abs().max()


def covariance(model):
    spread = np.linalg.inv(model.prior.root)
    return spread @ spread.T


def matrix(columns):
    return columns.assign(Intercept=1.0)[["Intercept", *columns]].astype(float)


def by_formula(columns, y):
    terms = " + ".join(f"`{name}`" for name in columns)
    return bl.Model(f"outcome ~ {terms}", columns.assign(outcome=y))


def by_arrays(columns, y):
    return bl.Model.from_arrays(matrix(columns), y)


def by_estimator(columns, y):
    """The same rows, under the prior that the estimator chose."""
    fit = BayesianLogisticRegression(draws=100, random_state=1).fit(columns, y).fit_
    return bl.Model.from_arrays(matrix(columns), y, prior=fit.prior)


ROUTES = [pytest.param(f, id=f.__name__) for f in (by_formula, by_arrays, by_estimator)]
