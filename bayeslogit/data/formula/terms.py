"""A formula's outcome and terms. formulaic reads its structure, and evaluates none of it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from bayeslogit.data.formula.expressions import Expression
from bayeslogit.data.formula.syntax import TOO_DEEP, Source
from bayeslogit.data.limits import MAX_COEFFICIENTS, MAX_ORDER, too_many_coefficients
from bayeslogit.errors import DataError

type Term = tuple[Expression, ...]  # the components of a product; none for the intercept
type Terms = dict[frozenset[str], Term]  # in order, each only once however it is ordered itself

_MAX_PRODUCTS = 100 * MAX_COEFFICIENTS  # spent on multiplying out one formula


@dataclass(frozen=True)
class Formula:
    """A formula that has passed the guard.

    `columns` are all that it names, through `.` too, and `reserved` those that `.` left out.
    """

    text: str
    outcome: Expression
    terms: tuple[Term, ...]
    columns: tuple[str, ...]
    reserved: tuple[str, ...]

    @cached_property
    def components(self) -> tuple[Expression, ...]:
        """The distinct expressions that the terms multiply."""
        return tuple(dict.fromkeys(part for term in self.terms for part in term))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that the terms read."""
        return tuple(dict.fromkeys(name for part in self.components for name in part.variables))


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str] = ()) -> Formula:
    """Parse and check a formula. `.` stands for the columns but the outcome and the `reserved`."""
    if not isinstance(text, str):
        raise DataError(f"The formula must be text, as in 'y ~ x', not a {type(text).__name__}.")
    source = Source(text, columns)
    left, *right = source.text.split("~", 1)
    if not right or not left.strip() or not right[0].strip():
        raise DataError("A formula needs an outcome, a ~ and terms, as in 'y ~ x + g' or 'y ~ 1'.")
    try:
        outcome = parse_outcome(source, left)
        others = [name for name in columns if name not in (*outcome.variables, *reserved)]
        terms = _Algebra(source, others).expand(_syntax_tree(source, right[0]))
    except RecursionError:
        raise DataError(TOO_DEEP) from None
    formula = Formula(
        text,
        outcome,
        tuple(sorted(terms.values(), key=len)),
        tuple(name for name in columns if name in source.mentioned),
        tuple(reserved),
    )
    if not terms:
        raise DataError("The formula has no terms left. Write 'y ~ 1' for an intercept alone.")
    if len(terms) > MAX_COEFFICIENTS:
        raise _too_many(f"the formula has {len(terms):,} terms")
    if outcome.column in formula.variables:
        raise DataError(f"The outcome {outcome.column!r} cannot also be a predictor.")
    return formula


def parse_outcome(source: Source, masked: str) -> Expression:
    """The left of the ~: a column, or a test such as ``I(weight < 2500)``."""
    masked = masked.strip()
    if re.fullmatch(r"[\w.]+", masked):
        return source.column(masked)
    outcome = source.expression(masked[1:-1] if masked[0] + masked[-1] == "{}" else masked)
    if outcome.column:
        return source.named(outcome.column)
    learns = any(node.operation in ("transform", "factor") for node in outcome.walk())
    if learns or outcome.operation == "Add":
        raise DataError(
            f"The outcome must be one column, or a test such as I(x > 3), not {outcome.text}. "
            "For counts, give the column of totals as trials=."
        )
    return outcome


def _syntax_tree(source: Source, masked: str) -> Any:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser
    from formulaic.parser.algos.tokenize import tokenize

    try:
        signs = "".join(t.token for t in tokenize(masked) if t.kind is t.Kind.OPERATOR)
        if "|" in signs:
            raise DataError(
                "Group terms such as (1 | site) are not supported. Use C(site), or build the model "
                "without them and add them by hand to model.to_pymc()."
            )
        if "~" in signs:
            raise DataError("A formula has only one ~.")
        return DefaultFormulaParser().get_ast(masked)
    except MemoryError:  # how Python's own parser reports deep nesting
        raise DataError(TOO_DEEP) from None
    except (FormulaicError, SyntaxError) as error:
        reason = source.show(str(getattr(error, "msg", error)).splitlines()[0])[:200].rstrip(".")
        raise DataError(
            f"Cannot read the formula: {reason}. Put names with spaces or signs in back-quotes."
        ) from None


class _Algebra:
    """Multiplies out a syntax tree as formulaic would, but stops as soon as it grows too large."""

    def __init__(self, source: Source, others: Sequence[str]) -> None:
        self.source, self.others, self.products = source, others, 0

    def expand(self, node: Any) -> Terms:
        steps = []
        while len(getattr(node, "args", ())) == 2:  # a long sum leans left: loop, don't recurse
            steps.append((node.operator.symbol, node.args[1]))
            node = node.args[0]
        terms = self._operand(node)
        for sign, right in reversed(steps):
            terms = self._power(terms, right) if sign == "**" else self._join(sign, terms, right)
            if len(terms) > 2 * MAX_COEFFICIENTS:
                raise _too_many(f"the formula has {len(terms):,} terms or more")
        return terms

    def _operand(self, node: Any) -> Terms:
        if hasattr(node, "operator"):
            if node.operator.symbol != ".":
                return self.expand(node.args[0]) if node.operator.symbol == "+" else {}
            self._spend(len(self.others))
            if len(self.others) > 2 * MAX_COEFFICIENTS:
                raise _too_many(f". stands for {len(self.others):,} columns")
            return {frozenset([name]): (self.source.named(name),) for name in self.others}
        if node.kind is not node.Kind.VALUE:
            read = self.source.expression if node.kind is node.Kind.PYTHON else self.source.column
            part = read(node.token)
            return {frozenset([part.text]): (part,)}
        if node.token != "1":
            raise DataError(
                f"The number {node.token[:20]} is not a term. Arithmetic goes inside I(), as in "
                "I(x / 100), and a name that is a number goes in back-quotes."
            )
        return {frozenset(): ()}

    def _join(self, sign: str, left: Terms, node: Any) -> Terms:
        right = self.expand(node)
        if sign == "+":
            left.update((key, term) for key, term in right.items() if key not in left)
            return left
        if sign == "-":
            for key in right:
                left.pop(key, None)
            return left
        if len(left) == 1 and left.keys() == right.keys():
            raise self._lone_power(left, "2")
        if sign == "in":
            left, right = right, left
        if sign in ("/", "in"):
            whole = tuple(dict.fromkeys(part for term in left.values() for part in term))
            return _union(left, self._cross({frozenset().union(*left): whole}, right))
        crossed = self._cross(left, right)
        return crossed if sign == ":" else reduce(_union, (left, right, crossed))

    def _power(self, base: Terms, node: Any) -> Terms:
        exponent = getattr(node, "token", "")
        if len(base) == 1:
            raise self._lone_power(base, exponent or "(...)")
        if not re.fullmatch("[1-9][0-9]{0,5}", exponent):
            raise DataError("A power of a sum of terms must be a positive whole number.")
        return reduce(self._cross, [base] * min(int(exponent), len(base)), {frozenset(): ()})

    def _cross(self, left: Terms, right: Terms) -> Terms:
        self._spend(len(left) * len(right))
        crossed: Terms = {}
        for key, term in left.items():
            for other_key, other in right.items():
                if (both := key | other_key) not in crossed:
                    crossed[both] = term + tuple(part for part in other if part.text not in key)
                if len(both) > MAX_ORDER:
                    raise DataError(f"An interaction may have at most {MAX_ORDER} parts.")
        return crossed

    def _spend(self, products: int) -> None:
        self.products += products
        if self.products > _MAX_PRODUCTS:
            raise _too_many("the formula's interactions multiply out to too many terms")

    def _lone_power(self, base: Terms, exponent: str) -> DataError:
        parts = [part.text for term in base.values() for part in term]
        parts = [
            f"`{p}`" if p in self.source.columns and not p.isidentifier() else p for p in parts
        ]
        name = f"({' * '.join(parts)})" if len(parts) > 1 else "".join(parts) or "x"
        return DataError(
            f"In a formula, {name} crossed with itself is just {name}. "
            f"For a power, write I({name}**{exponent})."
        )


def _too_many(cause: str) -> DataError:
    return too_many_coefficients(cause, "Use fewer columns or interactions")


def _union(first: Terms, second: Terms) -> Terms:
    return first | {key: term for key, term in second.items() if key not in first}
