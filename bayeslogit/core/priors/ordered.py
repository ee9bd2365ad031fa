"""A prior that keeps an ordinal model's cutpoints in order."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError


@dataclass(frozen=True, eq=False, kw_only=True)
class Ordered(Prior):
    """A prior cut down to positive gaps between cutpoints, where ``gaps = steps @ coef + at_zero``.

    Each gap's density also has the factor ``(1 - exp(-gap)) ** count``, with one of the `counts`.
    `log_share` is the log of the whole prior's probability that the gaps are positive.
    """

    steps: Array
    at_zero: Array
    counts: Array
    log_share: float

    @classmethod
    def of(cls, prior: Prior, counts: Array) -> "Ordered":
        """For coefficients that end in the cutpoints, of which there is one more than `counts`."""
        steps = np.diff(np.eye(prior.root.shape[1])[-len(counts) - 1 :], axis=0)
        fields = {name: getattr(prior, name) for name in Prior.__dataclass_fields__}
        share = _log_share(prior, steps)
        return cls(**fields, steps=steps, at_zero=0 * counts, counts=counts, log_share=share)

    @property
    def has_evidence(self) -> bool:
        return super().has_evidence and not self.counts.any()

    def energy(self, coef: Array) -> Array:
        gaps = self._gaps(coef)
        barrier = -np.log(-np.expm1(-np.maximum(gaps, 1e-300))) @ self.counts
        return np.where(gaps.min(axis=-1) > 0, super().energy(coef) + barrier, np.inf)

    def gradient(self, coef: Array) -> Array:
        """Where the cutpoints are out of order it stays finite, and leads back."""
        pushes = self.counts / np.expm1(np.clip(self._gaps(coef), self._narrowest, 700))
        return np.asarray(super().gradient(coef) - pushes @ self.steps)

    def hessian(self, coef: Array, convex: bool = False) -> Array:
        gaps = np.clip(self._gaps(coef), self._narrowest, 700)
        weights = self.counts / (2 * np.sinh(gaps / 2)) ** 2
        return np.asarray(super().hessian(coef, convex) + (self.steps.T * weights) @ self.steps)

    def floor(self, scale: Array, radii: Array) -> Array:
        """A gap's curvature falls as it widens, so it is least on that side."""
        steps, gaps = self.steps @ scale, self.at_zero
        reach = np.maximum(
            radii[:, None] * np.linalg.norm(steps, axis=1), 1e-4 * np.minimum(gaps, 1)
        )
        slope = 1 / np.expm1(np.minimum(gaps, 700))
        rise = slope * reach - np.log1p(-slope * np.expm1(-reach))
        weights = 2 * self.counts * rise / reach**2
        return np.asarray(super().floor(scale, radii) + (steps.T * weights[:, None]) @ steps)

    def log_density(self, coef: Array) -> Array:
        return super().log_density(coef) - self.log_share

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        kept, cutpoints = np.empty((0, self.root.shape[1])), slice(-len(self.steps) - 1, None)
        for _ in range(1000):
            found = super().draw(rng, max(count, 1000))
            if _is_exchangeable(self, len(self.steps) + 1):
                found[:, cutpoints].sort(axis=1)
            excess = self.energy(found) - super().energy(found)
            kept = np.vstack([kept, found[excess < rng.standard_exponential(len(found))]])
            if len(kept) >= count:
                return kept[:count]
        raise DataError(
            "Under this prior the cutpoints are hardly ever in order, so it cannot be drawn from. "
            "Give them all the same prior, or priors whose means rise."
        )

    def in_coordinates(self, origin: Array, basis: Array) -> "Ordered":
        moved = super().in_coordinates(origin, basis)
        assert isinstance(moved, Ordered)
        return replace(moved, steps=self.steps @ basis, at_zero=self._gaps(origin))

    def in_log_gaps(self, coef: Array, basis: Array) -> tuple[Array, Array]:
        """A point and directions from it, with the log gaps in place of the later cutpoints."""
        gaps, kept = self._gaps(coef), slice(-len(self.steps))
        slopes = self.steps @ basis / gaps[:, None]
        return np.append(coef[kept], np.log(gaps)), np.vstack([basis[kept], slopes])

    def twin(self, **options: Any) -> Any:
        """Any `default_transform` must be linear, and acts on the result of `in_log_gaps`."""
        import pymc as pm

        cutpoints = len(self.steps) + 1
        options["default_transform"] = _ordering(cutpoints, options.get("default_transform"))
        coef = super().twin(**options)
        start = np.append(np.zeros(self.root.shape[1] - cutpoints), np.linspace(-1, 1, cutpoints))
        pm.modelcontext(None).set_initval(coef, start)
        gaps = pm.math.dot(self.steps, coef)
        barrier = pm.math.dot(self.counts, pm.math.log1mexp(-abs(gaps))) - self.log_share
        pm.Potential("order", pm.math.switch(gaps.min() > 0, barrier, -np.inf))
        return coef

    def _gaps(self, coef: Array) -> Array:
        return np.asarray(coef.dot(self.steps.T) + self.at_zero)

    @cached_property
    def _narrowest(self) -> Array:
        """A gap so narrow that the posterior has next to nothing below it."""
        return np.maximum(1e-2 * self.at_zero, 1e-12)


def _is_exchangeable(prior: Prior, cutpoints: int) -> bool:
    """Whether swapping the first two cutpoints, or turning them all by one, changes nothing."""
    law = np.vstack([prior.root.T @ prior.root, prior.centre @ prior.root])
    tails = 1 / prior.df @ np.square(prior.root)
    for moved in ([1, 0, *range(2, cutpoints)], np.roll(range(cutpoints), 1)):
        order = np.arange(law.shape[1])
        order[-cutpoints:] = order[-cutpoints:][moved]
        same = np.allclose(law[[*order, -1]][:, order], law, 1e-9, 1e-12)
        if not (same and np.allclose(tails[order], tails)):
            return False
    return True


def _log_share(prior: Prior, steps: Array) -> float:
    """Only the evidence of a proper normal prior needs it."""
    if not (prior.proper and prior.gaussian):
        return 0.0
    if _is_exchangeable(prior, len(steps) + 1):
        return -math.lgamma(len(steps) + 2)
    from scipy.stats import multivariate_normal

    spread = np.linalg.solve(prior.root.T, steps.T).T
    law = multivariate_normal(-spread @ prior.centre, spread @ spread.T, seed=0)
    law.abseps, law.maxpts = 0, 200_000  # a tiny share needs relative accuracy
    return math.log(max(law.cdf(np.zeros(len(steps))), 1e-300))


def _ordering(cutpoints: int, linear: Any) -> Any:
    """PyMC's ordering transform on the last coefficients alone, and then any `linear` one."""
    import pytensor.tensor as pt
    from pymc.distributions.transforms import ordered
    from pymc.logprob.transforms import Transform

    class Ordering(Transform):  # type: ignore[misc]
        name, ndim_supp = "ordered", 1

        def forward(self, coef: Any, *inputs: Any) -> Any:
            z = pt.set_subtensor(coef[-cutpoints:], ordered.forward(coef[-cutpoints:]))
            return z if linear is None else linear.forward(z)

        def backward(self, z: Any, *inputs: Any) -> Any:
            z = z if linear is None else linear.backward(z)
            return pt.set_subtensor(z[-cutpoints:], ordered.backward(z[-cutpoints:]))

        def log_jac_det(self, z: Any, *inputs: Any) -> Any:
            if linear is None:
                return ordered.log_jac_det(z[-cutpoints:])
            return ordered.log_jac_det(linear.backward(z)[-cutpoints:]) + linear.log_jac_det(z)

    return Ordering()
