"""An ordinal model's loss: each case lies between two cutpoints."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.families.loss_function import Derivatives, LossFunction
from bayeslogit.core.families.stacked import Stacked
from bayeslogit.core.predictor import by_row
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.ordered import Ordered
from bayeslogit.core.rows import ABSENT, Array, Block, Indexed, Rows

# A smaller difference of two probabilities may have lost too many digits, by bytes in a number.
LEAST_PLAIN = {8: 1e-5, 4: 2e-3}
CERTAIN = np.array([1e-17, 1 - 1e-16])  # further out, exponentials are slow and change nothing


class Between(LossFunction):
    """A row's probability is F(upper) - F(lower). Its two linear predictors come in that order."""

    predictor = Stacked()

    def __init__(self, binary: Binomial, levels: int) -> None:
        self.binary, self.levels = binary, levels
        self.link, self.unit, self.cost = binary.link, binary.unit, 2 * binary.cost + 4

    def paired(self, block: Block) -> Block:
        """The user's rows, with the columns of both linear predictors."""
        level, width = block.successes.astype(int), block.x.shape[1]
        x = np.zeros((2, len(block), width + self.levels - 1))
        offset = np.repeat([[ABSENT], [-ABSENT]], len(block), axis=1)
        for side, rows in enumerate(map(np.flatnonzero, (level < self.levels - 1, level > 0))):
            x[side, rows, :width], x[side, rows, width + level[rows] - side] = -block.x[rows], 1
            offset[side, rows] = 0 if block.offset is None else -block.offset[rows]
        indexed = tuple(Indexed(codes, -z) for codes, z in block.indexed)
        return replace(block, x=x.swapaxes(0, 1), offset=offset.T, indexed=indexed)

    def loss(self, block: Block, eta: Array) -> Array:
        return np.asarray(-np.dot(block.cases, quick_log_between(self.binary, eta)))

    @np.errstate(over="ignore")
    def careful_loss(self, block: Block, eta: Array) -> Array:
        return np.asarray(-np.dot(block.cases, log_between(self.binary, *eta)))

    def residuals(self, block: Block, eta: Array) -> Array:
        log_chances = quick_log_between(self.binary, eta)
        with np.errstate(over="ignore"):
            return self._first(block, eta, log_chances)[0]

    def derivatives(self, block: Block, eta: Array) -> tuple[float, Array, Array]:
        """At one point: the loss, and by row its gradient and its Hessian in the two eta."""
        log_chances = log_between(self.binary, *eta)
        first, slopes = self._first(block, eta, log_chances)
        second = first * first[:, None] / block.cases
        second[[0, 1], [0, 1]] += first * slopes
        with np.errstate(over="ignore"):
            return float(-np.dot(block.cases, log_chances)), first, second

    def expand(self, block: Block, coef: Array, dtype: DTypeLike = float) -> Derivatives:
        loss, first, second = self.derivatives(block, self.predictor.forward(block, coef))
        x = block.x.swapaxes(0, 1)
        hessian = (x.mT @ np.einsum("abi,bij->aij", second, x)).sum(axis=0)
        return loss, self.predictor.backward(block, first), hessian, second.sum()

    def start(self, width: int) -> Array:
        cutpoints = self.binary.linear(np.arange(1, self.levels) / self.levels)
        return np.append(np.zeros(width - len(cutpoints)), cutpoints)

    def comparisons(self, rows: Rows) -> Rows:
        return replace(rows.seen_through(self._constraints), count=2 * rows.count, growth=1)

    def factorised(self, rows: Rows, prior: Prior) -> tuple[Rows, LossFunction, Prior] | None:
        """Under the logit link, a case is two logistic rows and a term in its level's gap:

        sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a)).
        """
        if not isinstance(self.binary, Logit):
            return None
        cases, count = rows.sum(self._tally)
        binary = replace(rows.seen_through(self._binary_rows), count=int(count), growth=1).held()
        if isinstance(prior, Ordered):
            prior = replace(prior, counts=prior.counts + cases[1:-1])
        return binary, self.binary, prior

    def _tally(self, block: Block) -> tuple[Array, int]:
        level = block.successes.astype(int)
        middle = np.count_nonzero(level % (self.levels - 1))
        return np.bincount(level, block.cases, self.levels), len(block) + int(middle)

    def _constraints(self, block: Block) -> Block:
        """The yes/no rows, and rows that order the cutpoints, as an empty level has no others."""
        rows, steps = self._binary_rows(block), np.eye(block.x.shape[2])[1 - self.levels :]
        steps = np.diff(steps, axis=0)
        return Block(np.vstack([rows.x, steps]), np.append(rows.successes, np.ones(len(steps))))

    def _binary_rows(self, block: Block) -> Block:
        """An event at each case's upper cutpoint, and a non-event at its lower one."""
        assert block.offset is not None
        rows, side = np.nonzero(block.successes[:, None] != [self.levels - 1, 0])
        x, offset = block.x[rows, side], block.offset[rows, side]
        rest = replace(block, x=block.x[:, :0, 0], offset=None)[rows]
        return replace(rest, x=x, successes=1.0 - side, offset=offset)

    def _first(self, block: Block, eta: Array, log_chances: Array) -> tuple[Array, Array]:
        """The gradient, which is zero for cutpoints out of order, and the log density's slopes."""
        log_density, slopes = self.binary.log_density(eta)
        log_chances = np.where(log_chances > -np.inf, log_chances, np.inf)
        log_density -= log_chances
        first = np.exp(np.minimum(log_density, 50, out=log_density), out=log_density)
        first *= by_row(block.cases, eta[0])
        first[0] *= -1
        return first, slopes


def quick_log_between(binary: Binomial, eta: Array) -> Array:
    """`log_between` the two eta, from the plain difference wherever that keeps enough digits."""
    low, high = binary.linear(CERTAIN).tolist()
    chances, least = np.subtract(*binary.mean(np.clip(eta, low, high))), LEAST_PLAIN[eta.itemsize]
    if not (small := ~(chances > least)).any():
        return np.asarray(np.log(chances, out=chances))
    result = np.log(np.maximum(chances, least, out=chances), out=chances)
    with np.errstate(over="ignore"):
        result[small] = log_between(
            binary, eta[0][small].astype(float), eta[1][small].astype(float)
        )
    return np.asarray(result)


@np.errstate(all="ignore")
def log_between(binary: Binomial, upper: Array, lower: Array) -> Array:
    """log(F(upper) - F(lower)), in logs throughout. Minus infinity if they are out of order."""
    below, above = binary.log_chance(upper, True), binary.log_chance(lower, False)
    overlap = binary.log_chance(lower, True) + binary.log_chance(upper, False) - below - above
    return np.asarray(np.fmax(below + above + np.log(-np.expm1(overlap)), -np.inf))
