"""Judge a whole curve: its largest difference, allowing for the search that found it."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.core.rows import Array

MOST_POINTS = 40  # all of whose pairs are compared; of more, those that stand out most


class Gap(NamedTuple):
    """Two points, by position, and the coverage that an interval of their difference needs."""

    first: int
    second: int
    coverage: float
    clear: bool


def widest_gap(curve: Array, prob: float) -> Gap:
    """The largest clear difference between two points of a curve, or else the most nearly clear.

    `curve` is points by draws. Intervals are simultaneous, as in Tukey's comparisons: in a share
    `prob` of the draws, every pair's difference lies within its own. Without that, a flexible curve
    through noise would usually seem to move.
    """
    count, tail = len(curve), tail_of(prob)
    kept = np.argsort(-np.abs(_z(curve - curve.mean(axis=0))), kind="stable")[:MOST_POINTS]
    first, second = np.sort(kept)[np.array(np.triu_indices(len(kept), 1))]
    gaps = curve[second] - curve[first]
    mean, sd = gaps.mean(axis=1), _sd(gaps)
    if count > MOST_POINTS:  # Bonferroni's rule covers the pairs that were not looked at
        limit = -ndtri(tail / (count * (count - 1) / 2))
    else:
        limit = np.quantile((np.abs(gaps - mean[:, None]) / sd[:, None]).max(axis=0), prob)
    tail = min(float(ndtr(-limit)), tail)
    surely = np.maximum((gaps > 0).mean(axis=1), (gaps < 0).mean(axis=1))
    clear = (surely > 1 - tail) & (np.abs(mean) / sd > limit)
    best = np.where(clear, np.abs(mean), 0).argmax() if clear.any() else np.abs(mean / sd).argmax()
    return Gap(int(first[best]), int(second[best]), 1 - 2 * max(tail, 1e-12), bool(clear[best]))


def _z(values: Array) -> Array:
    z: Array = values.mean(axis=1) / _sd(values)
    return z


def _sd(values: Array) -> Array:
    """Infinite for a row that varies only by rounding, as two points where the curve is flat do."""
    sd = values.std(axis=1)
    return np.where(sd > 1e-9 * sd.max(), sd, np.inf)
