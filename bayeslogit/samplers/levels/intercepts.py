"""One group term of intercepts, with their log sd among the shared unknowns.

With hundreds of groups the sd is known so well that their laws change little with it.
"""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.mode import JointMode
from bayeslogit.samplers.levels.arrow import ArrowPosterior, Coding, by_level, suits

FEWEST_GROUPS = 300  # with fewer, HMC is as quick


@dataclass(frozen=True)
class Intercepts(ArrowPosterior):
    """``g[-2]`` is how far the log of the standard sd is from `log_sd`."""

    prior: CovariancePrior
    log_sd: float

    @classmethod
    def about(cls, posterior: Posterior, start: JointMode) -> "Intercepts | None":
        """None if the model has any other group terms."""
        layout, rows, family = start.posterior.layout, posterior.rows, posterior.family
        count, prior = layout.terms[0]
        if len(layout.batches) > 1 or count < FEWEST_GROUPS or not suits(posterior, rows.width):
            return None
        block = rows.sample(rows.count)
        codes, z = block.indexed[0]
        if (z != 1).any():
            return None
        assert isinstance(family, Binomial)
        dense, log_sd = start.posterior.dense, float(start.theta[0])
        coef = dense.coefficients(start.w[layout.coefficients, 0])
        basis = np.column_stack([np.asarray(dense.basis), np.zeros(rows.width), coef])
        x = np.column_stack([block.x @ basis[:, :-1], family.predictor.forward(block, coef)])
        laws = posterior.prior.root @ basis
        laws[:, -1] -= posterior.prior.centre
        return cls(
            family,
            *by_level(block, x, codes),
            coding=Coding(np.arange(0), None),
            basis=basis,
            core=laws.T @ laws,
            cross=np.zeros((count, x.shape[1])),
            diagonal=np.full(count, (prior.basis[0, 0] * np.exp(log_sd)) ** -2),
            loose=np.empty((count, 0)),
            middle=layout.effects(start.w)[0].ravel(),
            prior=prior,
            log_sd=log_sd,
        )

    def tightening(self) -> Array:
        return np.asarray(-2 * np.eye(len(self.core))[-2])

    def own_energy(self, shared: Array) -> tuple[Array, Array, Array]:
        """Of the coefficients' prior, the sd's, and the heights of the effects' normal laws."""
        energy, gradient, hessian = super().own_energy(shared)
        power, log_sd, count = self.prior.powers[0], self.log_sd + shared[-2], len(self.diagonal)
        raised, hessian = np.exp(power * log_sd), hessian.copy()
        gradient[-2] += raised + count - 1
        hessian[-2, -2] += power * raised.mean()
        return energy + raised / power + (count - 1) * shared[-2], gradient, hessian

    def parameters(self, shared: Array, effects: Array) -> tuple[Array, Array]:
        sd = self.prior.parameters(np.exp(self.log_sd + shared[-2])[None, None])
        return np.vstack([self.basis @ shared, sd]), effects.astype(self.prior.dtype)
