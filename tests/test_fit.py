import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    return pd.DataFrame({"x": x, "sick": np.where(rng.logistic(size=80) < x, "yes", "no")})


def printed_row(fit, term):
    line = next(line for line in str(fit).splitlines() if line.startswith(f"{term} "))
    return [float(number.replace(",", "")) for number in line.split()[1:]]


def test_the_printout_of_exact_draws(rows):
    with pytest.warns(bl.BayesLogitWarning):
        model = bl.Model("sick ~ x", rows.assign(x=rows["x"][3:]), prior=bl.Normal(0, 2))
    fit = model.fit(seed=7)
    events = (rows["sick"][3:] == "yes").sum()
    for fact in [
        "sick ~ x",
        f"sick = yes, in {events} of 77 cases",
        "77 used; 3 left out (missing: x 3)",
        "Normal(0, 2)",
        "4,000 exact and independent",
        "seed 7",
        f"{100 * fit.acceptance_rate:.3g}%",
        f"{fit.log_evidence:.3f}",
    ]:
        assert fact in str(fit)
    assert "R-hat" not in str(fit)
    assert "prior alone" not in str(fit)


def test_the_printout_of_chains(rows):
    fit = bl.Model("sick ~ x", rows).fit(sampler="hmc", seed=1)
    assert "Markov chains, by Hamiltonian" in repr(fit)
    assert f"R-hat at most {fit.diagnostics['rhat']:.3f}" in repr(fit)
    assert "exact" not in repr(fit)


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1, 1e5, 1e12])
def test_coefficients_of_any_magnitude_keep_their_digits(rows, unit):
    fit = bl.Model("sick ~ x", rows.assign(x=rows["x"] * unit)).fit(draws=400, seed=1)
    x = fit.draws["x"]
    expected = [x.mean(), x.std(), *x.quantile([0.025, 0.975]), fit.mode.coef["x"]]
    np.testing.assert_allclose(printed_row(fit, "x"), expected, atol=x.std() / 100, rtol=0)
    assert max(map(len, str(fit).splitlines())) <= 100


def test_terms_that_the_prior_holds_are_named(rows):
    rows = rows.assign(twin=2 * rows["x"], cure=(rows["sick"] == "no") & (rows.index < 20))
    fit = bl.Model("sick ~ x + twin + cure", rows.astype({"cure": int})).fit(seed=1)
    assert "holds cure in place: the data are separated" in str(fit)
    assert "holds x, twin in place: the columns are collinear" in str(fit)


def test_users_text_stays_text_in_html(rows):
    rows = rows.assign(g=np.resize(["<a>", "<script>&"], 80)).rename(columns={"sick": "<i>"})
    fit = bl.Model("`<i>` ~ g", rows).fit(draws=100, seed=1)
    for page in (fit._repr_html_(), bl.agreement(fit, fit)._repr_html_()):
        assert "g[T.&lt;script&gt;&amp;]" in page
        assert "<script>" not in page
        assert "<i>" not in page


def test_to_dict_is_strict_json(rows):
    fit = bl.Model("sick ~ x", rows, prior=bl.Flat()).fit(draws=400, seed=1)
    content = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert (content["rows"], content["sampler"], content["log_evidence"]) == (80, "rejection", None)
    assert content["coefficients"]["x"]["upper"] == pytest.approx(fit.draws["x"].quantile(0.975))
    assert replace(fit, draws=fit.draws[:1]).to_dict()["coefficients"]["x"]["sd"] is None


def test_a_fit_survives_pickling(rows):
    fit = bl.Model("sick ~ scale(x)", rows).fit(draws=100, seed=1)
    assert pickle.loads(pickle.dumps(fit)).effect("x").equals(fit.effect("x"))


def test_a_model_that_has_found_its_mode_survives_pickling():
    model = bl.Model("y ~ x", {"y": [0, 1, 2] * 9, "x": range(27)}, family="ordinal")
    coef = model.map().coef
    assert pickle.loads(pickle.dumps(model)).map().coef.equals(coef)


def test_the_everyday_calls_import_nothing_heavy():
    script = (
        "import sys, bayeslogit as bl\n"
        "fit = bl.Model('y ~ x', {'x': [1, 2, 3, 4], 'y': [0, 1, 0, 1]}).fit(seed=1)\n"
        "str(fit), fit.to_dict(), fit.predict(), fit.effect('x')\n"
        "bl.loo(fit), bl.calibration(fit)\n"
        "print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    heavy = {"arviz", "arviz_stats", "xarray", "pymc", "matplotlib", "scipy.stats", "dask"}
    assert not heavy & set(run.stdout.split())
