"""The default prior: Gaussian, weak, and blind to units, origins and far-out values.

Each column is stripped of what earlier terms in its own variables explain, centred at its median
and given a robust scale. The coefficients of those columns are independent normals.
"""

import numpy as np

from bayeslogit.core.linalg import triangle
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.structure import Structure

SLOPE_SD, INTERCEPT_SD = 2.5, 5.0
RARE = 100  # with fewer values than this off its median in the pilot, a column is read whole


def default_prior(structure: Structure, width: int) -> Prior:
    """The default prior on the first `width` columns of `structure.rows`."""
    rows, intercept = structure.rows, structure.intercept
    strip = _stripping(structure)
    medians, scales = _medians_and_scales(rows, strip, list(structure.parents))
    sd = SLOPE_SD / scales
    for column, factors in structure.factors.items():
        sd[column] = SLOPE_SD / scales[list(factors)].prod()

    to_standard = np.linalg.inv(strip[:width, :width])  # coefficients of the stripped columns
    mean = np.zeros(width)
    line = f"default: Normal(0, {SLOPE_SD:g}) per typical change in each predictor"
    if intercept is not None:
        medians[intercept] = 0
        to_standard[intercept] += medians[:width] @ to_standard
        sd[intercept], mean[intercept] = INTERCEPT_SD, -_mean_offset(rows)
        line += f", Normal(0, {INTERCEPT_SD:g}) on a typical row's log odds"
    sd = sd[:width]
    return Prior(to_standard / sd[:, None], mean / sd, np.full(width, np.inf), (line,))


def _stripping(structure: Structure) -> Array:
    """The matrix that takes from each column its least-squares fit on its parents."""
    strip = np.eye(structure.rows.width)
    constant = [] if structure.intercept is None else [structure.intercept]
    parents = {c: constant + list(found) for c, found in structure.parents.items() if found}
    if parents:
        used = sorted({*parents, *(parent for found in parents.values() for parent in found)})
        root = np.zeros((len(used), len(strip)))
        root[:, used] = triangle(structure.rows, lambda b: b.x[:, used] * np.sqrt(b.cases)[:, None])
        norms = np.maximum(np.linalg.norm(root, axis=0), 1e-300)
        for column, found in parents.items():
            fit = np.linalg.lstsq(root[:, found] / norms[found], root[:, column], rcond=1e-13)[0]
            strip[found, column] = -fit / norms[found]
    return strip


def _medians_and_scales(rows: Rows, strip: Array, stripped: list[int]) -> tuple[Array, Array]:
    def column_of(block: Block, column: int) -> tuple[Array, Array | float]:
        """The stripped column, and the differences in it that are only rounding."""
        if column not in stripped:
            return block.x[:, column], 0.0
        used = np.flatnonzero(strip[:, column])
        x, shares = block.x[:, used], strip[used, column]
        return x @ shares, 1e-13 * (np.abs(x) @ np.abs(shares))

    def departures(block: Block, column: int) -> Array:
        """Two rows: the differences from the median that are not zero, and their weights."""
        values, rounding = column_of(block, column)
        differences = values - medians[column]
        differs = np.flatnonzero(np.abs(differences) > rounding)
        return np.array([differences[differs], block.cases[differs]])

    pilot, columns = rows.pilot, range(rows.width)
    medians = np.array([_medians(column_of(pilot, c)[0], pilot.cases)[0] for c in columns])
    found = [departures(pilot, c) for c in columns]
    rare = [c for c in columns if found[c].shape[1] < RARE]
    if rare and len(pilot) < rows.count:
        whole = rows.sum(lambda block: tuple([departures(block, c)] for c in rare))
        for column, pieces in zip(rare, whole, strict=True):
            found[column] = np.hstack(pieces)
    return medians, np.array([_scale(*pair) for pair in found])


def _scale(differences: Array, weights: Array) -> float:
    if not len(differences):
        return 1.0
    typical = sum(_medians(np.abs(differences), weights)) / 2
    two_values = np.ptp(differences) <= 1e-7 * typical
    return typical if two_values else 1.4826 * typical


def _medians(values: Array, weights: Array) -> tuple[float, float]:
    """The lower and the upper median, which are the same for weights as for repeated rows."""
    if weights.min() == weights.max():
        ordered = np.sort(values)
        return ordered[(len(values) - 1) // 2], ordered[len(values) // 2]
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    lower, upper = (np.searchsorted(below, below[-1] / 2, side) for side in ("left", "right"))
    return values[order[lower]], values[order[upper]]


def _mean_offset(rows: Rows) -> float:
    if rows.pilot.offset is None:
        return 0.0
    total, cases = rows.sum(lambda block: (np.sum(block.cases * block.offset), block.cases.sum()))
    return float(total / cases)
