"""A formula's outcome and terms. formulaic reads its structure, and evaluates none of it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayeslogit.data.formula.expressions import AsFactor, Expression, Transformed
from bayeslogit.data.formula.syntax import TOO_DEEP, Source
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.errors import DataError

type Term = tuple[Expression, ...]  # the components of a product; none for the intercept


@dataclass(frozen=True)
class Formula:
    """A formula that has passed the guard.

    `columns` are the columns that it names, those that `.` stands for included. `reserved` are
    those that `.` left out because they have another role, such as the trials.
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
    from bayeslogit.data.formula.expansion import Expansion  # formulaic is slow to import

    if not isinstance(text, str):
        raise DataError(f"The formula must be text, as in 'y ~ x', not a {type(text).__name__}.")
    source = Source(text, columns)
    left, *right = source.text.split("~", 1)
    if not right or not left.strip() or not right[0].strip():
        raise DataError("A formula needs an outcome, a ~ and terms, as in 'y ~ x + g' or 'y ~ 1'.")
    try:
        outcome = parse_outcome(source, left)
        others = [name for name in columns if name not in (*outcome.variables, *reserved)]
        terms = Expansion(source, others).terms(right[0])
    except (RecursionError, MemoryError):  # Python's own parser reports deep nesting as the latter
        raise DataError(TOO_DEEP) from None
    formula = Formula(
        text,
        outcome,
        tuple(sorted(terms, key=len)),
        tuple(name for name in columns if name in source.mentioned),
        tuple(reserved),
    )
    if not terms:
        raise DataError("The formula has no terms left. Write 'y ~ 1' for an intercept alone.")
    if len(terms) > MAX_COEFFICIENTS:
        raise too_many_coefficients(f"the formula has {len(terms):,} terms")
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
    learns = any(isinstance(node, Transformed | AsFactor) for node in outcome.walk())
    if learns or outcome.operation == "Add":
        raise DataError(
            f"The outcome must be one column, or a test such as I(x > 3), not {outcome.text}. "
            "For counts, give the column of totals as trials=."
        )
    return outcome
