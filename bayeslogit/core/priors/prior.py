"""The one form that every prior on the coefficients resolves to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from bayeslogit.core.low_rank import Arrow, arrow, log_determinant, solve
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError

PROBES = 16  # vectors that show up the part of low rank in a precision


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent standard laws on the entries of ``root @ coef - centre``.

    An entry is Student-t with `df` degrees of freedom, and normal where those are infinite.
    Directions that `root` does not reach are flat. Holding a root rather than a covariance keeps
    badly scaled terms accurate. `description` is for printouts, and `call` is the user's `prior=`.
    A prior that was `widened` has seen the outcomes, and so gives no evidence. With a factor of
    many levels, `root` may be a `LowRank`, which stands in for the array.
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
        standard = coef @ self.root.T - self.centre
        if self.gaussian:
            return np.asarray(0.5 * np.vecdot(standard, standard))
        df, powers = self._tails
        return np.asarray(np.log1p(standard * standard / df) @ powers / 2)

    def gradient(self, coef: Array) -> Array:
        """The gradient of `energy`."""
        standard = coef @ self.root.T - self.centre
        if not self.gaussian:
            df, powers = self._tails
            standard *= powers / (standard * standard + df)
        gradient: Array = standard @ self.root
        return gradient

    def hessian(self, coef: Array, convex: bool = False) -> Array:
        """The Hessian of `energy`. With `convex`, that of the parabola which touches it above."""
        if self.gaussian:
            return self._precision
        far = (self.root @ coef - self.centre) ** 2 / self.df
        weights = (1 + 1 / self.df) / (1 + far) * (1 if convex else (1 - far) / (1 + far))
        hessian: Array = (self.root.T * weights) @ self.root
        return hessian

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        """`df` and `df` + 1. A vast one gives a normal part to the last digit, with no infinity."""
        df = np.minimum(self.df, 1e100)
        return df, df + 1

    @cached_property
    def _precision(self) -> Array:
        precision = np.asarray(self.root.T @ self.root)
        precision.flags.writeable = False
        return precision

    def added_to(self, hessian: Array, coef: Array) -> Array:
        """A Hessian plus the prior's. An `Arrow` stays one if it can."""
        if (own := arrow(hessian)) is not None and self.gaussian and type(self) is Prior:
            if (key := own.others.tobytes()) not in self._arrows:
                self._arrows[key] = self._as_arrow(own.levels, own.others)
            if self._arrows[key] is not None:
                return cast(Array, own + self._arrows[key])
        return np.asarray(hessian + self.hessian(coef))

    @cached_property
    def _arrows(self) -> dict[bytes, Arrow | None]:
        return {}

    def _as_arrow(self, levels: Array, others: Array) -> Arrow | None:
        if (found := self.on_levels(levels)) is None:
            return None
        return Arrow(levels, others, found[0], self.root.T @ self.root[:, others], *found[1:])

    def on_levels(self, columns: Array) -> tuple[Array, Array, Array] | None:
        """A Gaussian's precision among many columns: ``diag(d) + (vectors * sizes) @ vectors.T``.

        That is found if the terms are independent, or if d is constant and the rank is low.
        """

        def times(vectors: Array) -> Array:
            whole = np.zeros((self.root.shape[1], vectors.shape[1]))
            whole[columns] = vectors
            return np.asarray(self.root.T @ (self.root @ whole))[columns]

        if len(columns) < PROBES:
            return None
        probes = np.linalg.qr(np.random.default_rng(0).standard_normal((len(columns), PROBES)))[0]
        images = times(probes)
        diagonal = np.vecdot(images, probes) / np.vecdot(probes, probes)
        if (np.abs(images - diagonal[:, None] * probes) <= 1e-12 * diagonal[:, None]).all():
            return diagonal, np.empty((len(columns), 0)), np.empty(0)
        level = np.median(np.linalg.eigvalsh(probes.T @ images))
        vectors, lengths, _ = np.linalg.svd(images - level * probes, full_matrices=False)
        vectors = vectors[:, lengths > 1e-12 * level]
        if level <= 0 or vectors.shape[1] >= PROBES // 2:
            return None
        sizes, turn = np.linalg.eigh(vectors.T @ times(vectors))
        return np.full(len(columns), level), vectors @ turn, sizes - level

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
        return log_determinant(square)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Independent draws, a row each."""
        if not self.proper:
            raise DataError("A flat prior cannot be drawn from. Use a Normal or StudentT prior.")
        standard = rng.standard_normal((count, len(self.df)))
        heavy = np.isfinite(self.df)
        standard[:, heavy] = rng.standard_t(self.df[heavy], (count, heavy.sum()))
        return solve(self.root, (standard + self.centre).T).T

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
