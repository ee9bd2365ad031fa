"""IRLS: Newton's method on the posterior, with step control so that it cannot diverge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslogit.core.linalg import condition, whitener
from bayeslogit.core.logistic import constants
from bayeslogit.core.posterior import Expansion, Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Rows
from bayeslogit.errors import DataError

type Objective = Callable[[Posterior, Array], Expansion]


@dataclass(frozen=True)
class Mode:
    """Where IRLS stopped.

    `posterior` is in coordinates that put that point at zero and make the Hessian there the
    identity. `energy` is minus the log density at it, and `loss` the likelihood's share of that.
    """

    posterior: Posterior
    energy: float
    loss: float
    information: float
    converged: bool

    @property
    def coef(self) -> Array:
        return self.posterior.coefficients(np.zeros(self.posterior.width))

    @property
    def basis(self) -> Array:
        """A square root of the inverse Hessian, in the user's coefficients."""
        assert self.posterior.basis is not None
        return self.posterior.basis

    @property
    def deviance(self) -> float:
        return max(2 * (self.loss - float(self._constants[1])), 0.0)

    @property
    def log_likelihood(self) -> float:
        return float(self._constants[0]) - self.loss

    @cached_property
    def _constants(self) -> Array:
        rows = self.posterior.source or self.posterior.rows
        return np.zeros(2) if rows.pilot.trials is None else rows.sum(constants)


def find_mode(posterior: Posterior) -> Mode:
    """The posterior's maximum, which must exist."""
    return checked(newton(posterior, _head_start(posterior)))


def newton(
    posterior: Posterior, z: Array, objective: Objective = Posterior.expand, steps: int = 500
) -> Mode:
    """Minimise `objective` from `z`, in at most so many steps."""
    tolerance = 1e-16 * max(posterior.rows.count, 100)
    here, before, converged = _finite(objective(posterior, z)), None, False
    white = whitener(here.hessian)
    for _ in range(steps):
        if condition(here.hessian, white) > 1e6:
            # Timestamps and the like: sums over whitened columns keep the digits that these lose.
            posterior, z = posterior.in_coordinates(z, white), np.zeros_like(z)
            here, before = objective(posterior, z), None
            white = whitener(here.hessian)
        step = -white @ (here.gradient @ white)
        decrement = -here.gradient @ step
        # A far-out row can make the decrement tiny a long way off, but not the curvature steady.
        curvature = here.hessian.diagonal()
        if decrement < tolerance and before is not None and _steady(curvature, before):
            z, converged = z + step, True
            break
        z, here = _descend(lambda u, p=posterior: objective(p, u), z, here, step)  # type: ignore[misc]
        white, before = whitener(here.hessian), curvature
    return Mode(
        posterior.in_coordinates(z, white), here.value, here.loss, here.information, converged
    )


def checked(mode: Mode) -> Mode:
    if not mode.converged:
        raise DataError(
            "IRLS found no maximum: the data are too nearly separated or collinear for this prior, "
            "or an offset is extreme. Use a narrower prior, or simplify the model."
        )
    return mode


def _descend(
    objective: Callable[[Array], Expansion], z: Array, here: Expansion, step: Array
) -> tuple[Array, Expansion]:
    """Go as far along `step` as really lowers the objective, to within its rounding."""
    decrement = -here.gradient @ step
    rounding = 1e-12 * (1 + abs(here.value))
    share = min(1.0, 2 * (1 + abs(here.value)) / max(decrement, 1e-300))  # no loss is below zero
    for _ in range(60):
        there = objective(z + share * step)
        if there.value <= here.value - 1e-4 * share * decrement + rounding:
            return z + share * step, there
        share /= 3
    return z, here


def _steady(curvature: Array, before: Array) -> bool:
    return bool((np.abs(curvature - before) <= 0.05 * before).all())


def _finite(expansion: Expansion) -> Expansion:
    if not np.isfinite(expansion.hessian).all():
        raise DataError("A predictor's values are too large to square. Rescale it.")
    return expansion


def _head_start(posterior: Posterior) -> Array:
    """On many rows, the fit to the pilot sample, kept moderate in columns that are rare there."""
    rows, start = posterior.rows, np.zeros(posterior.width)
    if rows.count < 80_000:
        return start
    ridge = np.diag(np.ptp(rows.pilot.x, axis=0) / 5)
    prior = Prior(
        np.vstack([posterior.prior.root, ridge]),
        np.concatenate([posterior.prior.centre, start]),
        np.concatenate([posterior.prior.df, np.full(len(start), np.inf)]),
    )
    pilot = replace(posterior, rows=Rows.of(rows.pilot), prior=prior)
    return newton(pilot, start, steps=12).coef
