"""Penalised IRLS: the most probable coefficients and effects, at given sds and correlations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.likelihood import POINTS
from bayeslogit.samplers.hmc.groups.posterior import GroupPosterior, with_theta
from bayeslogit.samplers.hmc.groups.stages import Stages

MOST_STEPS = 100
STALLED = 0.05  # sds from the mode that still count as there, if rounding allows no more progress
SHARES = np.append(0.5 ** np.arange(POINTS - 1) ** 1.3, 0)  # of a step; far offsets need tiny ones


class JointMode(NamedTuple):
    """Where IRLS stopped, as one column ``w``, and the stages that its last step came from."""

    posterior: GroupPosterior
    theta: Array
    w: Array
    stages: Stages
    converged: bool

    def of_coefficients(self) -> Mode:
        """Their mode, with the curvature that is left once the effects are integrated out."""
        posterior, layout = self.posterior, self.posterior.layout
        # The batches after the coefficients have no say in them.
        core = replace(self.stages, stages=self.stages.stages[: layout.few])
        units = with_theta(self.theta, np.eye(layout.core, layout.core + 1))
        moved = posterior.point(core, units).w[layout.coefficients]
        basis = np.linalg.qr((moved[:, :-1] - moved[:, -1:]).T, mode="r").T
        dense = posterior.dense.in_coordinates(self.w[layout.coefficients, 0], basis)
        return Mode(dense, float(posterior.likelihood.loss(self.w)[0]), np.nan, self.converged)


@np.errstate(all="ignore")
def penalised_irls(
    posterior: GroupPosterior, theta: Array, w: Array, tolerance: float
) -> JointMode:
    """Newton's method from `w`, until no unknown's step is more than `tolerance` of its own sd."""
    for _ in range(MOST_STEPS):
        stages = posterior.stages(theta, w)[0]
        here = posterior.coordinates(stages, theta[:, None], w)[len(theta) :]
        tried = with_theta(theta, here * (1 - SHARES))
        energies = posterior.energy(stages, tried)
        best = np.nanargmin(energies)
        if energies[0] <= energies[best] + 1e-12 * abs(energies[best]):  # as good, but for rounding
            best = np.intp(0)
        w = posterior.point(stages, tried[:, [best]]).w
        step = float(np.abs(here).max())
        if not SHARES[best] or (step < tolerance and not best):
            break
    return JointMode(posterior, theta, w, stages, step < max(tolerance, STALLED))
