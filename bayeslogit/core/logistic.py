"""The logistic likelihood, accurate for log odds of any size.

Sums over rows use `np.dot`: the `@` operator keeps the GIL when its result is small.
"""

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.rows import Array, Block


def sigmoid(log_odds: Array) -> Array:
    """The probability that goes with these log odds."""
    with np.errstate(over="ignore"):
        probability: Array = 1 / (1 + np.exp(-log_odds))
    return probability


def softplus(log_odds: Array) -> Array:
    """log(1 + exp(s)): minus the log probability of a non-event."""
    loss: Array = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return loss


def variance(log_odds: Array) -> Array:
    """p (1 - p): the second derivative of softplus."""
    odds = np.exp(-np.abs(log_odds))
    result: Array = odds / (1 + odds) ** 2
    return result


def log_likelihood(block: Block, coef: Array) -> Array:
    """The log probability of one copy of each row, for one vector or for draws of `coef`."""
    log_odds = block.predictor(coef)
    if block.trials is None:
        return -softplus(np.where(block.successes > 0, -log_odds, log_odds))
    failures = block.trials - block.successes
    loss = block.successes * softplus(-log_odds) + failures * softplus(log_odds)
    result: Array = log_orderings(block) - loss
    return result


def log_orderings(block: Block) -> Array:
    """The log binomial coefficient of each row."""
    if block.trials is None:
        return np.zeros(len(block))
    from scipy.special import betaln

    failures = block.trials - block.successes
    result: Array = -np.log1p(block.trials) - betaln(block.successes + 1.0, failures + 1.0)
    return result


def constants(block: Block) -> Array:
    """Two sums that no coefficient changes: the log binomial coefficients, and the least loss.

    The first completes the evidence, and the second turns a loss into a deviance.
    """
    if block.trials is None:
        return np.zeros(2)
    from scipy.special import entr

    rate = block.successes / block.trials
    orderings = log_orderings(block) @ (block.cases / block.trials)
    return np.array([orderings, (entr(rate) + entr(1 - rate)) @ block.cases])


def loss_derivatives(
    block: Block, coef: Array, dtype: DTypeLike = float
) -> tuple[float, Array, Array, float]:
    """Minus the log-likelihood, its gradient, its Hessian, and the sum of the IRLS weights."""
    log_odds = block.predictor(coef)
    odds, _, observed, residual, weights = _by_rarer_outcome(block, log_odds)
    loss = block.cases @ np.log1p(odds) + observed @ np.abs(log_odds)
    return loss, np.dot(residual, block.x), gram(block.x, weights, dtype), weights.sum()


def loss_gradient(block: Block, coef: Array) -> Array:
    """The gradient alone, quickly, and without the last digits of the smallest residuals."""
    gradient: Array = np.dot(block.cases * sigmoid(block.predictor(coef)) - block.events, block.x)
    return gradient


def slopes(block: Block, log_odds: Array) -> tuple[Array, Array, Array]:
    """Each row's loss: its first and second derivatives, and the third over the second, 1 - 2p."""
    odds, side, _, residual, weights = _by_rarer_outcome(block, log_odds)
    return residual, weights, side * (odds - 1) / (odds + 1)


def _by_rarer_outcome(block: Block, log_odds: Array) -> tuple[Array, ...]:
    """Work with each row's less likely outcome, whose chance loses no digits to rounding."""
    side = np.copysign(1.0, log_odds)
    odds = np.exp(-np.minimum(np.abs(log_odds), 230))  # never quite zero, to keep curvature
    chance = odds / (1 + odds)
    expected = block.cases * chance
    observed = block.cases * (side > 0) - side * block.events
    return odds, side, observed, side * (observed - expected), expected * (1 - chance)


def gram(x: Array, weights: Array, dtype: DTypeLike = float) -> Array:
    """X' diag(weights) X, for weights that are not negative."""
    scaled = x.T.astype(dtype, copy=False) * np.sqrt(weights).astype(dtype, copy=False)
    return np.asarray(np.dot(scaled, scaled.T), float)
