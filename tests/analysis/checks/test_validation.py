"""What journals ask of a prediction model, against statsmodels and the published formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from scipy.stats import norm, t
from sklearn.metrics import roc_auc_score

import bayeslogit as bl
from bayeslogit.errors import DataError

Z = norm.ppf(0.975)


@pytest.fixture(scope="module")
def external(simulated):
    """A fit, new rows from a population that it misjudges, and its predictions for them."""
    fit = bl.Model("y ~ x + g", simulated(200)).fit(draws=400, seed=1)
    new = simulated(600, lambda x, g: 0.6 * x - g + 0.5, seed=1).round(1)
    return fit, new, fit.predict_draws(new).mean(axis=0)


def glm(y, x, **options):
    return sm.GLM(np.asarray(y), x, sm.families.Binomial(), **options)


def last(result):
    return [result.params[-1], *result.conf_int()[-1]]


def test_slope_intercept_and_ratio(external):
    fit, new, p = external
    result, y = bl.calibration(fit, new), new["y"]
    np.testing.assert_allclose(result.slope, last(glm(y, sm.add_constant(logit(p))).fit()), 1e-5)
    in_the_large = glm(y, np.ones(600), offset=logit(p)).fit()
    np.testing.assert_allclose(result.intercept, last(in_the_large), 1e-5)
    se = np.sqrt((1 - y.mean()) / y.sum())
    ratio = y.sum() / p.sum() * np.exp([0, -Z * se, Z * se])
    np.testing.assert_allclose(result.observed_expected, ratio, 1e-3)
    assert result.slope["upper"] < 1 < result.observed_expected["lower"]


def test_the_auc_interval_is_delongs(external):
    fit, new, p = external
    wins = (1 + np.sign(p.round(12)[new["y"] == 1, None] - p.round(12)[new["y"] == 0])) / 2
    auc, se = (
        wins.mean(),
        np.sqrt(sum(wins.mean(k).var(ddof=1) / wins.shape[1 - k] for k in (0, 1))),
    )
    expected = expit(logit(auc) + np.array([-Z, Z]) * se / (auc * (1 - auc)))
    np.testing.assert_allclose(bl.calibration(fit, new).auc_interval, expected, atol=1e-4)


def test_the_smooth_curve_is_a_restricted_cubic_spline(external):
    fit, new, p = external
    smooth = bl.calibration(fit, new).smooth
    *inner, before, end = np.quantile(logit(p), [0.05, 0.35, 0.65, 0.95], method="inverted_cdf")

    def basis(x):
        def cube(knot):
            return np.maximum(x - knot, 0) ** 3

        tails = [
            (cube(before) * (end - k) - cube(end) * (before - k)) / (end - before) for k in inner
        ]
        return np.column_stack(
            [x**0, x, *(cube(k) - tail for k, tail in zip(inner, tails, strict=True))]
        )

    curve = glm(new["y"], basis(logit(p))).fit().get_prediction(basis(logit(smooth["predicted"])))
    expected = np.column_stack([curve.predicted_mean, curve.conf_int()])
    np.testing.assert_allclose(smooth[["observed", "lower", "upper"]], expected, atol=0.001)


def test_net_benefit(external):
    fit, new, p = external
    curve, y = bl.decision_curve(fit, new, thresholds=[0.5, 0.2, 0.999]), new["y"]
    for cut in (0.2, 0.5):
        true, false = np.mean((p >= cut) & (y == 1)), np.mean((p >= cut) & (y == 0))
        odds = cut / (1 - cut)
        variance = true * (1 - true) + odds**2 * false * (1 - false) + 2 * odds * true * false
        ends = true - odds * false + np.array([0, -Z, Z]) * np.sqrt(variance / 599)
        np.testing.assert_allclose(curve.loc[cut], [*ends, y.mean() - odds * (1 - y.mean())])
    assert curve.loc[0.999, "net_benefit"] == 0
    assert bl.decision_curve(fit).attrs["kind"] == "leave-one-out"
    for bad in ([10, 20], [], ["0.1"], [np.nan]):
        with pytest.raises(DataError, match="hreshold"):
            bl.decision_curve(fit, new, thresholds=bad)


def test_frequencies_and_counts_are_repeated_rows(external):
    fit, new, _ = external
    weighted = new.groupby(["x", "g", "y"]).size().reset_index(name="n")
    result, expected = bl.calibration(fit, weighted, weights="n"), bl.calibration(fit, new)
    for name in ("slope", "intercept", "observed_expected", "auc_interval", "smooth"):
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), 1e-6)
    curves = bl.decision_curve(fit, weighted, weights="n"), bl.decision_curve(fit, new)
    pd.testing.assert_frame_equal(*curves)


def test_very_many_rows_give_what_their_counts_do(external):
    fit, new, _ = external
    many, counted = (
        bl.calibration(fit, pd.concat([new] * 250)),
        bl.calibration(fit, new, weights=250),
    )
    for name in ("slope", "intercept", "smooth"):
        np.testing.assert_allclose(getattr(many, name), getattr(counted, name), atol=1e-4)


def test_sampling_weights_and_clusters_get_the_sandwich(external):
    _, new, _ = external
    new = new.assign(w=1.0 + new.index % 3, psu=new.index // 20)
    fit = bl.Model("y ~ x", new, sampling_weights="w", cluster="psu").fit(draws=200, seed=1)
    new = new.assign(y=new["y"].where(new["g"] == 0, 0))
    p, result = fit.predict_draws(new).mean(axis=0), bl.calibration(fit, new)
    x, w, y = sm.add_constant(logit(p)), new["w"].to_numpy(), new["y"].to_numpy()
    refit = glm(y, x, var_weights=w).fit()
    scores = (x * (w * (y - refit.mu))[:, None]).reshape(30, 20, 2).sum(axis=1) @ refit.cov_params()
    reach = t.ppf(0.975, 29) * np.sqrt(30 / 29 * (scores[:, 1] ** 2).sum())
    np.testing.assert_allclose(result.slope, refit.params[1] + np.array([0, -reach, reach]), 1e-5)
    assert result.auc == pytest.approx(roc_auc_score(y, p.round(12), sample_weight=w))
    gains = (p >= 0.5) * (2 * y - 1)
    benefit = np.average(gains, weights=w)
    totals = (w * (gains - benefit)).reshape(30, 20).sum(axis=1) / w.sum()
    upper = benefit + t.ppf(0.975, 29) * np.sqrt(30 / 29 * totals @ totals)
    assert bl.decision_curve(fit, new, thresholds=0.5)["upper"].item() == pytest.approx(upper)


def test_the_auc_is_honest_without_new_rows(effort):
    def rows(rng, count):
        x = rng.normal(size=(count, 8))
        return np.column_stack([np.ones(count), x]), x[:, 0] > rng.logistic(size=count)

    errors, rng = [], np.random.default_rng(1)
    x, y = rows(rng, 3000)
    for seed in range(30 * effort):
        fit = bl.Model.from_arrays(*rows(rng, 80)).fit(draws=200, seed=seed)
        result, truth = bl.calibration(fit), roc_auc_score(y, x @ fit.draws.mean())
        errors.append([result.auc - truth, result.auc_in_sample - truth])
    honest, in_sample = np.mean(errors, axis=0)
    limit = 0.015 + 2.5 * np.std(errors, axis=0)[0] / np.sqrt(
        len(errors)
    )  # a pair less to learn from
    assert abs(honest) < limit < in_sample


def test_pairs_are_left_out_as_by_refitting(simulated):
    rows, prior = simulated(12, lambda x, g: x / 3), bl.Normal(0, 2)
    grid = np.stack(np.meshgrid(*[np.linspace(-8, 8, 41)] * 3)).reshape(3, -1)
    p = expit(np.column_stack([np.ones(12), rows[["x", "g"]]]) @ grid)
    own = np.where(rows[["y"]], p, 1 - p)
    posterior = own.prod(axis=0) * np.exp(-(grid**2).sum(axis=0) / 8)
    events, others = (np.flatnonzero(rows["y"] == y) for y in (1, 0))
    right = [posterior / own[i] / own[j] @ (p[i] - p[j]) > 0 for i in events for j in others]
    result = bl.calibration(bl.Model("y ~ x + g", rows, prior=prior).fit(seed=1))
    assert result.auc == pytest.approx(np.mean(right), abs=1.1 / len(right))
    assert result.auc_in_sample > result.auc + 0.05


def test_what_cannot_be_estimated_is_nan(external):
    fit, new, p = external
    assert bl.calibration(fit, new.assign(y=(p > 0.5) * 1)).slope.isna().all()
    flat = bl.calibration(replace(fit, data=None), new.assign(x=0, g=0))
    assert flat.slope.isna().all()
    assert flat.smooth.empty
    assert flat.intercept.notna().all()
    assert "Slope" not in str(flat)
