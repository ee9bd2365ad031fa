"""The one form that every prior on the coefficients resolves to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError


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

    @property
    def has_evidence(self) -> bool:
        """Whether it is proper and owes nothing to the outcomes."""
        return self.proper and not self.widened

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

    def floor(self, scale: Array, radii: Array) -> Array:
        """A Gaussian prior's share of the envelope's floor, as in `LossFunction.floor`."""
        root = self.root @ scale
        return np.repeat([root.T @ root], len(radii), axis=0)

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

    def faded(self, factors: Array) -> "Prior":
        """The same prior with each of its laws widened, by one over its factor."""
        return replace(self, root=self.root * factors[:, None], centre=self.centre * factors)

    def intercept_apart(self) -> tuple[Array, Array]:
        """The root and centre of the same normal prior, with its last coefficient moved first.

        The root is triangular. So its first row is that intercept's law given the slopes, and the
        other rows are the slopes' law whatever the intercept.
        """
        both = np.linalg.qr(np.column_stack([np.roll(self.root, 1, axis=1), self.centre]), "r")
        return both[:, :-1], both[:, -1]

    def in_coordinates(self, origin: Array, basis: Array) -> "Prior":
        """The same prior as a law of z, where ``coef = origin + basis @ z``."""
        return replace(self, root=self.root @ basis, centre=self.centre - self.root @ origin)

    def twin(self, **options: Any) -> Any:
        """The same prior in PyMC's own terms, as the variable `coef` of the current model."""
        import pymc as pm

        if not len(self.root):
            return pm.Flat("coef", **options)
        if self.proper:
            spread = np.linalg.inv(self.root)
            mean, scale = spread @ self.centre, np.abs(spread.diagonal())
            independent = np.count_nonzero(spread) == np.count_nonzero(scale) == len(scale)
            if independent and self.gaussian:
                return pm.Normal("coef", mean, scale, **options)
            if independent and np.isfinite(self.df).all():
                return pm.StudentT("coef", nu=self.df, mu=mean, sigma=scale, **options)
            if self.gaussian:
                lower = np.linalg.qr(spread.T, mode="r").T
                return pm.MvNormal("coef", mean, chol=lower * np.sign(lower.diagonal()), **options)

        # A mixture of kinds has no distribution of its own in PyMC.
        coef = pm.Flat("coef", **options)
        standard, heavy = pm.math.dot(self.root, coef) - self.centre, np.isfinite(self.df)
        normal = pm.logp(pm.Normal.dist(), standard[np.flatnonzero(~heavy)]).sum()
        student = pm.logp(
            pm.StudentT.dist(nu=self.df[heavy]), standard[np.flatnonzero(heavy)]
        ).sum()
        pm.Potential("prior", normal + student + self.log_volume)
        return coef
