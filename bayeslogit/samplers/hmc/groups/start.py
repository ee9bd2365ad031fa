"""A first target, close enough to the posterior for the warm-up to take over.

Penalised IRLS finds the coefficients and effects at sds of about one. Then the stand-in and
``theta`` are improved in turn, as in a variational fit: both by averages over a few fixed normal
draws, since with small groups the mode says little about where the mass is.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.layout import Layout, Term
from bayeslogit.samplers.hmc.groups.likelihood import POINTS
from bayeslogit.samplers.hmc.groups.maps import Whitening
from bayeslogit.samplers.hmc.groups.mode import penalised_irls
from bayeslogit.samplers.hmc.groups.posterior import GroupPosterior, with_theta
from bayeslogit.samplers.hmc.groups.skew import Skew
from bayeslogit.samplers.hmc.groups.soft_floor import SoftFloor
from bayeslogit.samplers.hmc.groups.stages import Stages
from bayeslogit.samplers.hmc.groups.target import GroupTarget
from bayeslogit.samplers.hmc.groups.tiles import entries

MOST_ROUNDS = 30
NUDGE = 0.05  # of theta, for its curvature by differences
LEAST_CURVATURE = 1.0  # that of the default prior of a log sd, at its mode
DRAWS = 8


def group_target(dense: Posterior, terms: Sequence[Term]) -> GroupTarget:
    """`dense` is the posterior without the group terms, in coordinates whitened at its mode."""
    target = _fit(GroupPosterior.of(dense, Layout.of(terms, dense.width)))
    if all(term.prior.lkj is None for term in terms):
        return target
    layout = Layout.of(terms, dense.width, _strongest_first(target))
    return target if layout == target.stages.layout else _fit(GroupPosterior.of(dense, layout))


def _strongest_first(target: GroupTarget) -> list[list[int]]:
    """Each term's columns, by how much they move the linear predictor.

    A column whose sd may be zero has any correlation, and would make a funnel for those after it.
    """
    layout, count = target.stages.layout, target.posterior.covariances.size
    unknowns = target.unknowns(np.zeros((target.width, 1)))
    stand_in = target.posterior.likelihood.stand_in(unknowns[count:])
    diagonal = np.append(np.diag(stand_in.core), stand_in.diagonal[layout.core :])
    variances = np.exp(2 * unknowns[: len(layout.batches), 0])
    strengths = variances * [diagonal[batch.at].sum() for batch in layout.batches]
    return [
        [*range(term.prior.width)]
        if term.prior.lkj is None
        else np.argsort(-strengths[layout.columns(index)], kind="stable").tolist()
        for index, term in enumerate(layout.terms)
    ]


def _fit(posterior: GroupPosterior) -> GroupTarget:
    layout, covariances = posterior.likelihood.layout, posterior.covariances
    theta = np.zeros(covariances.size)
    rows = posterior.likelihood.rows
    squares = rows.sum(lambda block: (entries(block, layout)[1] ** 2).sum(axis=1), POINTS)
    # Each batch moves the predictor by a little under one, unless its prior is tighter than that.
    theta[: len(squares)] = -0.5 * np.log(2 * squares / rows.count + 1)
    stages = penalised_irls(posterior, theta, np.zeros((layout.size, 1)), tolerance=3).stages

    half = np.random.default_rng(0).standard_normal((layout.size, DRAWS // 2))
    half /= np.sqrt((half**2).mean(axis=1, keepdims=True))
    noise = np.hstack([half, -half])
    for _ in range(MOST_ROUNDS):
        stages, sweeps = posterior.stages(
            theta, posterior.point(stages, with_theta(theta, noise)).w
        )
        step, root = _newton_step(posterior, stages, theta, noise[:, :: DRAWS // 2])
        theta = theta + step / max(np.abs(step).max(), 1)
        if np.abs(np.linalg.solve(root, step)).max() < 1:
            break

    floor, sds = SoftFloor.of(stages), np.linalg.norm(root, axis=1)
    low, centre, high = floor.inverse(theta[:, None] + np.outer(sds, [-0.5, 0, 0.5])).T
    zeros = np.zeros((layout.size, 1))
    shift, scale = with_theta(centre, zeros), with_theta(high - low, zeros + 1)
    whitening = Whitening(root / sds[:, None], *sweeps.slow_directions())
    return GroupTarget(posterior, [whitening, Skew(shift, scale, 0 * scale), floor], stages)


def _newton_step(
    posterior: GroupPosterior, stages: Stages, theta: Array, noise: Array
) -> tuple[Array, Array]:
    """For ``theta``, on the mean energy over `noise`; and a root of its covariance."""
    count = len(theta)
    x = np.hstack(
        [with_theta(nudged, noise) for nudged in theta + NUDGE * np.eye(count + 1, count, -1)]
    )
    by_x = posterior.by_columns(partial(posterior.gradient, stages), x)
    slopes = by_x[:count].reshape(count, count + 1, -1).mean(axis=2)
    hessian = (slopes[:, 1:] - slopes[:, :1]) / NUDGE
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    root = axes / np.sqrt(np.maximum(np.abs(curvatures), LEAST_CURVATURE))
    return -root @ (root.T @ slopes[:, 0]), root
