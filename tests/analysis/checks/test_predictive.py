import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis.checks.predictive import predictive_check


def test_each_draw_simulates_from_its_own_probabilities(births, births_fit, births_probabilities):
    p, events = births_probabilities(births), births_fit.posterior_predictive()
    for axis in (0, 1):
        z = (events - p).sum(axis=axis) / np.sqrt((p * (1 - p)).sum(axis=axis))
        assert abs(z.mean()) < 0.25
        assert z.std() == pytest.approx(1, abs=0.17)


def test_seeds(births_fit):
    simulate = births_fit.posterior_predictive
    assert np.array_equal(simulate(draws=50), simulate(draws=50))
    assert np.array_equal(simulate(draws=50, seed=4), simulate(draws=50, seed=4))
    assert not np.array_equal(simulate(draws=50, seed=4), simulate(draws=50, seed=5))


def test_trials(assay, three_forms):
    fit, new = three_forms["counts"], assay.assign(animals=[10, 20, 0, 40])
    p = fit.predict()["mean"]
    np.testing.assert_allclose(fit.posterior_predictive().mean(axis=0), 5 * p, atol=0.1)
    for trials in (None, "animals", [10, 20, 0, 40]):
        means = fit.posterior_predictive(new, trials=trials).mean(axis=0)
        np.testing.assert_allclose(means, new["animals"] * p, atol=0.2)
    for trials in (None, "animal", 2.5, -1, [1, 2]):
        with pytest.raises(bl.DataError, match=r"trials|no column 'animal'"):
            fit.posterior_predictive(assay[["log_dose"]], trials=trials)


def test_the_check_passes_a_right_model_and_fails_a_wrong_one(simulated):
    rows = simulated(1000, lambda x, g: x + x**2 - 1)
    right, wrong = (
        predictive_check(bl.Model(formula, rows).fit(draws=500, seed=1))
        for formula in ("y ~ x + I(x**2)", "y ~ x")
    )
    assert wrong.p_value < 0.005 < 0.05 < right.p_value
    expected = rows.groupby(pd.qcut(rows["x"], 10))["y"].mean()
    np.testing.assert_allclose(wrong.table["observed"], expected)
    assert wrong.total["lower"] < wrong.total["observed"] == rows["y"].mean() < wrong.total["upper"]
    assert wrong.dispersion_p_value is None


@pytest.mark.parametrize(("noise", "low", "high"), [(0, 0.05, 0.95), (0.7, 0, 0.005)])
def test_overdispersed_counts_are_found(noise, low, high):
    rng = np.random.default_rng(1)
    x = rng.normal(size=60)
    rows = {"x": x, "n": [30] * 60, "y": rng.binomial(30, expit(x + rng.normal(0, noise, 60)))}
    check = predictive_check(bl.Model("y ~ x", rows, trials="n").fit(draws=500, seed=1))
    assert low <= check.dispersion_p_value <= high
    assert "Dispersion" in str(check)


def test_weights_are_simulated_as_repeated_rows(three_forms):
    *others, repeated = (predictive_check(fit, draws=2000) for fit in three_forms.values())
    for check in others:
        assert check.table["observed"].tolist() == repeated.table["observed"].tolist()
        spreads = [c.replicated.std(axis=0) for c in (check, repeated)]
        np.testing.assert_allclose(*spreads, rtol=0.15)
