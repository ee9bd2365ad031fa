"""Warm up, and then move until the draws have converged.

References
----------
Margossian, Hoffman, Sountsov, Riou-Durand, Vehtari and Gelman (2024), Nested R-hat: assessing the
convergence of Markov chain Monte Carlo when running many short chains, Bayesian Analysis.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map
from bayeslogit.samplers.convergence import LEAST_CHECKED, Kept, converged_sample
from bayeslogit.samplers.hmc.kernel import move
from bayeslogit.samplers.hmc.target import MOST_CHAINS, Chains, Target
from bayeslogit.samplers.hmc.warm_up import CHAINS, LAST_WINDOW, WINDOWS, warm_up
from bayeslogit.samplers.sample import Sample

MOST_THINNING = 40
MOST_FORKS = MOST_CHAINS // CHAINS
FORK_WORK = 2**18  # numbers in a gradient, below which Python's overhead is much of its time
SMALL_WORK = 2**9  # numbers for each point, below which that overhead is nearly all of it
FORK_WIDTH = 2**21  # coordinates of all the chains, where forks save passes over Dask's data
AFTER_FORK = 2  # draws that are not kept
TEAM_WORK = 2**13  # numbers for each point, from which two threads seldom wait for each other's GIL
IN_STEP = 8  # draws after which the teams wait for each other, so that Ctrl-C is soon heard


@dataclass
class Team:
    """Chains that move as one matrix, on one thread, and the arrays that keep their draws."""

    chains: Chains
    rng: np.random.Generator
    kept: list[Array]  # each parameter x chain x fork x slot
    moves: int

    def fill(self, slots: range, steps: Array) -> None:
        """Keep the draw after that many `steps` in each of the slots."""
        for slot in slots:
            while self.moves <= steps[slot]:
                moved = move(self.chains, self.rng)[0]
                self.chains, self.moves = moved.target.jumps(moved, self.rng), self.moves + 1
            found = self.chains.target.parameters(self.chains.z)
            for array, values in zip(self.kept, found, strict=True):
                array[..., slot] = values.reshape(array.shape[:-1])


def sample(target: Target, draws: int, rng: np.random.Generator) -> Sample:
    """Converged draws, or a `SamplingError`.

    After the warm-up each chain forks, to spread a move's overhead and to use a second core. Its
    forks share their past, so they are laid end to end and count as one chain. R-hat then still
    compares independent warm-ups.
    """
    # Once it has freed a large block, glibc keeps smaller ones instead of mapping each afresh.
    np.empty(2**25 - 2**16, np.uint8)
    with progress("HMC moves") as bar:
        chains = warm_up(target, rng)
        count, forks = _teams_and_forks(target)
        thinning = 1
        if target.sluggish and target.work < SMALL_WORK:  # forks then have time to part
            thinning, forks = 4, 2 * forks
        unkept = AFTER_FORK * thinning
        length = -(-max(draws, LEAST_CHECKED) // (CHAINS * count * forks))
        kept = [
            np.empty((len(each), CHAINS, count, forks, length), each.dtype)
            for each in chains.target.parameters(chains.z)
        ]
        chains = chains._replace(z=chains.z.repeat(forks, 1), energy=chains.energy.repeat(forks))
        teams = [
            Team(chains, own, [a[:, :, k] for a in kept], -unkept)
            for k, own in enumerate(rng.spawn(count))
        ]

        def run(steps: Array) -> Kept:
            """No more moves are kept than are asked for, so earlier ones are thinned in place."""
            past = int(np.count_nonzero(steps[:length] < teams[0].moves))
            for array, slot in product(kept, range(past)):
                array[..., slot] = array[..., slot * length // past]
            bar.total = int(steps[length - 1]) + unkept + 1
            for start in range(past, length, IN_STEP):
                slots, before = range(start, min(start + IN_STEP, length)), teams[0].moves
                thread_map(partial(Team.fill, slots=slots, steps=steps), teams)
                bar.update(teams[0].moves - before)
            main, effects = (a.reshape(len(a), CHAINS, count * forks * length) for a in kept)
            return Kept(main.transpose(1, 2, 0)[:, : len(steps)], effects[..., : len(steps)])

        remedy = "Use a narrower, normal prior or fewer terms, or try sampler='nuts'."
        return converged_sample("hmc", run, CHAINS, draws, MOST_THINNING, remedy, thinning)


def passes(width: int, draws: int, steps: int = 1) -> int:
    """About how often a run reads Dask's data: once for each step of a move, and for its energy."""
    kept = max(draws, LEAST_CHECKED) // (CHAINS * _forks(FORK_WIDTH / width))
    return (steps + 1) * (sum(WINDOWS[:2]) + LAST_WINDOW + AFTER_FORK + kept)


def _teams_and_forks(target: Target) -> tuple[int, int]:
    """How many teams there are, and how many forks of a chain each team has."""
    if not target.in_memory:
        return 1, _forks(FORK_WIDTH / target.width)
    forks = _forks(MOST_CHAINS if target.tiled else FORK_WORK / target.work)
    if not target.on_one_thread or target.work * max(forks // 2, 1) < TEAM_WORK:
        return 1, forks
    return 2, min(forks, MOST_FORKS // 2)


def _forks(room: float) -> int:
    """The greatest power of two that makes no more chains than there is `room` for."""
    return 1 << int(np.log2(np.clip(room / CHAINS, 1, MOST_FORKS)))
