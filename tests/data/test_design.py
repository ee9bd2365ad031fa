"""New rows under the training data's coding, saved designs, and what the default prior is told."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_index_equal

from bayeslogit.data.dataset import restore, restore_design
from bayeslogit.data.held_out import held_out
from bayeslogit.data.training import from_formula
from bayeslogit.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")
FORMULA = (
    "y ~ scale(x) * C(g, Treatment('b')) + C(k) + C(b) + poly(z, 2) + bs(z, df=4) + C(x > 0)"
    " + cr(x, df=3, constraints='center')"
)


def encode(design, new, offset=None):
    block = design.block(design.read(new, offset))
    return block.x, block.offset


def block(data):
    return data.rows.sample(data.rows.count)


def test_new_rows_keep_their_order_labels_and_gaps(people):
    data = from_formula(FORMULA, people)
    new = people.iloc[[5, 3, 3, 9]].drop(columns="y").set_axis(list("dbba"))
    new.iloc[3, new.columns.get_loc("x")] = np.nan
    new.iloc[3, new.columns.get_loc("g")] = "unseen, but in a row that has no answer anyway"
    assert_index_equal(data.design.read(new).index, new.index)
    x, offset = encode(data.design, new)
    assert_array_equal(x[:3], block(data).x[[5, 3, 3]])
    assert np.isnan(x[3]).all()
    assert offset is None


@pytest.mark.parametrize(
    "new",
    [
        {"k": 2, "g": "c", "b": True, "x": 3},
        {"k": [2.0], "g": pd.Categorical(["c"], ["z", "c"]), "b": [1], "x": ["3"]},
        [{"k": "2", "g": "C ", "b": "TRUE", "x": 3.0}],
        pd.Series({"k": "2.0", "g": "c", "b": 1.0, "x": 3}),
        pl.DataFrame({"k": [2], "g": ["c"], "b": [True], "x": [3]}).cast({"g": pl.Categorical}),
    ],
)
def test_a_level_matches_however_it_is_typed(new, people):
    design = from_formula("y ~ C(k) + g + C(b) + x", people).design
    assert_array_equal(encode(design, new)[0], [[1, 1, 0, 0, 1, 1, 3]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": ["a", "q"]}, "'g' has 'q' in data row 2.*'b', 'a', 'c'"),
        ({"k": [1, 2.5]}, "'k' has 2.5 in data row 2"),
        ({"z": [2, 7.5]}, r"bs\(z, df=4\) covers 1.* to 4.*, but gets 7.5 in data row 2"),
        ({"x": [0, -50]}, r"cr\(x.* gets -50 in data row 2"),
        ({"x": [0, np.inf]}, "'x' has inf in data row 2"),
        ({"x": ["0", "high"]}, "'x' has 'high' in data row 2"),
    ],
)
def test_new_rows_that_cannot_be_encoded(change, message, people):
    with pytest.raises(DataError, match=message):
        from_formula(FORMULA, people).design.read(people[:2].assign(**change))


def test_a_bad_row_of_a_slice_is_named_by_its_label_too(people):
    with pytest.raises(DataError, match="'q' at index 50, in data row 1"):
        from_formula("y ~ g", people).design.read(people[50:].assign(g="q"))


def test_no_rows_no_complete_rows_and_no_variables(people):
    design = from_formula(FORMULA, people).design
    assert encode(design, people[:0])[0].shape == (0, len(design.terms))
    assert np.isnan(encode(design, people[:2].assign(g=None))[0]).all()
    assert_array_equal(encode(from_formula("y ~ 1", people).design, {"q": [1, 2]})[0], [[1], [1]])


def test_offset_of_new_rows(people):
    design = from_formula("y ~ x", people, offset="z").design
    new = people[:2].assign(other=[5, 6])
    for given, expected in [(None, new.z), ("other", [5, 6]), (0, [0, 0]), ([1, 2], [1, 2])]:
        assert_array_equal(encode(design, new, given)[1], expected)
    assert np.isnan(encode(design, new, [np.nan, 1])[0][0]).all()
    with pytest.raises(DataError, match="new rows need one: a column 'z', or offset="):
        design.read(new[["x"]])
    with pytest.raises(DataError, match="without an offset"):
        from_formula("y ~ x", people).design.read(new, 0)


def test_a_variable_can_be_replaced(people):
    data = from_formula(FORMULA, people, weights="k", offset="z")
    (frame,) = data.frames.collect(lambda frame: frame)
    changed = data.block(frame.assign(g="c", x=0.5))
    assert_array_equal(changed.x, encode(data.design, people.assign(g="c", x=0.5))[0])
    assert_array_equal([changed.weights, changed.offset], [people.k, people.z])


@pytest.mark.parametrize("formula", [FORMULA, "y ~ . - h", "y ~ 0 + log(`z`):g", "y ~ 1"])
def test_a_saved_design_encodes_identically(formula, people):
    data = from_formula(formula, people, offset="k")
    saved = json.dumps(data.design.to_json(), allow_nan=False)
    for design in (restore_design(json.loads(saved)), pickle.loads(pickle.dumps(data.design))):
        assert json.dumps(design.to_json()) == saved
        assert_array_equal(encode(design, people)[0], block(data).x)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": "y ~ I(__import__('os').getcwd())"}, "not allowed"),
        ({"formula": "y ~ x"}, "damaged"),
        ({"state": {}}, "damaged"),
        ({"variables": None}, "damaged"),
    ],
)
def test_a_changed_design_is_refused(change, message, people):
    with pytest.raises(DataError, match=message):
        restore_design(from_formula("y ~ scale(x) + g", people).design.to_json() | change)


def test_restored_and_sampled_rows_keep_the_training_coding(people):
    data = from_formula(FORMULA, people.assign(y=people.y + 1), event=1, weights="k")
    (frame,) = data.frames.collect(lambda frame: frame)
    restored = restore(data.design, data.outcome, frame.astype({"g": str, "k": int}))
    assert restored.tally == data.tally
    assert_array_equal(block(restored).x, block(data).x)
    sample = data.sample(30)
    (rows,) = sample.frames.collect(lambda frame: frame.index)
    assert (len(rows), rows[0] < 4, rows[-1] > 115) == (30, True, True)
    assert_array_equal(block(sample).x, block(data).x[rows])
    assert_array_equal(block(sample).successes, 1 - people.y[rows])
    assert data.sample(120) is data


def test_wide_tables_raise_no_warning_from_pandas():
    columns = {f"v{j}": np.arange(8.0) * j for j in range(150)}
    frame = pd.DataFrame(columns | {"y": np.arange(8) % 2}, index=[0] * 8, copy=False)
    assert from_formula("y ~ .", frame, weights=np.arange(8) + 1).sample(4).rows.count == 4


def test_held_out_rows(people):
    people["y"] = np.where(people.y, "ill", "well")
    data = from_formula(FORMULA, people.assign(w=1), event="ill", weights="w")
    ill = people[people.y == "ill"]
    held = held_out(data.design, data.outcome, ill, weights=1)
    assert_array_equal(block(held).x, block(data).x[ill.index])
    assert held.tally.events == held.tally.rows == block(held).successes.sum() == len(ill)
    with pytest.raises(DataError, match=r"'y' has 'gone' in data row 1.*'well' and 'ill'"):
        held_out(data.design, data.outcome, people.assign(y="gone", w=1))


def test_each_column_knows_its_variables(people):
    design = from_formula("y ~ h * x + I(x**2)", people).design
    assert dict(zip(design.terms, design.uses, strict=True))["h[T.v]:x"] == {"h", "x"}
