"""The posterior of ``theta`` and of the stages' coordinates ``x``. Points are columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups import stages as staged
from bayeslogit.samplers.hmc.groups.covariance import Cholesky, Covariances
from bayeslogit.samplers.hmc.groups.elimination import eliminate
from bayeslogit.samplers.hmc.groups.layout import Layout
from bayeslogit.samplers.hmc.groups.likelihood import POINTS, Likelihood
from bayeslogit.samplers.hmc.groups.stages import Stages, Step
from bayeslogit.samplers.hmc.groups.sweeps import Sweeps

CELLS = 2**17  # numbers in work at once, where many points come together


class Point(NamedTuple):
    """The model's unknowns, and what the chain rule needs to go back from them."""

    theta: Array
    w: Array
    factor: Cholesky
    steps: list[Step]


@dataclass(frozen=True)
class GroupPosterior:
    """`dense` is the model without its group terms, and gives the coefficients' coordinates."""

    dense: Posterior
    likelihood: Likelihood
    covariances: Covariances

    @classmethod
    def of(cls, dense: Posterior, layout: Layout) -> "GroupPosterior":
        return cls(dense, Likelihood.of(dense, layout), Covariances.of(layout))

    @property
    def prior(self) -> Prior:
        return self.dense.prior

    @property
    def layout(self) -> Layout:
        return self.likelihood.layout

    def stages(self, theta: Array, w: Array) -> tuple[Stages, Sweeps]:
        """Fitted to the points `w`, and to one typical `theta`."""
        layout, stand_in = self.layout, self.likelihood.stand_in(w)
        at = layout.coefficients
        mean = w[at].mean(axis=1)
        hessian = self.prior.hessian(mean, convex=True)
        stand_in.core[at, at] += hessian
        stand_in.pull[at] += hessian @ mean - self.prior.gradient(w[at].T).mean(axis=0)
        return eliminate(stand_in, layout, self.covariances.regressions(theta))

    def point(self, stages: Stages, x: Array) -> Point:
        """`x` has ``theta`` in its first rows."""
        theta = x[: self.covariances.size]
        factor = self.covariances.cholesky(theta)
        w, steps = stages.forward(x[len(theta) :], factor)
        return Point(theta, w, factor, steps)

    def coordinates(self, stages: Stages, theta: Array, w: Array) -> Array:
        return np.vstack([theta, stages.inverse(w, self.covariances.cholesky(theta))])

    def energy(self, stages: Stages, x: Array) -> Array:
        theta, w, _, steps = self.point(stages, x)
        priors = self.prior.energy(w[stages.layout.coefficients].T) + self.covariances.energy(theta)
        return np.asarray(self.likelihood.loss(w) + priors + staged.energy(steps))

    def gradient(self, stages: Stages, x: Array) -> Array:
        theta, w, factor, steps = self.point(stages, x)
        at, by_w = stages.layout.coefficients, self.likelihood.gradient(w)
        by_w[at] += self.prior.gradient(w[at].T).T
        slopes = stages.backward(by_w, factor, steps)
        return np.concatenate([self.covariances.gradient(theta, factor, slopes), by_w])

    def by_columns(self, work: Callable[[Array], Array], points: Array) -> Array:
        """Apply `work` to a few columns at a time, to bound the memory that it takes."""
        step = max(CELLS // (len(points) + self.likelihood.count), POINTS)
        starts = range(0, points.shape[1], step)
        return np.hstack([work(points[:, start : start + step].copy()) for start in starts])


def with_theta(theta: Array, x: Array) -> Array:
    """Points that share one ``theta``."""
    return np.vstack([np.repeat(theta[:, None], x.shape[1], axis=1), x])
