import arviz as az
import numpy as np
import pytest

import bayeslogit as bl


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
