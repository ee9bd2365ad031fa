"""What HMC would cost, which is the budget for exact draws."""

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.linalg import row_norms

EXACT_IS_WORTH = 1.5  # times the cost of HMC


def hmc_cost(mode: Mode) -> float:
    """About the nanoseconds that HMC spends on an effective draw, as fitted to timings."""
    rows, family = mode.posterior.rows, mode.posterior.family
    # NumPy's calls in a move, and the convergence checks.
    overhead = 1500 + 100 * rows.width
    per_row = family.move_cost + 0.12 * rows.width
    if isinstance(family, Binomial):  # a sketch of the rows gives the gradients
        per_row /= 2
    reading = 0 if rows.parts.in_memory else 10 * rows.width
    cost = overhead + rows.count * (per_row + reading)
    if rows.width <= 8 and rows.count <= 20_000 and isinstance(family, Binomial):
        # Steep rows need small steps, whereas exact draws cope with them if coefficients are few.
        block = mode.posterior.pilot()
        sds = row_norms(block.x)
        curvature = family.derivatives(
            block, family.predictor.forward(block, np.zeros(rows.width))
        )[2]
        steepest = sds[curvature * sds**2 > 0.01].max(initial=0) / family.unit
        cost += 4000 * np.clip(steepest - 5, 0, 300)
    return cost
