from dataclasses import replace
from itertools import product

import arviz as az
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, ndtr
from scipy.stats import binom

import bayeslogit as bl
from bayeslogit.analysis.checks.agreement import diagnostics
from bayeslogit.analysis.checks.groupwise import _own_terms
from bayeslogit.analysis.checks.marginal import Marginal
from bayeslogit.analysis.checks.predictive import posterior_predictive
from bayeslogit.analysis.checks.sensitivity import prior_driven
from bayeslogit.analysis.subsets import block_of, thinned
from bayeslogit.errors import BayesLogitWarning, DataError

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def fixed(fit, rows):
    return np.outer(rows["x"], fit.draws["x"]) + fit.draws["Intercept"].to_numpy()


def chance_of(rows, eta):
    """Of all these rows' outcomes. They are the first axis of eta."""
    return expit(eta.T * (2 * rows["y"].to_numpy() - 1)).prod(axis=-1).T


def with_intercept(fit, rows, eta, name="school"):
    sd = fit.group_draws[f"sd(Intercept | {name})"].to_numpy()
    return WEIGHTS @ chance_of(rows, eta[:, None] + np.outer(NODES, sd))


def with_slope(fit, rows):
    first, second, cor = fit.group_draws.to_numpy().T
    total = 0
    for (a, weight), (b, other) in product(zip(NODES, WEIGHTS, strict=True), repeat=2):
        slope = second * (cor * a + np.sqrt(1 - cor**2) * b)
        eta = fixed(fit, rows) + first * a + np.outer(rows["x"], slope)
        total += weight * other * chance_of(rows, eta)
    return total


def nested(fit, rows):
    sd, total = fit.group_draws["sd(Intercept | school)"].to_numpy(), 0
    for node, weight in zip(NODES, WEIGHTS, strict=True):
        rooms = (room for _, room in rows.groupby("room"))
        each = [with_intercept(fit, r, fixed(fit, r) + node * sd, "school:room") for r in rooms]
        total += weight * np.prod(each, axis=0)
    return total


def crossed(fit, rows):
    raters = fit.level_effects[[t.factor for t in fit.design.groups].index("rater")]
    return with_intercept(fit, rows, fixed(fit, rows) + raters[0, rows["rater"]])


def ordinal(fit, rows):
    cuts = np.pad(
        fit.draws.iloc[:, 1:].to_numpy().T, [(1, 1), (0, 0)], constant_values=[(-99, 99), (0, 0)]
    )
    eta = np.outer(rows["x"], fit.draws["x"]) + np.outer(NODES, fit.group_draws)[:, None]
    return WEIGHTS @ (ndtr(cuts[rows["grade"] + 1] - eta) - ndtr(cuts[rows["grade"]] - eta)).prod(1)


@pytest.mark.parametrize(
    ("formula", "options", "brute_force"),
    [
        ("y ~ x + (1 + x | school)", {}, with_slope),
        ("y ~ x + (1 | school/room)", {}, nested),
        ("y ~ x + (1 | rater) + (1 | school)", {}, crossed),
        ("grade ~ x + (1 | school)", {"family": "ordinal", "link": "probit"}, ordinal),
    ],
)
def test_a_groups_likelihood_is_the_integral(pupils, formula, options, brute_force):
    rows = pupils()
    fit = thinned(bl.Model(formula, rows, **options).fit(draws=1000, seed=1), 50)
    block, groups = block_of(fit.data), rows["school"].to_numpy()
    terms = _own_terms(fit, block, groups)
    marginal = Marginal(fit.evaluator, {k: fit.scorer.roots[k] for k in terms})
    for school in (0, 1):
        own = rows[groups == school].sort_values("room").index.to_numpy()
        error = marginal.log_likelihood(block[own], groups[own]) - np.log(
            brute_force(fit, rows.loc[own])
        )
        assert np.abs(error).mean() < 0.02


def test_leaving_out_a_group_matches_refitting(pupils, schools_fit, effort):
    rows, result = pupils(), bl.loo(schools_fit, leave_out="school")
    for school in result.p_i.nlargest(effort).index:
        rest, own = rows[rows["school"] != school], rows[rows["school"] == school]
        refit = bl.Model("y ~ x + (1 | school)", rest).fit(seed=1)
        expected = np.log(with_intercept(refit, own, fixed(refit, own)).mean())
        assert result.elpd_i[school] == pytest.approx(expected, abs=0.12)
    assert result.se == pytest.approx(result.elpd_i.std() * np.sqrt(12))
    assert result.elpd < bl.loo(schools_fit).elpd - 2  # by rows, each school is already known
    assert (result.unit, result.unreliable) == ("group", 0)
    assert "12 of school" in str(result)


def test_a_row_that_is_its_own_group_has_its_effect_integrated_out():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"k": rng.binomial(60, expit(rng.normal(size=25))), "plate": range(25)})
    fit = bl.Model("k ~ 1 + (1 | plate)", rows, trials=60).fit(draws=1000, seed=1)
    grid = np.linspace(-7, 7, 300)[:, None]
    chances = expit(fit.draws.to_numpy().T + grid * fit.group_draws.to_numpy().T)
    prior = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
    logs = np.log([(prior * binom.pmf(k, 60, chances)).sum(axis=0) for k in rows["k"][:5]])
    result = bl.loo(fit)
    expected = np.log(logs.shape[1]) - logsumexp(-logs, axis=1)
    np.testing.assert_allclose(result.elpd_i[:5], expected, atol=0.05)
    assert result.unreliable == 0
    assert result.elpd == pytest.approx(bl.loo(fit, leave_out="plate").elpd)
    with pytest.warns(UserWarning, match="Pareto"):  # the control: plain importance weights
        assert az.loo(fit.to_arviz()).elpd > result.elpd + 5


def test_a_model_without_group_terms_is_compared_by_the_others_groups(pupils, schools_fit):
    rows = pupils()
    plain = bl.Model("y ~ x", rows).fit(seed=1)
    fits = {"plain": plain, "grouped": schools_fit}
    table = bl.compare(fits, leave_out="school")
    logs = np.log([chance_of(own, fixed(plain, own)) for _, own in rows.groupby("school")])
    by_school = np.log(logs.shape[1]) - logsumexp(-logs, axis=1)
    gaps = by_school - bl.loo(schools_fit, leave_out="school").elpd_i
    assert table.loc["plain", "elpd"] == pytest.approx(by_school.sum(), abs=0.2)
    assert table.loc["plain", "diff_se"] == pytest.approx(gaps.std() * np.sqrt(12), rel=0.05)
    assert bl.compare(fits).index[0] == "grouped"
    assert "6 of the 12" in bl.compare(fits, leave_out="school", rows=72).attrs["note"]
    assert bl.loo(plain, leave_out="school").elpd == table.loc["plain", "elpd"]
    unaware = replace(plain, data=bl.Model("y ~ x", rows[["x", "y"]]).data)
    pd.testing.assert_frame_equal(bl.compare(fits | {"plain": unaware}, leave_out="school"), table)
    lazy = dd.from_pandas(rows.astype({"school": float}), 3)
    on_dask = replace(plain, data=bl.Model("y ~ x", lazy).data)
    some = (bl.loo(fit, leave_out="school", rows=48).elpd for fit in (plain, on_dask))
    assert next(some) == pytest.approx(next(some))
    holed = rows.assign(school=rows["school"].where(rows.index > 0), one=1)
    for name, reason in [("schol", "'school'"), ("school", "no 'school'"), ("one", "one 'one'")]:
        with pytest.raises(DataError, match=reason):
            bl.loo(replace(plain, data=bl.Model("y ~ x", holed).data), leave_out=name)


def test_fewer_points_add_no_bias(pupils, monkeypatch):
    fit = bl.Model("y ~ x + (1 + x + room | school)", pupils(20)).fit(draws=1000, seed=1)
    fine = bl.loo(fit, leave_out="school")
    monkeypatch.setattr("bayeslogit.analysis.checks.marginal.MOST_POINTS", 1)
    rough = bl.loo(replace(fit), leave_out="school")
    assert [rough.elpd, rough.p] == pytest.approx([fine.elpd, fine.p], abs=0.4)


def test_a_subsample_is_of_whole_groups_on_dask_too(pupils, schools_fit):
    rows, whole = pupils().sample(frac=1, random_state=0), bl.loo(schools_fit, leave_out="school")
    for table in (rows, dd.from_pandas(rows, 3, sort=False)):
        fit = replace(schools_fit, data=bl.Model("y ~ x + (1 | school)", table).data)
        some = bl.loo(fit, leave_out="school", rows=48)
        np.testing.assert_allclose(some.elpd_i, whole.elpd_i[some.elpd_i.index], rtol=1e-6)
        assert some.copies.tolist() == [3] * 4


def test_frequencies_leave_with_their_group(pupils, schools_fit):
    rows = pupils().assign(n=lambda t: 1 + t["room"])
    forms = [
        bl.Model("y ~ x + (1 | school)", rows, weights="n"),
        bl.Model("y ~ x + (1 | school)", rows.loc[rows.index.repeat(rows["n"])]),
    ]
    weighted, repeated = (
        bl.loo(replace(schools_fit, data=m.data), leave_out="school") for m in forms
    )
    np.testing.assert_allclose(weighted.elpd_i, repeated.elpd_i)


def test_calibration_on_new_rows_of_seen_and_unseen_groups(pupils, schools_fit):
    new = pupils(schools=20, seed=1)
    with pytest.warns(BayesLogitWarning, match="8 groups of school") as caught:
        result = bl.calibration(schools_fit, new)
    assert len(caught) == 1
    assert "8 new groups" in result.note
    eta, seen = fixed(schools_fit, new), new["school"].to_numpy() < 12
    sd = schools_fit.group_draws.to_numpy().T
    anywhere = sum(
        w * expit(eta + z * sd).mean(axis=1) for z, w in zip(NODES, WEIGHTS, strict=True)
    )
    own = expit(eta + schools_fit.level_effects[0][0, new["school"] % 12]).mean(axis=1)
    errors = (new["y"] - np.where(seen, own, anywhere)) ** 2
    assert result.brier == pytest.approx(errors.mean(), abs=0.001)
    unnamed = bl.calibration(schools_fit, new.drop(columns="school"), groups="new")
    assert unnamed.brier == pytest.approx(
        ((new["y"] - anywhere) ** 2).mean(), abs=0.003
    )  # 1,000 draws


def test_many_tiny_groups_raise_no_false_alarm(pupils):
    fit = bl.Model("y ~ 1 + (1 | school)", pupils(300, 4, 1.5)).fit(draws=1000, seed=1)
    assert 0.05 < bl.predictive_check(fit).p_value < 0.95
    result = bl.calibration(fit)
    assert result.curve["predicted"].between(result.curve["lower"], result.curve["upper"]).all()
    assert result.slope["lower"] < 1 < result.slope["upper"]
    assert result.auc < result.auc_in_sample - 0.1


def test_more_draws_do_not_part_events_from_their_like_non_events(pupils):
    """Ten 95% intervals should miss about once in two plots, however little noise sorts them."""
    misses = 0
    for seed in range(4):
        fit = bl.Model("y ~ 1 + (1 | school)", pupils(300, 4, 1.5, seed)).fit(draws=8000, seed=1)
        curve = bl.calibration(fit).curve
        misses += (~curve["predicted"].between(curve["lower"], curve["upper"])).sum()
    assert misses <= 4


def test_simulated_groups_are_own_new_or_typical(pupils, schools_fit):
    real = pupils().groupby("school")["y"].mean().to_numpy()
    own, new, typical = (
        posterior_predictive(schools_fit, groups=kind).reshape(-1, 12, 12).mean(axis=2)
        for kind in ("own", "new", "typical")
    )
    assert np.corrcoef(own.mean(axis=0), real)[0, 1] > 0.95
    assert new.mean(axis=0).std() < own.mean(axis=0).std() / 2
    assert new.var(axis=1).mean() > 1.5 * typical.var(axis=1).mean()
    rows = pd.DataFrame({"x": 0, "school": np.repeat([98, 99], 50)})
    with pytest.warns(BayesLogitWarning, match="2 groups"):
        quarters = posterior_predictive(schools_fit, rows).reshape(-1, 4, 25).mean(axis=2)
    assert np.corrcoef(quarters.T)[0, 1] > 0.7 > 0.3 > np.corrcoef(quarters.T)[0, 2]


def test_sensitivity_and_agreement_cover_the_sds(pupils, schools_fit):
    name = "sd(Intercept | school)"
    model = bl.Model("y ~ x + (1 | school)", pupils(), sd_prior=bl.HalfNormal(0.1))
    tight = model.fit(draws=1000, seed=2)
    table = bl.sensitivity(tight)
    assert list(table.index) == ["Intercept", "x", name]
    sd = tight.group_draws[name]
    weights = np.exp(-0.01 * (sd / 0.1) ** 2 / 2)
    shift = (np.average(sd, weights=weights) - sd.mean()) / sd.std() / np.log2(1.01)
    assert table.loc[name, "shift"] == pytest.approx(shift, abs=0.03)
    assert name in prior_driven(tight)
    assert name not in prior_driven(schools_fit)
    assert not bl.agreement(schools_fit, tight).table.loc[(name, "mean"), "passed"]
    assert bl.agreement(schools_fit, bl.Model.of(schools_fit).fit(draws=1000, seed=3))
    assert name in diagnostics(schools_fit).index


def test_arviz_labels_the_groups(pupils, schools_fit, tmp_path):
    tree, rows = schools_fit.to_arviz(), pupils()
    effects = tree["posterior"]["effects_school"].sel(level_school=3, column_school="Intercept")
    np.testing.assert_array_equal(effects.values.ravel(), schools_fit.level_effects[0][0, 3])
    assert "group[sd(Intercept | school)]" in az.summary(tree, var_names="group").index
    assert tree["prior"]["group"].mean() == pytest.approx(1, abs=0.12)
    assert az.loo(tree).elpd == pytest.approx(bl.loo(schools_fit).elpd, abs=0.05)
    assert tree["prior_predictive"]["y"].values.shape[-1] == len(rows)
    tree.to_netcdf(tmp_path / "fit.nc")


def test_large_groups_need_only_the_draws_own_effect(simulated, monkeypatch):
    site = np.arange(4000) % 5
    rows = simulated(4000, lambda x, g: x / 4 + site / 3 - 0.7).assign(site=site)
    fit = bl.Model("y ~ x + (1 | site)", rows.round(0).clip(-1, None)).fit(draws=400, seed=1)
    quick = bl.loo(fit, leave_out="site")
    monkeypatch.setattr("bayeslogit.analysis.checks.marginal.NARROW", 0)
    plain = bl.loo(fit.at_draws(np.arange(400)), leave_out="site")
    assert np.abs(quick.elpd_i - plain.elpd_i).min() > 1e-6
    assert np.abs(quick.elpd_i - plain.elpd_i).max() < 0.03
