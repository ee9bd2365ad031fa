"""A model without group terms as HMC's target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.linalg import unit_rows
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.hmc.force import are_few, batch, quick_gradient
from bayeslogit.samplers.hmc.heavy_tails import HeavyTails, jump
from bayeslogit.samplers.hmc.kernel import metropolis
from bayeslogit.samplers.hmc.stand_ins import MILD_STEP, StandIn, in_sets, sketch, steep_rows
from bayeslogit.samplers.hmc.target import Chains, Gradient, Reshaped, Target
from bayeslogit.samplers.hmc.warm_up import whitening

WALLED = 1.4  # a stretch that shows a wall
WALLED_EXCESS = 0.25  # the variance that is then left in excess


class Regression(Target):
    """A whitened posterior. If it has several `modes`, the chains also jump between them."""

    def __init__(self, posterior: Posterior, modes: Sequence[Mode] = ()) -> None:
        rows = posterior.rows.held()
        self.posterior, self.width, self._modes = replace(posterior, rows=rows), rows.width, modes
        self.tiled, self.on_one_thread = True, are_few(rows)
        self.sluggish = not posterior.prior.gaussian
        self._sketch: StandIn | None = None
        self.work, self.in_memory = (rows.count + 16) * (1 + self.width // 16), rows.parts.in_memory
        self._loss = Loss.of(rows, posterior.family, float, batch(rows))
        self._loss_gradient = quick_gradient(rows, posterior.family)

    def energy(self, z: Array) -> Array:
        return self._loss(z) + self.posterior.prior.energy(z.T)

    def gradient(self, z: Array) -> Array:
        return self._loss_gradient(z) + self.posterior.prior.gradient(z.T).T

    def parameters(self, z: Array) -> tuple[Array, Array]:
        return self.posterior.coefficients(z.T).T, z[:0]

    def gradients(self, steps: int, size: float) -> Sequence[Gradient]:
        gradient: Gradient = self._sketch or self.gradient
        if size >= MILD_STEP / 2.5 or self._steep_rows is None:
            return [gradient] * steps
        return in_sets(self._steep_rows, gradient, steps, size)

    def other_moves(self, chains: Chains, rng: np.random.Generator) -> Chains:
        if self.posterior.prior.gaussian:
            return chains
        for _ in range(2):
            shift, log_jacobian = self._heavy_tails.rescaling(chains.z, rng)
            chains = metropolis(chains, chains.z + shift, log_jacobian, rng)[0]
        return chains

    def jumps(self, chains: Chains, rng: np.random.Generator) -> Chains:
        return jump(chains, self.posterior, self._modes, rng) if len(self._modes) > 1 else chains

    def reshaped(self, visited: Array, z: Array) -> Reshaped:
        visited = visited.astype(float)
        if not self.posterior.prior.gaussian:  # heavy tails may have no covariance
            lengths = (visited**2).sum(axis=0)
            visited = visited[:, lengths <= np.quantile(lengths, 0.9)]
        gradients = self.gradient(visited)
        centre, basis = whitening(visited, gradients)
        stretch = _stretch(np.linalg.solve(basis, visited))
        if walled := self.posterior.prior.gaussian and stretch.max() > WALLED:
            centre, basis = visited.mean(axis=1), basis * stretch
        posterior, inverse = self.posterior.in_coordinates(centre, basis), np.linalg.inv(basis)
        # By Stein's identity, the remaining force tells how far each term's variance exceeds one.
        assert posterior.basis is not None
        visited, gradients = inverse @ (visited - centre[:, None]), basis.T @ gradients
        left = unit_rows(posterior.basis) @ (gradients - visited)
        target = Regression(posterior, self._modes)
        target._sketch = sketch(target.posterior, visited, gradients)
        excess = WALLED_EXCESS if walled else float(left.var(axis=1).max())
        return Reshaped(target, inverse @ (z - centre[:, None]), excess)

    @cached_property
    def _steep_rows(self) -> StandIn | None:
        return steep_rows(self.posterior)

    @cached_property
    def _heavy_tails(self) -> HeavyTails:
        return HeavyTails.of(self.posterior.prior)


def _stretch(points: Array) -> Array:
    """For whitened points, by how much to lengthen each axis that runs into a wall.

    The wall's large gradients make `whitening` shorten such an axis, and a trajectory would then
    take several turns to cross the open side. It shows as more variance than chance would give.
    """
    variances = points.var(axis=1)
    by_chance = (1 + np.sqrt(len(points) / points.shape[1])) ** 2  # Marchenko and Pastur's edge
    return np.asarray(np.maximum(np.minimum(variances / by_chance, 1.3 * np.sqrt(variances)), 1))
