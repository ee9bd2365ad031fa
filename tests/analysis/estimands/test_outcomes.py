"""Outcomes with several levels, and matched sets, against their formulas written out by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax

import bayeslogit as bl
from bayeslogit.analysis.estimands import overview

LEVELS = ["Low", "Medium", "High"]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=120), rng.integers(2, size=120)
    y = np.take(LEVELS, np.digitize(2 * x + g + rng.logistic(size=120), [-0.5, 1.5]))
    return pd.DataFrame(
        {"x": x, "g": g, "y": y, "n": rng.integers(1, 4, 120), "h": ["a", "b"] * 60}
    )


@pytest.fixture(scope="module")
def fits(rows):
    options = {"levels": LEVELS, "weights": "n"}
    return {
        family: bl.Model("y ~ x + g", rows, family=family, **options).fit(seed=1)
        for family in ("ordinal", "multinomial")
    }


@pytest.fixture(params=["ordinal", "multinomial"])
def fit(request, fits):
    return fits[request.param]


def by_hand(fit, rows):
    """Draws by rows by levels."""
    b, x = fit.draws.to_numpy(), rows[["x", "g"]].to_numpy(float)
    if fit.outcome.kind == "ordinal":
        below = expit(b[:, None, 2:] - (b[:, :2] @ x.T)[..., None])
        return np.diff(below, prepend=0, append=1)
    eta = (b.reshape(-1, 2, 3) @ np.column_stack([np.ones(len(x)), x]).T).mT
    return softmax(np.pad(eta, ((0, 0), (0, 0), (1, 0))), axis=2)


def test_predictions_have_a_column_for_each_level_and_statistic(fit, rows):
    new = rows.head(6).assign(x=[0, 1, np.nan, 2, 0, -1])
    p, table = by_hand(fit, new), fit.predict(new)
    np.testing.assert_allclose(fit.predict_draws(new), p, atol=1e-12)
    assert list(table.columns.unique("level")) == LEVELS
    np.testing.assert_allclose(table["High"]["mean"], p[..., 2].mean(axis=0))
    np.testing.assert_allclose(table["Low"]["upper"], np.quantile(p[..., 0], 0.975, axis=0))
    lazy = fit.predict(dd.from_pandas(new, npartitions=2))
    pd.testing.assert_frame_equal(lazy.compute(), table)
    assert fit.predict(new[:0]).shape == (0, 12)


@pytest.mark.filterwarnings("ignore:h is not in the model")
def test_effects_and_curves_are_by_level(fit, rows):
    def risks(part, **value):
        return np.average(by_hand(fit, part.assign(**value)), axis=1, weights=part["n"])

    off, on = risks(rows, g=0), risks(rows, g=1)
    np.testing.assert_allclose(fit.effect_draws("g"), on - off, atol=1e-12)
    np.testing.assert_allclose(fit.effect_draws("g", "odds_ratio"), np.exp(logit(on) - logit(off)))
    assert fit.effect("g").loc["High"].loc["1 vs 0", "mean"] == pytest.approx(
        (on - off)[:, 2].mean()
    )
    slope = (risks(rows, x=rows["x"] + 1e-5) - risks(rows, x=rows["x"] - 1e-5)) / 2e-5
    np.testing.assert_allclose(fit.effect_draws("x"), slope, atol=1e-7)
    a, b = (risks(part, g=1) - risks(part, g=0) for _, part in rows.groupby("h"))
    np.testing.assert_allclose(fit.effect_draws("g", by="h", contrast=True), b - a, atol=1e-12)
    curve = fit.curve("x", by="h", values=[-1, 1]).loc["Medium", "b", 1]
    assert curve["mean"] == pytest.approx(risks(rows[1::2], x=1)[:, 1].mean())
    at_mode = fit.mode.predict(rows[1::2].assign(x=1))["Medium"]
    assert curve["map"] == pytest.approx(np.average(at_mode, weights=rows["n"][1::2]))


def test_the_overview_is_by_level(fit, rows):
    found = overview.effects(fit).query("variable == 'g'")
    assert list(found["level"]) == LEVELS
    np.testing.assert_allclose(found["mean"], fit.effect("g")["mean"])
    pd.testing.assert_frame_equal(overview.curves(fit, names=["g"])["g"], fit.curve("g"))
    observed = overview.observed(fit, "g").set_index(["level", "value"])["events"]
    assert observed.to_dict() == rows.groupby(["y", "g"])["n"].sum().to_dict()


def test_cutpoints_are_not_odds_ratios(fits):
    assert list(fits["ordinal"].odds_ratios().index) == ["x", "g"]
    assert list(fits["multinomial"].odds_ratios().index) == list(fits["multinomial"].terms)


def test_an_ordinal_dose_is_for_a_level_or_higher(fits):
    fit, b = fits["ordinal"], fits["ordinal"].draws
    found = fit.dose_draws(0.2, "x", by="g")
    np.testing.assert_allclose(found["High", 1], (b["Medium|High"] + logit(0.2) - b["g"]) / b["x"])
    np.testing.assert_allclose(found["Medium", 0], (b["Low|Medium"] + logit(0.2)) / b["x"])
    assert list(fit.dose_at(0.5, "x", {"g": 0})["P(slope > 0)"]) == [1, 1]
    with pytest.raises(bl.DataError, match="no single curve"):
        fits["multinomial"].dose_at(0.5, "x", {"g": 0})


@pytest.fixture(scope="module")
def matched():
    rng = np.random.default_rng(1)
    sets = pd.DataFrame({"set": np.arange(90) % 30, "x": rng.normal(size=90)})
    sets = sets.assign(case=(np.arange(90) < 30) * 1, n=[1] * 60 + [2] * 30)
    return sets, bl.Model("case ~ x", sets, strata="set", weights="n").fit(seed=1)


def test_matched_sets_give_chances_within_a_set(matched):
    sets, fit = matched
    odds = np.exp(fit.draws.to_numpy() * sets["x"].to_numpy()) * sets["n"].to_numpy()
    odds = odds.reshape(-1, 3, 30)
    expected = (odds / odds.sum(axis=1, keepdims=True)).reshape(-1, 90)
    np.testing.assert_allclose(fit.predict_draws(), expected)
    np.testing.assert_allclose(fit.predict(sets[::-1])["mean"], expected.mean(axis=0)[::-1])
    pair = fit.predict_draws({"x": [1, np.nan, 0], "set": "a", "n": 1})
    np.testing.assert_allclose(pair[:, 0], expit(fit.draws["x"]))
    assert np.isnan(pair[:, 1]).all()
    assert list(fit.mode.predict({"x": [0, 5, 0]}, strata=[1, 2, 1])) == [0.5, 1, 0.5]


def test_matched_sets_give_no_absolute_risks(matched):
    _, fit = matched
    assert list(fit.odds_ratios().index) == ["x"]
    for ask in (fit.effect, fit.curve, lambda name: fit.dose_at(0.5, name)):
        with pytest.raises(bl.DataError, match="no absolute risks"):
            ask("x")
