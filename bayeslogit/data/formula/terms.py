"""A formula's outcome and terms. Reading them evaluates nothing."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bayeslogit.data.formula.bars import factors_of, split_bars
from bayeslogit.data.formula.expansion import Expansion
from bayeslogit.data.formula.expressions import AsFactor, Expression, Transformed
from bayeslogit.data.formula.syntax import TOO_DEEP, Source
from bayeslogit.data.limits import MAX_COEFFICIENTS, MAX_GROUP_TERMS, too_many_coefficients
from bayeslogit.errors import DataError

type Term = tuple[Expression, ...]  # the components of a product; none for the intercept


class Varying(NamedTuple):
    """A group term: the terms of `formula` vary over the groups of the `factor`'s columns."""

    text: str
    formula: "Formula"
    factor: tuple[str, ...]
    correlated: bool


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
    groups: tuple[Varying, ...] = ()

    @cached_property
    def components(self) -> tuple[Expression, ...]:
        """The distinct expressions that the terms multiply, those before a bar included."""
        terms = (*self.terms, *(term for group in self.groups for term in group.formula.terms))
        return tuple(dict.fromkeys(part for term in terms for part in term))

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """The columns that name groups."""
        return tuple(dict.fromkeys(name for group in self.groups for name in group.factor))

    @cached_property
    def groupings(self) -> tuple[tuple[str, ...], ...]:
        """Each column of ids alone, and then the factors that cross several."""
        alone = [(name,) for name in self.ids]
        return tuple(dict.fromkeys([*alone, *(group.factor for group in self.groups)]))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that the terms read."""
        return tuple(dict.fromkeys(name for part in self.components for name in part.variables))


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str] = ()) -> Formula:
    """Parse and check a formula. `.` leaves out the outcome, the ids and the `reserved`."""
    if not isinstance(text, str):
        raise DataError(f"The formula must be text, as in 'y ~ x', not a {type(text).__name__}.")
    source = Source(text, columns)
    left, *right = source.text.split("~", 1)
    if not right or not left.strip() or not right[0].strip():
        raise DataError("A formula needs an outcome, a ~ and terms, as in 'y ~ x + g' or 'y ~ 1'.")
    try:
        outcome = parse_outcome(source, left)
        fixed, bars = split_bars(source, right[0])
        factors = [(bar, factor) for bar in bars for factor in factors_of(source, bar)]
        if len(factors) > MAX_GROUP_TERMS:
            raise DataError(f"A formula may have at most {MAX_GROUP_TERMS} group terms.")
        taken = {*outcome.variables, *reserved, *(name for _, names in factors for name in names)}
        expansion = Expansion(source, [name for name in columns if name not in taken])
        terms, slopes = expansion.terms(fixed), {bar: expansion.terms(bar.left) for bar in bars}
    except (RecursionError, MemoryError):  # Python's own parser reports deep nesting as the latter
        raise DataError(TOO_DEEP) from None
    formula = Formula(
        text,
        outcome,
        tuple(sorted(terms, key=len)),
        tuple(name for name in columns if name in source.mentioned),
        tuple(reserved),
    )
    spelt: dict[frozenset[str], tuple[str, ...]] = {}  # b:a is the same factor as an earlier a:b
    groups = tuple(
        Varying(
            bar.text,
            replace(formula, terms=tuple(sorted(slopes[bar], key=len))),
            spelt.setdefault(frozenset(factor), factor),
            bar.correlated,
        )
        for bar, factor in factors
    )
    for group in groups:
        _check_group(group)
    formula = replace(formula, groups=groups)
    if not terms:
        raise DataError(
            "The formula has no terms beside its group terms. Keep the intercept: leave out the 0."
            if groups
            else "The formula has no terms left. Write 'y ~ 1' for an intercept alone."
        )
    if len(terms) > MAX_COEFFICIENTS:
        raise too_many_coefficients(f"the formula has {len(terms):,} terms")
    if outcome.column in formula.variables:
        raise DataError(f"The outcome {outcome.column!r} cannot also be a predictor.")
    return formula


def _check_group(group: Varying) -> None:
    if not group.formula.terms:
        raise DataError(f"{group.text} lets nothing vary. Write 1 before the bar for an intercept.")
    if (outcome := group.formula.outcome.column) in group.factor:
        raise DataError(f"The outcome {outcome!r} cannot also name the groups of {group.text}.")
    if any(set(group.factor) <= set(part.variables) for part in group.formula.components):
        raise DataError(
            f"In {group.text}, {':'.join(group.factor)} is the same in all rows of a group, so it "
            "can have no slope there. Take it out from before the bar."
        )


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
