import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bayeslogit.analysis import distinct as module
from bayeslogit.analysis.distinct import distinct

matrices = arrays(
    float,
    st.tuples(st.integers(0, 30), st.integers(1, 4)),
    elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, 1e300, 0.1]),
)


@given(matrices)
def test_distinct_rows_rebuild_the_matrix_in_an_order_of_their_own(x):
    first, place = distinct(x)
    assert np.array_equal(x[first][place], x)
    assert len(first) == len(set(map(tuple, x)))
    assert np.array_equal(x[::-1][distinct(x[::-1])[0]], x[first])


def test_rows_whose_keys_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(module, "_hash", lambda x: np.zeros(len(x), np.uint64))
    first, place = distinct(np.array([[1.0, 2], [2, 1], [1, 2]]))
    assert (first.tolist(), place.tolist()) == ([0, 1], [0, 1, 0])
