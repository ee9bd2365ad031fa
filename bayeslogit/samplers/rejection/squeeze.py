"""Bounds on the energy that cost far less than the energy, and settle nearly every proposal."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.families.loss_function import Rounding
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.rejection.floor import Rise

BATCH = 256  # about how many points are evaluated at once
MOST_SINGLE = 50_000  # rows; over more, single precision's worst case settles little


@dataclass(frozen=True)
class Evaluated:
    """The rise in some rows' loss, evaluated quickly, with its worst-case rounding error."""

    loss: Loss
    at_zero: float
    error: Rounding

    @classmethod
    def of(cls, block: Block, rise: Rise) -> "Evaluated":
        rows, family = Rows.of(block, rise.width), rise.family
        at_zero = float(Loss.of(rows, family, float, 1)(np.zeros((rows.width, 1)))[0])
        if (error := family.rounding(block, rows.tile_size(BATCH))) is None:
            return cls(
                Loss.of(rows, family, float, BATCH), at_zero, (1e-9 * (1 + at_zero), 0, 1e-9)
            )
        return cls(Loss.of(rows, family, np.float32, BATCH), at_zero, error)

    def bounds(self, z: Array) -> tuple[Array, Array]:
        loss = self.loss(z)
        fixed, per_length, per_loss = self.error
        error = 1.1 * (fixed + per_length * row_norms(z.T) + per_loss * np.abs(loss))
        error[np.isinf(loss)] = 0
        return loss - self.at_zero - error, loss - self.at_zero + error


@dataclass(frozen=True)
class Squeeze:
    """Ever dearer and tighter bounds on the rise in energy from the mode."""

    rise: Rise
    sharp: Evaluated | None
    whole: Evaluated | None

    @classmethod
    def of(cls, posterior: Posterior, rise: Rise) -> "Squeeze":
        rows = posterior.rows
        few = rows.parts.in_memory and rows.count <= MOST_SINGLE and rows.size <= 2**23
        second = rise.cubic is not None and few and rise.family.rounding(rise.sharp, 1) is not None
        return cls(
            rise,
            Evaluated.of(rise.sharp, rise) if len(rise.sharp) else None,
            Evaluated.of(rows.sample(rows.count), rise) if second else None,
        )

    def bounds(self, z: Array, targets: Array) -> tuple[Array, Array]:
        """Bounds at points in columns, refined until they leave out each target if they can."""
        prior = self.rise.prior.energy(z.T) - self.rise.prior.energy(np.zeros(len(z)))
        rounding = 1e-8 * (1 + np.minimum(abs(prior), 1e300))  # the prior may rule a point out
        low, high = prior - rounding, prior + rounding
        for part in (self.rise.cubic, self.sharp):
            if part is not None:
                least, most = part.bounds(z)
                low, high = low + least, high + most
        doubt = np.flatnonzero((low <= targets) & (targets <= high))
        if self.whole is not None and len(doubt):
            least, most = self.whole.bounds(z[:, doubt])
            low[doubt], high[doubt] = prior[doubt] + least, prior[doubt] + most
        return low, high
