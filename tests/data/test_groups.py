"""Group terms, from the formula to the encoded block. pandas and formulaic are the references."""

import json
import pickle

import dask.dataframe as dd
import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayeslogit.core.rows import stack
from bayeslogit.data.dataset import restore, restore_design
from bayeslogit.data.formula import shapes
from bayeslogit.data.group_scales import group_scales
from bayeslogit.data.held_out import held_out
from bayeslogit.data.training import from_arrays, from_formula
from bayeslogit.errors import BayesLogitWarning, DataError

pytestmark = pytest.mark.filterwarnings("error")
NESTED = "y ~ x + (1 + scale(z) + h | g/k)"


def whole(data):
    return stack(data.rows.parts.collect(lambda block: block))


def frame_of(data):
    return pd.concat(data.frames.collect(lambda frame: frame))


def codes_of(design, new, k=0):
    return design.block(design.read(new)).indexed[k].codes.tolist()


def assert_same_groups(ours, theirs):
    for (codes, z), expected in zip(ours.indexed, theirs.indexed, strict=True):
        assert_array_equal(codes, expected.codes)
        assert_allclose(z, expected.z, atol=1e-12)


ONE, SLOPE = ("Intercept",), ("Intercept", "x")


@pytest.mark.parametrize(
    ("terms", "fixed", "groups"),
    [
        ("(1 | g)", ONE, [("g", ONE, False)]),
        ("(x|g)+x", SLOPE, [("g", SLOPE, True)]),
        ("(1 + x || g)", ONE, [("g", SLOPE, False)]),
        ("(1 | g) + (0 + x | g)", ONE, [("g", ONE, False), ("g", ("x",), False)]),
        ("(x - 1 | g) - 1 + z", ("z",), [("g", ("x",), False)]),
        ("0 + z + (1 | g) + (1 | k)", ("z",), [("g", ONE, False), ("k", ONE, False)]),
        ("(1 | g:k) + (0 + x | k:g)", ONE, [("g:k", ONE, False), ("g:k", ("x",), False)]),
        ("(x | k/g)", ONE, [("k", SLOPE, True), ("k:g", SLOPE, True)]),
        ("(1 | k/g/h)", ONE, [(name, ONE, False) for name in ("k", "k:g", "k:g:h")]),
        ("(1 | `G`) + (1 | Q('k'))", ONE, [("g", ONE, False), ("k", ONE, False)]),
        (". - z - b + (1 | g:h) + (1 | k)", SLOPE, [("g:h", ONE, False), ("k", ONE, False)]),
        ("I(~b) + (1 | g)", ("Intercept", "I(~b)"), [("g", ONE, False)]),
        ("I((x > 0) | b)", ("Intercept", "I((x > 0) | b)"), []),
    ],
)
def test_syntax(terms, fixed, groups, people):
    design = from_formula(f"y ~ {terms}", people).design
    assert design.terms == fixed
    assert [(term.factor, term.columns, term.correlated) for term in design.groups] == groups


@pytest.mark.parametrize(
    "left", ["h", "0 + h", "x * h", "poly(z, 2) + C(k, Sum)", "I((x > 0) | (z > 3)) + log(z)"]
)
def test_columns_before_the_bar_match_formulaic(left, people):
    data = from_formula(f"y ~ ({left} | `my ward`)", people.rename(columns={"g": "my ward"}))
    expected = formulaic.model_matrix(left, people)
    assert data.design.groups[0].columns == tuple(expected.columns)
    assert_allclose(whole(data).indexed[0].z, expected.to_numpy(float), atol=1e-12)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        *((terms, "its own brackets") for terms in ("x + 1 | g", "x * (1 | g)", "(1 | g):x")),
        *((terms, "its own brackets") for terms in ("x - (1 | g)", "(1 | g | h)", "(1 ||| g)")),
        ("(x + (1 | h) | g)", "its own brackets"),
        ("( | g)", "terms before its bar"),
        ("(1 | )", "groups after"),
        ("(0 | g)", "nothing vary"),
        ("0 + (1 | g)", "Keep the intercept"),
        *((f"(1 | {right})", "a column's name") for right in ("C(k)", "1", ".", "I(x > 0)")),
        *((f"(1 | {right})", r"only by : or /") for right in ("g + h", "g * h", "g - h")),
        ("(1 | gg)", "no column 'gg'"),
        ("(1 | y)", "outcome 'y' cannot"),
        ("(y | g)", "outcome 'y' cannot"),
        ("(k | k)", "no slope"),
        ("(1 | g) + (1 | g)", "the intercept vary twice"),
        ("(x | g) + (z | g)", r"the intercept vary twice.*\(x \| g\), \(z \| g\).*0 \+"),
        ("(x | g) + (0 + x | g)", "lets x vary twice"),
        ("(1 | g) + (0 + h | g)", "the intercept vary twice"),
        ("(1 | g/h) + (1 | h:g)", "twice over the groups of g:h"),
        ("(1 | g/same)", "g and g:same are the same groups"),
        ("(1 | k) + (x | day)", "k and day are the same groups"),
        ("(1 | marked)", "missing value, '.a'"),
        ("(1 | g) + z ~ x", "only one ~"),
        ("(1 | same)", "only one group of same"),
        ("(1 | row)", "only one case"),
        ("(1 | far)", "'far' has inf in data row 1"),
        ("(bs(x, df=20) | g)", "21 columns"),
        ("(log(x) | g)", "undefined"),
        ("I(day > '2020-01-02') + (1 | day)", "Copy it"),
        (" + ".join(["(1 | g)"] * 51), "at most 50"),
    ],
)
def test_misuse_is_explained(terms, message, people):
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(people.k, "D")
    people = people.assign(same=1, row=range(120), far=[np.inf, 1] * 60, day=day)
    people["marked"] = people.g.replace("a", ".a")
    with pytest.raises(DataError, match=message):
        from_formula(f"y ~ {terms}", people)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"xgk01.+-:/|()", "||", "(1|g)", "C(", "`g`", "'g'"]), max_size=7))
def test_any_text_gives_a_design_or_a_data_error(fixed_people, tokens):
    for formula in (f"y ~ {''.join(tokens)}", f"y ~ ({''.join(tokens)}|h)"):
        try:
            design = from_formula(formula, fixed_people).design
        except DataError as error:
            shown = str(error)
        else:
            shown = repr([term.columns for term in design.groups])
            assert design.groups or "|" not in formula or "C(" in formula
        assert "_m0_" not in shown


def test_one_row_a_group_needs_counts(people):
    people["row"] = range(120)
    for amounts in ({"trials": "k"}, {"weights": "k"}):
        assert len(from_formula("y ~ (1 | row)", people, **amounts).design.groups[0].levels) == 120
    for amounts in ({"trials": 1}, {"power_weights": "k"}, {"sampling_weights": "k"}):
        with pytest.raises(DataError, match="only one case"):
            from_formula("y ~ (1 | row)", people, **amounts)


def test_classes_are_kept_apart_by_school_in_any_order_of_rows(people):
    people = people[(people.g != "b") | (people.k != 2)].assign(k=people.k * 5, n=3)
    expected = people.groupby(["g", "k"])
    for frame in (people, people.sample(frac=1, random_state=1)):
        data = from_formula(NESTED, frame, trials="n")
        assert data.design.groups[1].levels == tuple(f"{g}:{k}" for g, k in expected.groups)
        assert_array_equal(whole(data).indexed[1].codes, expected.ngroup()[frame.index])
        totals = [expected.size(), expected.n.sum(), expected.y.sum()]
        assert_array_equal(data.group_counts[1], totals)
    assert list(data.design.variables) == ["x", "z", "h"]
    assert {"g", "k"} <= set(frame_of(data)) & set(data.design.read(people))


def test_a_colon_in_an_id_joins_no_groups():
    frame = pd.DataFrame({"y": [0, 1] * 2, "a": ["x:y", "x"] * 2, "b": ["z", "y:z"] * 2})
    assert len(set(from_formula("y ~ (1 | a:b)", frame).design.groups[0].levels)) == 2


KINDS = [int, float, str, "category", "Int64", "float32", "string[pyarrow]"]


@pytest.mark.parametrize("fitted", KINDS)
def test_an_id_matches_however_it_is_typed(fitted):
    frame = pd.DataFrame({"y": [0, 1] * 3, "a": [10, 7, 9] * 2, "b": 1})
    for formula in ("y ~ (1 | a)", "y ~ (1 | a:b)"):
        design = from_formula(formula, frame.astype({"a": fitted})).design
        for new in (*(frame.astype({"a": kind}) for kind in KINDS), pl.from_pandas(frame)):
            assert codes_of(design, new) == [2, 0, 1] * 2


def test_ids_are_matched_loosely_only_between_numbers_and_text():
    def design(ids):
        return from_formula("y ~ (1 | a)", {"y": [0, 1] * len(ids), "a": ids * 2}).design

    assert codes_of(design(["007", "008"]), {"a": [8, 7, 9]}) == [1, 0, 2]
    assert codes_of(design([7, 8]), {"a": ["008", "7.0", " 7", "x"]}) == [1, 0, 0, 2]
    assert codes_of(design(["Ab", "aB"]), {"a": ["aB", "Ab", "AB"]}) == [1, 0, 2]
    assert codes_of(design([2**60, 2**60 + 1]), {"a": [2**60 + 1, 2**60 + 2]}) == [1, 2]
    days = list(pd.date_range("2020-01-01", periods=2))
    assert codes_of(design(days), {"a": ["2020-01-02"]}) == [1]


def test_unseen_groups_have_one_code_each_in_any_slice(people):
    design = from_formula("y ~ (1 | g/k)", people).design
    frame = design.read({"g": ["q", "a", "p", "q", "a", "q"], "k": [1, 1, 1, 1, 9, 2]})
    outer, inner = design.groups
    assert (outer.unseen(frame[:1]), inner.unseen(frame)) == (
        ["p", "q"],
        ["a:9", "p:1", "q:1", "q:2"],
    )
    rows = stack([design.block(frame.iloc[[row]]) for row in range(6)])
    assert_array_equal([c for c, _ in rows.indexed], [[4, 0, 3, 4, 0, 4], [11, 0, 10, 11, 9, 12]])
    joined = pd.concat([frame, design.read({"g": "r", "k": 1})])
    assert design.block(joined).indexed[0].codes.tolist() == [4, 0, 3, 4, 0, 4, 5]


def test_new_rows_without_ids(people):
    design = from_formula(NESTED, people).design
    new = people[["x", "z", "h"]]
    with pytest.raises(DataError, match=r"need the column 'g'.*groups=\"new\""):
        design.read(new)
    block = design.block(design.read(new, ids=False))
    assert [set(codes) for codes, _ in block.indexed] == [{3}, {9}]


def test_an_offset_never_replaces_the_ids(people):
    with pytest.raises(DataError, match="'k' also names groups"):
        from_formula("y ~ (1 | k)", people, offset="k").design.read(people, offset=0)


def test_a_missing_id_makes_a_row_incomplete(people):
    people.loc[:1, "g"] = [None, " "]
    with pytest.warns(BayesLogitWarning, match=r"2 incomplete rows \(missing values: g 2"):
        design = from_formula(NESTED, people).design
    block = design.block(design.read(people[:3]))
    for matrix in (block.x, block.indexed[1].z):
        assert np.isnan(matrix).all(axis=1).tolist() == [True, True, False]
    assert len(design.block(design.read(people[:0]))) == 0
    assert np.isnan(design.block(design.read(people[:2])).x).all()


@pytest.mark.parametrize("fixed", ["k", "C(k)"])
def test_a_changed_variable_changes_z_and_keeps_the_group(fixed, people):
    data = from_formula(f"y ~ {fixed} + (z | k)", people)
    changed = data.block(frame_of(data).assign(z=0.5, k=3))
    assert_array_equal(changed.indexed[0].codes, people.k - 1)
    assert_array_equal(changed.indexed[0].z, np.tile([1, 0.5], (120, 1)))
    assert_array_equal(changed.x[:, -1], 3 if fixed == "k" else 1)


@pytest.mark.parametrize("beside", [{}, {"cluster": "k"}, {"trials": "k"}, {"offset": "k"}])
def test_saved_restored_and_held_out_rows_keep_their_groups(beside, people):
    data = from_formula(NESTED, people, **beside)
    saved = json.dumps(data.design.to_json())
    for design in (restore_design(json.loads(saved)), pickle.loads(pickle.dumps(data.design))):
        assert json.dumps(design.to_json()) == saved
        assert_same_groups(whole(restore(design, data.outcome, frame_of(data))), whole(data))
        assert_same_groups(whole(held_out(design, data.outcome, people[9:])), whole(data)[9:])
    for groups in ([], [group | {"levels": [1, 1]} for group in json.loads(saved)["groups"]]):
        with pytest.raises(DataError, match="damaged"):
            restore_design(json.loads(saved) | {"groups": groups})


def test_dask_gives_the_groups_in_memory(people):
    people = people.sort_values("g", ascending=False, ignore_index=True)
    parts = [people[:0], people[:50].astype({"k": float}), people[50:]]
    lazy = from_formula(NESTED, dd.from_map(parts.__getitem__, range(3), enforce_metadata=False))
    eager = from_formula(NESTED, people)
    assert [t.levels for t in lazy.design.groups] == [t.levels for t in eager.design.groups]
    assert_same_groups(whole(lazy), whole(eager))
    assert_same_groups(whole(lazy.sample(120)), whole(eager))
    assert_array_equal(lazy.group_counts[1], eager.group_counts[1])


def test_the_limit_on_groups():
    rows = np.arange(400_000)
    frame = pd.DataFrame({"y": rows % 5 == 0, "a": rows // 4, "b": rows % 3, "row": rows})
    data = from_formula("y ~ (1 | a) + (0 + b | a)", frame)
    assert_array_equal(whole(data).indexed[0].codes, frame.a)
    with pytest.raises(DataError, match="at most 100,000 groups in all, but a has 100,000, b has"):
        from_formula("y ~ (1 | a) + (1 | b)", frame)
    with pytest.raises(DataError, match="row alone has 300,000 or more"):
        from_formula("y ~ (1 | row)", frame)


def test_shapes_see_the_group_slopes(people):
    design = from_formula("y ~ x + z + (I(x**2) + I(z > 3) | g)", people).design
    assert design.groups[0].uses == (set(), {"x"}, {"z"})
    assert not shapes.is_straight(design, "x")
    assert shapes.has_step(design, "z")
    assert shapes.bases(design) == {}


def standard_columns(formula, frame):
    data = from_formula(formula, frame)
    return whole(data).indexed[0].z @ group_scales(data)[0]


@pytest.mark.parametrize("left", ["x + z", "x * z", "x * h", "x + I(x**2)", "poly(x, 3, raw=True)"])
def test_no_unit_or_origin_changes_the_standard_columns(left, people):
    moved = people.assign(x=100 * people.x + 2000, z=people.z / 7 - 3)
    ours, theirs = (standard_columns(f"y ~ ({left} | g)", frame) for frame in (people, moved))
    assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    "left",
    ["{}", "x + {}", "x * {}", "h * {}", "{} + x + I(x**2)", "{} / x", "e + {}", "x * (e + {})"],
)
def test_no_coding_of_a_factor_changes_the_standard_columns(left, people):
    """They may come in another order, which the default prior does not see."""
    frame = people.assign(f=np.random.default_rng(0).choice(list("abcd"), len(people)))
    frame["e"] = np.random.default_rng(1).choice(list("pqrs"), len(people))
    expected = standard_columns(f"y ~ ({left.format('f')} | g)", frame)
    moved = frame.assign(x=100 * frame.x + 2000)
    for coded in ("C(f, Treatment('c'))", "C(f, Sum)", "C(f, Helmert)"):
        found = standard_columns(f"y ~ ({left.format(coded)} | g)", moved)
        assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)
        assert_allclose(np.sort(found), np.sort(expected), atol=1e-5)


@pytest.mark.parametrize("left", ["0 + h + x", "0 + h + h:x"])
def test_a_slope_beside_a_column_for_each_level_is_centred(left, people):
    ours, theirs = (
        standard_columns(f"y ~ ({left} | g)", people.assign(x=people.x + shift))
        for shift in (0, 2000)
    )
    assert_allclose(ours, theirs, atol=1e-6)
    assert np.abs(ours).max() < 10


@pytest.mark.parametrize("left", ["0 + f + f:x", "f + f:x", "f:h", "h / (x + I(x**2))"])
def test_rounding_does_not_pass_for_a_typical_change(left, people):
    frame = people.assign(f=np.random.default_rng(0).choice(list("abcd"), len(people)))
    assert np.abs(standard_columns(f"y ~ ({left} | g)", frame)).max(axis=0).min() > 0.4
    assert np.abs(standard_columns(f"y ~ ({left} | g)", frame)).max() < 100


def test_standard_columns_are_per_typical_change(people):
    centred = people.x - people.x.median()
    change = 1.4826 * centred.abs().median()
    expected = np.c_[np.ones(120), centred / change, (people.h == "v") - 0.5]
    assert_allclose(standard_columns("y ~ (x + h | g)", people), expected)
    assert_allclose(standard_columns("y ~ (x || g)", people)[:, 1], people.x / change)
    assert_allclose(standard_columns("y ~ (0 + x | g)", people)[:, 0], people.x / change)
    assert_allclose(standard_columns("y ~ (1 | g)", people), 1)
    assert group_scales(from_arrays(people[["x"]], people.y)) == []
