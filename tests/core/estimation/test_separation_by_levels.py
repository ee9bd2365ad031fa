"""The shortcuts for many levels, against a search of the whole cone."""

import numpy as np
import pytest
from scipy.linalg import null_space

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


@pytest.mark.parametrize(
    ("term", "others"),
    [("I(size * z / z)", []), ("I(2000 + 10 * size + x / 10)", ["x"])],
)
def test_collinear_but_for_rounding(term, others):
    model = bl.Model(f"y ~ C(shop) + x + {term}", shops().assign(size=lambda f: f["size"] + 2))
    assert model.collinear() == [*model.terms[:55], *others, model.terms[-1]]
    with pytest.raises(bl.DataError, match="no unique maximum-likelihood"):
        model.mle()


def test_a_level_that_no_dependence_reaches_is_not_collinear():
    data = shops(1100)
    data.loc[data.shop.isin([0, 5]), "open"] = 0
    model = bl.Model("y ~ C(shop) * open", data)
    x = np.asarray(model.data.rows.pilot.x)
    free = np.linalg.norm(null_space(x), axis=1) > 1e-8
    assert model.collinear() == list(np.array(model.terms)[free])


def test_separation_spreads_only_within_a_nested_factor():
    data = shops(1500).assign(town=lambda frame: frame.shop // 5)
    data["y"] = data.open * (data.shop != 12)
    expected = [*(f"C(shop)[T.{shop}]" for shop in range(10, 15)), "C(town)[T.2]"]
    assert list(bl.Model("y ~ C(shop) + C(town)", data).separation()) == expected
