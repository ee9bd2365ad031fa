"""Sums over rows, for each draw, of the probability.

A sum costs rows times draws. With many rows, though, the posterior is so narrow that a row's log
odds barely move from draw to draw. Such a row enters through its second-order expansion about the
posterior mean, at a cost that does not depend on the number of draws. Every other row, such as one
of a rare level, is evaluated at every draw.
"""

from dataclasses import dataclass

import numpy as np

from bayeslogit.analysis.centred import Centred
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.tiles import (
    RUN,
    by_term,
    distinct,
    log_odds_tiles,
    map_runs,
    merged,
    probability_tiles,
    slices,
)
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.logistic import sigmoid
from bayeslogit.core.rows import TILE, Array
from bayeslogit.core.threads import thread_map

MANY_ROWS = 50_000  # smaller fits are never expanded
# The sigmoid's third derivative is at most its first, so a move of d leaves an error of about
# d^2 / 6 of the move: 1% for the worst row under the farthest draw, and typically 100 times less.
REACH = 0.25


@dataclass(frozen=True)
class Totals(Centred):
    """A fit's draws, made ready for sums over rows. Each `x` has any offset as its last column."""

    expand: bool

    @classmethod
    def of(cls, fit: Result) -> "Totals":
        draws, width = fit.draws.shape
        return cls(by_term(fit.draws.to_numpy()), fit.tally.rows >= MANY_ROWS and draws > 4 * width)

    def probability(self, x: Array, weights: Array, near: Array) -> Array:
        """The weighted sum of the rows' probabilities, with those that are `near` expanded."""
        far, far_weights = merged(x[~near], weights[~near])

        def over_run(run: slice) -> Array:
            tiles = probability_tiles(far[run], self.coef)
            return sum((np.dot(far_weights[run][rows], tile) for rows, tile in tiles), self._zeros)

        total = sum(map_runs(over_run, len(far)), self._zeros)
        if not near.any():
            return total
        x, weights = (x, weights) if near.all() else (x[near], weights[near])
        p, slope, bend = self._derivatives(x)
        return total + self._expansion(x, weights @ p, weights * slope, weights * bend)

    def shifted(self, x: Array, weights: Array, shifts: Array) -> Array:
        """`probability` with each row of `shifts` added to the log odds, a shift a draw.

        Odds multiply, so all the shifts share one product and one exponential.
        """
        x, weights = merged(x, weights)
        factors = np.exp(shifts)

        def over_run(run: slice) -> Array:
            total = np.zeros(shifts.shape)
            for rows, against in log_odds_tiles(-x[run], self.coef):
                with np.errstate(over="ignore"):
                    np.exp(against, out=against)
                tile = np.empty_like(against)
                for sums, factor in zip(total, factors, strict=True):
                    np.add(against, factor, out=tile)
                    sums += np.dot(weights[run][rows], np.divide(1, tile, out=tile))
            return total

        total: Array = factors * np.sum(map_runs(over_run, len(x)), axis=0)
        return total

    def row_means(self, x: Array) -> Array:
        """Each row's posterior mean probability."""
        near, means = np.zeros(len(x), bool), np.empty(len(x))

        def expand(rows: slice) -> None:
            p, _, bend = self._derivatives(x[rows])
            means[rows] = p + bend * row_norms(self.whitened(x[rows])) ** 2 / (2 * len(self.scores))
            near[rows] = self.near(x[rows])

        if self.expand:
            thread_map(expand, slices(len(x), max(TILE // x.shape[1], RUN)))
        first, place = distinct(far := x[~near])

        def over_run(run: slice) -> Array:
            tiles = probability_tiles(far[first[run]], self.coef)
            return np.concatenate([np.empty(0), *(tile.mean(axis=1) for _, tile in tiles)])

        means[~near] = np.concatenate(map_runs(over_run, len(first), "Predicting"))[place]
        return means

    def near(self, x: Array, like: Array | None = None) -> Array:
        """The rows whose log odds no draw can move by more than about REACH.

        Sums that will be subtracted must treat a row alike, or the expansion's error could outweigh
        a small difference. So a row stays as it is in `like` unless its reach is clearly different.
        """
        if not self.expand:
            return np.zeros(len(x), bool)
        return self.reach(x) <= (REACH if like is None else REACH * np.where(like, 1.2, 0.8))

    def _expansion(self, x: Array, value: Array, slopes: Array, bends: Array) -> Array:
        scores, x = self.scores, self.whitened(x)
        curvature = (x.T * bends) @ x
        total: Array = value + scores @ (slopes @ x) + np.vecdot(scores @ curvature, scores) / 2
        return total

    def _derivatives(self, x: Array) -> tuple[Array, Array, Array]:
        """The sigmoid and its first two derivatives, at the posterior mean."""
        p = sigmoid(self.centre(x))
        slope = p * (1 - p)
        return p, slope, slope * (1 - 2 * p)

    @property
    def _zeros(self) -> Array:
        return np.zeros(self.coef.shape[1])
