from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import bayeslogit as bl
from bayeslogit.analysis.checks import psis
from bayeslogit.analysis.checks.loo import influential


def arviz_loo(fit, log_likelihood):
    """ArviZ's result from a log likelihood that the test worked out itself."""
    shape = (fit.chains, len(fit.draws) // fit.chains, -1)
    groups = {
        "posterior": {"coef": fit.draws.to_numpy().reshape(shape)},
        "log_likelihood": {"y": log_likelihood.reshape(shape)},
    }
    return az.loo(az.from_dict(groups), pointwise=True, reff=1 if fit.exact else None)


def assert_same(ours, theirs):
    assert [ours.elpd, ours.se, ours.p] == pytest.approx([theirs.elpd, theirs.se, theirs.p])


@pytest.mark.parametrize("sampler", ["rejection", "hmc"])
def test_equals_arviz(births, births_fit, births_probabilities, sampler):
    fit = bl.Model.of(births_fit).fit(sampler=sampler, draws=2000, seed=2)
    p = births_probabilities(births, fit.draws)
    ours, theirs = bl.loo(fit), arviz_loo(fit, stats.bernoulli.logpmf(births["low"], p))
    assert_same(ours, theirs)
    np.testing.assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-8)
    assert ours.good_k == theirs.good_k
    assert ours.pareto_k.index.equals(births.index)


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_a_row_of_counts_is_left_out_whole(assay, three_forms):
    fit = three_forms["counts"]
    log_likelihood = stats.binom.logpmf(assay["deaths"], 5, fit.predict_draws())
    assert_same(bl.loo(fit), arviz_loo(fit, log_likelihood))


def test_weights_and_single_trials_are_repeated_rows(three_forms):
    repeated = bl.loo(three_forms["repeated"])
    assert_same(bl.loo(three_forms["weighted"]), repeated)
    assert_same(bl.loo(three_forms["counts"], leave_out="trial"), repeated)


def test_matches_leaving_rows_out_by_quadrature(simulated):
    rows = simulated(30).assign(w=np.resize([1, 3, 2], 30))
    model = bl.Model("y ~ 0 + x", rows, weights="w", offset="g", prior=bl.Normal(0, 2))
    slope = np.linspace(-10, 10, 2001)[:, None]
    each = stats.bernoulli.logpmf(rows["y"], expit(slope * rows["x"].array + rows["g"].array))
    posterior = each @ rows[["w"]].to_numpy() - slope**2 / 8
    without = posterior - each
    exact = logsumexp(without + each, axis=0) - logsumexp(without, axis=0)
    result = bl.loo(model.fit(draws=40_000, seed=1))
    np.testing.assert_allclose(result.elpd_i, exact, atol=0.015)
    assert np.abs(result.elpd_i + result.p_i - exact).max() > 0.05  # in-sample would fail


@pytest.mark.parametrize(
    ("formula", "prior", "published"),
    [
        ("switch ~ dist100 + arsenic", bl.Normal(0, 1), [-1968.5, 15.6, 3.2]),
        ("switch ~ dist100", bl.StudentT(7, 0, 2.5), [-2040.1, 10.4, 2.0]),
        ("switch ~ dist100 + arsenic", bl.StudentT(7, 0, 2.5), [-1968.4, 15.7, 3.2]),
    ],
)
def test_the_wells_as_in_the_vignettes_of_loo_and_rstanarm(wells, formula, prior, published):
    result = bl.loo(bl.Model(formula, wells, prior=prior).fit(seed=1))
    assert [result.elpd, result.se, result.p] == pytest.approx(published, abs=0.25)
    assert result.unreliable == 0


def test_log_odds_in_the_thousands(simulated):
    rows = simulated(20).assign(shift=[-3000.0, 3000] + [0] * 18, y=[1, 1] + [0, 1] * 9)
    fit = bl.Model("y ~ 1", rows, offset="shift", prior=bl.Normal(0, 1)).fit(draws=1000, seed=1)
    assert bl.loo(fit).elpd_i[:2].tolist() == pytest.approx([-3000, 0], abs=0.3)


def test_a_subsample_is_scaled_up_and_says_so(simulated):
    fit = bl.Model("y ~ x + g", simulated(4000)).fit(draws=400, seed=1)
    whole, part = bl.loo(fit), bl.loo(fit, rows=1000)
    assert whole.note is None
    assert "1,000 of the 4,000 rows" in str(part)
    assert part.elpd == pytest.approx(whole.elpd, abs=5 * whole.se)
    assert part.se == pytest.approx(whole.se, rel=0.1)


def test_one_pass_serves_loo_and_calibration(births_fit, monkeypatch):
    fit = replace(births_fit)
    bl.loo(fit)
    monkeypatch.delattr(psis, "from_largest")
    assert bl.calibration(fit).brier > 0


def test_an_outlier_is_influential(simulated):
    rows = simulated(100, lambda x, g: 2 * x)
    assert influential(bl.Model("y ~ x", rows).fit(seed=1)).empty
    rows.loc[17, ["x", "y"]] = [8, 0]
    assert list(influential(bl.Model("y ~ x", rows).fit(seed=1)).index) == [17]


@pytest.mark.filterwarnings("error")
def test_influential_rows_of_a_wide_table_with_repeated_labels():
    x = np.random.default_rng(1).normal(size=(8, 110))
    rows = pd.DataFrame(x, index=[0, 1] * 4).add_prefix("x").assign(y=[0, 1] * 4)
    fit = bl.Model("y ~ .", rows, prior=bl.Normal(0, 1)).fit(sampler="ancestral", draws=400, seed=1)
    table = influential(fit)
    assert len(table) > 2
    assert table["p_loo"].is_monotonic_decreasing
    assert table["x0"].iloc[0] == x[bl.loo(fit).p_i.argmax(), 0]


def test_too_few_draws(births_fit):
    with pytest.raises(bl.DataError, match="too few"):
        bl.loo(replace(births_fit, draws=births_fit.draws[:20]))


@pytest.mark.parametrize("rows", [None, 150])
def test_influential_rows_come_with_their_positions(simulated, rows):
    table = simulated(300).set_axis([7] * 300)
    table.iloc[200:202] = 40.0, 0, 0  # a subsample of half keeps one of these
    found = influential(bl.Model("y ~ x", table).fit(seed=1), rows)
    assert 0 < len(found) == len(set(found.attrs["positions"]) & {200, 201})
