"""The value of a variable at which the probability reaches a target: LD50 and its kin."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_probability, tail_of
from bayeslogit.analysis.estimands.crossings import Crossings, Line, crossings
from bayeslogit.analysis.estimands.labels import against_first, crossed, subgroups, text
from bayeslogit.analysis.estimands.population import By, Key, Population, check_subgroups, names_in
from bayeslogit.analysis.estimands.scenarios import name_of, typical_row
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.result import Result
from bayeslogit.core.draws import Draws
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.groups import UNNAMED
from bayeslogit.errors import DataError, listed, warn

BEYOND = 1e300  # stands for infinity while quantiles are interpolated


class Doses(NamedTuple):
    """A row a draw and a column a dose, and the share of each column's curves that rise."""

    draws: pd.DataFrame
    rising: Array


def dose_at(
    fit: Result,
    p: float | Sequence[float],
    variable: str,
    at: Mapping[str, Any] | None = None,
    between: tuple[float, float] | None = None,
    prob: float = 0.95,
    by: By = None,
    contrast: bool = False,
) -> pd.Series | pd.DataFrame:
    """Summarise `doses`: a Series for a plain call's one dose, and otherwise a row for each."""
    tail, variable = tail_of(prob), name_of(fit.design, variable)
    found, rising = doses(fit, p, variable, at, between, by, contrast, tail)
    draws = found.to_numpy().clip(-BEYOND, BEYOND)
    # The ratio of two infinite doses could be anything, so it counts against each end in turn.
    low, high = (np.nan_to_num(draws, nan=end) for end in (0, BEYOND))
    ends = np.column_stack(
        [np.nanmedian(draws, axis=0), np.quantile(low, tail, 0), np.quantile(high, 1 - tail, 0)]
    )
    ends = np.where(np.abs(ends) > BEYOND * 1e-20, np.copysign(np.inf, ends), ends)
    table = pd.DataFrame(ends, found.columns, ["median", "lower", "upper"])
    if contrast:
        table["P(ratio > 1)"] = (draws > 1).mean(axis=0)
        return table.rename_axis(columns=f"ratio of {variable}")
    table["P(slope > 0)"] = rising
    if np.ndim(p) == 0 and not names_in(by) and not fit.outcome.levels:
        return table.iloc[0].rename(f"{variable} at p = {p:g}")
    return table.rename_axis(columns=variable)


@progress("Finding doses")
def doses(
    fit: Result,
    p: float | Sequence[float],
    variable: str,
    at: Mapping[str, Any] | None = None,
    between: tuple[float, float] | None = None,
    by: By = None,
    contrast: bool = False,
    tail: float = 0.025,
) -> Doses:
    """Solve for each dose in each draw. Doubts that touch more than `tail` of them are told."""
    design, variable = fit.design, name_of(fit.design, variable)
    chances = [check_probability(each, "p") for each in np.ravel(p).tolist() or [None]]
    curves = _curves(fit, chances)
    _check_variable(design, variable, contrast)
    names, keys = _subgroups(fit, variable, by)
    index = against_first(names, keys) if contrast else subgroups(names, keys)
    observed = design.variables[variable]
    inside = (observed.low, observed.high) if between is None else between
    found, doubts = [], []
    for key, (line, evaluator) in zip(keys, _lines(fit, variable, at, names, keys), strict=True):
        grid = line.grid(between)
        for chance, level, target, cutpoint in curves:
            own = evaluator if cutpoint is None else evaluator.at_cutpoint(cutpoint)
            each = crossings(line, own, target, grid, inside)
            where = [f"{name} = {text(value)}" for name, value in zip(names, key, strict=True)]
            if cutpoint is not None:
                each = each._replace(rising=~each.rising)
                where.append(f"level {level} or higher")
            lead = f"For {', '.join(where)}: " if where else ""
            _check_found(lead, variable, chance, between, tail, each)
            doubts += [lead + doubt for doubt in _doubts(variable, chance, tail, each)]
            found.append(each)
    if doubts := list(dict.fromkeys(doubts)):
        warn(" ".join(doubts[:6]) + " There are more such doubts." * (len(doubts) > 6))
    # From subgroups by levels, to levels by subgroups, each by probabilities by draws.
    shape = len(keys), -1, len(chances), len(fit.draws)
    draws, rising, _ = (np.reshape(a, shape).swapaxes(0, 1) for a in zip(*found, strict=True))
    if contrast:
        with np.errstate(all="ignore"):
            draws = draws[:, 1:] / draws[:, :1]
    levels = pd.Index(fit.outcome.levels[1:], name="at least") if fit.outcome.levels else None
    is_named = np.ndim(p) > 0 or (levels is None and index is None)
    columns = crossed(levels, index, pd.Index(chances, name="p") if is_named else None)
    table = pd.DataFrame(draws.reshape(len(columns), -1).T, fit.draws.index, columns)
    return Doses(table, rising.mean(axis=-1).ravel())


def _curves(fit: Result, chances: list[float]) -> list[tuple[float, object, float, int | None]]:
    """For each dose: its probability, its level, eta's target, and its cutpoint.

    An ordered outcome has a curve for each cutpoint: the probability of the levels above it.
    """
    linear = fit.outcome.family.linear
    if not fit.outcome.levels:
        return [(p, None, float(linear(np.array(p))), None) for p in chances]
    above = enumerate(fit.outcome.levels[1:])
    return [(p, level, float(linear(np.array(1 - p))), k) for k, level in above for p in chances]


def _check_variable(design: Design, name: str, contrast: bool) -> None:
    observed = design.variables[name]
    if observed.low == observed.high:
        raise DataError(f"{name} has one value in every row. Fit rows in which it varies.")
    if observed.kind != "numeric" or shapes.is_grouped(design, name):
        raise DataError(
            f"{name} is not a numeric range in this model. "
            f"See the probability at each of its values with curve({name!r})."
        )
    if contrast and observed.low < 0:
        raise DataError(
            f"{name} has negative values, so a ratio of two means nothing. If it is a logarithm, "
            "fit the dose itself as log(dose), or subtract two columns of dose_draws()."
        )


def _subgroups(fit: Result, variable: str, by: By) -> tuple[list[str], list[Key]]:
    """The checked names of `by=`, and their values in the fitted rows or else all their levels."""
    design = fit.design
    names = list(dict.fromkeys(n if n in design.ids else name_of(design, n) for n in names_in(by)))
    if variable in names:
        raise DataError(f"{variable} is the dose, so it cannot be in by= too.")
    levels = [
        design.variables[n].levels if n in design.variables else design.groupings[n,].levels
        for n in names
    ]
    if not all(levels) or (len(names) > 1 and fit.has_rows):
        return names, Population.of(fit, names).keys()
    check_subgroups(int(np.prod(list(map(len, levels)), dtype=float)), names)
    return names, list(product(*levels))


def _lines(
    fit: Result, name: str, at: Mapping[str, Any] | None, by: list[str], keys: list[Key]
) -> Iterator[tuple[Line, Evaluator]]:
    """Each subgroup's row, and an evaluator with the effects of the groups that it names."""
    design, stated = fit.design, {} if at is None else dict(at)
    if both := [other for other in by if other in stated]:
        raise DataError(f"{both[0]} is in both at= and by=. Leave it out of one.")
    usual = {
        other: _rounded(design, other, value)
        for other, value in typical_row(design).items()
        if other not in (name, *by) and (other in design.variables or other == design.offset)
    }
    allowed = {*usual, *design.ids} - {name}
    if usual and (unused := [key for key in stated if key not in allowed]):
        cause = "is the dose itself" if unused[0] == name else "the model does not use"
        raise DataError(
            f"at= names {listed(map(repr, [unused[0]] if unused[0] == name else unused))}, which "
            f"{cause}. State just the other variables, as in at={usual!r}."
        )
    if usual and (several := [key for key, value in stated.items() if not np.isscalar(value)]):
        raise DataError(f"at= takes one value of {listed(several)}. For several, use by=.")
    lacking = [other for other in usual if other not in stated]
    if lacking or not stated.keys() <= allowed or not all(map(np.isscalar, stated.values())):
        raise DataError(
            f"The value of {name} depends on {listed(lacking)}. Name each in by=, or state one "
            f"value of each, as in at={usual!r}."
            if usual
            else f"The model has no variable besides {listed([name, *by])}. Leave at= out"
            + (f", or name a group of {listed(design.ids)} in it." if design.ids else ".")
        )
    given = dict.fromkeys(design.ids, UNNAMED) | stated | {name: design.variables[name].low}
    frame = design.read(pd.DataFrame([given | dict(zip(by, key, strict=True)) for key in keys]))
    if frame.isna().any(axis=None):
        raise DataError(f"at= has a missing value: {at!r}.")
    named = [{*stated, *by}.issuperset(term.variables) for term in design.groups]
    factors = {term.factor for term, is_named in zip(design.groups, named, strict=True) if is_named}
    fit.scorer.warn_of(group for group in fit.scorer.unseen(frame) if group[0] in factors)
    for row in (frame.iloc[[i]] for i in range(len(frame))):
        evaluator, block = fit.scorer.encode(row)
        terms = zip(evaluator.draws.effects, block.indexed, named, strict=True)
        effects = tuple(every[:, codes] * is_named for every, (codes, _), is_named in terms)
        yield (
            Line(design, row, name),
            replace(evaluator, draws=Draws(evaluator.draws.coef, effects)),
        )


def _rounded(design: Design, name: str, value: Any) -> Any:
    """A typical value for a message, in few digits if those leave it inside the data's range."""
    if not isinstance(value, float) or name not in design.variables:
        return value
    variable, short = design.variables[name], float(f"{value:.4g}")
    fits = variable.low <= short <= variable.high and not shapes.is_grouped(design, name)
    return short if fits else value


def _check_found(
    lead: str, name: str, p: float, between: tuple[float, float] | None, tail: float, of: Crossings
) -> None:
    if of.twice.mean() > 0.5:
        raise DataError(
            f"{lead}The probability reaches {p:g} at more than one value of {name}. "
            "Choose one with between=(low, high)."
        )
    if np.isinf(of.doses).mean() > 1 - tail:
        where = "in reach" if between is None else f"from {between[0]:g} to {between[1]:g}"
        remedy = "See how far it goes with curve()" if between is None else "Widen between="
        raise DataError(
            f"{lead}The probability does not reach {p:g} at any value of {name} {where}. {remedy}."
        )


def _doubts(name: str, p: float, tail: float, of: Crossings) -> Iterator[str]:
    if tail < (rising := of.rising.mean()) < 1 - tail:
        yield (
            f"The sign of the slope in {name} is in doubt: it is positive in {rising:.0%} "
            "of the draws. The interval mixes rising and falling curves, and says little."
        )
    if (never := np.isinf(of.doses).mean()) > tail:
        yield f"In {never:.0%} of the draws, no value of {name} in reach gives {p:g}."
    if (twice := of.twice.mean()) > tail:
        yield (
            f"In {twice:.0%} of the draws, several values of {name} give {p:g}, and the "
            "most central was taken. Choose one with between=(low, high)."
        )
