"""IRLS: Newton's method on the posterior, with step control so that it cannot diverge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayeslogit.core.estimation.warm_start import warm_start
from bayeslogit.core.linalg import condition, whitener
from bayeslogit.core.low_rank import log_determinant
from bayeslogit.core.posterior import Expansion, Posterior
from bayeslogit.core.rows import Array
from bayeslogit.core.rows.coded import coded
from bayeslogit.errors import DataError

type Objective = Callable[[Posterior, Array], Expansion]

MANY_ROWS = 60_000


@dataclass(frozen=True)
class Mode:
    """Where IRLS stopped.

    `posterior` is in coordinates that put that point at zero and make the Hessian there the
    identity. `loss` is minus the log-likelihood there, and `information` the sum of the weights.
    """

    posterior: Posterior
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
    def energy(self) -> float:
        return self.loss + float(self.posterior.prior.energy(np.zeros(self.posterior.width)))

    @property
    def log_mass(self) -> float:
        """Laplace's estimate of the mass about this mode, up to a constant that modes share."""
        return log_determinant(self.basis) - self.energy

    def simplest(self) -> "Mode":
        """The same mode of `Posterior.simplest`, whose prior may hold some of the loss."""
        if (posterior := self.posterior.simplest()) is self.posterior:
            return self
        loss = self.energy - float(posterior.prior.energy(np.zeros(posterior.width)))
        return replace(self, posterior=posterior, loss=loss)

    def distance(self, other: "Mode") -> float:
        """How far away another mode is, in this one's standard deviations."""
        return float(np.linalg.norm(np.linalg.solve(self.basis, other.coef - self.coef)))

    @property
    def deviance(self) -> float:
        return max(2 * (self.loss - float(self._constants[1])), 0.0)

    @property
    def log_likelihood(self) -> float:
        return float(self._constants[0]) - self.loss

    @cached_property
    def _constants(self) -> Array:
        rows = self.posterior.source
        return (
            np.zeros(2) if rows.pilot.trials is None else rows.sum(self.posterior.family.constants)
        )


def find_mode(posterior: Posterior) -> Mode:
    """The posterior's maximum, which must exist."""
    few = posterior.rows.count < MANY_ROWS or not posterior.family.starts_from_a_sample
    if few or coded(posterior.rows.pilot.x) is not None:  # a sample says little of each level
        return checked(newton(posterior, posterior.family.start(posterior.width)))
    # The last step squares the error, and the decrement adds up over the coefficients.
    tolerance = 1e-8 * min(max(posterior.width / 10, 1), 10) ** 2
    start, hessian = warm_start(posterior, _rough_fit, tolerance)
    objective = _expand_wide if posterior.width > 30 and _is_tame(hessian) else Posterior.expand
    return checked(newton(posterior, start, objective, tolerance, before=hessian.diagonal()))


def newton(
    posterior: Posterior,
    z: Array,
    objective: Objective = Posterior.expand,
    tolerance: float = 1e-14,
    steps: int = 500,
    rough: bool = False,
    before: Array | None = None,
) -> Mode:
    """Minimise `objective` from `z`, until Newton's decrement is below the `tolerance`.

    A far-out row can make the decrement tiny a long way off, so the Hessian's diagonal must also be
    about what it was `before`. Only a `rough` fit is excused from that.
    """
    here, converged = objective(posterior, z), False
    if not np.isfinite(here.hessian.diagonal()).all():
        raise DataError("A predictor's values are too large to square. Rescale it.")
    white = whitener(here.hessian)
    for _ in range(steps):
        if condition(here.hessian, white) > 1e6:
            # Timestamps and the like: sums over whitened columns keep the digits that these lose.
            posterior, z = posterior.in_coordinates(z, white), np.zeros_like(z)
            here, before = objective(posterior, z), None
            white = whitener(here.hessian)
        step, curvature = white @ (-here.gradient @ white), here.hessian.diagonal()
        if -here.gradient @ step < tolerance and (
            rough or (before is not None and (abs(curvature - before) <= 0.1 * before).all())
        ):
            z, converged = z + step, True
            break
        if (lower := _descend(partial(objective, posterior), z, here, step)) is None:
            break
        z, here = lower
        white, before = whitener(here.hessian), curvature
    posterior = posterior.in_coordinates(z, white)
    return Mode(posterior, float(here.loss), float(here.information), converged)


def checked(mode: Mode) -> Mode:
    if not mode.converged:
        raise DataError(
            "IRLS found no maximum: the data are too nearly separated or collinear for this prior, "
            "or an offset is extreme. Use a narrower prior, or simplify the model."
        )
    return mode


def _descend(
    objective: Callable[[Array], Expansion], z: Array, here: Expansion, step: Array
) -> tuple[Array, Expansion] | None:
    """Go as far along `step` as really lowers the objective, to within its rounding, if at all."""
    decrement = float(-here.gradient @ step)
    rounding = 1e-12 * (1 + abs(here.value))
    share = min(1.0, 2 * (1 + abs(here.value)) / max(decrement, 1e-200))  # no loss is below zero
    for _ in range(60):
        there = objective(z + share * step)
        if there.value <= here.value - 1e-4 * share * decrement + rounding:
            return z + share * step, there
        share /= 3
    return None


def _expand_wide(posterior: Posterior, z: Array) -> Expansion:
    """A wide Hessian is the dearest sum. In single precision a tame one still gives five digits."""
    with np.errstate(all="ignore"):
        found = posterior.expand(z, np.float32)
    return found if _is_tame(found.hessian) else posterior.expand(z)


def _is_tame(hessian: Array) -> bool:
    if not ((hessian.diagonal() > 1e-15) & (hessian.diagonal() < 1e25)).all():
        return False
    try:
        return condition(hessian, whitener(hessian)) < 30
    except np.linalg.LinAlgError:
        return False


def _rough_fit(posterior: Posterior, z: Array) -> tuple[Array, Array]:
    objective = _expand_wide if len(z) > 30 else Posterior.expand
    rough = newton(posterior, z, objective, tolerance=10 * len(z), steps=12, rough=True)
    return rough.coef, rough.basis
