"""The sandwich covariance of a mode, and the map that gives it to posterior draws.

A unit is what was sampled independently: a cluster, or else a row. All the work is in the mode's
own coordinates, where the Hessian is the identity, so the covariance is just the variance of the
units' scores plus the prior's precision. Three things keep it honest in small samples:

- Scores are enlarged for their unit's leverage (the CR2 and HC2 estimators of Bell and McCaffrey).
- Draws have t tails, with as many degrees of freedom as there are effective units, less one.
  With few clusters that is worked out for each axis, as some directions rest on fewer of them.
- Where the residuals must be near zero whatever the truth, the model's own variance is a floor.
  That is so for a level with no events, and for a coefficient that one unit settles alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.linalg import condition, gram, leverages, row_norms
from bayeslogit.core.low_rank import low_rank, solve
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.core.rows.coded import Marks, coded
from bayeslogit.core.rows.parts import Parts
from bayeslogit.errors import DataError

type Clustered = tuple[Block, Array]  # rows, and a number that names each one's cluster

FEWEST_UNITS = 4  # with fewer, the t distribution has no variance
FEW_EVENTS = 3  # the expected count up to which seeing none is unremarkable
MANY_UNITS = 100  # from here on, one number of degrees of freedom serves every axis
HEAVY = 0.1  # below this total leverage, a cluster's is taken to be alike in every direction
MOST_LEVERAGE = 0.99  # beyond it a residual is mere rounding, and the floor takes over


@dataclass(frozen=True)
class Sandwich:
    """The variance about `mode`, along orthogonal `axes`: from the sampling, and from the prior."""

    mode: Mode
    axes: Array
    sampling: Array
    prior: Array
    units: int
    df: float
    df_by_axis: Array  # or one for all

    @property
    def se(self) -> Array:
        return row_norms(self.mode.basis @ self.axes * np.sqrt(self.sampling + self.prior))

    def adjust(self, draws: Array, rng: np.random.Generator) -> Array:
        """Stretch draws about the mode. Only the sampling variance is uncertain, as in a t."""
        from scipy.special import chdtri

        basis = self.mode.basis
        along = solve(basis, (draws - self.mode.coef).T).T @ self.axes
        # One quantile for all axes: the same clusters estimate every variance.
        doubt = self.df_by_axis / chdtri(self.df_by_axis, rng.random((len(draws), 1)))
        along *= np.sqrt(doubt * self.sampling + self.prior)
        adjusted: Array = self.mode.coef + along @ (basis @ self.axes).T
        return adjusted


class _AtMode(NamedTuple):
    """The mode is at `origin`, and ``block.x @ basis`` are the rows in its coordinates.

    Rows with codes keep them. Others are moved there first, and need no basis.
    """

    family: Binomial
    origin: Array
    basis: Array | None

    def white(self, x: Array) -> Array:
        return np.asarray(x if self.basis is None else x @ self.basis)


def sandwich(mode: Mode, clusters: Parts[Clustered] | None, frequencies: bool) -> Sandwich:
    """`clusters` has the mode's own rows. With `frequencies`, a weight counts separate cases."""
    rows, family = mode.posterior.rows, mode.posterior.family
    assert isinstance(family, Binomial)
    prior = mode.posterior.prior.hessian(np.zeros(rows.width))
    prior = prior if mode.posterior.prior.gaussian else _positive_part(prior)
    at = _AtMode(family, np.zeros(rows.width), None)
    if low_rank(mode.basis) is not None:
        source = mode.posterior.source
        # Timestamps and the like would lose their digits in products of the user's columns.
        if condition(Posterior.of(source, family).expand(mode.coef).hessian, mode.basis) < 1e6:
            rows, at = source, _AtMode(family, mode.coef, mode.basis)
    meat, total, floor, moments = rows.sum(partial(_over_rows, at, frequencies), keeps_codes=True)
    meat, floor, total = at.white(at.white(meat).T), at.white(at.white(floor).T), at.white(total)
    units = rows.count
    if clusters is not None:
        if at.basis is None:
            clusters = clusters.map(partial(_moved, family, mode.coef, mode.basis))
        scores, alone, moments = _over_clusters(at, clusters, prior)
        meat, total, units = scores.T @ scores, scores.sum(axis=0), len(scores)
        # What one cluster settles alone is given the largest design effect seen elsewhere.
        floor = floor + alone * max(1.0, np.linalg.eigvalsh(meat)[-1])
    if units < FEWEST_UNITS:
        raise _too_few(units, clustered=clusters is not None)
    meat = meat - np.outer(total, total) / units  # the prior's pull is no sampling error
    meat += _positive_part(floor - meat)
    variances, axes = np.linalg.eigh(meat + prior)
    from_prior = np.einsum("ji,jk,ki->i", axes, prior, axes, optimize=True).clip(0)
    sampling = (variances - from_prior).clip(0)
    df = float(np.clip(_effective_units(*moments) - 1, FEWEST_UNITS - 1, units - 1))
    by_axis = np.array([df])
    if clusters is not None and df < MANY_UNITS:
        by_axis = _df_by_axis(at, clusters, axes, df)
    return Sandwich(mode, axes, sampling, from_prior, units, df, by_axis)


def _by_row(at: _AtMode, block: Block) -> tuple[Array, Array, Array]:
    """Each row's score residual, curvature and leverage, in the mode's coordinates."""
    eta = at.family.predictor.forward(block, at.origin)
    _, residual, curvature = at.family.derivatives(block, eta)
    squares = row_norms(block.x) ** 2 if at.basis is None else leverages(block.x, at.basis)
    return residual, curvature, curvature * squares


def _over_rows(at: _AtMode, frequencies: bool, block: Block) -> tuple[Array, Array, Array, Array]:
    """With rows as the units: the meat, the total score, the floor and the leverages' moments."""
    residual, curvature, leverage = _by_row(at, block)
    residual = residual / np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE))
    weight = 1.0 if frequencies or block.weights is None else block.weights
    least = weight * np.minimum(curvature, leverage * np.maximum(FEW_EVENTS * weight, curvature))
    meat, floor = (gram(block.x, weights) for weights in (residual**2, least))
    moments = np.array([leverage.sum(), 2 * leverage @ leverage])
    return meat, at.family.predictor.backward(block, residual), floor, moments


def _over_clusters(
    at: _AtMode, moved: Parts[Clustered], prior: Array
) -> tuple[Array, Array, Array]:
    """The clusters' scores, the information that is one cluster's alone, and the moments."""
    ids, sums = _merged(moved.collect(partial(_cluster_sums, at)))
    scores, leverage, rank = sums[:, 2:], sums[:, 0], np.minimum(sums[:, 1], len(prior))
    light = leverage < HEAVY
    scores[light] /= np.sqrt(1 - (leverage / rank)[light, None])
    moments = np.array([leverage[light].sum(), (leverage**2 * (1 + 1 / rank))[light].sum()])
    alone, heavy = [prior[:0]], np.flatnonzero(~light)
    roots = moved.collect(partial(_roots, at, ids[heavy])) if len(heavy) else []
    for cluster, by_part in zip(heavy, zip(*roots, strict=True), strict=True):
        _, sizes, axes = np.linalg.svd(np.vstack(by_part), full_matrices=False)
        own = sizes**2
        growth = 1 / np.sqrt(1 - np.minimum(own, MOST_LEVERAGE)) - 1
        scores[cluster] += (growth * (axes @ scores[cluster])) @ axes
        everyone = np.maximum(1 - np.vecdot(axes @ prior, axes), own + 1e-12)
        # A power of the cluster's share: about 1 if it is alone, and 1/8 if it has one equal.
        single = own * (own / everyone) ** 3
        alone.append(axes * np.sqrt(single)[:, None])
        shared = own - single
        moments += shared.sum(), shared.sum() ** 2 + shared @ shared
    root = np.vstack(alone)
    return scores, root.T @ root, moments


def _df_by_axis(at: _AtMode, moved: Parts[Clustered], axes: Array, overall: float) -> Array:
    """Satterthwaite's degrees of freedom, from each cluster's share of an axis's information."""
    information = _merged(moved.collect(partial(_information, at, axes)))[1] + 1e-300
    shares = information / information.sum(axis=0)
    own = np.maximum(1 / (shares**2).sum(axis=0) - 1, FEWEST_UNITS - 1)
    alone = (shares**4).sum(axis=0)  # that part's variance is the floor, which all clusters set
    return np.asarray(1 / ((1 - alone) / own + alone / overall))


def _information(at: _AtMode, axes: Array, part: Clustered) -> tuple[Array, Array]:
    block, ids = part
    axes, curvature = axes if at.basis is None else at.basis @ axes, _by_row(at, block)[1]
    size = max(16 * TILE // len(axes), 1)
    tiles = (slice(start, start + size) for start in range(0, max(len(ids), 1), size))
    return _merged(_totals(ids[t], (block.x[t] @ axes) ** 2 * curvature[t, None]) for t in tiles)


def _moved(family: Binomial, origin: Array, basis: Array, part: Clustered) -> Clustered:
    return family.predictor.moved(part[0], origin, basis), part[1]


def _cluster_sums(at: _AtMode, part: Clustered) -> tuple[Array, Array]:
    """Each cluster in a part, with its leverage, its number of rows and its score."""
    block, ids = part
    residual, _, leverage = _by_row(at, block)
    distinct, sums = _totals(ids, np.column_stack([leverage, np.ones(len(ids))]))
    if (own := coded(block.x)) is None:
        return distinct, np.hstack([sums, _totals(ids, block.x * residual[:, None])[1]])
    clusters = Marks(distinct, np.searchsorted(distinct, ids), residual)
    scores = np.empty((len(distinct), own.shape[1]))
    scores[:, own.at] = clusters.totals(own.dense)
    for marks in own.factors:
        scores[:, marks.columns] = clusters.crossed(marks, np.ones(len(ids)))
    return distinct, np.hstack([sums, at.white(scores)])


def _merged(totals: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    return _totals(*map(np.concatenate, zip(*totals, strict=True)))


def _totals(ids: Array, values: Array) -> tuple[Array, Array]:
    distinct, place = np.unique(ids, return_inverse=True)
    return distinct, np.column_stack([np.bincount(place, column) for column in values.T])


def _roots(at: _AtMode, wanted: Array, part: Clustered) -> list[Array]:
    """For each wanted cluster, a square root of the information in this part's rows of it."""
    block, ids = part
    x, order = block.x * np.sqrt(_by_row(at, block)[1])[:, None], np.argsort(ids, kind="stable")
    starts, ends = (np.searchsorted(ids[order], wanted, side) for side in ("left", "right"))
    roots = []
    for start, end in zip(starts, ends, strict=True):
        own = np.asarray(x[order[start:end]])
        used = own.any(axis=0) | (at.basis is None)  # a cluster has few of many levels
        roots.append(np.zeros((min(len(own), int(used.sum())), len(used))))
        roots[-1][:, used] = np.linalg.qr(own[:, used], mode="r")
    return list(map(at.white, roots))


def _effective_units(leverage: float, squares: float) -> float:
    """The number of equal units that would make the meat as variable, taking it for a Wishart."""
    return leverage * (leverage + 1) / squares if squares else np.inf


def _positive_part(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    part: Array = (vectors * values.clip(0)) @ vectors.T
    return part


def _too_few(units: int, clustered: bool) -> DataError:
    remedy = (
        "Put the cluster's column in the formula as a factor, and leave out cluster=. The "
        "results then hold for these clusters alone"
        if clustered
        else "If the rows are counts of cases that were sampled one by one, give a row a case"
    )
    kind = "clusters" if clustered else "rows"
    return DataError(
        f"A design-based fit needs {FEWEST_UNITS} or more {kind}, and the data have {units}. "
        f"{remedy}."
    )
