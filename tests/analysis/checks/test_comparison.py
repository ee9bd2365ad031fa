from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.sklearn import BayesianLogisticRegression


def fitted(formula, rows, **options):
    return bl.Model(formula, rows, **options).fit(draws=1000, seed=1)


def test_equals_arviz(births):
    fits = {"small": fitted("low ~ age", births), "large": fitted("low ~ smoke + race", births)}
    loos = {name: az.loo(fit.to_arviz(), pointwise=True, reff=1) for name, fit in fits.items()}
    ours, theirs = bl.compare(fits), az.compare(loos, round_to="none")
    assert list(ours.index) == list(theirs.index) == ["large", "small"]
    np.testing.assert_allclose(ours[["elpd", "se", "p"]], theirs[["elpd", "se", "p"]])
    np.testing.assert_allclose(ours["elpd_diff"], -theirs["elpd_diff"].abs(), atol=1e-9)
    np.testing.assert_allclose(ours["diff_se"], theirs["dse"], rtol=3e-3)


def test_bayes_factors_match_quadrature(births):
    grid = np.linspace(-3, 3, 6001)
    likelihood = np.exp(59 * grid - 189 * np.logaddexp(0, grid))
    narrow, wide = (likelihood @ np.exp(-((grid / sd) ** 2) / 2) / sd for sd in (0.2, 5))
    priors = {"narrow": bl.Normal(0, 0.2), "wide": bl.Normal(0, 5), "flat": bl.Flat()}
    table = bl.compare({name: fitted("low ~ 1", births, prior=p) for name, p in priors.items()})
    assert table.loc["wide", "bayes_factor"] == 1
    assert table.loc["narrow", "bayes_factor"] == pytest.approx(narrow / wide, rel=0.05)
    assert np.isnan(table.loc["flat", "bayes_factor"])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda rows: rows.iloc[2:], {}, "188 and 187 rows"),
        (lambda rows: rows.drop(rows.index[1]), {}, "different labels"),
        (lambda rows: rows.iloc[:0:-1], {}, "outcomes"),
        (lambda rows: rows.iloc[1:].assign(w=2), {"weights": "w"}, "weights differ"),
    ],
)
def test_other_rows_are_refused(births, change, options, cause):
    fits = {
        "a": fitted("low ~ age", births[1:]),
        "b": fitted("low ~ age", change(births), **options),
    }
    with pytest.raises(bl.DataError, match=cause):
        bl.compare(fits)


def test_fits_must_be_named(births_fit):
    with pytest.raises(bl.DataError, match="by name"):
        bl.compare([births_fit, births_fit])


def test_a_narrow_terminal_hides_no_column(births, births_fit):
    small = bl.Model("low ~ age", births).fit(seed=1)
    table = bl.compare({"a rather long name": births_fit, "small": small})
    assert str(table).splitlines()[0].split() == list(table.columns)
    assert f"{table['diff_se'].iloc[1]:.2f}" in str(table)


@pytest.fixture(scope="module")
def two_orders():
    rows = pd.read_csv(Path(__file__).parents[2] / "cases" / "compare_rows.csv")
    return [rows.sort_values(["y", name]).reset_index(drop=True) for name in "xz"]


@pytest.mark.parametrize("limit", [None, 20])
@pytest.mark.parametrize(
    ("formula", "cause"), [("y ~ x + z", "'x' has the same values"), ("y ~ z", "sorted by 'x'")]
)
def test_rows_in_another_order_are_refused_without_their_labels(two_orders, formula, cause, limit):
    by_x, by_z = two_orders
    fits = {"a": fitted("y ~ x", by_x), "b": fitted(formula, by_z)}
    with pytest.raises(bl.DataError, match=cause):
        bl.compare(fits, rows=limit if "x" in formula else None)


def test_rows_in_one_order_are_paired_though_a_column_is_rescaled(two_orders):
    by_x = two_orders[0]
    fits = {"a": fitted("y ~ x", by_x), "b": fitted("y ~ x + z", by_x.assign(x=by_x.x * 10))}
    assert bl.compare(fits)["diff_se"].max() == pytest.approx(1.44, abs=0.15)


def test_matrices_in_another_order_are_refused(two_orders):
    a, b = (bl.Model.from_arrays(r[["x", "z"]].to_numpy(), r.y).fit(seed=1) for r in two_orders)
    with pytest.raises(bl.DataError, match="'x0' has the same values"):
        bl.compare({"a": a, "b": b})


def test_the_design_must_be_the_same(births):
    rows = births.assign(ward=np.arange(189) % 20)
    small, plain = fitted("low ~ age", rows, cluster="ward"), fitted("low ~ smoke", rows)
    with pytest.raises(bl.DataError, match="clusters differ"):
        bl.compare({"a": small, "b": plain})
    large = fitted("low ~ smoke", rows, cluster="ward")
    table, gap = bl.compare({"a": small, "b": large}), bl.loo(small).elpd_i - bl.loo(large).elpd_i
    totals = (gap - gap.mean()).groupby(rows.ward).sum()
    assert table["diff_se"].max() == pytest.approx(totals.std() * np.sqrt(20))
    assert table["bayes_factor"].isna().all()


def test_estimators_on_the_same_rows(births):
    def estimated(columns):
        estimator = BayesianLogisticRegression(random_state=1)
        return estimator.fit(births[columns].to_numpy(), births.low).fit_

    ours = bl.compare({"a": estimated(["age"]), "b": estimated(["smoke", "lwt"])})
    formulas = {"a": fitted("low ~ age", births), "b": fitted("low ~ smoke + lwt", births)}
    np.testing.assert_allclose(ours["diff_se"], bl.compare(formulas)["diff_se"], atol=0.1)
