"""The envelope: a function that lies above the posterior everywhere and is easy to draw from.

It depends only on the distance r from the mode, and is exp(-floor(r)): a staircase of thin rings,
then an exponential tail. floor.py proves the floor at a few radii, and convexity does the rest.
Along any ray, rise(r) / r never falls, so a floor f at radius a gives the floor f r / a beyond it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslogit.core.rows import Array

RINGS = 1024
ROUNDING = 1e-7  # the floor gives up this much, in all and in proportion


@dataclass(frozen=True)
class Envelope:
    """Rings about the mode, in the distance r = |u|, where z = scale @ u.

    Between ``edges[k]`` and ``edges[k + 1]`` the energy has risen by at least ``floors[k]``.
    Beyond the last edge it has risen by ``floors[-1]``, and goes on rising at `slope` or more.
    """

    scale: Array
    edges: Array
    floors: Array
    slope: float

    @classmethod
    def above(cls, scale: Array, radii: Array, floors: Array, gradient: Array) -> "Envelope | None":
        """Build on floors at a few radii, allowing for the `gradient` left at the mode.

        There is none if the floors do not rise faster than that gradient falls.
        """
        tilt = float(np.linalg.norm(gradient @ scale))
        steepness = np.maximum.accumulate(floors[1:] / radii[1:]) * (1 - ROUNDING) - tilt
        if not steepness[-1] > 0:
            return None
        # Go out until the tail holds next to no mass, and falls faster than volume grows.
        enough = 1.5 * len(scale) + 12
        end = np.maximum(radii[1:], enough / np.maximum(steepness, 1e-300)).min()
        edges = np.linspace(0, end, RINGS + 1)
        between = np.interp(edges[1:] ** 2, radii**2, floors, right=0) / edges[1:]
        passed = np.append(0, steepness + tilt)[np.searchsorted(radii[1:], edges[1:], "right")]
        slopes = np.maximum(np.maximum.accumulate(between) * (1 - ROUNDING), passed)
        outer = np.minimum(np.append(edges[1:], end), end)
        steps = np.append(0, slopes * edges[1:]) - tilt * outer - ROUNDING
        return cls(scale, edges, steps, float(slopes[-1] - tilt))

    def propose(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Points in columns, from the inside out, and the floor at each."""
        width, end = len(self.scale), self.edges[-1]
        counts = rng.multinomial(count, self._shares)
        inside = count - counts[-1]
        piece = np.repeat(np.arange(RINGS + 1), counts)
        ring, floors = piece[:inside], self.floors[piece]
        radii = np.empty(count)
        radii[:inside] = (1 - rng.random(inside) * self._depths[ring]) ** (1 / width)
        radii[:inside] *= self.edges[ring + 1]
        beyond = rng.exponential(1 / self._tail_rate, counts[-1])
        radii[inside:] = end + beyond
        floors[inside:] += self._tail_rate * beyond + (width - 1) * np.log1p(beyond / end)
        points = rng.standard_normal((width, count))
        points *= radii / np.sqrt(np.einsum("jb,jb->b", points, points))
        return self.scale @ points, floors

    @cached_property
    def log_mass(self) -> float:
        """The log of the envelope's integral over z."""
        width, largest = len(self.scale), self._log_masses.max()
        ball = width / 2 * math.log(math.pi) - math.lgamma(width / 2 + 1)
        pieces = largest + np.log(np.exp(self._log_masses - largest).sum())
        return float(ball + pieces + np.linalg.slogdet(self.scale)[1])

    @property
    def _tail_rate(self) -> float:
        """The radius is exponential in the tail. As log(1 + x) <= x, this rate keeps it above."""
        return float(self.slope - (len(self.scale) - 1) / self.edges[-1])

    @cached_property
    def _depths(self) -> Array:
        """Each ring's share of the ball that it closes."""
        return 1 - (self.edges[:-1] / self.edges[1:]) ** len(self.scale)

    @cached_property
    def _log_masses(self) -> Array:
        """Of each ring and of the tail, in volumes of the unit ball."""
        width, end = len(self.scale), self.edges[-1]
        rings = width * np.log(self.edges[1:]) + np.log(self._depths)
        tail = (width - 1) * np.log(end) + np.log(width / self._tail_rate)
        return np.asarray(np.append(rings, tail) - self.floors)

    @cached_property
    def _shares(self) -> Array:
        masses = np.exp(self._log_masses - self._log_masses.max())
        return np.asarray(masses / masses.sum())
