"""Hamiltonian Monte Carlo, with all the chains moving as one matrix product.

In coordinates where the posterior is close to a standard normal, that normal's motion is a
rotation, which needs no data. Only the remaining force is applied, in kicks (moves.py), and a
quarter turn gives a nearly independent draw. The kicks use single precision. The energies of the
accept step are double, and it is they that decide what the chains converge to.
"""

import numpy as np

from bayeslogit.core.irls import Mode
from bayeslogit.core.linalg import unit_rows
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.samplers.convergence import LEAST_CHECKED, converged_sample
from bayeslogit.samplers.moves import CHAINS, TURN, Chains, Landscape, jump, move
from bayeslogit.samplers.sample import Sample

WINDOWS = (8, 14, 22)  # the warm-up: moves between fresh estimates of the posterior's shape
LAST_WINDOW = 8
SMALL_STEP = 0.25
TARGET, TARGET_AT_WALLS = 0.88, 0.8  # the share of trajectories accepted
MOST_THINNING = 40


def sample(mode: Mode, rivals: list[Mode], draws: int, rng: np.random.Generator) -> Sample:
    """Converged draws, or a `SamplingError`. The chains also jump to any rival modes."""
    with progress("HMC moves") as bar:
        chains = warm_up(mode, rng)

        def run(steps: Array) -> Array:
            nonlocal chains
            while len(history) <= steps[-1]:
                chains = move(chains, rng)[0]
                if rivals:
                    chains = jump(chains, [mode, *rivals], rng)
                history.append(chains.z)
                bar.update()
            kept = np.transpose([history[step] for step in steps], (2, 0, 1))
            return chains.landscape.posterior.coefficients(kept)

        history: list[Array] = []
        remedy = "Use a narrower, normal prior or fewer terms, or try sampler='nuts'."
        return converged_sample("hmc", run, CHAINS, draws, MOST_THINNING, remedy)


def passes(draws: int) -> int:
    """About how often a run reads the data: once a move for a kick, and once for the energy."""
    return 2 * (sum(WINDOWS) + LAST_WINDOW + max(draws, LEAST_CHECKED) // CHAINS)


def warm_up(mode: Mode, rng: np.random.Generator) -> Chains:
    """Start from Laplace's approximation, and learn the posterior's shape and a step to suit it."""
    landscape = Landscape.of(mode.posterior)
    z = rng.standard_normal((mode.posterior.width, CHAINS))
    chains = Chains(landscape, z, landscape.energy(z), 0.7, TURN)
    for length in WINDOWS:
        chains, visited = _tune_step(chains, length, rng)
        # Where small steps are needed the shape is far from normal, and worth a longer look.
        while chains.step < SMALL_STEP and visited.shape[1] < 2 * CHAINS * length:
            chains, more = _tune_step(chains, length, rng)
            visited = np.hstack([visited, more])
        chains = _reshape(chains, visited[:, visited.shape[1] // 4 :])
        if length > WINDOWS[0] and chains.step > 1:
            break  # so nearly normal that there is no more to learn
    return _tune_step(chains, LAST_WINDOW, rng)[0]


def _tune_step(chains: Chains, length: int, rng: np.random.Generator) -> tuple[Chains, Array]:
    visited = []
    for done in range(length):
        chains, accepted = move(chains, rng)
        target = TARGET if chains.step > SMALL_STEP else TARGET_AT_WALLS
        step = chains.step * np.exp((accepted - target) * 2 / np.sqrt(1 + done))
        chains = chains._replace(step=min(max(float(step), 1e-3), chains.turn))
        visited.append(chains.z)
    return chains, np.hstack(visited)


def _reshape(chains: Chains, visited: Array) -> Chains:
    """Move to the coordinates in which the visited points and their gradients look most normal.

    That is the geometric mean of the points' covariance and the inverse of the gradients'. Their
    sampling errors cancel, so that it is exact for a normal posterior from a handful of points.
    """
    if not chains.landscape.posterior.prior.gaussian:  # heavy tails may have no covariance
        lengths = (visited**2).sum(axis=0)
        visited = visited[:, lengths <= np.quantile(lengths, 0.9)]
    gradients = chains.landscape.gradient(visited)
    root = np.linalg.cholesky(_covariance(visited))
    products, axes = np.linalg.eigh(root.T @ _covariance(gradients) @ root)
    basis = root @ axes / products**0.25
    centre = visited.mean(axis=1) - basis @ (gradients.mean(axis=1) @ basis) / 2
    landscape = Landscape.of(chains.landscape.posterior.in_coordinates(centre, basis))
    inverse = np.linalg.inv(basis)
    z = inverse @ (chains.z - centre[:, None])

    # By Stein's identity, the force that is left tells how far each term's variance exceeds one.
    assert landscape.posterior.basis is not None
    left = unit_rows(landscape.posterior.basis) @ (basis.T @ gradients - inverse @ visited)
    turn = TURN * np.sqrt(1 + left.var(axis=1).max() / 2)
    return Chains(landscape, z, landscape.energy(z), chains.step, float(turn))


def _covariance(points: Array) -> Array:
    """Of points in columns, drawn a little towards the identity."""
    width, count = points.shape
    centred = points - points.mean(axis=1, keepdims=True)
    return np.asarray((centred @ centred.T + 5 * np.eye(width)) / (count + 5))
