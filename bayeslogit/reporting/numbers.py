"""Numbers as a page prints them: with the digits that their uncertainty supports."""

import math

from bayeslogit.analysis.display import amount, plural

BLANK = "–"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float | None, digits: int = 3, sign: bool = False) -> str:
    """A value to `digits` significant figures, without rounding away whole units."""
    if value is None or math.isnan(value):
        return BLANK
    if value == 0 or math.isinf(value):
        return fixed(value, 0)
    return fixed(value, digits - 1 - _magnitude(value), sign)


def short(value: float, gap: float = 1) -> str:
    """A value from the data, to three figures of the `gap` between it and another."""
    return exact(round(value, max(2 - _magnitude(gap or value or 1), 0)))


def exact(value: float) -> str:
    """A round value in full. Four digits take no comma, as they may be a year."""
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.12g}".replace("-", "−")


def fixed(value: float, places: int = 2, sign: bool = False) -> str:
    """A value to so many decimal places, or with an exponent where that would be a row of zeros."""
    if math.isnan(value):
        return BLANK
    plus = "+" if sign and round(value, max(places, 0)) else ""
    if math.isinf(value):
        text = "-∞" if value < 0 else f"{plus}∞"
    elif value and (abs(value) >= 1e7 or (abs(value) < 1e-4 and places > 6)):
        kept = max(places + _magnitude(value), 0) if abs(value) < 1 else 1
        text = (plus if value > 0 else "") + power(value, kept)
    else:
        text = f"{value:{plus}z,.{max(places, 0)}f}"
    return text.replace("-", "−")


def end(value: float, places: int, sign: bool = False) -> str:
    """An interval's end, with a further digit or two rather than a zero that hides its sign."""
    shown = next((n for n in range(places, places + 3) if round(value, n)), places)
    return fixed(value, shown, sign)


def power(value: float, places: int = 1) -> str:
    """A value as a multiple of a power of ten."""
    figures, exponent = f"{value:.{places}e}".split("e")
    return f"{figures}\u00a0×\u00a010{str(int(exponent)).translate(_RAISED)}"


def places(lower: float, upper: float) -> int:
    """The decimal places that show an interval's width to two significant figures."""
    width = upper - lower
    return max(1 - _magnitude(width), 0) if 0 < width < math.inf else 2


def ratio(value: float, lower: float, upper: float) -> str:
    """A ratio with at least two figures, and more where its interval is narrow."""
    if not 0 < value < math.inf:
        return fixed(value, 0)
    own = 2 - _magnitude(value) if value >= 1 else 1 - _magnitude(value)
    if value >= 1000 and upper > 1.1 * lower:
        value = round(value, own)
    shown = max(own, places(lower, upper))
    ambiguous = value in (lower, upper) and round(value, shown) == 1  # which side of 1 is it?
    return fixed(value, shown + ambiguous)


def percent(share: float) -> str:
    """A probability, which never rounds to an impossibility or a certainty."""
    if math.isnan(share):
        return BLANK
    if share in (0, 1):
        return f"{share:.0%}"
    if share > 0.999:
        return ">99.9%"
    if share < 1e-6:
        return "<0.0001%"
    return f"{number(100 * share, 2 if share < 0.99 else 3)}%"


def chance(share: float) -> str:
    """A share of the draws, which cannot resolve the far tails."""
    return "<0.1%" if share < 0.001 else percent(min(share, 0.9999))


def count(value: float, noun: str = "") -> str:
    """A count with its noun: 1 row, 1,046 rows."""
    return plural(value, noun) if noun else amount(value)


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(float(f"{value:.2e}"))))
