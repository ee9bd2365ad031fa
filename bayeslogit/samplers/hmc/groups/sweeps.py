"""The precision ``Q`` of the batches of many levels, factored with no more entries than it has.

Batches are eliminated last first. Where a level meets one level of an earlier batch, as with
nested factors or the columns of one term, that fills nothing in, and is exact. Where it meets
several, as with crossed factors, the fill ``N' D^-1 N`` is left out. What is factored is thus

    T' T = Q + N' D^-1 N,    T = D^(1/2) + D^(-1/2) K,

with ``D`` diagonal, ``K`` strictly lower triangular and ``N`` the crossed part of ``K``. It is
never less than ``Q``, so what is left out can make a direction slow, but not stiff.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from bayeslogit.core.rows import Array

# For each batch: its prior precision given its partners, and its slope on each of them.
type Priors = list[tuple[float, dict[int, float]]]

TOLERANCE, MOST_ITERATIONS = 1e-5, 200
SLOW, MOST_SLOW = 0.5, 24  # a direction is slow if its precision is below this


@dataclass(frozen=True)
class Sweep:
    """One batch's rows of ``D``, ``K`` and ``N``; and without its own prior, `h` and `links`."""

    at: slice
    h: Array
    precision: Array
    links: csr_array | None = None
    lower: csr_array | None = None
    crossed: csr_array | None = None


@dataclass(frozen=True)
class Sweeps:
    sweeps: list[Sweep]

    @classmethod
    def of(
        cls,
        diagonals: list[Array],
        links: dict[tuple[int, int], csr_array],
        priors: Priors,
    ) -> "Sweeps":
        """From each batch's part of the stand-in, and its prior given its partners."""
        diagonals, links, sweeps = list(diagonals), dict(links), []
        edges = np.cumsum([0, *map(len, diagonals)])
        for k, (prior, slopes) in reversed(list(enumerate(priors))):
            h, at = np.maximum(diagonals[k], 0), slice(edges[k], edges[k + 1])
            if not k:
                sweeps.append(Sweep(at, h, h + prior))
                break
            own, eye = [links[k, j] for j in range(k)], eye_array(len(h), format="csr")
            lower = [a - prior * slopes[j] * eye if j in slopes else a for j, a in enumerate(own)]
            crossed = [_scaled(a, np.diff(a.indptr) > 1) for a in lower]
            nested = [_scaled(a, (np.diff(a.indptr) == 1) / (h + prior)) for a in lower]
            for j, i in combinations_with_replacement(range(k), 2):
                fill = nested[i].T @ lower[j] + crossed[i].T @ nested[j]
                if i in slopes and j in slopes:
                    fill = fill - prior * slopes[i] * slopes[j] * eye
                if i == j:
                    diagonals[i] = diagonals[i] - fill.diagonal()
                else:
                    links[i, j] = csr_array(links[i, j] - fill)
            joined = (hstack(blocks, format="csr") for blocks in (own, lower, crossed))
            sweeps.append(Sweep(at, h, h + prior, *joined))
        return cls(sweeps[::-1])

    @property
    def exact(self) -> bool:
        return all(sweep.crossed is None or not sweep.crossed.nnz for sweep in self.sweeps)

    def down(self, x: Array) -> Array:
        """``T^-1 x``."""
        u = np.empty_like(x)
        for sweep in self.sweeps:
            precision = sweep.precision[:, None]
            u[sweep.at] = x[sweep.at] / np.sqrt(precision)
            if sweep.lower is not None:
                u[sweep.at] -= sweep.lower @ u[: sweep.at.start] / precision
        return u

    def up(self, pull: Array) -> Array:
        """``T'^-1 pull``."""
        x = pull.copy()
        for sweep in reversed(self.sweeps):
            precision = sweep.precision[:, None]
            if sweep.lower is not None:
                x[: sweep.at.start] -= sweep.lower.T @ (x[sweep.at] / precision)
            x[sweep.at] /= np.sqrt(precision)
        return x

    def whitened(self, x: Array) -> Array:
        """``T'^-1 Q T^-1 x``, which is `x` if nothing was left out."""
        if self.exact:
            return x
        u, left_out = self.down(x), np.zeros_like(x)
        for sweep in self.sweeps:
            if sweep.crossed is not None:
                met = sweep.crossed @ u[: sweep.at.start] / sweep.precision[:, None]
                left_out[: sweep.at.start] += sweep.crossed.T @ met
        return x - self.up(left_out)

    def solve(self, right: Array) -> Array:
        """The inverse of `whitened`, by conjugate gradients on all columns at once."""
        if self.exact:
            return right
        x, residual, direction = np.zeros_like(right), right, right
        tiny = np.finfo(float).tiny
        first = size = np.einsum("ij,ij->j", right, right)
        for _ in range(MOST_ITERATIONS):
            image = self.whitened(direction)
            step = size / (np.einsum("ij,ij->j", direction, image) + tiny)
            x, residual = x + step * direction, residual - step * image
            last, size = size, np.einsum("ij,ij->j", residual, residual)
            if np.all(size <= TOLERANCE**2 * first):
                break
            direction = residual + size / (last + tiny) * direction
        return x

    def slow_directions(self) -> tuple[Array, Array]:
        """Orthonormal directions in which ``x`` is much wider than standard normal, and their sds.

        One crossed factor can rise as the other falls, within each cluster of levels that meet.
        They are found by Rayleigh-Ritz on a block Krylov space, in a fixed number of products.
        """
        if self.exact:
            return np.empty((0, 0)), np.empty(0)
        size = self.sweeps[-1].at.stop
        block, images = np.random.default_rng(0).standard_normal((size, 8)), []
        blocks: list[Array] = []
        for _ in range(min(12, self.sweeps[-1].at.start // 8)):
            for earlier in blocks * 2:  # twice, for rounding
                block = block - earlier @ (earlier.T @ block)
            blocks.append(
                orth(block, 1e-8) if np.abs(block).max(initial=0) > 1e-8 else block[:, :0]
            )
            images.append(block := self.whitened(blocks[-1]))
        basis = np.hstack(blocks)
        precisions, axes = np.linalg.eigh(basis.T @ np.hstack(images))
        slow = np.flatnonzero(precisions < SLOW)[:MOST_SLOW]
        return basis @ axes[:, slow], np.maximum(precisions[slow], 1e-8) ** -0.5


def _scaled(matrix: csr_array, by_row: Array) -> csr_array:
    return csr_array(diags_array(by_row.astype(float)) @ matrix)
