import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl


def test_the_summary_is_that_of_pandas():
    draws = pd.DataFrame(np.random.default_rng(0).poisson(2, (501, 2)), columns=["a", "b"])
    expected = {
        "mean": draws.mean(),
        "sd": draws.std(),
        "median": draws.median(),
        "lower": draws.quantile(0.1),
        "upper": draws.quantile(0.9),
        "p_below": (draws < 2).mean(),
        "p_above": (draws > 2).mean(),
    }
    table = bl.summarise(draws, threshold=2, prob=0.8)
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))
    pd.testing.assert_series_equal(bl.summarise(draws["b"], 2, 0.8), table.loc["b"])
    cube = np.stack([draws, -draws], axis=2)
    np.testing.assert_array_equal(bl.summarise(cube, 2, 0.8).loc[1, 0], table.loc["b"])


def test_missing_and_infinite_draws():
    table = bl.summarise(np.array([[np.nan, 1, np.inf]] * 40 + [[1, 1, 1]] * 60))
    assert table.loc[0].isna().all()
    assert list(table.loc[2, ["median", "lower", "upper", "p_above"]]) == [1, 1, np.inf, 1]


def test_refusals(births_fit):
    for wrong in (births_fit, 0.5, [], ["a", "b"]):
        with pytest.raises(bl.DataError, match="effect_draws"):
            bl.summarise(wrong)
    with pytest.raises(bl.DataError, match="threshold"):
        bl.summarise(births_fit.draws, threshold="5%")
