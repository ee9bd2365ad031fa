"""Tables from any library, with gaps, odd types and text that only looks like a factor."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal

import bayeslogit as bl
from bayeslogit.data.tally import Tally
from bayeslogit.data.training import from_formula
from bayeslogit.errors import BayesLogitWarning, DataError

pytestmark = pytest.mark.filterwarnings("error")
FORMULA = "y ~ scale(x) * g + C(k) + b + log(z)"
FORMS = {
    "nullable": lambda f: f.convert_dtypes(),
    "arrow columns": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object),
    "categorical": lambda f: f.astype(dict.fromkeys("ygk", "category")),
    "repeated labels": lambda f: f.set_axis(["same"] * len(f)),
    "two-level index": lambda f: f.set_index(["h", "g"], drop=False),
    "polars": pl.from_pandas,
    "lazy polars": lambda f: pl.from_pandas(f).lazy(),
    "polars enum": lambda f: pl.from_pandas(f).cast({"g": pl.Enum(["a", "b", "c"])}),
    "pyarrow": pa.Table.from_pandas,
    "lists": lambda f: {name: column.astype(object).tolist() for name, column in f.items()},
    "series": lambda f: dict(f.set_axis([7] * len(f)).items()),
    "polars series": lambda f: pl.from_pandas(f).to_dict(),
    "records": lambda f: f.astype(object).to_dict("records"),
}


def block(data):
    return data.rows.sample(data.rows.count)


def assert_same_rows(data, expected):
    assert data.design.terms == expected.design.terms
    assert_allclose(block(data).x, block(expected).x, atol=1e-12)
    assert_array_equal(block(data).successes, block(expected).successes)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_the_same_rows(form, people):
    assert_same_rows(from_formula(FORMULA, FORMS[form](people)), from_formula(FORMULA, people))


@pytest.mark.parametrize("form", FORMS)
def test_incomplete_rows_are_left_out_with_one_warning(form, people):
    holes = people.convert_dtypes()
    for row, name in [(0, "x"), (1, "x"), (1, "g"), (2, "y"), (3, "k"), (4, "b"), (9, "h")]:
        holes.loc[row, name] = None
    with pytest.warns(
        BayesLogitWarning, match=r"5 incomplete rows.*x 2, b 1, g 1, k 1, y 1"
    ) as caught:
        data = from_formula(FORMULA, FORMS[form](holes))
    assert [warning.filename for warning in caught] == [__file__]
    missing = {"y": 1, "x": 2, "g": 1, "k": 1, "b": 1}
    assert data.tally == Tally(115, 115, people.y[5:].sum(), 5, missing)
    assert_same_rows(data, from_formula(FORMULA, people[5:]))


def test_blank_text_is_missing(people):
    people.loc[[3, 4], "g"] = ["", "  "]
    with pytest.warns(BayesLogitWarning, match="g 2"):
        assert from_formula("y ~ g", people).design.variables["g"].levels == ("a", "b", "c")


def test_no_usable_rows(people):
    with pytest.raises(DataError, match="missing values: x 120"):
        from_formula("y ~ x", people.assign(x=None))
    with pytest.raises(DataError, match="no rows"):
        from_formula("y ~ x + g", people[:0])


def test_decimals_and_number_labels():
    frame = pd.DataFrame({"y": [0, 1], 5: [Decimal("1.5"), Decimal(2)]})
    for table in (frame, pl.DataFrame({"y": [0, 1], "5": frame[5].tolist()})):
        assert_array_equal(block(from_formula("y ~ `5`", table)).x[:, 1], [1.5, 2])


def test_large_codes_stay_distinct():
    frame = pd.DataFrame({"y": [0, 1], "code": [2**60, 2**60 + 1]})
    assert from_formula("y ~ C(code)", frame).design.terms[1] == f"C(code)[T.{2**60 + 1}]"


def test_the_callers_frame_and_the_model_do_not_affect_each_other(people):
    people["g"] = people.g.astype("category")
    before = people.copy(deep=True)
    data = from_formula("y ~ x + g", people, power_weights="z", offset=np.ones(120))
    assert_frame_equal(people, before)
    people.loc[0, ["x", "z", "g", "y"]] = [
        99.0,
        99.0,
        "a" if before.g[0] != "a" else "b",
        1 - before.y[0],
    ]
    (frame,) = data.frames.collect(lambda frame: frame)
    assert (
        frame.loc[0, ["x", "z", "g", "y"]].tolist() == before.loc[0, ["x", "z", "g", "y"]].tolist()
    )
    assert (block(data).x[0, 1], block(data).weights[0]) == (before.x[0], before.z[0])


def test_frames_keep_the_users_labels(people):
    people = people.set_axis([f"r{i}" for i in range(120)]).assign(w=np.arange(120) % 3)
    (frame,) = from_formula("y ~ x", people, weights="w").frames.collect(lambda frame: frame)
    assert_index_equal(frame.index, people.index[people.w > 0])


def test_levels_without_rows_get_no_coefficient(people):
    people["g"] = pd.Categorical(people.g, ["none", "c", "b", "a", "idle"])
    people.loc[0, "g"] = "idle"
    weights = np.arange(120) > 0
    assert from_formula("y ~ g", people, weights=weights).design.terms[1:] == ("g[T.b]", "g[T.a]")
    listed = from_formula("y ~ C(h, levels=['w', 'v', 'u'])", people)
    assert listed.design.variables["h"].levels == ("v", "u")
    with pytest.raises(DataError, match="'h' has only the level 'u'"):
        from_formula("y ~ h", people[people.h == "u"])


def test_variables(people):
    variables = from_formula("y ~ x + b + C(k) + I(z > 2)", people, weights="k").design.variables
    assert [v.kind for v in variables.values()] == ["numeric", "binary", "factor", "numeric"]
    x = variables["x"]
    assert (x.low, x.high) == (people.x.min(), people.x.max())
    assert x.mean == pytest.approx(np.average(people.x, weights=people.k))


@pytest.mark.parametrize(
    ("term", "value", "message"),
    [
        ("z", np.inf, "'z' has inf"),
        ("C(z)", -np.inf, "'z' has -inf"),
        ("scale(z)", np.inf, "'z' has inf"),
        ("log(z)", 0, r"log\(z\) is infinite or undefined where column 'z' is 0,"),
        ("scale(sqrt(z))", -1, "column 'z' is -1,"),
        ("I(log(z) > 1)", -1, "column 'z' is -1,"),
        ("z:I(z + 1)", 1e200, r"column 'z' is 1e\+200,"),
    ],
)
def test_values_that_are_not_finite_are_refused_by_column_and_row(term, value, message, people):
    people.loc[2, "y"] = np.nan  # rows that are left out still count in the numbering
    people.loc[6, "z"] = value
    with pytest.raises(DataError, match=rf"{message} in data row 7\."):
        from_formula(f"y ~ {term}", people)


def test_rows_are_numbered_across_tiles():
    frame = pd.DataFrame({"y": np.arange(100_000) % 2, "z": np.arange(100_000.0) - 70_000})
    with pytest.raises(DataError, match="data row 70001"):
        from_formula("y ~ I(1 / z)", frame)


DAYS = pd.date_range("2021-03-01", periods=4).repeat(30)
NUMBERS = np.arange(120) % 30


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, NUMBERS[:4]), "12 kg", *map(str, NUMBERS[5:])], "'12 kg' in data row 5"),
        ([*NUMBERS[:119].tolist(), "Total"], "'Total' in data row 120"),
        (["n/a"] * 90 + [str(n % 10) for n in range(30)], "'n/a' in data row 1"),
        ([f"{n},5" for n in NUMBERS], "'0,5' in data row 1"),
        ([f"${n},200" for n in NUMBERS], r"'\$0,200' in data row 1"),
        ([f"'{n % 3}" for n in NUMBERS], "'0\" in data row 1"),
        ([f"{n}%" for n in NUMBERS], "'0%' in data row 1"),
        ([str(n) for n in NUMBERS], "numbers as text"),
        (DAYS, "dates"),
        (DAYS.date, "dates"),
        (DAYS.tz_localize("UTC").astype(str), "dates"),
        ([datetime.time(n % 3) for n in NUMBERS], "dates or times"),
        *[
            (DAYS.strftime(form), "dates")
            for form in (
                "%Y-%m-%d",
                "%d/%m/%y",
                "%d.%m.%Y %H:%M",
                "%d-%b-%y",
                "%B %d, %Y",
                "%d%b%Y",
            )
        ],
        ([f"P{n:03}" for n in range(120)], "identifier"),
    ],
)
def test_text_never_silently_becomes_a_factor(values, message, people):
    people["v"] = values
    with pytest.raises(DataError, match=rf"Column 'v' .*{message}.*C\(v\)"):
        from_formula("y ~ v", people)
    insisted = from_formula("y ~ C(v)", people)
    assert len(insisted.design.terms) == people.v.nunique()
    assert insisted.design.block(insisted.design.read(people)).x.sum() > 120


def test_an_identifier_that_repeats_is_known_by_its_name(people):
    with pytest.raises(DataError, match="'patient_id' looks like an identifier"):
        from_formula("y ~ .", people.assign(patient_id=[f"P{n}" for n in NUMBERS]))


def test_stray_text_is_found_among_very_many_numbers():
    frame = pd.DataFrame({"y": np.arange(9000) % 2, "v": [*map(str, range(8999)), "?"]})
    with pytest.raises(DataError, match=r"'\?' in data row 9000"):
        from_formula("y ~ v", frame)


@pytest.mark.parametrize(
    "levels",
    [
        ["1st", "2nd", "3rd"],
        ["18-24", "25-34", "65+"],
        ["1 poor", "2 fair", "3 good"],
        ["2WD", "4WD", "2b"],
        ["<18", "18-64", ">64"],
        ["A", "A+", "A-"],
        ["Jan", "Feb", "May"],
        ["Marketing 1", "Junior 2", "Decile 3"],
        ["None", "NA", "null"],
    ],
)
def test_ordinary_factors_pass(levels, people):
    assert len(from_formula("y ~ v", people.assign(v=levels * 40)).design.terms) == 3


def test_a_row_for_each_group_is_no_identifier():
    frame = pd.DataFrame({"region": list("abcdefgh"), "ill": 3, "n": 50})
    assert len(from_formula("ill ~ region", frame, trials="n").design.terms) == 8


@pytest.mark.parametrize("term", ["v", "C(v)"])
@pytest.mark.parametrize(
    "typo", ["Ex smoker", "ex smoker ", "ex  smoker", "ex-smoker", "ex smoker."]
)
def test_one_level_typed_in_two_ways(term, typo, people):
    people["v"] = ["never", "ex smoker"] * 60
    people.loc[7, "v"] = typo
    with pytest.raises(DataError, match=f"two ways: 'ex smoker', and '{typo}' in data row 8"):
        from_formula(f"y ~ {term}", people)


def test_listed_levels_may_differ_only_in_case(people):
    people["gene"] = ["AA", "Aa", "aa"] * 40
    data = from_formula("y ~ C(gene, levels=['aa', 'Aa', 'AA'])", people)
    assert_array_equal(block(data).x[:3, 1:], [[0, 1], [1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("births.csv", "read_table"),
        (np.eye(3), "from_arrays"),
        ({"y": [0, 1], "x": [1, 2, 3]}, "differ in length"),
        ({"y": pd.Series([0, 1]), "x": pd.Series([1, 2], [1, 0])}, "indexes of y and x differ"),
        (pd.DataFrame([[0, 1, 2]], columns=["y", "x", "x"]), "More than one column is named 'x'"),
        (pd.DataFrame({"y": [0, 1], "x": [[1], [2]]}), "'x' must hold one value"),
        ({"y": [0, 1], "x": [1j, 2]}, "complex"),
    ],
)
def test_tables_that_cannot_be_used(table, message):
    with pytest.raises(DataError, match=message):
        from_formula("y ~ x", table)


@given(
    st.lists(st.integers(0, 4), min_size=40, max_size=40).filter(lambda w: sum(map(bool, w)) > 9)
)
def test_weights_and_repeated_rows_give_the_same_transforms(fixed_people, weights):
    formula = "y ~ scale(x) + poly(z, 3) + bs(x, df=5) + cr(z, df=3, constraints='center')"
    frame = fixed_people[:40]
    weighted = block(from_formula(formula, frame, weights=weights))
    repeated = block(from_formula(formula, frame.loc[frame.index.repeat(weights)]))
    assert_allclose(weighted.x.repeat(weighted.weights.astype(int), axis=0), repeated.x, atol=1e-9)


def test_polynomials_of_timestamps_are_orthonormal(people):
    x = block(from_formula("y ~ 0 + poly(t, 5)", people.assign(t=1.7e9 + 3600 * people.z))).x
    assert_allclose(x.T @ x, np.eye(5), atol=1e-8)


@pytest.mark.parametrize(
    "values",
    [
        ["'19", "'20"],
        ["‘19", "‘20"],
        ['="19"', '="20"'],
        ["5 mg", "10 mg", "12 kg"],
        ["5mg", "10mg"],
        ["5 mg", "8 mg"],
        ["10%", "20%"],
        ["USD 5", "USD 7"],
        ["1 000 €", "2 000 €"],
        ["21.5 kg/m2", "30 kg/m2"],
        ["3 kilograms", "4 kilograms"],
        ["(5)", "(7)", "8"],
        ["<5", "7", ">10", "8"],
        ["unknown"] * 7 + ["1.5", "2.2", "3.5"],
    ],
)
def test_amounts_become_levels_only_on_request(people, values):
    people["v"] = np.resize(values, len(people))
    with pytest.raises(DataError, match=r"'v' is mostly numbers.*data row 1\..*C\(v\)"):
        from_formula("y ~ v", people)
    assert len(from_formula("y ~ C(v)", people).design.terms) == len(set(values))


def test_stray_text_is_named_far_below_the_first_rows():
    text = np.arange(250_000).astype(str).astype(object)
    text[[100_000, 110_000, 240_000]] = None, " ", "12 kg"
    with pytest.raises(DataError, match="'12 kg' in data row 240001"):
        from_formula("y ~ v", {"y": np.arange(len(text)) % 2, "v": text})


def test_columns_that_are_dicts_are_not_matched_by_position(people):
    columns = people[["y", "x"]].to_dict()
    assert from_formula("y ~ x", columns).tally.rows == len(people)
    backwards = dict(reversed(columns["x"].items()))
    with pytest.raises(DataError, match="indexes of y and x differ"):
        from_formula("y ~ x", columns | {"x": backwards})
    with pytest.raises(DataError, match="indexes of the data and offset differ"):
        from_formula("y ~ 1", people, offset=backwards)


def test_bytes_are_text(people):
    as_bytes = people.assign(g=people.g.str.encode("utf-8"), k=[b"%d" % k for k in people.k])
    assert from_formula("y ~ g", as_bytes).design.terms == ("Intercept", "g[T.b]", "g[T.c]")
    with pytest.raises(DataError, match="'k' holds numbers as text"):
        from_formula("y ~ k", as_bytes)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"y": [0, 1], "x": {1, 2}}, "x is a set"),
        (pl.DataFrame({"y": [0, 1], "x": pl.Series([1, 2], dtype=pl.Int128)}), "Cast"),
    ],
)
def test_unusable_columns_get_a_message(data, cause):
    with pytest.raises(DataError, match=cause):
        from_formula("y ~ x", data)


def test_a_row_of_units_is_named_as_the_cause():
    table = {"y": [None, 0, 1, 1], "w": ["kg", "61", "75.5", "80"]}
    with pytest.raises(DataError, match=r"'w' is numbers, but .* 'kg'\. Delete any row of units"):
        from_formula("y ~ w", table)


@pytest.mark.parametrize(
    "texts", [["0.86-", "0.3-", "0.05-", "0.73"], [f"{k}-" for k in range(25)]]
)
def test_a_minus_sign_that_comes_last_makes_no_factor(texts):
    with pytest.raises(bl.DataError, match="mostly numbers"):
        bl.Model("y ~ x", {"x": texts * 8, "y": [0, 1] * 4 * len(texts)})
    classes = {"x": ["20-", "30-", "40-", "50+"] * 6, "y": [0, 1, 1] * 8}
    assert len(bl.Model("y ~ x", classes).terms) == 4
