"""A location, a scale and a skew for every coordinate, learnt from the warm-up.

They are fitted to points and their gradients together. The sampling error is then in proportion to
how far the posterior is from the fitted shape, so a hundred points serve for any number of levels.
"""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.maps import Mapped, column_sums, in_single

KNEE = 4.0  # the square of the distance over which the slope changes
MEAN_ARC, BEND = 2.2180, 0.1925  # about the first two even Hermite coefficients of the arc
MOST_TILT = 0.85  # of the bend over the scale
ROUNDS = 2
CELLS = 2**16  # numbers that are fitted at once


@dataclass(frozen=True)
class Skew:
    """The hyperbola ``x = shift + scale * y + bend * arc``, where ``arc = sqrt(y^2 + KNEE)``.

    Its slope goes from ``scale - bend`` to ``scale + bend``. That suits a small group with no
    events, whose effect has the prior's tail on one side and a wall on the other.
    """

    shift: Array
    scale: Array
    bend: Array

    @classmethod
    def fit(cls, x: Array, gradient: Array) -> "Skew":
        """Also turns `x` into ``y``, and `gradient` into the gradient by ``y``, in place."""
        step = max(CELLS // x.shape[1], 1)
        parts = [_fit(x[i : i + step], gradient[i : i + step]) for i in range(0, len(x), step)]
        return cls(*np.hstack([(p.shift, p.scale, p.bend) for p in parts]).astype(float))

    def forward(self, y: Array) -> Mapped:
        square = y * y
        square += KNEE
        arc = np.sqrt(square)
        x = self.bend * arc
        x += self.shift
        stretched = self.scale * arc  # the slope times the arc, once the next line is done
        stretched += self.bend * y
        x += self.scale * y

        def back(by_x: Array) -> Array:
            by_x *= stretched
            by_x /= arc
            below = np.multiply(square, stretched, out=square)
            by_x -= KNEE * np.divide(self.bend, below, out=below)
            return by_x

        return Mapped(x, lambda: column_sums(np.log(arc / stretched)), back)

    def inverse(self, x: Array) -> Array:
        away, gap = x - self.shift, self.scale**2 - self.bend**2
        return np.asarray((self.scale * away - self.bend * np.sqrt(away**2 + KNEE * gap)) / gap)

    def single(self, points: int) -> "Skew":
        return in_single(self, points, "shift", "scale", "bend")


def _fit(x: Array, gradient: Array) -> Skew:
    """Make the force that is left, ``dU/dy - y``, uncorrelated with 1, ``y`` and ``y^2``.

    To first order, adding ``c He_k(y)`` to ``y`` adds ``c (k + 1) He_k(y)`` to that force, where
    the ``He_k`` are Hermite's polynomials. So each round is a regression.
    """
    centre = x.mean(axis=1, keepdims=True)
    scale = np.sqrt(x.std(axis=1, keepdims=True) / gradient.std(axis=1, keepdims=True))
    tilt = np.zeros_like(scale)
    for done in range(ROUNDS + 1):
        skew = Skew(centre - MEAN_ARC * scale * tilt, scale, scale * tilt)
        y = skew.inverse(x)
        by_y = skew.forward(y).back(gradient.copy())
        if done < ROUNDS:
            level, linear, square = _regress(by_y - y, y)
            centre = centre - scale * np.clip(level, -1, 1)
            scale = scale / np.sqrt(np.clip(1 + linear, 0.5, 2))
            tilt = np.clip(tilt - np.clip(square / (3 * BEND), -0.5, 0.5), -MOST_TILT, MOST_TILT)
    x[:], gradient[:] = y, by_y
    return skew


def _regress(force: Array, y: Array) -> Array:
    """Each row's ridge regression on 1, ``y`` and ``y^2 - 1``, as term x row x 1."""
    terms = np.stack([np.ones_like(y), y, y * y - 1], axis=1)
    normal = np.vecdot(terms[:, None], terms[:, :, None]) + np.diag(np.array([1, 2, 8], y.dtype))
    return np.linalg.solve(normal, np.vecdot(terms, force[:, None])[..., None]).transpose(1, 0, 2)
