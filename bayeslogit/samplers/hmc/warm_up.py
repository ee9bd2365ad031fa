"""The warm-up: learn the posterior's shape, and a step size to suit it, from all chains at once."""

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.kernel import USUAL_TIME, move
from bayeslogit.samplers.hmc.target import Chains, Target

CHAINS = 16  # more would leave each too short for R-hat to be trusted to 1.01
WINDOWS = (6, 12, 22)  # moves between fresh estimates of the posterior's shape
LAST_WINDOW = 6
NORMAL_ENOUGH = (0.8, 0.5, 0.5)  # a step that is longer, after that window, leaves no more to learn
SMALL_STEP = 0.25
ACCEPTANCE = 0.88
FINAL_ACCEPTANCE = 0.94  # where one more step costs little, and frees chains from the tails
ACCEPTANCE_AT_SMALL_STEPS = 0.8  # where a move is dearer
MOST_VISITED = 2**23  # numbers from which a shape is learnt


def warm_up(target: Target, rng: np.random.Generator) -> Chains:
    """Tuned chains, started from the target's normal approximation."""
    chains = Chains(target, *_start(target, rng), 0.5, USUAL_TIME)
    for length, enough in zip(WINDOWS, NORMAL_ENOUGH, strict=True):
        chains, visited = _tune_step(chains, length, rng)
        if chains.step < SMALL_STEP:  # the shape is far from normal, and worth a longer look
            chains, more = _tune_step(chains, length, rng)
            visited += more
        visited, most = visited[len(visited) // 4 :], max(MOST_VISITED // chains.z.size, 6)
        points = np.hstack(visited[:: -(-len(visited) // most)])
        del visited
        target, z, excess = chains.target.reshaped(points, chains.z)
        time = USUAL_TIME * float(np.sqrt(1 + excess / 2))
        chains = Chains(target, z, target.energy(z), chains.step, time)
        if chains.step > enough:
            break
    return _tune_step(chains, LAST_WINDOW, rng, final=True)[0]


def whitening(points: Array, gradients: Array) -> tuple[Array, Array]:
    """The centre and basis in which some points and their gradients look most normal.

    The covariance is the geometric mean of the points' and the inverse of the gradients'. Their
    sampling errors cancel, so that it is exact for a normal posterior from a handful of points.
    """
    root = np.linalg.cholesky(covariance(points))
    products, axes = np.linalg.eigh(root.T @ covariance(gradients) @ root)
    basis = root @ axes / products**0.25
    return points.mean(axis=1) - basis @ (gradients.mean(axis=1) @ basis) / 2, basis


@np.errstate(all="ignore")
def _start(target: Target, rng: np.random.Generator) -> tuple[Array, Array]:
    """Normal points and their energies. One that lies high on a wall would never get off it."""
    z = np.pad(rng.standard_normal((target.width, CHAINS)), ((0, 0), (0, 1)))  # and the centre
    energy = target.energy(z)
    while (high := ~(energy < energy[-1] + 2 * target.width + 5)).any() and z[:, high].any():
        z[:, high] /= 2
        energy = target.energy(z)
    return z[:, :-1].copy(), energy[:-1]


def _freed(chains: Chains, visited: list[Array]) -> tuple[Chains, list[Array]]:
    """Send chains that have stopped back to the centre. High on a wall, no step is small enough."""
    stuck = (visited[-LAST_WINDOW:][0] == visited[-1]).all(axis=0)
    if not 0 < stuck.mean() <= 0.5:  # if most are, the step is to blame
        return chains, visited
    z = np.where(stuck, 0, chains.z)
    freed = chains._replace(z=z, energy=chains.target.energy(z))
    return freed, [points[:, ~stuck] for points in visited]


def _tune_step(
    chains: Chains, length: int, rng: np.random.Generator, final: bool = False
) -> tuple[Chains, list[Array]]:
    visited = []
    for done in range(length):
        chains, accepted = move(chains, rng)
        aim, gain = ACCEPTANCE if chains.step > SMALL_STEP else ACCEPTANCE_AT_SMALL_STEPS, 2
        if final and chains.step > 2 * SMALL_STEP:
            aim, gain = FINAL_ACCEPTANCE, 4
        step = chains.step * np.exp((accepted - aim) * gain / np.sqrt(1 + done))
        chains = chains._replace(step=min(max(float(step), 1e-3), chains.time))
        visited.append(chains.z.astype(np.float32))
    return _freed(chains, visited)


def covariance(points: Array) -> Array:
    """Of points in columns, drawn a little towards the identity."""
    width, count = points.shape
    centred = points - points.mean(axis=1, keepdims=True)
    return np.asarray((centred @ centred.T + 5 * np.eye(width)) / (count + 5))
