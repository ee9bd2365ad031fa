"""The loss of one choice among alternatives: a multinomial's level, or a matched set's cases.

Let the alternatives have the chances p at the mode, and let a step change their eta by s, measured
from its mean under p. The loss then lies above its tangent by exactly

    log(1 + y), where y = sum(p (exp(s) - 1 - s)).

Each term of y depends on one alternative alone, and both bounds start from that.
"""

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families import softmax
from bayeslogit.core.families.binomial import FACTORS
from bayeslogit.core.families.loss_function import (
    SINGLE,
    Bounded,
    Derivatives,
    Forms,
    Rounding,
)
from bayeslogit.core.families.stacked import Stacked
from bayeslogit.core.linalg import gram
from bayeslogit.core.predictor import by_row
from bayeslogit.core.rows import ABSENT, Array, Block, Rows, stack
from bayeslogit.core.rows.parts import InMemory


class Rivals(Bounded):
    """A row holds the alternatives that were passed over, measured from the one that was chosen.

    Its loss is ``log(1 + sum(exp(eta)))``. `count` is about how many rivals a row has.
    """

    link, unit, predictor = "logit", 1.0, Stacked()
    roughness, most_width = 3.0, 64

    def __init__(self, count: float) -> None:
        self.cost = 0.75 * count + 0.2

    @property
    def move_cost(self) -> float:
        return 3.5 * self.cost

    @np.errstate(over="ignore")
    def loss(self, block: Block, eta: Array) -> Array:
        return softmax.summed_logs(block, softmax.total_odds(eta))

    def careful_loss(self, block: Block, eta: Array) -> Array:
        return np.asarray(np.dot(block.cases, softmax.log_total(eta, baseline=True)))

    def residuals(self, block: Block, eta: Array) -> Array:
        chances = softmax.chances(eta, baseline=True)
        if not block.single:
            chances *= by_row(block.cases, eta[0])
        return chances

    def expand(self, block: Block, coef: Array, dtype: DTypeLike = float) -> Derivatives:
        logs, chances, x = _centred(block.x, self.predictor.forward(block, coef))
        weights = chances * block.cases
        hessian = gram(x.reshape(len(x), -1).T, weights.ravel())
        information = np.vdot(weights[1:], 1 - chances[1:])
        return -np.dot(block.cases, logs[0]), -np.dot(x[:, 0], block.cases), hessian, information

    def comparisons(self, rows: Rows) -> Rows:
        pairs = stack(rows.sum(lambda block: [_chosen_against_rivals(block)]))
        return Rows(InMemory([pairs]), len(pairs), rows.width, rows.resolution)

    def rounding(self, block: Block, tile: int) -> Rounding:
        """A row's eta have sizes up to ``length * |z| + |offset|``, and their log total magnifies
        no error. Every operation is given 4 units or more, and each term of a sum one.
        """
        assert block.offset is not None
        terms, (_, rivals, width) = min(len(block), tile), block.x.shape
        summed = terms // FACTORS + 2 * FACTORS if block.single else terms
        sizes = np.abs(block.offset * (block.offset > -ABSENT / 2)).max(axis=1)
        fixed = (width + 5) * (block.cases @ sizes) + (13 + rivals) * block.cases.sum()
        per_length = (width + 5) * (block.cases @ self.predictor.sds(block))
        return fixed * SINGLE, per_length * SINGLE, (summed + 12) * SINGLE

    def floor(self, block: Block, scale: Array, radii: Array) -> Array:
        """Where |s| <= a, a term of y is at least p s^2 times (exp(-a) - 1 + a) / a^2.

        Those bounds add up to at most some Y. Below it, log(1 + y) >= y log(1 + Y) / Y.
        """
        assert block.offset is not None
        _, chances, x = _centred(block.x, block.offset.T)
        x = scale.T @ x.reshape(len(x), -1)
        lengths = np.sqrt(np.einsum("ji,ji->i", x, x)).reshape(chances.shape)
        reach = np.maximum(radii[:, None, None] * lengths, 1e-4)  # further is only lower
        terms = chances * (np.expm1(-reach) + reach)
        most = terms.sum(axis=1, keepdims=True)
        weights = terms / reach**2 * (2 * block.cases * np.log1p(most) / most)
        return np.array([np.dot(x * weight.ravel(), x.T) for weight in weights])

    def cubic(self, block: Block, reach: float) -> Forms:
        """Each alternative adds p (s^2 / 2 + s^3 / 6) to y, and a rest that is not negative.

        That rest is at most p s^4 (4 + exp|s|) / 120. And log(1 + y) lies below y by at most
        y^2 / 2, where each term of y is at most p s^2 (2 + exp|s|) / 6.
        """
        assert block.offset is not None
        logs, chances, x = _centred(block.x, block.offset.T)
        squares, first = np.einsum("jki,jki->ki", x, x), np.zeros(chances.shape)
        first[0], second = -block.cases, chances * block.cases
        # In logs, as a chance may underflow although its alternative is within reach.
        grown = np.exp(np.minimum(logs + reach * np.sqrt(squares), 100))
        terms = (2 * chances + grown) / 6
        below = terms * (_greatest_square(x, terms) * block.cases / 2)
        above = (4 * chances + grown) * squares * (block.cases / 120)
        return Forms(x, first, second, second, below, above, squares)


def _centred(rivals: Array, eta: Array) -> tuple[Array, Array, Array]:
    """The alternatives' log chances, their chances, and their terms measured from their mean.

    The chosen alternative comes first. The axes are terms, alternatives and rows.
    """
    rows, count, width = rivals.shape
    logs = np.vstack([np.zeros(rows), eta]) - softmax.log_total(eta, baseline=True)
    chances, x = np.exp(logs), np.zeros((width, count + 1, rows))
    x[:, 1:] = rivals.T
    x -= np.einsum("jki,ki->ji", x, chances)[:, None]
    return logs, chances, x


def _greatest_square(x: Array, weights: Array) -> Array:
    """By row, a bound on the weighted sum of (x . z)^2 where |z| = 1: a Frobenius norm."""
    roots = np.multiply(x.T, np.sqrt(weights.T)[..., None], order="C")
    products = roots @ roots.mT if x.shape[1] < len(x) else roots.mT @ roots
    return np.asarray(np.sqrt(np.einsum("ijk,ijk->i", products, products)))


def _chosen_against_rivals(block: Block) -> Block:
    assert block.offset is not None
    x = -block.x[block.offset > -ABSENT / 2]
    return Block(x, np.ones(len(x)))
