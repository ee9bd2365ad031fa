"""Set up exact sampling, and predict what it will cost, before any draw is made.

Nothing here affects whether the draws are right: every `scale` gives a true envelope.
Costs are counts of operations, weighted to come to about a nanosecond each.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.families.loss_function import Bounded
from bayeslogit.samplers.evidence import log_gaussian_mass
from bayeslogit.samplers.rejection import taylor
from bayeslogit.samplers.rejection.envelope import Envelope
from bayeslogit.samplers.rejection.floor import Rise, typical_radius

BATCH = 2**13  # proposals that one thread handles at once
MOST_WIDTH = 150  # the cubic grows as the cube of this
MOST_GATHERED = 2**23  # numbers in a matrix that is bounded row by row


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
        return proposal_cost(self.rise) / acceptance + passes * rows.count * row_cost(self.rise)

    def batches(self, tries: int) -> list[int]:
        """Split one round's proposals evenly. A round is short, so that a bad run is seen early."""
        cost = proposal_cost(self.rise)
        tries = min(tries, max(int(5e8 / cost), BATCH))
        count = min(2 * -(-tries // (2 * BATCH)), tries) if tries * cost > 5e5 else 1
        return [(tries + k) // count for k in range(count)]


def enough_tries(wanted: int, rate: float) -> int:
    """So many proposals that another round is seldom needed."""
    return int((wanted + 3 * np.sqrt(wanted * (1 - rate)) + 1) / rate)


def proposal_cost(rise: Rise) -> float:
    """Drawing a point, contracting the cubic's tensor with it, and evaluating the sharp rows."""
    count, width = len(rise.sharp), rise.width
    cubic = 0 if rise.cubic is None else width**3 / 30 + width**2 / 2
    return float(60 + 12 * width + cubic + count * row_cost(rise))


def row_cost(rise: Rise) -> float:
    """One row at one point: its loss, and its share of the matrix product."""
    return float(rise.family.cost + 0.012 * rise.width)


def plan(mode: Mode, budget: float) -> Plan | None:
    """The plan, unless a kept draw would cost more than `budget`."""
    rows, family, prior = mode.posterior.rows, mode.posterior.family, mode.posterior.prior
    width = rows.width
    if not isinstance(family, Bounded) or width > min(family.most_width, MOST_WIDTH):
        return None
    # The square of how far a draw moves a typical row's linear predictor.
    # The cubic needs it small.
    roughness = family.roughness * width**2 / mode.information
    at_hand = rows.parts.in_memory or len(mode.posterior.source.pilot) == rows.count
    gathered = at_hand and rows.size <= MOST_GATHERED
    many = roughness < 1.5 and rows.count > 100 + 4 * width**2
    suits_cubic = many or not gathered
    split = cache(lambda: Rise(family, prior, *taylor.split(mode)))
    row_by_row = cache(lambda: Rise(family, prior, None, rows.sample(rows.count)))

    least = (60 + 12 * width) / budget
    envelope = None
    if suits_cubic and (roughness < 0.6 or not gathered) and roughness < 5:
        envelope = fit_envelope(split(), least)
    # Where rows are many, bounding them one by one is no better than the cubic.
    if gathered and _acceptance(envelope) < np.clip(roughness / 2, 0.05, 0.25):
        if not suits_cubic:  # every proposal will be evaluated on every row
            least = proposal_cost(row_by_row()) / budget
        envelope = max(envelope, fit_envelope(row_by_row(), least), key=_acceptance)
    if envelope is None or _acceptance(envelope) < least:
        return None
    found = Plan(mode, split() if suits_cubic else row_by_row(), envelope, _acceptance(envelope))
    return found if found.draw_cost(found.acceptance) <= budget else None


def fit_envelope(rise: Rise, least_acceptance: float = 1e-300) -> Envelope | None:
    """Stretch the rings until the floor is about as high in every direction at a typical radius."""
    width = rise.width
    scale, radius = np.eye(width), np.array([typical_radius(width)])
    for _ in range(4):
        heights, axes = np.linalg.eigh(rise.curvature(scale, radius)[0])
        heights = np.maximum(heights, 0.05)
        scale = scale @ axes / np.sqrt(heights)
        if -np.linalg.slogdet(scale)[1] < np.log(least_acceptance):
            return None  # the envelope only grows from here
        if np.log(heights / heights[0]).sum() < 0.1:
            break
    return Envelope.above(scale, *rise.floor(scale), rise.gradient())


def _acceptance(envelope: Envelope | None) -> float:
    if envelope is None:
        return 0.0
    return float(np.exp(min(log_gaussian_mass(len(envelope.scale)) - envelope.log_mass, 0)))
