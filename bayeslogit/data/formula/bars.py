"""Group terms as lme4 writes them: ``(1 + x | a)``, ``(x || a)``, ``(1 | a:b)``, ``(1 | a/b)``."""

import re
from typing import NamedTuple

from bayeslogit.data.formula.expansion import Expansion
from bayeslogit.data.formula.expressions import Name
from bayeslogit.data.formula.syntax import Source
from bayeslogit.errors import DataError

# The start of Python text, a plain bracket, any closing one, bars, or a tilde.
_SIGNS = re.compile(r"(?P<python>[\w.]\(|\{)|(?P<open>[(\[])|(?P<close>[])}])|\|+|~")


class Bar(NamedTuple):
    """One group term. `text` is for messages, and the two sides are masked."""

    text: str
    left: str
    right: str
    correlated: bool


def split_bars(source: Source, masked: str) -> tuple[str, list[Bar]]:
    """The right of the ~ without its group terms, and those terms."""
    text, fixed, bars, done = f"1 + {masked}", "", [], 0
    opened: list[re.Match[str]] = []
    bar = None
    for sign in _SIGNS.finditer(text):
        if sign["python"] or sign["open"]:
            opened.append(sign)
        elif sign["close"]:
            start = opened.pop().start()
            if bar and not opened:
                before, after = text[done:start].rstrip(), text[sign.end() :].lstrip()
                if not before.endswith("+") or after[:1] not in "+-":
                    raise _misplaced()
                shown = " ".join(source.show(text[start : sign.end()]).split())
                sides = text[start + 1 : bar.start()], text[bar.end() : sign.start()]
                bars.append(Bar(shown, *sides, correlated=bar[0] == "|"))
                fixed, done, bar = fixed + before[:-1], sign.end(), None
        elif not any(bracket["python"] for bracket in opened):  # there, they are "or" and "not"
            if sign[0] == "~":
                raise DataError("A formula has only one ~.")
            if bar or len(opened) != 1 or len(sign[0]) > 2:
                raise _misplaced()
            bar = sign
    return fixed + text[done:] if bars else masked, bars


def factors_of(source: Source, bar: Bar) -> list[tuple[str, ...]]:
    """The groupings that the right of a bar names: a/b stands for a and for a:b."""
    if not bar.left.strip() or not bar.right.strip():
        raise DataError(
            f"{bar.text} needs terms before its bar and groups after, as in (1 | site)."
        )
    products = Expansion(source, ()).terms(bar.right)[1:]
    if not products or not all(isinstance(part, Name) for parts in products for part in parts):
        raise DataError(
            f"In {bar.text}, the groups must be a column's name, as in (1 | site). Numbers are "
            "taken as ids and need no C(). To compute the groups, make them a column first."
        )
    if re.search("[-+*%]", bar.right):
        raise DataError(
            f"In {bar.text}, the columns after the bar can be joined only by : or /. Write "
            "crossed groups as terms of their own, as in (1 | a) + (1 | b)."
        )
    return [tuple(part.variables[0] for part in parts) for parts in products]


def _misplaced() -> DataError:
    return DataError(
        "A group term has one bar, stands in its own brackets and is added with +, as in "
        "y ~ x + (1 + x | site). For a test with 'or', write I((a > 1) | (b > 1))."
    )
