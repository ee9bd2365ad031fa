"""Terms multiplied out by Wilkinson's operators, with a check on their number after each step."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product

from bayeslogit.data.formula.expressions import Expression
from bayeslogit.data.formula.syntax import Source
from bayeslogit.data.limits import MAX_COEFFICIENTS, MAX_ORDER, too_many_coefficients
from bayeslogit.errors import DataError

type Term = tuple[Expression, ...]
type TermSet = dict[frozenset[Expression], Term]  # in order, and with a:b the same as b:a

_MAX_PRODUCTS = 100 * MAX_COEFFICIENTS  # spent on multiplying out one formula
_TOKEN = re.compile(r"(?P<python>[\w.]+[(\[]|\{)|[\w.]+|%in%|\*\*|\S")


class Expansion:
    """Turns sums into terms, with a method for each rank of operator from the loosest down."""

    def __init__(self, source: Source, others: Sequence[str]) -> None:
        self.source, self.others, self.products = source, others, 0
        self.parts: dict[str, Expression] = {}  # by text, which must name just one
        self.ahead = deque[str]()

    def terms(self, masked: str) -> list[Term]:
        """The terms of a sum, with the intercept unless the sum removes it."""
        self.ahead = deque(["1", "+", *_tokens(masked), ""])
        return list(self._sum(until=("",)).values())

    def _take(self, *signs: str) -> str | None:
        return self.ahead.popleft() if self.ahead[0] in signs else None

    def _sum(self, until: tuple[str, ...]) -> TermSet:
        terms: TermSet = {}
        while True:
            removes = False
            while sign := self._take("+", "-"):
                removes ^= sign == "-"
            for key, term in self._product().items():
                terms.pop(key, None) if removes else terms.setdefault(key, term)
            if self._take(*until) is not None:
                return terms
            if self.ahead[0] not in ("+", "-"):
                raise self._unreadable("a sign such as +")

    def _product(self) -> TermSet:
        terms = self._interaction()
        while sign := self._take("*", "/", "%in%"):
            left, right = terms, self._interaction()
            left, right = (right, left) if sign == "%in%" else (left, right)
            if sign == "*":
                added = [*right.values(), *self._cross(left, right).values()]
            else:
                self._cross(left, right)  # for its checks
                added = [(*chain(*left.values()), *term) for term in right.values()]
            terms = _checked([*left.values(), *added])
        return terms

    def _interaction(self) -> TermSet:
        terms = self._power()
        while self._take(":"):
            terms = self._cross(terms, self._power())
        return terms

    def _power(self) -> TermSet:
        base = self._operand()
        if not self._take("**"):
            return base
        bracketed = self._take("(")
        exponent = self.ahead.popleft() if self.ahead[0] else ""
        exponent = "" if bracketed and not self._take(")") else self.source.show(exponent)
        if len(base) == 1:
            raise self._lone_power(base, exponent if exponent[:1].isalnum() else "(...)")
        if not re.fullmatch("[1-9][0-9]{0,5}", exponent):
            raise DataError("A power of a sum of terms must be a positive whole number.")
        terms = _checked([()])
        for _ in range(min(int(exponent), len(base))):
            terms = self._cross(terms, base)
        return terms

    def _operand(self) -> TermSet:
        if self._take("(", "["):
            return self._sum(until=(")", "]"))
        if self._take("1"):
            return _checked([()])
        if self._take("."):
            self._spend(len(self.others))
            return _checked(self._term(self.source.named(name)) for name in self.others)
        if not re.match(r"[\w.{]", self.ahead[0]):
            raise self._unreadable("a term")
        if re.fullmatch("[0-9.]+", token := self.ahead.popleft()):
            raise DataError(
                f"The number {token[:20]} is not a term. Arithmetic goes inside I(), as in "
                "I(x / 100), and a name that is a number goes in back-quotes."
            )
        read = self.source.expression if token[-1] in ")]}" else self.source.column
        return _checked([self._term(read(token[1:-1].strip() if token[0] == "{" else token))])

    def _term(self, part: Expression) -> Term:
        return (self.parts.setdefault(part.text, part),)

    def _cross(self, left: TermSet, right: TermSet) -> TermSet:
        if len(left) == 1 and left.keys() == right.keys():
            raise self._lone_power(left, "2")
        self._spend(len(left) * len(right))
        return _checked(one + other for one, other in product(left.values(), right.values()))

    def _unreadable(self, wanted: str) -> DataError:
        place = f"before {self.source.show(self.ahead[0])[:200]}" if self.ahead[0] else "at its end"
        return DataError(
            f"Cannot read the formula: it needs {wanted} {place}. Put names with spaces or signs "
            "in back-quotes."
        )

    def _spend(self, products: int) -> None:
        self.products += products
        if self.products > _MAX_PRODUCTS:
            raise too_many_coefficients("the formula's interactions multiply out to too many terms")

    def _lone_power(self, base: TermSet, exponent: str) -> DataError:
        parts = [part.text for term in base.values() for part in term]
        parts = [
            f"`{p}`" if p in self.source.columns and not p.isidentifier() else p for p in parts
        ]
        name = f"({' * '.join(parts)})" if len(parts) > 1 else "".join(parts) or "x"
        return DataError(
            f"In a formula, {name} crossed with itself is just {name}. "
            f"For a power, write I({name}**{exponent})."
        )


def _tokens(masked: str) -> Iterator[str]:
    """Words and signs. A call is one word, up to its closing bracket, and 0 stands for - 1."""
    start = depth = 0
    for token in _TOKEN.finditer(masked):
        start = start if depth else token.start()
        if depth or token["python"]:
            depth += (token[0][-1] in "([{") - (token[0] in ")]}")
        if not depth:
            word = masked[start : token.end()]
            yield from ("-", "1") if word == "0" else (word,)


def _checked(terms: Iterable[Term]) -> TermSet:
    found: TermSet = {}
    for repeating in terms:
        term = tuple(dict.fromkeys(repeating))
        found.setdefault(frozenset(term), term)
        if len(term) > MAX_ORDER:
            raise DataError(f"An interaction may have at most {MAX_ORDER} parts.")
        if len(found) > 2 * MAX_COEFFICIENTS:  # a later - may yet remove some
            raise too_many_coefficients(f"the formula has {len(found):,} terms or more")
    return found
