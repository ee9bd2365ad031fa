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
FAR = 8  # a value is far out beyond this many scales from the median, and an offset this many units
RARE = 100  # with fewer values than this off its median in the pilot, a column is read whole


def default_prior(structure: Structure, width: int) -> Prior:
    """The default prior on the first `width` columns of `structure.rows`."""
    rows, intercept = structure.rows, structure.intercept
    constant = _cells(rows.pilot.x[:, :width]) if intercept is None else [intercept]
    stripped = [column for column, parents in structure.parents.items() if parents]
    plain = [column for column in range(rows.width) if column not in stripped]
    strip, (medians, scales) = np.eye(rows.width), np.zeros((2, rows.width))
    medians[plain], scales[plain] = _medians_and_scales(rows, strip, plain)
    if stripped:
        strip = _stripping(structure, constant, medians, scales)
        medians[stripped], scales[stripped] = _medians_and_scales(rows, strip, stripped)
    sd = SLOPE_SD / scales[:width]
    for column, factors in structure.factors.items():
        sd[column] = SLOPE_SD / scales[list(factors)].prod()

    to_standard = np.linalg.inv(strip[:width, :width])  # coefficients of the stripped columns
    mean = np.zeros(width)
    line = f"default: Normal(0, {SLOPE_SD:g}) per typical change in each predictor"
    if constant:
        medians[constant] = 0
        to_standard[constant] += medians[:width] @ to_standard
        sd[constant], mean[constant] = INTERCEPT_SD, -_mean_offset(rows)
        line += f", Normal(0, {INTERCEPT_SD:g}) on a typical row's log odds"
    return Prior(to_standard / sd[:, None], mean / sd, np.full(width, np.inf), (line,))


def _cells(x: Array) -> list[int]:
    """Neighbouring indicators that add up to one, as in ``y ~ 0 + g``: an intercept in pieces."""
    is_indicator = ((x == 0) | (x == 1)).all(axis=0)
    for first in np.flatnonzero(is_indicator).tolist():
        total, end = np.zeros(len(x)), first
        while end < x.shape[1] and is_indicator[end] and not total @ x[:, end]:
            total, end = total + x[:, end], end + 1
        if total.all():
            return list(range(first, end))
    return []


def _stripping(structure: Structure, constant: list[int], medians: Array, scales: Array) -> Array:
    """The matrix that takes from each column its least-squares fit on its parents."""
    strip = np.eye(structure.rows.width)
    parents = {
        c: sorted({*constant, *found} - {c}) for c, found in structure.parents.items() if found
    }
    used = sorted({*parents, *(parent for found in parents.values() for parent in found)})
    plain = [column for column in used if column not in parents]

    def weighted(block: Block) -> Array:
        """A row that is far out in a variable would decide the fit, so it counts for less."""
        distance = (np.abs(block.x[:, plain] - medians[plain]) / scales[plain]).max(axis=1)
        weights = np.sqrt(block.cases) * (FAR / np.maximum(distance, FAR)) ** 4
        return np.asarray(block.x[:, used] * weights[:, None])

    root = np.zeros((len(used), len(strip)))
    root[:, used] = triangle(structure.rows, weighted)
    norms = np.maximum(np.linalg.norm(root, axis=0), 1e-300)
    for column, found in parents.items():
        fit = np.linalg.lstsq(root[:, found] / norms[found], root[:, column], rcond=1e-13)[0]
        strip[found, column] = -fit / norms[found]
    return strip


def _medians_and_scales(rows: Rows, strip: Array, columns: list[int]) -> tuple[Array, Array]:
    def values_of(block: Block, column: int) -> tuple[Array, Array]:
        """The stripped column, and the differences in it that are only rounding."""
        used = np.flatnonzero(strip[:, column])
        x, shares = block.x[:, used], strip[used, column]
        return np.dot(x, shares), np.dot(np.abs(x), 1e-13 * np.abs(shares))

    def departures(column: int, values: Array, rounding: Array, weights: Array) -> Array:
        """Two rows: the differences from the median that are not zero, and their weights."""
        differences = values - medians[column]
        differs = np.flatnonzero(np.abs(differences) > rounding)
        return np.array([differences[differs], weights[differs]])

    pilot, medians, found = rows.pilot, {}, {}
    for column in columns:
        values, rounding = values_of(pilot, column)
        medians[column] = _medians(values, pilot.cases)[0]
        found[column] = departures(column, values, rounding, pilot.cases)
    rare = [column for column in columns if found[column].shape[1] < RARE]
    if rare and len(pilot) < rows.count:
        whole = rows.sum(lambda b: tuple([departures(c, *values_of(b, c), b.cases)] for c in rare))
        found |= {column: np.hstack(pieces) for column, pieces in zip(rare, whole, strict=True)}
    return np.array([*medians.values()]), np.array([_scale(*pair) for pair in found.values()])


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
    """With far-out offsets drawn in."""
    if rows.pilot.offset is None:
        return 0.0
    median = _medians(rows.pilot.offset, rows.pilot.cases)[0]

    def sums(block: Block) -> Array:
        assert block.offset is not None
        drawn_in = np.clip(block.offset, median - FAR, median + FAR)
        return np.array([block.cases @ drawn_in, block.cases.sum()])

    total, cases = rows.sum(sums)
    return float(total / cases)
