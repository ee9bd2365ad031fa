"""Text that should not become a factor unnoticed: numbers, dates, identifiers, second spellings."""

import re
from collections.abc import Callable, Mapping
from math import inf

from bayeslogit.data.columns import INFINITE, Level, RowError, meaning, spelling
from bayeslogit.data.formula.counts import LevelCounts, Seen, is_number
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.errors import DataError

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY, _CLOCK = r"\d\d?(st|nd|rd|th)?", r"\d\d?:\d\d[\d:. apmz+-]*(utc)?"
_DATE = re.compile(
    r"((\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})"  # 2020-01-31, 31/1/20
    rf"|{_DAY}[-/. ]*{_MONTH}([-/, ]*\d{{2,4}})?"  # 31-Jan-20
    rf"|([a-z]+, )?{_MONTH}[-/ ]+({_DAY}|({_DAY},? )?\d{{4}})"  # Jan 31, 2020
    rf"|(19|20)\d\d[-/](0[1-9]|1[0-2]))([ t,]+{_CLOCK})?|{_CLOCK}",  # 2020-01, 14:30
    re.IGNORECASE,
)
_DIGITS = r"[-+−]?[.,]?\d[\d.,'’ \xa0\u202f]*"
_GROUPED = re.compile(rf"""(['‘’`]|=")?{_DIGITS}"?""")  # 1,5 or 1 200 or '19 or ="19"
_MONEY = "[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR"
_AMOUNT = re.compile(  # $5, (5), 45%, 12 kg, 3.5 kg/m2
    rf"[-+(]?(({_MONEY}) ?)?{_DIGITS}(?!(st|nd|rd|th)$)"
    r"(?P<unit>([^\W\d_]|[%‰°$€£¥])[^\d\s]{0,11}[23]?)?\)?"
)
_MINUS_LAST = re.compile(rf"{_DIGITS}[-−]")  # 0.86-, as ledgers write it
_MOST_GRADES = 20  # such as 2-, 2 and 2+, or classes such as 30- and 35-
_BOUND = re.compile(rf"([<>]=?|[≤≥~]) ?{_DIGITS}")  # a measurement beyond an instrument's range
_CODE = re.compile(r"\d+([A-Z]+|[^\W\d_gmhy])")  # 4WD or 2b, but not 5g
_TOP_CLASS = re.compile(r"(>=?|≥)? ?(\d+) ?(\+|[-–] ?\d+|(or|and) (more|over|above))?")  # 3+, 3-5
_FEW_COUNTS = 12  # more, as in ages up to 90+, are a number that is cut off at the top
_STATA_MARK = re.compile(r"\.[a-z]?")
_FEW_CODES = 8  # more are not taken for levels, however they are written
_SEVERAL = 5  # so few different values prove nothing about a column
_PUNCTUATION = re.compile(r"(?<=[^\W\d]{2})[-_ ](?=[^\W\d]{2})|(?<=[^\W\d])\.$")
_LISTING = "C(..., levels=[...])"
_NAMES_ROWS = re.compile(r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$")


def check_is_factor(name: str, counts: LevelCounts, size: float) -> None:
    """Refuse a column that the formula does not wrap in ``C()``, unless it looks like a factor.

    `size` is the number of rows, or of cases if that is larger.
    """
    origin, seen = counts.origin, counts.seen
    if origin == "category":
        return
    quoted = name if name.isidentifier() else f"`{name}`"
    insist = f"or write C({quoted}) if each value is a level"
    total = sum(cases for cases, _ in seen.values())
    texts = {level: str(level).strip()[:100] for level in seen}

    def mostly(test: Callable[[str], object]) -> bool:
        passed = [cases for level, (cases, _) in seen.items() if test(texts[level])]
        return sum(passed) > total / 2 or len(passed) > max(len(seen) / 2, 2)

    if origin == "date" or mostly(_DATE.fullmatch):
        remedy = (
            "Turn it into a number, such as the days since a start, compare it with a date, as in "
            f"I({quoted} >= '2020-01-31'), {insist}"
        )
        raise _first(f"Column {name!r} holds dates or times, such as", seen, remedy)
    if mostly(_numerical(set(texts.values())).__contains__):
        raise numbers_as_text(name, counts, insist)
    rows_each = 10 if _NAMES_ROWS.search(name) else 2
    if _SEVERAL < len(seen) <= MAX_COEFFICIENTS and size < rows_each * len(seen):
        raise DataError(
            f"Column {name!r} looks like an identifier: it has {len(seen):,} different values, "
            f"such as {next(iter(seen))!r:.40}, in {size:,.0f} rows. Leave it out, {insist}."
        )


def _numerical(texts: set[str]) -> set[str]:
    """The texts that stand for numbers or amounts, as opposed to levels with digits in them."""
    plain = {text for text in texts if is_number(text) or _GROUPED.fullmatch(text)}
    signed = set(filter(_MINUS_LAST.fullmatch, texts))
    if len(signed) > _MOST_GRADES or (plain and not all(text[:-1].isdecimal() for text in signed)):
        plain |= signed
    units = {text: found["unit"] for text in texts if (found := _AMOUNT.fullmatch(text))}
    bounds = set(filter(_BOUND.fullmatch, texts))
    if _are_grouped_counts(plain, texts - plain):
        return set()
    if len(texts) > _FEW_CODES:
        return plain | units.keys() | bounds
    words = {unit for text, unit in units.items() if unit and re.match(r"\d\W+[^\W\d]", text)}
    if len(words) == len(units):  # numbered levels, each with its own word: 1 poor, 2 fair
        units = {}
    amounts = {text for text in units if not _CODE.fullmatch(text)}
    return plain | amounts | (bounds if plain else set())  # alone, "<40" and ">=40" are classes


def _are_grouped_counts(numbers: set[str], others: set[str]) -> bool:
    """Whether these are a few small counts with a class above them, as in 0, 1, 2 and 3+."""
    if not numbers or not numbers <= set(map(str, range(_FEW_COUNTS))):
        return False
    highest = max(map(int, numbers))
    classes = [found for text in others if (found := _TOP_CLASS.fullmatch(text))]
    lowest = min((int(found[2]) + (found[1] == ">") for found in classes), default=0)
    censored = any(found[1] for found in classes) and min(map(int, numbers)) > 1  # 7, 8, >10
    return lowest > highest and not censored


def numbers_as_text(name: str, counts: LevelCounts, other: str = "") -> DataError:
    """The refusal of a numeric column that came as text. `other` is a second remedy to offer."""
    seen, other = counts.seen, other and f", {other}"
    if stray := {level: where for level, where in seen.items() if not is_number(level)}:
        stray = {k: v for k, v in stray.items() if not _GROUPED.fullmatch(str(k))} or stray
        remedy = f"Make it a plain number or a missing value{other}"
        return _first(f"Column {name!r} is mostly numbers, but has the text", stray, remedy)
    if counts.unused is not None:
        return DataError(
            f"Column {name!r} is numbers, but a row that is left out has the text "
            f"{counts.unused!r:.80}. Delete any row of units or notes and convert the "
            f"column with pandas.to_numeric{other}."
        )
    remedy = f"Convert it with pandas.to_numeric{other}"
    return _first(f"Column {name!r} holds numbers as text, such as", seen, remedy)


def check_levels(name: str, seen: Mapping[Level, Seen], *, as_factor: bool = False) -> None:
    """Refuse an infinite level, and a factor that alone is past the limit on coefficients.

    There may be any number of dates, which a formula can compare, unless they are `as_factor`.
    """
    infinite: dict[Level, Seen] = {v: where for v, where in seen.items() if v in (-inf, inf)}
    if infinite:
        raise _first(f"Column {name!r} has", infinite, INFINITE)
    if len(seen) > MAX_COEFFICIENTS and (as_factor or not _DATE.fullmatch(str(next(iter(seen))))):
        raise too_many_coefficients(
            f"column {name!r} has more than {MAX_COEFFICIENTS:,} levels",
            "Leave it out if it is an identifier, or merge its rare levels",
        )


def check_missing_marks(name: str, seen: Mapping[Level, Seen], listing: str = _LISTING) -> None:
    """Refuse Stata's marks for missing values, unless all levels look so, as file types do."""
    texts = {level: str(level).strip() for level in seen}
    marks = {level: seen[level] for level, text in texts.items() if _STATA_MARK.fullmatch(text)}
    if marks and not all(text.startswith(".") for text in texts.values()):
        remedy = (
            f"Make it missing, with data.mask(data.isin({sorted(map(str, marks))})) or by reading "
            f"the file with read_table(). If it is a level, list all levels in {listing}"
        )
        raise _first(f"Column {name!r} has Stata's mark for a missing value,", marks, remedy)


def check_spellings(
    name: str, seen: Mapping[Level, Seen], *, compared: bool, listing: str = _LISTING
) -> None:
    """Refuse levels that differ only in case, spaces, hyphens, a full stop or a number's form.

    In a column that is `compared` with text, "1.10" plainly differs from "1.1". But a comparison
    ignores letter case, so listing the levels would not keep "Aa" from "AA".
    """
    if all(type(level) is int for level in seen):
        return
    key = spelling if compared else meaning
    otherwise = "rename one" if compared else f"list all levels in {listing}"
    usual: dict[str, Level] = {}
    for level in sorted(seen, key=lambda level: -seen[level].cases):
        if (other := usual.setdefault(_PUNCTUATION.sub("", key(level)), level)) != level:
            raise RowError(
                f"Column {name!r} has one level typed in two ways: {other!r}, and {level!r}",
                seen[level].row,
                f"Make them the same or, if they do differ, {otherwise}",
            )


def _first(problem: str, seen: Mapping[Level, Seen], remedy: str) -> RowError:
    level = min(seen, key=lambda level: seen[level].row)
    return RowError(f"{problem} {level!r:.80}", seen[level].row, remedy)
