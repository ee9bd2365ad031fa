"""Widen the default prior where it is tight by accident, or where the data clearly overrule it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode, newton
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors.dummies import MaybeSparse
from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.rows import Array

CHANCE = 0.0027  # of a conflict where there is none: three sds, on one axis
CERTAIN, CLEAR = 6e-5, 0.0125  # p-values: of all the effects (4 sds), and of one axis's (2.5 sds)
PULL, GROSS_PULL = 0.5, 2  # standard errors that the prior may move a clear effect, and any other
STRAIN = 1  # a prior that the MAP has not left by this many sds on an axis is in no conflict
FADE = 1e-7  # a prior with its root times this leaves the likelihood's own centre in view
WIDENED = "widened where the data clearly conflict with it, so this fit gives no Bayes factor"


def loosened(
    root: Array, x: MaybeSparse, weights: Array, discrete: Array, least: float, rounding: float
) -> Array:
    """The prior's root, widened until one sd on any axis moves the rows' log odds by `least`.

    With ``start + end`` in years, each slope is scaled to decades, and so a year between them could
    not matter. The axes are the principal ones of what the `discrete` features leave unexplained
    in the others. Those need no help: levels differ by a whole step or not at all. `weights` are
    the roots of the rows' weights, and `rounding` is the relative error of `x`.
    """
    spread = np.linalg.inv(root)
    axes = np.eye(len(root))[:, ~discrete]
    moves = (x @ spread[:, ~discrete]) * weights[:, None]
    if discrete.any():
        levels = spread[:, discrete]
        weighted = (x @ levels) * weights[:, None]
        sizes, vectors = np.linalg.eigh(levels.T @ (x.T @ (weighted * weights[:, None])))
        seen = sizes > 1e-11 * sizes[-1]
        for _ in range(2):  # the second round removes the first one's rounding
            fit = vectors[:, seen] @ (vectors[:, seen].T @ (weighted.T @ moves) / sizes[seen, None])
            moves -= weighted @ fit
            axes[discrete] -= fit
            if np.linalg.eigvalsh(moves.T @ moves)[0] > least**2 * (weights @ weights):
                return root

    _, lengths, turn = np.linalg.svd(np.linalg.qr(moves, mode="r"), full_matrices=False)
    axes, squares = axes @ turn.T, np.square(moves @ turn.T)
    # Rounding is relative to the numbers that cancel, and to the largest move.
    sizes = np.sqrt(weights**2 @ (x * x)) @ np.abs(spread @ axes)
    real = lengths > np.maximum(rounding * sizes, 1e-13 * lengths[0])
    # Each row counts by its own move, so that a rare column is seen at its full size.
    starts, counts = _ties(lengths)
    squares = np.add.reduceat(squares, starts, axis=1)
    own = squares / np.maximum(weights[:, None] ** 2, 1e-300)
    reach = np.sqrt((squares * own).sum(axis=0) / np.maximum(squares.sum(axis=0), 1e-300))
    slack = np.where(real, np.maximum(1 - np.repeat(reach, counts) / least, 0), 0)
    tight = slack > 0
    return np.asarray(root - (axes * slack)[:, tight] @ (turn[tight] @ root[~discrete]))


def given_way(posterior: Posterior, mode: Mode, laws: int) -> Prior | None:
    """The prior with its last `laws` rows widened to reach the likelihood, if they conflict.

    The check at the MAP reads no rows. It cannot tell a large effect from separation, so a conflict
    is confirmed at the likelihood's own centre, where a separated direction has no curvature left.
    """
    strain = np.linalg.norm(mode.posterior.prior.centre[-laws:])
    if strain <= STRAIN or not _Axes.at(mode, laws, 1).conflict():
        return None
    prior = posterior.prior
    fade = np.append(np.ones(len(prior.df) - laws), np.full(laws, FADE))
    free = newton(
        replace(posterior, prior=prior.faded(fade)), mode.coef, tolerance=1e-10, steps=100
    )
    if not free.converged or not (axes := _Axes.at(free, laws, FADE)).conflict():
        return None
    # A large effect spills over onto other axes, so all that the data place far out are widened.
    reached = (axes.distance > 1) & (axes.distance > axes.se)
    directions, slack = axes.directions[:, reached], 1 - 1 / axes.distance[reached]
    both = np.column_stack([prior.root, prior.centre])
    both[-laws:] -= (directions * slack) @ (directions.T @ both[-laws:])
    description = (*prior.description, WIDENED)
    return replace(
        prior, root=both[:, :-1], centre=both[:, -1], description=description, widened=True
    )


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
    def at(cls, mode: Mode, laws: int, fade: float) -> "_Axes":
        """Those that strain the prior. `mode` was found with the prior's root times `fade`."""
        prior = mode.posterior.prior
        root, here = prior.root[-laws:], -prior.centre[-laws:] / fade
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
        certain = np.square(distance / se)[held].sum() > _chi_square(laws, CERTAIN)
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
