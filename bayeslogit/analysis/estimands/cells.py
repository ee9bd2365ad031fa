"""The cells of an interaction that have no data, and how much of an average lies in them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.scenarios import cases_of, with_value
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.formula.expressions import Expression
from bayeslogit.errors import listed


@dataclass(frozen=True)
class EmptyCells:
    """Where setting a variable to some values takes the rows into cells without data.

    `rows` has one row for each kind of fitted row, and `cases` says how many it stands for.
    `lands` is by value and by those rows, and `names` are the cells that each value reaches.
    """

    rows: pd.DataFrame
    cases: Array
    lands: Array
    names: list[list[str]]

    def share(self, values: Sequence[int], group: dict[str, Hashable]) -> float:
        """The share of a group's cases that any of these values, by position, puts in one."""
        cases = self.cases
        for name, level in group.items():
            cases = cases * (self.rows[name] == level).to_numpy()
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


def empty_cells(
    fit: Result, name: str, values: Sequence[object], by: Sequence[str] = ()
) -> EmptyCells | None:
    """The empty cells that the fitted rows reach with a variable at these values, if any."""
    crossings = shapes.crossings(fit.design, name)
    if not crossings:
        return None
    factors = list(dict.fromkeys(factor for crossing in crossings for factor in crossing))
    kinds = partial(_kinds, fit.design, factors, by)
    outcome = fit.outcome
    parts = fit.require_data().frames.collect(lambda frame: kinds(frame, cases_of(outcome, frame)))
    rows, cases = kinds(pd.concat([p[0] for p in parts]), np.concatenate([p[1] for p in parts]))
    lands = np.zeros((len(values), len(rows)), bool)
    names: list[list[str]] = [[] for _ in values]
    for crossing in crossings:
        seen = set(_cells(fit.design, crossing, rows))
        for i, value in enumerate(values):
            if fit.design.variables[name].kind == "binary" and value not in (0, 1):
                continue
            cells = _cells(fit.design, crossing, with_value(rows, name, value))
            lands[i] |= [cell not in seen for cell in cells]
            names[i] += [_name(crossing, cell) for cell in dict.fromkeys(cells) if cell not in seen]
    return EmptyCells(rows, cases, lands, names) if lands.any() else None


def _kinds(
    design: Design, factors: list[Expression], by: Sequence[str], frame: pd.DataFrame, cases: Array
) -> tuple[pd.DataFrame, Array]:
    """One row for each combination of levels and groups, and the cases that have it."""
    keys = [frame[f.column] if f.column else shapes.levels_of(design, f, frame) for f in factors]
    kind = np.zeros(len(frame), int)
    for key in (*keys, *(frame[name] for name in by)):  # several times faster than a groupby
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
