"""Group terms in a saved fit: all comes back, and small groups are not named."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import bayeslogit as bl


@pytest.fixture(scope="module")
def visits():
    rng, patient = np.random.default_rng(1), np.arange(160) // 4
    frame = pd.DataFrame(
        {"x": rng.normal(size=160), "a/b": np.array([-1.5, 2, 10, 9])[patient % 4]}
    )
    y = rng.random(160) < 1 / (1 + np.exp(-frame.x - rng.normal(size=40)[patient]))
    return frame.assign(y=y, patient=patient + 7_654_321, name=[f"mrn:{i}" for i in patient])


@pytest.fixture(scope="module")
def fit(visits):
    formula = "y ~ x + (1 + x | `a/b`) + (1 | `a/b`:name) + (0 + x | patient)"
    return bl.Model(formula, visits, sd_prior={"patient": bl.HalfNormal(1)}).fit(draws=400, seed=1)


def assert_same_groups(loaded, fit):
    assert loaded.design.to_json()["groups"] == fit.design.to_json()["groups"]
    assert_frame_equal(loaded.group_draws, fit.group_draws, check_exact=True)
    for found, expected in ((loaded, fit), (loaded.mode, fit.mode)):
        for pair in zip(found.level_effects, expected.level_effects, strict=True):
            assert_array_equal(*pair, strict=True)


@pytest.mark.parametrize("way", ["rows", "ids", "again", "shuffled", "dask", "no ids"])
def test_everything_comes_back(fit, visits, path, way):
    bl.save(fit, path, data=way == "rows", ids={"ids": True, "no ids": False}.get(way))
    bl.save(bl.load(path), path, data=way == "rows")
    tables = {"shuffled": visits.sample(frac=1, random_state=1), "dask": dd.from_pandas(visits, 3)}
    loaded = bl.load(path, data=way in ("rows", "ids") or tables.get(way, visits))
    assert_same_groups(loaded, fit)
    assert_frame_equal(loaded.predict(visits), fit.predict(visits), check_exact=True)
    assert str(loaded) == str(fit)
    if way in ("rows", "again"):
        assert_frame_equal(loaded.effect("x"), fit.effect("x"))
        assert_frame_equal(*(bl.Model.of(f).prior_draws(5, seed=1) for f in (loaded, fit)))
        assert loaded.group_prior.calls == fit.group_prior.calls


def test_small_groups_are_not_named_and_their_order_tells_nothing(fit, path):
    def names():
        content, number = path.read_bytes(), np.int64(7_654_321)
        return [text in content for text in (b"mrn", b"76543", number.tobytes())]

    bl.save(fit, path, ids=True)
    assert all(names())
    bl.save(fit, path)
    assert not any(names())
    loaded = bl.load(path)
    assert loaded.design.groups[0].levels == (-1.5, 2, 9, 10)
    before, after = (f.level_effects[2][0, :, 0] for f in (fit, loaded))
    assert sorted(before) == sorted(after)
    assert (before == after).sum() < 6
    with pytest.raises(bl.DataError, match="needs the fitted rows"):
        bl.save(loaded, path, ids=True)
    with pytest.raises(bl.DataError, match="always names them"):
        bl.save(fit, path, data=True, ids=False)


def test_arviz_reads_the_groups_by_name(fit, path):
    import arviz as az

    bl.save(fit, path, ids=True)
    posterior = az.from_netcdf(path).posterior
    name = "cor(Intercept, x | a/b)"
    assert_allclose(posterior["group"].sel(parameter=name).values.ravel(), fit.group_draws[name])
    effect = posterior["effects_a_b"].sel(level_a_b=9, column_a_b="x")
    assert effect.dims == ("chain", "draw")
    assert_array_equal(effect.values.ravel(), fit.level_effects[0][1, 2])
    assert len(az.summary(posterior, var_names=["effects_patient"], kind="stats")) == 40
