"""Yes/no outcomes and counts of events: all that is the same under every link."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families.family import Family
from bayeslogit.core.families.loss_function import Bounded, Derivatives, Forms, LossFunction
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.predictor import by_row
from bayeslogit.core.rows import Array, Block, Rows

FACTORS = 16  # rows that share one logarithm


class Taylor(NamedTuple):
    """Each row's loss to third order, as its eta moves by s.

    What the cubic leaves out lies between ``-below * s**4`` and ``above * s**4``.
    """

    first: Array
    second: Array
    third: Array
    below: Array
    above: Array


class Binomial(Family, Bounded):
    """Each trial is an event with probability ``mean(eta)``.

    The link is `symmetric` if changing the sign of eta swaps the two outcomes.
    """

    symmetric: bool
    has_firth = starts_from_a_sample = True

    @abstractmethod
    def log_chance(self, eta: Array, event: bool) -> Array:
        """The log probability of an event, or of a non-event, accurate for eta of any size."""

    @abstractmethod
    def log_density(self, eta: Array) -> tuple[Array, Array]:
        """The log of the slope of `mean`, and that log's own slope."""

    @abstractmethod
    def derivatives(self, block: Block, eta: Array) -> tuple[float, Array, Array]:
        """At one point: the loss, and each row's first and second derivatives in full."""

    @abstractmethod
    def information(self, block: Block, eta: Array) -> tuple[Array, Array]:
        """Each row's expected second derivative, and the slope of its logarithm."""

    # For exact draws: proved bounds, for any move s of a row's eta with |s| <= `reach`

    @abstractmethod
    def chord(self, block: Block, eta: Array, reach: Array) -> Array:
        """A weight c such that the row's loss lies at least c s^2 / 2 above its tangent.

        More exactly, some curvature m(|s|) that never rises must lie below the row's own on both
        sides, and c may be at most that of m at `reach`. The curvature m must be the same at every
        reach: the envelope's proof joins the floors at a few radii by straight lines, which is
        sound only if they all lie under one function that is concave in s^2.
        """

    @abstractmethod
    def taylor(self, block: Block, eta: Array, reach: Array) -> Taylor:
        """The row's loss as a cubic, with bounds on the rest."""

    @abstractmethod
    def twin_log_odds(self, eta: Any) -> Any:
        """The event's log odds, in PyMC's own terms."""

    def nearer_tail(self, eta: Array) -> Array:
        """The `mean`, less one unless eta has a minus sign. That keeps the digits of both tails."""
        if not self.symmetric:
            return np.where(np.signbit(eta), self.mean(eta.copy()), -self.complement(eta.copy()))
        tail = self.complement(np.abs(eta))
        return np.asarray(np.negative(np.copysign(tail, eta, out=tail), out=tail))

    def likelihood(self, rows: Rows) -> tuple[Rows, LossFunction]:
        return rows, self

    def expand(self, block: Block, coef: Array, dtype: DTypeLike = float) -> Derivatives:
        loss, first, second = self.derivatives(block, self.predictor.forward(block, coef))
        gradient = self.predictor.backward(block, first)
        return loss, gradient, self.predictor.hessian(block, second, dtype), second.sum()

    def floor(self, block: Block, scale: Array, radii: Array) -> Array:
        assert block.offset is not None
        x = scale.T @ block.x.T
        weights = self.chord(block, block.offset, radii[:, None] * row_norms(x.T))
        return np.array([np.dot(x * weight, x.T) for weight in weights])

    def cubic(self, block: Block, reach: float) -> Forms:
        assert block.offset is not None
        squares = np.einsum("ij,ij->i", block.x, block.x)
        *slopes, below, above = self.taylor(block, block.offset, np.sqrt(squares) * reach)
        weights = (*slopes, squares * below, squares * above, squares)
        return Forms(block.x.T[:, None], *(weight[None] for weight in weights))

    def log_probability(self, block: Block, eta: Array) -> Array:
        if block.trials is None and self.symmetric:
            return self.log_chance(eta * by_row(2 * block.successes - 1, eta), True)
        trials = 1 if block.trials is None else block.trials
        total = np.zeros(eta.shape) + by_row(_log_orderings(block), eta)
        for event, counts in ((True, block.successes), (False, trials - block.successes)):
            rows = np.flatnonzero(counts)  # a count of zero must not meet a log of zero
            total[rows] += by_row(counts[rows], total) * self.log_chance(eta[rows], event)
        return total

    @np.errstate(over="ignore", divide="ignore")
    def inverse_probability(self, block: Block, eta: Array) -> Array:
        if block.trials is not None or not self.symmetric:
            return super().inverse_probability(block, eta)
        eta *= by_row(1 - 2 * block.successes, eta)
        chances = self.complement(eta)
        return np.asarray(np.divide(1, chances, out=chances))

    def summed_loss(self, block: Block, eta: Array) -> Array:
        return self.loss(block, eta)

    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        chance = self.mean(eta)
        if block.trials is None:
            return rng.random(chance.shape) < chance
        return rng.binomial(by_row(block.trials, chance).astype(int), chance)

    @np.errstate(over="ignore")
    def careful_loss(self, block: Block, eta: Array) -> Array:
        total = np.zeros(eta.shape[1:])
        for event, rows, counts in outcomes(block):
            total -= np.dot(counts, self.log_chance(eta[rows], event))
        return total

    def constants(self, block: Block) -> Array:
        if block.trials is None:
            return np.zeros(2)
        from scipy.special import entr

        rate = block.successes / block.trials
        orderings = _log_orderings(block) @ (block.cases / block.trials)
        return np.array([orderings, (entr(rate) + entr(1 - rate)) @ block.cases])

    def folded(self, block: Block) -> tuple[Array | float, Block]:
        """Turn each row so that its commoner outcome is the non-event: then little cancels."""
        if not self.symmetric:
            return 1.0, block
        sign = np.where(2 * block.events > block.cases, -1.0, 1.0)
        if block.single:
            return sign, replace(block, successes=np.broadcast_to(0.0, len(block)))
        rarer = np.minimum(block.events, block.cases - block.events)
        return sign, replace(block, successes=rarer, trials=block.cases, weights=None)

    def twin(self, block: Block, eta: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        parameters = {"logit_p": self.twin_log_odds(eta)}
        if block.trials is None:
            return pm.Bernoulli, parameters
        return pm.Binomial, parameters | {"n": block.trials.astype(np.int64)}


def outcomes(block: Block) -> list[tuple[bool, slice | Array, Array]]:
    """For the event and the non-event, if they occur: the rows that have it, and how often."""
    if not block.has_events:
        return [(False, slice(None), block.cases)]
    both = ((True, block.events), (False, block.cases - block.events))
    return [(event, rows, n[rows]) for event, n in both if len(rows := np.flatnonzero(n > 0))]


def sum_of_logs(factors: Array) -> Array:
    """Down each column, with one logarithm for a product of rows. The caller handles overflow."""
    groups, spare = divmod(len(factors), FACTORS)
    products = np.multiply.reduce(factors[spare:].reshape(FACTORS, groups, factors.shape[1]))
    products = np.concatenate([products, factors[:spare]]) if spare else products
    return np.asarray(np.add.reduce(np.log(products, out=products)))


def _log_orderings(block: Block) -> Array:
    """The log binomial coefficient of each row."""
    if block.trials is None:
        return np.zeros(len(block))
    from scipy.special import betaln

    failures = block.trials - block.successes
    result: Array = -np.log1p(block.trials) - betaln(block.successes + 1.0, failures + 1.0)
    return result
