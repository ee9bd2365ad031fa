"""The shortcut for many rows: three points that stand for all the draws.

In a fit to many rows, most rows' eta is narrow and near normal over the draws. Any smooth function
of it is then close to a parabola, which is drawn through the three Gauss-Hermite points: the mean
of eta, and sqrt(3) sds to each side. The parabola leaves out a cubic, which hardly touches a
mean or an sd. It moves an end of a 95% interval by about 0.3 s^2 posterior sds, where s is the sd
of eta: 0.012 at most, against a Monte Carlo error of 0.042 in that of 4,000 draws.

A row with several linear predictors has an independent axis for each, and a pair of points along
each axis and each diagonal. Groups' effects count as further coefficients.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.rows import Array, Block

WIDEST = 0.2  # the largest sd of a narrow eta, in log odds
ABNORMAL = 25  # the Jarque-Bera statistic from which draws are plainly not normal
ABNORMAL_SHARE = 0.1  # of a narrow eta's variance, the most that may come from such draws
MOST_BEND = 0.03  # as a share of the slope, in a parabola that stands for a single row
MOST_SKEWED_BEND = 0.12  # the same, if its points allow for the skewness of eta
SKEWED = 0.02  # the sd of eta, in log odds, from which they do
ASKEW = 0.05  # the skewness from which a score's own is allowed for, in any model
MOST_CUBED = 24  # scores, whose third moments cost a row far less than the draws do


@cache
def points(axes: int) -> Array:
    """Points by axes, in standard units. The first is the centre."""
    unit = np.eye(axes)
    ways = np.sqrt(3) * np.array([*unit, *((a + b) / np.sqrt(2) for a, b in combinations(unit, 2))])
    return np.vstack([np.zeros(axes), ways, -ways])


@cache
def _fitter(axes: int) -> Array:
    """From the changes at the points to the slopes, and then to a symmetric matrix of bends."""
    z = points(axes)[1:]
    return np.linalg.pinv(np.hstack([z, (z[:, :, None] * z[:, None]).reshape(len(z), -1)]))


class Parabola(NamedTuple):
    """For each row, ``level + slope @ z + z @ bend @ z``, where z is its eta in standard units.

    The axes of z come first, and the rows last.
    """

    level: Array
    slope: Array
    bend: Array

    @classmethod
    def through(cls, values: Array) -> Self:
        """From a function's values at the `points`, as rows by points."""
        values = np.moveaxis(values, -1, 0)
        axes, level = int(np.sqrt(len(values))), values[0]
        changes = (values[1:] - level).reshape(len(values) - 1, -1)
        fitted = np.dot(_fitter(axes), changes).reshape(axes + 1, axes, *level.shape)
        return cls(level, fitted[0], fitted[1:])

    @property
    def mean(self) -> Array:
        return np.asarray(self.level + np.einsum("kk...->...", self.bend))

    @property
    def sd(self) -> Array:
        steep, bent = self._squares()
        return np.asarray(np.sqrt(steep + 2 * bent))

    def ends(self, z: float) -> tuple[Array, Array]:
        """The quantiles that match those of a standard normal at -z and z."""
        steep, bend = self._squares()[0], self.bend[0, 0]
        if len(self.slope) > 1:  # the bend along the slope
            along = np.einsum("k...,l...,kl...->...", self.slope, self.slope, self.bend)
            bend = along / (steep + 1e-300)
        middle, reach = self.mean + (z * z - 1) * bend, z * np.sqrt(steep)
        return middle - reach, middle + reach

    def checked(self, most: float, *columns: Array) -> Array:
        """A table of these columns, with NaN in the rows that bend too much to be trusted."""
        table, (steep, bent) = np.moveaxis(np.array(columns), 0, -1), self._squares()
        table[bent >= most**2 * steep] = np.nan
        return table

    def gentle(self, weights: Array, like: Array | None) -> Array:
        """Which rows bend no more than the widest logit, or by too little to count beside those."""
        slopes, bends = (np.sqrt(squares) * weights for squares in self._squares())
        bends /= WIDEST / 2
        usual = np.where(bends < slopes, slopes, 0).mean(axis=-1, keepdims=True)
        within = bends < np.sqrt(_leeway(like)) * np.maximum(slopes, usual)
        return np.asarray(within.reshape(-1, len(weights)).all(axis=0))

    def _squares(self) -> tuple[Array, Array]:
        slope, bend = self.slope, self.bend
        return np.einsum("k...,k...->...", slope, slope), np.einsum("kl...,kl...->...", bend, bend)


class Spread(NamedTuple):
    """Which rows are `narrow`, their `eta` at the points, and the axes that these lie along.

    An axis has `loadings` on the scores, as scores by rows. `root` turns the axes into eta.
    """

    narrow: Array
    eta: Array
    loadings: Array
    root: Array

    @property
    def sds(self) -> Array:
        """The lengths of the loadings."""
        return np.asarray(np.einsum("kki->ki", self.root))


@dataclass(frozen=True)
class Quadrature:
    """The draws as ``mean + root @ scores``, with uncorrelated standard scores."""

    family: Family
    mean: Draws
    root: Draws
    scores: Array
    abnormal: Array
    skew: Array

    @classmethod
    def of(cls, family: Family, draws: Draws) -> Self:
        values, count = draws.stacked(), len(draws)
        mean = values.mean(axis=1, keepdims=True)
        scores, root = np.linalg.qr((values - mean).T)
        scores *= np.sqrt(count)
        squares = scores * scores
        skew, kurtosis = (squares * scores).mean(axis=0), (squares * squares).mean(axis=0) - 3
        abnormal = np.flatnonzero(count * (skew**2 / 6 + kurtosis**2 / 24) > ABNORMAL)
        root = np.ascontiguousarray(root.T) / np.sqrt(count)
        return cls(family, draws.like(mean), draws.like(root), scores.T, abnormal, skew)

    def spread(self, block: Block, like: Array | None = None) -> Spread:
        """Place the points for each row."""
        at_draws = self.family.predictor.at_draws
        if self.family.levels or block.indexed:
            loadings = at_draws(replace(block, offset=None), self.root).mT
        else:  # the same, with the rows side by side in memory
            loadings = self.root.coef.T @ block.x.T
        loadings = loadings.reshape(-1, *loadings.shape[-2:])
        leeway = _leeway(like)
        narrow, axes = np.ones(len(block), bool), len(loadings)
        root = np.zeros((axes, axes, len(block)))  # of the covariance of a row's eta
        for k, own in enumerate(loadings):  # Gram-Schmidt, for all the rows at once
            for j, earlier in enumerate(loadings[:k]):
                root[k, j] = _dots(own, earlier) / root[j, j]
                own -= root[k, j] / root[j, j] * earlier
            variance = _dots(own, own)
            root[k, k] = np.sqrt(variance + 1e-200)
            narrow &= _dots(root[k], root[k]) <= leeway * (WIDEST * self.family.unit) ** 2
            if len(self.abnormal):
                odd = own[self.abnormal]
                narrow &= _dots(odd, odd) <= leeway * ABNORMAL_SHARE * variance
        centre = at_draws(block, self.mean)
        eta = (points(axes) @ root).mT.reshape(*centre.shape[:-1], -1)
        eta += centre
        return Spread(narrow, eta, loadings, root)

    @property
    def most_bend(self) -> float:
        """A function that bends much goes with a skewed eta, unless that is allowed for in full."""
        return MOST_BEND if self._thirds is None else MOST_SKEWED_BEND

    def skewed(self, spread: Spread) -> Array:
        """The eta of `spread`, moved to the quantiles of its own law by Cornish and Fisher's rule.

        A total needs none of this, as its parabolas are worked out at the draws themselves.
        """
        if self._thirds is None:
            return self._roughly_skewed(spread)
        eta, sd = spread.eta, spread.sds[0]
        rows = np.flatnonzero(spread.narrow & (sd > SKEWED * self.family.unit))
        if not len(rows):
            return eta
        own = spread.loadings[0][:, rows]
        cubes = sum(
            one * _dots(moments @ own, own) for one, moments in zip(own, self._thirds, strict=True)
        )
        eta[rows] += np.outer(cubes / sd[rows] ** 2 / 6, points(1) ** 2 - 1)
        return eta

    def _roughly_skewed(self, spread: Spread) -> Array:
        """As if the scores were independent.

        That finds the skew that no bend betrays, such as that of the gap of a rare ordinal level.
        """
        if not len(askew := np.flatnonzero(np.abs(self.skew) > ASKEW)):
            return spread.eta
        own = spread.loadings[:, askew] / spread.sds[:, None]
        skews = self.skew[askew] @ (own * own * own)
        moves = (points(len(own)) ** 2 - 1) / 6 @ (spread.root * skews)
        return np.asarray(spread.eta + moves.mT.reshape(spread.eta.shape))

    @cached_property
    def _thirds(self) -> Array | None:
        if self.family.levels or len(self.scores) > MOST_CUBED:
            return None
        return np.array([one * self.scores @ self.scores.T / len(one) for one in self.scores])

    def summable(self, spread: Spread, values: Array, weights: Array, like: Array | None) -> Array:
        """Which rows a total may take as parabolas, given their `values` at the points.

        Under other links than the logit the tails grow ever steeper, so a narrow eta is not enough.
        """
        finite = np.isfinite(values.sum(axis=-1)).reshape(-1, len(weights)).all(axis=0)
        if self.family.has_odds_ratios:
            return np.asarray(spread.narrow & finite)
        return np.asarray(spread.narrow & finite & Parabola.through(values).gentle(weights, like))

    def form(self, spread: Spread, values: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The weighted sum of the rows' parabolas, as a parabola in the scores."""
        (level, slope, bend), loadings = Parabola.through(values), spread.loadings
        linear, quadratic = np.zeros(1), np.zeros(1)
        for k, (own, sd) in enumerate(zip(loadings, spread.sds, strict=True)):
            linear = linear + np.dot(slope[k] * (weights / sd), own.T)
            shares = np.moveaxis(bend[k], 0, -2) * (weights / sd / spread.sds)
            quadratic = quadratic + np.einsum("...ji,jpi->...pi", shares, loadings) @ own.T
        return np.dot(level, weights), linear, quadratic

    def at_draws(self, level: Array, linear: Array, quadratic: Array) -> Array:
        """The value of a `form` at each draw."""
        slopes = linear[..., None] + quadratic @ self.scores
        return np.asarray(level[..., None] + np.einsum("...ij,ij->...j", slopes, self.scores))


def _leeway(like: Array | None) -> Array | float:
    """A factor on the limits of a variance, so that a row stays as in `like` unless far from it.

    Totals that will be subtracted must treat a row alike, or the parabola's error could outweigh a
    small difference.
    """
    return 1.0 if like is None else np.where(like, 1.5, 0.7)


def _dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", left, right))
