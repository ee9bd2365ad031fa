"""Models given as a matrix."""

import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from bayeslogit.data.dataset import restore, restore_design
from bayeslogit.data.held_out import held_out
from bayeslogit.data.tally import Tally
from bayeslogit.data.training import from_arrays
from bayeslogit.errors import BayesLogitWarning, DataError

pytestmark = pytest.mark.filterwarnings("error")
X = np.array([[2.0, 1, 0], [4, 1, 1], [9, 1, 1], [1, 1, 0]])
Y = np.array([0, 1, 0, 1])


def block(data):
    (only,) = data.rows.parts.collect(lambda block: block)
    return only


def encode(design, new, offset=None):
    return design.block(design.read(new, offset)).x


@pytest.mark.parametrize(
    "x", [X, X.tolist(), X.astype("int8"), X.astype(object), np.ma.array(X), pl.DataFrame(X)]
)
def test_the_matrix_is_used_as_given(x):
    data = from_arrays(x, Y[:, None])
    assert_array_equal(block(data).x, X)
    assert block(data).x.dtype == np.float64
    assert data.design.intercept == 1


def test_names_and_variables():
    design = from_arrays(X, Y, weights=[1, 1, 1, 5]).design
    assert design.terms == ("x0", "x1", "x2")
    assert {name: v.kind for name, v in design.variables.items()} == {
        "x0": "numeric",
        "x2": "binary",
    }
    assert (design.variables["x0"].high, design.variables["x0"].mean) == (9, 2.5)
    data = from_arrays(pd.DataFrame(X, columns=["age", "one", "y"]), pd.Series(Y, name="ill"))
    assert (data.design.terms, data.outcome.event) == (("age", "one", "y"), "ill = 1")
    assert from_arrays(X, Y, names=["y", "b", "c"]).outcome.name != "y"


@pytest.mark.parametrize("rows", [100, 100_000])
def test_one_other_value_is_enough_to_be_no_intercept(rows):
    x = np.ones((rows, 2))
    x[rows - 3, 0] = 0
    assert from_arrays(x, np.arange(rows) % 2).design.intercept == 1


def test_later_changes_do_not_reach_the_model():
    x, y, w = np.asfortranarray(X.copy()), Y.astype(float), np.ones(4)
    data = from_arrays(x, y, weights=w)
    x[:], y[:], w[:] = 0, 0, 0
    (frame,) = data.frames.collect(lambda frame: frame)
    for rows in (block(data), data.block(frame)):
        assert_array_equal(np.c_[rows.x, rows.successes, rows.weights], np.c_[X, Y, np.ones(4)])


def test_a_large_matrix_is_not_copied():
    x, y = np.ones((450_000, 10)), np.arange(450_000) % 2
    tracemalloc.start()
    data = from_arrays(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert np.shares_memory(block(data).x, x)
    assert x.flags.writeable
    assert not block(data).x.flags.writeable
    assert len(pickle.dumps(data.design)) < 10_000


def test_resolution_is_that_of_the_narrowest_type():
    assert from_arrays(X, Y).rows.resolution == np.finfo(float).eps
    assert from_arrays(X.astype("int8"), Y).rows.resolution == np.finfo(float).eps
    mixed = pd.DataFrame(X).astype({0: "Float32"})
    assert from_arrays(mixed, Y).rows.resolution == np.finfo("float32").eps


def test_incomplete_rows_are_left_out():
    x = X.copy()
    x[1, 1] = np.nan
    with pytest.warns(BayesLogitWarning, match="2 incomplete rows"):
        data = from_arrays(x, [0, 1, None, 1])
    assert data.tally == Tally(2, 2, 1, 2, {"y": 1, "x1": 1})
    assert_array_equal(block(data).x, X[[0, 3]])
    assert data.design.intercept == 1


def test_an_infinite_value_is_named_among_many():
    x = np.zeros((100_000, 3), dtype="float32")
    x[5, 0], x[90_000, 2] = np.nan, np.inf
    with pytest.raises(DataError, match="'x2' has inf in data row 90001"):
        from_arrays(x, np.arange(100_000) % 2)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[:3], {}, "y needs one value for each of the 3 rows"),
        (X[:, :0], {}, "no columns"),
        (X[None], {}, "must be a matrix"),
        ([[1, 2], [3]], {}, "equal length"),
        (np.zeros((4, 2001)), {}, "2,001 columns"),
        (scipy.sparse.csr_array(X), {}, "toarray"),
        (pd.DataFrame({"g": list("abab")}), {}, "'g' has 'a' in data row 1"),
        (X, {"names": ["a", "a", "b"]}, "different names"),
        (X, {"weights": "w"}, "not a column's name"),
        (pd.DataFrame(X), {"weights": pd.Series(1, [3, 2, 1, 0])}, "indexes of X and weights"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(DataError, match=message):
        from_arrays(x, Y, **options)


@pytest.mark.parametrize("y", [None, 1, "ill"])
def test_one_value_is_no_outcome(y):
    with pytest.raises(DataError, match="outcome of each row"):
        from_arrays(X, y)


def test_new_rows_by_position_or_by_name():
    frame = pd.DataFrame(X, columns=["age", "one", "ill"])
    named, unnamed = from_arrays(frame, Y).design, from_arrays(X, Y).design
    for design, new in [(named, X), (named, frame[["ill", "age"]]), (unnamed, frame)]:
        assert_array_equal(encode(design, new), X)
    assert_array_equal(encode(unnamed, [5, 0, 7]), [[5, 0, 7]])
    with pytest.raises(DataError, match="3 columns, but the new rows have 2"):
        unnamed.read(X[:, :2])
    with pytest.raises(DataError, match="no column 'age'"):
        named.read(frame.rename(columns={"age": "years"}))


def test_saving_and_holding_out():
    data = from_arrays(X, Y, offset=[1, 2, 3, 4])
    design = restore_design(json.loads(json.dumps(data.design.to_json())))
    assert design.variables == data.design.variables
    (frame,) = data.frames.collect(lambda frame: frame)
    assert_array_equal(block(restore(design, data.outcome, frame)).offset, [1, 2, 3, 4])
    plain = from_arrays(X, Y)
    held = held_out(plain.design, plain.outcome, (X[:2], pd.Series([True, False], index=[8, 9])))
    assert_array_equal(np.c_[block(held).x, block(held).successes], np.c_[X[:2], [1, 0]])


def test_a_plain_formula_in_memory_imports_neither_formulaic_nor_dask(request):
    script = """
import sys
from bayeslogit.data.training import from_arrays, from_formula
from_arrays([1, 2], [0, 1])
from_formula("y ~ x", {"y": [0, 1], "x": ["a", "b"]})
assert "formulaic" not in sys.modules and "dask" not in sys.modules
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=request.config.rootpath).returncode == 0
    )
