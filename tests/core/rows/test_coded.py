"""A coded matrix against the array that it stands in for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

import bayeslogit as bl
from bayeslogit.core.linalg import gram, row_norms
from bayeslogit.core.rows.coded import beside, coded, joined

FORMULAS = [
    "x + C(shop) + z",
    "0 + C(shop)",
    "x * C(shop) + C(day)",
    "C(day) * C(hour) + x",
    "C(shop, Treatment(7)) + x:C(day):C(hour)",
]


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    sizes = {"shop": 60, "day": 9, "hour": 10, "y": 2}
    factors = {name: rng.permutation(np.arange(300) % size) for name, size in sizes.items()}
    return pd.DataFrame(factors | {"x": rng.normal(size=300), "z": rng.normal(size=300)})


@pytest.mark.parametrize("formula", FORMULAS)
def test_it_acts_as_formulaics_matrix(sales, formula):
    model = bl.Model(f"y ~ {formula}", sales)
    x = model.data.rows.pilot.x
    plain = model_matrix(formula.replace("Treatment", "contr.treatment"), sales).to_numpy(float)
    assert coded(x) is not None
    rng, (rows, width) = np.random.default_rng(1), plain.shape
    coef, by_row = rng.normal(size=(width, 3)), rng.random((rows, 3))
    some = rng.permutation(width)[:30]
    for use in [
        lambda x: x,
        lambda x: x @ coef,
        lambda x: x @ coef[:, 0],
        lambda x: x @ np.array([coef, -coef]),
        lambda x: coef.T @ x.T,
        lambda x: x.T @ by_row,
        lambda x: by_row[:, 0] @ x,
        lambda x: x.T @ x,
        lambda x: gram(x, by_row[:, 0]),
        lambda x: row_norms(x * by_row[:, :1] * coef[:, 0]),
        lambda x: x[some][3:20],
        lambda x: x[5],
        lambda x: x[:, some],
        lambda x: x[:, (5, 5, 0)],
        lambda x: x[10:, -1],
        lambda x: x[some, some],
        lambda x: np.abs(x - 1).max(axis=0) + x.sum(),
        lambda x: beside(joined([x[:9], (x * by_row[:, :1])[9:]]), by_row),
        lambda x: pickle.loads(pickle.dumps(x)),
    ]:
        np.testing.assert_allclose(np.asarray(use(x)), use(plain), atol=1e-12)


def test_an_incomplete_row_is_not_a_number(sales):
    design = bl.Model("y ~ x * C(shop)", sales).data.design
    new = sales[:4].assign(x=[1, np.nan, 2, 3], shop=[0, 1, None, 2])
    x = np.asarray(design.block(design.read(new)).x)
    assert np.isnan(x).any(axis=1).tolist() == [False, True, True, False]
    np.testing.assert_array_equal(x[[0, 3]], design.block(design.read(new.dropna())).x)
