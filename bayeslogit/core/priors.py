"""The priors that users state, and the one form that they all resolve to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslogit.core.prior_arguments import Labels, Stated, covariance, numbers, source
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError


class Normal:
    """A normal prior on the coefficients as written.

    Parameters
    ----------
    mean, sd
        One number for all the terms, or one for each: in their order, or by name in a Series or
        a dict.
    cov
        A covariance matrix in place of `sd`: in the order of the terms, or by name in a DataFrame.
    """

    def __init__(
        self, mean: Stated = 0, sd: Stated | None = None, cov: Stated | None = None
    ) -> None:
        if (sd is None) == (cov is None):
            raise DataError("Give Normal either an sd, as in Normal(0, 2.5), or cov=, not both.")
        self.labels: Labels = {}
        self.mean = numbers("mean", mean, self.labels)
        self.sd = None if sd is None else numbers("sd", sd, self.labels, positive=True)
        self.cov = None if cov is None else covariance(cov, self.labels)

    def __repr__(self) -> str:
        spread = f"cov={_shown(self, 'cov')}" if self.sd is None else _shown(self, "sd")
        return f"Normal({_shown(self, 'mean')}, {spread})"


class StudentT:
    """Independent Student-t priors on the coefficients as written.

    Parameters
    ----------
    df, mean, scale
        Degrees of freedom, centre and scale: one number for all the terms, or one for each, in
        their order or by name.
    """

    def __init__(self, df: Stated, mean: Stated = 0, scale: Stated = 2.5) -> None:
        self.labels: Labels = {}
        self.df = numbers("df", df, self.labels, positive=True)
        self.mean = numbers("mean", mean, self.labels)
        self.scale = numbers("scale", scale, self.labels, positive=True)

    def __repr__(self) -> str:
        return f"StudentT({_shown(self, 'df')}, {_shown(self, 'mean')}, {_shown(self, 'scale')})"


class Flat:
    """The improper uniform prior. It needs data that are neither separated nor collinear."""

    def __repr__(self) -> str:
        return "Flat()"


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent standard laws on the entries of ``root @ coef - centre``.

    An entry is Student-t with `df` degrees of freedom, and normal where those are infinite.
    Directions that `root` does not reach are flat. Holding a root rather than a covariance keeps
    badly scaled terms accurate. `description` is for printouts, and `call` is the user's `prior=`.
    A prior that was `widened` has seen the outcomes, and so gives no evidence.
    """

    root: Array
    centre: Array
    df: Array
    description: tuple[str, ...] = ()
    call: str | None = None
    widened: bool = False

    @classmethod
    def flat(cls, width: int) -> "Prior":
        return cls(np.zeros((0, width)), np.zeros(0), np.zeros(0))

    @property
    def proper(self) -> bool:
        return bool(self.root.shape[0] == self.root.shape[1])

    @cached_property
    def gaussian(self) -> bool:
        """Whether every part is normal or flat, which exact draws need."""
        return bool(np.isinf(self.df).all())

    def energy(self, coef: Array) -> Array:
        """Minus the log density without its constant, for one vector or a row of them a draw."""
        standard = coef.dot(self.root.T) - self.centre
        if self.gaussian:
            return np.asarray(0.5 * np.vecdot(standard, standard))
        squares, heavy = standard**2, np.isfinite(self.df)
        squares[..., heavy] = (self.df[heavy] + 1) * np.log1p(squares[..., heavy] / self.df[heavy])
        return np.asarray(0.5 * squares.sum(axis=-1))

    def gradient(self, coef: Array) -> Array:
        """The gradient of `energy`."""
        standard = coef.dot(self.root.T) - self.centre
        if not self.gaussian:
            standard *= (1 + 1 / self.df) / (1 + standard**2 / self.df)
        gradient: Array = standard.dot(self.root)
        return gradient

    def hessian(self, coef: Array, convex: bool = False) -> Array:
        """The Hessian of `energy`. With `convex`, that of the parabola which touches it above."""
        if self.gaussian:
            return self.root.T @ self.root
        far = (self.root @ coef - self.centre) ** 2 / self.df
        weights = (1 + 1 / self.df) / (1 + far) * (1 if convex else (1 - far) / (1 + far))
        hessian: Array = (self.root.T * weights) @ self.root
        return hessian

    def log_density(self, coef: Array) -> Array:
        """The log density; that of the proper part alone if some terms are flat."""
        heights = sum(
            math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2
            if math.isfinite(df)
            else -math.log(2 * math.pi) / 2
            for df in self.df
        )
        density: Array = heights + self.log_volume - self.energy(coef)
        return density

    @property
    def log_volume(self) -> float:
        """The log of the factor by which `root` magnifies volumes."""
        square = self.root if self.proper else np.linalg.qr(self.root.T, mode="r")
        return float(np.linalg.slogdet(square)[1])

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Independent draws, a row each."""
        if not self.proper:
            raise DataError("A flat prior cannot be drawn from. Use a Normal or StudentT prior.")
        standard = rng.standard_normal((count, len(self.df)))
        heavy = np.isfinite(self.df)
        standard[:, heavy] = rng.standard_t(self.df[heavy], (count, heavy.sum()))
        return np.linalg.solve(self.root, (standard + self.centre).T).T

    def in_coordinates(self, origin: Array, basis: Array) -> "Prior":
        """The same prior as a law of z, where ``coef = origin + basis @ z``."""
        return replace(self, root=self.root @ basis, centre=self.centre - self.root @ origin)


def _shown(law: Normal | StudentT, argument: str) -> str:
    return source(getattr(law, argument), law.labels.get(argument))
