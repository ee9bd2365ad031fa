import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslogit as bl
from bayeslogit.analysis.estimands import overview


def assay_with(second):
    doses = np.array([1, 2, 4, 8, *second], float)
    dead = [2, 6, 12, 17, 3, 9, 13, 18]
    rows = pd.DataFrame({"dose": doses, "drug": np.repeat(["a", "b"], 4), "dead": dead, "n": 20})
    return bl.Model("dead ~ drug * log(dose)", rows, trials="n").fit(draws=500, seed=1)


def test_no_average_takes_a_compound_beyond_its_doses():
    fit = assay_with([4, 8, 16, 32])
    table = overview.effects(fit).set_index("variable")
    intercept, drug, slope, more = fit.draws.to_numpy().T
    logs = np.log([[4], [8]])
    gaps = expit(intercept + drug + (slope + more) * logs) - expit(intercept + slope * logs)
    assert table.loc["drug", "mean"] == pytest.approx(gaps.mean())
    assert table.loc["dose", ["reference", "value"]].tolist() == [4, 8]
    assert "dose is from 4 to 8" in table.attrs["note"]
    curve = overview.curves(fit)["dose"]
    assert (curve.index.min(), curve.index.max()) == (4, 8)


@pytest.mark.parametrize(("lowest", "left"), [(8, ["drug"]), (9, [])])
def test_one_shared_dose_or_none(lowest, left):
    assert overview.effects(assay_with([lowest, 16, 32, 64]))["variable"].tolist() == left


def test_the_same_doses_for_all_change_nothing():
    assert overview.effects(assay_with([1, 2, 4, 8])).attrs["note"] is None


def test_a_page_without_averages_says_why(tmp_path):
    bl.report(assay_with([9, 16, 32, 64]), tmp_path / "page.html")
    assert "no range of dose in common" in (tmp_path / "page.html").read_text("utf-8")
