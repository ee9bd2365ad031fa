"""Warm up, and then move until the draws have converged."""

import numpy as np

from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.samplers.convergence import LEAST_CHECKED, converged_sample
from bayeslogit.samplers.hmc.kernel import move
from bayeslogit.samplers.hmc.target import Target
from bayeslogit.samplers.hmc.warm_up import CHAINS, LAST_WINDOW, WINDOWS, warm_up
from bayeslogit.samplers.sample import Sample

MOST_THINNING = 40


def sample(target: Target, draws: int, rng: np.random.Generator) -> Sample:
    """Converged draws, or a `SamplingError`."""
    with progress("HMC moves") as bar:
        chains = warm_up(target, rng)
        history: list[Array] = []

        def run(steps: Array) -> Array:
            nonlocal chains
            while len(history) <= steps[-1]:
                chains = chains.target.jumps(move(chains, rng)[0], rng)
                history.append(chains.z)
                bar.update()
            kept = np.stack([history[step] for step in steps], axis=-1)
            parameters = chains.target.parameters(kept.reshape(target.width, -1))
            return parameters.reshape(CHAINS, len(steps), -1)

        remedy = "Use a narrower, normal prior or fewer terms, or try sampler='nuts'."
        return converged_sample("hmc", run, CHAINS, draws, MOST_THINNING, remedy)


def passes(draws: int) -> int:
    """About how often a run reads the data: once a move for a gradient, and once for the energy."""
    return 2 * (sum(WINDOWS) + LAST_WINDOW + max(draws, LEAST_CHECKED) // CHAINS)
