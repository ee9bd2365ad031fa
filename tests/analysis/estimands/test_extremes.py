import numpy as np
import pytest
from scipy import stats

from bayeslogit.analysis.estimands.extremes import widest_gap


def test_the_interval_is_tukeys_for_independent_points():
    curve = np.random.default_rng(0).normal(size=(6, 40_000))
    limit = stats.norm.isf((1 - widest_gap(curve, 0.95).coverage) / 2)
    assert limit == pytest.approx(stats.studentized_range.ppf(0.95, 6, np.inf) / 2**0.5, abs=0.03)


@pytest.mark.parametrize("points", [8, 50])
def test_noise_is_seldom_clear_though_some_pair_usually_is(points):
    rng = np.random.default_rng(0)
    noise, centres = rng.normal(size=(points, 500)), rng.normal(size=(100, points, 1))
    assert np.mean([widest_gap(centre + noise, 0.95).clear for centre in centres]) <= 0.1
    assert np.mean(np.ptp(centres, axis=1) / 2**0.5 > 1.96) > 0.35


def test_a_clear_difference_beats_a_larger_doubtful_one():
    noise = np.random.default_rng(0).normal(size=(3, 2000))
    gap = widest_gap(np.array([[0], [1], [5]]) + np.array([[0.1], [0.1], [9]]) * noise, 0.95)
    assert (gap.first, gap.second, gap.clear) == (0, 1, True)
