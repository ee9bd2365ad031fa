import pickle
from dataclasses import replace

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayeslogit as bl


def test_the_groups(births, births_fit, births_probabilities):
    tree = births_fit.to_arviz()
    coef = tree["posterior"]["coef"]
    assert dict(coef.sizes) == {"chain": 4, "draw": 500, "term": 8}
    assert np.array_equal(coef.sel(term="age").values.ravel(), births_fit.draws["age"])
    expected = stats.bernoulli.logpmf(births["low"], births_probabilities(births))
    np.testing.assert_allclose(tree["log_likelihood"]["y"].values.reshape(2000, -1), expected)
    assert np.array_equal(tree["observed_data"]["y"], births["low"])
    assert tree["posterior_predictive"]["y"].mean() == pytest.approx(births["low"].mean(), abs=0.01)
    assert tree["prior_predictive"]["y"].mean() == pytest.approx(0.5, abs=0.03)
    assert set(births_fit.to_arviz(pointwise=False)) == {"posterior", "prior", "log_prior"}


def test_arvizs_own_functions_take_it(three_forms):
    fit = three_forms["weighted"]
    tree = fit.to_arviz()
    np.testing.assert_allclose(az.summary(tree, "coef", round_to="none")["mean"], fit.draws.mean())
    assert az.loo(tree, reff=1).elpd == pytest.approx(bl.loo(fit).elpd)
    ours = bl.sensitivity(fit)[["prior", "likelihood"]]
    np.testing.assert_allclose(
        az.psense_summary(tree, var_names="coef")[["prior", "likelihood"]], ours, atol=1e-3
    )
    for plot in (az.plot_ppc_pava, az.plot_prior_posterior):
        assert plot(fit.to_arviz(), backend="none").viz.children


def test_it_can_be_written_and_pickled(three_forms, tmp_path):
    fit = three_forms["counts"]
    fit.to_arviz().to_netcdf(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as written:
        xr.testing.assert_equal(written, pickle.loads(pickle.dumps(fit.to_arviz())))


@pytest.mark.parametrize(("count", "shape"), [(1003, (4, 250, 8)), (3, (1, 3, 8))])
def test_any_number_of_independent_draws(births_fit, count, shape):
    fit = replace(births_fit, draws=births_fit.draws[:count])
    assert fit.to_arviz()["posterior"]["coef"].shape == shape


def test_a_flat_prior_has_no_draws(births):
    tree = bl.Model("low ~ age", births, prior=bl.Flat()).fit(draws=100, seed=1).to_arviz()
    assert not {"prior", "prior_predictive"} & set(tree)
    assert not tree["log_prior"]["coef"].any()


@pytest.mark.filterwarnings("ignore::FutureWarning")  # of ArviZ's own use of xarray
def test_arviz_plots_the_sensitivity(births):
    fit = bl.Model("low ~ age", births).fit(draws=400, seed=1)
    tree = fit.to_arviz()
    assert az.plot_psense_dist(tree, backend="none").viz.children
    expected = fit.draws["Intercept"] + fit.draws["age"] * births.age.mean()
    np.testing.assert_allclose(
        tree["posterior"]["mean_linear_predictor"].to_numpy().ravel(), expected
    )
