"""A model without group terms as HMC's target."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.linalg import unit_rows
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.hmc.heavy_tails import HeavyTails, jump
from bayeslogit.samplers.hmc.kernel import metropolis
from bayeslogit.samplers.hmc.steep_rows import MILD_STEP, SteepRows
from bayeslogit.samplers.hmc.target import Chains, Gradient, Reshaped, Target
from bayeslogit.samplers.hmc.warm_up import CHAINS, whitening


class Regression(Target):
    """A whitened posterior. If it has several `modes`, the chains also jump between them."""

    def __init__(self, posterior: Posterior, modes: Sequence[Mode] = ()) -> None:
        self.posterior, self.width, self._modes = posterior, posterior.width, modes
        rows = posterior.rows.held()
        self.work, self.in_memory = (rows.count + 16) * (1 + self.width // 16), rows.parts.in_memory
        self._double, self._single = (
            Loss.of(rows, posterior.family, dtype, 2 * CHAINS) for dtype in (float, np.float32)
        )

    def energy(self, z: Array) -> Array:
        return self._double(z) + self.posterior.prior.energy(z.T)

    def gradient(self, z: Array) -> Array:
        return self._single.gradient(z) + self.posterior.prior.gradient(z.T).T

    def parameters(self, z: Array) -> tuple[Array, Array]:
        return self.posterior.coefficients(z.T).T, z[:0]

    def gradients(self, steps: int, size: float) -> Sequence[Gradient]:
        if size >= MILD_STEP / 2.5 or self._steep_rows is None:
            return super().gradients(steps, size)
        return self._steep_rows.gradients(self.gradient, steps, size)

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
        posterior, inverse = self.posterior.in_coordinates(centre, basis), np.linalg.inv(basis)
        # By Stein's identity, the remaining force tells how far each term's variance exceeds one.
        assert posterior.basis is not None
        left = unit_rows(posterior.basis) @ (basis.T @ gradients - inverse @ visited)
        target = Regression(posterior, self._modes)
        return Reshaped(target, inverse @ (z - centre[:, None]), float(left.var(axis=1).max()))

    @cached_property
    def _steep_rows(self) -> SteepRows | None:
        return SteepRows.of(self.posterior)

    @cached_property
    def _heavy_tails(self) -> HeavyTails:
        return HeavyTails.of(self.posterior.prior)
