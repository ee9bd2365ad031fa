"""Text that should not become a factor unnoticed: numbers, dates, identifiers, second spellings."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from bayeslogit.data.columns import NUMBER, Level, Origin, RowError, meaning
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.errors import DataError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})([ t,].*)?"  # 2020-1-31, 31/1/20
    rf"|(\d\d?(st|nd|rd|th)?[-/. ]*{_MONTH}([-/, ]+\d{{2,4}})?"  # 31-Jan-20
    rf"|([a-z]+, )?{_MONTH}[-/ ]+\d{{1,4}}(st|nd|rd|th)?(,? \d{{4}})?)([ ,]+\d\d?:.*)?"  # Jan 31, 2020
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d\d?:\d\d(:\d\d)?( ?[ap]m)?",  # 2020-01, 14:30
    re.IGNORECASE,
)
_GROUPED = re.compile(r"[-+−]?\d[\d.,' \xa0\u202f]*")  # 1,5 or 1 200
_QUANTITY = re.compile(r"[-+(]?[$€£¥]? ?[-+]?\d[\d.,]* ?[^\d\s]{0,6}")  # $5, 45%, 12 kg
_FEW = 12  # so few distinct quantities, such as doses of "5 mg" and "10 mg", are meant as levels
_NAMES_ROWS = re.compile(r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$")


class Seen(NamedTuple):
    """How many cases have a level, and the first row that does."""

    cases: float
    row: int


def is_number(level: Level) -> bool:
    """Whether text is a plain number."""
    return NUMBER.fullmatch(str(level).strip()) is not None


def check_is_factor(name: str, origin: Origin, seen: Mapping[Level, Seen]) -> None:
    """Refuse a column that the formula does not wrap in ``C()``, unless it looks like a factor."""
    if origin == "category":
        return
    insist = f"or write C({name if name.isidentifier() else f'`{name}`'}) if each value is a level"
    total = sum(cases for cases, _ in seen.values())

    def mostly(test: Callable[[str], object]) -> bool:
        return sum(s.cases for level, s in seen.items() if test(str(level).strip())) > total / 2

    if origin == "date" or mostly(_DATE.fullmatch):
        remedy = f"Turn it into a number, such as the days since a start, {insist}"
        raise _first(f"Column {name!r} holds dates or times, such as", seen, remedy)
    if mostly(lambda text: is_number(text) or _GROUPED.fullmatch(text)) or (
        len(seen) > _FEW and mostly(_QUANTITY.fullmatch)
    ):
        raise numbers_as_text(name, seen, insist)
    rows_each = 10 if _NAMES_ROWS.search(name) else 2
    if 5 < len(seen) <= MAX_COEFFICIENTS and total < rows_each * len(seen):
        raise DataError(
            f"Column {name!r} looks like an identifier: it has {len(seen):,} different values, such "
            f"as {next(iter(seen))!r:.40}, in {total:,.0f} rows. Leave it out, {insist}."
        )


def numbers_as_text(name: str, seen: Mapping[Level, Seen], other: str = "") -> RowError:
    """The refusal of a numeric column that came as text."""
    other = other and f", {other}"
    if stray := {level: where for level, where in seen.items() if not is_number(level)}:
        remedy = f"Make it a plain number or a missing value{other}"
        return _first(f"Column {name!r} is mostly numbers, but has the text", stray, remedy)
    remedy = f"Convert it with pandas.to_numeric{other}"
    return _first(f"Column {name!r} holds numbers as text, such as", seen, remedy)


def check_level_count(name: str, seen: Mapping[Level, Seen]) -> None:
    """Refuse a factor that alone is past the limit on coefficients."""
    if len(seen) > MAX_COEFFICIENTS:
        raise too_many_coefficients(
            f"column {name!r} has more than {MAX_COEFFICIENTS:,} levels",
            "Leave it out if it is an identifier, or merge its rare levels",
        )


def check_spellings(name: str, seen: Mapping[Level, Seen]) -> None:
    """Refuse levels that differ only in letter case, spaces or the way a number is written."""
    usual: dict[str, Level] = {}
    for level in sorted(seen, key=lambda level: -seen[level].cases):
        if (other := usual.setdefault(meaning(level), level)) != level:
            raise RowError(
                f"Column {name!r} has one level typed in two ways: {other!r}, and {level!r}",
                seen[level].row,
                "Make them the same or, if they do differ, list all levels in C(..., levels=[...])",
            )


def _first(problem: str, seen: Mapping[Level, Seen], remedy: str) -> RowError:
    level = min(seen, key=lambda level: seen[level].row)
    return RowError(f"{problem} {level!r:.80}", seen[level].row, remedy)
