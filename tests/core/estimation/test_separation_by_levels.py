"""The shortcuts for many levels, against a search of the whole cone."""

import numpy as np
import pytest

import bayeslogit as bl
from bayeslogit.core.estimation import separation as searched
from bayeslogit.core.estimation.collinearity import span, within_levels
from bayeslogit.core.estimation.separation.components import by_components
from bayeslogit.core.estimation.separation.levels import among_levels
from tests.core.test_low_rank import shops


@pytest.fixture
def search(monkeypatch):
    for shortcut in ("among_levels", "by_components"):
        monkeypatch.setattr(searched, shortcut, lambda rows: None)
    return searched.separation


def comparisons(formula, data, **options):
    return bl.Model(formula, data, **options)._likelihood.comparisons


@pytest.mark.parametrize("formula", ["0 + C(shop) + x", "size + x + C(shop)", "C(shop) + rare"])
@pytest.mark.parametrize("pure", [{}, {3: 0, 9: 1}, {0: 0, 3: 0, 9: 1}])
def test_pure_levels(search, formula, pure):
    data = shops(900).assign(size=lambda frame: frame["size"] + 1)
    data["y"] = data.shop.map(pure).fillna(data.open)
    data["rare"] = data.y * (data.x > 1.8)
    rows = comparisons(f"y ~ {formula}", data)
    expected = search(rows)
    assert bool(expected) == bool(pure or "rare" in formula)
    np.testing.assert_equal(among_levels(rows), expected)
    np.testing.assert_equal(by_components(rows), expected)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x * C(shop)", "binomial"),
        ("rank ~ x + C(shop)", "ordinal"),
        ("rank ~ x + C(shop)", "multinomial"),
    ],
)
def test_components(search, formula, family):
    rows = comparisons(formula, shops(300), family=family)
    expected = search(rows)
    assert expected
    np.testing.assert_equal(by_components(rows), expected)


@pytest.mark.parametrize("formula", ["x + size", "x + z + near", "big", "C(day) + I(day / 3)"])
def test_collinear_columns(formula):
    rows = comparisons(f"y ~ {formula} + C(shop)", shops())
    assert within_levels(rows).collinear == span(rows).collinear != []
