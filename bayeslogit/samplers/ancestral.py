"""The ancestral sampler: simulate from the model, and keep what reproduces the data.

Draw coefficients from the prior, simulate the outcomes from them, and keep the coefficients when
every simulated outcome equals the observed one. By Bayes' rule those kept are exact draws from the
posterior, and the share kept is the evidence, which falls exponentially with the number of rows.
"""

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.families import Family
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.errors import SamplingError
from bayeslogit.samplers import evidence
from bayeslogit.samplers.sample import Sample

LEAST_RATE = 1e-4  # below this, thousands of draws take minutes
MOST_ROWS = 100_000


def sample(
    posterior: Posterior, mode: Mode, draws: int, proposals: int | None, rng: np.random.Generator
) -> Sample:
    """Keep `draws` draws or, if `proposals` is given, as many as that number of tries yields."""
    log_guess = evidence.log_height(mode) + evidence.log_gaussian_mass(posterior.width)
    if not posterior.prior.proper:
        raise SamplingError("A flat prior cannot be simulated from. Use sampler='rejection'.")
    if log_guess < np.log(0.01 / proposals if proposals else LEAST_RATE):
        raise _hopeless(f"would keep about 1 proposal in 10^{-log_guess / np.log(10):.0f}")

    observed = _repeated(posterior)
    kept, tried = [np.empty((0, posterior.width))], 0
    while tried < proposals if proposals else sum(map(len, kept)) < draws:
        batch = min(TILE // posterior.width, proposals - tried if proposals else TILE)
        kept.append(_survivors(posterior.prior.draw(rng, batch), posterior.family, observed, rng))
        tried += batch
        if not proposals and sum(map(len, kept)) + 10 < tried * LEAST_RATE / 3:
            raise _hopeless(f"kept {sum(map(len, kept))} of {tried:,} proposals")

    accepted = np.concatenate(kept)
    if not len(accepted):
        raise _hopeless(f"kept none of {tried:,} proposals")
    log_evidence, se = evidence.log_rate(len(accepted), tried)
    return Sample(
        "ancestral",
        accepted if proposals else accepted[:draws],
        acceptance_rate=len(accepted) / tried,
        proposals=tried,
        log_evidence=log_evidence,
        log_evidence_se=se,
    )


def _survivors(coef: Array, family: Family, observed: Block, rng: np.random.Generator) -> Array:
    """The proposals whose simulated outcomes all match. A mismatch ends a proposal early."""
    start = 0
    while start < len(observed) and len(coef):
        rows = observed[start : start + max(TILE // len(coef), 2)]
        simulated = family.simulate(rows, family.predictor.forward(rows, coef.T), rng)
        coef = coef[(simulated == rows.successes[:, None]).all(axis=0)]
        start += len(rows)
    return coef


def _repeated(posterior: Posterior) -> Block:
    """The rows, each as often as its weight says."""
    if posterior.rows.count <= MOST_ROWS:
        block = posterior.rows.sample(MOST_ROWS)
        copies = np.ones(len(block)) if block.weights is None else block.weights
        if (copies % 1 == 0).all() and copies.sum() <= MOST_ROWS:
            return block[np.repeat(np.arange(len(block)), copies.astype(int))]
    raise _hopeless(f"needs whole weights and at most {MOST_ROWS:,} rows")


def _hopeless(reason: str) -> SamplingError:
    return SamplingError(
        f"The ancestral sampler {reason}. Use sampler='rejection', or the default, 'auto'."
    )
