"""The likelihood of a whole group, with the effects that are its own integrated out.

The integral runs over one standardised effect at a time, the coarsest first, so it costs no more
for a school with many classes than for as many rows in one. It is adaptive: a parabola stands in
for each row's log likelihood, and gives each effect a centre and a scale, given the earlier ones.

The points are evenly spaced quantiles of that normal law, shifted so that one of them is the
posterior draw's own effect. One over the result then has, over the posterior, exactly the mean of
one over the true integral, which is all that leave-one-out needs. So fewer points add noise, and
show in the Pareto k, but they add no bias, as Gauss-Hermite points would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslogit.analysis.checks.together import starts_of
from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.evaluate import Evaluator, weights_of
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.rows import TILE, Array, Block

MOST_POINTS = 36  # at which a row is evaluated under one draw
MOST_A_COLUMN = 8
PILOT_DRAWS = 64
NARROW = 0.12  # the typical sd of eta in a level that needs only one point, in log odds


@dataclass(frozen=True)
class Marginal:
    """`roots` has a root of the covariance of each term to integrate, by the term's position.

    Each of those terms is nested in the one before. The other terms keep their drawn effects.
    """

    evaluator: Evaluator
    roots: dict[int, Array]

    @property
    def is_rough(self) -> bool:
        """Whether there are so many columns that each gets only a few points."""
        return sum(map(len, self.roots.values())) > 2

    def log_likelihood(
        self, block: Block, groups: Array, rng: np.random.Generator | None = None
    ) -> Array:
        """Groups by draws. The rows are sorted by group, and then by each term in turn.

        With `rng` the points are shifted at random, and the likelihood itself has no bias.
        """
        family, draws = self.evaluator.family, self.evaluator.draws
        codes = [groups] + [block.indexed[k].codes for k, root in self.roots.items() for _ in root]
        starts = list(map(starts_of, codes))
        parabolas, most = self._parabolas(block, starts[-1]) if self.roots else (None, 0)
        found = []
        for some in slices(len(draws), max(TILE // len(block), min(2**21 // len(block), 32), 1)):
            eta = family.predictor.at_draws(block, draws[some])
            if parabolas is None:
                found.append(family.joint_log_probability(block, eta, starts[0]))
                continue
            loadings, drawn = [], []
            for k, root in self.roots.items():
                levels, z = block.indexed[k]
                effects = draws.effects[k][:, levels[starts_of(levels)], some]
                loadings += list(np.einsum("ri,ijd->jrd", z, root[..., some]))
                drawn += list(np.einsum("dji,ild->jld", self._inverses[k][some], effects))
            integral = _Integral(family, block, starts, loadings, drawn, most, rng)
            found.append(integral.at(eta, *parabolas))
        return np.hstack(found)

    def _parabolas(self, block: Block, starts: Array) -> tuple[tuple[Array, Array, Array], int]:
        """Each row's mean eta, and its log likelihood's mean slope and curvature about that.

        With them comes the most points that a column needs. Where each level's eta are narrow,
        the parabolas are so close that the draw's own effect is enough.
        """
        family, draws = self.evaluator.family, self.evaluator.draws
        at_draws = partial(family.predictor.at_draws, block)
        centre, pilot = at_draws(self._mean), at_draws(draws[:: max(len(draws) // PILOT_DRAWS, 1)])
        reach = np.sqrt(3 * np.mean(_shift(pilot - centre) ** 2, axis=1) + 1e-6)
        steps = family.predictor.sign * np.outer(reach, [-1, 0, 1])
        low, middle, high = family.log_probability(block, centre + steps).T * weights_of(block)
        slope, curvature = (high - low) / (2 * reach), (2 * middle - low - high) / reach**2
        variances = np.add.reduceat(reach**2 / 3, starts) / np.diff(starts, append=len(block))
        most = 1 if variances.max() < (NARROW * family.unit) ** 2 else MOST_A_COLUMN
        return (centre, slope[:, None], curvature.clip(0)[:, None]), most

    @cached_property
    def _mean(self) -> Draws:
        return self.evaluator.draws.mean()

    @cached_property
    def _inverses(self) -> dict[int, Array]:
        """As draws by columns by columns. The columns' units may differ greatly."""
        sds = {k: np.linalg.norm(root, axis=1).T + 1e-150 for k, root in self.roots.items()}
        return {
            k: np.linalg.pinv(root.transpose(2, 0, 1) / sds[k][..., None]) / sds[k][:, None]
            for k, root in self.roots.items()
        }


@dataclass
class _Integral:
    """Over standard normal effects, one for each level of each column.

    Column c adds `loadings[c]` times its effect to a row, its levels begin at the rows
    `starts[c + 1]`, and `drawn[c]` are its effects in the posterior draws.
    """

    family: Family
    block: Block
    starts: list[Array]
    loadings: list[Array]
    drawn: list[Array]
    most: int
    rng: np.random.Generator | None

    def __post_init__(self) -> None:
        rows = np.arange(len(self.block))
        self.level_of = [np.searchsorted(own, rows, "right") - 1 for own in self.starts[1:]]
        self.laws: dict[int, tuple[Array, list[Array], Array]] = {}
        self.points: list[list[tuple[Array, Array]]] = []

    def at(self, eta: Array, centre: Array, slope: Array, curvature: Array) -> Array:
        """The log integral of each group, given eta at the drawn effects."""
        sign, columns = self.family.predictor.sign, range(len(self.drawn))
        own = sum(self.loadings[c] * self.drawn[c][self.level_of[c]] for c in columns)
        without = eta - sign * own
        self._eliminate(slope - curvature * sign * _shift(without - centre), curvature)
        count = min(int(MOST_POINTS ** (1 / len(columns))), self.most)
        self.points = [self._points(c, count) for c in columns]
        return self._over(0, without, [])

    def _eliminate(self, slope: Array, curvature: Array) -> None:
        """Gaussian elimination from the last column: each one's law, given those before it."""
        gradient = [slope * a for a in self.loadings]
        hessian = [[curvature * a * b for b in self.loadings] for a in self.loadings]
        finer = np.arange(len(self.block))
        for c in reversed(range(len(gradient))):
            places, finer = np.searchsorted(finer, self.starts[c + 1]), self.starts[c + 1]
            *gradient, pull = (np.add.reduceat(g, places) for g in gradient)
            *hessian, last = ([np.add.reduceat(h, places) for h in row] for row in hessian)
            variance = 1 / (1 + last.pop())
            mean, slopes = pull * variance, [h * variance for h in last]
            self.laws[c] = mean, slopes, np.sqrt(variance)
            gradient = [g - h * mean for g, h in zip(gradient, last, strict=True)]
            hessian = [
                [entry - h * s for entry, s in zip(row, slopes, strict=False)]
                for row, h in zip(hessian, last, strict=True)
            ]

    def _centre(self, c: int, earlier: Sequence[Array]) -> Array:
        (mean, slopes, _), first = self.laws[c], self.starts[c + 1]
        moves = (s * earlier[k][self.level_of[k][first]] for k, s in enumerate(slopes))
        return np.asarray(mean - sum(moves))

    def _points(self, c: int, count: int) -> list[tuple[Array, Array]]:
        """Each point's distance from the centre, and the log of its weight."""
        scale = self.laws[c][2] * count**0.3  # more points can afford to cover a skewed law's tail
        own = (self.drawn[c] - self._centre(c, self.drawn)) / scale
        if self.rng is not None:
            own = self.rng.standard_normal(own.shape)
        shifted = (ndtri((ndtr(own) + j / count) % 1).clip(-8, 8) for j in range(1, count))
        return [(scale * z, np.log(scale / count) + z**2 / 2) for z in (own, *shifted)]

    def _over(self, c: int, eta: Array, earlier: list[Array]) -> Array:
        """Integrate column c and the later ones, for each level of the column before."""
        if c == len(self.drawn):
            return self.family.joint_log_probability(self.block, eta, self.starts[c])
        centre, terms = self._centre(c, earlier), []
        for step, log_weight in self.points[c]:
            effect = centre + step
            move = self.loadings[c] * (self.family.predictor.sign * effect)[self.level_of[c]]
            inner = self._over(c + 1, eta + move, [*earlier, effect])
            terms.append(log_weight - effect**2 / 2 + inner)
        top = np.max(terms, axis=0)
        total = top + np.log(np.exp(terms - top).sum(axis=0))
        return np.add.reduceat(total, np.searchsorted(self.starts[c + 1], self.starts[c]))


def _shift(change: Array) -> Array:
    """A change in eta as rows by draws: the mean over a row's linear predictors."""
    return np.asarray(change.reshape(-1, *change.shape[-2:]).mean(axis=0))
