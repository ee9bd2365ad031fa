"""Bounds on the energy that cost far less than the energy, and settle nearly every proposal."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.families.binomial import FACTORS
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.rejection.floor import Rise

UNIT = 2.0**-24  # the relative rounding error of single precision
MOST_SINGLE = 50_000  # rows; over more, single precision's worst case settles little


@dataclass(frozen=True)
class Evaluated:
    """The rise in some rows' loss, evaluated quickly, with its worst-case rounding error."""

    loss: Loss
    at_zero: float
    error: tuple[float, float, float]  # fixed, per unit of |z| and per unit of loss

    @classmethod
    def of(cls, block: Block, rise: Rise) -> "Evaluated":
        rows, family = Rows.of(block, rise.width), rise.family
        loss = Loss.of(rows, family, np.float32 if family.single_precision else float)
        at_zero = float(Loss.of(rows, family, float, 1)(np.zeros((rows.width, 1)))[0])
        if not family.single_precision:
            return cls(loss, at_zero, (1e-9 * (1 + at_zero), 0, 1e-9))
        return cls(loss, at_zero, _single_precision_error(block, rows.tile_size(loss.batch)))

    def bounds(self, z: Array) -> tuple[Array, Array]:
        loss = self.loss(z)
        fixed, per_length, per_loss = self.error
        error = 1.1 * (fixed + per_length * row_norms(z.T) + per_loss * np.abs(loss))
        error[np.isinf(loss)] = 0
        return loss - self.at_zero - error, loss - self.at_zero + error


def _single_precision_error(block: Block, tile: int) -> tuple[float, float, float]:
    """For a loss whose slope is at most one a trial, so that it magnifies no error.

    A sum of k rounded products is off by at most (k + 2) units of its terms' sizes. Each of exp,
    log, add and multiply is given 4 units or more. Tiles are added in double precision.
    """
    assert block.offset is not None
    terms, width = min(len(block), tile), block.x.shape[1]
    summed = terms / FACTORS + FACTORS if block.single else terms
    per_size = (width + 4 if block.single else 2 * (width + 4) + terms) * UNIT
    fixed = per_size * (block.cases @ np.abs(block.offset)) + 12 * UNIT * block.cases.sum()
    return fixed, per_size * (block.cases @ row_norms(block.x)), (summed + 12) * UNIT


@dataclass(frozen=True)
class Squeeze:
    """Ever dearer and tighter bounds on the rise in energy from the mode."""

    rise: Rise
    sharp: Evaluated | None
    whole: Evaluated | None

    @classmethod
    def of(cls, posterior: Posterior, rise: Rise) -> "Squeeze":
        rows = posterior.rows
        few = rows.parts.in_memory and rows.count <= MOST_SINGLE
        second = rise.cubic is not None and few and rise.family.single_precision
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
