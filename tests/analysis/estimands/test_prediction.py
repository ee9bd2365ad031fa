import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis import chances


def test_predictions_equal_a_direct_calculation(births, births_fit, births_probabilities):
    rows = pd.concat([births] * 3).drop(columns="low")
    p = births_probabilities(rows)
    np.testing.assert_allclose(births_fit.predict_draws(rows), p)
    table = births_fit.predict(rows, 0.9)
    expected = [p.mean(axis=0), p.std(axis=0, ddof=1), *np.quantile(p, [0.05, 0.95], axis=0)]
    np.testing.assert_allclose(table[["mean", "sd", "lower", "upper"]].T, expected)
    assert table.index.equals(rows.index)


def test_the_fitted_rows_are_the_default(births, births_fit):
    pd.testing.assert_frame_equal(births_fit.predict(), births_fit.predict(births))


def test_incomplete_rows_keep_their_place_across_chunks(births, births_fit, monkeypatch):
    expected = births_fit.predict(births)
    monkeypatch.setattr(chances, "ENCODED", 80)
    missing = np.arange(len(births)) % 30 < 12
    rows = births.assign(age=births["age"].mask(missing))
    table = births_fit.predict(rows)
    assert table[missing].isna().all(axis=None)
    pd.testing.assert_frame_equal(table[~missing], expected[~missing])
    assert np.isnan(births_fit.predict_draws(rows)[0]).tolist() == missing.tolist()


def test_no_rows(births, births_fit):
    assert births_fit.predict(births.iloc[:0]).shape == (0, 4)
    assert births_fit.predict_draws(births.iloc[:0]).shape == (2000, 0)


def test_offsets_and_extreme_log_odds(simulated):
    fit = bl.Model("y ~ x", simulated(50), offset="g").fit(draws=200, seed=1)
    new = pd.DataFrame({"x": [0.5, 0.5, 0.5, 0.5], "g": [2.0, -100, -5000, 5000]})
    p = expit(fit.draws.to_numpy() @ [[1], [0.5]] + new["g"].to_numpy())
    np.testing.assert_allclose(fit.predict(new)["mean"], p.mean(axis=0))
    np.testing.assert_allclose(fit.predict_draws(new[["x"]], offset=new["g"].to_numpy()), p)


def test_only_the_fitted_rows_need_the_data(births, births_fit):
    bare = replace(births_fit, data=None)
    assert bare.predict(births).equals(births_fit.predict(births))
    with pytest.raises(bl.DataError, match="needs the fitted rows"):
        bare.predict()


def test_an_enormous_array_is_refused(births, births_fit):
    with pytest.raises(bl.DataError, match="fewer rows"):
        births_fit.predict_draws(births.iloc[np.zeros(600_000, int)])


@pytest.mark.parametrize(
    "call", [bl.Fit.predict, lambda fit: fit.effect("x"), bl.calibration, bl.Fit.to_arviz]
)
def test_no_call_holds_draws_by_rows(simulated, call):
    call(bl.Model("y ~ x", simulated(20)).fit(draws=100, seed=1))  # imports are not counted
    fit = bl.Model("y ~ x + g", simulated(10_000)).fit(seed=1)
    tracemalloc.start()
    call(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 4000 * 8 / 4
