"""Pooled fits, against Rubin's rules and against the separate fits."""

import re
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.reporting import recipe

pytestmark = pytest.mark.filterwarnings("ignore:.*imputations are too few")
FORMULA = "y ~ x + rx"


def imputed(count, rows=240):
    """Copies in which half of x is drawn given y, far enough apart for a mix-up of rows to show."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    table = pd.DataFrame(
        {
            "y": y,
            "x": rng.normal(y),
            "rx": np.where(rng.random(rows) < 0.35 + 0.3 * y, "b", "a"),
            "site": np.arange(rows) % 40,
            "grade": y + rng.integers(0, 2, rows),
        }
    )
    gaps = np.arange(rows) < rows // 2
    fills = (rng.normal(y * rng.normal(1, 0.15) + rng.normal(0, 0.5)) for _ in range(count))
    return [table.assign(x=np.where(gaps, fill, table.x)) for fill in fills]


TABLES = imputed(3)


def fitted(formula=FORMULA, tables=TABLES, draws=400, sampler="auto", **options):
    models = (bl.Model(formula, table, **options) for table in tables)
    return [model.fit(sampler, draws, seed=k) for k, model in enumerate(models)]


@pytest.fixture(scope="module")
def fits():
    return fitted()


@pytest.fixture(scope="module")
def pooled(fits):
    return bl.pool(fits)


def test_it_matches_rubins_rules():
    tables = imputed(60, rows=600)
    with warnings.catch_warnings(action="error"):
        pooled = bl.pool(fitted(tables=tables, prior=bl.Flat()))
    mles = [bl.Model(FORMULA, table).mle() for table in tables]
    coef, within = np.array([m.coef for m in mles]), np.mean([m.se**2 for m in mles], axis=0)
    total = within + (1 + 1 / 60) * coef.var(axis=0, ddof=1)
    summary = pooled.summary()
    assert (abs(summary["mean"] - coef.mean(axis=0)) < 0.1 * total**0.5).all()
    assert summary["sd"].to_numpy() == pytest.approx(total**0.5, rel=0.03)
    assert summary["sd"]["x"] > 1.2 * within[1] ** 0.5  # which one copy alone would miss
    assert pooled.mode.se.to_numpy() == pytest.approx(total**0.5)
    missing = pooled.diagnostics["missing_information"]
    assert missing == pytest.approx((1 - within / total).max(), abs=0.03)


def test_it_says_what_it_is(fits):
    with pytest.warns(bl.BayesLogitWarning, match="3 imputations are too few"):
        pooled = bl.pool(iter(fits))
    assert (pooled.exact, pooled.log_evidence, len(pooled.draws)) == (False, None, 1200)
    assert "pooled from 3 imputed copies" in " ".join(repr(pooled).split())
    assert "too few" in repr(pooled)
    assert pooled.to_dict()["imputations"] == 3
    pd.testing.assert_frame_equal(bl.pool([bl.pool(fits[:2]), fits[2]]).draws, pooled.draws)


def test_each_draw_goes_with_its_own_rows(fits, pooled):
    def chances(fit, table, **values):
        rows = table.assign(**values)
        return expit(fit.draws.to_numpy() @ np.array([rows.x * 0 + 1, rows.x, rows.rx == "b"]))

    def joined(**values):
        return np.vstack([chances(*pair, **values) for pair in zip(fits, TABLES, strict=True)])

    assert pooled.predict_draws() == pytest.approx(joined())
    assert pooled.predict()["upper"].to_numpy() == pytest.approx(np.quantile(joined(), 0.975, 0))
    effect = (joined(rx="b") - joined(rx="a")).mean(axis=1)
    assert pooled.effect_draws("rx").iloc[:, 0].to_numpy() == pytest.approx(effect)
    assert pooled.curve("rx")["mean"]["b"] == pytest.approx(joined(rx="b").mean())
    slopes = pd.concat([fit.effect_draws("x", by="grade") for fit in fits])
    assert pooled.effect_draws("x", by="grade").to_numpy() == pytest.approx(slopes.to_numpy())
    simulated = pooled.posterior_predictive().reshape(3, 400, -1).mean(axis=1)
    assert abs(simulated - joined().reshape(3, 400, -1).mean(axis=1)).max() < 0.11
    on_first = np.vstack([chances(fit, TABLES[0]) for fit in fits])
    assert pooled.predict_draws(TABLES[0]) == pytest.approx(on_first)
    assert abs(on_first - joined()).max() > 0.3


def test_performance_is_measured_in_each_copy_and_joined_by_rubins_rules(fits, pooled):
    def check(estimate, reach, estimates, reaches, z=1.959964):
        assert estimate == pytest.approx(np.mean(estimates))
        added = z**2 * 4 / 3 * np.var(estimates, ddof=1)
        assert reach == pytest.approx(np.sqrt(np.mean(np.square(reaches)) + added), rel=0.02)

    loo, each = bl.loo(pooled), [bl.loo(fit) for fit in fits]
    check(loo.elpd, loo.se, [one.elpd for one in each], [one.se for one in each], z=1)
    ours, *each = [bl.calibration(fit) for fit in (pooled, *fits)]
    uppers = [one.auc_interval[1] - one.auc for one in each]
    check(ours.auc, ours.auc_interval[1] - ours.auc, [one.auc for one in each], uppers)
    assert ours.curve["cases"].sum() == pytest.approx(240)
    ours, *each = [bl.decision_curve(fit, thresholds=0.5).iloc[0] for fit in (pooled, *fits)]
    uppers = [one.upper - one.net_benefit for one in each]
    check(ours.net_benefit, ours.upper - ours.net_benefit, [o.net_benefit for o in each], uppers)
    ranking = bl.compare({"with": pooled, "without": fitted("y ~ rx", TABLES[:1])[0]})
    assert ranking.loc["with", "elpd"] == loo.elpd
    assert 0.05 < bl.predictive_check(pooled).p_value < 0.95
    each = np.mean([bl.sensitivity(fit)["likelihood"] for fit in fits], axis=0)
    assert (bl.sensitivity(pooled)["likelihood"] < 1.2 * each).all()


def test_the_table_pools_its_crude_estimates_too(pooled):
    crude = bl.pool(fitted("y ~ x")).odds_ratios().loc["x", "median"]
    row = bl.table(pooled, crude=True).frame.to_string()
    assert f"{crude:.2f} (" in row
    assert f"{pooled.odds_ratios().loc['x', 'median']:.2f} (" in row


MODELS = {
    "groups": ("y ~ x + rx + (1 | site)", {}),
    "ordinal": ("grade ~ x + rx", {"family": "ordinal"}),
    "multinomial": ("grade ~ x + rx", {"family": "multinomial"}),
    "matched": (FORMULA, {"strata": "site"}),
    "clustered": (FORMULA, {"cluster": "site"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_pools_saves_and_loads(name, tmp_path, effort):
    formula, options = MODELS[name]
    fits = fitted(formula, TABLES[:2], **options)
    pooled, path = bl.pool(fits), tmp_path / "pooled.nc"
    expected = np.concatenate([fit.predict_draws() for fit in fits])
    means = pooled.predict().filter(like="mean").to_numpy()
    assert means.ravel() == pytest.approx(expected.mean(axis=0).ravel())
    if effort == 1 and name != "groups":
        return
    assert bl.loo(pooled).elpd == pytest.approx(np.mean([bl.loo(f).elpd for f in fits]), abs=0.3)
    bl.save(pooled, path, data=True)
    kept = bl.load(path)
    bl.save(kept, path)
    assert repr(bl.load(path)) == repr(pooled)
    for fit in (pooled, kept, bl.load(path, data=TABLES[:2])):
        assert fit.predict_draws() == pytest.approx(expected)
        assert fit.imputations[1].prior.root == pytest.approx(fits[1].prior.root)
    briers = [bl.calibration(fit).brier for fit in fits]
    assert bl.calibration(pooled).brier == pytest.approx(np.mean(briers), abs=1e-3)
    assert bl.predictive_check(pooled, draws=100).replicated.shape[0] == 100


def test_a_loaded_fit_asks_for_every_copy(pooled, tmp_path):
    bl.save(pooled, path := tmp_path / "pooled.nc")
    with pytest.raises(bl.DataError, match="saved without them"):
        bl.load(path).effect("rx")
    with pytest.raises(bl.DataError, match="pooled from 3 imputed copies"):
        bl.load(path, data=TABLES[0])
    with pytest.raises(bl.DataError, match="not the fitted rows"):
        bl.load(path, data=TABLES[::-1])


def test_copies_on_dask(pooled):
    lazy = bl.pool(fitted(tables=[dd.from_pandas(table, npartitions=2) for table in TABLES]))
    assert lazy.effect("rx")["mean"].item() == pytest.approx(
        pooled.effect("rx")["mean"].item(), abs=0.01
    )


@pytest.mark.parametrize(
    "term",
    [
        "scale(x)",
        "center(x)",
        "poly(x, 2)",
        "ns(x, 3)",
        "bs(x, 4)",
        "cr(x, 3, constraints='center')",
    ],
)
def test_a_transform_of_an_imputed_column_is_refused_with_a_remedy_that_works(term):
    with pytest.raises(bl.DataError, match="depends on the imputed values") as refusal:
        bl.pool(fitted(f"y ~ {term}", draws=100))
    remedy = re.search(r"write (.*)\.$", str(refusal.value))[1]
    assert bl.pool(fitted(f"y ~ {remedy} + scale(site)", draws=100)).terms[1].startswith(remedy)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"formula": "y ~ x"}, "their formulas"),
        ({"link": "probit"}, "their families"),
        ({"event": 0}, "their outcomes"),
        ({"prior": bl.Normal(0, 1)}, "their priors"),
        ({"draws": 200}, "numbers of draws"),
        ({"tables": [TABLES[1][1:]]}, "numbers of rows"),
        ({"tables": [TABLES[1][::-1]]}, "different outcomes"),
        ({"tables": [TABLES[1].replace({"rx": {"b": "c"}})]}, "values of 'rx'"),
    ],
)
def test_fits_of_different_things_are_refused(fits, other, message):
    with pytest.raises(bl.DataError, match=message):
        bl.pool([fits[0], *fitted(**{"tables": TABLES[1:2]} | other)])


def test_what_is_not_a_list_of_fits_is_refused(fits):
    for given, message in [(fits[0], "a list"), (fits[:1], "two or more"), (TABLES, "DataFrame")]:
        with pytest.raises(bl.DataError, match=message):
            bl.pool(given)


def test_the_report_says_that_it_is_pooled_and_its_call_repeats_it(pooled, tmp_path):
    page = bl.report(pooled, tmp_path / "pooled.html", exposure="rx").read_text()
    assert "pooled from 3 imputed copies" in page
    assert "saved without its rows" not in page
    assert f"{100 * pooled.effect('rx')['mean'].item():.0f} percentage points higher" in page
    exec(recipe.python_call(pooled), names := {"copies": TABLES})
    pd.testing.assert_frame_equal(names["fit"].draws, pooled.draws)
