"""Typical values and typical changes of numeric predictors, which far-out values do not move."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslogit.core.linalg import triangle
from bayeslogit.core.priors.structure import Product
from bayeslogit.core.rows import Array, Block, Rows

FAR = 8  # a value is far out beyond this many scales from the median, and an offset this many units
# If this share of the rows is far out, the rest are a clump, as in a column that is half zeros.
CLUMPED = 0.35
RARE = 100  # with fewer values than this off its median in the pilot, a column is read whole

type Polynomial = dict[Product, float]


class Scale(NamedTuple):
    """A centre and a typical change. With two values, they are the midpoint and the gap."""

    centre: float
    change: float
    values: float  # how many there are: 1, 2, or infinity for more


def scales_of(rows: Rows, polynomials: Sequence[Polynomial]) -> list[Scale]:
    """The scale of each polynomial in the columns. Rare ones share one pass over the rows."""

    def departures(block: Block, values: Array, rounding: Array, median: float) -> Array:
        """Two rows: the differences from the median that are not zero, and their weights."""
        differences = values - median
        differs = np.flatnonzero(np.abs(differences) > rounding)
        return np.array([differences[differs], block.cases[differs]])

    pilot, medians, found, between = rows.pilot, [], [], []
    for polynomial in polynomials:
        values, rounding = _evaluate(polynomial, pilot.x)
        medians.append(_median(values, pilot.cases))
        found.append(departures(pilot, values, rounding, medians[-1]))
        between.append(found[-1].shape[1] == len(pilot))
    rare = [i for i, pair in enumerate(found) if pair.shape[1] < RARE]
    if rare and len(pilot) < rows.count:
        whole = rows.sum(
            lambda b: tuple(
                [departures(b, *_evaluate(polynomials[i], b.x), medians[i])] for i in rare
            )
        )
        for i, by_tile in zip(rare, whole, strict=True):
            found[i] = np.hstack(by_tile)
    return list(map(_scale, medians, found, between))


def residuals(
    rows: Rows,
    fits: Collection[tuple[int, tuple[Product, ...]]],
    plain: dict[int, Scale],
) -> list[Polynomial]:
    """Each of some columns less its least-squares fit on some products, in one pass."""
    used = sorted({product for column, parents in fits for product in ((column,), *parents)})
    weights = nearness({c: plain[c] for product in used for c in product if c in plain})

    def weighted(block: Block) -> Array:
        columns = np.array([block.x[:, product].prod(axis=1) for product in used])
        return np.asarray((columns * weights(block)).T)

    root = triangle(rows, weighted)
    norms = np.maximum(np.linalg.norm(root, axis=0), 1e-300)
    found = []
    for column, parents in fits:
        on = [used.index(product) for product in parents]
        fit = np.linalg.lstsq(root[:, on] / norms[on], root[:, used.index((column,))], 1e-13)[0]
        found.append({(column,): 1.0} | dict(zip(parents, -fit / norms[on], strict=True)))
    return found


def nearness(scales: dict[int, Scale]) -> Callable[[Block], Array]:
    """Roots of weights for least squares. A far-out row would decide a fit, so it counts less."""
    return partial(_nearness, {c: scale for c, scale in scales.items() if scale.values > 2})


def typical_offset(rows: Rows) -> float:
    """The mean, with far-out offsets drawn in."""
    if rows.pilot.offset is None:
        return 0.0
    median = _median(rows.pilot.offset, rows.pilot.cases)

    def sums(block: Block) -> Array:
        assert block.offset is not None
        drawn_in = np.clip(block.offset, median - FAR, median + FAR)
        return np.array([block.cases @ drawn_in, block.cases.sum()])

    total, cases = rows.sum(sums)
    return float(total / cases)


def _nearness(scales: dict[int, Scale], block: Block) -> Array:
    distance = np.full(len(block), float(FAR))
    for column, (centre, change, _) in scales.items():
        np.maximum(distance, np.abs(block.x[:, column] - centre) / change, out=distance)
    return np.asarray(np.sqrt(block.cases) * np.square(np.square(FAR / distance)))


def _evaluate(polynomial: Polynomial, x: Array) -> tuple[Array, Array]:
    """Its values, and the differences in them that are only rounding."""
    first, *others = (
        np.multiply(
            x[:, product[0]] if len(product) == 1 else x[:, product].prod(axis=1),
            share,
            dtype=float,
        )
        for product, share in polynomial.items()
    )
    return sum(others, first), 1e-13 * sum(map(np.abs, others), np.abs(first))


def _scale(median: float, departures: Array, between: bool) -> Scale:
    """`between` says that no row is at the median, as when two values are equally common."""
    differences, weights = departures
    if not len(differences):
        return Scale(median, 1.0, 1)
    distances = np.abs(differences)
    typical = _median(distances, weights)
    if weights @ (beyond := distances > 5 * typical) > CLUMPED * weights.sum():
        return Scale(median, 1.4826 * _median(distances[beyond], weights[beyond]), np.inf)
    if np.ptp(distances if between else differences) > 1e-7 * typical:
        return Scale(median, 1.4826 * typical, np.inf)  # the sd, if the values are normal
    if between:
        return Scale(median, 2 * typical, 2)
    return Scale(median + np.copysign(typical, differences[0]) / 2, typical, 2)


def _median(values: Array, weights: Array) -> float:
    """Midway between the lower and upper median: the same for weights as for repeated rows."""
    if weights.min() == weights.max():
        ordered = np.sort(values)
        return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = np.searchsorted(below, below[-1] * np.array([0.5 - 1e-12, 0.5 + 1e-12]))
    return float(values[order[middle]].mean())
