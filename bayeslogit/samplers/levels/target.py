"""HMC's target for the other models with many levels: any family, prior or further factors.

The usual target multiplies the rows by a dense change of coordinates. This one changes the points
instead, so that a gradient costs rows plus levels, and it learns only each coordinate's own shape.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.families import LossFunction
from bayeslogit.core.families.between import Between
from bayeslogit.core.posterior import Observed, Posterior
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.rows.coded import coded
from bayeslogit.samplers.hmc.groups.skew import Skew
from bayeslogit.samplers.hmc.heavy_tails import HeavyTails
from bayeslogit.samplers.hmc.kernel import metropolis
from bayeslogit.samplers.hmc.target import Chains, Reshaped, Target

POINTS = 16  # about how many come at once


class ManyLevels(Target):
    """``z --skew--> the mode's coordinates --> the user's coefficients``."""

    def __init__(
        self, observed: Observed, posterior: Posterior, mode: Mode, skew: Skew | None = None
    ) -> None:
        self._observed, self._posterior, self._mode = observed, posterior, mode
        self.width, zeros = posterior.width, np.zeros((posterior.width, 1))
        self._skew, self._origin = skew or Skew(zeros, zeros + 1, zeros), mode.coef[:, None]
        # An ordinal model's own rows would be written out, once for each side of a case.
        rows = observed.rows if isinstance(posterior.family, Between) else posterior.rows
        self.work, self.in_memory = rows.count + 4 * self.width, rows.parts.in_memory
        self.on_one_thread = self.in_memory and rows.count <= 2**15
        if coded(rows.pilot.x) is not None:  # then its width costs neither memory nor time
            rows = replace(rows, width=1).held()
        self._sum = partial(rows.sum, per_row=4 if self.on_one_thread else POINTS)

    def energy(self, z: Array) -> Array:
        mapped = self._skew.forward(z)
        coef = self._coefficients(mapped.values)
        loss = self._sum(partial(_loss, self._posterior.family, coef))
        return np.asarray(loss + self._posterior.prior.energy(coef.T) + mapped.energy())

    def gradient(self, z: Array) -> Array:
        mapped = self._skew.forward(z.astype(float))
        return mapped.back(self._whitened_gradient(mapped.values))

    def parameters(self, z: Array) -> tuple[Array, Array]:
        return self._coefficients(self._skew.forward(z).values), z[:0]

    def other_moves(self, chains: Chains, rng: np.random.Generator) -> Chains:
        if self._posterior.prior.gaussian:
            return chains
        here = self._skew.forward(chains.z)
        shift, log_jacobian = self._heavy_tails.rescaling(here.values, rng)
        z = self._skew.inverse(here.values + shift)
        gained = self._skew.forward(z).energy() - here.energy()
        return metropolis(chains, z, log_jacobian + gained, rng)[0]

    def reshaped(self, visited: Array, z: Array) -> Reshaped:
        points = self._skew.forward(visited.astype(float)).values
        some = np.array_split(points, -(-points.shape[1] // POINTS), axis=1)
        gradients = np.hstack([self._whitened_gradient(each) for each in some])
        skew = Skew.fit(points, gradients)
        target = ManyLevels(self._observed, self._posterior, self._mode, skew)
        excess = float((gradients - points).var(axis=1).max())
        return Reshaped(target, skew.inverse(self._skew.forward(z).values), excess)

    def _coefficients(self, whitened: Array) -> Array:
        return np.ascontiguousarray(self._origin + self._mode.basis @ whitened)

    def _whitened_gradient(self, whitened: Array) -> Array:
        coef = self._coefficients(whitened)
        gradient = self._sum(partial(_gradient, self._posterior.family, coef))
        return np.asarray(
            self._mode.basis.T @ (gradient + self._posterior.prior.gradient(coef.T).T)
        )

    @cached_property
    def _heavy_tails(self) -> HeavyTails:
        return HeavyTails.of(self._mode.posterior.prior)


def _eta(family: LossFunction, coef: Array, block: Block) -> tuple[Block, Array]:
    """The rows as the loss function reads them, and their linear predictors."""
    if not isinstance(family, Between):
        return block, family.predictor.forward(block, coef)
    slopes, cutpoints = np.split(coef, block.x.shape[1:])
    paired = family.paired(replace(block, x=np.empty((len(block), 0))))
    return paired, family.predictor.forward(paired, cutpoints) - block.x @ slopes


@np.errstate(all="ignore")
def _loss(family: LossFunction, coef: Array, block: Block) -> Array:
    loss = family.loss(*_eta(family, coef, block))
    if (far := ~np.isfinite(loss)).any():
        loss[far] = family.careful_loss(*_eta(family, coef[:, far], block))
    return loss


@np.errstate(all="ignore")
def _gradient(family: LossFunction, coef: Array, block: Block) -> Array:
    read, eta = _eta(family, coef, block)
    gradient = family.predictor.backward(read, residuals := family.residuals(read, eta))
    return (
        gradient if read is block else np.vstack([-(block.x.T @ residuals.sum(axis=0)), gradient])
    )
