"""Models with many levels, against the same models with every matrix written out."""

import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.core.linalg import gram, row_norms, whitener
from bayeslogit.core.low_rank import LowRank, arrow, log_determinant, low_rank, solve, stacked
from bayeslogit.core.rows.coded import coded
from bayeslogit.data.formula import anatomy, layout


def shops(rows=700, levels=55, seed=0, slope=0.5):
    rng = np.random.default_rng(seed)
    shop, day = (rng.permutation(np.arange(rows) % count) for count in (levels, 52))
    x, z = rng.normal(size=(2, rows))
    latent = slope * x + rng.normal(size=levels)[shop] + rng.logistic(size=rows)
    return pd.DataFrame(
        {"shop": shop, "day": day, "x": x, "z": z, "y": 1 * (latent > 0)}
        | {"rank": np.digitize(latent, [-1, 1]), "n": 1 + day % 3, "open": 1 * (z > 0)}
        | {"near": x + z / 50, "size": np.sin(shop), "big": 1 * (shop < 9), "time": 1e9 + z}
    )


@pytest.fixture
def written_out(monkeypatch):
    """Build a model as if none of its columns were dummies."""

    def build(*arguments, **options):
        with monkeypatch.context() as patch:
            for module in (anatomy, layout):
                patch.setattr(module, "MANY_LEVELS", np.inf)
            model = bl.Model(*arguments, **options)
            assert coded(model.data.rows.pilot.x) is None
            assert low_rank(model.prior.root) is None
        return model

    return build


def test_it_acts_as_its_array():
    rng = np.random.default_rng(0)
    rows, columns = (rng.permutation(12)[:9] for _ in range(2))
    thin = LowRank(rows, columns, *(rng.normal(size=size) for size in (9, (12, 4), (4, 12))))
    some = rng.normal(size=(12, 3))
    for use in [
        lambda m: m @ some,
        lambda m: some[:, 0] @ m.T / 2,
        lambda m: m @ m.T @ (m / 3),
        lambda m: m[2:7],
        lambda m: m[:, [5, 1]],
        lambda m: m[np.arange(12) > 8],
        lambda m: m[3],
        lambda m: m[:, 3],
        lambda m: solve(m, some),
        lambda m: stacked([some.T, m]),
        row_norms,
        log_determinant,
    ]:
        np.testing.assert_allclose(np.asarray(use(thin)), use(np.asarray(thin)), atol=1e-10)


def test_the_default_prior_keeps_the_hessian_an_arrow():
    model = bl.Model("y ~ x + C(shop) + C(day)", shops())
    x, root = model.data.rows.pilot.x, np.asarray(model.prior.root)
    total = model.prior.added_to(gram(x, np.ones(len(x))), np.zeros(len(root)))
    assert arrow(total) is not None
    plain, white = np.asarray(x).T @ np.asarray(x) + root.T @ root, np.asarray(whitener(total))
    np.testing.assert_allclose(np.asarray(total), plain, atol=1e-10)
    np.testing.assert_allclose(white.T @ plain @ white, np.eye(len(root)), atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + C(shop, Treatment(7)) + open", {"weights": "n", "offset": "z"}),
        ("y ~ 0 + C(shop) + x", {"link": "cloglog"}),
        ("y ~ C(day) + x + C(shop)", {}),
        ("y ~ x * C(shop)", {}),
        ("y ~ x + near + size + big + C(shop)", {}),
        ("y ~ x + near + open + C(shop)", {}),
        ("y ~ 0 + C(shop) + I(size + z / 50)", {}),
        ("y ~ I(size + z / 50) + big + C(shop) + C(day)", {}),
        ("y ~ time + C(shop)", {"cluster": "day"}),
        ("y ~ x + C(shop)", {"prior": {"x": bl.Normal(1, 0.1)}}),
        ("y ~ x + C(shop)", {"prior": bl.StudentT(7, 0, 2)}),
        ("y ~ x + C(shop)", {"prior": bl.Normal(0, np.linspace(1, 2, 56))}),
        ("y ~ x + C(shop)", {"sampling_weights": "n", "cluster": "day"}),
        ("y ~ x + C(shop)", {"cluster": "shop"}),
        ("y ~ x + C(shop)", {"sampling_weights": "n"}),
        ("rank ~ x + C(shop)", {"family": "ordinal"}),
        ("rank ~ x + C(shop)", {"family": "multinomial"}),
    ],
)
def test_the_mode_is_that_of_the_plain_way(written_out, formula, options):
    data = shops()
    found, plain = (build(formula, data, **options).map() for build in (bl.Model, written_out))
    np.testing.assert_allclose(found.coef / plain.se, plain.coef / plain.se, atol=1e-5)
    np.testing.assert_allclose(found.se, plain.se, rtol=1e-5)


def test_a_levels_own_measurement_inverts_no_large_matrix(monkeypatch):
    sizes, inverse = [], np.linalg.inv
    monkeypatch.setattr(np.linalg, "inv", lambda a: sizes.append(len(a)) or inverse(a))
    for number in ("size", "I(size + z / 50)"):
        assert low_rank(bl.Model(f"y ~ {number} + C(shop)", shops()).prior.root) is not None
    assert 0 < max(sizes) < 10


@pytest.mark.parametrize("slope", [0.5, 25])
def test_no_order_or_coding_changes_a_prediction(slope):
    data = shops(3000, slope=slope)
    model = bl.Model("y ~ x + C(shop)", data)
    assert model.prior.widened == (slope > 1)
    expected = model.map().predict(data)
    for formula in ("y ~ C(shop, Sum) + x", "y ~ 0 + C(shop) + x"):
        np.testing.assert_allclose(bl.Model(formula, data).map().predict(data), expected, atol=1e-7)
    turned = data.assign(shop=(7 * data.shop + 3) % 55)
    found = bl.Model("y ~ x + C(shop)", turned[::-1]).map().predict(turned)
    np.testing.assert_allclose(found, expected, atol=1e-7)
    x = np.column_stack([np.ones(len(data)), data.x, np.eye(55)[data.shop, 1:]])
    found = bl.Model.from_arrays(x, data.y).map().predict(x)
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("rows", [1600, 8000])
def test_many_ordinary_levels_are_no_conflict(rows):
    assert not any(bl.Model("y ~ x + C(shop)", shops(rows, 400, s)).prior.widened for s in range(3))


def test_the_mle_and_firths_estimate_are_those_of_the_plain_way(written_out):
    data = shops(1500).assign(y=lambda frame: frame.open)
    found, plain = (build("y ~ x + C(shop)", data) for build in (bl.Model, written_out))
    for name in ("mle", "firth"):
        ours, theirs = getattr(found, name)(), getattr(plain, name)()
        np.testing.assert_allclose(ours.coef, theirs.coef, atol=1e-6)
        np.testing.assert_allclose(ours.se, theirs.se, rtol=1e-6)


@pytest.mark.parametrize(("ones", "first"), [(1, 1), (1, 0), (0, 0)])
def test_dummies_in_arrays_are_held_as_codes(monkeypatch, ones, first):
    data = shops()
    dummies = np.eye(55)[data.shop, first:]
    x = np.column_stack([np.ones((len(data), ones)), data.open, dummies, data.x, data.n - 1])
    model = bl.Model.from_arrays(x, data.y)
    assert len(coded(model.data.rows.pilot.x).factors[0].columns) == 55 - first
    np.testing.assert_array_equal(model.data.rows.pilot.x, x)
    monkeypatch.setattr("bayeslogit.data.assembly.as_codes", lambda x: x)
    plain = bl.Model.from_arrays(x, data.y)
    np.testing.assert_allclose(model.map().coef, plain.map().coef, atol=1e-7)
    ours, theirs = (each.fit(seed=1).draws for each in (model, plain))
    np.testing.assert_allclose(ours.mean() / theirs.std(), theirs.mean() / theirs.std(), atol=0.15)
    np.testing.assert_allclose(ours.std(), theirs.std(), rtol=0.15)
