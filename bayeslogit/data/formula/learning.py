"""Learn a formula's design from the data, in a few passes that each bring back small summaries."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.data import dates
from bayeslogit.data.columns import Labels, Level, RowError, as_labels, positions
from bayeslogit.data.formula import guards
from bayeslogit.data.formula.comparisons import Comparison, require_level
from bayeslogit.data.formula.counts import LevelCounts
from bayeslogit.data.formula.expressions import (
    AsFactor,
    Compared,
    Expression,
    Factor,
    Name,
    State,
    Transformed,
    options_of,
)
from bayeslogit.data.formula.grouping import GroupsSeen
from bayeslogit.data.formula.layout import products
from bayeslogit.data.formula.terms import Formula
from bayeslogit.data.tally import Count
from bayeslogit.data.usable import Passes, Usable
from bayeslogit.data.variables import Extent, Variable, numeric_variable
from bayeslogit.errors import DataError


@dataclass(frozen=True)
class Survey:
    """What the first pass finds in one part."""

    count: Count
    variables: dict[str, Extent | LevelCounts]
    groups: GroupsSeen

    @classmethod
    def of(cls, formula: Formula, usable: Usable) -> "Survey":
        variables: dict[str, Extent | LevelCounts] = {}
        for name in formula.variables if len(usable) else ():
            if isinstance(values := usable.columns[name], Labels):
                variables[name] = LevelCounts.of(values, usable.cases, usable.kept)
            else:
                variables[name] = Extent.of(name, values, usable.cases)
        return cls(Count.of(usable), variables, GroupsSeen.of(formula.groupings, usable))


def learn_variables(
    formula: Formula, surveys: list[Survey], total: Count, counted: bool
) -> tuple[dict[str, Variable], dict[str, Any]]:
    """The variables, and the levels of each component that is a column of labels.

    Unless the cases are `counted`, they are a sum of weights that says nothing of the data's size.
    """
    filled = _placed([(survey.count.length, survey.variables) for survey in surveys])
    variables: dict[str, Variable] = {}
    state: dict[str, Any] = {}
    for name in formula.variables:
        extents = [part for _, found in filled if isinstance(part := found[name], Extent)]
        labelled = [
            (at, part) for at, found in filled if isinstance(part := found[name], LevelCounts)
        ]
        if not labelled:
            variables[name] = numeric_variable(extents, total.cases)
            continue
        counts = LevelCounts.merge(labelled)
        if extents:
            raise guards.numbers_as_text(name, counts)
        users = [part for part in formula.components if name in part.variables]
        nodes = [node for part in users for node in part.walk() if node.variables == (name,)]
        tests = [node.comparison for node in nodes if isinstance(node, Compared)]
        only_compared = len(tests) == sum(isinstance(node, Name) for node in nodes)
        if only_compared and _are_dates(counts, tests):
            periods = dates.periods(tests)
            variables[name] = Variable("factor", tuple(periods), starts=tuple(periods.values()))
            continue
        factors = [p.options for p in users if isinstance(p, AsFactor) and p.column]
        bare = any(isinstance(p, Name) for p in users)
        if counts.origin != "number" and (bare or not (factors or only_compared)):
            guards.check_is_factor(name, counts, max(total.rows, total.cases * counted))
        _check_labels(name, counts, factors, tests)
        # Numbers are read as labels for the sake of C(k), but a bare k beside it is still a number.
        coded = AsFactor if counts.origin == "number" else Expression
        orders = {p: _levels(name, p, counts) for p in users if p.column and isinstance(p, coded)}
        state |= {part.text: levels for part, levels in orders.items()}
        order = tuple(counts.ranking) if any(test.sign != "Eq" for test in tests) else ()
        variables[name] = Variable("factor", _reference_first(orders, counts), order=order)
    return variables, state


def _placed[T](found: list[tuple[int, T]]) -> list[tuple[int, T]]:
    """The summaries that are not empty, with the rows before their part in place of its length."""
    starts = accumulate((length for length, _ in found), initial=0)
    return [(start, part) for start, (_, part) in zip(starts, found, strict=False) if part]


def _are_dates(counts: LevelCounts, tests: list[Comparison]) -> bool:
    """Whether comparisons treat a column as dates, as opposed to levels that look like dates."""
    if not all(test.is_date and test.text not in counts.ranking for test in tests):
        return False
    ranked = any(test.sign != "Eq" for test in tests)
    return ranked or (counts.origin != "category" and all(map(dates.instant, counts.seen)))


def _check_labels(
    name: str, counts: LevelCounts, factors: list[Factor], tests: list[Comparison]
) -> None:
    is_listed = any(factor.levels is not None for factor in factors)
    for test in tests:  # on no rows, this refuses a column that has no order
        if test.sign != "Eq":
            test.apply(name, Labels(np.empty(0, int), (), order=counts.ranking))
    guards.check_levels(name, counts.seen, as_factor=True)
    if not is_listed:
        guards.check_missing_marks(name, counts.seen)
    if tests or not is_listed:
        guards.check_spellings(name, counts.seen, compared=bool(tests))
    for test in tests:
        if test.sign == "Eq":
            require_level(test.text, name, counts.order)


def _levels(name: str, part: Expression, counts: LevelCounts) -> list[Level]:
    """The levels that have rows, in the order in which this component codes them."""
    levels = list(counts.order)
    factor = options_of(part)
    if factor.levels is not None:
        places = positions(levels, factor.levels)
        for level, place in zip(levels, places, strict=True):
            if place < 0 or places.count(place) > 1:
                problem = f"Column {name!r} has {level!r}, which is not among the levels given,"
                raise RowError(problem, counts.seen[level].row, f"Add it to {part.text:.200}")
        levels = [level for _, level in sorted(zip(places, levels, strict=True))]
    if factor.base is not None:
        require_level(factor.base, name, levels)
    if len(levels) < 2:
        raise DataError(
            f"Column {name!r} has only the level {levels[0]!r} in the usable rows, so it cannot "
            "explain anything. Leave it out of the formula."
        )
    return levels


def _reference_first(
    orders: dict[Expression, list[Level]], counts: LevelCounts
) -> tuple[Level, ...]:
    if not orders:
        return tuple(counts.order)
    part, levels = next(iter(orders.items()))
    base = options_of(part).base
    first = 0 if base is None else positions([base], levels)[0]
    return (levels[first], *levels[:first], *levels[first + 1 :])


def learn_transforms(formula: Formula, passes: Passes, state: dict[str, Any]) -> None:
    """Add the state of transforms and computed factors: one pass for each depth of nesting."""
    learners = [e for part in formula.components for e in part.walk() if _learns(e)]
    if learners:
        for terms in (formula, *(group.formula for group in formula.groups)):
            products(terms, state)  # refuse too wide a model before learning anything for it
    while waiting := [e for e in dict.fromkeys(learners) if e.text not in state]:
        ready = [e for e in waiting if not any(inner in waiting for inner in e.arguments[0].walk())]
        summarise = partial(_summarise, ready, dict(state), passes.parts.in_memory)
        filled = _placed(passes.collect(summarise))
        for i, learner in enumerate(ready):
            if isinstance(learner, Transformed):
                state[learner.text] = learner.transform.learn([part[i] for _, part in filled])
                continue
            counts = LevelCounts.merge([(start, part[i]) for start, part in filled])
            guards.check_levels(learner.text, counts.seen)
            state[learner.text] = _levels(learner.text, learner, counts)


def _learns(node: Expression) -> bool:
    return isinstance(node, Transformed) or (isinstance(node, AsFactor) and not node.column)


def _summarise(
    learners: Collection[Expression], state: State, in_memory: bool, usable: Usable
) -> tuple[int, list[Any]]:
    summaries = []
    for learner in learners if len(usable) else ():
        x = learner.arguments[0].evaluate(usable.columns, state)
        if isinstance(learner, Transformed):
            with single_threaded_blas():
                summaries.append(learner.transform.summarise(x, usable.cases, in_memory))
        else:
            labels = as_labels(x.astype(bool) if learner.is_test else x)
            summaries.append(LevelCounts.of(labels, usable.cases, usable.kept))
    return usable.length, summaries
