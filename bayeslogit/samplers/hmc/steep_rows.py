"""Small leapfrog steps that read only the few rows which need them.

A rare level with no events puts a wall across the posterior. Its rows are *steep*: their linear
predictors vary widely over the draws. This is multiple time stepping (Tuckerman, Berne and
Martyna, 1992, Reversible multiple time scale molecular dynamics, J. Chem. Phys. 97).
"""

from typing import NamedTuple

import numpy as np

from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows, stack
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.hmc.target import Gradient
from bayeslogit.samplers.hmc.warm_up import CHAINS

MILD_STEP = 0.5  # a step that is small enough for the other rows
STEEP = 2.0  # the posterior sd of a steep row's linear predictor, in log odds


class SteepRows(NamedTuple):
    """A quick stand-in for the gradient: the steep rows as they are, and the rest as a line."""

    steep: Loss
    slope: Array
    at_zero: Array

    @classmethod
    def of(cls, posterior: Posterior) -> "SteepRows | None":
        """None unless some rows are steep, and few."""
        rows, family, zero = posterior.rows, posterior.family, np.zeros(posterior.width)

        def is_steep(block: Block) -> Array:
            return family.predictor.sds(block) > STEEP * family.unit

        if not 0 < rows.sum(lambda block: is_steep(block).sum()) < min(rows.count / 3, 20_000):
            return None
        steep = Rows.of(stack(rows.sum(lambda block: [block[is_steep(block)]])), rows.width)
        whole, theirs = posterior.expand(zero), Posterior.of(steep, family).expand(zero)
        at_zero = (whole.gradient - theirs.gradient)[:, None]
        loss = Loss.of(steep, family, np.float32, CHAINS)
        return cls(loss, whole.hessian - theirs.hessian, at_zero)

    def gradient(self, z: Array) -> Array:
        return np.asarray(self.steep.gradient(z) + (self.slope @ z + self.at_zero))

    def gradients(self, true: Gradient, steps: int, size: float) -> list[Gradient]:
        """Only the middle step of each set reads all the rows, and it makes up for the others."""
        side = int(MILD_STEP / size / 2)
        count = 2 * side + 1

        def corrected(z: Array) -> Array:
            quick = self.gradient(z)
            return np.asarray(quick + count * (true(z) - quick))

        return [*[self.gradient] * side, corrected, *[self.gradient] * side] * -(-steps // count)
