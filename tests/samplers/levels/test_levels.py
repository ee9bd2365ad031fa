import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslogit as bl
from bayeslogit.samplers.hmc.groups.skew import Skew
from bayeslogit.samplers.hmc.regression import Regression
from bayeslogit.samplers.levels import laws, sampler
from bayeslogit.samplers.levels.arrow import PINNED, ArrowPosterior
from bayeslogit.samplers.levels.target import ManyLevels

CHANCES = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda t: -np.expm1(-np.exp(t)),
}


def shops(rows=500, levels=160, seed=0):
    """Uneven levels, many with no events or only events."""
    rng = np.random.default_rng(seed)
    shop = np.r_[:levels, rng.choice(levels, rows - levels, p=rng.dirichlet(np.ones(levels)))]
    x, n = rng.standard_normal(rows), rng.integers(1, 3, rows)
    y = rng.binomial(n, special.expit(x / 2 - 1 + rng.normal(0, 1, levels)[shop]))
    return pd.DataFrame({"y": y, "n": n, "x": x, "shop": shop}).assign(
        w=rng.integers(1, 3, rows), o=rng.normal(0, 0.3, rows), time=1.7e9 + 1e3 * x, size=shop % 7
    )


def fit(formula, frame, *, draws=4000, **options):
    model = bl.Model(formula, frame, trials="n", weights="w", offset="o", **options)
    found = model.fit(seed=1, draws=draws)
    assert found.sampler == "metropolis"
    return found


def quadrature(frame, link, mean, sd):
    """For y ~ C(shop): the evidence, and each coefficient's first two moments."""
    intercept, own = np.linspace(-3, 2, 126), np.linspace(-7, 7, 141) * sd + mean
    y, n, w, o = (frame[name].to_numpy()[:, None, None] for name in "ynwo")
    eta = o + intercept[:, None] + own * (frame.shop.to_numpy() > 0)[:, None, None]
    p = CHANCES[link](eta).clip(1e-300, 1 - 1e-16)
    rows = w * (y * np.log(p) + (n - y) * np.log1p(-p) + np.log(special.comb(n, y)))
    levels = pd.DataFrame(rows.reshape(len(y), -1)).groupby(frame.shop).sum().to_numpy()
    levels = levels.reshape(-1, *eta.shape[1:]) + stats.norm.logpdf(own, mean, sd)
    given = special.logsumexp(levels, axis=2) + np.log(own[1] - own[0])
    joint = given.sum(axis=0) + stats.norm.logpdf(intercept, mean, sd)
    outer, inner = special.softmax(joint), special.softmax(levels[1:], axis=2)
    moments = [np.append(outer @ intercept**k, inner @ own**k @ outer) for k in (1, 2)]
    return special.logsumexp(joint) + np.log(intercept[1] - intercept[0]), *moments


def errors(found, first, second, draws=None):
    """Of the means and variances, in standard errors."""
    away = (found.draws.to_numpy() if draws is None else draws) - first
    both = np.hstack([away, away**2 - (second - first**2)])
    return both.mean(axis=0) / both.std(axis=0) * np.sqrt(found.diagnostics["ess_bulk"])


@pytest.mark.parametrize("link", CHANCES)
def test_draws_and_evidence_match_quadrature(link, effort):
    frame = shops(300)
    evidence, *moments = quadrature(frame, link, 0.2, 1.5)
    found = fit("y ~ C(shop)", frame, link=link, prior=bl.Normal(0.2, 1.5), draws=4000 * effort)
    assert np.abs(errors(found, *moments)).max() < 4.5
    assert found.log_evidence == pytest.approx(evidence, abs=4 * found.log_evidence_se)
    assert found.log_evidence_se < 0.01
    assert found.acceptance_rate > 0.8


@pytest.mark.parametrize("weighed", [True, False])
def test_the_accept_step_mends_a_wrong_proposal(monkeypatch, weighed):
    frame, tabulate, draw = shops(300), laws.Laws.of, sampler.Proposal.draw

    def wrong(arrow):
        found = tabulate(arrow)
        found.stretch[5, -1] += 0.4
        return found

    def unweighed(*arguments):
        *points, log_weights = draw(*arguments)
        return *points, np.zeros_like(log_weights)

    monkeypatch.setattr(laws.Laws, "of", wrong)
    monkeypatch.setattr(sampler.Proposal, "draw", draw if weighed else unweighed)
    found = fit("y ~ C(shop)", frame, prior=bl.Normal(0.2, 1.5))
    assert (np.abs(errors(found, *quadrature(frame, "logit", 0.2, 1.5)[1:])).max() < 4.5) == weighed


@pytest.mark.parametrize(
    ("formula", "prior"),
    [
        ("y ~ x + C(shop)", None),
        ("y ~ C(shop) + time + size", None),
        ("y ~ 0 + C(shop) + x", None),
        ("y ~ x + C(shop)", {"x": bl.Normal(1, 0.1)}),
        ("y ~ x + C(shop)", bl.Normal(np.linspace(-1, 1, 161), np.linspace(1, 3, 161))),
    ],
)
def test_the_density_is_the_models_own(formula, prior):
    frame = shops()
    found = fit(formula, frame, prior=prior)
    posterior = bl.Model.of(found)._belief.posterior
    arrow, rng = ArrowPosterior.of(posterior, found.mode.coef.to_numpy()), np.random.default_rng(0)
    g = np.vstack([rng.normal(0, 1, (len(arrow.core) - 1, 6)), np.ones(6)])
    free = arrow.diagonal < PINNED
    r = rng.normal(0, 1, (len(free), 6)) * free[:, None]
    coef, point = arrow.coding.add(r, arrow.basis @ g), np.vstack([g, r])
    levels = np.diag(arrow.diagonal * free) + arrow.loose @ arrow.loose.T
    precision = np.block([[arrow.core, arrow.cross.T], [arrow.cross, levels]])
    # Added unknowns change no coefficient, and are normal given those. Take them at their mean.
    added = np.eye(len(g))[:, len(coef) - free.sum() : -1]
    unit = arrow.coding.add(np.eye(len(r)), np.zeros((len(coef), len(r))))
    added = np.vstack([added, -np.linalg.lstsq(unit, arrow.basis @ added)[0]])
    point -= added @ np.linalg.solve(added.T @ precision @ added, added.T @ precision @ point)
    ours = np.vecdot(point, precision @ point, axis=0) / 2
    ours += arrow.family.careful_loss(arrow.block, arrow.block.x @ g + r[arrow.codes])

    eta = np.asarray(posterior.rows.pilot.x) @ coef + frame.o.to_numpy()[:, None]
    y, n, w = (frame[name].to_numpy()[:, None] for name in "ynw")
    plain = (w * (n * np.logaddexp(0, eta) - y * eta)).sum(axis=0) + found.prior.energy(coef.T)
    assert ours == pytest.approx(plain, rel=1e-8)


def test_the_default_prior_agrees_with_dense_hmc():
    found = fit("y ~ x + C(shop)", shops(400, 60))
    dense = bl.Model.of(found).fit("hmc", seed=2)
    both = [each.draws.to_numpy() for each in (found, dense)]
    se = np.hypot(*(each.diagnostics["ess_bulk"] ** -0.5 for each in (found, dense)))
    assert np.abs((both[0].mean(0) - both[1].mean(0)) / both[1].std(0)).max() < 4.5 * se
    assert np.abs(np.log(both[0].std(0) / both[1].std(0))).max() < 4.5 * se
    error = np.hypot(found.log_evidence_se, dense.log_evidence_se)
    assert found.log_evidence == pytest.approx(dense.log_evidence, abs=4 * error)


def test_poor_proposals_give_way_to_hmc(monkeypatch):
    tabulate = laws.Laws.of

    def narrow(arrow):
        found = tabulate(arrow)
        found.stretch[:, -1] *= 0.7
        return found

    monkeypatch.setattr(laws.Laws, "of", narrow)
    assert bl.Model("y ~ C(shop)", shops(200, 55), trials="n").fit(seed=1).sampler == "hmc"


def test_the_printout_shortens_a_long_factor():
    frame = pd.DataFrame({"shop": np.arange(160), "y": np.arange(160) % 9 + 1, "n": 10})
    found = bl.Model("y ~ C(shop)", frame, trials="n").fit(seed=1)
    text, last = str(found), found.summary().loc["C(shop)[T.10]"]
    assert f"{last['mean']:.2f}" in next(line for line in text.splitlines() if "[T.10]" in line)
    assert "[T.11]" not in text
    assert "first 10 of the 159 coefficients of C(shop)" in text
    assert len(found.to_dict()["coefficients"]) == 160


@pytest.mark.parametrize(
    "options",
    [{"prior": bl.StudentT(7)}, {"family": "ordinal"}, {"family": "multinomial"}],
    ids=["Student-t", "ordinal", "multinomial"],
)
def test_hmcs_target_has_the_dense_density_and_its_gradient(options):
    frame = shops(300, 60).assign(y=lambda d: d.y if "family" in options else d.y > 0)
    belief = bl.Model("y ~ x + C(shop)", frame, weights="w", **options)._belief
    mode, rng = belief.modes[0], np.random.default_rng(0)
    shift, scale, bend = rng.uniform([0, 0.8, -0.1], [0.1, 1.2, 0.1], (len(mode.coef), 1, 3)).T.mT
    target = ManyLevels(belief.observed, belief.posterior, mode, Skew(shift, scale, bend))
    z, step = rng.standard_normal((2, target.width, 3)) / 2
    arc = np.sqrt(z**2 + 4)
    dense = Regression(mode.posterior).energy(shift + scale * z + bend * arc)
    assert target.energy(z) == pytest.approx(dense - np.log(scale + bend * z / arc).sum(axis=0))
    rise = (target.energy(z + 1e-5 * step) - target.energy(z - 1e-5 * step)) / 2e-5
    assert (target.gradient(z) * step).sum(axis=0) == pytest.approx(rise, rel=1e-5)


def test_hmc_on_many_levels_matches_quadrature():
    frame, prior = shops(300), bl.Normal(0.2, 1.5)
    model = bl.Model("y ~ C(shop)", frame, trials="n", weights="w", offset="o", prior=prior)
    found = errors(model.fit("hmc", seed=1), *quadrature(frame, "logit", 0.2, 1.5)[1:])
    assert np.abs(found[:160]).max() < 4.5
    assert np.abs(found[160:]).max() < 7  # the squares have fewer effective draws than the bulk


@pytest.mark.parametrize(("rate", "agrees"), [(3, True), (8, False)])
def test_group_intercepts_match_quadrature(rate, agrees):
    frame = shops(3000, 320).assign(o=0.0, w=1)
    found = fit("y ~ (1 | shop)", frame, prior=bl.Normal(0, 2), sd_prior=bl.Exponential(3))
    intercept, sd = np.meshgrid(np.linspace(-1.5, -0.4, 34), np.linspace(0.4, 1.6, 37))
    nodes, weights = special.roots_hermitenorm(60)
    effects = sd.reshape(-1, 1) * nodes
    eta = intercept.reshape(-1, 1) + effects
    totals = frame.groupby("shop")[["y", "n"]].sum().to_numpy()
    kinds, which, counts = np.unique(totals, axis=0, return_inverse=True, return_counts=True)
    y, n = kinds.T[..., None, None]
    given = np.exp(y * eta - n * np.logaddexp(0, eta)) * weights
    joint = counts @ np.log(given.sum(axis=2)) - (intercept**2 / 8 + rate * sd).ravel()
    outer, inner = special.softmax(joint), given / given.sum(axis=2, keepdims=True)
    first, second = (
        np.r_[
            outer @ intercept.ravel() ** k,
            outer @ sd.ravel() ** k,
            ((inner * effects**k).sum(axis=2) @ outer)[which],
        ]
        for k in (1, 2)
    )
    draws = np.column_stack([found.draws, found.group_draws, found.level_effects[0][0].T])
    assert (np.abs(errors(found, first, second, draws)).max() < 4.5) == agrees


def test_a_weakly_known_sd_keeps_its_tail_towards_zero():
    counts = np.array([67, 98, 71, 48, 13, 3])
    frame = pd.DataFrame({"y": np.repeat(range(len(counts)), counts), "n": len(counts) - 1})
    priors = {"prior": bl.Normal(0, 5), "sd_prior": bl.Exponential(1)}
    model = bl.Model("y ~ (1 | shop)", frame.assign(shop=frame.index), trials="n", **priors)
    intercept, sd = np.linspace(-1.8, -0.3, 40)[:, None], np.linspace(0.002, 2, 500)
    nodes, weights = special.roots_hermitenorm(40)
    p = special.expit(intercept[..., None] + sd[:, None] * nodes)
    each = stats.binom.pmf(np.arange(len(counts)), len(counts) - 1, p[..., None])
    mass = special.softmax(np.log(weights @ each) @ counts - intercept**2 / 50 - sd).sum(axis=0)
    for seed in range(3):
        assert mass[sd < model.fit(seed=seed).group_draws.min().item()].sum() < 0.004
