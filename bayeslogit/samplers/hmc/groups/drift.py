"""Let the effects' coordinates follow ``theta``, where the stages alone do not carry them along.

As an sd grows, a small group with no events spreads on one side only, which no normal stand-in
does. Summed over thousands of groups, that would hold the sd much tighter given the effects than it
is on its own, and make it slow.
"""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.maps import Mapped, column_sums, in_single
from bayeslogit.samplers.hmc.warm_up import covariance

WORTHWHILE = 0.3  # the least fall in the variance of the gradient by some entry of theta
STEEPEST = 0.3  # the most that a log scale changes for each sd of theta


@dataclass(frozen=True)
class Drift:
    """``y * exp(scales @ first) + shifts @ first``, with ``theta``'s coordinates `first`."""

    shifts: Array
    scales: Array

    @classmethod
    def fit(
        cls, y: Array, gradient: Array, count: int, head: int, patterns: list[tuple[Array, Array]]
    ) -> "Drift | None":
        """The mix of some `patterns`, each a shift and a log scale, that best frees ``theta``.

        Moving along a pattern adds ``sum((shift + scale * y) * gradient - scale)`` to the gradient
        by ``theta``, so the mix is a regression on those sums. `gradient` is updated in place.
        """
        shifts, scales = (np.array(a, y.dtype) for a in zip(*patterns, strict=True))
        sums = shifts @ gradient + scales @ (gradient * y) - scales.sum(axis=1, keepdims=True)
        size = np.sqrt((sums**2).mean(axis=1, keepdims=True)) + 1e-6
        sums /= size
        force = (gradient[:head] - np.linalg.solve(covariance(y[:head]), y[:head]))[:count]
        mix = -np.linalg.solve(sums @ sums.T + 3 * np.eye(len(sums)), sums @ force.T)
        mix /= np.maximum(np.abs(scales.T @ (mix / size)).max(axis=0) / STEEPEST, 1)
        change = mix.T @ sums
        if (force.var(axis=1) - (force + change).var(axis=1)).max() < WORTHWHILE:
            return None
        gradient[:count] += change
        return cls(shifts.T @ (mix / size), scales.T @ (mix / size))

    def forward(self, y: Array) -> Mapped:
        first = y[: self.shifts.shape[1]].copy()
        logs = self.scales.dot(first)
        factors = np.exp(logs)
        y *= factors
        moved = self.shifts.dot(first)
        moved += y

        def back(by_moved: Array) -> Array:
            by_log = np.multiply(y, by_moved, out=y)
            by_log -= 1
            by_first = self.shifts.T @ by_moved + self.scales.T @ by_log
            by_moved *= factors
            by_moved[: len(first)] += by_first
            return by_moved

        return Mapped(moved, lambda: -column_sums(logs), back)

    def inverse(self, moved: Array) -> Array:
        first = moved[: self.shifts.shape[1]]
        return np.asarray((moved - self.shifts @ first) * np.exp(-self.scales @ first))

    def single(self, points: int) -> "Drift":
        return in_single(self, points)
