"""Widen the default prior where it is tight by accident, or where the data clearly overrule it."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri

from bayeslogit.core.estimation.irls import Mode, newton
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.rows import Array

CHANCE = 0.0027  # of a conflict where there is none: three sds, on one axis
STRAIN = 1.5  # a prior that the MAP has not left by this many sds on an axis is in no conflict
FADE = 1e-4  # a prior with its root times this leaves the likelihood's own centre in view
WIDENED = "widened where the data clearly conflict with it, so this fit gives no Bayes factor"


def loosened(
    root: Array, x: Any, weights: Array, discrete: Array, least: float, rounding: float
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
    if not _conflicts(mode, laws, 1).size:
        return None
    prior = posterior.prior
    fade = np.append(np.ones(len(prior.df) - laws), np.full(laws, FADE))
    faded = replace(prior, root=prior.root * fade[:, None], centre=prior.centre * fade)
    free = newton(replace(posterior, prior=faded), mode.coef, tolerance=1e-10, steps=100)
    if not free.converged or not (centres := _conflicts(free, laws, FADE)).size:
        return None
    distances = np.linalg.norm(centres, axis=0)
    both = np.column_stack([prior.root, prior.centre])
    both[-laws:] -= centres * ((1 - 1 / distances) / distances**2) @ (centres.T @ both[-laws:])
    description = (*prior.description, WIDENED)
    return replace(
        prior, root=both[:, :-1], centre=both[:, -1], description=description, widened=True
    )


def _conflicts(mode: Mode, laws: int, fade: float) -> Array:
    """A column for each axis in conflict: the likelihood's centre on it, in the prior's sds.

    The axes are those on which prior and likelihood are both diagonal. `mode` was found with the
    prior's root times `fade`.
    """
    prior = mode.posterior.prior
    root, here = prior.root[-laws:], -prior.centre[-laws:] / fade
    if here @ here <= STRAIN**2:
        return np.zeros((laws, 0))
    shares, axes = np.linalg.eigh(root @ root.T)  # the prior's share of the precision
    shares = np.clip(shares, 1e-300, 1 - 1e-12)
    starts, counts = _ties(shares)
    along, shares = here @ axes, shares[starts]
    squares = np.add.reduceat(along**2, starts)
    variance = 1 + shares / (1 - shares) / fade**2  # the prior's and the likelihood's together
    clear = (squares > STRAIN**2) & (
        squares / (1 - shares) ** 2 > variance * chdtri(counts, CHANCE)
    )
    if fade < 1:
        clear &= shares < 1e-3  # the data hold this axis, and not what is left of the prior
    return np.asarray((np.add.reduceat(axes * along, starts, axis=1) / (1 - shares))[:, clear])


def _ties(ordered: Array) -> tuple[Array, Array]:
    """The start and length of each run of equal values. Such axes are arbitrary, and go as one."""
    differs = np.abs(np.diff(ordered)) > 1e-7 * ordered[1:]
    edges = np.flatnonzero(np.concatenate([[True], differs, [True]]))
    return edges[:-1], np.diff(edges)
