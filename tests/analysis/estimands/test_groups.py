"""Predictions, effects and doses with group terms, against the formula written out by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis import new_rows
from bayeslogit.analysis.estimands import overview

UNSEEN = pytest.mark.filterwarnings("ignore:The new rows have")


@pytest.fixture(scope="module")
def pupils():
    rng = np.random.default_rng(0)
    school, room = rng.integers(1, 13, 360), rng.integers(1, 3, 360)
    x, rx = rng.normal(size=360), rng.integers(2, size=360)
    a, b = rng.normal(size=(2, 13))
    y = rng.logistic(size=360) < -1 + 1.5 * a[school] + (2 + b[school] / 2) * x + rx
    return pd.DataFrame({"school": school, "room": room, "x": x, "rx": rx, "y": y * 1})


@pytest.fixture(scope="module")
def fit(pupils):
    return bl.Model("y ~ x + rx + (1 + x | school) + (1 | school:room)", pupils).fit(seed=1)


def log_odds(fit, rows, schools=True, rooms=True):
    """Draws by rows."""
    b, x = fit.draws.to_numpy(), rows["x"].to_numpy()
    eta = b @ np.array([np.ones(len(rows)), x, rows["rx"]])
    (u, v), (w,) = fit.level_effects
    if schools:
        eta += u[rows["school"] - 1].T + v[rows["school"] - 1].T * x
    if rooms:
        eta += w[2 * (rows["school"] - 1) + rows["room"] - 1].T
    return eta


def test_summaries_are_those_of_the_draws(fit):
    table = fit.group_summary(0.8)
    assert list(table.columns) == list(fit.summary().columns)
    np.testing.assert_allclose(table["upper"], fit.group_draws.quantile(0.9))
    row, draws = fit.group_effects("school").loc[7, "x"], fit.level_effects[0][1, 6].astype(float)
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
    np.testing.assert_allclose(row, expected)
    assert len(fit.group_effects("room:school")) == 24  # room 1 is in every school
    assert "within a group" in fit.odds_ratios().columns.name


def test_own_and_typical_groups(fit, pupils):
    rows = pupils.head(20)
    np.testing.assert_allclose(fit.predict_draws(rows), expit(log_odds(fit, rows)))
    typical = expit(log_odds(fit, rows, False, False))
    np.testing.assert_allclose(fit.predict_draws(rows[["x", "rx"]], groups="typical"), typical)
    np.testing.assert_allclose(fit.predict(groups="typical")["mean"][:20], typical.mean(axis=0))
    pd.testing.assert_frame_equal(fit.predict(rows.astype({"school": str})), fit.predict(rows))


def test_a_new_group_is_drawn_from_the_fitted_spread(fit):
    rows = pd.DataFrame({"x": [-1.0, 0, 1], "rx": 0})
    p = fit.predict_draws(rows, groups="new")
    moved = np.log(p / (1 - p)) - log_odds(fit, rows, False, False)
    sd, slope, cor, room = fit.group_draws.to_numpy().T[:, :, None]
    x = rows["x"].to_numpy()
    z = moved / np.sqrt(sd**2 + 2 * cor * sd * slope * x + (slope * x) ** 2 + room**2)
    np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0) - 1], 0, atol=0.06)


def test_each_unseen_group_has_one_draw_and_one_warning_counts_them(fit):
    rows = pd.DataFrame({"school": [50, 51, 50, 1], "room": 1, "x": 0.0, "rx": 0})
    with pytest.warns(bl.BayesLogitWarning, match="2 groups of school .* 2 groups of") as told:
        p = fit.predict_draws(rows)
    assert len(told) == 1
    np.testing.assert_array_equal(p[:, 0], p[:, 2])
    moved = np.log(p / (1 - p)) - log_odds(fit, rows, False, False)
    assert abs(np.corrcoef(moved[:, 0], moved[:, 1])[0, 1]) < 0.06
    np.testing.assert_allclose(p[:, 3], expit(log_odds(fit, rows[3:]))[:, 0])


@UNSEEN
def test_unseen_groups_do_not_depend_on_the_other_rows(fit, pupils, monkeypatch):
    rows = pupils.head(30).assign(school=lambda t: t["school"] + 6)
    rows.loc[4, "school"] = None
    whole = fit.predict(rows)
    assert whole["mean"].isna().tolist() == [i == 4 for i in range(30)]
    pd.testing.assert_frame_equal(fit.predict(rows[::-3]), whole[::-3])
    with pytest.warns(bl.BayesLogitWarning) as told:
        lazy = fit.predict(dd.from_pandas(rows, npartitions=3)).compute()
    assert len(told) == 1
    pd.testing.assert_frame_equal(lazy, whole)
    monkeypatch.setattr(new_rows, "WITH_UNSEEN", 4)
    pd.testing.assert_frame_equal(fit.predict(rows), whole)


@UNSEEN
def test_a_point_estimate_gives_unseen_groups_no_effects(fit):
    rows = pd.DataFrame({"school": [50, 1], "room": 1, "x": 0.0, "rx": 0})
    (u, _), (w,) = fit.mode.level_effects
    intercept = fit.mode.coef["Intercept"]
    expected = expit([intercept, intercept + u[0, 0] + w[0, 0]])
    np.testing.assert_allclose(fit.mode.predict(rows), expected, rtol=1e-6)
    np.testing.assert_allclose(fit.mode.predict(rows, groups="typical"), expected[0])


@pytest.mark.parametrize("name", ["rx", "x"])
def test_effects_keep_each_rows_own_group_and_its_slope(fit, pupils, name):
    def gap(*kept):
        risks = [expit(log_odds(fit, pupils.assign(**{name: v}), *kept)) for v in (0, 1)]
        return risks[1] - risks[0]

    own = fit.effect_draws(name, values=(0, 1))["1 vs 0"]
    np.testing.assert_allclose(own, gap().mean(axis=1))
    typical = fit.effect_draws(name, values=(0, 1), groups="typical")["1 vs 0"]
    np.testing.assert_allclose(typical, gap(False, False).mean(axis=1))
    assert abs(own.mean() / typical.mean() - 1) > 0.05
    by_school = fit.effect_draws(name, values=(0, 1), by="school")
    assert list(by_school.columns.get_level_values(0)) == list(range(1, 13))
    np.testing.assert_allclose(by_school[10, "1 vs 0"], gap()[:, pupils["school"] == 10].mean(1))


def test_the_average_slope_and_the_overview(fit, pupils):
    p = expit(log_odds(fit, pupils))
    slopes = fit.draws[["x"]].to_numpy() + fit.level_effects[0][1][pupils["school"] - 1].T
    expected = (p * (1 - p) * slopes).mean(axis=1)
    np.testing.assert_allclose(fit.effect_draws("x")["per unit"], expected, rtol=1e-5)
    for row in overview.effects(fit).itertuples():
        table = fit.effect(row.variable, values=(row.reference, row.value))
        assert row.mean == pytest.approx(table["mean"].item())


@UNSEEN
def test_a_target_in_unseen_groups(fit, pupils):
    target = pupils.head(40).assign(school=lambda t: t["school"] + 6).drop(columns=["y", "rx"])
    on, off = (fit.predict_draws(target.assign(rx=value)).mean(axis=1) for value in (1, 0))
    np.testing.assert_allclose(fit.effect_draws("rx", over=target)["1 vs 0"], on - off)


def test_doses_are_for_a_typical_group_unless_one_is_named(fit):
    def solved(*kept):
        rows = pd.DataFrame({"school": 3, "room": 2, "x": [0, 1], "rx": 1})
        at_zero, at_one = log_odds(fit, rows, *kept).T
        return at_zero / (at_zero - at_one)

    for at, kept in [({}, (0, 0)), ({"school": 3}, (1, 0)), ({"school": 3, "room": 2}, (1, 1))]:
        found = fit.dose_draws(0.5, "x", {"rx": 1} | at)[0.5]
        np.testing.assert_allclose(found, solved(*kept), atol=1e-7)


def test_refusals(fit, births_fit, pupils):
    with pytest.raises(bl.DataError, match='groups must be "own"'):
        fit.predict(pupils, groups="population")
    with pytest.raises(bl.DataError, match="need the column 'school'"):
        fit.predict(pupils[["x", "rx"]])
    with pytest.raises(bl.DataError, match="'school', 'school:room'"):
        fit.group_effects()
    with pytest.raises(bl.DataError, match="names groups"):
        fit.effect("school")
    with pytest.raises(bl.DataError, match="no group term"):
        births_fit.group_summary()
