"""Hamiltonian Monte Carlo, with all the chains moving as one matrix product.

In coordinates where the posterior is close to a standard normal, that normal's motion is a rotation,
which needs no data. Only the remaining force is applied, in kicks, and a quarter turn gives a nearly
independent draw. The kicks use single precision. The energies of the accept step are double, and it
is they that decide what the chains converge to.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayeslogit.core.irls import Mode
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.samplers.convergence import LEAST_CHECKED, converged_sample
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.sample import Sample

CHAINS = 16
WINDOWS = (12, 20, 30)  # the warm-up: moves between fresh estimates of the posterior's shape
TARGET = 0.8  # the share of moves accepted
TURN = 0.55 * np.pi
MOST_KICKS = 100


@dataclass(frozen=True)
class Landscape:
    """The energy and its force, at points in columns."""

    posterior: Posterior
    double: Loss
    single: Loss

    @classmethod
    def of(cls, posterior: Posterior) -> "Landscape":
        return cls(posterior, Loss.of(posterior.rows), Loss.of(posterior.rows, np.float32))

    def energy(self, z: Array) -> Array:
        return self.double(z) + self.posterior.prior.energy(z.T)  # type: ignore[no-any-return]

    def gradient(self, z: Array) -> Array:
        return self.single.gradient(z) + self.posterior.prior.gradient(z.T).T  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Chains:
    """Where the chains are, and how they move: by `turn` in all, with a kick every `step`."""

    landscape: Landscape
    z: Array
    energy: Array
    step: float
    turn: float


def sample(mode: Mode, draws: int, rng: np.random.Generator) -> Sample:
    """Converged draws, or a `SamplingError`."""
    with progress("HMC moves") as bar:
        chains = warm_up(mode, rng)
        history: list[Array] = []

        def run(length: int) -> Array:
            nonlocal chains
            while len(history) < length:
                chains = move(chains, rng)[0]
                history.append(chains.z)
                bar.update()
            return chains.landscape.posterior.coefficients(np.transpose(history, (2, 0, 1)))

        remedy = "Use a narrower, normal prior or fewer terms, or try sampler='nuts'."
        result = converged_sample("hmc", run, CHAINS, draws, 40, remedy)
        result.diagnostics.update(step=chains.step, turn=chains.turn)
        return result


def passes(draws: int) -> int:
    """About how often a run reads the data: twice a move for kicks, and once for the energy."""
    return 3 * (sum(WINDOWS) + 12 + max(draws, LEAST_CHECKED) // CHAINS)


def move(chains: Chains, rng: np.random.Generator) -> tuple[Chains, float]:
    """One Metropolis-adjusted trajectory for each chain, and the mean chance of acceptance."""
    z, count = chains.z, chains.z.shape[1]
    kicks = min(int(chains.turn / chains.step + rng.random()), MOST_KICKS) or 1
    step = min(chains.turn / kicks, 1.5 * chains.step) * (0.7 + 0.6 * rng.random(count))
    start = z + 1j * rng.standard_normal(z.shape)  # position and momentum: a rotation is a product
    half = np.exp(-0.5j * step)
    state, whole = start * half, half * half
    for left in range(kicks, 0, -1):
        state.imag += step * (state.real - chains.landscape.gradient(state.real))
        state *= whole if left > 1 else half
    energy = chains.landscape.energy(state.real)
    gain = chains.energy - energy + (start.imag**2 - state.imag**2).sum(axis=0) / 2
    chance = np.exp(np.minimum(gain, 0))
    accept = rng.random(count) < chance
    z, energy = np.where(accept, state.real, z), np.where(accept, energy, chains.energy)
    return Chains(chains.landscape, z, energy, chains.step, chains.turn), chance.sum() / count


def warm_up(mode: Mode, rng: np.random.Generator) -> Chains:
    landscape = Landscape.of(mode.posterior)
    z = rng.standard_normal((mode.posterior.width, CHAINS))
    chains = Chains(landscape, z, landscape.energy(z), 0.5, TURN)
    for length in WINDOWS:
        chains, visited = _tune_step(chains, length, rng)
        chains = _reshape(chains, visited[:, CHAINS * (length // 4) :])
    return _tune_step(chains, 12, rng)[0]


def _tune_step(chains: Chains, length: int, rng: np.random.Generator) -> tuple[Chains, Array]:
    visited = []
    for done in range(length):
        chains, chance = move(chains, rng)
        step = chains.step * np.exp((chance - TARGET) * 2 / np.sqrt(1 + done))
        chains = replace(chains, step=float(np.clip(step, 1e-3, TURN)))
        visited.append(chains.z)
    return chains, np.hstack(visited)


def _reshape(chains: Chains, visited: Array) -> Chains:
    """Move to the coordinates in which the visited points and their gradients look most normal.

    That is the geometric mean of the points' covariance and the inverse of the gradients'. Their
    sampling errors cancel, so that it is exact for a normal posterior from a handful of points.
    """
    gradients = chains.landscape.gradient(visited)
    width, count = visited.shape
    spread, stiffness = (
        (count * np.atleast_2d(np.cov(a)) + 5 * np.eye(width)) / (count + 5)
        for a in (visited, gradients)
    )
    root = np.linalg.cholesky(spread)
    products, axes = np.linalg.eigh(root.T @ stiffness @ root)
    basis = root @ axes / products**0.25
    centre = visited.mean(axis=1) - basis @ (gradients.mean(axis=1) @ basis) / 2
    landscape = Landscape.of(chains.landscape.posterior.in_coordinates(centre, basis))
    z = np.linalg.solve(basis, chains.z - centre[:, None])
    turn = TURN * max(products[-1] ** 0.25 / 1.1, 1)
    return Chains(landscape, z, landscape.energy(z), chains.step, turn)
