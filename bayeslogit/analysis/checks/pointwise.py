"""One pass of leave-one-out over a fit's rows, shared by LOO, comparisons and calibration."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks import psis
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, frame_of, in_memory
from bayeslogit.analysis.tiles import by_term, distinct, map_runs, slices, with_offset
from bayeslogit.core.logistic import log_likelihood
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.data.dataset import Dataset
from bayeslogit.errors import DataError

_passes: WeakKeyDictionary[Result, "Pointwise"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Pointwise:
    """Rows in memory, and each one's elpd, log predictive density and Pareto k as three columns."""

    data: Dataset
    limit: int | None
    note: str | None
    draws: Array
    tail: int

    @cached_property
    def block(self) -> Block:
        return block_of(self.data)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return frame_of(self.data)

    @cached_property
    def by_row(self) -> Array:
        """Leaving out one copy of a row, with all its trials."""
        return (
            self.by_trial
            if self.block.trials is None
            else self._leave_out(self.block, self._shares)
        )

    @cached_property
    def by_trial(self) -> Array:
        """Leaving out one trial, for the rows of `trials`."""
        return self._leave_out(self.trials[0], self._shares[self.trials[1]])

    @cached_property
    def trials(self) -> tuple[Block, Array]:
        """The same data as weighted single trials, and the row that each came from."""
        return single_trials(self.block)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.data, self.block.weights)

    @cached_property
    def trial_units(self) -> Units:
        return Units.of(self.data, self.trials[0].weights, self.trials[1])

    @cached_property
    def _shares(self) -> Array:
        """The power of each row's likelihood that leaving it out takes away.

        A frequency loses one of its copies, and a power all of it. Design-based draws have the
        sandwich covariance, so one case's worth gives the elpd the penalty of the design-based AIC
        (Lumley and Scott): the trace of the information times that covariance.
        """
        whole = self.data.outcome.weighting == "power"
        weights = self.block.weights
        return weights if whole and weights is not None else np.ones(len(self.block))

    def _leave_out(self, block: Block, share: Array) -> Array:
        table = np.full((len(block), 3), np.nan)
        if block.trials is None and (ones := share == 1).any():
            table[ones] = self._single_trials(block if ones.all() else block[ones])
        rest = np.flatnonzero(np.isnan(table[:, 0]))
        if len(rest):
            table[rest] = self._any_rows(block[rest], share[rest])
        return table

    def _single_trials(self, block: Block) -> Array:
        against = with_offset(block.x, block.offset) * (1 - 2.0 * block.successes)[:, None]
        (first, place), coef = distinct(against), by_term(self.draws)
        runs = map_runs(
            lambda run: psis.from_log_odds(against[first[run]], coef, self.tail),
            len(first),
            "Leaving out rows",
        )
        return np.concatenate(runs)[place]

    def _any_rows(self, block: Block, share: Array) -> Array:
        trials = [] if block.trials is None else [block.trials]
        columns = [with_offset(block.x, block.offset), block.successes, share, *trials]
        first, place = distinct(np.column_stack(columns))

        def over_run(run: slice) -> list[Array]:
            tiles = slices(run.stop - run.start, max(4 * TILE // len(self.draws), 1))
            return [
                psis.from_log_likelihood(
                    np.ascontiguousarray(log_likelihood(block[rows], self.draws).T),
                    share[rows],
                    self.tail,
                )
                for rows in (first[run][tile] for tile in tiles)
            ]

        runs = map_runs(over_run, len(first), "Leaving out rows")
        return np.concatenate([tile for run in runs for tile in run])[place]


def single_trials(block: Block) -> tuple[Block, Array]:
    """Counts as weighted single trials, and the row that each came from."""
    if block.trials is None:
        return block, np.arange(len(block))
    counts = np.column_stack([block.cases - block.events, block.events])
    source, outcome = np.nonzero(counts > 0)
    rows = block[source]
    return Block(rows.x, outcome * 1.0, None, counts[source, outcome], rows.offset), source


def pointwise(fit: Result, rows: int | None = None) -> Pointwise:
    """The fit's leave-one-out pass, over at most `rows` rows. The latest one is remembered."""
    if fit not in _passes or _passes[fit].limit != rows:
        data, note = in_memory(fit.require_data(), rows)
        tail = psis.tail_length(len(fit.draws), _efficiency(fit))
        if tail < psis.SHORTEST_TAIL:
            raise DataError(f"{len(fit.draws)} draws are too few for LOO. Fit with draws=4000.")
        _passes[fit] = Pointwise(data, rows, note, fit.draws.to_numpy(), tail)
    return _passes[fit]


def _efficiency(fit: Result) -> float:
    """Effective draws per draw, as ArviZ takes it."""
    if fit.independent or fit.chains == 1:
        return 1.0
    from arviz_stats.base import array_stats

    chains = fit.draws.to_numpy().T.reshape(fit.draws.shape[1], fit.chains, -1)
    return float(array_stats.ess(chains, method="mean").mean() / len(fit.draws))
