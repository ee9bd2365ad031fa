import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeslogit.analysis.display import to_precision


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.46077, 0.0414, "0.4608"),
        (-0.00001, 0.5, "0.000"),
        (-60717.3, 5181, "-60,717"),
        (1.28312e-9, 4.4e-10, "1.283e-09"),
        (3.21234e12, 2e11, "3.212e+12"),
        (1.5, float("nan"), "1.5"),
    ],
)
def test_examples(value, error, text):
    assert to_precision([value], error) == [text]


@given(st.floats(-1e4, 1e4), st.integers(-40, 40))
def test_text_is_short_and_well_within_the_error(size, exponent):
    error = 10.0**exponent
    (text,) = to_precision([size * error], error)
    assert abs(float(text.replace(",", "")) - size * error) <= error / 100
    assert len(text) <= 16
