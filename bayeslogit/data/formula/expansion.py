"""Terms multiplied out by formulaic's operators, with a check on their number after each step."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Operator, OrderedSet, Term, Token

from bayeslogit.data.formula.expressions import Expression
from bayeslogit.data.formula.syntax import Source
from bayeslogit.data.limits import MAX_COEFFICIENTS, MAX_ORDER, too_many_coefficients
from bayeslogit.errors import DataError

type Node = ASTNode[Term] | Token
type TermSet = dict[Term, None]  # in order, and with a:b the same as b:a

_MAX_PRODUCTS = 100 * MAX_COEFFICIENTS  # spent on multiplying out one formula
_PARSER = DefaultFormulaParser()


class Expansion:
    """Turns sums into terms. formulaic sees each expression only as a name to look up."""

    def __init__(self, source: Source, others: Sequence[str]) -> None:
        self.source, self.others, self.products = source, others, 0
        self.parts: dict[str, Expression] = {}

    def terms(self, masked: str) -> list[tuple[Expression, ...]]:
        """The terms of a sum, with the intercept unless the sum removes it."""
        try:
            tree = _PARSER.get_ast(masked)
        except (FormulaicError, SyntaxError) as error:
            reason = self.source.show(str(getattr(error, "msg", error)).splitlines()[0])
            raise DataError(
                f"Cannot read the formula: {reason[:200].rstrip('.')}. Put names with spaces or "
                "signs in back-quotes."
            ) from None
        assert tree is not None
        return [tuple(self.parts[f.expr] for f in term.factors) for term in self._expand(tree)]

    def _expand(self, node: Node) -> TermSet:
        steps = []
        while isinstance(node, ASTNode) and len(operands := list(node.args)) == 2:
            steps.append((node.operator, operands[1]))  # a long sum leans left: don't recurse
            node = operands[0]
        terms = self._operand(node)
        for operator, right in reversed(steps):
            if operator.symbol == "+":  # formulaic would copy the whole sum for each new term
                terms |= self._expand(right)
            elif operator.symbol == "-":
                for term in self._expand(right):
                    terms.pop(term, None)
            elif operator.symbol == "**":  # and would make n**k products for a power
                terms = self._power(terms, getattr(right, "token", ""))
            else:
                terms = self._cross(operator, terms, self._expand(right))
        return terms

    def _cross(self, operator: Operator, left: TermSet, right: TermSet) -> TermSet:
        if len(left) == 1 and left == right:
            raise self._lone_power(left, "2")
        if not (left and right) and operator.symbol != ":":  # formulaic cannot nest in nothing
            return left | right
        self._spend(len(left) * len(right))
        return _checked(operator.to_terms(OrderedSet(left), OrderedSet(right)))

    def _operand(self, node: Node) -> TermSet:
        if isinstance(node, ASTNode):
            if node.operator.symbol != ".":
                return self._expand(*node.args) if node.operator.symbol == "+" else {}
            self._spend(len(self.others))
            return _checked(self._term(self.source.named(name)) for name in self.others)
        if node.kind is not node.Kind.VALUE:
            read = self.source.expression if node.kind is node.Kind.PYTHON else self.source.column
            return {self._term(read(node.token)): None}
        if node.token != "1":
            raise DataError(
                f"The number {node.token[:20]} is not a term. Arithmetic goes inside I(), as in "
                "I(x / 100), and a name that is a number goes in back-quotes."
            )
        return {Term([]): None}

    def _term(self, part: Expression) -> Term:
        self.parts.setdefault(part.text, part)
        return Term([Factor(part.text, eval_method="lookup")])

    def _power(self, base: TermSet, exponent: str) -> TermSet:
        if len(base) == 1:
            raise self._lone_power(base, exponent or "(...)")
        if not re.fullmatch("[1-9][0-9]{0,5}", exponent):
            raise DataError("A power of a sum of terms must be a positive whole number.")
        terms: TermSet = {Term([]): None}
        for _ in range(min(int(exponent), len(base))):
            self._spend(len(terms) * len(base))
            terms = _checked(left * right for left, right in product(terms, base))
        return terms

    def _spend(self, products: int) -> None:
        self.products += products
        if self.products > _MAX_PRODUCTS:
            raise too_many_coefficients("the formula's interactions multiply out to too many terms")

    def _lone_power(self, base: TermSet, exponent: str) -> DataError:
        parts = [factor.expr for term in base for factor in term.factors]
        parts = [
            f"`{p}`" if p in self.source.columns and not p.isidentifier() else p for p in parts
        ]
        name = f"({' * '.join(parts)})" if len(parts) > 1 else "".join(parts) or "x"
        return DataError(
            f"In a formula, {name} crossed with itself is just {name}. "
            f"For a power, write I({name}**{exponent})."
        )


def _checked(terms: Iterable[Term]) -> TermSet:
    found: TermSet = {}
    for term in terms:
        found[term] = None
        if len(term.factors) > MAX_ORDER:
            raise DataError(f"An interaction may have at most {MAX_ORDER} parts.")
        if len(found) > 2 * MAX_COEFFICIENTS:  # a later - may yet remove some
            raise too_many_coefficients(f"the formula has {len(found):,} terms or more")
    return found
