"""The evidence from Markov chains' draws, by bridge sampling (Meng and Wong 1996).

Half of the draws shape a normal proposal. The other half, with as many draws from the proposal,
estimate the ratio of the two densities' masses. Using the same draws for both would bias it low.
The standard error is that of Fruhwirth-Schnatter (2004).
"""

import numpy as np

from bayeslogit.core.estimation.modes import find_modes
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.ordered import Ordered
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.samplers.convergence import several_matter
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.evidence import Evidence, log_gaussian_mass, log_height, log_rate

FEWEST_DRAWS = 200
MOST_DRAWS = 40_000  # more would take time, and improve no conclusion
MOST_PAIRS = (
    100  # of coefficients, for each draw. With more, the passes are long and seldom succeed
)
BATCHES = 20  # of consecutive draws, whose means show what autocorrelation costs
LARGEST_SE = 0.15  # beyond this, so few draws carry the estimate that its error is unreliable


@single_threaded_blas()
def bridge(posterior: Posterior, draws: Array, rng: np.random.Generator) -> Evidence | None:
    """The evidence, from draws in chains end to end. None where no figure can be trusted."""
    if not posterior.prior.has_evidence or len(draws) < FEWEST_DRAWS:
        return None
    if min(len(draws), MOST_DRAWS) < posterior.width**2 / MOST_PAIRS:
        return None
    modes = find_modes(posterior)
    if several_matter(modes):  # the estimate would inherit any error in the chains' shares of them
        return None
    mode, draws = modes[0], draws[:: -(-len(draws) // MOST_DRAWS)]
    shaping, kept = np.array_split(np.linalg.solve(mode.basis, (draws - mode.coef).T).T, 2)
    centre, scale = _proposal(shaping)
    standard = np.vstack(
        [np.linalg.solve(scale, (kept - centre).T).T, rng.standard_normal(kept.shape)]
    )
    log_proposal = -np.vecdot(standard, standard) / 2 - np.log(scale.diagonal()).sum()
    log_proposal -= log_gaussian_mass(posterior.width)
    ratios = -_rise(mode.posterior.simplest(), centre + standard @ scale.T) - log_proposal
    mass, share = _log_mass(*np.split(ratios, 2)), _ordered_share(posterior.prior, rng)
    se = float(np.hypot(mass.se, share.se))
    return Evidence(log_height(mode) + mass.log - share.log, se) if se <= LARGEST_SE else None


def _proposal(z: Array) -> tuple[Array, Array]:
    """A mean and a triangular root of a covariance, for draws in the mode's coordinates.

    The covariance is shrunk towards the shape at the mode, by the rule of Ledoit and Wolf (2004),
    which matters where coefficients are many. Clipping keeps heavy tails from inflating it.
    """
    z = z.clip(*np.quantile(z, [0.005, 0.995], axis=0))
    centre = z.mean(axis=0)
    sds = (z := z - centre).std(axis=0)
    z, unit = z / sds, np.eye(len(sds))
    correlation = z.T @ z / len(z)
    noise = ((z**2).T @ z**2 / len(z) - correlation**2)[unit == 0].sum() / len(z)
    weight = min(noise / max(((correlation - unit) ** 2).sum(), 1e-300), 1)
    return centre, sds[:, None] * np.linalg.cholesky((1 - weight) * correlation + weight * unit)


def _rise(posterior: Posterior, z: Array) -> Array:
    """The energy at each point above that at zero, in one pass. It is infinite past a wall."""
    z = np.vstack([np.zeros(posterior.width), z])
    energy = posterior.prior.energy(z)
    loss = Loss.of(posterior.rows, posterior.family, float, hold=False)
    possible = np.isfinite(energy)
    with np.errstate(over="ignore"):
        energy[possible] += loss(z[possible].T)
    return np.asarray(energy[1:] - energy[0])


def _log_mass(at_draws: Array, at_proposals: Array) -> Evidence:
    """From the log of posterior over proposal density, at equally many points from each.

    The optimal bridge makes each side's mean chance of being mistaken for the other the same.
    """
    from scipy.optimize import brentq
    from scipy.special import expit

    def chances(log_mass: float) -> tuple[Array, Array]:
        return expit(log_mass - at_draws), expit(at_proposals - log_mass)

    def imbalance(log_mass: float) -> float:
        return float(np.subtract(*chances(log_mass)).sum())

    ends = np.append(at_draws, at_proposals[np.isfinite(at_proposals)])
    log_mass = brentq(imbalance, ends.min() - 50, ends.max() + 50, maxiter=500)
    chained, independent = chances(log_mass)
    if not (overlap := chained.mean()) * len(chained) > 1:
        return Evidence(log_mass, np.inf)
    batches = np.array([batch.mean() for batch in np.array_split(chained, BATCHES)])
    of_chains = max(batches.var(ddof=1) / BATCHES, chained.var() / len(chained))
    variance = of_chains + independent.var() / len(independent)
    return Evidence(log_mass, float(np.sqrt(variance) / overlap))


def _ordered_share(prior: Prior, rng: np.random.Generator) -> Evidence:
    """The log prior chance that cutpoints are in order, where no formula has allowed for it."""
    if not isinstance(prior, Ordered) or prior.log_share:
        return Evidence(0.0, 0.0)
    rounds, size = 20, 10_000
    gaps = (Prior.draw(prior, rng, size) @ prior.steps.T for _ in range(rounds))
    ordered = sum(int((each > 0).all(axis=1).sum()) for each in gaps)
    return Evidence(*log_rate(ordered, rounds * size)) if ordered else Evidence(0.0, np.inf)
