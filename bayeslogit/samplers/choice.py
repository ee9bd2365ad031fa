"""Choose a sampler from predicted acceptance and counts of operations, never from the clock."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.posterior import Observed, Posterior
from bayeslogit.core.rows.coded import coded
from bayeslogit.errors import warn
from bayeslogit.samplers import ancestral, hmc, levels, nuts, rejection
from bayeslogit.samplers.costs import EXACT_IS_WORTH, hmc_cost
from bayeslogit.samplers.hmc.regression import Regression
from bayeslogit.samplers.levels.target import ManyLevels
from bayeslogit.samplers.rejection.plan import MOST_WIDTH, plan
from bayeslogit.samplers.sample import Sample

PATIENCE = 1.5e6  # operations a draw, for those who ask for exact draws by name


def sample(
    sampler: str,
    observed: Observed,
    posterior: Posterior,
    modes: list[Mode],
    draws: int,
    proposals: int | None,
    rng: np.random.Generator,
) -> Sample:
    """Run the named sampler. `auto` is exact where that is affordable, and else Markov chains."""
    found = _run(sampler, observed, posterior, modes, draws, proposals, rng)
    if not posterior.prior.has_evidence:
        return replace(found, evidence=None)
    return found


def _run(
    sampler: str,
    observed: Observed,
    posterior: Posterior,
    modes: list[Mode],
    draws: int,
    proposals: int | None,
    rng: np.random.Generator,
) -> Sample:
    mode, *rivals = sorted(modes, key=lambda mode: -mode.log_mass) if modes[1:] else modes
    if sampler == "ancestral":
        return ancestral.sample(observed, posterior.prior, mode, draws, proposals, rng)
    if sampler == "nuts":
        return nuts.sample(observed, posterior.prior, mode, rivals, draws, rng)
    if sampler == "rejection":
        mode = mode.simplest()
        return _exact(mode, draws, proposals, rng, max(PATIENCE, 10 * hmc_cost(mode)))
    wide = observed.rows.width > MOST_WIDTH and coded(observed.rows.pilot.x) is not None
    mode = mode if wide else mode.simplest()
    if sampler == "auto":
        with suppress(rejection.UnaffordableError):
            if not wide:
                return _exact(mode, draws, None, rng, EXACT_IS_WORTH * hmc_cost(mode))
        if found := levels.sample(posterior, mode, draws, rng):
            return found
    if not posterior.rows.parts.in_memory:
        warn(
            f"HMC will read the data about {hmc.passes(posterior.width, draws):,} times, or more "
            "if the chains mix slowly. Exact draws need a handful of reads, but also a normal "
            "prior and many rows for each coefficient."
        )
    if wide and not rivals:
        return hmc.sample(ManyLevels(observed, posterior, mode), draws, rng)
    return hmc.sample(Regression(mode.posterior, [mode, *rivals]), draws, rng)


def _exact(
    mode: Mode, draws: int, proposals: int | None, rng: np.random.Generator, budget: float
) -> Sample:
    if not mode.posterior.prior.gaussian:
        raise rejection.UnaffordableError("has no envelope for a Student-t prior")
    found = plan(mode, budget)
    if found is None:
        raise rejection.UnaffordableError("would accept almost none of its proposals here")
    return rejection.sample(found, draws, proposals, rng, budget)
