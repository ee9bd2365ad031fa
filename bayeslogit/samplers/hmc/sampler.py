"""Warm up, and then move until the draws have converged.

References
----------
Margossian, Hoffman, Sountsov, Riou-Durand, Vehtari and Gelman (2024), Nested R-hat: assessing the
convergence of Markov chain Monte Carlo when running many short chains, Bayesian Analysis.
"""

from itertools import product

import numpy as np

from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.samplers.convergence import LEAST_CHECKED, Kept, converged_sample
from bayeslogit.samplers.hmc.kernel import move
from bayeslogit.samplers.hmc.target import Chains, Target
from bayeslogit.samplers.hmc.warm_up import CHAINS, LAST_WINDOW, WINDOWS, warm_up
from bayeslogit.samplers.sample import Sample

MOST_THINNING = 40
MOST_FORKS = 8
FORK_WORK = 2**18  # numbers in a gradient, below which Python's overhead is much of its time
FORK_WIDTH = 2**21  # coordinates of all the chains, where forks save passes over Dask's data
AFTER_FORK = 2  # moves that are not kept


def sample(target: Target, draws: int, rng: np.random.Generator) -> Sample:
    """Converged draws, or a `SamplingError`."""
    # Once it has freed a large block, glibc keeps smaller ones instead of mapping each afresh.
    np.empty(2**25 - 2**16, np.uint8)
    with progress("HMC moves") as bar:
        chains, moves = _forked(warm_up(target, rng), rng), 0
        count = chains.z.shape[1]
        length = -(-max(draws, LEAST_CHECKED) // count)
        kept = [
            np.empty((len(a), count, length), a.dtype) for a in chains.target.parameters(chains.z)
        ]

        def run(steps: Array) -> Kept:
            """No more moves are kept than are asked for, so earlier ones are thinned in place."""
            nonlocal chains, moves
            past = int(np.count_nonzero(steps[:length] < moves))
            for array, slot in product(kept, range(past)):
                array[..., slot] = array[..., slot * length // past]
            for slot in range(past, length):
                while moves <= steps[slot]:
                    chains, moves = _advance(chains, rng), moves + 1
                    bar.update()
                for array, values in zip(kept, chains.target.parameters(chains.z), strict=True):
                    array[..., slot] = values
            main, effects = (a.reshape(len(a), CHAINS, count // CHAINS * length) for a in kept)
            return Kept(main.transpose(1, 2, 0)[:, : len(steps)], effects[..., : len(steps)])

        remedy = "Use a narrower, normal prior or fewer terms, or try sampler='nuts'."
        return converged_sample("hmc", run, CHAINS, draws, MOST_THINNING, remedy)


def passes(width: int, draws: int, steps: int = 1) -> int:
    """About how often a run reads Dask's data: once for each step of a move, and for its energy."""
    kept = max(draws, LEAST_CHECKED) // (CHAINS * _forks(FORK_WIDTH / width))
    return (steps + 1) * (sum(WINDOWS[:2]) + LAST_WINDOW + AFTER_FORK + kept)


def _advance(chains: Chains, rng: np.random.Generator) -> Chains:
    return chains.target.jumps(move(chains, rng)[0], rng)


def _forked(chains: Chains, rng: np.random.Generator) -> Chains:
    """Where a move is mostly overhead, start several chains from each one's place.

    A chain's forks share their past, so they are laid end to end and count as one chain. R-hat then
    still compares independent warm-ups.
    """
    target = chains.target
    forks = _forks(FORK_WORK / target.work if target.in_memory else FORK_WIDTH / target.width)
    chains = chains._replace(z=chains.z.repeat(forks, 1), energy=chains.energy.repeat(forks))
    for _ in range(AFTER_FORK if forks > 1 else 0):
        chains = _advance(chains, rng)
    return chains


def _forks(room: float) -> int:
    """The greatest power of two that makes no more chains than there is `room` for."""
    return 1 << int(np.log2(np.clip(room / CHAINS, 1, MOST_FORKS)))
