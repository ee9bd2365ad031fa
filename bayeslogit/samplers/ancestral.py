"""The ancestral sampler: simulate from the model, and keep what reproduces the data.

Draw coefficients from the prior, simulate the outcomes from them, and keep the coefficients when
every simulated outcome equals the observed one. By Bayes' rule those kept are exact draws from the
posterior, and the share kept is the evidence, which falls exponentially with the number of rows.
"""

from dataclasses import replace

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.posterior import Observed
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import TILE, Block, Rows
from bayeslogit.errors import SamplingError
from bayeslogit.samplers import evidence
from bayeslogit.samplers.sample import Sample

LEAST_RATE = 1e-4  # below this, thousands of draws take minutes
MOST_ROWS = 100_000


def sample(
    observed: Observed,
    prior: Prior,
    mode: Mode,
    draws: int,
    proposals: int | None,
    rng: np.random.Generator,
) -> Sample:
    """Keep `draws` draws or, if `proposals` is given, as many as that number of tries yields."""
    width = mode.posterior.width
    log_guess = evidence.log_height(mode) + evidence.log_gaussian_mass(width)
    if not prior.proper:
        raise SamplingError("A flat prior cannot be simulated from. Use sampler='rejection'.")
    if log_guess < np.log(0.01 / proposals if proposals else LEAST_RATE):
        raise _hopeless(f"would keep about 1 proposal in 10^{-log_guess / np.log(10):.0f}")

    survivors = observed.family.matcher(_repeated(observed.rows))
    kept, tried = [np.empty((0, width))], 0
    while tried < proposals if proposals else sum(map(len, kept)) < draws:
        batch = min(TILE // width, proposals - tried if proposals else TILE)
        kept.append(survivors(prior.draw(rng, batch), rng))
        tried += batch
        if not proposals and sum(map(len, kept)) + 10 < tried * LEAST_RATE / 3:
            raise _hopeless(f"kept {sum(map(len, kept))} of {tried:,} proposals")

    accepted = np.concatenate(kept)
    if not len(accepted):
        raise _hopeless(f"kept none of {tried:,} proposals")
    return Sample(
        "ancestral",
        accepted if proposals else accepted[:draws],
        acceptance_rate=len(accepted) / tried,
        proposals=tried,
        evidence=evidence.Evidence(*evidence.log_rate(len(accepted), tried)),
    )


def _repeated(rows: Rows) -> Block:
    """The rows, each as often as its weight says."""
    if rows.count <= MOST_ROWS:
        block = rows.sample(MOST_ROWS)
        copies = np.ones(len(block)) if block.weights is None else block.weights
        if (copies % 1 == 0).all() and copies.sum() <= MOST_ROWS:
            each = np.repeat(np.arange(len(block)), copies.astype(int))
            return replace(block[each], weights=None)
    raise _hopeless(f"needs whole weights and at most {MOST_ROWS:,} rows")


def _hopeless(reason: str) -> SamplingError:
    return SamplingError(
        f"The ancestral sampler {reason}. Use sampler='rejection', or the default, 'auto'."
    )
