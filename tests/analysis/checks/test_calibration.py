from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

import bayeslogit as bl
from bayeslogit.analysis.checks.calibration import equal_groups


def test_held_out_against_scikit_learn_and_statsmodels(simulated):
    fit = bl.Model("y ~ x + g", simulated(200)).fit(draws=500, seed=1)
    new = simulated(500, seed=1)
    p, result = fit.predict_draws(new).mean(axis=0), bl.calibration(replace(fit, data=None), new)
    assert result.brier == pytest.approx(brier_score_loss(new["y"], p))
    assert result.brier_baseline == pytest.approx(new["y"].var(ddof=0))
    assert result.auc == pytest.approx(roc_auc_score(new["y"], p))
    groups = new.assign(p=p).groupby(pd.qcut(p, 10))
    band = proportion_confint(groups["y"].sum(), 50, method="wilson")
    expected = [groups["p"].mean(), groups["y"].mean(), *band, groups.size()]
    np.testing.assert_allclose(result.curve, np.column_stack(expected), atol=1e-12)
    assert "(held-out)" in str(result)


def test_leave_one_out_matches_refitting(simulated):
    rows, prior = simulated(25), bl.Normal(0, 2)
    refits = (bl.Model("y ~ x", rows.drop(i), prior=prior).fit(seed=i) for i in rows.index)
    left_out = [fit.predict(rows.loc[[i]])["mean"].item() for i, fit in enumerate(refits)]
    fit = bl.Model("y ~ x", rows, prior=prior).fit(draws=20_000, seed=1)
    result, in_sample = bl.calibration(fit), fit.predict()["mean"]
    assert result.brier == pytest.approx(brier_score_loss(rows["y"], left_out), abs=0.002)
    assert result.brier > brier_score_loss(rows["y"], in_sample) + 0.01
    assert result.auc_in_sample == pytest.approx(roc_auc_score(rows["y"], in_sample))
    assert (result.kind, result.auc_kind) == ("leave-one-out", "leave-pair-out")


def test_an_intercept_alone_is_calibrated_and_cannot_rank(births):
    result = bl.calibration(bl.Model("low ~ 1", births).fit(seed=1))
    assert result.auc == 0.5
    assert result.curve["observed"].tolist() == [59 / 189]
    assert result.curve["predicted"].item() == pytest.approx(59 / 189, abs=0.003)


def test_counts_and_weights_are_repeated_rows(three_forms):
    *others, repeated = map(bl.calibration, three_forms.values())
    assert repeated.curve["observed"].tolist() == [0, 0.2, 0.6, 1]
    for result in others:
        assert [result.brier, result.auc] == pytest.approx([repeated.brier, repeated.auc])
        pd.testing.assert_frame_equal(result.curve, repeated.curve)


def test_a_wrong_model_leaves_the_band(simulated):
    rows = simulated(3000, lambda x, g: x + x**2 - 1)
    for formula, misses in [("y ~ x + I(x**2)", range(2)), ("y ~ x", range(5, 11))]:
        curve = bl.calibration(bl.Model(formula, rows).fit(draws=400, seed=1)).curve
        assert (~curve["predicted"].between(curve["lower"], curve["upper"])).sum() in misses


def test_one_class_has_no_auc(births, births_fit):
    assert np.isnan(bl.calibration(births_fit, births[births["low"] == 0]).auc)


@given(st.lists(st.tuples(st.integers(0, 20), st.floats(0.1, 50)), min_size=1), st.integers(1, 12))
def test_groups_rise_with_the_value_and_none_is_empty(pairs, bins):
    values, cases = np.array(sorted(pairs)).T
    groups = equal_groups(values, cases, bins)
    assert groups[0] == 0
    assert groups[-1] < bins
    assert set(np.diff(groups)) <= {0, 1}
    assert not np.diff(groups)[np.diff(values) == 0].any()
