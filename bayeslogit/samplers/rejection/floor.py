"""A proved floor under the energy, as a function of the distance from the mode.

Let rise(z) be the energy at z, less its tangent plane at the mode z = 0. It is convex. For a chosen
matrix `scale`, write z = scale @ u and r = |u|.

1. Row i's linear predictor moves by s = x_i . z, with |s| <= R r and R = |x_i @ scale|. Its share
   of the rise is at least c s^2 / 2, where c is its family's `chord` for the reach R r.
2. Adding the prior, the rows and the cubic that stands for any mild rows (taylor.py) gives a matrix
   M(r) with rise >= u' M(r) u / 2, and so rise >= floor(r) = r^2 / 2 times its least eigenvalue.
3. In each direction that bound is concave in r^2, and so is their least. The floor therefore lies
   above its straight lines in r^2, and a few radii are enough to know it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayeslogit.core.families.loss_function import Bounded
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.samplers.rejection.taylor import Cubic

KNOTS = np.array([0.4, 0.65, 0.83, 1, 1.2, 1.5, 2, 3.2])  # in typical radii


@dataclass(frozen=True)
class Rise:
    """The energy less its value at the mode, as a prior, a cubic and the sharp rows."""

    family: Bounded
    prior: Prior
    cubic: Cubic | None
    sharp: Block

    @property
    def width(self) -> int:
        return int(self.prior.root.shape[1])

    def gradient(self) -> Array:
        """What rounding left of the gradient at the mode."""
        zero = np.zeros(self.width)
        gradient = self.prior.gradient(zero)
        if len(self.sharp):
            gradient += self.family.expand(self.sharp, zero)[1]
        return gradient if self.cubic is None else gradient + self.cubic.gradient

    def curvature(self, scale: Array, radii: Array) -> Array:
        """M(r) for each radius."""
        total = self.prior.floor(scale, radii)
        if len(self.sharp):
            of_rows = partial(self.family.floor, scale=scale, radii=radii)
            total += Rows.of(self.sharp, self.width).sum(of_rows)
        return total if self.cubic is None else total + self.cubic.curvature(scale, radii)

    def floor(self, scale: Array) -> tuple[Array, Array]:
        """Radii from zero up, and the floor at each."""
        radii = KNOTS * typical_radius(len(scale))
        if self.cubic is not None and radii[-1] > (limit := self.cubic.radius(scale)):
            radii = np.append(radii[radii < limit], limit)
        least = np.linalg.eigvalsh(self.curvature(scale, radii))[:, 0]
        return np.append(0, radii), np.append(0, least * radii**2 / 2)


def typical_radius(width: int) -> float:
    return float(1.2 * np.sqrt(width))
