"""The one loop over rows and draws. Every analysis reaches the rows through it.

An array of rows by draws can be far larger than memory, so it exists only a tile at a time. In
every array here the rows are the last axis but one, and any axis before them passes through.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from bayeslogit.analysis.distinct import distinct, slices
from bayeslogit.analysis.quadrature import Parabola, Quadrature
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.progress import Progress
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.core.rows.coded import held
from bayeslogit.core.threads import thread_map

MANY_ROWS = 50_000  # fits to fewer rows never take the shortcut
TASK = 256  # rows that one thread takes at a time
SILENT = Progress()

type OfTile = Callable[[Block, Array], Array]  # of some rows and their eta, which it may overwrite

join_rows = partial(np.concatenate, axis=-2)


@dataclass(frozen=True)
class Evaluator:
    """Draws, and the family that turns them into probabilities. It holds none of the rows."""

    family: Family
    draws: Draws
    fitted_rows: int = 0

    def eta(self, block: Block) -> Array:
        """The linear predictor of a few rows, as rows by draws."""
        return self.family.predictor.at_draws(block, self.draws)

    def paired(self, block: Block, draws: Array) -> Array:
        """Each row's eta under a draw of its own, given by position."""
        at_draws = self.family.predictor.at_draws
        tiles = (at_draws(block[rows], self.draws[draws[rows]]) for rows in slices(len(block), 128))
        return np.concatenate([np.diagonal(eta, 0, -2, -1) for eta in tiles], axis=-1)

    def chance(self, block: Block, eta: Array, event: bool = True) -> Array:
        """The probability of the event, or of the non-event, as a function of a tile."""
        return self.family.mean(eta) if event else self.family.complement(eta)

    def each[T, U](
        self,
        block: Block,
        of_tile: Callable[[slice, Block, Array], T],
        join: Callable[[list[T]], U],
        bar: Progress = SILENT,
    ) -> list[U]:
        """Call `of_tile` with each tile's place, rows and eta, and `join` each task's results."""
        # A wide model's tile has more rows, to repay reading all its coefficients.
        cells = len(self.draws) * (self.family.levels or 1)
        size = max(TILE // cells, min(len(self.draws.coef) // 2, 128), 1)
        tiles = slices(len(block), size)

        def task(own: slice) -> U:
            found = [of_tile(rows, tile := block[rows], self.eta(tile)) for rows in tiles[own]]
            bar.update(tiles[own][-1].stop - tiles[own][0].start)
            return join(found)

        return thread_map(task, slices(len(tiles), max(TASK // size, 1)))

    def whole(self, block: Block, value: OfTile, bar: Progress = SILENT) -> Array:
        """The value of every row under every draw."""
        leading = value(block[:1], self.eta(block[:1])).shape[:-2]
        values = np.empty((*leading, len(block), len(self.draws)))

        def fill(rows: slice, tile: Block, eta: Array) -> None:
            values[..., rows, :] = value(tile, eta)

        self.each(block, fill, len, bar)
        return values

    def by_row(
        self,
        block: Block,
        at_draws: OfTile,
        at_points: OfTile | None = None,
        finish: Callable[[Array], Array] = np.asarray,
        bar: Progress = SILENT,
    ) -> Array:
        """A table of statistics with a row for each row.

        `at_draws` works them out from all the draws, and `finish` may complete that work on a few
        hundred rows at once. `at_points` gets narrow rows' eta at the quadrature's three points
        instead, and gives NaN for a row that needs the draws after all.
        """
        if at_points is not None and (rule := self._quadrature(block)):

            def narrow_rows(rows: slice) -> Array:
                narrow, sd, _ = rule.spread(tile := block[rows])
                with np.errstate(all="ignore"):  # the other rows' values are dropped
                    table = at_points(tile, rule.eta(tile, sd))
                table[~narrow] = np.nan
                return table

            table = join_rows(thread_map(narrow_rows, slices(len(block), TILE // 8)))
            rest = np.flatnonzero(np.isnan(table[:, 0]))
            bar.update(len(block) - len(rest))
            if len(rest):
                table[rest] = self.by_row(block[rest], at_draws, None, finish, bar)
            return table
        first, place = distinct(_numbers(block, block.successes, block.trials, block.weights))
        bar.update(len(block) - len(first))
        tables = self.each(
            block[first], lambda _, *tile: at_draws(*tile), lambda t: finish(join_rows(t)), bar
        )
        return np.asarray(join_rows(tables)[..., place, :])

    def mean_chance(self, block: Block, bar: Progress = SILENT) -> Array:
        """Each row's posterior mean probability."""

        def at_draws(tile: Block, eta: Array) -> Array:
            return np.asarray(self.family.mean(eta).mean(axis=-1, keepdims=True))

        def at_points(tile: Block, eta: Array) -> Array:
            parabola = Parabola.through(self.family.mean(eta))
            return parabola.checked(parabola.mean)

        return self.by_row(without_outcomes(block), at_draws, at_points, bar=bar)[..., 0]

    def total(
        self, block: Block, value: OfTile, summed: OfTile | None = None, like: Array | None = None
    ) -> Array:
        """For each draw, the sum of `value` over the rows, times their weights.

        `summed` may give a tile's sum more quickly. `like` is `narrow` for the rows of a total
        that will be compared with this one.
        """

        def weighted(tile: Block, eta: Array) -> Array:
            values = value(tile, eta)  # dot lets go of the GIL, but is slow with a leading axis
            return np.asarray((np.dot if values.ndim == 2 else np.matmul)(weights_of(tile), values))

        if not (rule := self._quadrature(block)):
            return self.plain_total(block, summed or weighted)
        narrow, sd, loadings = rule.spread(block, like)
        values = value(block, rule.eta(block, sd * narrow))
        values[~narrow] = 0
        total = rule.total(Parabola.through(values), weights_of(block), sd, loadings)
        if not narrow.all():
            total += self.plain_total(block[~narrow], summed or weighted)
        return total

    def plain_total(self, block: Block, summed: OfTile) -> Array:
        """Add up the tiles' weighted sums, with every distinct row evaluated at every draw."""
        if len(self.draws) > 1:  # or finding the copies would take longer than evaluating them
            first, place = distinct(_numbers(block, block.successes, block.trials))
            block = replace(block[first], weights=np.bincount(place, weights_of(block)))
        return add_up(self.each(block, lambda _, *tile: summed(*tile), add_up))

    def additive_totals(
        self, block: Block, values: Block, changes: Sequence[tuple[Array, int]]
    ) -> list[Array]:
        """The expected events as each of many variables in turn takes each of its values.

        A variable has columns of its own and a count of values, which those columns hold in the
        first rows of `values`. All the variables share one product of the whole matrix.
        """
        coef, parts = self.draws.coef, []
        for columns, count in changes:
            own = values.x[:count, columns]
            summed = self.family.shifted((own - own[0]) @ coef[columns], True)
            parts.append((columns, own[0], coef[columns], summed))

        def of_tile(tile: Block, eta: Array) -> Array:
            totals = []
            for columns, first, own, summed in parts:
                moved = np.dot(first - tile.x[:, columns], own)
                totals.append(summed(tile, np.add(moved, eta, out=moved)))
            return join_rows(totals)

        totals = self.plain_total(without_outcomes(block, block.cases), of_tile)
        return np.split(totals, np.cumsum([count for _, count in changes[:-1]]), axis=-2)

    def narrow(self, block: Block) -> Array:
        """Which rows take the shortcut."""
        rule = self._quadrature(block)
        return rule.spread(block)[0] if rule else np.zeros(len(block), bool)

    def is_simple(self, block: Block) -> bool:
        """Whether a row has one linear predictor, of the coefficients alone."""
        return self.family.levels is None and not block.indexed

    def _quadrature(self, block: Block) -> Quadrature | None:
        terms, draws = self.draws.coef.shape
        many = self.fitted_rows >= MANY_ROWS and draws > 4 * terms
        return self._rule if many and self.is_simple(block) else None

    @cached_property
    def _rule(self) -> Quadrature:
        return Quadrature.of(self.family, self.draws.coef)


def add_up(arrays: list[Array]) -> Array:
    return reduce(np.add, arrays)


def without_outcomes(block: Block, weights: Array | None = None) -> Block:
    """The rows' predictors alone, so that rows which differ only in their outcomes are the same."""
    return replace(block, successes=np.zeros(len(block)), trials=None, weights=weights)


def weights_of(block: Block) -> Array:
    return np.ones(len(block)) if block.weights is None else block.weights


def predictors(block: Block) -> Array:
    """Every number that a row's eta depends on, as a matrix."""
    return _numbers(block)


def _numbers(block: Block, *others: Array | None) -> Array:
    indexed = (array for term in block.indexed for array in term)
    beside = [array for array in (block.offset, *indexed, *others) if array is not None]
    return np.column_stack([held(block.x), *beside]) if beside else held(block.x)
