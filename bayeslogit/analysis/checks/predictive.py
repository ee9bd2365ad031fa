"""Simulate outcomes from draws of the coefficients, and set them against the real ones."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_count, check_fit
from bayeslogit.analysis.checks.calibration import equal_groups
from bayeslogit.analysis.checks.groupwise import grouped, informative
from bayeslogit.analysis.checks.together import each_tile
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.display import Layout, Shown, amount
from bayeslogit.analysis.distinct import distinct
from bayeslogit.analysis.estimands.prediction import check_cells
from bayeslogit.analysis.estimands.summary import summary_table
from bayeslogit.analysis.evaluate import Evaluator, add_up, predictors, weights_of
from bayeslogit.analysis.imputations import averaged, by_draw
from bayeslogit.analysis.new_rows import check_groups
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, in_memory, thinned
from bayeslogit.core.draws import Draws
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.columns import as_numbers, read_column, refuse
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.frames import is_dask
from bayeslogit.data.new_rows import column_for
from bayeslogit.errors import DataError

ROWS_TO_CHECK = 20_000
ON_DASK = "Simulation needs rows in memory. Pass some, such as frame.head(1000)."


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Shown):
    """The result of `predictive_check`.

    Attributes
    ----------
    table
        By group of rising fitted probability: its `cases`, the `observed` event rate, and the
        `mean`, `lower` and `upper` of the simulated rates. With several levels, by level and group.
    total
        The same for all the rows together; with several levels, a row for each.
    replicated
        The simulated rates, simulations by the rows of `table`.
    p_value
        The share of simulations whose groups stray further from the model than the real ones do.
    dispersion_p_value
        The same for the scatter of single rows, for counts without weights or clusters.
    note
        Says so if a subsample was used.
    """

    table: pd.DataFrame
    total: pd.Series | pd.DataFrame
    replicated: Array
    p_value: float
    dispersion_p_value: float | None
    note: str | None

    def _layout(self) -> Layout:
        facts = [("Groups", f"p = {self.p_value:.3f}")]
        if self.dispersion_p_value is not None:
            facts.append(("Dispersion", f"p = {self.dispersion_p_value:.3f}"))
        table = self.table.map("{:#.3g}".format).assign(cases=self.table["cases"].map(amount))
        key = "A small p means that simulated data seldom stray from the model as far as these do."
        notes = tuple(filter(None, [key, self.note]))
        return Layout("Posterior predictive check of event rates", facts, table, notes)


@progress("Simulating")
def posterior_predictive(
    fit: Result,
    new: object = None,
    draws: int | None = None,
    seed: int | None = None,
    trials: object = None,
    offset: object = None,
    groups: str = "own",
) -> Array:
    """Simulated outcomes, draws by rows: counts of events, or the positions of levels."""
    few, rng = thinned(fit, draws), generator(fit, seed)
    if new is None and fit.pooled:
        check_cells(len(few.draws), fit.tally.rows)
        of_copy = partial(posterior_predictive, trials=trials, offset=offset, groups=groups)
        return by_draw(few, lambda copy: of_copy(copy, seed=int(rng.integers(2**63))), axis=0)
    if new is not None:
        frame = few.scorer.read(_in_memory(fit, new), offset, groups)
        evaluator, block = few.scorer.encode(frame, groups)
        return simulate(evaluator, _with_trials(fit, block, new, trials), rng)
    block, evaluator = rows_to_simulate(fit.require_data(), None, trials, offset), few.evaluator
    if check_groups(groups) == "typical":
        evaluator, block = _in_typical_group(evaluator, block)
    elif groups == "new" and block.indexed:  # the study again, with another group for each
        pairs = zip(few.scorer.roots, few.level_effects, strict=True)
        fresh = (np.einsum("ijd,jld->ild", root, rng.normal(size=e.shape)) for root, e in pairs)
        evaluator = Evaluator(evaluator.family, Draws(evaluator.draws.coef, tuple(fresh)))
    return simulate(evaluator, block, rng)


def simulate(evaluator: Evaluator, block: Block, rng: np.random.Generator) -> Array:
    """The outcome of one copy of each row, simulated once under each draw: draws by rows."""
    check_cells(len(evaluator.draws), len(block))
    events, seed = np.empty((len(block), len(evaluator.draws)), int), int(rng.integers(2**63))

    def fill(rows: Array, tile: Block, eta: Array) -> None:
        events[rows] = evaluator.family.simulate(tile, eta, _stream(seed, rows))

    each_tile(evaluator, block, fill, lambda _: None)
    return events.T


def rows_to_simulate(data: Dataset, new: object, trials: object, offset: object) -> Block:
    """A data set's own rows, or new ones with their trials: a column, a number or one a row."""
    if new is not None:
        frame = data.design.read(_in_memory(data, new), offset)
        return _with_trials(data, data.design.block(frame), new, trials)
    if not data.rows.parts.in_memory:
        raise DataError(ON_DASK)
    if trials is not None or offset is not None:
        raise DataError("trials= and offset= go with new rows. The fitted rows keep their own.")
    return block_of(data)


@progress("Simulating")
def predictive_check(
    fit: Result,
    *,
    bins: int = 10,
    draws: int = 1000,
    rows: int | None = ROWS_TO_CHECK,
    prob: float = 0.95,
    seed: int | None = None,
) -> PredictiveCheck:
    """Compare the observed event rates with those of data simulated from the posterior.

    Parameters
    ----------
    fit
        A fit that has its data.
    bins
        The most groups into which the rows are sorted by fitted probability, without any
        group effects. With several levels, they are sorted anew for each.
    draws
        The most simulations to make.
    rows
        The most rows to use; beyond that, a subsample. None uses all that are in memory.
    prob
        The coverage of the intervals.
    seed
        By default it follows from the fit's own.

    Returns
    -------
    PredictiveCheck
        With `table` and `p_value`.
    """
    check_fit(fit, "predictive_check")
    if fit.pooled:
        rng, each = generator(fit, seed), -(-check_count(draws, "draws") // len(fit.pooled))
        check = partial(predictive_check, bins=bins, draws=each, rows=rows, prob=prob)
        return _pooled([check(c, seed=int(rng.integers(2**63))) for c in fit.imputations], prob)
    (block, units, note), levels = _rows_to_check(fit, rows), fit.outcome.levels
    evaluator = thinned(fit, min(check_count(draws, "draws"), len(fit.draws))).evaluator
    # A group's effects follow its own outcomes, so sorting by them would show a false misfit.
    scores = _central(*_in_typical_group(evaluator, block))
    bins = check_count(bins, "bins")
    groups = np.array([equal_groups(own, block.cases, bins) for own in scores])
    sizes = groups.max(axis=1) + 1
    cells = groups + (np.cumsum(sizes) - sizes)[:, None]
    real = block.events
    if levels:
        real = block.cases * (block.successes == np.arange(len(levels))[:, None])
    cases = np.bincount(cells.ravel(), np.tile(block.cases, len(cells)))
    events = np.bincount(cells.ravel(), real.ravel())
    sums = _replicate(evaluator, block, units, groups, generator(fit, seed))
    simulated, expected, variance, *scatter = sums
    if units.clustered:  # simulated cases are independent, and real ones of a cluster are not
        residuals = (block.events - block.cases * scores[0]) / units.weights
        members = (cells[0] == cell for cell in range(len(cases)))
        effect = np.array([[_cluster_effect(units[m], residuals[m])] for m in members])
        simulated = (expected + np.sqrt(effect) * (simulated - expected)).clip(0, cases[:, None])
        variance = variance * effect
    stray, simulated_stray = ((n - expected) ** 2 / variance for n in (events[:, None], simulated))

    index = pd.RangeIndex(1, len(cases) + 1, name="group")
    names = pd.Index(levels or ["total"], name="level")
    if levels:
        numbers = np.concatenate([np.arange(size) + 1 for size in sizes])
        index = pd.MultiIndex.from_arrays([names.repeat(sizes), numbers], names=["level", "group"])
    totals = (np.add.reduceat(n, np.cumsum(sizes) - sizes) for n in (cases, events, simulated))
    total = _rates(names, prob, *totals)
    has_counts = block.trials is not None and block.trials.max() > 1 and block.sets is None
    has_counts = has_counts and block.weights is None and not units.clustered
    return PredictiveCheck(
        table=_rates(index, prob, cases, events, simulated),
        total=total if levels else total.iloc[0],
        replicated=(simulated / cases[:, None]).T,
        p_value=_exceeds(simulated_stray, stray),
        dispersion_p_value=_exceeds(*scatter) if has_counts else None,
        note=note,
    )


def generator(fit: Result, seed: int | None) -> np.random.Generator:
    """A stream of its own: sharing the sampler's would tie the outcomes to the draws."""
    entropy = fit.seed if seed is None else check_count(seed, "seed", 0)
    return np.random.default_rng([entropy, int.from_bytes(b"sim")])


def _pooled(copies: list[PredictiveCheck], prob: float) -> PredictiveCheck:
    """Each simulation is set against its own imputed copy, whose groups may have other rows."""
    table = averaged([copy.table for copy in copies])
    misses = (
        pd.DataFrame(c.replicated, columns=c.table.index) - c.table["observed"] for c in copies
    )
    replicated = (pd.concat(misses)[table.index] + table["observed"]).clip(0, 1)
    ends = replicated.quantile([(1 - prob) / 2, (1 + prob) / 2]).to_numpy()
    dispersion = [p for copy in copies if (p := copy.dispersion_p_value) is not None]
    return replace(
        copies[0],
        table=table.assign(lower=ends[0], upper=ends[1]),
        total=reduce(add, (copy.total for copy in copies)) / len(copies),
        replicated=replicated.to_numpy(),
        p_value=float(np.mean([copy.p_value for copy in copies])),
        dispersion_p_value=float(np.mean(dispersion)) if dispersion else None,
    )


def _stream(seed: int, rows: Array) -> np.random.Generator:
    """Each tile has its own, so that the order in which threads reach them does not matter."""
    return np.random.default_rng([seed, *rows[:1]])


def _rows_to_check(fit: Result, rows: int | None) -> tuple[Block, Units, str | None]:
    if fit.outcome.strata is None:
        data, note = in_memory(fit.require_data(), rows)
        return (block := block_of(data)), Units.of(data, block.weights), note
    sets = grouped(fit, fit.outcome.strata, rows, fit)
    block = block_of(sets.data)
    block = block[informative(block, sets.codes)[sets.codes]]
    return block, replace(Units.independent(len(block)), weights=weights_of(block)), sets.note


def _in_typical_group(evaluator: Evaluator, block: Block) -> tuple[Evaluator, Block]:
    return evaluator.typical, replace(block, indexed=())


def _central(evaluator: Evaluator, block: Block) -> Array:
    """The rows' probabilities at the posterior mean, with a row for each level or the event."""
    eta = replace(evaluator, draws=evaluator.draws.mean()).eta(block)
    first, place = distinct(predictors(block))  # so that rounding cannot break their ties
    chances = evaluator.family.expected(block, eta[..., first[place], :])[..., 0]
    return np.atleast_2d(chances if block.sets is None else chances.round(12))


def _replicate(
    evaluator: Evaluator, block: Block, units: Units, groups: Array, rng: np.random.Generator
) -> Array:
    """By cell and draw: simulated events, their mean and variance, and for counts the simulated
    and real scatter of single rows. `groups` has a row for each level, or one for the event.
    """
    trials = block.cases if units.frequencies else np.rint(block.cases / units.weights)
    worth = block.cases / trials  # of one simulated trial: its weight, unless that is a frequency
    family, seed, count = evaluator.family, int(rng.integers(2**63)), groups.max() + 1

    def of_tile(rows: Array, tile: Block, eta: Array) -> Array:
        p, stream = family.expected(tile, eta.copy()), _stream(seed, rows)
        if family.levels is None:
            events = family.simulate(tile, eta, stream)
        elif tile.trials is None:
            events = family.simulate(tile, eta, stream) == np.arange(len(p))[:, None, None]
        else:
            events = stream.multinomial(tile.trials.astype(int), (p / p.sum(axis=0)).T).T
        mean = trials[rows, None] * p
        variance = np.maximum(mean * (1 - p), 1e-100)
        adds = (groups[:, None, rows] == np.arange(count)[:, None]) * worth[rows]
        values = [events, mean, worth[rows, None] * variance]
        if block.trials is not None:
            values += [(n - mean) ** 2 / variance for n in (events, block.events[rows, None])]
        return np.array([adds @ value.astype(float, copy=False) for value in values])

    simulated = replace(block, trials=None if trials.max() == 1 else trials, weights=None)
    if block.sets is not None:  # whose numbers of cases must stay as they are
        simulated = replace(simulated, successes=block.events)
    sums = each_tile(evaluator, simulated, of_tile, add_up)
    return np.asarray(sums[:, np.arange(count) <= groups.max(axis=1)[:, None]])


def _rates(
    index: pd.Index, prob: float, cases: Array, events: Array, simulated: Array
) -> pd.DataFrame:
    table = summary_table(simulated / cases[:, None], prob, index).drop(columns="sd")
    table.insert(0, "observed", events / cases)
    table.insert(0, "cases", cases)
    return table


def _cluster_effect(units: Units, residuals: Array) -> float:
    """How many times the clusters multiply the variance of these rows' total residual."""
    alone = units.unclustered_variance(residuals)
    return max(units.variance(residuals) / alone, 1.0) if alone else 1.0


def _exceeds(simulated: Array, observed: Array) -> float:
    return float(np.mean(simulated.sum(axis=0) >= observed.sum(axis=0) * (1 - 1e-9)))


def _in_memory(source: Dataset | Result, new: object) -> object:
    """New rows, if they can be simulated."""
    if is_dask(new):
        raise DataError(ON_DASK)
    if source.outcome.strata is not None:
        raise DataError(
            "Matched sets are simulated with their own numbers of cases, so only the fitted ones "
            "can be. For new sets, predict() gives each row's chance of being the case."
        )
    return new


def _with_trials(source: Dataset | Result, block: Block, new: object, trials: object) -> Block:
    if np.isnan(predictors(block)).any():
        raise DataError("Outcomes cannot be simulated for incomplete rows. Drop those first.")
    if source.outcome.levels and trials is not None:
        raise DataError("An outcome with several levels is one case a row. Repeat the rows.")
    table = source.design.table(new)
    name = column_for("trials", trials, table, source.outcome)
    if name is None:
        return block
    counts = as_numbers(name, read_column(table.frame([*source.design.inputs, name])[name]))
    whole = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
    refuse(~whole, name, counts, "trials= takes whole numbers, zero or more")
    return replace(block, trials=counts)
