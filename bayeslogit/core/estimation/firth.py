"""Firth's estimate: the mode under Jeffreys' prior, which is finite on separated data too."""

from dataclasses import replace

import numpy as np

from bayeslogit.core.estimation.irls import Mode, newton
from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.linalg import condition, gram, leverages, whitener
from bayeslogit.core.low_rank import log_determinant
from bayeslogit.core.posterior import Expansion, Posterior
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.rows.coded import coded
from bayeslogit.errors import DataError

ROUNDS = 6


def firth(likelihood: Posterior, start: Array) -> Mode:
    """Firth's estimate, whitened by the Fisher information. The columns must be independent.

    A far-out value can give the penalised likelihood a second maximum near zero, so this climbs
    both from zero and from `start`, which should be near the data's own answer.
    """
    found = (_climb(likelihood, z) for z in (start, np.zeros(likelihood.width)))
    best = min(found, key=lambda mode: mode.loss + log_determinant(mode.basis))
    if not best.converged:
        raise DataError(
            "Firth's estimate was not found, as the columns are too nearly collinear or an offset "
            "is extreme. Simplify the model, or use map()."
        )
    return best


def _climb(likelihood: Posterior, z: Array) -> Mode:
    """Scoring steps, with BFGS where they creep, as they do when leverages are high.

    Each stage starts in whitened columns, where the penalty's determinant keeps its digits.
    """
    if coded(likelihood.rows.pilot.x) is not None:  # whitened columns would have no codes
        mode = newton(likelihood, z, _penalised, steps=300)
        white = whitener(information := _information(likelihood, mode.coef))
        if mode.converged and condition(information, white) < 1e6:
            return replace(mode, posterior=likelihood.in_coordinates(mode.coef, white))
    zero = np.zeros(likelihood.width)
    likelihood = likelihood.in_coordinates(z, _white(likelihood, z))
    for _ in range(ROUNDS):
        mode = newton(likelihood, zero, _penalised, steps=20)
        if mode.converged:
            break
        likelihood = mode.posterior.in_coordinates(_bfgs(mode.posterior), np.eye(len(zero)))
    white = _white(mode.posterior, zero)
    return replace(mode, posterior=mode.posterior.in_coordinates(zero, white))


def _bfgs(likelihood: Posterior) -> Array:
    from scipy.optimize import minimize

    zero = np.zeros(likelihood.width)
    return np.asarray(minimize(lambda z: _penalised(likelihood, z)[:2], zero, jac=True, tol=1e-9).x)


def _binomial(likelihood: Posterior) -> Binomial:
    assert isinstance(likelihood.family, Binomial)
    return likelihood.family


def _white(likelihood: Posterior, z: Array) -> Array:
    """A root of the inverse of the expected information."""
    return whitener(_information(likelihood, z))


def _information(likelihood: Posterior, z: Array) -> Array:
    family = _binomial(likelihood)

    def information(block: Block) -> Array:
        return gram(block.x, family.information(block, family.predictor.forward(block, z))[0])

    return likelihood.rows.sum(information, keeps_codes=True)


def _penalised(likelihood: Posterior, z: Array) -> Expansion:
    """Under the logit link, the penalty is half an event and half a non-event times leverage."""
    plain, white, family = likelihood.expand(z), _white(likelihood, z), _binomial(likelihood)

    def penalty(block: Block) -> tuple[Array, Array]:
        weights, log_slope = family.information(block, family.predictor.forward(block, z))
        leverage = weights * leverages(block.x, white)
        return -(leverage * log_slope / 2) @ block.x, gram(
            block.x, leverage * weights / block.cases
        )

    gradient, hessian = likelihood.rows.sum(penalty, keeps_codes=True)
    value = plain.value + log_determinant(white)
    return plain._replace(
        value=value, gradient=plain.gradient + gradient, hessian=plain.hessian + hessian
    )
