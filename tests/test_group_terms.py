"""Fitting a model with group terms: its priors, its twin in PyMC, its invariances and refusals."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.core.rows.parts import OnDask
from bayeslogit.samplers import grouped
from tests.links import LINKS, log_likelihood

SLOPES = "y ~ x + (1 + x | g)"
NAMES = ["sd(Intercept | g)", "sd(x | g)", "cor(Intercept, x | g)"]


def simulate(rows=240, groups=12, slope=0.8, sds=(1, 0.5), seed=0):
    rng = np.random.default_rng(seed)
    g, x, u = np.arange(rows) % groups, rng.normal(1, 1, rows), rng.normal(0, sds, (groups, 2))
    y = rng.random(rows) < expit(u[g, 0] + (slope + u[g, 1]) * (x - 1))
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": rng.integers(5, size=rows)})


DATA = simulate()


def everything(fit):
    effects = (u.reshape(-1, len(fit.draws)).T for u in fit.level_effects)
    return np.hstack([fit.draws, fit.group_draws, *effects])


def gap(first, second):
    """Between two sets of draws: the most that one's quantile is out, as a share of the other."""
    shares = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    below = (first[:, None] < np.quantile(second, shares, axis=0)).mean(axis=0)
    return np.abs((below.T - shares) / np.sqrt(shares * (1 - shares))).max()


def linear_predictors(fit, rows=slice(0, 12)):
    return fit.evaluator.eta(fit.data.rows.sample(fit.tally.rows)[rows]).T


def test_the_result_has_named_sds_and_every_levels_effects():
    model = bl.Model("y ~ x + (1 + x | g) + (1 + x || h)", DATA)
    fit = model.fit(draws=500, seed=1)
    assert list(fit.draws) == ["Intercept", "x"]
    assert fit.sampler == "hmc"
    assert not fit.exact
    assert list(fit.group_draws) == [*NAMES, "sd(Intercept | h)", "sd(x | h)"]
    assert [u.shape for u in fit.level_effects] == [(2, 12, 500), (2, 5, 500)]
    # Each draw's effects go with its own sd.
    assert np.corrcoef(fit.level_effects[0][1].std(axis=0), fit.group_draws[NAMES[1]])[0, 1] > 0.6
    assert_allclose(everything(bl.Model.of(fit).fit(draws=500, seed=1)), everything(fit))


@pytest.mark.parametrize("link", LINKS)
def test_the_mode_is_penalised_irls_at_the_median_sd(link):
    fit = bl.Model("y ~ x + (1 | g)", DATA, link=link, prior=bl.Normal(0, 2)).fit(seed=1)
    sds = np.r_[2, 2, np.full(12, fit.group_draws.median().item())]
    matrix = np.c_[np.ones(240), DATA.x, np.eye(12)[DATA.g]]

    def loss(w):
        return -log_likelihood(link, matrix @ w, DATA.y.to_numpy(), ~DATA.y.to_numpy()).sum()

    def energy(w):
        return loss(w) + ((w / sds) ** 2).sum() / 2

    best, steps = minimize(energy, np.zeros(14)).x, 1e-3 * np.eye(14)
    assert_allclose(np.r_[fit.mode.coef, fit.mode.level_effects[0].ravel()], best, atol=1e-4)
    assert fit.mode.deviance == pytest.approx(2 * loss(best), abs=1e-3)
    hessian = [
        [sum(i * j * energy(best + i * a + j * b) for i in (1, -1) for j in (1, -1)) for a in steps]
        for b in steps
    ]
    assert_allclose(fit.mode.se, np.sqrt(np.linalg.inv(hessian).diagonal()[:2] * 4e-6), rtol=2e-3)


def test_the_twins_log_density_is_the_samplers():
    data = DATA.assign(w=np.linspace(0.5, 2, 240), o=np.sin(np.arange(240)), s=DATA.x**2)
    priors = {"sd_prior": {"h": bl.HalfNormal(2)}, "correlation_prior": bl.LKJ(3)}
    formula = "y ~ x + (1 + x + s | g) + (1 | h)"
    model = bl.Model(formula, data, link="probit", power_weights="w", offset="o", **priors)
    twin, target = model.to_pymc(), model._belief._started[1]
    outputs = twin.replace_rvs_by_values(
        [twin[n] for n in ("coef", "group", "effects_g", "effects_h")]
    )
    outputs = [twin.logp(), *outputs]
    evaluate = twin.compile_fn(outputs, inputs=twin.value_vars, mode="FAST_COMPILE")
    start, rng = twin.initial_point(), np.random.default_rng(0)
    edges = np.cumsum([value.size for value in start.values()])

    def of_twin(flat):
        point = {
            k: a.reshape(v.shape)
            for (k, v), a in zip(start.items(), np.split(flat, edges[:-1]), strict=True)
        }
        logp, *values = evaluate(point)
        return logp, np.concatenate([value.T.ravel() for value in values])

    def of_target(z):
        layout, w = target.stages.layout, target.unknowns(z[:, None])[-target.stages.layout.size :]
        return np.concatenate([target.parameters(z[:, None])[0], *layout.effects(w)], axis=None)

    def derivative(function, at):
        return (
            np.array([function(at + d) - function(at - d) for d in 1e-6 * np.eye(len(at))]).T / 2e-6
        )

    gaps = []
    for flat in rng.normal(0, 0.3, (3, target.width)):
        logp, values = of_twin(flat)
        posterior, count = target.posterior, len(model.terms)
        theta = posterior.covariances.median(values[count : count + 7, None])
        z = target._coordinates(np.r_[theta, np.zeros(posterior.layout.size)][:, None])[:, 0]
        for _ in range(6):  # Newton's method finds the same point in the sampler's coordinates
            jacobian = derivative(of_target, z)
            z = z - np.linalg.solve(jacobian, of_target(z) - values)
        volumes = np.linalg.slogdet([jacobian, derivative(lambda f: of_twin(f)[1], flat)])[1]
        gaps.append(logp - volumes[1] + target.energy(z[:, None])[0] + volumes[0])
    assert np.ptp(gaps) < 1e-4


def test_nuts_on_the_twin_gives_the_same_draws(effort):
    if effort == 1:
        pytest.skip("PyMC takes long to compile: run with --long")
    model = bl.Model("y ~ x + (1 + x | g) + (1 | h)", DATA, link="cloglog")
    ours, theirs = model.fit(draws=16_000, seed=1), model.fit("nuts", seed=1)
    assert gap(everything(theirs), everything(ours)) < 0.12
    assert_allclose(theirs.mode.coef, ours.mode.coef, atol=0.02)


def test_the_open_twin_has_the_group_terms_in_eta():
    import pymc as pm

    twin = bl.Model("y ~ x + (1 | g) + (0 + x | g)", DATA).to_pymc(likelihood=False)
    wanted = [twin[name] for name in ("eta", "coef", "effects_g_0", "effects_g_1")]
    eta, coef, first, second = pm.draw(wanted, random_seed=1, mode="FAST_COMPILE")
    assert_allclose(eta, coef[0] + first[DATA.g, 0] + (coef[1] + second[DATA.g, 0]) * DATA.x)


def test_no_order_unit_or_origin_changes_a_prediction():
    usual = linear_predictors(bl.Model(SLOPES, DATA).fit(draws=16_000, seed=1))
    seconds = DATA.assign(x=1.7e9 - 3600 * DATA.x, g=-DATA.g)[::-1]
    changed = bl.Model(SLOPES, seconds).fit(draws=16_000, seed=2)
    assert gap(linear_predictors(changed, slice(None, -13, -1)), usual) < 0.05
    # The control: a prior as written does depend on them.
    stated = bl.Model(SLOPES, DATA.assign(x=DATA.x / 50), sd_prior=bl.Exponential(1))
    assert gap(linear_predictors(stated.fit(seed=2)), usual) > 0.2


def test_counts_weights_and_single_rows_give_one_posterior():
    rows = DATA.assign(x=DATA.x.round())
    counts = rows.groupby(["x", "g"]).y.agg(y="sum", n="size").reset_index()
    weighted = rows.groupby(["x", "g", "y"]).size().reset_index(name="n")
    models = [
        bl.Model(SLOPES, rows),
        bl.Model(SLOPES, counts, trials="n"),
        bl.Model(SLOPES, weighted, weights="n"),
    ]
    first, *others = (everything(model.fit(draws=8000, seed=1)) for model in models)
    assert max(gap(other, first) for other in others) < 0.08


def test_dask_gives_the_same_posterior_and_says_how_many_passes(monkeypatch):
    passes, collect = [], OnDask.collect
    model = bl.Model("y ~ x + (1 | g)", dd.from_pandas(DATA, npartitions=2))
    monkeypatch.setattr(OnDask, "collect", lambda *given: passes.append(1) or collect(*given))
    with pytest.warns(bl.BayesLogitWarning, match="read the data about") as caught:
        fit = model.fit(seed=1)
    promised = int(str(caught[0].message).split("about ")[1].split()[0])
    assert promised / 2 < len(passes) < 1.5 * promised
    assert caught[0].filename == __file__
    in_memory = bl.Model("y ~ x + (1 | g)", DATA).fit(draws=16_000, seed=2)
    assert gap(everything(fit), everything(in_memory)) < 0.1


@pytest.mark.parametrize(("link", "unit"), [("logit", 1), ("probit", 1 / stats.logistic.std())])
def test_the_default_is_exponential_for_a_typical_change(link, unit):
    data = DATA.assign(x=np.where(np.arange(240) < 100, 2000, 2010))
    draws = bl.Model(SLOPES, data, link=link).prior_draws(20_000, seed=1)
    first, second, correlation = draws[NAMES].to_numpy().T
    midway = np.sqrt(first**2 + 2 * 2005 * correlation * first * second + (2005 * second) ** 2)
    assert_allclose([midway.mean(), 10 * second.mean()], unit, rtol=0.03)
    assert stats.kstest(midway / midway.mean(), "expon").pvalue > 0.001


def test_stated_priors_apply_as_written_and_a_name_comes_before_its_factor():
    sd_prior = {"g": bl.Exponential(4), "sd(x | g)": bl.HalfNormal(3)}
    formula = "y ~ x + (1 + x + h | g) + (1 | h)"
    model = bl.Model(formula, DATA, sd_prior=sd_prior, correlation_prior={"g": bl.LKJ(2)})
    draws = model.prior_draws(seed=1)
    laws = {
        NAMES[0]: stats.expon(scale=0.25),
        NAMES[1]: stats.halfnorm(scale=3),
        "sd(Intercept | h)": stats.expon(),
        NAMES[2]: stats.beta(2.5, 2.5, -1, 2),
        "cor(x, h | g)": stats.beta(2.5, 2.5, -1, 2),
    }
    assert min(stats.kstest(draws[name], law.cdf).pvalue for name, law in laws.items()) > 0.001
    assert model.group_prior.calls == {
        "sd_prior": "{'g': bl.Exponential(4), 'sd(x | g)': bl.HalfNormal(3)}",
        "correlation_prior": "{'g': bl.LKJ(2)}",
    }
    for line in ("sds of g: Exponential(4)", "sd(x | g): HalfNormal(3)", "other sds: default"):
        assert f"Prior: {line}" in repr(model)


def test_the_priors_log_density_is_that_of_its_laws():
    model = bl.Model(SLOPES, DATA, sd_prior=bl.HalfNormal(2), correlation_prior=bl.LKJ(3))
    draws = model.prior_draws(5, seed=1)[NAMES].to_numpy().T
    plain = stats.halfnorm(scale=2).logpdf(draws[:2]).sum(0) + stats.beta(3, 3, -1, 2).logpdf(
        draws[2]
    )
    assert np.ptp(model.group_prior.terms[0].log_density(draws) - plain) < 1e-9


def test_prior_predictive_outcomes_share_their_groups_effect():
    model = bl.Model("y ~ 1 + (1 | g)", DATA, prior=bl.Normal(0, 1e-3), sd_prior=bl.HalfNormal(3))
    events = model.prior_predictive(pd.DataFrame({"g": [1, 1, 2, 77, 77, 78]}), draws=8000, seed=1)
    rng = np.random.default_rng(0)
    shared = 4 * expit(3 * rng.normal(size=10**5) * rng.normal(size=10**5)).var()
    assert_allclose(
        np.corrcoef(events.T)[[0, 3, 0, 3], [1, 4, 2, 5]], [shared, shared, 0, 0], atol=0.04
    )


def test_the_default_prior_gives_way_to_a_large_effect_but_not_to_the_groups_luck():
    steep = simulate(3000, 30, slope=25, sds=(1, 0))
    fit = bl.Model("y ~ x + (1 | g)", steep).fit(seed=1)
    wide = bl.Model("y ~ x + (1 | g)", steep, prior=bl.Normal(0, 1000)).fit(seed=1).draws.x
    assert fit.prior.widened
    assert abs(fit.draws.x.mean() - wide.mean()) < 0.4 * wide.std()

    lucky = pd.DataFrame({"g": range(4), "x": [0, 0, 1, 1], "y": [2, 50, 9999, 9900], "n": 10_000})
    assert bl.Model("y ~ x", lucky, trials="n").prior.widened
    assert not bl.Model("y ~ x + (1 | g)", lucky, trials="n").prior.widened


@pytest.mark.parametrize("groups", [16, 40])
def test_a_student_t_prior_at_odds_with_a_predictor_of_groups_gets_both_modes(groups):
    rng = np.random.default_rng(3)
    x, u = np.arange(groups) % 2, rng.normal(size=groups)
    events = rng.binomial(
        200, expit(u + x * (7.5 / np.sqrt(groups) - 2 * u @ (2 * x - 1) / groups))
    )
    data = pd.DataFrame({"g": range(groups), "x": x, "y": events, "n": 200})

    def slopes(law, draws):
        priors = {"Intercept": bl.Normal(0, 2), "x": law}
        model = bl.Model("y ~ x + (1 | g)", data, trials="n", prior=priors)
        return model.fit(draws=draws, seed=1).draws.x.to_numpy()

    law = stats.t(1, scale=0.03)
    wide = slopes(bl.Normal(0, 0.5), 60_000)  # reweighted, these give the answer
    weights = law.pdf(wide) / stats.norm.pdf(wide, scale=0.5)
    expected = np.average(wide > 0.3, weights=weights)
    assert 0.15 < expected < 0.9
    assert (slopes(bl.StudentT(1, 0, 0.03), 4000) > 0.3).mean() == pytest.approx(expected, abs=0.06)


def test_a_flat_prior_is_a_very_wide_one_unless_the_data_are_separated():
    flat, wide = (
        bl.Model(SLOPES, DATA, prior=law).fit(draws=8000, seed=1)
        for law in (bl.Flat(), bl.Normal(0, 1e3))
    )
    assert gap(everything(flat), everything(wide)) < 0.08
    with pytest.raises(bl.SeparationError):
        bl.Model(SLOPES, DATA.assign(y=DATA.x > 1), prior=bl.Flat()).fit()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sd_prior": bl.Normal(0, 1)}, r"Use bl.Exponential\(1\) or bl.HalfNormal\(1\)"),
        ({"sd_prior": {"sd(X | g)": bl.HalfNormal(1)}}, r"Did you mean 'sd\(x \| g\)'"),
        ({"correlation_prior": {"h": bl.LKJ(2)}}, "no such correlation"),
        ({"correlation_prior": 2}, r"Use bl.LKJ\(1\)"),
        ({"prior": bl.Exponential(1)}, "not a prior"),
        ({"sampling_weights": "w"}, "cannot be combined"),
        ({"cluster": "h"}, "cannot be combined"),
    ],
)
def test_arguments_that_cannot_apply_are_refused(options, message):
    with pytest.raises(bl.DataError, match=message):
        bl.Model(SLOPES, DATA.assign(w=1.5), **options)


def test_what_cannot_fit_group_terms_says_why():
    model = bl.Model(SLOPES, DATA)
    for call in (model.mle, model.map, model.firth):
        with pytest.raises(bl.DataError, match=r"sds can be far off. Use fit\(\)"):
            call()
    for sampler in ("rejection", "ancestral"):
        with pytest.raises(bl.DataError, match="no envelope"):
            model.fit(sampler)
    with pytest.raises(bl.DataError, match="the formula has none"):
        bl.Model("y ~ x", DATA, sd_prior=bl.Exponential(1))
    with pytest.raises(bl.DataError, match="positive, finite"):
        bl.Exponential(0)


def test_sizes_past_the_limits_are_refused(monkeypatch):
    with pytest.raises(bl.DataError, match=r"4 GB of memory. Ask for at most 41,666,666"):
        bl.Model(SLOPES, DATA).fit(draws=50_000_000)
    monkeypatch.setattr(grouped, "MOST_PRODUCT", 400)
    with pytest.raises(bl.DataError, match="120 group effects, and 7 coefficients"):
        bl.Model("y ~ x + C(h) + (1 | g)", DATA.assign(g=np.arange(240) // 2))
