"""The posterior density, in whichever coordinates suit the work in hand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from numpy.typing import DTypeLike

from bayeslogit.core.families import Family, LossFunction
from bayeslogit.core.linalg import positive_definite
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows


class Expansion(NamedTuple):
    """An objective to second order at a point. `information` is the sum of the IRLS weights."""

    value: float
    gradient: Array
    hessian: Array
    loss: float
    information: float


class Observed(NamedTuple):
    """The rows as the user has them, and the law of their outcomes."""

    family: Family
    rows: Rows


@dataclass(frozen=True)
class Posterior:
    """The posterior of z, where the user's coefficients are ``origin + basis @ z``.

    A change of coordinates is again a regression of the same family, with other columns and
    offsets, so whatever works on one posterior works on all of them. `source` is the rows as the
    user has them.
    """

    rows: Rows
    family: LossFunction
    prior: Prior
    source: Rows
    origin: Array | None = None
    basis: Array | None = None

    @classmethod
    def of(cls, rows: Rows, family: LossFunction, prior: Prior | None = None) -> "Posterior":
        """In the user's coordinates. With no prior, this is the likelihood."""
        return cls(rows, family, prior or Prior.flat(rows.width), rows)

    @property
    def width(self) -> int:
        return self.rows.width

    def expand(self, z: Array, dtype: DTypeLike = float) -> Expansion:
        """Minus the log density, without its constants, to second order at `z`.

        `dtype` is the precision of the products within each tile's Hessian.
        """
        derivatives = partial(self.family.expand, coef=z, dtype=dtype)
        loss, gradient, hessian, information = self.rows.sum(derivatives, keeps_codes=True)
        total = self.prior.added_to(hessian, z)
        if not self.prior.gaussian and not positive_definite(total):
            total = hessian + self.prior.hessian(z, convex=True)
        value = loss + float(self.prior.energy(z))
        return Expansion(value, gradient + self.prior.gradient(z), total, loss, information)

    def gradient(self, z: Array) -> Array:
        """The gradient alone, quickly, and without the last digits of the smallest residuals."""
        total: Array = self.rows.sum(partial(loss_gradient, self.family, z), keeps_codes=True)
        return total + self.prior.gradient(z)

    def in_coordinates(self, origin: Array, basis: Array) -> "Posterior":
        """The same posterior as a law of u, where ``z = origin + basis @ u``."""
        prior = self.prior.in_coordinates(origin, basis)
        if self.basis is not None:
            origin, basis = self.coefficients(origin), self.basis @ basis
        family, moved = self.family.in_coordinates(origin, basis)
        return Posterior(self.source.seen_through(moved), family, prior, self.source, origin, basis)

    def simplest(self) -> "Posterior":
        """The same density, in the form that samplers evaluate fastest."""
        if (found := self.family.factorised(self.source, self.prior)) is None:
            return self
        rows, family, prior = found
        plain = Posterior.of(rows, family)
        if self.origin is not None and self.basis is not None:
            plain = plain.in_coordinates(self.origin, self.basis)
        return replace(plain, prior=prior)

    def pilot(self) -> Block:
        """The pilot rows in these coordinates, at no cost in passes."""
        if self.origin is None or self.basis is None:
            return self.rows.pilot
        return self.family.in_coordinates(self.origin, self.basis)[1](self.source.pilot)

    def coefficients(self, z: Array) -> Array:
        """Points in these coordinates, as the user's coefficients."""
        return z if self.basis is None else self.origin + z @ self.basis.T


def loss_gradient(family: LossFunction, coef: Array, block: Block) -> Array:
    """The gradient of some rows' loss, for one vector of coefficients or for points in columns."""
    predictor = family.predictor
    return predictor.backward(block, family.residuals(block, predictor.forward(block, coef)))
