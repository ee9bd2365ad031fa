"""Dask frames and arrays give what the same rows give in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayeslogit.data.held_out import held_out
from bayeslogit.data.structure import structure_of
from bayeslogit.data.training import from_arrays, from_formula
from bayeslogit.errors import BayesLogitWarning, DataError

pytestmark = pytest.mark.filterwarnings("error")
FORMULA = (
    "y ~ scale(x) * g + C(k) + b + poly(z, 4) + bs(x, df=5) + cr(z, df=3, constraints='center')"
    " + C(z > 2)"
)


def split(frame, cuts=(0, 40, 40, 119), reads=None):
    """A Dask frame cut before these rows. By default two partitions are empty and one has a row."""

    def read(start, stop):
        if reads is not None:
            reads.append(start)
        return frame.iloc[start:stop]

    return dd.from_map(read, [0, *cuts], [*cuts, len(frame)], meta=frame.iloc[:0])


def assert_same(lazy, eager):
    assert not lazy.rows.parts.in_memory
    assert (lazy.design.terms, lazy.design.intercept) == (
        eager.design.terms,
        eager.design.intercept,
    )
    assert (lazy.tally, lazy.outcome) == (eager.tally, eager.outcome)
    for name, expected in eager.design.variables.items():
        found = lazy.design.variables[name]
        assert (found.kind, found.levels) == (expected.kind, expected.levels)
        assert_allclose(*([v.low, v.high, v.mean] for v in (found, expected)))
    ours, theirs = (data.rows.sample(data.rows.count) for data in (lazy, eager))
    assert_allclose(ours.x, theirs.x, atol=1e-10)
    assert_array_equal([ours.events, ours.cases], [theirs.events, theirs.cases])


@settings(max_examples=8)
@given(st.lists(st.integers(0, 120), min_size=1, max_size=4).map(sorted), st.sampled_from("ygx"))
def test_any_partitions_of_sorted_rows(fixed_people, cuts, key):
    frame = fixed_people.sort_values(key, ignore_index=True)
    lazy = from_formula(FORMULA, split(frame, cuts), weights="k")
    assert_same(lazy, from_formula(FORMULA, frame, weights="k"))


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "category"])
def test_a_level_only_in_the_last_partition(dtype, people):
    people.loc[119, "g"] = "_first"
    lazy = from_formula("y ~ g * x", split(people).astype({"g": dtype}))
    assert lazy.design.variables["g"].levels[0] == "_first"
    assert_same(lazy, from_formula("y ~ g * x", people))
    assert_array_equal(lazy.sample(120).rows.sample(120).x, lazy.rows.sample(120).x)


def test_known_categories_keep_their_order(people):
    people["g"] = pd.Categorical(people.g, ["c", "none", "a", "b"])
    frame = people.sort_values("g", ascending=False)
    assert from_formula("y ~ g", split(frame)).design.variables["g"].levels == ("c", "a", "b")


def test_gaps_are_counted_over_all_partitions(people):
    people.loc[:39, "g"] = None
    people.loc[[50, 119], "x"] = np.nan
    with pytest.warns(BayesLogitWarning, match="42 incomplete rows") as caught:
        lazy, eager = [from_formula(FORMULA, frame) for frame in (split(people), people)]
    assert str(caught[0].message) == str(caught[1].message)
    assert_same(lazy, eager)


@pytest.mark.parametrize(
    ("name", "value", "terms"),
    [
        ("z", 0, "log(z)"),
        ("x", np.inf, "x"),
        ("k", -1, "x"),
        ("g", "A", "g"),
        ("z", -1, "scale(sqrt(z))"),
    ],
)
def test_bad_rows_are_numbered_within_the_whole_frame(name, value, terms, people):
    people.loc[3, "y"] = np.nan
    people.loc[100, name] = value
    with pytest.raises(DataError, match=rf"'{name}'.* data row 101\."):
        from_formula(f"y ~ {terms}", split(people), weights="k")


@pytest.mark.parametrize(("formula", "passes"), [("y ~ x * g", 1), ("y ~ log(z)", 2), (FORMULA, 3)])
def test_passes(formula, passes, people):
    reads = []
    structure_of(from_formula(formula, split(people, [60], reads)))
    assert reads.count(60) == passes


def test_only_the_columns_used_are_read(people):
    asked = set()

    def read(start, columns=None):
        asked.update(columns or people.columns)
        return people.loc[start : start + 59, columns or people.columns]

    from_formula("y ~ x", dd.from_map(read, [0, 60], meta=people[:0]), power_weights="z")
    assert asked == {"y", "x", "z"}


def test_a_spline_that_needs_every_value_is_refused_by_name():
    frame = split(pd.DataFrame({"y": np.arange(30_000) % 2, "x": np.arange(30_000.0)}), [15_000])
    with pytest.raises(DataError, match=r"bs\(x, df=5\) cannot be computed on Dask.*knots="):
        from_formula("y ~ bs(x, df=5)", frame)
    assert len(from_formula("y ~ bs(x, knots=[100, 200])", frame).design.terms) == 6


def test_amounts_on_dask(people):
    frame = split(people)
    lazy = from_formula("y ~ x", frame, trials=3, weights=frame.k * 2)
    assert_same(lazy, from_formula("y ~ x", people, trials=3, weights=people.k * 2))
    with pytest.raises(DataError, match="name of a column"):
        from_formula("y ~ x", frame, weights=np.ones(120))


def test_held_out_rows_on_dask(people):
    data = from_formula(FORMULA, people)
    assert_same(held_out(data.design, data.outcome, split(people)), data)


def test_arrays_with_differing_chunks(people):
    x = people[["x", "b", "z"]].assign(one=1).to_numpy(float)
    x[:50, 1] = 1  # ones in the first chunk alone are no intercept
    y, w = people.y.to_numpy(), people.k.to_numpy() - 1
    lazy = from_arrays(da.from_array(x, ((50, 0, 70), 3)), da.from_array(y, 17), weights=w)
    assert_same(lazy, from_arrays(x, y, weights=w))
    labels = np.concatenate(lazy.frames.collect(lambda frame: frame.index))
    assert_array_equal(labels, np.flatnonzero(w))
    with pytest.raises(DataError, match="X has 120 rows, but y has 119"):
        from_arrays(da.from_array(x, 50), da.from_array(y[1:], 50))


def test_arrays_from_a_dask_frame(people):
    frame = split(people)
    eager = from_arrays(people[["x", "z"]], people.y)
    assert_same(from_arrays(frame[["x", "z"]], frame.y), eager)
    assert_same(from_arrays(frame[["x", "z"]].values, frame.y.values, names=["x", "z"]), eager)
    with pytest.raises(DataError, match="cannot be matched"):
        from_arrays(frame[["x", "z"]], people.y)


def test_tasks_and_errors_survive_pickling(people):
    import cloudpickle

    def through_pickle(graph, keys, **options):
        graph = cloudpickle.loads(cloudpickle.dumps(dict(graph.__dask_graph__())))
        return cloudpickle.loads(cloudpickle.dumps(dask.get(graph, keys)))

    with dask.config.set(scheduler=through_pickle):
        assert_same(from_formula(FORMULA, split(people)), from_formula(FORMULA, people))
        with pytest.raises(DataError, match="data row 120"):
            from_formula("y ~ x", split(people.assign(w=[1] * 119 + [-1])), weights="w")
