"""One pass of leave-one-out over a fit's rows, shared by LOO, comparisons and calibration."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks import psis
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.evaluate import Evaluator, weights_of
from bayeslogit.analysis.quadrature import Parabola
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, frame_of, in_memory
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.dataset import Dataset
from bayeslogit.errors import DataError
from bayeslogit.samplers.diagnostics import mean_ess


@dataclass(frozen=True)
class Pointwise:
    """Rows in memory, and each one's elpd, log predictive density and Pareto k as three columns."""

    data: Dataset
    limit: int | None
    note: str | None
    evaluator: Evaluator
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
        if self.block.trials is None:
            return self.by_trial
        return self._leave_out(self.block, self.shares)

    @cached_property
    def by_trial(self) -> Array:
        """Leaving out one trial, for the rows of `trials`."""
        return self._leave_out(self.trials[0], self.shares[self.trials[1]])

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
    def shares(self) -> Array:
        """The power of each row's likelihood that leaving it out takes away.

        A frequency loses one of its copies, and a power all of it. Design-based draws have the
        sandwich covariance, so one case's worth gives the elpd the penalty of the design-based AIC
        (Lumley and Scott): the trace of the information times that covariance.
        """
        whole = self.data.outcome.weighting == "power"
        return weights_of(self.block) if whole else np.ones(len(self.block))

    def _leave_out(self, block: Block, share: Array) -> Array:
        """Whole rows go by their ratios. Any others, or those that overflow, go by logarithms."""
        block, table = replace(block, weights=share), np.full((len(block), 3), np.nan)
        with progress("Leaving out rows", len(block), " rows") as bar:
            by_row = partial(self.evaluator.by_row, at_points=self._at_points, bar=bar)
            if (whole := share == 1).any():
                finish = partial(psis.from_largest, draws=len(self.evaluator.draws))
                rows = block if whole.all() else block[whole]
                table[whole] = by_row(rows, self._largest_ratios, finish=finish)
            if (rest := np.isnan(table[:, 0])).any():
                table[rest] = by_row(block[rest], self._by_logarithms)
        return table

    def _largest_ratios(self, tile: Block, eta: Array) -> Array:
        return psis.largest(self.evaluator.family.inverse_probability(tile, eta), self.tail)

    def _by_logarithms(self, tile: Block, eta: Array) -> Array:
        log_likelihood = self.evaluator.family.log_probability(tile, eta)
        return psis.from_log_likelihood(log_likelihood, weights_of(tile), self.tail)

    def _at_points(self, tile: Block, eta: Array) -> Array:
        """Ratios that barely vary need no smoothing. Their k is that of lognormal ones."""
        logs, share = self.evaluator.family.log_probability(tile, eta), weights_of(tile)[:, None]
        centre, change = logs[:, 0], logs - logs[:, :1]
        likelihood, ratios = np.exp(change), np.exp(-share * change)
        both, weight, density = (
            Parabola.through(values).mean for values in (likelihood * ratios, ratios, likelihood)
        )
        spread = Parabola.through(change).sd
        k = psis.lognormal_k(spread * share[:, 0], len(self.evaluator.draws), self.tail)
        table = np.array([centre + np.log(both / weight), centre + np.log(density), k]).T
        table[spread * np.maximum(share[:, 0], 1) > psis.GENTLE] = np.nan
        return table


def single_trials(block: Block) -> tuple[Block, Array]:
    """Counts as weighted single trials, and the row that each came from."""
    if block.trials is None:
        return block, np.arange(len(block))
    counts = np.column_stack([block.cases - block.events, block.events])
    source, outcome = np.nonzero(counts > 0)
    weights = counts[source, outcome]
    return replace(block[source], successes=outcome * 1.0, trials=None, weights=weights), source


def pointwise(fit: Result, rows: int | None = None) -> Pointwise:
    """The fit's leave-one-out pass, over at most `rows` rows. The latest one is remembered."""
    done = fit.remembered.get("pointwise")
    if not isinstance(done, Pointwise) or done.limit != rows:
        data, note = in_memory(fit.require_data(), rows)
        done = Pointwise(data, rows, note, fit.evaluator, tail_for(fit))
        fit.remembered["pointwise"] = done
    return done


def tail_for(fit: Result) -> int:
    """How many of the fit's largest importance ratios are smoothed."""
    tail = psis.tail_length(len(fit.draws), _efficiency(fit))
    if tail < psis.SHORTEST_TAIL:
        raise DataError(f"{len(fit.draws)} draws are too few for LOO. Fit with draws=4000.")
    return tail


def _efficiency(fit: Result) -> float:
    """Effective draws per draw, as ArviZ takes it."""
    if fit.independent or fit.chains == 1:
        return 1.0
    length = len(fit.draws) // fit.chains
    if length < 6:  # so many chains that a thinned fit has only a few draws of each
        return 1.0
    chains = fit.draws.to_numpy()[: length * fit.chains].reshape(fit.chains, length, -1)
    return float(mean_ess(chains).mean() / len(fit.draws))
