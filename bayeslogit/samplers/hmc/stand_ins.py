"""Quick stand-ins for the gradient: a few rows as they are, and all the rest as a line.

They only steer the trajectories. The Metropolis step reads every row, so they change no answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows, stack
from bayeslogit.samplers.hmc.force import quick_gradient
from bayeslogit.samplers.hmc.target import Gradient

SKETCH_ERROR = 0.04  # the sd of a sketch's error in the energy
LEAST_SKETCHED = 500  # rows; on fewer, a sketch would not repay its making
MILD_STEP = 0.5  # a step that is small enough for all but the steep rows
MOST_BESIDE = 5  # small steps on each side of a full one, so that tuning can shorten both
STEEP = 2.0  # the posterior sd of a steep row's linear predictor, in log odds


@dataclass(frozen=True)
class StandIn:
    """The gradient of some rows' loss, plus a line."""

    of_rows: Gradient
    slope: Array
    at_zero: Array

    @classmethod
    def of(cls, posterior: Posterior, few: Block) -> "StandIn":
        """With the line that gives it the posterior's own gradient and Hessian at zero."""
        rows, family, zero = (
            Rows.of(few, posterior.width),
            posterior.family,
            np.zeros(posterior.width),
        )
        whole, theirs = posterior.expand(zero), Posterior.of(rows, family).expand(zero)
        slope, at_zero = whole.hessian - theirs.hessian, whole.gradient - theirs.gradient
        return cls(
            quick_gradient(rows, family),
            slope.astype(np.float32),
            at_zero.astype(np.float32)[:, None],
        )

    def __call__(self, z: Array) -> Array:
        gradient = self.of_rows(z)
        gradient += self.slope @ z
        gradient += self.at_zero
        return gradient


def sketch(posterior: Posterior, points: Array, gradients: Array) -> StandIn | None:
    """A weighted sample of the rows, if a small one gives about the true `gradients` at `points`.

    A row is picked with a chance in proportion to how far its loss is from a parabola.
    """
    rows, family = posterior.rows, posterior.family
    suits = posterior.prior.gaussian and rows.parts.in_memory and rows.count >= LEAST_SKETCHED
    if not suits or not isinstance(family, Binomial):
        return None
    bends = np.sort(np.concatenate(rows.sum(lambda block: [_bends(family, block)])))
    # A row that is picked with the chance bend / limit adds bend (limit - bend) to the variance.
    sums, squares = np.cumsum(bends), np.cumsum(bends**2)
    light = max(int(np.searchsorted(bends * sums - squares, SKETCH_ERROR**2)), 1)
    limit = (SKETCH_ERROR**2 + squares[light - 1]) / max(sums[light - 1], 1e-300)
    if not 1 <= np.minimum(bends / limit, 1).sum() < 0.6 * rows.count:
        return None

    def sampled(block: Block) -> list[Block]:
        chances = np.minimum(_bends(family, block) / limit, 1)
        picks = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        few = block[picks]
        return [replace(few, weights=(1 if few.weights is None else few.weights) / chances[picks])]

    found = StandIn.of(posterior, stack(rows.sum(sampled)))
    errors = gradients - found(points)
    if not errors.var(axis=1).sum() < 3 * (2 * SKETCH_ERROR) ** 2:  # thrice a cubic's variance
        return None
    return replace(found, at_zero=found.at_zero + errors.mean(axis=1, dtype=np.float32)[:, None])


@np.errstate(all="ignore")
def _bends(family: Binomial, block: Block) -> Array:
    """About the posterior sd of what a parabola leaves of each row's loss, judged 3 sds out."""
    assert block.offset is not None
    reach = 3 * family.predictor.sds(block)
    _, first, second = family.derivatives(block, block.offset)
    low, high = (
        family.derivatives(block, block.offset + s)[1] - first - second * s for s in (-reach, reach)
    )
    return np.asarray(np.fmin(0.02 * reach * np.hypot(low, high), 1e6))


def steep_rows(posterior: Posterior) -> StandIn | None:
    """The rows whose linear predictors vary widely over the draws, if there are some, and few.

    A rare level with no events has such rows, and they put a wall across the posterior.
    """
    rows, family = posterior.rows, posterior.family

    def is_steep(block: Block) -> Array:
        return family.predictor.sds(block) > STEEP * family.unit

    if not 0 < rows.sum(lambda block: is_steep(block).sum()) < min(rows.count / 3, 20_000):
        return None
    return StandIn.of(posterior, stack(rows.sum(lambda block: [block[is_steep(block)]])))


def in_sets(quick: Gradient, true: Gradient, steps: int, size: float) -> list[Gradient]:
    """Small steps, of which only the middle one in each set is `true`, and makes up for the others.

    This is multiple time stepping (Tuckerman, Berne and Martyna, 1992, Reversible multiple time
    scale molecular dynamics, J. Chem. Phys. 97).
    """
    side = min(int(MILD_STEP / size / 2), MOST_BESIDE)
    count = 2 * side + 1

    def corrected(z: Array) -> Array:
        rough = quick(z)
        return np.asarray(rough + count * (true(z) - rough))

    return [*[quick] * side, corrected, *[quick] * side] * -(-steps // count)
