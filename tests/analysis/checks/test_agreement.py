from dataclasses import replace

import arviz as az
import numpy as np
import pytest

import bayeslogit as bl
from bayeslogit.analysis.checks.agreement import diagnostics

POINTS = {"x": [-2, 1, 2], "y": [0, 1, 1]}
AT = {"x": [-1, 0, 1.5]}
SATURATED = {"x": [-300, -10, -3, 3, 10, 300]}


def three_points(sd=10):
    return bl.Model("y ~ x", POINTS, prior=bl.Normal(0, sd))


@pytest.mark.parametrize("sizes", [(2000, 2000), (101, 4000)])
def test_the_false_alarm_rate_holds_for_saturated_probabilities(sizes, effort):
    repeats, total = 40 * effort, sum(sizes)
    fit = three_points().fit(draws=repeats * total, seed=1)
    largest = []
    for start in range(0, repeats * total, total):
        draws = fit.draws[start : start + total]
        pair = (replace(fit, draws=part) for part in (draws[: sizes[0]], draws[sizes[0] :]))
        result = bl.agreement(*pair, at=SATURATED, false_alarm=0.05)
        largest.append(result.table["z"].abs().max())
    assert np.sum(np.array(largest) > result.threshold) <= 0.05 * repeats + 2
    assert np.median(largest) > 1.5  # and not because every error is overstated


def test_samplers_agree_and_a_wrong_prior_does_not():
    fit = three_points().fit(sampler="ancestral", proposals=10_000, seed=1)
    result = bl.agreement(fit, three_points().fit(sampler="hmc", seed=2), at=AT)
    assert result.passed
    assert str(result).startswith("The fits agree")
    assert result.table.loc[("P(x = 0)", "mean"), "fit"] == pytest.approx(0.584585, abs=0.03)
    wrong = bl.agreement(fit, three_points(sd=8).fit(seed=2), at=AT)
    assert not wrong.passed
    assert "differs" in str(wrong)


def test_z_is_the_difference_in_arvizs_standard_errors(births_fit):
    fits = [births_fit, bl.Model.of(births_fit).fit(sampler="hmc", seed=2)]
    table = bl.agreement(*fits).table
    for statistic in ("mean", "sd"):
        errors = [az.mcse(fit.to_arviz(), method=statistic)["coef"].values for fit in fits]
        rows = table.xs(statistic, level="statistic").iloc[:8]
        np.testing.assert_allclose(rows["z"], rows["difference"] / np.hypot(*errors), rtol=0.12)


@pytest.mark.parametrize(
    ("fault", "statistic"),
    [
        (lambda z: z + 0.2, "mean"),
        (lambda z: z * 1.15, "sd"),
        (lambda z: np.sign(z) * 1.0, "95%"),
    ],
)
def test_each_kind_of_fault_is_caught(births_fit, fault, statistic):
    other = bl.Model.of(births_fit).fit(seed=2)
    assert bl.agreement(births_fit, other).passed
    age = other.draws["age"]
    faulty = other.draws.assign(age=age.mean() + age.std() * fault((age - age.mean()) / age.std()))
    table = bl.agreement(births_fit, replace(other, draws=faulty)).table
    assert not table.loc[("age", statistic), "passed"]


def test_diagnostics_equal_arvizs(births_fit):
    theirs = az.summary(births_fit.to_arviz(), "coef", ci_prob=0.9, round_to="none")
    ours = diagnostics(births_fit).iloc[:8]
    np.testing.assert_allclose(ours[["ess_bulk", "rhat"]], theirs[["ess_bulk", "r_hat"]])
    np.testing.assert_allclose(ours["mcse"], theirs["mcse_mean"], rtol=1e-3)


def test_refusals(births, births_fit):
    with pytest.raises(bl.DataError, match="only one has"):
        bl.agreement(births_fit, three_points().fit(draws=100, seed=1))
    with pytest.raises(bl.DataError, match="one fit has 50"):
        bl.agreement(births_fit, replace(births_fit, draws=births_fit.draws[:50]))
    with pytest.raises(bl.DataError, match="incomplete"):
        bl.agreement(births_fit, births_fit, at=births.assign(age=np.nan))
