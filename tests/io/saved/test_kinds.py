"""Every kind of model comes back whole, from today's files and from those already written.

Run this file to write a missing one. Those of a released format are never written again.
"""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit, softmax

import bayeslogit as bl

FILES, PLACE = Path(__file__).parent / "files", np.arange(48)
ROWS = pd.DataFrame(
    {"x": (PLACE * 7 % 11) / 5 - 1, "y": PLACE % 5 // 3, "k": PLACE % 7 % 3 * 2 - 1}
)
ROWS = ROWS.assign(id=PLACE // 4)
ROWS.attrs["labels"] = {"x": "Dose (µg)", "other": "Not in the model"}
MODELS = {
    "groups": ("y ~ x + (1 | id)", {}),
    "ordinal": ("k ~ x", {"family": "ordinal", "levels": [-1, 1, 2, 3]}),
    "multinomial": ("k ~ x", {"family": "multinomial"}),
    "matched": ("y ~ x", {"strata": "id"}),
}


def fitted(kind, draws):
    formula, options = MODELS[kind]
    return bl.Model(formula, ROWS, **options).fit(draws=draws, seed=1)


@pytest.mark.parametrize("kind", MODELS)
def test_every_call_gives_the_same_after_loading(kind, path):
    fit = fitted(kind, 400)
    bl.save(fit, path, data=True)
    whole = bl.load(path)
    bl.save(whole, path, ids=True)
    for loaded in (whole, bl.load(path, data=ROWS), bl.load(path)):
        assert_frame_equal(loaded.predict(ROWS), fit.predict(ROWS), check_exact=True)
        assert (str(loaded), loaded.to_dict()) == (str(fit), fit.to_dict())
        assert (loaded.outcome, loaded.tally) == (fit.outcome, fit.tally)
        assert loaded.design.labels == {"x": "Dose (µg)"}
        assert_array_equal(*(f.prior.log_density(fit.draws.to_numpy()) for f in (loaded, fit)))
        if loaded.data is not None:
            assert bl.loo(loaded).elpd == pytest.approx(bl.loo(fit).elpd)
    with pytest.raises(bl.DataError, match="not the fitted rows"):
        bl.load(path, data=ROWS.assign(id=np.roll(ROWS.id, 1), k=np.roll(ROWS.k, 1)))


@pytest.mark.parametrize("kind", MODELS)
def test_the_version_2_files_still_load(kind):
    fit = bl.load(file := FILES / f"version_2_{kind}.nc", data=ROWS)
    with h5py.File(file) as arrays:
        b, x = np.concatenate(arrays["posterior/coef"]).T[..., None], ROWS.x.to_numpy()
    match kind:
        case "groups":
            effects = fit.level_effects[0][0]
            assert_allclose(1000 * effects[:, 0], FIRST_EFFECTS, atol=1)
            expected = expit(b[0] + b[1] * x + effects[ROWS.id].T)
        case "ordinal":
            expected = np.diff(expit(b[1:] - b[0] * x), axis=0, prepend=0, append=1)
        case "multinomial":
            expected = softmax([0 * b[0] * x, b[0] + b[1] * x, b[2] + b[3] * x], axis=0)
        case _:
            expected = softmax((b[0] * x).reshape(-1, 12, 4), axis=2).reshape(-1, 48)
    expected = np.moveaxis(expected, 0, -1) if fit.outcome.levels else expected
    assert_allclose(fit.predict_draws(), expected, atol=1e-6)


# Of the ids in order, at the first draw, in thousandths, as they were before saving.
FIRST_EFFECTS = [-139, -139, 255, -160, 28, -114, -13, -9, -23, 223, -204, 3]

if __name__ == "__main__":
    for kind in MODELS:
        if not (file := FILES / f"version_2_{kind}.nc").exists():
            bl.save(fit := fitted(kind, 20), file)
            print([(1000 * effects[0, :, 0]).round() for effects in fit.level_effects])
