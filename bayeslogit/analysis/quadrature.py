"""The one shortcut: three points that stand for all the draws.

In a fit to many rows, most rows' eta is narrow and near normal over the draws. Any smooth function
of it is then close to a parabola, which is drawn through the three Gauss-Hermite points: the mean
of eta, and sqrt(3) sds to each side. In a logit's probability the parabola leaves out about 0.4 s^2
of a posterior sd, where s is the sd of eta: 0.4% at most, against a Monte Carlo error of 1.6% in
the mean of 4,000 draws.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayeslogit.core.families import Family
from bayeslogit.core.rows import Array, Block

POINTS = np.sqrt(3) * np.array([-1.0, 0.0, 1.0])
WIDEST = 0.1  # the largest sd of a narrow eta, in log odds
ABNORMAL = 25  # the Jarque-Bera statistic from which draws are plainly not normal
ABNORMAL_SHARE = 0.1  # of a narrow eta's variance, the most that may come from such draws
MOST_BEND = 0.03  # as a share of the slope, in a parabola that stands for a single row


class Parabola(NamedTuple):
    """For each row, ``level + slope * z + bend * z**2``, where z is its eta in standard units."""

    level: Array
    slope: Array
    bend: Array

    @classmethod
    def through(cls, values: Array) -> Self:
        """From a function's values at the three points, as rows by points."""
        below, level, above = values.T
        return cls(level, (above - below) / (2 * POINTS[2]), (above + below - 2 * level) / 6)

    def at(self, z: float) -> Array:
        return self.level + z * (self.slope + z * self.bend)

    @property
    def mean(self) -> Array:
        return self.level + self.bend

    @property
    def sd(self) -> Array:
        return np.asarray(np.hypot(self.slope, np.sqrt(2) * self.bend))

    def checked(self, *columns: Array) -> Array:
        """A table of these columns, with NaN in the rows that bend too much to be trusted."""
        table = np.array(columns).T
        table[np.abs(self.bend) > MOST_BEND * np.abs(self.slope)] = np.nan
        return table


@dataclass(frozen=True)
class Quadrature:
    """The coefficients' draws as ``mean + root.T @ scores``, with uncorrelated standard scores."""

    family: Family
    mean: Array
    root: Array
    scores: Array
    abnormal: Array

    @classmethod
    def of(cls, family: Family, coef: Array) -> Self:
        mean, count = coef.mean(axis=1), coef.shape[1]
        scores, root = np.linalg.qr(coef.T - mean)
        scores *= np.sqrt(count)
        squares = scores * scores
        skew, kurtosis = (squares * scores).mean(axis=0), (squares * squares).mean(axis=0) - 3
        abnormal = count * (skew**2 / 6 + kurtosis**2 / 24) > ABNORMAL
        return cls(family, mean, root / np.sqrt(count), scores.T, abnormal)

    def spread(self, block: Block, like: Array | None = None) -> tuple[Array, Array, Array]:
        """Which rows are narrow, the sd of each eta, and its loadings as scores by rows.

        Totals that will be subtracted must treat a row alike, or the parabola's error could
        outweigh a small difference. So a row stays as it is in `like` unless it clearly differs.
        """
        loadings = self.root @ block.x.T
        variance = np.einsum("ij,ij->j", loadings, loadings)
        abnormal = (loadings[self.abnormal] ** 2).sum(axis=0)
        leeway = 1.0 if like is None else np.where(like, 1.5, 0.7)
        narrow = variance <= leeway * (WIDEST * self.family.unit) ** 2
        narrow &= abnormal <= leeway * ABNORMAL_SHARE * variance
        return narrow, np.sqrt(variance + 1e-200), loadings

    def eta(self, block: Block, sd: Array) -> Array:
        """Each row's eta at the three points."""
        eta = np.outer(POINTS, sd)
        eta += self.family.predictor.forward(block, self.mean)
        return eta.T

    def total(self, parabola: Parabola, weights: Array, sd: Array, loadings: Array) -> Array:
        """The weighted sum of the rows' parabolas at each draw: a quadratic form in its scores."""
        slope = np.dot(loadings, weights * parabola.slope / sd)
        bend = np.dot(loadings * (weights * parabola.bend / sd**2), loadings.T)
        moves = np.einsum("ij,ij->j", slope[:, None] + bend @ self.scores, self.scores)
        return np.asarray(np.dot(weights, parabola.level) + moves)
