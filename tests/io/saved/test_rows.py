"""A saved fit holds no rows, and knows its own when it is given them again."""

import io
import struct
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import bayeslogit as bl
from bayeslogit.data.training import from_formula
from bayeslogit.io.saved.checksum import checksum

SAVED = Path(__file__).parent / "files"


def test_by_default_no_value_or_label_of_any_row_is_in_the_file(frame, path):
    def traces():
        content, numbers = path.read_bytes(), [*frame["dose µg"], *frame["shift"]]
        forms = [struct.pack("<d", x) for x in numbers] + [repr(x)[:9].encode() for x in numbers]
        return sum(form in content for form in [*forms, b"patient", b"ward1"])

    options = {"offset": frame["shift"].to_numpy(), "cluster": "ward"}
    fit = bl.Model("y ~ log(`dose µg`) + 群", frame.set_index("name"), **options).fit(seed=1)
    bl.save(fit, path, data=True)
    assert traces() > 2 * len(frame)
    for again in (fit, bl.load(path), bl.load(path, data=False)):
        bl.save(again, path)
        assert traces() == 0
        assert bl.load(path, data=frame, offset="shift").data is not None


def test_without_rows_a_fit_prints_and_predicts(fit, frame, path):
    bl.save(fit, path)
    loaded = bl.load(path)
    assert str(loaded) == str(fit)
    assert_frame_equal(loaded.predict(frame), fit.predict(frame), check_exact=True)
    doses = [f.dose_at(0.5, "dose µg", at={"群": "None"}) for f in (loaded, fit)]
    assert_series_equal(*doses, rtol=1e-9)
    with pytest.raises(bl.DataError, match="data=frame"):
        bl.loo(loaded)
    with pytest.warns(bl.BayesLogitWarning, match="without its rows"):
        bl.save(loaded, path, data=True)


def test_a_spline_shows_the_extremes_only_if_it_has_no_bounds(frame, path, recwarn):
    least = repr(float(frame["shift"].min())).encode()
    bl.save(bl.Model("y ~ bs(shift, lower_bound=-2, upper_bound=2)", frame).fit(draws=400), path)
    assert least not in path.read_bytes()
    assert not recwarn
    with pytest.warns(bl.BayesLogitWarning, match=r"knots of bs\(shift\).*lower_bound"):
        bl.save(bl.Model("y ~ bs(shift)", frame).fit(draws=400), path)


SAME_ROWS = {
    "shuffled": lambda f: f.sample(frac=1, random_state=1).reset_index(drop=True),
    "other columns": lambda f: f.drop(columns="n").assign(new=np.nan).iloc[:, ::-1],
    "incomplete rows": lambda f: pd.concat([f, f[:2].assign(y=np.nan)]),
    "other types": lambda f: f.astype({"y": bool, "群": "category", "dose µg": "float32"}),
    "csv": lambda f: pd.read_csv(io.StringIO(f.to_csv(float_format="%.15g")), na_filter=False),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dict": lambda f: f.to_dict("list"),
    "dask": lambda f: dd.from_pandas(f, npartitions=3),
}


@pytest.mark.filterwarnings("error::bayeslogit.errors.BayesLogitWarning")
@pytest.mark.parametrize("name", SAME_ROWS)
def test_the_same_rows_in_another_form_are_attached(fit, frame, path, name):
    bl.save(fit, path)
    loaded = bl.load(path, data=SAME_ROWS[name](frame))
    assert_frame_equal(loaded.curve("dose µg"), fit.curve("dose µg"), rtol=1e-5)
    assert bl.loo(loaded).elpd == pytest.approx(bl.loo(fit).elpd)
    assert str(loaded) == str(fit)


OTHER_ROWS = {
    "59 rows can be used, not 60": lambda f: f[1:],
    "values differ": lambda f: f.assign(y=np.roll(f.y, 1)),  # every column's totals are as before
    "some values": lambda f: pd.concat([f[1:], f[1:2]]),
    "not the fitted rows .*'south' in data row 1": lambda f: f.assign(群="south"),
    "no column '群'": lambda f: f.drop(columns="群"),
    "read_table": lambda f: "rows.csv",
}


@pytest.mark.parametrize("sign", OTHER_ROWS)
def test_other_rows_are_refused(fit, frame, path, sign):
    bl.save(fit, path)
    with pytest.raises(bl.DataError, match=rf"fit\.nc.*{sign}"):
        bl.load(path, data=OTHER_ROWS[sign](frame))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.permutations(range(60)), st.sampled_from(["y", "dose µg", "群", "n", "shift", "ward"]))
def test_the_checksum_ignores_the_order_but_no_cell(frame, order, name):
    def of(rows):
        options = {"sampling_weights": "n", "offset": "shift", "cluster": "ward"}
        return checksum(from_formula("y ~ `dose µg` + 群", rows, **options))

    changed = frame.iloc[order].copy()
    assert of(changed) == of(frame)
    column = changed[name]
    changed.loc[order[0], name] = column[column != column.iloc[0]].iloc[0]
    assert of(changed) != of(frame)


def test_what_was_given_as_values_is_asked_for_again(frame, path):
    n = frame.n.to_numpy()
    fit = bl.Model("site ~ shift", frame, trials=3, weights=n, offset=0.5).fit(draws=400, seed=1)
    bl.save(fit, path)
    with pytest.raises(bl.DataError, match=r"named 'weights'.*weights=values"):
        bl.load(path, data=frame)
    with pytest.raises(bl.DataError, match="values differ"):
        bl.load(path, data=frame, weights=n[::-1])
    with pytest.raises(bl.DataError, match="without cluster="):
        bl.load(path, data=frame, cluster="ward")
    for options in (
        {"data": frame, "weights": n},
        {"data": frame.assign(weights=n)},
        {"data": dd.from_pandas(frame, npartitions=2), "weights": "n"},
    ):
        assert_frame_equal(bl.load(path, **options).effect("shift"), fit.effect("shift"))


def test_arrays_are_given_again_as_a_pair(frame, path):
    x, y = np.c_[np.ones(len(frame)), frame["shift"]], frame.y.to_numpy()
    fit = bl.Model.from_arrays(x, y, power_weights=frame.n / 3).fit(draws=400, seed=1)
    bl.save(fit, path)
    with pytest.raises(bl.DataError, match=r"data=\(X, y\)"):
        bl.load(path, data=x)
    assert_frame_equal(
        bl.load(path, data=(x, y), power_weights=frame.n / 3).predict(), fit.predict()
    )


def test_a_fit_to_dask_knows_its_rows_in_memory(frame, path):
    fit = bl.Model("y ~ n + 群", dd.from_pandas(frame, npartitions=2)).fit(draws=100, seed=1)
    with pytest.warns(bl.BayesLogitWarning, match="without its rows, which Dask holds"):
        bl.save(fit, path, data=True)
    assert bl.load(path).data is None
    assert_frame_equal(bl.load(path, data=frame).predict(), fit.predict(frame))


ROWS = pd.DataFrame({"x": np.arange(12) / 7 - 1, "g": list("aéb") * 4, "y": [0, 1, 1, 0] * 3})


def test_the_version_2_file_still_knows_its_rows():
    """It holds `y ~ x + g` on ROWS."""
    fit = bl.load(SAVED / "version_2.nc", data=ROWS)
    x = np.c_[np.ones(12), ROWS.x, ROWS.g == "b", ROWS.g == "é"]
    draws = fit.draws[["Intercept", "x", "g[T.b]", "g[T.é]"]].to_numpy()
    assert_allclose(fit.predict_draws(), 1 / (1 + np.exp(-draws @ x.T)))


def test_a_version_1_file_knows_the_rows_that_it_holds(path):
    bands = pd.DataFrame({"age": [30, 50.5, 70], "y": [5, 9, 14], "n": [21, 20, 19]})
    old = SAVED / "version_1_intervals.nc"
    bl.save(bl.load(old), path)
    for file in (old, path):
        assert list(bl.load(file, data=bands).predict().index) == [0, 1, 2]
        with pytest.raises(bl.DataError, match="values differ"):
            bl.load(file, data=bands.assign(n=21))
    bl.save(bl.load(old, data=False), path)
    with pytest.raises(bl.DataError, match="no checksum"):
        bl.load(path, data=bands)


def test_attached_rows_bring_their_other_columns(frame, path):
    fit = bl.Model("y ~ shift", frame, weights=frame.n.to_numpy()).fit(draws=400, seed=1)
    bl.save(fit, path)
    loaded = bl.load(path, data=frame[::-1], weights="n")
    assert_frame_equal(loaded.effect("shift", by="flag"), fit.effect("shift", by="flag"))
