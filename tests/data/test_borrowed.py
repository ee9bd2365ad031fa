"""Data that the caller changes after a model was made of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bayeslogit as bl
from bayeslogit.data.borrowed import Borrowed
from bayeslogit.data.training import from_arrays, from_formula
from bayeslogit.errors import DataError

CHANGES = {
    "last bit": lambda x: x.__setitem__((777, 2), np.nextafter(x[777, 2], 9)),
    "last value": lambda x: x.__setitem__((-1, -1), 0),
    "two rows swapped": lambda x: x.__setitem__([5, 6], x[[6, 5]]),
    "two columns swapped": lambda x: x.__setitem__((..., [0, 1]), x[:, [1, 0]]),
    "a column's sign": lambda x: np.negative(x[:, 1], out=x[:, 1]),
    "every sign": lambda x: np.negative(x, out=x),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("lend", [lambda x: [x], lambda x: x.T], ids=["matrix", "columns"])
def test_any_change_is_noticed(change, order, lend):
    x = np.asarray(np.random.default_rng(0).random((300_000, 4)), order=order)
    borrowed = Borrowed(lend(x))
    borrowed.require_unchanged()
    CHANGES[change](x)
    with pytest.raises(DataError, match="changed after the model was made"):
        borrowed.require_unchanged()


def test_a_frame_is_safe_from_changes_that_pandas_does_not_see():
    x, w, g = np.arange(6.0), np.ones(6), pd.Categorical(list("ababab"))
    frame = pd.DataFrame({"y": [0, 1, 1] * 2, "x": x, "g": g}, copy=False)
    data = from_formula("y ~ x + g", frame, offset=w)
    x[:], w[:], g[:] = 9, 9, "a"
    (kept,) = data.frames.collect(lambda frame: frame)
    assert kept[["x", "g", "offset"]].to_numpy().tolist() == [[i, "ab"[i % 2], 1] for i in range(6)]


def test_a_categorical_outcome_is_copied():
    y = pd.Series(pd.Categorical(["no", "yes", "yes"]))
    data = from_arrays(np.arange(3.0), y)
    y.array[:] = "no"
    assert_array_equal(data.frames.collect(lambda frame: frame)[0]["y"], [0, 1, 1])


USES = {
    "effect": lambda model, fit, export: fit.effect("x1"),
    "predict": lambda model, fit, export: fit.predict(),
    "loo": lambda model, fit, export: bl.loo(fit),
    "save": lambda model, fit, export: bl.save(fit, "fit.nc", data=True),
    "fit": lambda model, fit, export: model.fit(),
    "mle": lambda model, fit, export: model.mle(),
    "prior predictive": lambda model, fit, export: model.prior_predictive(draws=2),
    "earlier export": lambda model, fit, export: export["log_likelihood"]["y"].to_numpy(),
}


@pytest.mark.parametrize("form", ["array", "frame", "formula"])
def test_large_data_that_change_after_the_fit_are_refused(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(420_000, 11)), rng.integers(0, 2, 420_000)
    x[:, 0] = y
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(11)], copy=False)
    if form == "formula":
        model = bl.Model("x0 ~ .", frame)
    else:
        model = bl.Model.from_arrays(x if form == "array" else frame, rng.permutation(y))
    fit = model.fit(draws=8, seed=1)
    export, new = fit.to_arviz(), frame[:3].copy()
    before = fit.predict(new)
    x[1234, 1] += 1
    if form == "formula" and pd.__version__ < "3":  # which copies the columns that are chosen
        assert model.data.frames.collect(lambda rows: rows.x1[1234]) == [
            pytest.approx(x[1234, 1] - 1)
        ]
        return
    for use in USES.values():
        with pytest.raises(DataError, match="changed after the model was made"):
            use(model, fit, export)
    pd.testing.assert_frame_equal(fit.predict(new), before)
