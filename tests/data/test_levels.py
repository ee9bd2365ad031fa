"""Which values are one level, in which order levels come, and how columns are found by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayeslogit as bl
from bayeslogit.data.dataset import restore_design
from bayeslogit.data.training import from_formula
from bayeslogit.errors import BayesLogitWarning, DataError, did_you_mean

pytestmark = pytest.mark.filterwarnings("error")
Y, MET = [0, 1, 1, 0, 1, 0], ["c", "a", "b"] * 2


def encode(design, new):
    return design.block(design.read(new)).x


def levels(table, term="g"):
    return from_formula(f"y ~ {term}", table).design.variables["g"].levels


def as_pandas(column):
    return pd.DataFrame({"y": Y, "g": pd.arrays.ArrowExtensionArray(column)})


HOLDERS = [lambda g: pa.table({"y": Y, "g": g}), lambda g: {"y": Y, "g": g}, as_pandas]


@pytest.mark.parametrize("hold", HOLDERS)
@pytest.mark.parametrize(("ordered", "expected"), [(False, "abc"), (True, "cab")])
def test_an_arrow_dictionary_is_sorted_unless_it_is_ordered(hold, ordered, expected):
    column = pa.DictionaryArray.from_arrays([0, 1, 2] * 2, MET[:3], ordered=ordered)
    data = from_formula("y ~ 0 + g", hold(column))
    assert data.design.variables["g"].levels == tuple(expected)
    assert_array_equal(data.rows.sample(6).x.argmax(axis=1), [expected.index(g) for g in MET])


@pytest.mark.parametrize("form", [lambda f: f, pl.DataFrame.lazy, pl.DataFrame.to_dict])
def test_a_polars_categorical_is_sorted_and_an_enum_is_not(form):
    frame = pl.DataFrame({"y": Y, "g": MET})
    assert levels(form(frame.cast({"g": pl.Categorical}))) == ("a", "b", "c")
    assert levels(form(frame.cast({"g": pl.Enum(["b", "c", "a"])}))) == ("b", "c", "a")


def test_a_pandas_categorical_keeps_its_order_in_arrow():
    frame = pd.DataFrame({"y": Y, "g": pd.Categorical(MET, ["b", "c", "a"])})
    assert levels(pa.Table.from_pandas(frame)) == ("b", "c", "a")


@pytest.mark.parametrize("hold", HOLDERS)
@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
def test_views_of_text(hold, kind):
    table = hold(pa.array(MET, kind))
    design = from_formula("y ~ g", table).design
    assert_array_equal(encode(design, table)[:3, 1:], [[0, 1], [0, 0], [1, 0]])


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ x", "y ~ x + g", "y ~ g + h"])
@pytest.mark.parametrize("columns", [["g"], ["g", "h"]])
def test_a_categorized_dask_frame(formula, columns, people):
    lazy = dd.from_pandas(people, 3).categorize(columns)
    expected = bl.Model(formula, people).mle().coef
    pd.testing.assert_series_equal(bl.Model(formula, lazy).mle().coef, expected)


def test_text_levels_are_not_matched_as_numbers(people):
    design = from_formula("y ~ C(g)", people.assign(g=["1.1", "2.0"] * 60)).design
    assert_array_equal(encode(design, {"g": [" 1.1", 2, 1.1, "2.0"]})[:, 1], [0, 1, 0, 1])
    for text in ("1.10", "01.1", "11e-1"):
        with pytest.raises(DataError, match="has not seen that level"):
            design.read({"g": [text]})


def test_codes_that_differ_in_a_last_zero(people):
    people["g"] = ["1.1", "1.10", "1.2"] * 40
    design = from_formula("y ~ I(g == '1.1')", people).design
    assert_array_equal(encode(design, people[:3])[:, 1], [1, 0, 0])
    design = from_formula("y ~ C(g, levels=['1.1', '1.10', '1.2'])", people).design
    assert_array_equal(encode(design, {"g": ["1.10 ", "1.1"]})[:, 1], [1, 0])
    with pytest.raises(DataError, match="has not seen"):
        design.read({"g": [1.1]})


@pytest.mark.parametrize(
    "values",
    [
        ["0", "1", "2", "3+"],
        [0, 1, 2, "3+"],
        ["1", "2", "3", "4 or more"],
        ["0", "1", "2", ">2"],
        ["0", "1", "2", "3", "4-6", "7+"],
        ["0", "1", "2", "3", "4+", "unknown"],
        [*map(str, range(10)), "10+"],
    ],
)
def test_counts_with_a_top_class_are_a_factor(values, people):
    people["g"] = (values * 30)[:120]
    assert set(levels(people)) == set(map(str, values))


@pytest.mark.parametrize("values", [[*range(60, 90), "90+"], [1, 2, 3, 4, "2-3"], [1.5, 2, "3+"]])
def test_measurements_with_a_class_among_them_are_not(values, people):
    with pytest.raises(DataError, match="mostly numbers"):
        levels(people.assign(g=(values * 40)[:120]))


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]", "category"])
def test_a_level_in_few_bits_is_the_number_that_was_typed(dtype):
    typed = pd.DataFrame({"y": Y, "g": [0.1, 0.2, 0.3] * 2})
    narrow = typed.astype({"g": "float32"}).astype({"g": dtype})
    assert levels(narrow, "C(g)") == (0.1, 0.2, 0.3)
    widened = typed.astype("float32").astype(float)
    for fitted in (typed, narrow, widened):
        design = from_formula("y ~ 0 + C(g, Treatment(0.2))", fitted).design
        for new in (typed, narrow, widened, {"g": ["0.1", "0.2", "0.3"]}):
            assert_array_equal(encode(design, new)[:3], np.eye(3))


def test_a_number_in_32_bits_is_compared_as_it_was_typed():
    frame = pd.DataFrame({"y": Y, "d": np.float32([0.1, 0.7, 1] * 2)})
    formula = "y ~ 0 + I(d > 0.1) + I(d == 0.1) + I(0.7 <= d) + I(d > 0.99999999)"
    x = encode(from_formula(formula, frame).design, frame[:3])
    assert_array_equal(x.T, [[0, 1, 1], [1, 0, 0], [0, 1, 1], [0, 0, 1]])


@pytest.mark.parametrize("term", ["school", "C(school)", "I(school == 'secondary')"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_statas_missing_marks_are_refused_with_advice_that_works(term, dtype):
    school = ["primary"] * 8 + ["secondary"] * 8 + [".a"] * 4 + [".b"] * 4
    y = [1] * 2 + [0] * 6 + [1] * 6 + [0] * 2 + [0, 1] * 4
    data = pd.DataFrame({"y": y, "school": pd.Series(school, dtype=dtype)})
    with pytest.raises(DataError, match=r"Stata.*row 17.*data.mask\(data.isin\(\['.a', '.b'\]\)\)"):
        bl.Model(f"y ~ {term}", data)
    with pytest.warns(BayesLogitWarning, match="8 incomplete"):
        model = bl.Model(f"y ~ {term}", data.mask(data.isin([".a", ".b"])))
    assert np.exp(model.mle().coef.iloc[1]) == pytest.approx((6 / 2) / (2 / 6))


def test_levels_that_only_look_like_statas_marks(people):
    assert levels(people.assign(g=[".c", ".h", ".py"] * 40)) == (".c", ".h", ".py")
    listed = "C(g, levels=['none', '.c'])"
    assert levels(people.assign(g=[".c", "none"] * 60), listed) == ("none", ".c")


def test_a_header_in_other_letter_case(people):
    people = people.rename(columns={"k": "class"})
    formula = "y ~ x + log(z) + g + sqrt(class)"
    expected = from_formula(formula, people, offset="b")
    shouted = people.rename(columns=str.upper)
    data = from_formula(formula, shouted, offset="b")
    assert_allclose(data.rows.sample(120).x, expected.rows.sample(120).x)
    for design in (expected.design, restore_design(data.design.to_json())):
        for new in (people, shouted, shouted.iloc[0]):
            x = design.block(design.read(new, offset=0)).x
            assert_allclose(x[0], expected.rows.sample(120).x[0])
    assert "X" not in from_formula("y ~ . - x", shouted).design.variables


def test_letter_case_is_never_guessed_between_two_columns(people):
    both = people.assign(age=people.x, AGE=people.z)
    with pytest.raises(DataError, match="could be 'age' or 'AGE'"):
        from_formula("y ~ Age", both)
    with pytest.raises(DataError, match="one column, 'age', for both 'age' and 'AGE'"):
        from_formula("y ~ age + AGE", both).design.read({"age": [1]})
    with pytest.raises(DataError, match="one column, 'x', for both 'x' and 'X'"):
        from_formula("y ~ x + X", people)


def test_did_you_mean():
    assert did_you_mean("heigth", ["Height", "age"]) == " Did you mean 'Height'?"
    assert did_you_mean(7, ["Height", "age"]) == ""


def test_a_matrixs_columns_in_other_letter_case_are_not_taken_by_position():
    design = bl.Model.from_arrays(np.c_[np.arange(6.0), np.arange(6.0) ** 2], Y).data.design
    assert_array_equal(encode(design, {"X1": [2], "X0": [1]}), [[1, 2]])
