"""A saved fit comes back the same, for ever, and a bad file is refused."""

import json
import shutil
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import bayeslogit as bl

VERSION_1 = Path(__file__).parent / "files" / "version_1.nc"
COUNT = 60


def reloaded(fit, path):
    bl.save(fit, path, data=True)
    return bl.load(path)


MODELS = {
    "factors": ("y ~ 群 * flag + C(site)", {}, {}),
    "transforms": ("y ~ bs(`dose µg`, df=4) + poly(shift, 2) + scale(n)", {}, {}),
    "amounts": ("y ~ flag", {"trials": "n", "weights": "site", "offset": "shift"}, {}),
    "flat": ("I(shift > 0) ~ n", {"prior": bl.Flat()}, {"draws": 403}),
    "powers": ("y ~ flag", {"power_weights": "dose µg"}, {}),
    "survey": ("y ~ flag + n", {"sampling_weights": "dose µg", "cluster": "ward"}, {}),
    "chains": ("y ~ n", {"prior": {"n": bl.StudentT(3)}}, {"sampler": "hmc"}),
}


@pytest.mark.filterwarnings("ignore:The file holds no rows")
@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("name", [*MODELS, "arrays"])
def test_every_call_gives_the_same_after_loading(frame, path, name, kept):
    if name == "arrays":
        new = np.c_[np.ones(COUNT), frame["shift"]].astype(np.float32)
        fit = bl.Model.from_arrays(new, frame.y).fit(draws=400, seed=1)
    else:
        formula, options, sampling = MODELS[name]
        new, fit = (
            frame,
            bl.Model(formula, frame, **options).fit(seed=1, **{"draws": 400} | sampling),
        )
    bl.save(reloaded(fit, path), path, data=kept)
    loaded = bl.load(path, data=kept or ((new, frame.y) if name == "arrays" else frame))
    assert (loaded.outcome, loaded.design_based) == (fit.outcome, name == "survey")
    assert loaded.design.to_json() == fit.design.to_json()
    variable = list(fit.design.variables)[-1]
    for call in (lambda f: f.draws, lambda f: f.predict(new), lambda f: f.predict()):
        assert_frame_equal(call(loaded), call(fit), check_exact=True)
    assert_frame_equal(loaded.effect(variable), fit.effect(variable))
    assert_series_equal(bl.Model.of(loaded).map().se, fit.mode.se)
    assert (str(loaded), loaded.request) == (str(fit), fit.request)
    assert loaded.to_dict() == fit.to_dict()
    assert bl.loo(loaded).elpd == pytest.approx(bl.loo(fit).elpd)
    assert loaded.data.rows.resolution == fit.data.rows.resolution


def test_no_field_of_a_fit_is_forgotten(fit, path):
    full = replace(fit, diagnostics={"rhat": 1.0}, prior=replace(fit.prior, widened=True))
    loaded = reloaded(full, path)
    for before, after in ((full, loaded), (full.prior, loaded.prior)):
        for name, value in vars(before).items():
            if isinstance(value, str | int | float | dict | tuple):
                assert getattr(after, name) == value


def test_a_new_process_predicts_identically(fit, frame, path):
    bl.save(fit, path)
    frame.to_parquet(new := path.with_name("new.parquet"))
    code = "import sys, bayeslogit as bl; a = sys.argv; print(bl.load(a[1]).predict(bl.read_table(a[2])).values.tolist())"  # noqa: E501
    printed = subprocess.check_output([sys.executable, "-c", code, path, new])
    assert json.loads(printed) == fit.predict(frame).to_numpy().tolist()


def test_arviz_opens_the_file(fit, path):
    import arviz as az

    bl.save(fit, path)
    tree = az.from_netcdf(path)
    assert dict(tree.posterior["coef"].sizes) == {"chain": 4, "draw": 100, "term": 4}
    assert list(tree.posterior["term"].values) == list(fit.draws)
    assert_allclose(az.summary(tree, round_to="none")["mean"], fit.draws.mean())


DAYS = pd.date_range("2024-03-01", periods=COUNT, tz="Europe/Oslo")
INDEXES = {
    "repeats": pd.Index([3, 1] * 30, name="y"),
    "dates": DAYS,
    "periods": DAYS.tz_localize(None).to_period("M"),
    "categories": pd.CategoricalIndex(list("ba") * 30, categories=list("ba")),
    "intervals": pd.interval_range(0, COUNT),
    "several": pd.MultiIndex.from_arrays([["é", "e"] * 30, DAYS], names=["x", None]),
    "cut": pd.CategoricalIndex(pd.cut(np.arange(COUNT) + 0.5, [0, 10, 30.5, 60])),
    "cut dates": pd.MultiIndex.from_arrays(
        [pd.cut(DAYS.tz_localize(None), 3), range(COUNT)], names=["when", "y"]
    ),
    "cut zoned dates": pd.CategoricalIndex(pd.cut(DAYS, 3)),
    "categories of dates": pd.CategoricalIndex(DAYS),
    "categories of periods": pd.CategoricalIndex(DAYS.tz_localize(None).to_period("M")),
    "stepped": pd.RangeIndex(0, 2 * COUNT, 2),
}


@pytest.mark.parametrize("name", [*INDEXES, "mixed"])
def test_row_labels(frame, path, name):
    index = INDEXES.get(name, pd.Index([1, "a", (2, 3)] * 20))
    fit = bl.Model("y ~ n", frame.set_axis(index)).fit(draws=100, seed=1)
    expected = pd.Index(list(index)) if name.startswith("categories of") else index
    if name in ("mixed", "cut zoned dates"):
        expected = pd.Index([str(label) for label in index])
    found = reloaded(fit, path).predict().index
    assert (list(found), found.names, found.dtype) == (list(expected), index.names, expected.dtype)


def test_the_version_1_file_still_loads():
    """It holds `dead ~ scale(log(dose)) + sex + C(batch)`, with trials, on the rows below."""
    dose, sex, batch = np.tile([1.0, 2, 4, 8], 2), ["♀"] * 4 + ["♂"] * 4, [1, 2] * 4
    z = (np.log(dose) - np.log(dose).mean()) / np.log(dose).repeat(10).std(ddof=1)  # 10 trials
    x = np.c_[np.ones(8), z, np.arange(8) > 3, np.arange(8) % 2]
    with h5py.File(VERSION_1) as file:
        draws = file["posterior/coef"][...].reshape(-1, 4)
    expected = 1 / (1 + np.exp(-draws @ x.T))

    fit = bl.load(VERSION_1)
    assert list(fit.draws) == ["Intercept", "scale(log(dose))", "sex[T.♂]", "C(batch)[T.2]"]
    assert_allclose(fit.predict_draws({"dose": dose, "sex": sex, "batch": batch}), expected)
    assert_allclose(fit.predict_draws(), expected)
    assert_allclose(bl.Model.of(fit).map().coef, fit.mode.coef)
    assert "dead out of n, in 41 of 80 cases" in str(fit)


def test_version_1_transforms_offsets_and_arrays_still_load():
    from formulaic import model_matrix

    rows = pd.DataFrame({name: np.sin(np.arange(30) * i) for i, name in enumerate("abcde", 1)})
    fit = bl.load(VERSION_1.with_name("version_1_transforms.nc"))
    right = "poly(a, 2) + bs(b, df=4) + cr(c, df=3, constraints='center') + center(d)"
    log_odds = fit.draws.to_numpy() @ model_matrix(right, rows).to_numpy().T + rows.e.to_numpy()
    assert_allclose(fit.predict_draws(rows), 1 / (1 + np.exp(-log_odds)))

    fit = bl.load(VERSION_1.with_name("version_1_arrays.nc"))
    assert_allclose(
        fit.predict_draws(), 1 / (1 + np.exp(-fit.draws.to_numpy() @ rows.T.to_numpy()))
    )


def test_a_version_1_formula_with_slips_still_loads():
    """It was typed as `y ~ (a + b)* *((2)) + I(c - 1):--d`."""
    fit = bl.load(VERSION_1.with_name("version_1_slips.nc"))
    assert fit.terms == ("Intercept", "a", "b", "I(c - 1)", "d", "a:b")
    a, b, c, d = np.sin(np.outer([1, 2, 3, 4], np.arange(30)))
    log_odds = fit.draws.to_numpy() @ [np.ones(30), a, b, c - 1, d, a * b]
    assert_allclose(fit.predict_draws(), 1 / (1 + np.exp(-log_odds)))
    with pytest.raises(bl.DataError, match="Cannot read the formula"):
        bl.Model("y ~ a:--b", {"y": [0, 1], "a": [1, 2], "b": [1, 3]})


def test_version_1_rows_that_are_labelled_by_cut_still_load():
    fit = bl.load(VERSION_1.with_name("version_1_intervals.nc"))
    bands = pd.CategoricalIndex(pd.cut([30, 50.5, 70], [19, 40, 60, 80]), name="age")
    assert_frame_equal(fit.predict(), fit.predict({"age": [30, 50.5, 70]}).set_axis(bands))


@pytest.mark.parametrize("data", [True, False])
def test_version_1_fractional_weights_are_powers(data):
    """It holds `y ~ age` on the ages 20 to 79, with `weights` of age / 40."""
    fit = bl.load(VERSION_1.with_name("version_1_fractional_weights.nc"), data=data)
    assert (fit.outcome.weighting, fit.outcome.given) == ("power", {"power_weights": "w"})
    assert fit.tally.cases == pytest.approx(sum(range(20, 80)) / 40)
    if data:
        assert_allclose(bl.Model.of(fit).map().coef, fit.mode.coef)


def test_a_newer_or_foreign_file_is_refused(path):
    shutil.copy(VERSION_1, path)
    with h5py.File(path, "r+") as file:
        file.attrs["bayeslogit_format_version"] = 3
    with pytest.raises(bl.DataError, match=r"version 3.*Upgrade"):
        bl.load(path)
    h5py.File(path, "w").close()
    with pytest.raises(bl.DataError, match="not written by bayeslogit"):
        bl.load(path)
    with pytest.raises(bl.DataError, match="no such file"):
        bl.load(path.with_name("absent.nc"))


def test_damage_anywhere_is_an_error_or_changes_nothing(path):
    content, good = VERSION_1.read_bytes(), bl.load(VERSION_1)
    for damaged in (b"", b"y,x\n1,2\n", content[:-100]):
        path.write_bytes(damaged)
        with pytest.raises(bl.DataError, match="damaged"):
            bl.load(path)
    for place in range(0, len(content), 211):
        path.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
        try:
            loaded = bl.load(path)
        except bl.DataError:
            continue
        assert_array_equal(loaded.predict_draws(), good.predict_draws())
        assert loaded.to_dict() == good.to_dict()


def test_a_saved_formula_passes_the_guard(path):
    shutil.copy(VERSION_1, path)
    with h5py.File(path, "r+") as file:
        saved = json.loads(file.pop("bayeslogit/description")[...].tobytes())
        saved["design"]["formula"] = f"dead ~ I(open({str(path) + '.made'!r}, 'w'))"
        content = json.dumps(saved).encode()
        file["bayeslogit/description"] = np.frombuffer(content, np.uint8)
        file["bayeslogit/description"].attrs["crc32"] = zlib.crc32(content)
    with pytest.raises(bl.DataError, match=r"fit\.nc: .*\bopen\b"):
        bl.load(path)
    assert list(path.parent.iterdir()) == [path]


def test_labels_of_rows_that_were_not_fitted_stay_out(frame, path):
    consenting = frame.astype({"name": "category"}).set_index("name")[:50]
    bl.save(bl.Model("y ~ shift", consenting).fit(draws=40, seed=1), path, data=True)
    assert b"patient49" in path.read_bytes()
    assert b"patient59" not in path.read_bytes()


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_wide_fit_loads_without_a_warning(path):
    rng = np.random.default_rng(1)
    wide = pd.DataFrame(rng.normal(0, 0.01, (40, 120))).add_prefix("x").assign(y=[0, 1] * 20, n=2)
    fit = bl.Model("y ~ .", wide, weights="n", prior=bl.Normal(0, 0.1)).fit(draws=40, seed=1)
    assert_allclose(reloaded(fit, path).predict_draws(), fit.predict_draws())
