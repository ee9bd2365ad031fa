"""Simulate outcomes from draws of the coefficients, and set them against the real ones."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_count, check_fit
from bayeslogit.analysis.checks.calibration import equal_groups
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.display import Layout, Shown, amount
from bayeslogit.analysis.distinct import distinct
from bayeslogit.analysis.estimands.prediction import check_cells
from bayeslogit.analysis.estimands.summary import summarise
from bayeslogit.analysis.evaluate import Evaluator, add_up, predictors
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, in_memory, thinned
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.threads import thread_map
from bayeslogit.data.columns import as_numbers, read_column, refuse
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.frames import is_dask
from bayeslogit.data.new_rows import column_for
from bayeslogit.errors import DataError

ROWS_TO_CHECK = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Shown):
    """The result of `predictive_check`.

    Attributes
    ----------
    table
        By group of rising fitted probability: its `cases`, the `observed` event rate, and the
        `mean`, `lower` and `upper` of the simulated rates.
    total
        The same for all the rows together.
    replicated
        The simulated rates, simulations by groups.
    p_value
        The share of simulations whose groups stray further from the model than the real ones do.
    dispersion_p_value
        The same for the scatter of single rows, for counts without weights or clusters.
    note
        Says so if a subsample was used.
    """

    table: pd.DataFrame
    total: pd.Series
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


def posterior_predictive(
    fit: Result,
    new: object = None,
    draws: int | None = None,
    seed: int | None = None,
    trials: object = None,
    offset: object = None,
) -> Array:
    """Simulated outcomes, draws by rows."""
    block = rows_to_simulate(fit.require_data() if new is None else fit, new, trials, offset)
    return simulate(thinned(fit, draws).evaluator, block, generator(fit, seed))


def simulate(evaluator: Evaluator, block: Block, rng: np.random.Generator) -> Array:
    """The events in one copy of each row, simulated once under each draw: draws by rows."""
    check_cells(len(evaluator.draws), len(block))
    events, seed = np.empty((len(block), len(evaluator.draws)), int), int(rng.integers(2**63))

    def fill(rows: slice, tile: Block, eta: Array) -> None:
        events[rows] = evaluator.family.simulate(tile, eta, _stream(seed, rows))

    evaluator.each(block, fill, len)
    return events.T


def rows_to_simulate(
    source: Dataset | Result, new: object, trials: object, offset: object
) -> Block:
    """A data set's own rows, or new ones with their trials: a column, a number or one a row."""
    own = source if new is None and isinstance(source, Dataset) else None
    if is_dask(new) or (own and not own.rows.parts.in_memory):
        raise DataError("Simulation needs rows in memory. Pass some, such as frame.head(1000).")
    if own:
        if trials is not None or offset is not None:
            raise DataError("trials= and offset= go with new rows. The fitted rows keep their own.")
        return block_of(own)
    block = source.design.block(source.design.read(new, offset))
    if np.isnan(predictors(block)).any():
        raise DataError("Outcomes cannot be simulated for incomplete rows. Drop those first.")
    return replace(block, trials=_trials(source, new, trials))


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
        The most groups into which the rows are sorted by fitted probability.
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
    data, note = in_memory(fit.require_data(), rows)
    block, rng = block_of(data), generator(fit, seed)
    evaluator = thinned(fit, min(check_count(draws, "draws"), len(fit.draws))).evaluator
    first, place = distinct(predictors(block))
    scores = _central_eta(evaluator, block[first])[place]
    groups = equal_groups(scores, block.cases, check_count(bins, "bins"))
    cases, events = np.bincount(groups, block.cases), np.bincount(groups, block.events)
    units, members = Units.of(data, block.weights), [groups == group for group in range(len(cases))]
    tasks = [(block[m], units[m], s) for m, s in zip(members, rng.spawn(len(cases)), strict=True)]
    sums = np.stack(thread_map(lambda task: _replicate(evaluator, *task), tasks), axis=1)
    simulated, expected, variance, scatter, simulated_scatter = sums
    stray, simulated_stray = ((n - expected) ** 2 / variance for n in (events[:, None], simulated))

    all_cases = np.append(cases, cases.sum())
    rates = np.vstack([simulated, simulated.sum(axis=0)]) / all_cases[:, None]
    table = summarise(rates, prob, pd.RangeIndex(1, len(rates) + 1, name="group"))
    table = table.drop(columns="sd")
    table.insert(0, "observed", np.append(events, events.sum()) / all_cases)
    table.insert(0, "cases", all_cases)
    has_counts = block.trials is not None and block.trials.max() > 1
    has_counts = has_counts and block.weights is None and not units.clustered
    return PredictiveCheck(
        table=table.iloc[:-1],
        total=table.iloc[-1].rename("total"),
        replicated=rates[:-1].T,
        p_value=_exceeds(simulated_stray, stray),
        dispersion_p_value=_exceeds(simulated_scatter, scatter) if has_counts else None,
        note=note,
    )


def generator(fit: Result, seed: int | None) -> np.random.Generator:
    """A stream of its own: sharing the sampler's would tie the outcomes to the draws."""
    entropy = fit.seed if seed is None else check_count(seed, "seed", 0)
    return np.random.default_rng([entropy, int.from_bytes(b"sim")])


def _stream(seed: int, rows: slice) -> np.random.Generator:
    """Each tile has its own, so that the order in which threads reach them does not matter."""
    return np.random.default_rng([seed, rows.start])


def _central_eta(evaluator: Evaluator, block: Block) -> Array:
    """Each row's eta at the posterior mean."""
    return replace(evaluator, draws=evaluator.draws.mean()).eta(block)[..., 0]


def _replicate(evaluator: Evaluator, block: Block, units: Units, rng: np.random.Generator) -> Array:
    """By draw: simulated events, their mean and variance, and the real and simulated scatter."""
    trials = block.cases if units.frequencies else np.rint(block.cases / units.weights)
    worth = block.cases / trials  # of one simulated trial: its weight, unless that is a frequency
    family, seed = evaluator.family, int(rng.integers(2**63))

    def of_tile(rows: slice, tile: Block, eta: Array) -> Array:
        events, p = family.simulate(tile, eta.copy(), _stream(seed, rows)), family.mean(eta)
        mean, sums = trials[rows, None] * p, np.zeros((5, p.shape[1]))
        variance = np.maximum(mean * (1 - p), 1e-100)
        sums[:3] = worth[rows] @ events, worth[rows] @ mean, worth[rows] ** 2 @ variance
        if block.trials is not None:
            for total, counts in zip(sums[3:], (block.events[rows, None], events), strict=True):
                total += ((counts - mean) ** 2 / variance).sum(axis=0)
        return sums

    simulated = replace(block, trials=None if trials.max() == 1 else trials)
    sums = add_up(evaluator.each(simulated, of_tile, add_up))
    if units.clustered:  # simulated cases are independent, and real ones of a cluster are not
        effect = _cluster_effect(block, units, family.mean(_central_eta(evaluator, block)))
        sums[0] = (sums[1] + np.sqrt(effect) * (sums[0] - sums[1])).clip(0, block.cases.sum())
        sums[2] *= effect
    return sums


def _cluster_effect(block: Block, units: Units, chance: Array) -> float:
    """How many times the clusters multiply the variance of these rows' total residual."""
    residuals = (block.events - block.cases * chance) / units.weights
    alone = units.unclustered_variance(residuals)
    return max(units.variance(residuals) / alone, 1.0) if alone else 1.0


def _exceeds(simulated: Array, observed: Array) -> float:
    return float(np.mean(simulated.sum(axis=0) >= observed.sum(axis=0) * (1 - 1e-9)))


def _trials(source: Dataset | Result, new: object, trials: object) -> Array | None:
    table = source.design.table(new)
    name = column_for("trials", trials, table, source.outcome)
    if name is None:
        return None
    counts = as_numbers(name, read_column(table.frame([*source.design.inputs, name])[name]))
    whole = np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))
    refuse(~whole, name, counts, "trials= takes whole numbers, zero or more")
    return counts
