from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.analysis import subsets
from bayeslogit.analysis.checks.predictive import predictive_check
from bayeslogit.analysis.estimands import overview


@pytest.fixture(scope="module")
def lazy(births):
    """Partitions sorted by a factor, one of them empty."""
    rows = births.sort_values("race")
    parts = [rows[:60], rows[:0], rows[60:130], rows[130:]]
    return rows, dd.from_delayed([dask.delayed(part) for part in parts], meta=rows[:0])


@pytest.fixture(scope="module")
def lazy_fit(lazy, births_fit):
    return replace(births_fit, data=bl.Model(births_fit.design.formula, lazy[1]).data)


def test_predictions_are_lazy(lazy, births_fit):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        table = births_fit.predict(lazy[1])
    pd.testing.assert_frame_equal(table.compute(), births_fit.predict(lazy[0]))


def test_predictions_for_an_array(simulated):
    rows = simulated(50)
    x = rows[["x", "g"]].to_numpy()
    fit = bl.Model.from_arrays(x, rows["y"]).fit(draws=100, seed=1)
    pd.testing.assert_frame_equal(fit.predict(da.from_array(x, (20, 1))).compute(), fit.predict(x))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.effect("smoke", by="race"),
        lambda fit: fit.effect("lwt"),
        lambda fit: fit.curve("age"),
        lambda fit: bl.sensitivity(fit)[["likelihood"]],
        lambda fit: bl.calibration(fit).curve,
    ],
)
def test_all_partitions_count(lazy_fit, births_fit, call):
    pd.testing.assert_frame_equal(call(lazy_fit), call(births_fit))


def test_a_subsample_is_said(lazy_fit, monkeypatch):
    monkeypatch.setattr(subsets, "ROWS_FROM_DASK", 50)
    fit = replace(lazy_fit)
    for result in (bl.loo(fit), bl.calibration(fit), predictive_check(fit, rows=50)):
        assert "subsample" in str(result)
    assert "subsample" in overview.observed(fit, "age").attrs["note"]
    with pytest.warns(bl.BayesLogitWarning, match="subsample"):
        assert np.allclose(bl.compare({"a": fit, "b": replace(fit)})["elpd_diff"], 0)


def test_rows_never_gather(lazy, lazy_fit):
    for call in (lazy_fit.predict_draws, lazy_fit.posterior_predictive):
        for rows in (None, lazy[1]):
            with pytest.raises(bl.DataError, match="head"):
                call(rows)
    assert "log_likelihood" not in lazy_fit.to_arviz()
