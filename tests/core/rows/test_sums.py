import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeslogit.core.rows import Block, Rows, spread
from bayeslogit.core.rows.parts import InMemory


@given(st.lists(st.integers(0, 3000), max_size=4), st.sampled_from([None, 1000]))
def test_a_sum_does_not_depend_on_how_the_rows_are_parted(cuts, per_row):
    x = np.arange(9000.0).reshape(3000, 3)
    parts = [Block(piece, np.ones(len(piece))) for piece in np.split(x, sorted(cuts))]
    rows = Rows(InMemory(parts), 3000, 3)
    total, count = rows.sum(lambda block: (block.x.sum(axis=0), len(block)), per_row)
    assert (total.tolist(), count) == (x.sum(axis=0).tolist(), 3000)
    assert np.array_equal(rows.pilot.x, x)


@pytest.mark.parametrize("period", [2, 7, 10, 50])
def test_a_sample_is_in_step_with_no_period(period):
    picks = spread(100_000, 0.02)
    assert len(set(picks)) == 2000
    assert np.bincount(picks % period) == pytest.approx(2000 / period, rel=0.15)
