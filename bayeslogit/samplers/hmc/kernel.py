"""One move of split HMC, for all the chains at once.

The energy is split into that of a standard normal and the rest. The normal's motion is a rotation
of position and momentum, which is exact and needs no data. Only the rest is left to the leapfrog
steps, so they can be long, and a quarter turn gives a nearly independent draw.

References
----------
Shahbaba, Lan, Johnson and Neal (2014), Split Hamiltonian Monte Carlo, Statistics and Computing 24.
Casas, Sanz-Serna and Shaw (2022), Split Hamiltonian Monte Carlo revisited, Statistics and
Computing 32(86), for the order rotate, kick, rotate in whitened coordinates.
"""

from collections.abc import Sequence

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.target import Chains, Gradient

USUAL_TIME = 1.8  # a little past a quarter turn, which makes up for the trajectories rejected
SHORT_TIME = 2.5  # the most that is still well short of half a turn
LONG_TIME = 4.6  # three quarters of a turn
MOST_STEPS = 300


@np.errstate(all="ignore")  # a trajectory may overflow, and is then rejected
def move(chains: Chains, rng: np.random.Generator) -> tuple[Chains, float]:
    """Move every chain once. Also gives a trajectory's mean chance of acceptance."""
    chains = chains.target.other_moves(chains, rng)
    gradients, sizes = _schedule(chains, rng)
    momentum = rng.standard_normal(chains.z.shape)
    z, final = integrate(chains.z, momentum, gradients, sizes)
    kinetic = 0.5 * (
        np.einsum("ij,ij->j", momentum, momentum) - np.einsum("ij,ij->j", final, final)
    )
    return metropolis(chains, z, kinetic, rng)


def integrate(
    z: Array, momentum: Array, gradients: Sequence[Gradient], sizes: Array
) -> tuple[Array, Array]:
    """Take a step with each of the `gradients`, of each chain's own size.

    The force is in single precision. It still depends on position alone, which is all it must do.
    A kick lasts for the sine of the step, which allows for the force's turning during a long one.
    """
    state = z.astype(complex)  # position and momentum, so that a product is a rotation
    position, velocity = state.real, state.imag
    velocity[:] = momentum
    half = np.exp(-0.5j * sizes)
    whole, kicks = half * half, np.sin(sizes).astype(np.float32)
    for done, gradient in enumerate(gradients):
        state *= whole if done else half
        near = position.astype(np.float32)
        force = np.subtract(near, gradient(near), out=near, casting="same_kind")
        velocity += np.multiply(force, kicks, out=force)
    state *= half
    return position.copy(), velocity


def metropolis(
    chains: Chains, z: Array, log_factor: Array, rng: np.random.Generator
) -> tuple[Chains, float]:
    """Accept or reject each chain's proposal. Also gives the mean chance of acceptance."""
    energy = chains.target.energy(z)
    log_ratio = log_factor + (chains.energy - energy)
    accept = rng.standard_exponential(len(energy)) > -log_ratio
    z, energy = np.where(accept, z, chains.z), np.where(accept, energy, chains.energy)
    moved = Chains(chains.target, z, energy, chains.step, chains.time)
    return moved, float(np.exp(np.minimum(np.fmax(log_ratio, -99), 0)).sum()) / len(accept)


def _schedule(chains: Chains, rng: np.random.Generator) -> tuple[Sequence[Gradient], Array]:
    """A random number of steps, and each chain's step size, so that no period can resonate."""
    jitter = rng.random(chains.z.shape[1] + 2)
    # Half a turn would only mirror the normal directions, so mix shorter and longer ones.
    is_short = chains.time < SHORT_TIME + jitter[0] * (LONG_TIME - SHORT_TIME)
    time = min(chains.time, SHORT_TIME) if is_short else max(chains.time, LONG_TIME)
    steps = min(max(int(time / chains.step + jitter[1]), 1), MOST_STEPS)
    gradients = chains.target.gradients(steps, chains.step)
    usual = min(time / len(gradients), 1.5 * chains.step)
    return gradients, (jitter[2:] + 2) * (0.4 * usual)  # within a fifth of the usual
