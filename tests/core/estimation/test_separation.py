import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import bayeslogit as bl
from tests.problems import simulate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def by_linear_programme(x, y):
    signed, found = x * np.where(y, 1, -1)[:, None], {}
    for j, unit in enumerate(np.eye(x.shape[1])):
        up, down = (
            optimize.linprog(-sign * unit, -signed, np.zeros(len(x)), bounds=(-1, 1)).fun < -1e-7
            for sign in (1, -1)
        )
        if up or down:
            found[f"x{j}"] = np.nan if up and down else np.inf if up else -np.inf
    return found


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(5, 25), st.booleans())
def test_separation_is_what_a_linear_programme_finds(seed, width, rows, ties):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (rows, width)) // 2 * 1.0 if ties else rng.normal(size=(rows, width))
    x[:, 0] = 1
    y = rng.logistic(size=rows) < x @ rng.normal(0, 2, width)
    if np.linalg.matrix_rank(x) == width:
        units = 10.0 ** rng.integers(-6, 7, width)
        found = bl.Model.from_arrays(x * units, y).separation()
        np.testing.assert_equal(found, by_linear_programme(x, y))


def test_a_separated_level_of_three_rows_in_many_is_found():
    x, y = simulate(200_000, 4)
    x[:, 2:] = 0
    x[[7, 1001, 150_003], 2], y[[7, 1001, 150_003]] = 1, 0
    x[[8, 1002, 150_004], 3], y[[8, 1002, 150_004]] = 1, [0, 0, 1]
    assert bl.Model.from_arrays(x, y).separation() == {"x2": -np.inf}
    y[1001] = 1
    assert bl.Model.from_arrays(x, y).mle().se["x2"] == pytest.approx(np.sqrt(1.5), rel=0.05)


def test_one_row_in_many_can_undo_complete_separation():
    x = simulate(100_000, 3)[0]
    y = x[:, 1] > 0.5
    found = bl.Model.from_arrays(x, y).separation()
    assert (found["x0"], found["x1"]) == (-np.inf, np.inf)
    y[np.argmax(np.abs(x[:, 1] - 0.6) < 0.01)] = False
    assert bl.Model.from_arrays(x, y).separation() == {}
    assert np.isfinite(bl.Model.from_arrays(x, y).mle().se).all()


def test_a_separated_reference_level_takes_every_term_with_it():
    data = {"g": list("aabbcc"), "y": [0, 0, 0, 1, 0, 1]}
    expected = {"Intercept": -np.inf, "g[T.b]": np.inf, "g[T.c]": np.inf}
    assert bl.Model("y ~ g", data).separation() == expected


def test_separation_in_timestamps():
    data = {"t": 1.7e9 + 60 * np.arange(8), "y": np.arange(8) > 3}
    assert bl.Model("y ~ t", data).separation() == {"Intercept": -np.inf, "t": np.inf}


@pytest.fixture
def table():
    x, y = simulate(200, 4)
    frame = pd.DataFrame(x[:, 1:], columns=list("abc")).assign(y=y, five=5.0, zero=0.0)
    return frame.assign(total=frame.a + frame.b, z=y * (frame.a > 1))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("extra", "named"),
    [("total", ["a", "b", "total"]), ("five", ["Intercept", "five"]), ("zero", ["zero"])],
)
def test_collinear_terms_are_named_and_fit_under_a_proper_prior(table, extra, named, dtype):
    model = bl.Model(f"y ~ a + b + c + {extra}", table.astype(dtype))
    assert model.collinear() == named
    assert model.separation() == {}
    for estimate in (model.mle, model.firth):
        with pytest.raises(bl.DataError, match=f"collinear: {', '.join(named)}"):
            estimate()
    fit = model.fit(seed=1)
    assert fit.held_by_prior == dict.fromkeys(named, "collinear")
    plain = bl.Model("y ~ a + b + c", table).mle().predict(table)
    assert fit.mode.predict(table).to_numpy() == pytest.approx(plain, abs=0.01)


def test_separation_and_collinearity_together(table):
    fit = bl.Model("y ~ a + b + total + z", table).fit(seed=1)
    expected = {"a": "collinear", "b": "collinear", "total": "collinear", "z": "separated"}
    assert fit.held_by_prior == expected


def test_a_flat_prior_is_refused_only_on_the_terms_that_need_a_prior(table):
    for prior in (bl.Flat(), {"z": bl.Flat()}):
        with pytest.raises(bl.SeparationError, match=r"no posterior.*z \(\+inf\)"):
            bl.Model("y ~ a + z", table, prior=prior).fit()
    with pytest.raises(bl.DataError, match=r"posterior.*collinear: a, b, total"):
        bl.Model("y ~ a + b + total", table, prior=bl.Flat()).fit()
    mixed = {"Intercept": bl.Flat(), "a": bl.Flat(), "z": bl.Normal(0, 1)}
    assert bl.Model("y ~ a + z", table, prior=mixed).fit(seed=1).log_evidence is None


def test_more_columns_than_rows():
    x, y = simulate(10, 30)
    model = bl.Model.from_arrays(x, y, prior=bl.Normal(0, 1))
    with pytest.raises(bl.DataError, match="30 columns on 10 rows"):
        model.mle()
    fit = model.fit(seed=1)
    unseen = np.linalg.svd(x)[2][-1]  # the data say nothing in this direction
    assert (fit.draws @ unseen).std() == pytest.approx(1, abs=0.06)
    assert len(fit.held_by_prior) == 30


@pytest.mark.parametrize("seed", [381, 435, 804, 1185])
def test_degenerate_cones_of_factors_and_their_interactions(seed):
    rng = np.random.default_rng(seed)
    rows, levels = rng.choice([12, 40, 150, 1500, 6000]), rng.integers(2, 7)
    shares = rng.dirichlet(np.full(levels, 0.4)) + 2 / rows
    level = rng.choice(levels, rows, p=shares / shares.sum())
    value, flag = np.round(2 * rng.normal(size=(rows, 1))), rng.random((rows, 1)) < 0.3
    g = np.eye(levels)[level][:, 1:]
    x = np.c_[np.ones(rows), g, value, flag, *[g * flag][: seed % 2], g * value]
    chance = rng.random(rows)
    log_odds = 4 * rng.normal(size=levels)[level] + value[:, 0] * rng.choice([0, 1, 4])
    y = chance < special.expit(log_odds)
    np.testing.assert_equal(bl.Model.from_arrays(x, y).separation(), by_linear_programme(x, y))


def test_two_columns_that_differ_in_one_row_of_many():
    x, y = simulate(70_000, 2)
    x = np.column_stack([x, x[:, 1] + (np.arange(70_000) == 5)])
    y[5] = 1
    assert bl.Model.from_arrays(x, y).separation() == {"x1": -np.inf, "x2": np.inf}


@pytest.mark.parametrize("seed", range(3))
def test_a_separated_level_beside_timestamps_a_minute_apart(seed):
    rng, g = np.random.default_rng(seed), (np.arange(3000) >= 8) * 1
    data = {"t": 1.7e9 + 60 * rng.normal(size=3000), "g": g, "y": (rng.random(3000) < 0.5) * g}
    assert len(bl.Model("y ~ t * g", data).separation()) == 4


def test_a_narrow_column_does_not_make_exact_ones_collinear(table):
    data = table.assign(t=2000 + np.arange(200) % 21, a=table.a.astype(np.float32))
    assert bl.Model("y ~ t + I(t**2) + I(t**3) + a", data).collinear() == []


def test_a_solver_that_gives_up_leads_to_the_other_and_then_to_an_error(monkeypatch):
    def give_up(*arguments, **options):
        raise RuntimeError("Maximum number of iterations reached.")

    model = bl.Model("y ~ x", {"x": [-2, -1, 0, 0, 1, 2], "y": [0, 0, 0, 1, 1, 1]})
    monkeypatch.setattr(optimize, "nnls", give_up)
    assert model.separation() == {"x": np.inf}
    monkeypatch.setattr(optimize, "linprog", lambda *a, **k: optimize.OptimizeResult(success=False))
    with pytest.raises(bl.DataError, match="too nearly collinear to tell"):
        model.separation()
