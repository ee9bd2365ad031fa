"""Every analysis under each link, against a plain computation from the draws with SciPy's laws."""

from dataclasses import replace
from types import SimpleNamespace

import arviz as az
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special

import bayeslogit as bl
from bayeslogit.analysis.subsets import block_of
from bayeslogit.sklearn import BayesianLogisticRegression
from tests.links import LAWS, LINKS, log_likelihood

FORMULA = "y ~ x + g + x:g + w + rare"
DRAWS = 400
CHANCES = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}


@pytest.fixture(
    scope="module",
    params=[(link, count) for link in LINKS for count in (300, 100_000)],
    ids=lambda pair: f"{pair[0]}-{pair[1]}",
)
def case(request):
    """The large case takes the shortcut, but for its rare level. Its few kinds keep it quick."""
    (link, count), rng = request.param, np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": rng.normal(size=count).round(1), "w": rng.integers(3, size=count) / 2}
    )
    rows = rows.assign(g=rng.integers(2, size=count), rare=(rows.index < 20) * 1)
    rows["o"] = rng.integers(2, size=count) / 4
    eta = rows.x / 2 - rows.g / 2 + rows.w / 3 + rows.o - 0.7
    rows["y"] = (rng.random(count) < LAWS[link].cdf(eta)) * 1
    fit = bl.Model(FORMULA, rows, offset="o", link=link).fit(draws=DRAWS, seed=1)
    kind = rows.groupby(list(rows), sort=False).ngroup().to_numpy()
    kinds, copies = rows.drop_duplicates(), np.bincount(kind)

    def linear(frame, coef=fit.draws):
        x = frame.assign(**{"Intercept": 1.0, "x:g": frame.x * frame.g})[fit.draws.columns]
        return x.to_numpy() @ np.atleast_2d(coef).T + frame[["o"]].to_numpy()

    def average(coef=fit.draws, **changed):
        return copies @ CHANCES[link](linear(kinds.assign(**changed), coef)) / count

    y, large = kinds[["y"]].to_numpy(), count > 300
    logs, p = log_likelihood(link, linear(kinds), y, 1 - y), CHANCES[link](linear(kinds))
    error = 3e-3 if large else 1e-7  # in posterior sds; the Monte Carlo error is 5e-2
    return SimpleNamespace(**locals())


def assert_summary(found, draws, error):
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
    found = found[["mean", "sd", "lower", "upper"]]
    np.testing.assert_allclose(found, expected, atol=error * draws.std(), rtol=0)


def test_only_narrow_rows_of_a_large_fit_take_the_shortcut(case):
    narrow = case.fit.evaluator.narrow(block_of(case.fit.data))
    assert not narrow[:20].any()
    assert narrow.mean() > 0.999 if case.large else not narrow.any()


def test_predictions(case):
    table, p, sd = case.fit.predict(case.kinds), case.p, case.p.std(axis=1, ddof=1)
    np.testing.assert_allclose(case.fit.predict_draws(case.kinds), p.T, rtol=1e-9)
    assert np.abs((table["mean"] - p.mean(axis=1)) / sd).max() < case.error
    assert np.abs(table["sd"] / sd - 1).max() < 3 * case.error
    # The shortcut's quantiles are the normal's: the draws' own have an error of 0.13 sd.
    gaps = (table[["lower", "upper"]] - np.quantile(p, [0.025, 0.975], axis=1).T) / sd[:, None]
    assert np.abs(gaps.to_numpy()).mean() < (0.13 if case.large else 1e-7)
    assert np.abs(gaps[case.kinds["rare"] == 1].to_numpy()).max() < 1e-7
    at_mode = CHANCES[case.link](case.linear(case.kinds, case.fit.mode.coef))
    np.testing.assert_allclose(case.fit.mode.predict(case.kinds), at_mode[:, 0])


def test_effects(case):
    fit, average = case.fit, case.average
    for name in ("g", "rare"):  # one enters an interaction, and one only shifts eta
        low, high = average(**{name: 0}), average(**{name: 1})
        assert_summary(fit.effect(name).iloc[0], high - low, 3 * case.error)
    low, high = average(w=0.0), average(w=1.0)
    ratio = fit.effect("w", "odds_ratio", values=[0, 1]).iloc[0]
    assert_summary(ratio, high / (1 - high) / (low / (1 - low)), case.error)
    slope = (average(x=case.kinds.x + 1e-4) - average(x=case.kinds.x - 1e-4)) / 2e-4
    assert_summary(fit.effect("x").iloc[0], slope, max(case.error, 1e-4))


@pytest.mark.parametrize("name", ["x", "w"])
def test_curves(case, name):
    for value, row in case.fit.curve(name, values=[0.0, 1.0]).iterrows():
        assert_summary(row, case.average(**{name: value}), case.error)
        assert row["map"] == pytest.approx(case.average(case.fit.mode.coef, **{name: value})[0])


def test_dose(case):
    draws, found = case.fit.draws, case.fit.dose_at(0.4, "x", {"g": 0, "w": 0, "rare": 0, "o": 0})
    doses = (LAWS[case.link].ppf(0.4) - draws["Intercept"]) / draws["x"]
    np.testing.assert_allclose(found.iloc[:3], doses.quantile([0.5, 0.025, 0.975]))


def test_loo_and_calibration(case):
    found, first = bl.loo(case.fit), case.kinds.index[:100]
    elpd, k, p = array_stats.loo(case.logs[:100], chain_axis=None, r_eff=1.0)
    spread = case.logs[:100].std(axis=1)
    assert np.abs((found.elpd_i[first] - elpd) / spread).max() < 2 * case.error
    np.testing.assert_allclose(found.p_i[first], p, rtol=0.05 if case.large else 1e-6)
    assert np.abs(found.pareto_k[first] - k).mean() < (0.15 if case.large else 1e-6)
    brier = np.mean(np.expm1(found.elpd_i) ** 2)
    assert bl.calibration(case.fit).brier == pytest.approx(brier)
    held_out = np.mean((case.kinds["y"] - case.p.mean(axis=1)) ** 2)
    assert bl.calibration(case.fit, case.kinds).brier == pytest.approx(held_out, rel=1e-6)


def test_sensitivity(case):
    groups = {
        "posterior": {"coef": case.fit.draws.to_numpy()[None]},
        "log_likelihood": {"y": (case.copies @ case.logs)[None, :, None]},
    }
    expected = az.psense(az.from_dict(groups), group="likelihood")["coef"]
    np.testing.assert_allclose(
        bl.sensitivity(case.fit)["likelihood"], expected, rtol=case.error * 3
    )


def test_simulation(case):
    new, p = case.kinds.iloc[:30], case.p[:30]
    rates = case.fit.posterior_predictive(new, trials=10**8).T / 10**8
    np.testing.assert_allclose(rates, p, atol=3e-4)
    check = bl.predictive_check(case.fit, rows=2000)
    assert check.total["mean"] == pytest.approx(case.average().mean(), abs=0.01)


def test_export(case):
    tree = case.fit.to_arviz()
    mean = case.copies @ case.linear(case.kinds) / case.count
    np.testing.assert_allclose(tree["posterior"]["mean_linear_predictor"].data.ravel(), mean)
    if not case.large:
        found = tree["log_likelihood"]["y"].to_numpy().reshape(DRAWS, -1)
        np.testing.assert_allclose(found, case.logs[case.kind].T)


def test_rows_on_dask_give_the_same(case):
    lazy = dd.from_pandas(case.rows, npartitions=2)
    data = bl.Model(FORMULA, lazy, offset="o", link=case.link).data
    fit = replace(case.fit, data=data)
    pd.testing.assert_frame_equal(fit.effect("g"), case.fit.effect("g"))
    pd.testing.assert_frame_equal(bl.sensitivity(fit), bl.sensitivity(case.fit), rtol=1e-4)
    pd.testing.assert_frame_equal(fit.predict(lazy).compute(), case.fit.predict(case.rows))


@pytest.mark.parametrize("link", LINKS[1:])
def test_what_only_the_logit_has_is_refused(simulated, link):
    fit, logit = (bl.Model("y ~ x", simulated(50), link=k).fit(seed=1) for k in (link, "logit"))
    with pytest.raises(bl.DataError, match=f"{link} link.*effect"):
        fit.odds_ratios()
    with pytest.raises(bl.DataError, match="their links are"):
        bl.agreement(fit, logit)


@pytest.mark.parametrize("link", LINKS)
def test_the_estimator(simulated, link):
    rows, new = simulated(200), np.array([[0.5], [-30.0], [5.0]])
    estimator = BayesianLogisticRegression(link=link, draws=DRAWS, random_state=1)
    fit = estimator.fit(rows[["x"]].to_numpy(), rows["y"]).fit_
    plain = bl.Model("y ~ x", rows, link=link).map()
    np.testing.assert_allclose(fit.mode.coef, plain.coef, rtol=1e-4)
    eta = np.column_stack([np.ones(3), new]) @ fit.draws.to_numpy().T
    logs = [special.logsumexp(log_likelihood(link, eta, y, 1 - y), 1, 1 / DRAWS) for y in (0, 1)]
    np.testing.assert_allclose(estimator.predict_log_proba(new).T, logs, atol=1e-9)
    np.testing.assert_allclose(estimator.predict_proba(new).T, np.exp(logs), atol=1e-12)
