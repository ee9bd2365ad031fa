"""Set up exact sampling, and predict what it will cost, before any draw is made.

Nothing here affects whether the draws are right: every `scale` gives a true envelope.
Costs are counts of operations, weighted to come to about a nanosecond each.
"""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.irls import Mode
from bayeslogit.samplers import taylor
from bayeslogit.samplers.envelope import Envelope
from bayeslogit.samplers.evidence import log_gaussian_mass
from bayeslogit.samplers.floor import Rise, typical_radius


@dataclass(frozen=True)
class Plan:
    """An envelope, the acceptance rate that Laplace's method predicts, and the work it implies."""

    mode: Mode
    rise: Rise
    envelope: Envelope
    acceptance: float

    def draw_cost(self, acceptance: float) -> float:
        """The cost of one kept draw, with the passes over all rows that the squeeze leaves."""
        rows, cubic, passes = self.mode.posterior.rows, self.rise.cubic, 0.0
        if cubic is not None:
            below, above = ((rows.width + 2) * np.trace(m) for m in (cubic.below, cubic.above))
            passes = min(np.exp(min(below, 50)) - np.exp(-above), 1 / acceptance)
        return proposal_cost(self.rise) / acceptance + passes * rows.count * row_cost(rows.width)


def proposal_cost(rise: Rise) -> float:
    count, width = rise.sharp.x.shape
    cubic = 0 if rise.cubic is None else width**3 / 30 + width**2 / 2
    return float(60 + 12 * width + cubic + count * row_cost(width))


def row_cost(width: int) -> float:
    return 0.5 + 0.012 * width


def plan(mode: Mode, budget: float) -> Plan | None:
    """The plan, unless a kept draw would cost more than `budget`."""
    width = mode.posterior.width
    if width > 150 or (width**2 > 100 * mode.information and width > 40):
        return None
    rise = Rise(mode.posterior.prior, *taylor.split(mode))
    least_acceptance = proposal_cost(rise) / budget
    scale, radius = np.eye(width), np.array([typical_radius(width)])
    # Stretch the rings until the floor is about as high in every direction at a typical radius.
    for _ in range(4):
        heights, axes = np.linalg.eigh(rise.curvature(scale, radius)[0])
        heights = np.maximum(heights, 0.05)
        scale = scale @ axes / np.sqrt(heights)
        if -np.linalg.slogdet(scale)[1] < np.log(least_acceptance):
            return None
        if np.log(heights / heights[0]).sum() < 0.1:
            break
    envelope = Envelope.above(scale, *rise.floor(scale), rise.gradient())
    if envelope is None:
        return None
    acceptance = min(float(np.exp(log_gaussian_mass(width) - envelope.log_mass)), 1.0)
    found = Plan(mode, rise, envelope, acceptance)
    return (
        found if acceptance >= least_acceptance and found.draw_cost(acceptance) <= budget else None
    )
