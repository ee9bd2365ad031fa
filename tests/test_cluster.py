"""Fits on a cluster of two worker processes give what fits in memory give."""

import os
import signal
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayeslogit as bl
from bayeslogit.samplers import hmc
from tests.problems import simulate

FORMULA = "y ~ scale(x) + I(x**2) + z * g"
PRIOR = bl.Normal(0, 2.5)
PARTS = 8


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    """Sorted by the outcome, with a level that occurs only in the last rows."""
    rng, rows = np.random.default_rng(0), 80_000
    frame = pd.DataFrame({"x": rng.normal(3, 1, rows), "z": rng.random(rows)})
    frame["g"] = rng.choice(["a", "b"], rows)
    frame["y"] = (rng.logistic(size=rows) < frame.x / 2 - 2 + frame.z * (frame.g == "b")) * 1
    frame = frame.sort_values("y", ignore_index=True)
    frame.loc[rows - 60 :, ["g", "y"]] = [["late", k % 2] for k in range(60)]
    return frame


def partitioned(table, log, die_at=None):
    """One partition is empty. Each read is logged, and one of them may kill its worker."""

    def read(part):
        with open(log, "a") as reads:
            reads.write("r")
        if die_at and log.stat().st_size >= die_at and not (mark := log.with_suffix(".x")).exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    parts = [table.iloc[rows] for rows in np.array_split(np.arange(len(table)), PARTS - 1)]
    return dd.from_map(read, [*parts[:2], table[:0], *parts[2:]], meta=table[:0])


def test_estimates_are_those_in_memory(client, table, tmp_path):
    far, near = (
        bl.Model(FORMULA, data, prior=PRIOR) for data in (partitioned(table, tmp_path / "r"), table)
    )
    for estimate in (bl.Model.mle, bl.Model.map):
        pd.testing.assert_series_equal(estimate(far).coef, estimate(near).coef, rtol=0, atol=1e-8)
        pd.testing.assert_series_equal(estimate(far).se, estimate(near).se, rtol=1e-5)


def test_a_default_fit_agrees_and_reads_the_data_at_most_25_times(client, table, tmp_path):
    far = bl.Model(FORMULA, partitioned(table, tmp_path / "r")).fit(seed=1)
    assert "exact" in str(far)
    assert PARTS < (tmp_path / "r").stat().st_size <= 25 * PARTS

    near = bl.Model(FORMULA, table).fit(seed=2)
    assert bl.agreement(far, near, at=table[-3:]).passed
    error = np.hypot(far.log_evidence_se, near.log_evidence_se)
    assert far.log_evidence == pytest.approx(near.log_evidence, abs=4 * error)
    assert far.effect("z")["mean"].item() == pytest.approx(
        near.effect("z")["mean"].item(), abs=1e-3
    )
    lazy = far.predict(dd.from_pandas(table[::100], npartitions=3))
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_frame_equal(lazy.compute(), far.predict(table[::100]))


def test_the_draws_are_the_same_after_a_worker_is_killed(client, table, tmp_path):
    calm, upset = (
        bl.Model(FORMULA, partitioned(table, tmp_path / name, die_at)).fit(seed=1)
        for name, die_at in (("calm", None), ("upset", 7 * PARTS + 3))
    )
    assert (tmp_path / "upset.x").exists()
    assert upset.draws.equals(calm.draws)


def test_arrays_and_separation_in_the_last_partition(client):
    x, y = simulate(50_000, 4)
    x[:, 3], x[-2:, 3], y[-2:] = 0, 1, 1
    model = bl.Model.from_arrays(da.from_array(x, (9000, 2)), da.from_array(y, 20_000))
    assert model.separation() == {"x3": np.inf}
    near = bl.Model.from_arrays(x, y).fit(seed=2)
    assert bl.agreement(model.fit(seed=1), near).passed


def test_few_rows_on_dask_get_exact_draws_as_they_do_in_memory():
    x, y = simulate(100, 8)
    with dask.config.set(scheduler="synchronous"):
        far = bl.Model.from_arrays(da.from_array(x, 30), da.from_array(y, 30)).fit(seed=1)
    pd.testing.assert_frame_equal(far.draws, bl.Model.from_arrays(x, y).fit(seed=1).draws)


def test_hmc_says_how_many_passes_it_needs_before_it_starts(monkeypatch):
    x, y = simulate(300, 2)
    model = bl.Model.from_arrays(da.from_array(x), da.from_array(y), prior=bl.StudentT(7))
    with monkeypatch.context() as patch, warnings.catch_warnings(action="error"):
        patch.setattr(hmc, "sample", None)
        with pytest.raises(bl.BayesLogitWarning, match=r"read the data about [\d,]+ times"):
            model.fit()
    with pytest.warns(bl.BayesLogitWarning), dask.config.set(scheduler="synchronous"):
        far = model.fit(seed=1)
    assert bl.agreement(far, bl.Model.from_arrays(x, y, prior=bl.StudentT(7)).fit(seed=2)).passed
