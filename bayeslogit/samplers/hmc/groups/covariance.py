"""The terms' covariances as functions of unconstrained ``theta``, and the prior of ``theta``.

``theta`` holds a log sd for each batch, and then, for each batch and partner, the inverse tanh of
a partial correlation. These give the Cholesky factor of a term's covariance: a batch's effects are

    u = sum over its partners of (loading * e_partner) + spread * e,

where all the ``e`` are standard normal. Points are columns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.layout import Layout


class Cholesky(NamedTuple):
    """`spreads` is batch x point. `loadings` has, for each batch, a row for each partner."""

    spreads: Array
    loadings: list[list[Array]]


@dataclass(frozen=True)
class Covariances:
    """`pairs` has, for each batch, the places in ``theta`` of its partial correlations."""

    layout: Layout
    pairs: list[range]
    powers: Array
    shapes: Array  # of the partial correlations' beta laws

    @classmethod
    def of(cls, layout: Layout) -> "Covariances":
        pairs, powers = [], []
        shapes: list[float] = []
        for batch in layout.batches:
            prior, first = layout.terms[batch.term].prior, len(layout.batches) + len(shapes)
            pairs.append(range(first, first + len(batch.partners)))
            powers.append(prior.powers[batch.column])
            shapes += map(prior.partial_shape, range(len(batch.partners)))
        columns = (np.array(a, float)[:, None] for a in (powers, shapes))
        return cls(layout, pairs, *columns)

    @property
    def size(self) -> int:
        return len(self.pairs) + len(self.shapes)

    def cholesky(self, theta: Array) -> Cholesky:
        spreads = np.exp(theta[: len(self.pairs)])
        loadings: list[list[Array]] = [[] for _ in self.pairs]
        for batch, pairs in enumerate(self.pairs):
            for pair in pairs:  # each partner takes its share of the variance that is left
                loadings[batch].append(spreads[batch] * np.tanh(theta[pair]))
                spreads[batch] /= np.cosh(theta[pair])
        return Cholesky(spreads, loadings)

    def energy(self, theta: Array) -> Array:
        """Minus the log prior density of ``theta``, without its constant."""
        log_sds, partial = theta[: len(self.pairs)], theta[len(self.pairs) :]
        sds = np.exp(self.powers * log_sds) / self.powers - log_sds
        energy: Array = sds.sum(axis=0)
        if len(partial):
            energy += 2 * (self.shapes * np.logaddexp(partial, -partial)).sum(axis=0)
        return energy

    def gradient(self, theta: Array, factor: Cholesky, slopes: Cholesky) -> Array:
        """Of the prior's energy plus another, whose `slopes` are by log spread and by loading."""
        count, gradient = len(self.pairs), np.empty_like(theta)
        prior = np.exp(self.powers * theta[:count]) - 1
        np.add(prior, slopes.spreads, out=gradient[:count], casting="same_kind")
        for batch, pairs in enumerate(self.pairs):
            if not pairs:
                continue
            later, left = slopes.spreads[batch], factor.spreads[batch]
            for partner, pair in reversed(list(enumerate(pairs))):
                slope = slopes.loadings[batch][partner]
                tanh, cosh = np.tanh(theta[pair]), np.cosh(theta[pair])
                gradient[pair] = (
                    slope * left / cosh + (2 * self.shapes[pair - count] - later) * tanh
                )
                scaled = slope * factor.loadings[batch][partner]
                later, left = later + scaled, left * cosh
                gradient[batch] += scaled
        return gradient

    def parameters(self, factor: Cholesky) -> list[Array]:
        """Each term's sds and correlations, as the user wrote it."""
        found = []
        for index, term in enumerate(self.layout.terms):
            own = self.layout.columns(index)
            root = np.zeros((len(own), len(own), factor.spreads.shape[1]))
            for row, batch in zip(root, own, strict=True):
                row[batch - min(own)] = factor.spreads[batch]
                for partner, loading in enumerate(factor.loadings[batch]):
                    row[partner] = loading
            found.append(term.prior.parameters(root))
        return found

    def median(self, parameters: Array) -> Array:
        """``theta`` at the medians of the standard sds and correlations.

        `parameters` has draws in columns, of all the terms as the user wrote them.
        """
        theta = np.empty(self.size)
        for index, (_, prior) in enumerate(self.layout.terms):
            own = self.layout.columns(index)
            standard = prior.standard(parameters[: prior.size])
            sds, correlation = (np.median(draws, axis=0) for draws in standard)
            # Medians need not make a correlation matrix, so they are brought within range.
            sizes, axes = np.linalg.eigh(correlation[np.ix_(np.argsort(own), np.argsort(own))])
            root = np.linalg.cholesky(axes * np.maximum(sizes, 1e-6) @ axes.T)
            theta[own] = np.log(sds)
            for batch, row in zip(sorted(own), root, strict=True):
                left, count = np.sqrt(np.cumsum(row[::-1] ** 2)[::-1]), len(self.pairs[batch])
                theta[self.pairs[batch]] = np.arcsinh(row[:count] / left[1 : count + 1])
            parameters = parameters[prior.size :]
        return theta

    def regressions(self, theta: Array) -> list[tuple[float, dict[int, float]]]:
        """At one ``theta``: each batch's precision given its partners, and its slopes on them."""
        spreads, loadings = self.cholesky(theta[:, None])
        lower = np.diag(spreads[:, 0])
        for index, batch in enumerate(self.layout.batches):
            lower[index, batch.partners] = np.ravel(loadings[index])
        slopes = -spreads * np.linalg.inv(lower)
        return [
            (spreads[index, 0] ** -2, {other: slopes[index, other] for other in batch.partners})
            for index, batch in enumerate(self.layout.batches)
        ]
