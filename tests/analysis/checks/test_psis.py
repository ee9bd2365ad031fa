import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from bayeslogit.analysis.checks import psis


@given(st.integers(30, 2000), st.floats(0.01, 20), st.floats(0.3, 1.5))
def test_both_paths_equal_arviz(count, spread, efficiency):
    rng = np.random.default_rng(count)
    against, draws = rng.uniform(-1, 1, (4, 2)), rng.normal(1, spread, (count, 2))
    log_likelihood = -np.logaddexp(0, against @ draws.T)
    elpd, k, p = array_stats.loo(log_likelihood, chain_axis=None, r_eff=efficiency)
    tail = psis.tail_length(count, efficiency)
    for table in (
        psis.from_largest(psis.largest(np.exp(-log_likelihood), tail), count),
        psis.from_log_likelihood(log_likelihood, np.ones(4), tail),
    ):
        np.testing.assert_allclose(table, np.column_stack([elpd, elpd + p, k]), atol=1e-7)


def test_a_constant_likelihood_needs_no_smoothing():
    table = psis.from_largest(psis.largest(np.full((1, 500), 2.0), 60), 500)
    assert table[0] == pytest.approx([np.log(0.5), np.log(0.5), np.nan], nan_ok=True)


def test_ratios_that_underflow_are_unreliable_but_finite():
    log_likelihood = np.random.default_rng(1).normal(-1e5, 3000, (1, 500))
    elpd, _, k = psis.from_log_likelihood(log_likelihood, np.ones(1), 60)[0]
    assert k == np.inf
    assert elpd == pytest.approx(np.log(500) - logsumexp(-log_likelihood), abs=1e-6)
