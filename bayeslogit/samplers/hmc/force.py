"""The gradient of the rows' loss in single precision, which is all that a trajectory needs."""

import numpy as np

from bayeslogit.core.families import LossFunction
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.rows import TILE, Array, Block, Rows
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.hmc.target import MOST_CHAINS, Gradient

MANY_ROWS = 16_000  # from which a sum over them has enough tiles to share among the cores


def are_few(rows: Rows) -> bool:
    return rows.parts.in_memory and rows.count < MANY_ROWS


def batch(rows: Rows) -> int:
    """The `Loss.batch` that suits HMC: few rows are best read in long tiles."""
    return MOST_CHAINS // (4 if are_few(rows) else 2)


def quick_gradient(rows: Rows, family: LossFunction) -> Gradient:
    if isinstance(family, Logit) and are_few(rows):
        return LogitGradient(rows.sample(rows.count), family)
    return Loss.of(rows, family, np.float32, batch(rows)).gradient


class LogitGradient:
    """A trial's chance is (1 + tanh(eta / 2)) / 2. All else is folded into the two products."""

    def __init__(self, block: Block, family: Logit) -> None:
        sign, block = family.folded(block)
        self._forward = family.predictor.packed(block, sign / 2, np.float32).x
        halves = self._forward[:, :-1].T
        self._backward = np.multiply(halves, block.cases, dtype=np.float32, order="C")
        self._constant = (-2 * (halves @ block.events)).astype(np.float32)[:, None]
        self._points = family.predictor.packed_points

    def __call__(self, z: Array) -> Array:
        points, total = self._points(z, np.float32), self._constant
        size = max(2 * TILE // z.shape[1], 256)
        for start in range(0, len(self._forward), size):
            twice = self._forward[start : start + size] @ points
            np.tanh(twice, out=twice)
            twice += 1
            total = total + self._backward[:, start : start + size] @ twice
        return np.asarray(total)
