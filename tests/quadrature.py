"""Posteriors of one or two coefficients on a grid, from SciPy's densities alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from tests.links import log_likelihood


@dataclass
class Grid:
    """`log_prior` takes points by coefficients; `axes` hold the grid's cell edges."""

    x: np.ndarray
    successes: np.ndarray
    log_prior: object
    axes: list
    trials: object = 1
    weights: object = 1
    offset: object = 0
    link: str = "logit"

    @cached_property
    def points(self):
        middles = [(edges[1:] + edges[:-1]) / 2 for edges in self.axes]
        return np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1)

    @cached_property
    def log_mass(self):
        total = self.log_prior(self.points)
        total = total + sum(np.meshgrid(*(np.log(np.diff(a)) for a in self.axes), indexing="ij"))
        extras = np.broadcast_arrays(self.successes, self.trials, self.weights, self.offset)
        rows, copies = np.unique(np.column_stack([self.x, *extras]), axis=0, return_counts=True)
        for (*row, y, m, weight, offset), count in zip(rows, copies, strict=True):
            one_copy = log_likelihood(self.link, self.points @ row + offset, y, m - y)
            total = total + count * weight * (one_copy + np.log(special.comb(m, y)))
        return total

    @property
    def log_evidence(self):
        return special.logsumexp(self.log_mass)

    def distance(self, draws):
        """The largest gap between a marginal distribution function and that of the draws."""
        mass, gaps = np.exp(self.log_mass - self.log_evidence), []
        for axis, (edges, values) in enumerate(zip(self.axes, np.asarray(draws).T, strict=True)):
            marginal = np.moveaxis(mass, axis, 0).reshape(len(edges) - 1, -1).sum(axis=1)
            ranks = np.interp(values, edges, np.append(0, marginal.cumsum()))
            gaps.append(stats.kstest(ranks, "uniform").statistic)
        return max(gaps)


def dkw_bound(count, false_alarm=1e-6):
    """The Dvoretzky-Kiefer-Wolfowitz bound on that gap, for so many independent draws."""
    return np.sqrt(np.log(2 / false_alarm) / (2 * count))


def independent(law):
    return lambda points: law.logpdf(points).sum(axis=-1)
