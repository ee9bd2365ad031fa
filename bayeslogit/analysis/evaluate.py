"""The one loop over rows and draws. Every analysis reaches the rows through it.

An array of rows by draws can be far larger than memory, so it exists only a tile at a time. In
every array here the rows are the last axis but one, and any axis before them passes through.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from bayeslogit.analysis.distinct import distinct, slices
from bayeslogit.analysis.quadrature import Parabola, Quadrature
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.progress import Progress
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.core.rows.coded import held
from bayeslogit.core.rows.sums import add
from bayeslogit.core.threads import thread_map

MANY_ROWS = 5000  # fits to fewer rows never take the quadrature
ROWS_A_PARAMETER = 100  # with fewer, hardly a row is narrow
MOST_LEVELS = 8  # of an outcome, beyond which the quadrature has too many points
TASK = 256  # rows that one thread takes at a time
SILENT = Progress()

type OfTile = Callable[[Block, Array], Array]  # of some rows and their eta, which it may overwrite

join_rows = partial(np.concatenate, axis=-2)


class Statistics(NamedTuple):
    """So many statistics of a row's probability: from its draws, or from the quadrature."""

    width: int
    of_chances: Callable[[Array], Array]
    of_parabola: Callable[[Parabola], list[Array]]


@dataclass(frozen=True)
class Evaluator:
    """Draws, and the family that turns them into probabilities. It holds none of the rows."""

    family: Family
    draws: Draws
    fitted_rows: int = 0

    @cached_property
    def typical(self) -> "Evaluator":
        """For rows without group effects."""
        return replace(self, draws=Draws(self.draws.coef)) if self.draws.effects else self

    def at_cutpoint(self, k: int) -> "Evaluator":
        """Of an ordinal outcome: one whose `eta` is only that of this cutpoint."""
        assert self.family.levels is not None
        slopes = len(self.draws.coef) - self.family.levels + 1
        coef = self.draws.coef[[*range(slopes), slopes + k]]
        return replace(self, draws=replace(self.draws, coef=coef))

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
        fewest: int = 1,
    ) -> list[U]:
        """Call `of_tile` with each tile's place, rows and eta, and `join` each task's results.

        A tile has at least the `fewest` rows that repay the size of its result.
        """
        # A wide model's tile has more rows, to repay reading all its coefficients.
        cells = len(self.draws) * (self.family.levels or 1)
        size = max(TILE // cells, min(held(block.x[:1]).shape[1] // 32 * 16, 128), fewest)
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
        hundred rows at once. `at_points` gets narrow rows' eta at the quadrature's points
        instead, and gives NaN for a row that needs the draws after all.
        """
        if at_points is not None and (rule := self._rule):

            def narrow_rows(rows: slice) -> Array:
                spread = rule.spread(tile := block[rows])
                with np.errstate(all="ignore"):  # the other rows' values are dropped
                    table = at_points(tile, rule.skewed(spread))
                table[..., ~spread.narrow, :] = np.nan
                bar.update(int(np.count_nonzero(~_lacks(table))))
                return table

            table = join_rows(thread_map(narrow_rows, self._spread_tiles(block)))
            rest = np.flatnonzero(_lacks(table))
            if len(rest):
                table[..., rest, :] = self.by_row(block[rest], at_draws, None, finish, bar)
            return table
        first, place = distinct(_numbers(block, block.successes, block.trials, block.weights))
        bar.update(len(block) - len(first))
        tables = self.each(
            block[first], lambda _, *tile: at_draws(*tile), lambda t: finish(join_rows(t)), bar
        )
        return np.asarray(join_rows(tables)[..., place, :])

    def chance_table(self, block: Block, statistics: Statistics, bar: Progress = SILENT) -> Array:
        """`by_row`, for statistics of each row's probability."""

        def at_draws(_: Block, eta: Array) -> Array:
            return statistics.of_chances(self.family.mean(eta))

        def at_points(_: Block, eta: Array) -> Array:
            assert self._rule is not None
            parabola = Parabola.through(self.family.mean(eta))
            return parabola.checked(self._rule.most_bend, *statistics.of_parabola(parabola))

        return self.by_row(block, at_draws, at_points, bar=bar)

    def mean_chance(self, block: Block, bar: Progress = SILENT) -> Array:
        """Each row's posterior mean probability."""
        mean = Statistics(1, lambda p: p.mean(axis=-1, keepdims=True), lambda p: [p.mean])
        return self.chance_table(without_outcomes(block), mean, bar)[..., 0]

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

        if not (rule := self._rule_for_totals(block)):
            return self.plain_total(block, summed or weighted)
        narrow = np.empty(len(block), bool)

        def form(rows: slice) -> tuple[Array, Array, Array]:
            tile, before = block[rows], None if like is None else like[rows]
            spread = rule.spread(tile, before)
            with np.errstate(all="ignore"):  # the other rows' values are dropped
                values = value(tile, spread.eta)
                narrow[rows] = rule.summable(spread, values, weights_of(tile), before)
            values[..., ~narrow[rows], :] = 0
            return rule.form(spread, values, weights_of(tile))

        total = rule.at_draws(*reduce(add, map(form, self._spread_tiles(block))))
        if not narrow.all():
            total += self.plain_total(block[~narrow], summed or weighted)
        return total

    def plain_total(self, block: Block, summed: OfTile) -> Array:
        """Add up the tiles' weighted sums, with every distinct row evaluated at every draw."""
        return add_up(self.each(self.merged(block), lambda _, *tile: summed(*tile), add_up))

    def narrow(self, block: Block) -> Array:
        """Which rows take the quadrature in a total of their chances."""
        if not (rule := self._rule_for_totals(block)):
            return np.zeros(len(block), bool)

        @np.errstate(all="ignore")
        def of_tile(tile: Block) -> Array:
            spread = rule.spread(tile)
            if self.family.has_odds_ratios:  # whose chances are never too steep
                return spread.narrow
            return rule.summable(spread, self.family.mean(spread.eta), weights_of(tile), None)

        return np.concatenate([of_tile(block[rows]) for rows in self._spread_tiles(block)])

    def merged(self, block: Block) -> Block:
        """The distinct rows, with the weights of all their copies."""
        if len(self.draws) == 1:  # finding the copies would take longer than evaluating them
            return block
        first, place = distinct(_numbers(block, block.successes, block.trials))
        return replace(block[first], weights=np.bincount(place, weights_of(block)))

    def _spread_tiles(self, block: Block) -> list[slice]:
        cells = self.draws.width * (self.family.levels or 1)
        return slices(len(block), int(np.clip(4 * TILE // cells, 512, TILE // 8)))

    def _rule_for_totals(self, block: Block) -> Quadrature | None:
        """A total costs each row the square of the width, which many groups make too much."""
        levels = self.family.levels or 1
        plain = len(self.draws) * (held(block.x[:1]).shape[1] + 60)
        return self._rule if 2 * levels * self.draws.width**2 <= plain else None

    @cached_property
    def _rule(self) -> Quadrature | None:
        width = self.draws.width
        if self.fitted_rows < max(MANY_ROWS, ROWS_A_PARAMETER * width):
            return None
        if len(self.draws) <= 4 * width or (self.family.levels or 0) > MOST_LEVELS:
            return None
        return Quadrature.of(self.family, self.draws)


def _lacks(table: Array) -> Array:
    """Which rows have NaN in their first column, under any leading axis."""
    return np.asarray(np.isnan(table[..., 0]).reshape(-1, table.shape[-2]).any(axis=0))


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
