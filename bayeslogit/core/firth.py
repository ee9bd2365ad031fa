"""Firth's estimate: the mode under Jeffreys' prior, which is finite on separated data too."""

from dataclasses import replace

import numpy as np

from bayeslogit.core.irls import Mode, checked, newton
from bayeslogit.core.linalg import row_norms, whitener
from bayeslogit.core.logistic import gram, variance
from bayeslogit.core.posterior import Expansion, Posterior
from bayeslogit.core.rows import Array, Block, Rows


def firth(rows: Rows, start: Array) -> Mode:
    """Firth's estimate, whitened by the Fisher information. The columns must be independent.

    A far-out value can give the penalised likelihood a second maximum near zero, so this climbs
    both from zero and from `start`, which should be near the data's own answer.
    """
    zero, found = np.zeros(rows.width), []
    for z in (start, zero):
        mode = newton(Posterior.of(rows), z, _penalised, steps=5000)
        white = whitener(mode.posterior.expand(zero).hessian)
        found.append(replace(mode, posterior=mode.posterior.in_coordinates(zero, white)))
    return checked(min(found, key=lambda mode: mode.loss + np.linalg.slogdet(mode.basis)[1]))


def _penalised(posterior: Posterior, z: Array) -> Expansion:
    """The penalty acts as half an event and half a non-event on each row, times its leverage."""
    plain = posterior.expand(z)
    white = whitener(plain.hessian)

    def penalty(block: Block) -> tuple[Array, Array]:
        log_odds = block.predictor(z)
        spread = variance(log_odds)
        leverage = block.cases * spread * row_norms(block.x @ white) ** 2
        return (leverage * np.tanh(log_odds / 2) / 2) @ block.x, gram(block.x, leverage * spread)

    gradient, hessian = posterior.rows.sum(penalty)
    value = plain.value + np.log(white.diagonal()).sum()
    return plain._replace(
        value=value, gradient=plain.gradient + gradient, hessian=plain.hessian + hessian
    )
