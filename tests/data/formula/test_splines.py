"""Natural splines. The reference values are from R's splines::ns and its predict method."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslogit as bl
from bayeslogit.data.formula import shapes

TABLE = pd.DataFrame(
    {
        "x": [24, 25, 27, 27, 30, 31, 35, 38, 41, 44, 44, 47, 52, 58, 63, 70],
        "tied": [0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 5, 8, 9, 12, 20, 31],
        "y": [0, 1] * 8,
    }
)
NEW = pd.DataFrame({"x": [21, 33.5, 80], "tied": [21, 33.5, 80]})
BOUNDED = (
    [26, 33.6666666667, 44, 60],
    "0.17111377 -0.45273851 0.28162474 -0.11395292 0.53939705 -0.33553045 "
    "-1.65648051 0.63277134 2.02370917",
)
FROM_R = {
    "ns(x, 1)": ([24, 70], "-0.05229024 0.16558577 0.97608454"),
    "ns(x, df=2)": (
        [24, 39.5, 70],
        "-0.11544034 0.06941511 0.34249604 -0.19022651 0.11210224 1.32474898",
    ),
    "ns(x, 4)": (
        [24, 29.25, 39.5, 48.25, 70],
        "0 0.14225167 -0.34173102 0.19947935 0.34972427 -0.18004313 0.45575486 -0.26603872 "
        "0 -0.76109112 0.44905797 1.31203314",
    ),
    "ns(x, knots = c(50, 30))": (
        [24, 30, 50, 70],
        "0.07387977 -0.22163932 0.14775955 -0.06103846 0.5120732 -0.3404889 "
        "-0.67857143 0.53571429 1.14285714",
    ),
    "ns(x, 3, Boundary.knots = c(26, 60))": BOUNDED,
    "ns(x, 3, lower_bound=26, upper_bound=60)": BOUNDED,
    "ns(tied, 3)": (
        [0, 0.625, 5, 31],
        "0.30615908 0.352745 0.30025001 -0.30153673 0.36535128 0.93618545 "
        "-2.8349634 0.49311775 3.34184565",
    ),
}


def design_of(term, table=TABLE, **options):
    return bl.Model(f"y ~ {term}", table, **options).data.design


def basis(design, new=NEW):
    return design.block(design.read(new)).x[:, 1:]


@pytest.mark.parametrize("term", FROM_R)
def test_knots_and_columns_are_those_of_r_within_and_beyond_the_range(term):
    design, (knots, columns) = design_of(term), FROM_R[term]
    assert [state["knots"] for state in design.state.values()] == [pytest.approx(knots)]
    assert basis(design).ravel() == pytest.approx(np.array(columns.split(), float), abs=1e-7)


@given(st.floats(-1e6, 1e6), st.floats(1e-2, 1e9))
def test_units_and_origin_change_no_column(origin, unit):
    moved = [frame.assign(x=origin + unit * frame.x) for frame in (TABLE, NEW)]
    found = basis(design_of("ns(x, 4)", moved[0]), moved[1])
    assert found == pytest.approx(basis(design_of("ns(x, 4)")), abs=1e-6)


def test_weights_and_partitions_place_the_knots_as_repeated_rows_do():
    weighted = TABLE.assign(n=[1, 2, 3, 4] * 4)
    expected = basis(design_of("ns(x, 3)", weighted.loc[weighted.index.repeat(weighted.n)]))
    for table in (weighted, dd.from_pandas(weighted, npartitions=3)):
        assert basis(design_of("ns(x, 3)", table, weights="n")) == pytest.approx(expected)


def test_a_saved_fit_predicts_beyond_the_range(tmp_path):
    model = bl.Model("y ~ ns(x, 3, Boundary.knots=c(25, 60))", TABLE)
    assert shapes.bases(model.data.design) == {"x": {1, 2, 3}}
    assert model.terms[1] == "ns(x, 3, Boundary.knots=c(25, 60))[1]"
    bl.save(fit := model.fit(seed=1, draws=200), tmp_path / "fit.nc", data=True)
    pd.testing.assert_frame_equal(bl.load(tmp_path / "fit.nc").predict(NEW), fit.predict(NEW))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("ns(x)", "either df or a list of knots"),
        ("ns(x, knots=[24, 40])", "a knot at one of its bounds"),
        ("ns(x, knots=[10])", "knots between its bounds"),
        ("ns(I(x > 60), 2)", "a knot at one of its bounds"),
        ("ns(x, 2, Boundary.knots=30)", "two Boundary.knots"),
        ("ns(x, 2, Boundary.knots=c(30, 50), lower_bound=1)", "two Boundary.knots"),
    ],
)
def test_bad_options_are_refused(term, message):
    with pytest.raises(bl.DataError, match=message):
        design_of(term)
