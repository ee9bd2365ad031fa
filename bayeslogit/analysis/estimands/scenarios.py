"""Average the probability over the fitted rows, with one variable set to chosen values."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.evaluate import Evaluator, predictors
from bayeslogit.analysis.result import Result
from bayeslogit.core.progress import Progress, progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.rows.sums import add
from bayeslogit.core.threads import thread_map
from bayeslogit.data.columns import RowError, positions
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError, did_you_mean, listed

MOST_GROUPS = 100
ENCODED = 2**18  # numbers in the model matrix that one task encodes
STEP = 1e-5  # of a numerical derivative, relative to the variable

type Totals = tuple[Array, ...]
type Groups = dict[tuple[Hashable, ...], tuple[Totals, float]]


class Expected(NamedTuple):
    """The expected number of events, or of non-events, under some draws."""

    evaluator: Evaluator
    event: bool = True

    def total(self, block: Block, like: Array) -> Array:
        chance = partial(self.evaluator.chance, event=self.event)
        return self.evaluator.total(block, chance, like=like)

    def shifted(self, block: Block, one_row: Block) -> Array:
        """The totals if every row's eta moves as that of `one_row` does, from its first copy."""
        eta = self.evaluator.eta(one_row)
        summed = self.evaluator.family.shifted(eta - eta[..., :1, :], self.event)
        return self.evaluator.plain_total(block, summed)


@dataclass(frozen=True)
class Scenarios:
    """Totals over a frame of fitted rows, with `name` changed. Each has a column a draw.

    This travels to Dask's workers, so it holds neither the fit nor its rows.
    """

    name: str
    design: Design
    outcome: Outcome

    @property
    def variable(self) -> Variable:
        return self.design.variables[self.name]

    def at(
        self, values: Sequence[object], wanted: Sequence[Expected], frame: pd.DataFrame
    ) -> Totals:
        """Each of the wanted totals, with a row for each value."""
        cases = cases_of(self.outcome, frame)
        first = self._block(frame, values[0], cases)
        like = wanted[0].evaluator.narrow(first)
        if like.mean() < 0.8 and self.name not in interacting(self.design) and not first.indexed:
            one_row = self._block(frame.iloc[[0] * len(values)], list(values))
            return tuple(each.shifted(first, one_row) for each in wanted)
        blocks = chain([first], (self._block(frame, value, cases) for value in values[1:]))
        totals = [[each.total(block, like) for each in wanted] for block in blocks]
        return tuple(np.stack(by_value, axis=-2) for by_value in zip(*totals, strict=True))

    def slope(
        self, events: Expected, beside: Sequence[Expected], smooth: bool, frame: pd.DataFrame
    ) -> Totals:
        """The derivative of the expected events, and then totals for the rows as they are."""
        cases, here = cases_of(self.outcome, frame), frame[self.name].to_numpy(float)
        below, above, width = self._around(frame, here, STEP)
        if not smooth:
            self._check_slope(frame, here, _quotients(below, above, width))
        like = events.evaluator.narrow(below)
        low, high = (events.total(replace(b, weights=cases / width), like) for b in (below, above))
        totals = [
            high - low,
            *(each.total(self._block(frame, here, cases), like) for each in beside),
        ]
        return tuple(total[..., None, :] for total in totals)

    def _around(self, frame: pd.DataFrame, here: Array, step: float) -> tuple[Block, Block, Array]:
        """The rows a small step to each side, kept within the data's range for splines' sake."""
        low, high = self.variable.low, self.variable.high
        span = high - low
        size = np.clip(np.abs(here), 0 if low > 0 else 1e-4 * span, span)
        size = np.maximum(step * size, 4 * np.spacing(np.abs(here)))
        below, above = np.maximum(here - size, low), np.minimum(here + size, high)
        return self._block(frame, below), self._block(frame, above), above - below

    def _check_slope(self, frame: pd.DataFrame, here: Array, slopes: Array) -> None:
        """At a jump or a vertical tangent, the quotient depends on the step."""
        change = np.abs(_quotients(*self._around(frame, here, 4 * STEP)) - slopes)
        rough = (change > 0.1 * np.abs(slopes).max(axis=0)).any(axis=1)
        if rough.any():
            raise no_slope(self.name, self.variable, f"turns vertical at {here[rough][0]:g}")

    def _block(self, frame: pd.DataFrame, value: object, weights: Array | None = None) -> Block:
        return replace(encode_at(self.design, frame, self.name, value), weights=weights)


def _quotients(below: Block, above: Block, width: Array) -> Array:
    return np.asarray((predictors(above) - predictors(below)) / width[:, None])


def average(
    fit: Result, term: Callable[[pd.DataFrame], Totals], by: Sequence[str]
) -> dict[tuple[Hashable, ...], Totals]:
    """Divide the sums of `term` by the cases, in each group of rows. It reads the data once."""
    data, outcome = fit.require_data(), fit.outcome
    size = max(ENCODED // len(fit.design.terms), 2048)

    def over_rows(bar: Progress, frame: pd.DataFrame) -> Groups:
        groups = list(frame.groupby(list(by), observed=True)) if by else [((), frame)]
        _check_groups(len(groups), by)
        bar.update(len(frame))
        return {key: (term(rows), cases_of(outcome, rows).sum()) for key, rows in groups}

    def over_part(bar: Progress, frame: pd.DataFrame) -> Groups:
        tasks = [frame.iloc[rows] for rows in slices(len(frame), size) if len(frame)]
        batches = (thread_map(partial(over_rows, bar), tasks[s]) for s in slices(len(tasks), 16))
        return reduce(_merge, chain.from_iterable(batches), {})

    with progress("Averaging", data.tally.rows, " rows") as bar:
        parts = data.frames.collect(partial(over_part, bar))
    groups: Groups = reduce(_merge, parts, {})
    _check_groups(len(groups), by)
    variables = [fit.design.variables[name] for name in by]
    keys = sorted(groups, key=partial(_rank, variables))
    return {
        _labels(variables, key): tuple(t / groups[key][1] for t in groups[key][0]) for key in keys
    }


def scenarios_of(fit: Result, name: str) -> Scenarios:
    """Prepare to change one of the fit's variables."""
    return Scenarios(name_of(fit.design, name), fit.design, fit.outcome)


def name_of(design: Design, name: str) -> str:
    """A variable's name as the model spells it, which may differ in letter case."""
    if isinstance(name, str) and name in design.variables:
        return name
    alike = [known for known in design.variables if known.casefold() == str(name).casefold()]
    if len(alike) == 1:
        return alike[0]
    terms = dict(zip(design.terms, design.uses, strict=True))
    meant = min(terms.get(str(name), ()), default=name)  # a term's name points to its variable
    hint = did_you_mean(meant, design.variables)
    known = listed(design.variables) or "none"
    raise DataError(f"{name!r} is not one of the model's variables ({known}).{hint}")


def interacting(design: Design) -> set[str]:
    """The variables that share a term with another."""
    return {name for used in design.uses if len(used) > 1 for name in used}


def group_names(design: Design, by: str | Sequence[str] | None) -> list[str]:
    """The checked variables of a `by=` argument."""
    names = [] if by is None else [by] if isinstance(by, str) else list(by)
    return list(dict.fromkeys(name_of(design, name) for name in names))


def typical_row(design: Design) -> dict[str, Any]:
    """Every variable at its mean or first level, any column of ones, and an offset of zero."""
    row: dict[str, Any] = dict.fromkeys(design.inputs, 1.0)
    if design.offset:
        row[design.offset] = 0
    for name, variable in design.variables.items():
        row[name] = (
            shapes.typical(design, name) if variable.kind == "numeric" else variable.levels[0]
        )
    return row


def check_values(name: str, variable: Variable, values: Iterable[Any]) -> list[Any]:
    """Refuse values that the variable cannot take, and spell a factor's as its levels are."""
    values = [values] if np.isscalar(values) else list(values)
    if variable.kind == "factor":
        places = positions(values, variable.levels)
        if -1 in places:
            known = listed(map(repr, variable.levels))
            unknown = values[places.index(-1)]
            raise DataError(f"{name} has no level {unknown!r}. Its levels are {known}.")
        return [variable.levels[place] for place in places]
    for value in values:
        if not (isinstance(value, Real | np.bool_) and np.isfinite(float(value))):
            raise DataError(f"{name} is numeric, so it cannot be set to {value!r}.")
    return values


def encode_at(design: Design, frame: pd.DataFrame, name: str, value: object) -> Block:
    """The predictors of sound rows, with one variable changed."""
    try:
        return design.block(with_value(frame, name, value).reset_index(drop=True))
    except RowError as error:  # the value is at fault, and not the row
        low, high = design.variables[name].low, design.variables[name].high
        span = f", from {low:.12g} to {high:.12g}" if low < high else ""
        raise DataError(
            f"{error.problem.rstrip(',')}. Choose values of {name} like those in the data{span}."
        ) from None


def with_value(frame: pd.DataFrame, name: str, value: object) -> pd.DataFrame:
    """The frame with one column replaced. `assign` would stumble over a column named self."""
    changed = frame.copy(deep=False)
    changed[name] = value
    return changed


def group_index(
    by: Sequence[str], groups: Iterable[tuple[Hashable, ...]], inner: pd.Index
) -> pd.Index:
    """Repeat `inner` under each group."""
    if not by:
        return inner
    labels = [(*group, label) for group in groups for label in inner]
    return pd.MultiIndex.from_tuples(labels, names=[*by, inner.name])


def no_slope(name: str, variable: Variable, reason: str) -> DataError:
    return DataError(
        f"The probability along {name} {reason}, so it has no slope to report. Compare two values, "
        f"as in effect({name!r}, values=({variable.low!r}, {variable.high!r})), "
        f"or see curve({name!r})."
    )


def cases_of(outcome: Outcome, frame: pd.DataFrame) -> Array:
    """What each row counts for in an average: its trials times its weight."""
    amounts = (frame[name].to_numpy(float) for name in (outcome.trials, outcome.weights) if name)
    return reduce(np.multiply, amounts, np.ones(len(frame)))


def _merge(left: Groups, right: Groups) -> Groups:
    for key, sums in right.items():
        left[key] = add(left[key], sums) if key in left else sums
    return left


def _rank(variables: list[Variable], key: tuple[Any, ...]) -> list[Any]:
    pairs = zip(variables, key, strict=True)
    return [v.levels.index(value) if v.kind == "factor" else value for v, value in pairs]


def _labels(variables: list[Variable], key: tuple[Any, ...]) -> tuple[Any, ...]:
    pairs = zip(variables, key, strict=True)
    return tuple(int(value) if v.kind == "binary" else value for v, value in pairs)


def _check_groups(count: int, by: Sequence[str]) -> None:
    if count > MOST_GROUPS:
        raise DataError(
            f"by={listed(by)} makes more than {MOST_GROUPS} groups. "
            "Group by a factor, or by a variable with few values."
        )
