"""Formulas: the names and columns that formulaic gives, and nothing but listed operations."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayeslogit.data.formula.terms import parse_formula
from bayeslogit.data.training import from_formula
from bayeslogit.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")


def matrix(data):
    return data.rows.sample(data.rows.count).x


def assert_as_formulaic(formula, frame):
    expected = formulaic.model_matrix(formula, frame).rhs
    data = from_formula(formula, frame)
    assert data.design.terms == tuple(expected.columns)
    assert_allclose(matrix(data), expected.to_numpy(float), atol=1e-10)
    new = frame.iloc[::-7]
    again = expected.model_spec.get_model_matrix(new).to_numpy(float)
    assert_allclose(data.design.block(data.design.read(new)).x, again, atol=1e-10)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        ".",
        ". - x - g",
        "(. - b - k)**2",
        "x + g - 1",
        "-1 + g + h",
        "0 + g:h + x",
        "g:h:C(k)",
        "x * C(k) * h",
        "g / x + z %in% h",
        "(x + g + h)^2",
        "b * g + C(b)",
        "C(k) + k:x + log(k)",
        "C(z > 3) + C(g == 'a') + C(np.floor(z))",
        "C(g, Treatment('b')) * x",
        'C(g, contr.treatment(base="c")) + C(k, Treatment(reference=2))',
        "C(g, levels=['c', 'a', 'b'])",
        "C(g, Treatment('a'), levels=['c', 'a', 'b']) + g:x",
        "C(g, Sum) * x + C(k, contr.helmert) + C(h, contr.diff())",
        "np.log(z) + log10(z) + exp(x) + np.sqrt(z) + np.abs(x) + {x*z}",
        "I(x**2) + I(z>3) + I(1/z - 2*x) + I((x > 0) & (z < 2)) + I(k % 2) + I(g != 'b')",
        "np.where(x > 0, z, -z) + np.maximum(x, 0) + np.sin(2 * np.pi * z)",
        "scale(x) * center(z) + standardize(k) + scale(z, center=False) + scale(x, 1.0, 2.0)",
        "I(scale(x)**2) + scale(log(z)) + poly(center(z), 2)",
        "poly(x, 4) + poly(z, degree=2, raw=True) + g:poly(k, 2)",
        "bs(x, df=6) + bs(z, knots=[2, 3], degree=2) + bs(k, degree=1)",
        "bs(x, df=5, include_intercept=True) * h",
        "0 + bs(z, 4, include_intercept=True, lower_bound=0, upper_bound=6)",
        "bs(z, df=4, lower_bound=2, upper_bound=4, extrapolation='clip')",
        "bs(z, knots=[3], lower_bound=2, upper_bound=4, extrapolation='extend')",
        "cr(x, df=4) + cr(z, df=3, constraints='center') + cr(k, knots=[2])",
        "cc(z, df=4) + cc(x, df=3, constraints='center')",
        "Q('x') + Q('g') + `z`",
    ],
)
def test_matches_formulaic(terms, people):
    assert_as_formulaic(f"y ~ {terms}", people)


ATOMS = st.sampled_from(["x", "g", "h", "C(k)", "poly(z, 2)"])
PRODUCTS = st.lists(ATOMS, min_size=1, max_size=4, unique=True).flatmap(
    lambda atoms: st.sampled_from(":*/").map(lambda sign: sign.join(atoms))
)


@settings(max_examples=80)
@given(st.lists(PRODUCTS, min_size=1, max_size=3), st.sampled_from(["", " - 1", " - g"]))
def test_any_interactions_match_formulaic(fixed_people, terms, ending):
    assert_as_formulaic(f"y ~ z + {' + '.join(terms)}{ending}", fixed_people)


SUMS = st.recursive(
    st.sampled_from(["x", "z", "g", "h", "log(k)", "{x + 1}", "(0 + b)", "(x + g + h)**2"]),
    lambda part: (
        st.tuples(part, st.sampled_from([*"+-*/:", " %in% ", "+ -"]), part)
        .map("".join)
        .flatmap(lambda text: st.sampled_from([text, f"({text})"]))
    ),
    max_leaves=5,
)


@given(SUMS)
def test_operators_bind_as_in_formulaic(fixed_people, terms):
    text = f"k + {terms}"
    try:
        expected = [[f.expr for f in t.factors if f.expr != "1"] for t in formulaic.Formula(text)]
    except TypeError:  # it cannot nest in nothing
        return
    try:
        found = parse_formula(f"y ~ {text}", list(fixed_people)).terms
    except DataError as error:
        if "crossed with itself" not in str(error):
            raise
    else:
        assert [[part.text for part in term] for term in found] == expected


@pytest.mark.parametrize(
    ("terms", "message"),
    [("x z", r"a sign such as \+ before z"), ("x +", "a term at its end"), ("x * ()", "a term")],
)
def test_a_slip_is_placed(terms, message, people):
    with pytest.raises(DataError, match=f"Cannot read the formula: it needs {message}"):
        from_formula(f"y ~ {terms}", people)


@pytest.mark.parametrize(
    "name",
    [
        "dose µg",
        "dose_µg",
        "体重",
        "आयु",
        "a-b",
        "it's",
        'a "b"',
        "x (cm)",
        "a~b|c^2",
        "2020",
        "yield",
    ],
)
def test_any_name_works_in_back_quotes(name, people):
    frame = people.rename(columns={"z": name, "y": f"{name}?"})
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    data = from_formula(f"`{name}?` ~ `{name}` + log(`{name}`) + I(`{name}` * `{name}`)", frame)
    quoted = name if name.isidentifier() else f"`{name}`"
    assert data.design.terms[1:] == (name, f"log({quoted})", f"I({quoted} * {quoted})")
    assert_array_equal(matrix(data)[:, 1:], np.c_[people.z, np.log(people.z), people.z**2])
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("name", ["Sepal.Length", "x.1", "class", "dose_µg", "scale", "C", "np"])
def test_unusual_names_need_no_quotes(name, people):
    data = from_formula(f"y ~ {name} + sqrt({name})", people.rename(columns={"z": name}))
    assert data.design.terms[1:] == (name, f"sqrt({name})")
    assert_array_equal(matrix(data)[:, 2], np.sqrt(people.z))


def test_levels_may_hold_any_signs(people):
    people["band"] = pd.cut(people.z, [0, 2, 4, 6])
    data = from_formula("y ~ C(band, Treatment('(2, 4]'))", people)
    assert data.design.variables["band"].levels == ("(2, 4]", "(0, 2]", "(4, 6]")
    assert_array_equal(matrix(data)[:, 1:], np.c_[people.z <= 2, people.z > 4])


def test_nesting_in_no_terms(people):
    assert from_formula("y ~ (x - x) / z", people).design.terms == ("Intercept", "z")


def test_caret_is_a_power_as_in_r(people):
    assert_array_equal(matrix(from_formula("y ~ I(x^2 + 1)", people))[:, 1], people.x**2 + 1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "Int8", "float16", "float32"])
def test_arithmetic_is_never_narrow(dtype):
    frame = pd.DataFrame({"y": [0, 1], "a": [100, 3], "c": [120, 7]}).astype(dtype)
    x = matrix(from_formula("y ~ a:c + I(a**3) + I(a - c) + I(a / c)", frame))
    assert_array_equal(x[0], [1, 1e6, -20, 100 / 120, 12000])


def test_dot_leaves_out_the_columns_with_other_roles(people):
    data = from_formula("y ~ .", people, trials="k", power_weights="z", offset="x")
    assert list(data.design.variables) == ["g", "h", "b"]


@pytest.mark.parametrize(
    "term",
    [
        "__import__('os').mkdir(PATH)",
        "I(open(PATH, 'w'))",
        "{open(PATH, 'w')}",
        "np.save(PATH, x)",
        "I(x.tofile(PATH))",
        "Q(open(PATH, 'w'))",
        "C(g, open(PATH, 'w'))",
        "C(g, levels=[open(PATH, 'w')])",
        "poly(x, degree=open(PATH, 'w'))",
        "scale(x, _state=open(PATH, 'w'))",
        "I([open(PATH, 'w') for i in x])",
        "I((lambda: open(PATH, 'w'))())",
        "I(f\"{open(PATH, 'w')}\")",
        "log(x, out=z)",
        "I(x.__class__)",
        "x[0]",
        "lag(x)",
    ],
)
def test_other_python_is_refused_on_both_sides(term, people, tmp_path):
    term = term.replace("PATH", repr(str(tmp_path / "made")))
    for formula in (f"y ~ {term}", f"{term} ~ x"):
        with pytest.raises(DataError):
            from_formula(formula, people)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ heigth", "no column 'heigth'. Did you mean 'Height'"),
        ("y ~ log(heigt)", "Did you mean 'Height'"),
        ("y ~ . - heigth", "Did you mean 'Height'"),
        ("y ~ (x:z)^2", r"I\(\(x \* z\)\*\*2\)"),
        ("y ~ x^(1/2)", r"I\(x\*\*\(\.\.\.\)\)"),
        ("y ~ C(g, ['b', 'a'])", r"levels=\['b', 'a'\]"),
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ("y ~ x * x", r"I\(x\*\*2\)"),
        ("y ~ log(z)**0.5", r"I\(log\(z\)\*\*0.5\)"),
        ("y ~ x / 100", r"inside I\(\)"),
        ("y ~ I(x > 0 & z > 2)", "brackets"),
        ("y ~ x + offset(z)", "offset="),
        ("y ~ x + strata(k)", "strata="),
        ("y ~ x + cluster(k)", "cluster="),
        ("cbind(y, k) ~ x", "trials="),
        ("y + k ~ x", "one column"),
        ("y ~ factor(k)", r"C\(column\)"),
        ("y ~ x + y", "cannot also be a predictor"),
        ("x + z", "needs an outcome"),
        ("y ~ ", "needs an outcome"),
        ("y ~ 0", "no terms"),
        ("y ~ x ~ z", "only one ~"),
        ("y ~ x z", "back-quotes"),
        ("y ~ (x + z", "lacks a closing"),
        ("y ~ [x + z)", "closes nothing"),
        ("y ~ log(x +)", "Cannot read"),
        ("y ~ `x", "never closed"),
        ("y ~ 'x'", "Back-quote"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ log(g)", "'g' has '.' in data row 1. It must hold numbers"),
        ("y ~ log(poly(x, 2))", "several columns"),
        ("y ~ C(g, 'b')", r"Treatment\('b'\)"),
        ("y ~ C(g, Treatment('q'))", "level 'q' of 'g'.*'a', 'b', 'c'"),
        ("y ~ I(g == 'q')", "level 'q' of 'g'"),
        ("y ~ C(g, levels=['a', 'b'])", "'c', which is not among the levels given"),
        ("y ~ poly(k, 3)", "more than 3 distinct values"),
        ("y ~ scale(I(0 * x + 0.1))", "constant"),
        ("y ~ bs(x, df=2)", "df must be a whole number from 3"),
        ("y ~ bs(z, knots=[9])", "knots between its bounds"),
        ("y ~ cr(x)", "either df or a list of knots"),
        ("y ~ poly(x, deg=2)", "options of poly"),
    ],
)
def test_mistakes_are_explained(formula, message, people):
    with pytest.raises(DataError, match=message):
        from_formula(formula, people.assign(Height=1))


TOKENS = [
    *"xzgk012.+-*/:^|~(),`'{}[]%=<>&\\#$ ",
    *("C(", "I(", "log(", "bs(", "cr(", "cc(", "poly(", "scale(", "Q(", "df=", "knots=", "levels="),
    *("Treatment", "None", "True", "'a'", "**", "==", " not ", "x, ", "g, ", "1e999", "%in%"),
]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(TOKENS), max_size=7), st.sampled_from(["y ~ {}", "y ~ {})", "{} ~ x"])
)
def test_any_text_gives_a_finite_matrix_or_a_data_error(fixed_people, tokens, pattern):
    try:
        data = from_formula(pattern.format("".join(tokens)), fixed_people)
    except DataError as error:
        message = str(error)
    else:
        message = "" if np.isfinite(matrix(data)).all() else "\n"
    assert "\n" not in message
    assert "_m0_" not in message


WIDE = pd.DataFrame(np.eye(4, 2100)).add_prefix("v").assign(y=[0, 1, 0, 1])
SUM = " + ".join(f"v{i}" for i in range(40))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        pytest.param(".", "2,101 terms", id="dot"),
        pytest.param(f"({SUM})**9", "2,000 coefficients", id="power"),
        pytest.param(SUM.replace("+", "*"), "2,000 coefficients", id="product"),
        pytest.param("/".join(f"v{i}" for i in range(1999)), "at most 20 parts", id="nesting"),
        pytest.param(".:.", "2,000 coefficients", id="dot by dot"),
        pytest.param("v0 + " * 20_000 + "v1", "too long", id="long"),
        pytest.param("(" * 500 + "v0" + ")" * 500, "nested", id="brackets"),
        pytest.param("I(" + "-" * 20_000 + "v0)", "nested", id="signs"),
        pytest.param("I(" + "v0+" * 10_000 + "v0)", "nested", id="chain"),
        pytest.param("I(" + "0<(" * 19 + "v0" + ")<2" * 19 + ")", "nested", id="comparisons"),
        pytest.param("poly(v0, 10000000000)", "degree", id="poly"),
        pytest.param("bs(v0, df=10000000000)", "df", id="bs"),
        pytest.param("cr(v0, df=1500) + cr(v1, df=1500)", r"cr\(v0, df=1500\) alone", id="cr"),
        pytest.param("I(v0 * 9**9**9**9)", "infinite", id="tower"),
    ],
)
def test_limits(terms, message):
    with pytest.raises(DataError, match=message):
        from_formula(f"y ~ {terms}", WIDE)


def test_the_widest_model_is_allowed():
    formula = "y ~ " + " + ".join(f"v{i}" for i in range(1999))
    assert len(from_formula(formula, WIDE).design.terms) == 2000


def test_an_identifier_is_refused_from_the_first_rows():
    frame = pd.DataFrame({"y": 1, "code": np.arange(300_000), "w": 1})
    frame.loc[250_000, "w"] = -1  # which only a full read would find, and report first
    with pytest.raises(DataError, match=r"2,000 coefficients.*'code'"):
        from_formula("y ~ C(code)", frame, weights="w")


def test_too_many_levels_name_their_column():
    rows = np.arange(30_000)
    frame = pd.DataFrame({"y": rows % 2, "shop": rows % 2001, "town": rows % 50, "day": rows % 41})
    with pytest.raises(DataError, match=r"2,000 coefficients.*'shop'"):
        from_formula("y ~ C(shop)", frame)
    with pytest.raises(DataError, match=r"2,000 coefficients.*C\(town\):C\(day\)"):
        from_formula("y ~ C(town) * C(day)", frame)
