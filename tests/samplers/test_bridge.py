"""Bridge sampling. test_quadrature.py also holds it to every problem there, under every link."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslogit as bl
from tests.quadrature import Grid

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"x": RNG.normal(size=60), "grade": RNG.integers(0, 3, 60), "set": np.arange(60) // 3}
).assign(y=lambda t: 1 * (RNG.random(60) < special.expit(t.x)), case=[1, 0, 0] * 20)
X = np.column_stack([np.ones(60), TABLE.x])


def score(fit, expected):
    return (fit.log_evidence - expected) / fit.log_evidence_se


def log_likelihood(kind, coef):
    """Of the table, for a row of coefficients a draw."""
    rows, x = np.arange(60), TABLE.x.to_numpy()
    if kind == "matched":
        return special.log_softmax((coef * x).reshape(-1, 20, 3), axis=2)[..., 0].sum(axis=1)
    if kind == "ordinal":
        below = special.expit(coef[:, 1:, None] - coef[:, :1, None] * x)
        chances = np.diff(below, axis=1, prepend=0, append=1)
    else:
        eta = np.pad(coef.reshape(-1, 2, 2) @ X.T, ((0, 0), (1, 0), (0, 0)))
        chances = special.softmax(eta, axis=1)
    return np.log(chances[:, TABLE.grade, rows].clip(1e-300)).sum(axis=1)


@pytest.mark.parametrize("kind", ["ordinal", "multinomial", "matched"])
def test_other_families_under_a_student_t_prior(kind):
    """The reference is the mean likelihood of draws from the prior."""
    options = {"strata": "set"} if kind == "matched" else {"family": kind}
    formula = "case ~ x" if kind == "matched" else "grade ~ x"
    model = bl.Model(formula, TABLE, prior=bl.StudentT(4, 0, 0.5), **options)
    coef = stats.t(4, 0, 0.5).rvs((40_000, len(model.terms)), random_state=1)
    if kind == "ordinal":
        coef[:, 1:].sort(axis=1)
    logs = log_likelihood(kind, coef)
    fit = model.fit("hmc", seed=1)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs) - np.log(len(logs)), abs=0.1)
    assert fit.log_evidence_se < 0.02


@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ x + C(grade)", {}), ("grade ~ x", {"family": "ordinal"})]
)
def test_it_agrees_with_the_exact_sampler_under_the_default_prior(formula, options):
    model = bl.Model(formula, TABLE, **options)
    exact, chains = model.fit("rejection", 20_000, seed=1), model.fit("hmc", seed=1)
    error = np.hypot(exact.log_evidence_se, chains.log_evidence_se)
    assert abs(chains.log_evidence - exact.log_evidence) < 4 * error < 0.05


@pytest.mark.parametrize("copies", [1, 10])
def test_the_standard_error_is_honest_also_for_sticky_chains(copies, effort):
    prior, y = stats.norm(0, 2), TABLE.y.to_numpy()[:12]
    truth = Grid(X[:12], y, lambda b: prior.logpdf(b).sum(-1), [np.linspace(-10, 10, 300)] * 2)
    fit = bl.Model.from_arrays(X[:12], y, prior=bl.Normal(0, 2)).fit(draws=80_000 * effort, seed=1)
    runs = np.array_split(fit.draws.to_numpy(), 80 * effort)
    sticky = (pd.DataFrame(run[: 1000 // copies].repeat(copies, axis=0)) for run in runs)
    fits = [
        replace(fit, sampler="hmc", evidence=None, draws=draws, seed=seed)
        for seed, draws in enumerate(sticky)
    ]
    scores = [score(each, truth.log_evidence) for each in fits]
    assert abs(np.mean(scores)) < 0.4
    assert 0.7 < np.std(scores) < 1.3


def test_it_is_worked_out_on_first_use_and_is_the_same_every_time(tmp_path):
    model = bl.Model("y ~ x", TABLE, prior=bl.StudentT(4, 0, 2))
    fit = model.fit(seed=1)
    repr(fit)
    assert "best_evidence" not in vars(fit)
    bl.save(fit, tmp_path / "fit.nc")
    loaded = bl.load(tmp_path / "fit.nc")
    assert loaded.data is None
    assert loaded.log_evidence == model.fit(seed=1).log_evidence < 0
    assert loaded.log_evidence_se == fit.log_evidence_se
    lazy = bl.Model("y ~ x", dd.from_pandas(TABLE, npartitions=2), prior=bl.StudentT(4, 0, 2))
    assert replace(fit, data=lazy.data).log_evidence == pytest.approx(fit.log_evidence)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"prior": bl.Flat()}),
        ("y ~ x", {"cluster": "set"}),
        ("y ~ x + (1 | grade)", {}),
    ],
)
def test_models_that_have_none(formula, options):
    fit = bl.Model(formula, TABLE, **options).fit("hmc", seed=1)
    assert (fit.log_evidence, fit.log_evidence_se) == (None, None)


def test_no_figure_is_given_where_it_would_be_unreliable():
    assert bl.Model("y ~ x", TABLE).fit("hmc", 100, seed=1).log_evidence is None
    torn = pd.DataFrame({"y": [6], "n": [12]})
    two_modes = bl.Model("y ~ 1", torn, trials="n", prior=bl.StudentT(3, 3, 0.03))
    assert two_modes.fit(seed=1).log_evidence is None
    wide = RNG.normal(size=(60, 60))
    fit = bl.Model.from_arrays(wide, TABLE.y, prior=bl.Normal(0, 3)).fit("hmc", 200, seed=1)
    assert fit.log_evidence is None
