import numpy as np
import pytest
from scipy import stats

import bayeslogit as bl
from bayeslogit.analysis.estimands.marginals import prior_density, prior_marginals


def test_the_joint_default_against_its_draws(births_fit):
    draws = bl.Model.of(births_fit).prior_draws(50_000, seed=1)
    table = prior_marginals(births_fit)
    gaps = table[["lower", "median", "upper"]] - draws.quantile([0.025, 0.5, 0.975]).T.to_numpy()
    assert gaps.div(draws.std(), axis=0).abs().max(axis=None) < 0.05


def test_a_prior_by_term(births):
    prior = {"age": bl.StudentT(3, 0.1, 2), "smoke": bl.Flat(), "lwt": bl.Normal(1, 4)}
    fit = bl.Model("low ~ age + smoke + lwt", births, prior=prior).fit(seed=1)
    table, grid = prior_marginals(fit, 0.9), np.linspace(-5, 5, 7)
    for term, law in {"age": stats.t(3, 0.1, 2), "lwt": stats.norm(1, 4)}.items():
        assert table.loc[term, ["lower", "upper"]].tolist() == pytest.approx(law.interval(0.9))
        np.testing.assert_allclose(prior_density(table.loc[term], grid), law.pdf(grid))
    assert table.loc["smoke"].isna().all()
    assert prior_density(table.loc["smoke"], grid) is None


def test_a_flat_prior(births):
    fit = bl.Model("low ~ age", births, prior=bl.Flat()).fit(draws=100, seed=1)
    assert prior_marginals(fit).isna().all(axis=None)
