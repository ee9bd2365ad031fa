"""Total the probability over some rows, with one variable set to chosen values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.population import Totals, cases_of
from bayeslogit.analysis.evaluate import Evaluator, predictors
from bayeslogit.analysis.new_rows import Scorer
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.shifts import is_binned, shifted_total
from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.data.columns import RowError, positions
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.groups import UNNAMED
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError, did_you_mean, listed

STEP = 1e-5  # of a numerical derivative, relative to the variable
MOST_APART = 3000  # values times parameters, beyond which even narrow rows are best shifted


class Wanted(NamedTuple):
    """The expected number of events, or of non-events, under some draws."""

    scorer: Scorer
    event: bool = True


class _Expected(NamedTuple):
    """A `Wanted` total, made ready for the rows of one frame, whose groups have these `codes`."""

    evaluator: Evaluator
    event: bool
    codes: list[Array]

    def total(self, block: Block, like: Array, for_slope: bool = False) -> Array:
        family = self.evaluator.family
        # One histogram serves all the cutpoints. Only a logit's tails are gentle enough for slopes.
        suits = family.levels and (family.has_odds_ratios or not for_slope) and not like.any()
        if suits and is_binned(self.evaluator, len(block), 1):
            return self.shifted(block, block[:1])[:, 0]
        chance = partial(self.evaluator.chance, event=self.event)
        return self.evaluator.total(self.grouped(block), chance, like=like)

    def shifted(self, block: Block, one_row: Block) -> Array:
        """The totals if every row's eta moves as that of `one_row` does, from its first copy."""
        return shifted_total(self.evaluator, self.grouped(block), one_row, self.event)

    def narrow(self, block: Block) -> Array:
        return self.evaluator.narrow(self.grouped(block))

    def grouped(self, block: Block) -> Block:
        columns = (z for _, z in block.indexed)
        return replace(block, indexed=tuple(map(Indexed, self.codes, columns)))


@dataclass(frozen=True)
class Scenarios:
    """Totals over a frame of rows, with `name` changed. Each has a column a draw.

    This travels to Dask's workers, so it holds neither the fit nor its rows.
    """

    name: str
    design: Design
    outcome: Outcome
    groups: str = "own"

    @property
    def variable(self) -> Variable:
        return self.design.variables[self.name]

    def at(self, values: Sequence[object], wanted: Sequence[Wanted], frame: pd.DataFrame) -> Totals:
        """Each of the wanted totals, with a row for each value."""
        cases = cases_of(self.outcome, frame)
        first = self._block(frame, values[0], cases)
        expected = self._expected(wanted, first, frame)
        like = expected[0].narrow(first)
        is_dear = like.mean() < 0.8 or len(values) * expected[0].evaluator.draws.width > MOST_APART
        if is_dear and self.name not in interacting(self.design):
            one_row = self._block(frame.iloc[[0] * len(values)], list(values))
            return tuple(each.shifted(first, one_row) for each in expected)
        blocks = chain([first], (self._block(frame, value, cases) for value in values[1:]))
        totals = [[each.total(block, like) for each in expected] for block in blocks]
        return tuple(np.stack(by_value, axis=-2) for by_value in zip(*totals, strict=True))

    def slope(self, wanted: Sequence[Wanted], smooth: bool, frame: pd.DataFrame) -> Totals:
        """The derivative of the first wanted total, and the others for the rows as they are."""
        cases, here = cases_of(self.outcome, frame), frame[self.name].to_numpy(float)
        below, above, width = self._around(frame, here, STEP)
        if not smooth:
            self._check_slope(frame, here, _quotients(below, above, width))
        events, *beside = self._expected(wanted, below, frame)
        sides = [replace(side, weights=cases / width) for side in (below, above)]
        like = events.narrow(sides[0])
        low, high = (events.total(side, like, for_slope=True) for side in sides)
        totals = [
            high - low,
            *(each.total(self._block(frame, here, cases), like) for each in beside),
        ]
        return tuple(total[..., None, :] for total in totals)

    def _expected(
        self, wanted: Sequence[Wanted], block: Block, frame: pd.DataFrame
    ) -> list[_Expected]:
        found = []
        for scorer, event in wanted:
            evaluator, grouped = scorer.in_groups(block, frame, self.groups)
            found.append(_Expected(evaluator, event, [codes for codes, _ in grouped.indexed]))
        return found

    def _around(self, frame: pd.DataFrame, here: Array, step: float) -> tuple[Block, Block, Array]:
        """The rows a small step to each side, never out of the data's range, for splines' sake."""
        low, high = self.variable.low, self.variable.high
        span = high - low
        size = np.clip(np.abs(here), 0 if min(low, here.min()) > 0 else 1e-4 * span, span)
        size = np.maximum(step * size, 4 * np.spacing(np.abs(here)))
        below, above = np.maximum(here - size, low), np.minimum(here + size, high)
        if len(out := np.flatnonzero((here < low) | (here > high))):  # as a target's rows may be
            inward = here[out] + np.copysign(size[out], low - here[out])
            below[out], above[out] = np.minimum(here[out], inward), np.maximum(here[out], inward)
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


def scenarios_of(fit: Result, name: str, groups: str = "own") -> Scenarios:
    """Prepare to change one of the fit's variables."""
    return Scenarios(name_of(fit.design, name), fit.design, fit.outcome, groups)


def name_of(design: Design, name: str) -> str:
    """A variable's name as the model spells it, which may differ in letter case."""
    if isinstance(name, str) and name in design.variables:
        return name
    alike = [known for known in design.variables if known.casefold() == str(name).casefold()]
    if len(alike) == 1:
        return alike[0]
    if isinstance(name, str) and name in design.ids:
        raise DataError(
            f"{name!r} names groups, and is not a predictor. See group_effects({name!r}), or "
            f"another variable's effect in each group with by={name!r}."
        )
    terms = dict(zip(design.terms, design.uses, strict=True))
    meant = min(terms.get(str(name), ()), default=name)  # a term's name points to its variable
    hint = did_you_mean(meant, design.variables)
    known = listed(design.variables) or "none"
    raise DataError(f"{name!r} is not one of the model's variables ({known}).{hint}")


def interacting(design: Design) -> set[str]:
    """The variables that share a term with another, or whose slope differs from group to group."""
    sloped = {name for term in design.groups for used in term.uses for name in used}
    return sloped | {name for used in design.uses if len(used) > 1 for name in used}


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


def typical_frame(design: Design, rows: int) -> pd.DataFrame:
    """Copies of the `typical_row`, in no fitted group."""
    groups = {term.grouping.column: UNNAMED for term in design.groups}
    return pd.DataFrame(typical_row(design) | groups, range(rows))


def check_values(name: str, variable: Variable, values: Iterable[Any]) -> list[Any]:
    """Refuse values that the variable cannot take, and spell a factor's as its levels are."""
    if isinstance(values, Mapping | set | frozenset):
        raise DataError(f"Give the values of {name} in a list, not a {type(values).__name__}.")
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


def no_slope(name: str, variable: Variable, reason: str) -> DataError:
    return DataError(
        f"The probability along {name} {reason}, so it has no slope to report. Compare two values, "
        f"as in effect({name!r}, values=({variable.low!r}, {variable.high!r})), "
        f"or see curve({name!r})."
    )
