"""Each row's log odds as their posterior mean and a move from it, which is often small.

Small moves need no more than single precision, which is twice as fast. Its rounding is then a part
in ten million of the move, not of the log odds, so it is lost in the posterior's own width.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslogit.analysis.tiles import log_odds_tiles
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import single_threaded_blas

SINGLE_ROWS = 4096  # fewer rows do not repay the factorisation
SINGLE_REACH = 4.0  # a longer move brings its tanh so near one that digits are lost


@dataclass(frozen=True)
class Centred:
    """Draws as `by_term` lays them out. Each `x` has any offset as its last column."""

    coef: Array

    def centre(self, x: Array) -> Array:
        """Each row's mean log odds."""
        log_odds: Array = np.dot(x, self._mean[: x.shape[1]])
        return log_odds

    def whitened(self, x: Array) -> Array:
        """Rows whose products with `scores` are their moves, free of cancellation."""
        root = self._factors[1]
        rows: Array = x[:, : root.shape[1]] @ root.T
        return rows

    def reach(self, x: Array) -> Array:
        """The most that any draw can move each row's log odds, by Cauchy-Schwarz."""
        return row_norms(self.whitened(x)) * self._radius

    def single(self, x: Array) -> Array:
        """Which rows may take `half_moves`."""
        terms, draws = self.coef.shape
        if len(x) < SINGLE_ROWS or draws < 4 * terms:
            return np.zeros(len(x), bool)
        with single_threaded_blas():
            return self.reach(x) <= SINGLE_REACH

    def half_moves(self, x: Array) -> Iterator[tuple[slice, Array]]:
        """As `log_odds_tiles`, for half of each move, in single precision."""
        return log_odds_tiles((self.whitened(x) / 2).astype(np.float32), self._single_scores)

    @property
    def scores(self) -> Array:
        """The draws less their mean, turned into orthonormal columns."""
        return self._factors[0]

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        scores, root = np.linalg.qr(self.coef[:-1].T - self._mean[:-1])
        return scores, root

    @cached_property
    def _mean(self) -> Array:
        mean: Array = self.coef.mean(axis=1)
        return mean

    @cached_property
    def _radius(self) -> float:
        return float(row_norms(self.scores).max())

    @cached_property
    def _single_scores(self) -> Array:
        return np.ascontiguousarray(self.scores.T, np.float32)
