"""Every variable's effect and curve at once, within a fixed budget of work."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, wraps
from itertools import chain
from typing import Any, Concatenate

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks.calibration import equal_groups
from bayeslogit.analysis.checks.sensitivity import hangs_on_prior
from bayeslogit.analysis.estimands.assays import Shared, at_shared_doses
from bayeslogit.analysis.estimands.cells import empty_cells
from bayeslogit.analysis.estimands.effects import POINTS, curve, curve_table, curve_totals, grid
from bayeslogit.analysis.estimands.extremes import widest_gap
from bayeslogit.analysis.estimands.population import Population, Totals, joined
from bayeslogit.analysis.estimands.scenarios import (
    Wanted,
    encode_at,
    interacting,
    scenarios_of,
    typical_frame,
)
from bayeslogit.analysis.estimands.summary import COLUMNS, summary_table
from bayeslogit.analysis.evaluate import weights_of
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.shifts import additive_totals, is_binned
from bayeslogit.analysis.subsets import block_of, frame_of, in_memory, thinned
from bayeslogit.core.rows import Array, Block, stack
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.errors import DataError

BUDGET = 4e8  # probabilities, about a quarter of a second of one core
BINNED = 10  # probabilities, for a row's place in a histogram
FEWEST_DRAWS = 1000
FEWEST_ROWS = 500
MOST_ROWS = 100_000

type Values = Mapping[str, Sequence[Any]]


def _checked_once[**P, T](
    overview: Callable[Concatenate[Result, P], T],
) -> Callable[Concatenate[Result, P], T]:
    """Make sure only once that the user's rows are unchanged, and not for each variable."""

    @wraps(overview)
    def checked(fit: Result, /, *args: P.args, **keywords: P.kwargs) -> T:
        with ExitStack() as stack:
            for copy in fit.copies if fit.has_rows else ():
                stack.enter_context(copy.require_data().borrowed.trusted())
            return overview(fit, *args, **keywords)

    return checked


@_checked_once
def effects(fit: Result, prob: float = 0.95) -> pd.DataFrame:
    """The risk difference of each `value` of each `variable` against its `reference`.

    Those are a factor's levels against its first, or a number's upper quartile against its lower.
    Where that could miss an association, the pair is `chosen` from the whole curve by `widest_gap`.
    `on_prior` marks a difference that hangs on the prior, and `empty` lists the cells without data
    that it reaches. `attrs["note"]` says so if only some rows or draws were used. An outcome
    with several levels has these rows for each `level`.

    An assay is kept to its shared doses. A fit without its rows has only the variables with a
    spline or the like, at typical values.
    """
    shared, design = at_shared_doses(fit), fit.design
    fit, values = shared.fit or fit, _compared(shared)
    counts = {name: len(compared) for name, compared in values.items()}
    small, note = fit, None
    if fit.has_rows and not _is_narrow(fit):
        small, note = _affordable(fit, _cost(fit, counts))
    found = _averages(small, values, lambda own: [Wanted(own.scorer)])
    rows, gaps, bare = [], [], _bare(design)
    for name, compared in values.items():
        may_cross = fit.has_rows and name not in bare
        empty = empty_cells(Population.of(fit), name, compared) if may_cross else None
        by_level = found[name][0].reshape(-1, len(compared), len(small.draws))
        for level, averages in zip(fit.outcome.levels or [None], by_level, strict=True):
            for i, j, coverage in _pairs(design, name, averages, prob):
                gaps.append(averages[j] - averages[i])
                cells = [] if empty is None else empty.reached([i, j])
                labels = level, name, design.variables[name].kind, compared[i], compared[j]
                rows.append([*labels, cells, coverage is not None, coverage or prob])
    columns = ["level", "variable", "kind", "reference", "value", "empty", "chosen", "coverage"]
    table = pd.DataFrame(rows, columns=columns, dtype=object).astype({"chosen": bool})
    table = table if fit.outcome.levels else table.drop(columns="level")
    draws = np.reshape(gaps, (len(gaps), len(small.draws)))
    table[COLUMNS] = np.nan
    for coverage, alike in table.groupby("coverage").groups.items():
        table.loc[alike, COLUMNS] = summary_table(draws[alike], coverage, alike)
    table["on_prior"] = False if fit.design_based else hangs_on_prior(small, draws)
    table.attrs["note"] = _together(shared.note, note)
    return table


def immovable(fit: Result) -> list[str]:
    """The variables that cannot move alone: ``log(end - start)`` is undefined for an early end."""
    design, bare = fit.design, _bare(fit.design)
    entangled = [
        name for name in design.variables if name not in bare and shapes.is_entangled(design, name)
    ]
    if not entangled:
        return []
    sample, rows = fit, typical_frame(design, 1)
    if fit.has_rows:
        sample = with_rows(fit, MOST_ROWS)[0]
        rows = pd.concat(frame_of(copy.require_data()) for copy in sample.copies)

    def is_stuck(name: str) -> bool:
        try:
            for value in design.variables[name].levels or grid(sample, name):
                encode_at(design, rows, name, value)
        except DataError:
            return True
        return False

    return list(filter(is_stuck, entangled))


def _bare(design: Design) -> set[str]:
    """The variables that are one column and nothing more, whose shape needs no study."""
    uses = chain(design.uses, *(term.uses for term in design.groups))
    counts = Counter(name for used in uses for name in used)
    return {name for name in design.terms if counts[name] == 1}


def _compared(shared: Shared) -> Values:
    """By variable, the values to average at: levels, quartiles or a whole curve."""
    if (fit := shared.fit) is None:
        return {}
    design, fixed, bare = fit.design, immovable(fit), _bare(fit.design)
    if not fit.has_rows:
        return {name: grid(fit, name) for name in shapes.bases(design) if name not in fixed}
    sample = with_rows(fit, MOST_ROWS)[0]
    values: dict[str, Sequence[Any]] = {}
    for name, variable in design.variables.items():
        if name in fixed:
            continue
        if variable.kind != "numeric":
            values[name] = variable.levels
        elif name not in bare and not shapes.is_monotone(design, name):
            values[name] = shared.within(grid(sample, name, observed=True))
        elif variable.low < variable.high:  # the sample may have missed a rare value
            values[name] = quartiles(sample, name) or quartiles(fit, name)
    return {name: compared for name, compared in values.items() if len(compared) > 1}


def _pairs(
    design: Design, name: str, averages: Array, prob: float
) -> list[tuple[int, int, float | None]]:
    """The positions of the values to compare, with the interval's coverage if they were chosen."""
    if len(averages) == 2:
        return [(0, 1, None)]
    if design.variables[name].kind == "numeric":
        return [widest_gap(averages, prob)[:3]]
    pairs: list[tuple[int, int, float | None]] = [(0, j, None) for j in range(1, len(averages))]
    # A reference that is sparse, or lies midway, hides a difference between two other levels.
    against_first = summary_table(averages[1:] - averages[0], prob, pd.RangeIndex(len(pairs)))
    if (against_first["lower"] * against_first["upper"] > 0).any():
        return pairs
    widest = widest_gap(averages, prob)
    return [*pairs, widest[:3]] if widest.clear and widest.first else pairs


@_checked_once
def curves(
    fit: Result, prob: float = 0.95, names: Iterable[str] | None = None
) -> dict[str, pd.DataFrame]:
    """`curve` for every variable or the named ones, each with `attrs["note"]` as in `effects`.

    Without the rows, the other variables are at their typical values, in a typical group.
    """
    known = {n: fit.design.variables[n] for n in (fit.design.variables if names is None else names)}
    shared = at_shared_doses(fit)
    small, note = fit, None
    if fit.has_rows:
        small, note = _affordable(shared.fit or fit, _cost(fit, _points(fit.design, known)))
    values = {
        n: shared.within(grid(small, n)) if v.kind == "numeric" else list(v.levels)
        for n, v in known.items()
    }
    averages = _averages(small, values, curve_totals)
    tables = {n: curve_table(fit, averages[n], prob, pd.Index(values[n], name=n)) for n in values}
    for table in tables.values():
        table.attrs["note"] = _together(shared.note if shared.fit else None, note)
    return tables


def curves_by(fit: Result, pairs: list[list[str]]) -> tuple[list[pd.DataFrame], str | None]:
    """For each pair, the second variable's `curve` by the first, and the note as in `effects`."""
    cost = sum(_cost(fit, _points(fit.design, [name])) for _, name in pairs)
    small, note = _affordable(fit, cost)
    return [curve(small, name, by) for by, name in pairs], note


def observed(fit: Result, variable: str, bins: int = 10) -> pd.DataFrame:
    """The data under a curve: `value`, `events`, `cases` and `rate`, by level or by equal bins.

    An outcome with several levels has these rows for each `level`, whose cases are the events.
    """
    known = fit.design.variables[variable]
    column, block, note = _column(fit, variable)
    cases = block.cases
    if known.kind == "numeric":
        groups = equal_groups(column.to_numpy(float), cases, bins)
        values = list(np.bincount(groups, cases * column) / np.bincount(groups, cases))
    else:
        values = list(known.levels)
        codes = pd.Index(values).get_indexer(column) if known.kind == "factor" else column
        groups = np.asarray(codes, int)

    def counted(events: Array) -> pd.DataFrame:
        sums = (np.bincount(groups, amount, len(values)) for amount in (events, cases))
        return pd.DataFrame({"value": values, **dict(zip(("events", "cases"), sums, strict=True))})

    levels = enumerate(fit.outcome.levels)
    tables = [counted(cases * (block.successes == k)).assign(level=level) for k, level in levels]
    table = pd.concat(tables or [counted(block.events)], ignore_index=True)
    table = table[table["cases"] > 0].assign(rate=lambda t: t["events"] / t["cases"])
    table.attrs["note"] = note
    return table


def quartiles(fit: Result, variable: str) -> list[float]:
    """A low and a high value from the data, or none if the rows all have the same.

    They are the quartiles. If those tie, as in a column of mostly zeros, that usual value is set
    against the median of the cases on the side of it that has more.
    """
    column, block, _ = _column(fit, variable)
    cases = block.cases
    values, quantile = column.to_numpy(float), partial(np.quantile, method="inverted_cdf")
    if block.single:  # a sort is several times quicker
        low, high = np.sort(values)[[(len(values) - 1) // 4, (3 * len(values) - 1) // 4]]
    else:
        low, high = quantile(values, [0.25, 0.75], weights=cases)
    if low < high:
        return [float(low), float(high)]
    side = max(values > high, values < low, key=lambda rows: cases[rows].sum())
    if not side.any():
        return []
    return sorted([float(low), float(quantile(values[side], 0.5, weights=cases[side]))])


def _averages(
    fit: Result, values: Values, wanted_of: Callable[[Result], list[Wanted]]
) -> dict[str, Totals]:
    """By variable: each wanted average, as its values by draws."""
    if fit.pooled and fit.has_rows:
        each = [_averages(copy, values, wanted_of) for copy in fit.imputations]
        return {name: joined(own[name] for own in each) for name in values}
    wanted = wanted_of(fit)

    def along(name: str) -> Totals:
        if fit.has_rows:
            at = partial(scenarios_of(fit, name).at, values[name], wanted)
            return Population.of(fit).average(lambda _: at)[()]
        rows = typical_frame(fit.design, len(values[name]))
        block = encode_at(fit.design, rows, name, list(values[name]))
        typical = (each.scorer.in_groups(block, rows, "typical") for each in wanted)
        return tuple(evaluator.whole(dense, evaluator.chance) for evaluator, dense in typical)

    found = {} if not fit.has_rows or _is_narrow(fit) else _additive(fit, values, wanted)
    return {name: found.get(name) or along(name) for name in values}


def _additive(fit: Result, values: Values, wanted: list[Wanted]) -> dict[str, Totals]:
    """The variables that only add to eta, together: a wide model is slow to encode for each."""
    design, data = fit.design, fit.require_data()
    block, others = block_of(data), interacting(design) | {design.offset}
    names = [name for name in values if name not in others]
    if not names or fit.outcome.levels:
        return {}
    cycle = range(max(len(values[name]) for name in names))
    chosen = {n: [values[n][i % len(values[n])] for i in cycle] for n in names}
    rows = design.block(pd.DataFrame(frame_of(data).iloc[:1].to_dict("records")[0] | chosen))
    changes = [
        ([j for j, used in enumerate(design.uses) if n in used], len(values[n])) for n in names
    ]
    totals = [additive_totals(each.scorer.evaluator, block, rows, changes) for each in wanted]
    cases = block.cases.sum()
    return {name: tuple(each[i] / cases for each in totals) for i, name in enumerate(names)}


def _together(*notes: str | None) -> str | None:
    return " ".join(filter(None, notes)) or None


def _cost(fit: Result, counts: dict[str, int]) -> float:
    """What so many values of each variable cost a row and draw, in probabilities."""
    design, shared = fit.design, interacting(fit.design)
    product = 3 + 2 * sum(len(term.columns) for term in design.groups)
    row = product + min(len(design.terms), 8 * len(design.variables)) / 20  # a factor is indexed
    each = max(3 * len(fit.outcome.levels), 1 if fit.outcome.family.has_odds_ratios else 6)

    def cost(name: str, count: int) -> float:
        if name in shared:
            return count * (row + len(design.variables) / 10) * each  # with the encoding
        own = row if fit.outcome.levels else 2
        return own + (BINNED if is_binned(fit.evaluator, fit.tally.rows, count) else count * each)

    return row + sum(cost(name, count) for name, count in counts.items())


def _points(design: Design, names: Iterable[str]) -> dict[str, int]:
    """How many values each variable's curve has."""
    variables = {name: design.variables[name] for name in names}
    return {n: POINTS if v.kind == "numeric" else len(v.levels) for n, v in variables.items()}


def with_rows[R: Result](fit: R, rows: int) -> tuple[R, str | None]:
    """The fit with at most so many of its rows, in memory, and the sentence that says so."""
    data, notes = zip(*(in_memory(copy.require_data(), rows) for copy in fit.copies), strict=True)
    if not fit.pooled:
        return replace(fit, data=data[0]), notes[0]
    pooled = (copy._replace(data=own) for copy, own in zip(fit.pooled, data, strict=True))
    return replace(fit, pooled=tuple(pooled)), notes[0]


def _column(fit: Result, name: str) -> tuple[pd.Series, Block, str | None]:
    """A variable and the encoded rows. Imputed copies are stacked, and share each row's weight."""
    data, notes = zip(*(in_memory(copy.require_data(), None) for copy in fit.copies), strict=True)
    parts = [part for own in data for part in own.frames.collect(lambda f: f[name])]
    column = pd.concat(parts) if parts[1:] else parts[0]
    block = stack([block_of(own) for own in data])
    if fit.pooled:
        block = replace(block, weights=weights_of(block) / len(data))
    return column, block, notes[0]


def _is_narrow(fit: Result) -> bool:
    """Whether nearly all rows take the shortcut, so cheaply that none need be left out."""
    rows = fit.copies[0].require_data().rows
    if not rows.parts.in_memory or rows.count * fit.evaluator.draws.width**2 > BUDGET:
        return False
    return bool(fit.evaluator.narrow(rows.sample(1000)).mean() > 0.99)


def _affordable(fit: Result, cost: float) -> tuple[Result, str | None]:
    """The fit with fewer draws and then fewer rows, if all of them would exceed the budget."""
    cells = BUDGET / max(cost, 1)
    draws = min(len(fit.draws), max(int(cells / fit.tally.rows), FEWEST_DRAWS))
    small, note = with_rows(fit, int(np.clip(cells / draws + 1, FEWEST_ROWS, MOST_ROWS)))
    if draws < len(fit.draws):
        used = f"{draws:,} of the {len(fit.draws):,} draws."
        note = f"{note[:-1]}, and {used}" if note else f"From {used}"
    return thinned(small, draws), note
