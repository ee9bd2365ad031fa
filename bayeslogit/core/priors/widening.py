"""Widen the default prior where it is tight by accident, or where the data clearly overrule it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode, newton
from bayeslogit.core.linalg import gram, positive_definite, row_norms
from bayeslogit.core.low_rank import Arrow, low_rank, updated
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.rows import Array
from bayeslogit.core.rows.coded import Coded, coded

CHANCE = 0.0027  # of a conflict where there is none: three sds, on one axis
CERTAIN, CLEAR = 6e-5, 0.0125  # p-values: of all the effects (4 sds), and of one axis's (2.5 sds)
PULL, GROSS_PULL = 0.5, 2  # standard errors that the prior may move a clear effect, and any other
STRAIN = 1  # a prior that the MAP has not left by this many sds on an axis is in no conflict
FADE = 1e-7  # a prior with its root times this leaves the likelihood's own centre in view
WIDENED = "widened where the data clearly conflict with it, so this fit gives no Bayes factor"


def loosened(
    root: Array, x: Array, weights: Array, discrete: Array, least: float, rounding: float
) -> Array:
    """The prior's root, widened until one sd on any axis moves the rows' log odds by `least`.

    With ``start + end`` in years, each slope is scaled to decades, and so a year between them could
    not matter. The axes are the principal ones of what the `discrete` features leave unexplained
    in the others. Those need no help: levels differ by a whole step or not at all. `weights` are
    the roots of the rows' weights, and `rounding` is the relative error of `x`.
    """
    coef = _within_many_levels(root, x, weights**2, discrete)
    coef = _within_levels(root, x, weights**2, discrete) if coef is None else coef
    moves, own = np.asarray(x @ coef) * weights[:, None], coded(x)
    products = moves.T @ moves
    if positive_definite(products - least**2 * (weights @ weights) * np.eye(len(products))):
        return root

    sizes, vectors = np.linalg.eigh(products)
    if sizes[0] > 1e-5 * sizes[-1]:
        lengths, turn = np.sqrt(sizes[::-1]), vectors.T[::-1]
    else:  # slower, but it keeps the digits of short axes
        _, lengths, turn = np.linalg.svd(np.linalg.qr(moves, mode="r"), full_matrices=False)
    coef, squares = coef @ turn.T, np.square(moves @ turn.T)
    # Rounding is relative to the numbers that cancel, and to the largest move.
    sizes = np.sqrt(weights**2 @ (x * x if own is None else own.squared())) @ np.abs(coef)
    real = lengths > np.maximum(rounding * sizes, 1e-13 * lengths[0])
    # Each row counts by its own move, so that a rare column is seen at its full size.
    starts, counts = _ties(lengths)
    squares = np.add.reduceat(squares, starts, axis=1)
    own = squares / np.maximum(weights[:, None] ** 2, 1e-300)
    reach = np.sqrt((squares * own).sum(axis=0) / np.maximum(squares.sum(axis=0), 1e-300))
    slack = np.where(real, np.maximum(1 - np.repeat(reach, counts) / least, 0), 0)
    tight = slack > 0
    return updated(root, -(root @ (coef * slack)[:, tight]), turn[tight] @ root[~discrete])


def _within_levels(root: Array, x: Array, weights: Array, discrete: Array) -> Array:
    """For each other feature, the coefficients of what the `discrete` ones leave of it."""
    spread = np.linalg.inv(root)
    coef, levels = spread[:, ~discrete], spread[:, discrete]
    if not discrete.any():
        return coef
    if is_coded := coded(x) is not None:
        products = levels.T @ np.asarray(gram(x, weights)) @ levels
    else:  # columns far from zero would cancel in x'x
        products = (weighted := (x @ levels).T * weights) @ x @ levels
    inverse = np.linalg.pinv(products, 1e-11, hermitian=True)
    for _ in range(2):  # the second round removes the first one's rounding
        moves = x @ coef
        pull = levels.T @ (x.T @ (moves * weights[:, None])) if is_coded else weighted @ moves
        coef = coef - levels @ (inverse @ pull)
    return coef


def _within_many_levels(root: Array, x: Array, weights: Array, discrete: Array) -> Array | None:
    """The same at no cost in levels squared, by using a coded factor's own dummies."""
    if (own := coded(x)) is None or (contrasts := low_rank(root)) is None:
        return None
    few = np.delete(np.arange(len(root)), contrasts.rows)
    spread = contrasts.solve(1.0 * (np.arange(len(root))[:, None] == few))
    coef, plain = spread[:, ~discrete[few]], spread[:, discrete[few]]
    factors, columns, count = [], np.arange(0), plain.shape[1]
    for marks in own.factors:
        if np.isin(marks.columns, contrasts.columns).any():
            start, columns = count + len(columns), np.append(columns, marks.columns)
            factors.append(marks._replace(columns=start + np.arange(len(marks.columns))))
    features = Coded(x @ plain, np.arange(count), tuple(factors))
    products = Arrow.gram(features, weights)
    white, slopes, left = products.eliminated()
    sizes, vectors = np.linalg.eigh(left)
    seen = sizes > 1e-11 * weights.sum()

    def coefficients(of_others: Array, of_levels: Array) -> Array:
        fit = np.empty((len(products), of_others.shape[1]))
        fit[products.others], fit[products.levels] = of_others, of_levels - slopes @ of_others
        found: Array = plain @ fit[:count]
        found[columns] += fit[count:]
        return found

    for _ in range(2):
        pull = features.T @ ((x @ coef) * weights[:, None])
        by_level = pull[products.levels]
        rest = vectors[:, seen].T @ (pull[products.others] - slopes.T @ by_level)
        rest = vectors[:, seen] @ (rest / sizes[seen, None])
        coef = coef - coefficients(rest, white @ (white.T @ by_level))
    # Of the fits that the rows cannot tell apart, take the one that the prior finds smallest.
    empty = 1.0 * (np.arange(len(slopes))[:, None] == np.flatnonzero(products.shaft == 0))
    unseen = coefficients(vectors[:, ~seen], np.zeros((len(slopes), 1)))
    idle = np.hstack([unseen, coefficients(np.zeros((len(left), empty.shape[1])), empty)])
    moved = root @ idle  # a column is zero where the dummies add up to the constant
    squares = moved.T @ moved + 1e-11 * np.eye(idle.shape[1])
    return np.asarray(coef - idle @ np.linalg.solve(squares, moved.T @ (root @ coef)))


def given_way(posterior: Posterior, mode: Mode, laws: int, yielding: Array | None) -> Prior | None:
    """The prior with its last `laws` rows widened to reach the likelihood, if they conflict.

    The check at the MAP reads no rows. It cannot tell a large effect from separation, so a conflict
    is confirmed at the likelihood's own centre, where a separated direction has no curvature left.

    If there are `yielding` moves of the coefficients, only those are looked at. They leave out the
    contrasts among many levels. Axes there would add up levels with equal counts, each of them
    ordinary, to a conflict that comes of chance alone.
    """
    prior = posterior.prior
    among = _laws_moved(prior, laws, yielding)
    strain = np.linalg.norm(mode.posterior.prior.centre @ among)
    if strain <= STRAIN or not _Axes.at(mode, among, 1).conflict():
        return None
    if yielding is None:
        faded = prior.faded(np.append(np.ones(len(prior.df) - laws), np.full(laws, FADE)))
    else:
        faded = _slackened(prior, among, 1 - FADE)
    free = newton(replace(posterior, prior=faded), mode.coef, tolerance=1e-10, steps=100)
    if not free.converged or not (axes := _Axes.at(free, among, FADE)).conflict():
        return None
    # A large effect spills over onto other axes, so all that the data place far out are widened.
    reached = (axes.distance > 1) & (axes.distance > axes.se)
    directions, slack = axes.directions[:, reached], 1 - 1 / axes.distance[reached]
    wider = _slackened(prior, among @ directions, slack)
    return replace(wider, description=(*prior.description, WIDENED), widened=True)


def _laws_moved(prior: Prior, laws: int, moves: Array | None) -> Array:
    """Orthonormal combinations of the prior's last `laws`: all, or those that `moves` change."""
    stated = len(prior.df) - laws
    if moves is None:
        return np.eye(len(prior.df), laws, -stated)
    changes = prior.root @ moves
    changes[:stated] = 0
    axes, lengths, _ = np.linalg.svd(changes / np.maximum(row_norms(changes.T), 1e-300), False)
    return np.asarray(axes[:, lengths > 1e-6])


def _slackened(prior: Prior, directions: Array, slack: Array | float) -> Prior:
    """The prior with that share taken off its root, along orthonormal combinations of its laws."""
    change = -directions * slack
    root = updated(prior.root, change, directions.T @ prior.root)
    return replace(prior, root=root, centre=prior.centre + change @ (prior.centre @ directions))


class _Axes(NamedTuple):
    """Axes on which prior and likelihood are both diagonal, in the prior's sds.

    The likelihood's centre lies `distance` out along each of the `directions`, with a standard
    error of `se`. Each stands for `counts` axes that are tied.
    """

    directions: Array
    distance: Array
    se: Array
    counts: Array
    certain: bool  # whether the data leave no doubt that there is some effect

    @classmethod
    def at(cls, mode: Mode, among: Array, fade: float) -> "_Axes":
        """Those that strain the laws `among`. `mode` was found with their root times `fade`."""
        prior = mode.posterior.prior
        root, here = among.T @ prior.root, -prior.centre @ among / fade
        if fade == 1:
            shares, axes = np.linalg.eigh(root @ root.T)  # the prior's share of the precision
        else:  # slower, but it keeps the digits of tiny shares
            axes, lengths, _ = np.linalg.svd(root, full_matrices=False)
            shares = lengths**2
        shares = np.clip(shares, 1e-300, 1 - 1e-12)
        starts, counts = _ties(shares)
        moves, shares = np.add.reduceat(axes * (here @ axes), starts, axis=1), shares[starts]
        strain = np.linalg.norm(moves, axis=0)
        distance, se = strain / (1 - shares), np.sqrt(shares / (1 - shares)) / fade
        # What is left of a faded prior is all that holds a separated direction.
        held = (shares < 1e-3) if fade < 1 else (shares < 1 - 1e-9)
        certain = np.square(distance / se)[held].sum() > _chi_square(len(root), CERTAIN)
        kept = held & (strain > STRAIN)
        return cls(moves[:, kept] / strain[kept], distance[kept], se[kept], counts[kept], certain)

    def conflict(self) -> bool:
        """Whether an effect is far beyond the prior, or is beyond doubt and held back by it."""
        _, distance, se, counts, certain = self
        far = distance**2 > (1 + se**2) * _chi_square(counts, CHANCE)
        clear = (distance / se) ** 2 > _chi_square(counts, CLEAR)
        pull = distance * se / (1 + se**2) / np.sqrt(counts)  # in standard errors
        return bool(far.any() or (certain and (pull > np.where(clear, PULL, GROSS_PULL)).any()))


def _chi_square(df: Array | int, chance: float) -> Array:
    """The value that is exceeded with that chance. Most fits never come to import SciPy."""
    from scipy.special import chdtri

    return np.asarray(chdtri(df, chance))


def _ties(ordered: Array) -> tuple[Array, Array]:
    """The start and length of each run of equal values. Such axes are arbitrary, and go as one."""
    differs = np.abs(np.diff(ordered)) > 1e-7 * ordered[1:]
    edges = np.flatnonzero(np.concatenate([[True], differs, [True]]))
    return edges[:-1], np.diff(edges)
