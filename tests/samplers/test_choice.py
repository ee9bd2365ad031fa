import os
import subprocess
import sys

import numpy as np
import pytest

import bayeslogit as bl
from bayeslogit.core.rows import Rows
from bayeslogit.samplers.rejection import plan
from benchmarks.datasets import SUITE
from tests.problems import THREE_POINTS, simulate


@pytest.mark.parametrize("name", ["three points", "birthwt", "Pima", "Titanic", "wells", "Default"])
@pytest.mark.parametrize("default", [True, False])
def test_auto_is_exact_on_ordinary_data(name, default):
    data = SUITE[name]()
    prior = None if default else bl.Normal(0, data.scale)
    fit = bl.Model.from_arrays(data.x, data.y, prior=prior).fit(seed=1)
    assert (fit.sampler, fit.exact, len(fit.draws)) == ("rejection", True, 4000)


def test_auto_runs_hmc_on_many_coefficients_and_on_student_t_priors():
    assert bl.Model.from_arrays(*simulate(200, 40)).fit(seed=1).sampler == "hmc"
    assert bl.Model("y ~ x", THREE_POINTS, prior=bl.StudentT(7)).fit(seed=1).sampler == "hmc"


@pytest.mark.parametrize(
    ("sampler", "shape", "prior", "remedy"),
    [
        ("rejection", (1000, 49), None, "hmc"),
        ("rejection", (100, 300), None, "hmc"),
        ("rejection", (50, 2), bl.StudentT(3), "hmc"),
        ("ancestral", (532, 8), None, "rejection"),
        ("ancestral", (50, 2), bl.Flat(), "rejection"),
    ],
)
def test_a_hopeless_run_names_the_sampler_to_use(sampler, shape, prior, remedy):
    with pytest.raises(bl.SamplingError, match=f"Use sampler='{remedy}'"):
        bl.Model.from_arrays(*simulate(*shape), prior=prior).fit(sampler, seed=1)


def test_a_wrong_prediction_of_acceptance_cannot_make_a_run_endless(monkeypatch):
    monkeypatch.setattr(plan, "_acceptance", lambda envelope: 0.0 if envelope is None else 0.5)
    fit_envelope = plan.fit_envelope
    monkeypatch.setattr(plan, "fit_envelope", lambda rise, least: fit_envelope(rise))
    model = bl.Model.from_arrays(*simulate(100, 40))
    with pytest.raises(bl.SamplingError, match="kept only"):
        model.fit("rejection", seed=1)
    assert model.fit(seed=1).sampler == "hmc"


def test_exact_draws_on_many_rows_take_few_passes(monkeypatch):
    model, passes, right = bl.Model.from_arrays(*simulate(300_000, 6)), [], Rows.sum

    def counted(rows, *arguments, **options):
        passes.append(rows.count / 300_000)
        return right(rows, *arguments, **options)

    monkeypatch.setattr(Rows, "sum", counted)
    fit = model.fit(seed=1)
    assert fit.exact
    assert fit.acceptance_rate > 0.9
    assert sum(passes) < 8
    assert fit.draws.std().to_numpy() == pytest.approx(fit.mode.se, rel=0.05)


def test_fixed_proposals_keep_however_many_pass():
    model = bl.Model("y ~ x", THREE_POINTS, prior=bl.Normal(0, 10))
    for sampler in ("ancestral", "rejection"):
        fit = model.fit(sampler, proposals=10_001, seed=1)
        assert fit.proposals == 10_001
        assert len(fit.draws) == round(fit.acceptance_rate * 10_001)


SCRIPT = """
import hashlib, sys, bayeslogit as bl
from tests.problems import simulate
for shape, sampler in [((100_000, 8), "rejection"), ((200, 8), "rejection"), ((9000, 40), "hmc")]:
    fit = bl.Model.from_arrays(*simulate(*shape)).fit(sampler, seed=3)
    print(hashlib.sha256(fit.draws.to_numpy().tobytes()).hexdigest(), str(fit))
assert not {"pymc", "arviz", "matplotlib", "sklearn", "dask"} & set(sys.modules)
"""


def test_the_same_seed_gives_the_same_draws_on_any_number_of_threads(request):
    def run(threads):
        env = os.environ | {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, env=env, cwd=request.config.rootpath)

    assert run("1") == run("2")


@pytest.mark.parametrize("sampler", ["ancestral", "rejection", "hmc"])
def test_seeds(sampler):
    model = bl.Model("y ~ x", THREE_POINTS)
    unseeded = model.fit(sampler, 501)
    assert len(unseeded.draws) == 501
    assert unseeded.draws.equals(model.fit(sampler, 501, seed=unseeded.seed).draws)
    assert not np.allclose(unseeded.draws, model.fit(sampler, 501, seed=unseeded.seed + 1).draws)


def test_auto_prefers_exact_draws_where_a_wall_would_slow_hmc():
    x, y = simulate(300, 2)
    y = np.random.default_rng(0).logistic(size=300) < x[:, 1]
    x[0, 1], y[0] = 999_999, False
    assert bl.Model.from_arrays(x, y).fit(seed=1).exact


@pytest.mark.parametrize("step", [900, 5200])  # in the first chain, and in the last one's warm-up
def test_ctrl_c_stops_nuts(monkeypatch, step):
    import pymc as pm

    steps, right = iter(range(10**6)), pm.NUTS.astep

    def interrupted(self, point):
        if next(steps) == step:
            raise KeyboardInterrupt
        return right(self, point)

    monkeypatch.setattr(pm.NUTS, "astep", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bl.Model("y ~ 1", {"y": [0, 1, 1]}).fit("nuts", seed=1)
    assert next(steps) <= step + 2
