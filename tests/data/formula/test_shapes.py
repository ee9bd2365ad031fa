import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.data.formula import shapes

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"x": RNG.uniform(1, 9, 80), "z": RNG.uniform(1, 9, 80), "y": RNG.integers(2, size=80)}
).assign(g=["a", "b"] * 40)


def design(terms, rows=ROWS):
    return bl.Model(f"y ~ {terms}", rows, prior=bl.Normal(0, 1)).data.design


@pytest.mark.parametrize(
    "term",
    [
        "I(x > 5)",
        "I(x > z)",
        "floor(x)",
        "np.ceil(x / 2)",
        "sign(x - 5)",
        "I(x // 3)",
        "I(x % 3)",
        "where(x > 5, z, 0)",
        "C(x > 5)",
        "C(x // 3)",
        "scale(floor(x))",
        "g:I(2 < x < 4)",
        "I((x - 5) / abs(x - 5))",
    ],
)
def test_steps_are_found_wherever_they_stand(term):
    assert shapes.has_step(design(f"x + {term}"), "x")


@pytest.mark.parametrize(
    "term",
    ["x:I(z > 5)", "where(g == 'a', x, 0)", "maximum(x, 5)", "I(1 / x)", "bs(x, df=3, degree=1)"],
)
def test_a_kink_or_another_variables_step_is_no_step(term):
    assert not shapes.has_step(design(term), "x")


@pytest.mark.parametrize(
    ("terms", "straight", "monotone"),
    [
        ("x * g + log(z):x", True, True),
        ("I((x - 3) / 10)", True, True),
        ("scale(x)", True, True),
        ("log(x) * g", False, True),
        ("I(10 / x)", False, True),
        ("I((x - 5)**2)", False, False),
        ("x + x:I(x)", False, False),
        ("sin(x)", False, False),
    ],
)
def test_straight_and_monotone(terms, straight, monotone):
    found = design(terms)
    assert (shapes.is_straight(found, "x"), shapes.is_monotone(found, "x")) == (straight, monotone)


def test_a_columns_name_says_nothing_of_its_shape():
    name = "floor(x) > 1:2"
    found = design(f"`{name}`", ROWS.rename(columns={"x": name}))
    assert shapes.is_straight(found, name)
    assert not shapes.has_step(found, name)


@pytest.mark.parametrize(
    ("terms", "kept"),
    [
        ("x + I(x**2) + z", ["z"]),
        ("bs(x, df=3) * g", ["g[T.b]"]),
        ("poly(x, 2) + log(z)", ["log(z)"]),
        ("x + I(x > 5)", ["x", "I(x > 5)"]),
    ],
)
def test_bases(terms, kept):
    found = design(terms)
    left_out = {0}.union(*shapes.bases(found).values())
    assert [term for j, term in enumerate(found.terms) if j not in left_out] == kept
