"""Totals over the rows as a variable that only adds to eta takes many values, or many such do.

The plain way evaluates every row at every value and draw. Two shortcuts make those costs add where
they would multiply, and each leaves a relative error of about 1e-5 in a total or in a difference.

For many values, a histogram of the rows' eta stands for them under each draw. Its totals are worked
out on a grid of shifts, and interpolated. For many variables that each move eta only a little, a
polynomial in the move stands for each row's probability, and its terms are matrix products.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.evaluate import Evaluator, without_outcomes
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.core.rows.coded import held
from bayeslogit.core.rows.sums import add
from bayeslogit.core.threads import thread_map

FEWEST_ROWS = 256  # distinct ones, for a histogram
A_ROW, A_DRAW = 8, 30_000  # what a histogram costs, in logits' probabilities at a shift
DEAR = 8  # the cost of any other family's
BIN = 1 / 64  # in log odds
BINS_A_STEP = 4  # of the grid of shifts
WIDEST = 60  # in log odds, the span of eta or of the shifts beyond which the grids are too long
FEWEST_VARIABLES = 20  # from which a polynomial saves time
LARGEST_SHIFT = 100  # beyond which a product of probabilities could underflow
REACH = 1.25  # in log odds, of a move that the polynomial stands for
NODES = REACH * np.polynomial.chebyshev.chebpts1(8)


class Change(NamedTuple):
    """Some columns' part of eta is taken out, and each row of `shifts` is put in its place."""

    columns: list[int]
    shifts: Array


def shifted_total(evaluator: Evaluator, block: Block, values: Block, event: bool) -> Array:
    """The expected events, or non-events, as each row's eta moves like that of `values`.

    Those are one row at each of a variable's values, the first of which `block` has too.
    """
    family, draws, block = evaluator.family, evaluator.draws, evaluator.merged(block)
    eta = family.predictor.forward(values, draws.coef)
    shifts = eta - eta[..., :1, :]
    if family.levels and not family.implies_intercept and np.abs(shifts).max() < LARGEST_SHIFT:
        totals = _reweighted(evaluator, block, shifts)
        return totals if event else _others(totals)
    if not is_binned(evaluator, len(block), len(values)):
        return _plain(evaluator, block, [Change([], shifts)], event)[0]
    if not family.levels:
        return _binned(evaluator, block, [Change([], shifts)], [event])[0]
    # An ordinal outcome's later cutpoints are further shifts of its first.
    first, change = evaluator.at_cutpoint(0), Change([], (eta - eta[0, 0]).reshape(-1, len(draws)))
    below, above = _binned(first, block, [change], [True, False])[0].reshape(2, *eta.shape)
    both = below + above
    below, above = below / both, above / both
    # Unlike a plain difference, this keeps the digits of both tails.
    between = (below[1:] * above[:-1] - below[:-1] * above[1:]).clip(0)
    totals = block.cases.sum() * np.concatenate([below[:1], between, above[-1:]])
    return np.asarray(totals if event else _others(totals))


def additive_totals(
    evaluator: Evaluator, block: Block, values: Block, variables: Sequence[tuple[list[int], int]]
) -> list[Array]:
    """The expected events as each of many variables in turn takes each of its values.

    A variable has columns of its own and a count of values, which those columns hold in the first
    rows of `values`. All the variables share one product of the whole matrix.
    """
    block, coef = evaluator.merged(without_outcomes(block, block.cases)), evaluator.draws.coef
    found: dict[int, Array] = {}
    pairs = {k: own[0] for k, (own, count) in enumerate(variables) if (len(own), count) == (1, 2)}
    if len(pairs) >= FEWEST_VARIABLES and len(evaluator.draws) > 1:
        columns = list(pairs.values())
        moves = np.asarray(values.x[:2, columns])[..., None] - np.asarray(block.x[:, columns]).T
        reach = np.abs(moves).max(axis=(0, 2)) * np.abs(coef[columns]).max(axis=1)
        small = np.flatnonzero(reach <= REACH * evaluator.family.unit)
        totals = _by_polynomial(evaluator, block, np.take(columns, small), moves[:, small])
        found.update(zip(np.take(list(pairs), small), totals, strict=True))
    for way in (_plain, _binned):
        changes = {
            k: Change(own, values.x[:count, own] @ coef[own])
            for k, (own, count) in enumerate(variables)
            if k not in found and (way is _binned or not is_binned(evaluator, len(block), count))
        }
        if changes:
            found.update(zip(changes, way(evaluator, block, list(changes.values())), strict=True))
    return [found[k] for k in range(len(variables))]


def is_binned(evaluator: Evaluator, rows: int, values: int) -> bool:
    """Whether a histogram is the quicker way to the totals of so many rows at so many values."""
    family = evaluator.family
    if len(evaluator.draws) == 1 or (family.levels and not family.implies_intercept):
        return False
    each = DEAR * family.levels if family.levels else 1 if family.has_odds_ratios else DEAR
    return rows >= FEWEST_ROWS and rows * values * each > rows * A_ROW + A_DRAW


def _others(totals: Array) -> Array:
    """For each level, the total of all the others."""
    return np.tensordot(1 - np.eye(len(totals)), totals, 1)


def _plain(
    evaluator: Evaluator, block: Block, changes: Sequence[Change], event: bool = True
) -> Sequence[Array]:
    family, coef = evaluator.family, evaluator.draws.coef
    parts = [(own, coef[own], family.shifted(shifts, event)) for own, shifts in changes]

    def of_tile(_: slice, tile: Block, eta: Array) -> tuple[Array, ...]:
        return tuple(summed(tile, _less(eta, tile, own, b)) for own, b, summed in parts)

    return list(reduce(add, evaluator.each(block, of_tile, partial(reduce, add))))


def _binned(
    evaluator: Evaluator, block: Block, changes: Sequence[Change], events: Sequence[bool] = (True,)
) -> Sequence[Array]:
    """For each change, its totals of each of the `events`, one above the other."""
    family, cases = evaluator.family, block.cases
    binary: Family = getattr(family, "binary", family)  # an ordinal outcome's at one cutpoint
    tails = [binary.mean if event else binary.complement for event in events]

    def of_draws(some: slice, draws: Draws, eta: Array) -> list[Array]:
        eta = eta.reshape(len(block), -1)
        each = ((_less(eta, block, own, draws.coef[own]), s[:, some]) for own, s in changes)
        return [_from_histogram(tails, family.unit, cases, *one) for one in each]

    return [np.hstack(same) for same in zip(*_by_draws(evaluator, block, of_draws), strict=True)]


def _reweighted(evaluator: Evaluator, block: Block, shifts: Array) -> Array:
    """Unordered levels' odds multiply, so the shifts share each row's chances. This is exact."""
    family, cases = evaluator.family, block.cases
    factors = np.ascontiguousarray(family.mean(shifts).T)  # draws by values by levels

    def of_draws(some: slice, _: Draws, eta: Array) -> Array:
        chances = np.ascontiguousarray(np.moveaxis(family.mean(eta), -1, 0))
        own, totals = factors[some], []
        for few in slices(len(own), max(TILE // (own.shape[1] * len(block)), 1)):
            sums = own[few] @ chances[few]
            totals.append(own[few] * (np.divide(cases, sums, out=sums) @ chances[few].mT))
        return np.concatenate(totals)

    return np.concatenate(_by_draws(evaluator, block, of_draws)).T


def _by_polynomial(evaluator: Evaluator, block: Block, columns: Array, moves: Array) -> Array:
    """Columns by values by draws, from each row's moves to them as values by columns by rows."""
    family, sizes = evaluator.family, np.abs(moves).max(axis=(0, 2))[:, None] + 1e-300
    nodes = NODES * family.unit
    fitter, powers = np.linalg.inv(np.vander(nodes)), [np.broadcast_to(block.cases, moves.shape)]
    for _ in nodes[1:]:
        powers.insert(0, powers[0] * (moves / sizes))

    def of_draws(_: slice, draws: Draws, eta: Array) -> Array:
        terms = np.tensordot(fitter, family.mean(eta + nodes[:, None, None]), 1)
        slopes, totals = draws.coef[columns] * sizes, np.zeros(1)
        for power, term in zip(powers[:-1], terms, strict=False):  # Horner's rule
            totals = (totals + power @ term) * slopes
        return np.asarray(totals + np.dot(block.cases, terms[-1]))

    return np.concatenate(_by_draws(evaluator, block, of_draws), axis=-1).swapaxes(0, 1)


def _by_draws[T](
    evaluator: Evaluator, block: Block, of_draws: Callable[[slice, Draws, Array], T]
) -> list[T]:
    """Visit a few draws at a time, with the eta of all the rows."""

    def task(some: slice) -> T:
        eta = evaluator.family.predictor.at_draws(block, draws := evaluator.draws[some])
        return of_draws(some, draws, eta)

    size = max(2 * TILE // max(len(block), 1024), min(held(block.x[:1]).shape[1] // 2, 128), 16)
    return thread_map(task, slices(len(evaluator.draws), size))


def _less(eta: Array, block: Block, columns: list[int], coef: Array) -> Array:
    """eta without some columns' part: a copy, if there are any."""
    if not columns:
        return eta
    x = block.x[:, columns]
    part = np.dot(x, coef) if len(columns) == 1 else x @ coef  # @ is slow for an outer product
    return np.asarray(np.subtract(eta, part, out=part))


def _from_histogram(
    tails: Sequence[Callable[[Array], Array]],
    unit: float,
    weights: Array,
    eta: Array,
    shifts: Array,
) -> Array:
    """Weighted totals of ``tail(eta + shift)``, a row for each pair. It overwrites `eta`."""
    eta += shifts[0]  # apart, the two may vary far more from draw to draw
    shifts = shifts - shifts[0]
    width, step = BIN * unit, BINS_A_STEP * BIN * unit
    # The grids lie at fixed places, so that nearly equal totals have nearly equal errors.
    low, high, least = eta.min() // width * width, eta.max(), shifts.min() // step * step
    if not max(high - low, shifts.max() - least) < WIDEST * unit:
        return np.array([np.dot(weights, tail(eta + shift)) for tail in tails for shift in shifts])
    eta -= low
    eta *= 1 / width
    bins, places = int((high - low) / width) + 3, ((shifts - least) / step).clip(0) + 1
    last = int(places.max()) + 2
    sums = low + least - step + width * np.arange(-1, bins + last * BINS_A_STEP + 1)
    counts, logs = _histogram(eta, weights, bins), []
    for tail in tails:
        chances = tail(sums.copy())  # sharing a row between two bins blurs it, so sharpen these
        chances = (chances[1:-1] - np.diff(chances, 2) / 12).clip(0)
        kernel = np.ascontiguousarray(sliding_window_view(chances, bins)[::BINS_A_STEP])
        logs.append(_cubic(np.log(np.dot(kernel, counts) + 1e-300), places))
    return np.asarray(np.exp(np.vstack(logs)))


def _histogram(places: Array, weights: Array, bins: int) -> Array:
    """Bins by draws. Each row is shared between the two bins on either side of its place."""
    draws, below = places.shape[1], places.astype(np.intp)
    places -= below
    below *= draws
    below += np.arange(draws)
    whole: Array
    if np.ptp(weights) == 0:  # counting is quicker
        whole, scale = np.bincount(below.ravel(), None, bins * draws), weights[0]
    else:
        whole, scale = np.bincount(below.ravel(), weights.repeat(draws), bins * draws), 1.0
        places *= weights[:, None]
    above = np.bincount(below.ravel(), places.ravel(), bins * draws)
    counts = whole - above
    counts[draws:] += above[:-draws]
    return np.asarray(scale * counts.reshape(bins, draws))


def _cubic(grid: Array, places: Array) -> Array:
    """Interpolate down each column, through the four nearest points."""
    a, b, c, d = grid[:-3], grid[1:-2], grid[2:-1], grid[3:]
    third, second = (d - a) / 6 + (b - c) / 2, (a + c) / 2 - b
    below = places.astype(np.intp)
    past, cells = places - below, (below - 1) * grid.shape[1] + np.arange(grid.shape[1])
    value = third.take(cells)
    for term in (second, c - b - second - third, b):
        value *= past
        value += term.take(cells)
    return np.asarray(value)
