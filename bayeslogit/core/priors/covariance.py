"""The prior on the covariance of one group term's effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslogit.core.rows import Array

EXPONENTIAL, HALF_NORMAL = 1, 2


@dataclass(frozen=True, eq=False)
class CovariancePrior:
    """Independent laws on a term's sds, and one on its correlations.

    A term's *parameters* are its sds and then its correlations (0, 1), (0, 2), ..., (1, 2), ..., as
    the user wrote it. The laws are for its *standard* effects ``v``, where ``effects = basis @ v``.

    Attributes
    ----------
    basis
        Invertible, with no zero on its diagonal. It is diagonal where the laws are for the sds as
        written, and then holds their scales.
    powers
        The energy of each standard sd is ``sd ** power / power``: an exponential law for power 1,
        and a half-normal for power 2.
    lkj
        The shape of the LKJ law of the correlations, or None where the columns are independent.
    """

    basis: Array
    powers: tuple[int, ...]
    lkj: float | None = None

    @property
    def width(self) -> int:
        return len(self.powers)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.width + len(self._pairs[0])

    @cached_property
    def dtype(self) -> type:
        """The precision that effects need: double if they cancel, as with a slope on a date."""
        sizes = np.abs(self.basis)
        scales = sizes.diagonal()
        mild = (sizes / scales[:, None]).max() < 1e3 and np.abs(np.log10(scales)).max() < 15
        return np.float32 if mild else np.float64

    def parameters(self, root: Array) -> Array:
        """From a root of the standard effects' covariance. Draws are along the last axis."""
        root = np.einsum("ij,jkd->ikd", self.basis, root)
        sds, (first, second) = np.sqrt((root**2).sum(axis=1)), self._pairs
        if not len(first):
            return np.asarray(sds)
        root /= sds[:, None]
        return np.vstack([sds, np.clip((root[first] * root[second]).sum(axis=1), -1, 1)])

    def covariance(self, parameters: Array) -> Array:
        """The effects' covariance as written, as draw x column x column."""
        sds, (first, second) = parameters[: self.width].T, self._pairs
        correlation = np.tile(np.eye(self.width), (len(sds), 1, 1))
        correlation[:, first, second] = correlation[:, second, first] = parameters[self.width :].T
        return np.asarray(correlation * sds[:, None] * sds[..., None])

    def standard(self, parameters: Array) -> tuple[Array, Array]:
        """The standard effects' sds and correlation matrices, with the draws first."""
        inverse = np.linalg.inv(self.basis)
        covariance = inverse @ self.covariance(parameters) @ inverse.T
        sds = np.sqrt(np.abs(covariance.diagonal(axis1=1, axis2=2))) + 1e-150
        return sds, covariance / sds[:, None] / sds[..., None]

    def log_density(self, parameters: Array) -> Array:
        """That of the standard sds and correlations at each draw, without its constant."""
        sds, correlation = self.standard(parameters)
        density: Array = -(sds**self.powers / self.powers).sum(axis=1)
        if self.lkj is not None and self.lkj != 1:
            density += (self.lkj - 1) * np.linalg.slogdet(correlation)[1]
        return density

    def draw(self, rng: np.random.Generator, levels: int, count: int) -> tuple[Array, Array]:
        """Parameters x draws, and effects as columns x levels x draws."""
        root = np.zeros((self.width, self.width, count))
        for row, power in enumerate(self.powers):
            left = (power * rng.standard_gamma(1 / power, count)) ** (1 / power)
            for column in range(0 if self.lkj is None else row):
                shape = self.partial_shape(column)
                partial = 2 * rng.beta(shape, shape, count) - 1
                root[row, column], left = left * partial, left * np.sqrt(1 - partial**2)
            root[row, row] = left
        noise = rng.standard_normal((self.width, levels, count), np.float32)
        written = np.einsum("ij,jkd->ikd", self.basis, root).astype(self.dtype)
        return self.parameters(root), np.einsum("ikd,kld->ild", written, noise)

    def partial_shape(self, given: int) -> float:
        """The shape of a partial correlation's law, given that many earlier columns.

        Under LKJ these are independent, and each is symmetric beta on (-1, 1) (Lewandowski,
        Kurowicka and Joe, 2009).
        """
        assert self.lkj is not None
        return self.lkj + (self.width - 2 - given) / 2

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(0 if self.lkj is None else self.width, 1)
