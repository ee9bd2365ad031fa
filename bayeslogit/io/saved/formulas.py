"""Formulas in files of version 1, which formulaic read. It forgave slips such as ``y ~ - * a``."""

from collections.abc import Sequence
from typing import Any

from bayeslogit.data.formula.syntax import Source
from bayeslogit.data.formula.terms import parse_formula
from bayeslogit.errors import DataError


def respelt(formula: str, columns: Sequence[str], reserved: Sequence[str]) -> str:
    """The formula as it is or, if it cannot be read now, written out as it was read then."""
    try:
        parse_formula(formula, columns, reserved)
    except DataError as refusal:
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        source = Source(formula, columns)
        outcome, _, terms = source.text.partition("~")
        try:
            tree = DefaultFormulaParser().get_ast(terms)
            return source.show(f"{outcome.strip()} ~ 0 + {_written(tree)}")
        except (FormulaicError, SyntaxError, RecursionError, MemoryError):
            raise refusal from None
    return formula


def _written(node: Any, bound: float = 0) -> str:
    """A syntax tree as text, in brackets if its operator binds no more tightly than `bound`."""
    if not hasattr(node, "operator"):
        is_braced = node.kind is node.Kind.PYTHON and not node.token.isdecimal()
        return f"{{{node.token}}}" if is_braced else str(node.token)
    sign, rank = node.operator.symbol, node.operator.precedence
    if len(node.args) < 2:
        return "." if sign == "." else _written(node.args[0], bound) if sign == "+" else "(1 - 1)"
    left, right = _written(node.args[0], rank - (sign != "**")), _written(node.args[1], rank)
    text = f"{left} {'%in%' if sign == 'in' else sign} {right}"
    return f"({text})" if rank <= bound else text
