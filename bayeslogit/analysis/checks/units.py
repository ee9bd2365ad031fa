"""The error of a total over rows, given which of them were sampled independently."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from bayeslogit.core.rows import Array
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.weighting import cluster_ids


@dataclass(frozen=True)
class Units:
    """For each row: its weight, the `row` of the data that it is from, and its `cluster`.

    With `frequencies`, a weight counts separate cases. Otherwise it only says how much one row
    matters. `clustered` is False if each row is its own cluster.
    """

    weights: Array
    row: Array
    cluster: Array
    frequencies: bool
    clustered: bool

    @classmethod
    def of(cls, data: Dataset, weights: Array | None, source: Array | None = None) -> "Units":
        """For rows in memory, or for parts of them if `source` gives each part's row."""
        name, row = data.outcome.cluster, np.arange(data.rows.count)
        cluster = row
        if name is not None:
            ids = data.frames.collect(lambda frame: cluster_ids(frame[name]))
            cluster = pd.factorize(np.concatenate(ids))[0]
        if source is not None:
            row, cluster = row[source], cluster[source]
        frequencies = data.outcome.weighting == "frequency"
        weights = np.ones(len(row)) if weights is None else weights
        return cls(weights, row, cluster, frequencies, name is not None)

    def __getitem__(self, rows: Array) -> "Units":
        return replace(
            self, weights=self.weights[rows], row=self.row[rows], cluster=self.cluster[rows]
        )

    @classmethod
    def independent(cls, count: int) -> "Units":
        """That many rows, each counted once."""
        return cls(np.ones(count), np.arange(count), np.arange(count), True, False)

    def in_clusters(self, cluster: Array) -> "Units":
        """The same rows, of which those that share a code were sampled together."""
        return replace(self, cluster=cluster, clustered=True)

    def merged(self, kinds: Array) -> tuple["Units", Array]:
        """Fewer rows with the same `variance`, for values that depend on `kinds`; and theirs."""
        if self.plain:
            weights = np.bincount(kinds, self.weights)
            present = np.flatnonzero(weights)
            return replace(Units.independent(len(present)), weights=weights[present]), present
        span = kinds.max() + 1
        place, keys = pd.factorize(self.cluster * span + kinds)
        cluster, weights = keys // span, np.bincount(place, self.weights)
        return replace(self, weights=weights, row=cluster, cluster=cluster), keys % span

    @property
    def plain(self) -> bool:
        """Whether every case counts once and is independent of the others."""
        return self.frequencies and not self.clustered

    @cached_property
    def count(self) -> float:
        """The number of independent units."""
        if self.plain:
            return float(self.weights.sum())
        return float(np.count_nonzero(np.bincount(self.cluster)))

    def critical(self, tail: float) -> float:
        """The standard errors on each side of an interval: a t's, unless the rows are plain."""
        return -float(ndtri(tail) if self.plain else stdtrit(max(self.count - 1, 1), tail))

    def covariance(self, values: Array) -> Array:
        """The `variance` of several columns at once, where the rows are not plain."""
        totals = np.array([np.bincount(self.cluster, self._departures(v)) for v in values.T])
        return np.asarray(self.count / max(self.count - 1, 1) * totals @ totals.T)

    def variance(self, values: Array) -> float:
        """Of the weighted total of `values`, about their mean."""
        if self.plain:
            return self.unclustered_variance(values)
        return float(self.covariance(values[:, None]).item())

    def unclustered_variance(self, values: Array) -> float:
        """The same if there were no clusters."""
        departures = self._departures(values)
        if not self.frequencies:
            return _spread(self.row, departures)
        count = self.weights.sum()
        return float(count / (count - 1) * (departures**2 / self.weights).sum()) if count > 1 else 0

    def standard_error(self, values: Array, growth: float = 1) -> float:
        """Of the total over `growth` times as many rows, of which these are an even subsample.

        The subsample holds one row in `growth`, but one pair of a cluster's rows in its square.
        """
        own = self.unclustered_variance(values)
        if not self.clustered:
            return float(np.sqrt(growth * own))
        whole = self.variance(values)
        return float(np.sqrt(max(growth * own + growth**2 * (whole - own), growth * whole)))

    def _departures(self, values: Array) -> Array:
        departures: Array = self.weights * (values - self.weights @ values / self.weights.sum())
        return departures


def _spread(unit: Array, departures: Array) -> float:
    totals, count = np.bincount(unit, departures), np.count_nonzero(np.bincount(unit))
    return float(count / (count - 1) * totals @ totals) if count > 1 else 0.0
