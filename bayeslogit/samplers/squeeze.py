"""Bounds on the energy that cost far less than the energy, and settle nearly every proposal."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.linalg import row_norms
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.samplers.energy import GROUP, Loss
from bayeslogit.samplers.floor import Rise

UNIT = 2.0**-24  # the relative rounding error of single precision
MOST_SINGLE = 50_000  # rows; over more, single precision's worst case settles little


@dataclass(frozen=True)
class SinglePrecision:
    """The rise in some rows' loss, computed in single precision, with its worst-case error."""

    loss: Loss
    at_zero: float
    error: tuple[float, float, float]  # fixed, per unit of |z| and per unit of loss

    @classmethod
    def of(cls, block: Block) -> "SinglePrecision":
        assert block.offset is not None
        rows, width = Rows.of(block), block.x.shape[1]
        single = block.trials is None and block.weights is None
        # A sum of k rounded products is off by at most (k + 2) units of its terms' sizes, and
        # softplus magnifies no error. Each of exp, log, add and multiply is given 4 units or more.
        loss = Loss.of(rows, np.float32)
        terms = min(len(block), rows.tile_size(loss.batch))  # tiles are added in double precision
        summed = terms / GROUP + GROUP if single else terms
        per_size = (width + 4 if single else 2 * (width + 4) + terms) * UNIT
        fixed = per_size * (block.cases @ np.abs(block.offset)) + 12 * UNIT * block.cases.sum()
        error = (fixed, per_size * (block.cases @ row_norms(block.x)), (summed + 12) * UNIT)
        at_zero = float(Loss.of(rows, float, 1)(np.zeros((width, 1)))[0])
        return cls(loss, at_zero, error)

    def bounds(self, z: Array) -> tuple[Array, Array]:
        loss = self.loss(z)
        fixed, per_length, per_loss = self.error
        error = 1.1 * (fixed + per_length * row_norms(z.T) + per_loss * np.abs(loss))
        return loss - self.at_zero - error, loss - self.at_zero + error


@dataclass(frozen=True)
class Squeeze:
    """Ever dearer and tighter bounds on the rise in energy from the mode."""

    rise: Rise
    sharp: SinglePrecision | None
    whole: SinglePrecision | None

    @classmethod
    def of(cls, posterior: Posterior, rise: Rise) -> "Squeeze":
        rows = posterior.rows
        second = rise.cubic is not None and rows.parts.in_memory and rows.count <= MOST_SINGLE
        return cls(
            rise,
            SinglePrecision.of(rise.sharp) if len(rise.sharp) else None,
            SinglePrecision.of(rows.sample(rows.count)) if second else None,
        )

    def bounds(self, z: Array, targets: Array) -> tuple[Array, Array]:
        """Bounds at points in columns, refined until they leave out each target if they can."""
        prior = self.rise.prior.energy(z.T) - self.rise.prior.energy(np.zeros(len(z)))
        low, high = prior - 1e-8 * (1 + abs(prior)), prior + 1e-8 * (1 + abs(prior))
        for part in (self.rise.cubic, self.sharp):
            if part is not None:
                least, most = part.bounds(z)
                low, high = low + least, high + most
        doubt = np.flatnonzero((low <= targets) & (targets <= high))
        if self.whole is not None and len(doubt):
            least, most = self.whole.bounds(z[:, doubt])
            low[doubt], high[doubt] = prior[doubt] + least, prior[doubt] + most
        return low, high
