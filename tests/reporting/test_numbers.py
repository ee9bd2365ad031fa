import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeslogit.reporting import numbers
from bayeslogit.reporting.style import wrap


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (numbers.percent(0.312), "31%"),
        (numbers.percent(0.9962), "99.6%"),
        (numbers.percent(0.99999), ">99.9%"),
        (numbers.percent(0.000123), "0.012%"),
        (numbers.chance(0), "<0.1%"),
        (numbers.chance(1), ">99.9%"),
        (numbers.ratio(1.000123, 1.00004, 1.00021), "1.00012"),
        (numbers.ratio(1.004, 1.004, 3), "1.004"),
        (numbers.ratio(38661.2, 32, 6.5e10), "38,700"),
        (numbers.ratio(6.5e10, 32, 6.5e10), "6.5\u00a0×\u00a010¹⁰"),
        (numbers.ratio(float("inf"), 2, float("inf")), "∞"),
        (numbers.end(-0.3, 0, sign=True), "−0.3"),
        (numbers.short(2013.0, 6), "2013"),
        (numbers.short(51.50012, 0.0002), "51.50012"),
        (numbers.count(1, "row"), "1 row"),
        (numbers.count(1046, "row"), "1,046 rows"),
    ],
)
def test_wording(text, expected):
    assert text == expected


@given(st.floats(1e-4, 1e6), st.floats(1e-5, 5))
def test_a_ratios_interval_keeps_its_width(lower, growth):
    upper = lower * (1 + growth)
    ends = (numbers.ratio(end, lower, upper).replace(",", "") for end in (lower, upper))
    assert tuple(map(float, ends)) == pytest.approx((lower, upper), abs=0.06 * (upper - lower))


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"])), st.integers(5, 40))
def test_wrapping_keeps_every_letter_within_the_width(label, width):
    wrapped = wrap(label, width)
    assert "".join(wrapped.split()) == "".join(label.split())
    assert all(len(line) <= width + 1 for line in wrapped.split("\n"))
