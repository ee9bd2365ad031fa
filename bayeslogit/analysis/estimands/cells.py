"""The cells of an interaction that have no data, and how much of an average lies in them."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.population import Key, Population, Split, cases_of
from bayeslogit.analysis.estimands.scenarios import with_value
from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.formula.expressions import Expression
from bayeslogit.errors import listed


@dataclass(frozen=True)
class EmptyCells:
    """Where setting a variable to some values takes the rows into cells without data.

    Each kind of row has its subgroup among the `keys`, and stands for so many `cases`. `lands` is
    by value and by kind, and `names` are the cells that each value reaches.
    """

    keys: list[Key]
    cases: Array
    lands: Array
    names: list[list[str]]

    def share(self, values: Sequence[int], subgroups: Collection[Key]) -> float:
        """The share of some subgroups' cases that any of these values, by position, puts in one."""
        cases = self.cases * [key in subgroups for key in self.keys]
        return float(cases @ self.lands[list(values)].any(axis=0) / cases.sum())

    def reached(self, values: Iterable[int]) -> list[str]:
        """The cells that these values, by position, reach."""
        return list(dict.fromkeys(name for value in values for name in self.names[value]))

    @property
    def note(self) -> str:
        cells = self.reached(range(len(self.names)))
        count = "A cell has" if len(cells) == 1 else f"{len(cells):,} cells have"
        return (
            f"{count} no data: {listed(f'({cell})' for cell in cells)}. The prior alone gives the "
            "probability there, and the column no_data is the share of the cases that this "
            "concerns. Compare within the groups that have data, with by=."
        )


def empty_cells(population: Population, name: str, values: Sequence[object]) -> EmptyCells | None:
    """The empty cells that some rows reach with a variable at these values, if any."""
    fit = population.fit
    crossings = shapes.crossings(fit.design, name)
    if not crossings or not fit.has_rows:
        return None
    if fit.pooled:  # a cell that only imputed rows reach is empty in some of the copies
        copies = population.copies or [replace(population, fit=own) for own in fit.imputations]
        return next(filter(None, (empty_cells(own, name, values) for own in copies)), None)
    factors = list(dict.fromkeys(factor for crossing in crossings for factor in crossing))
    keys, rows, cases = _kinds_in(population, factors)
    is_all = population.is_fitted and not population.by
    fitted = rows if is_all else _kinds_in(Population.of(fit), factors)[1]
    lands = np.zeros((len(values), len(rows)), bool)
    names: list[list[str]] = [[] for _ in values]
    for crossing in crossings:
        seen = set(_cells(fit.design, crossing, fitted))
        for i, value in enumerate(values):
            if fit.design.variables[name].kind == "binary" and value not in (0, 1):
                continue
            cells = _cells(fit.design, crossing, with_value(rows, name, value))
            lands[i] |= [cell not in seen for cell in cells]
            names[i] += [_name(crossing, cell) for cell in dict.fromkeys(cells) if cell not in seen]
    return EmptyCells(keys, cases, lands, names) if lands.any() else None


def _kinds_in(
    population: Population, factors: list[Expression]
) -> tuple[list[Key], pd.DataFrame, Array]:
    """`_kinds` in each subgroup of each part, end to end, with their subgroups."""
    design, outcome = population.fit.design, population.fit.outcome

    def of_part(split: Split) -> list[tuple[Key, pd.DataFrame, Array]]:
        frames = split.subgroups.items()
        return [(key, *_kinds(design, factors, f, cases_of(outcome, f))) for key, f in frames]

    found = [each for part in population.parts.collect(of_part) for each in part]
    keys = [key for key, rows, _ in found for _ in range(len(rows))]
    return keys, pd.concat([each[1] for each in found]), np.concatenate([each[2] for each in found])


def _kinds(
    design: Design, factors: list[Expression], frame: pd.DataFrame, cases: Array
) -> tuple[pd.DataFrame, Array]:
    """One row for each combination of levels, and the cases that have it."""
    keys = [frame[f.column] if f.column else shapes.levels_of(design, f, frame) for f in factors]
    kind = np.zeros(len(frame), int)
    for key in keys:  # several times faster than a groupby
        codes, levels = pd.factorize(key)
        kind = pd.factorize(kind * len(levels) + codes)[0]
    totals = np.bincount(kind, cases)
    example = np.empty(len(totals), int)
    example[kind] = np.arange(len(frame))
    return frame.iloc[example], totals


def _cells(
    design: Design, crossing: Sequence[Expression], rows: pd.DataFrame
) -> list[tuple[Hashable, ...]]:
    return list(zip(*(shapes.levels_of(design, f, rows).tolist() for f in crossing), strict=True))


def _name(crossing: Sequence[Expression], cell: tuple[Hashable, ...]) -> str:
    pairs = sorted(zip((f.column or f.text for f in crossing), map(str, cell), strict=True))
    return ", ".join(f"{factor} = {level}" for factor, level in pairs)
