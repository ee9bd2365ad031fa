"""Learn a formula's design from the data, in a few passes that each bring back small summaries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.data import dates
from bayeslogit.data.columns import Labels, Level, RowError, positions, read_column
from bayeslogit.data.formula import guards
from bayeslogit.data.formula.census import Census
from bayeslogit.data.formula.comparisons import Comparison, require_level
from bayeslogit.data.formula.expressions import Expression, Factor, State
from bayeslogit.data.formula.layout import products
from bayeslogit.data.formula.terms import Formula
from bayeslogit.data.pieces import Piece, Pieces
from bayeslogit.data.tally import Count
from bayeslogit.data.variables import Extent, Variable, numeric_variable
from bayeslogit.errors import DataError


@dataclass(frozen=True)
class Survey:
    """What the first pass finds in one part."""

    count: Count
    variables: dict[str, Extent | Census]

    @classmethod
    def of(cls, names: Sequence[str], piece: Piece) -> "Survey":
        variables: dict[str, Extent | Census] = {}
        for name in names if len(piece) else ():
            if isinstance(values := piece.columns[name], Labels):
                variables[name] = Census.of(values, piece.cases, piece.kept)
            else:
                variables[name] = Extent.of(name, values, piece.cases)
        return cls(Count.of(piece), variables)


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
        labelled = [(at, part) for at, found in filled if isinstance(part := found[name], Census)]
        if not labelled:
            variables[name] = numeric_variable(extents, total.cases)
            continue
        census = Census.merge(labelled)
        if extents:
            raise guards.numbers_as_text(name, census)
        users = [part for part in formula.components if name in part.variables]
        nodes = [node for part in users for node in part.walk() if node.variables == (name,)]
        tests: list[Comparison] = [node.detail for node in nodes if node.operation == "is"]
        only_compared = len(tests) == sum(node.operation == "column" for node in nodes)
        if only_compared and _are_dates(census, tests):
            periods = dates.periods(tests)
            variables[name] = Variable("factor", tuple(periods), starts=tuple(periods.values()))
            continue
        factors = [p.detail for p in users if p.operation == "factor" and p.column]
        bare = any(p.operation == "column" for p in users)
        if census.origin != "number" and (bare or not (factors or only_compared)):
            guards.check_is_factor(name, census, max(total.rows, total.cases * counted))
        _check_labels(name, census, factors, tests)
        # Numbers are read as labels for the sake of C(k), but a bare k beside it is still a number.
        coded = ("factor",) if census.origin == "number" else ("factor", "column")
        orders = {p: _levels(name, p, census) for p in users if p.column and p.operation in coded}
        state |= {part.text: levels for part, levels in orders.items()}
        order = tuple(census.ranking) if any(test.sign != "Eq" for test in tests) else ()
        variables[name] = Variable("factor", _reference_first(orders, census), order=order)
    return variables, state


def _placed[T](found: list[tuple[int, T]]) -> list[tuple[int, T]]:
    """The summaries that are not empty, with the rows before their part in place of its length."""
    starts = accumulate((length for length, _ in found), initial=0)
    return [(start, part) for start, (_, part) in zip(starts, found, strict=False) if part]


def _are_dates(census: Census, tests: list[Comparison]) -> bool:
    """Whether comparisons treat a column as dates, as opposed to levels that look like dates."""
    if not all(test.is_date and test.text not in census.ranking for test in tests):
        return False
    ranked = any(test.sign != "Eq" for test in tests)
    return ranked or (census.origin != "category" and all(map(dates.instant, census.seen)))


def _check_labels(
    name: str, census: Census, factors: list[Factor], tests: list[Comparison]
) -> None:
    is_listed = any(factor.levels is not None for factor in factors)
    for test in tests:  # on no rows, this refuses a column that has no order
        if test.sign != "Eq":
            test.apply(name, Labels(np.empty(0, int), (), order=census.ranking))
    guards.check_levels(name, census.seen, as_factor=True)
    if not is_listed:
        guards.check_missing_marks(name, census.seen)
    if tests or not is_listed:
        guards.check_spellings(name, census.seen, compared=bool(tests))
    for test in tests:
        if test.sign == "Eq":
            require_level(test.text, name, census.order)


def _levels(name: str, part: Expression, census: Census) -> list[Level]:
    """The levels that have rows, in the order in which this component codes them."""
    levels = list(census.order)
    factor = part.detail if part.operation == "factor" else Factor()
    if factor.levels is not None:
        places = positions(levels, factor.levels)
        for level, place in zip(levels, places, strict=True):
            if place < 0 or places.count(place) > 1:
                problem = f"Column {name!r} has {level!r}, which is not among the levels given,"
                raise RowError(problem, census.seen[level].row, f"Add it to {part.text:.200}")
        levels = [level for _, level in sorted(zip(places, levels, strict=True))]
    if factor.base is not None:
        require_level(factor.base, name, levels)
    if len(levels) < 2:
        raise DataError(
            f"Column {name!r} has only the level {levels[0]!r} in the usable rows, so it cannot "
            "explain anything. Leave it out of the formula."
        )
    return levels


def _reference_first(orders: dict[Expression, list[Level]], census: Census) -> tuple[Level, ...]:
    if not orders:
        return tuple(census.order)
    part, levels = next(iter(orders.items()))
    base = part.detail.base if part.operation == "factor" else None
    first = 0 if base is None else positions([base], levels)[0]
    return (levels[first], *levels[:first], *levels[first + 1 :])


def learn_transforms(formula: Formula, pieces: Pieces, state: dict[str, Any]) -> None:
    """Add the state of transforms and computed factors: one pass for each depth of nesting."""
    learners = [e for part in formula.components for e in part.walk() if _learns(e)]
    if learners:
        products(formula, state)  # refuse too wide a model before learning anything for it
    while waiting := [e for e in dict.fromkeys(learners) if e.text not in state]:
        ready = [e for e in waiting if not any(inner in waiting for inner in e.arguments[0].walk())]
        summarise = partial(_summarise, ready, dict(state), pieces.parts.in_memory)
        filled = _placed(pieces.collect(summarise))
        for i, learner in enumerate(ready):
            if learner.operation == "transform":
                state[learner.text] = learner.detail.learn([part[i] for _, part in filled])
                continue
            census = Census.merge([(start, part[i]) for start, part in filled])
            guards.check_levels(learner.text, census.seen)
            state[learner.text] = _levels(learner.text, learner, census)


def _learns(node: Expression) -> bool:
    return node.operation == "transform" or (node.operation == "factor" and not node.column)


def _summarise(
    learners: Collection[Expression], state: State, in_memory: bool, piece: Piece
) -> tuple[int, list[Any]]:
    summaries = []
    for learner in learners if len(piece) else ():
        x = learner.arguments[0].evaluate(piece.columns, state)
        if learner.operation == "transform":
            with single_threaded_blas():
                summaries.append(learner.detail.summarise(x, piece.cases, in_memory))
        else:
            labels = read_column(x.astype(bool) if learner.is_test else x, as_labels=True)
            assert isinstance(labels, Labels)
            summaries.append(Census.of(labels, piece.cases, piece.kept))
    return piece.length, summaries
