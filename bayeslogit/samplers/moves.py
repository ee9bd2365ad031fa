"""The moves of the batched chains. Each leaves the posterior unchanged. Points are columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeslogit.core.irls import Mode
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.logistic import loss_derivatives
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows, stack
from bayeslogit.samplers.energy import Loss

CHAINS = 16
TURN = 2.05  # a little past a quarter turn, which makes up for the trajectories rejected
LONG_TURN = 4.6
MOST_KICKS = 300
MILD_STEP = 0.5  # a step that is small enough where no rows are steep
STEEP = 2.0  # a row is steep if its log odds vary by more than this


class Walls(NamedTuple):
    """A quick stand-in for the gradient: the steep rows as they are, and the rest as a line.

    A rare level with no events puts a wall across the posterior. That takes many small kicks, but
    only the few rows that make the wall need to be read for them.
    """

    steep: Loss
    slope: Array
    at_zero: Array

    def gradient(self, z: Array) -> Array:
        return np.asarray(self.steep.gradient(z) + (self.slope @ z + self.at_zero))


@dataclass(frozen=True)
class Landscape:
    """The energy, in double precision, and its gradient, in single."""

    posterior: Posterior
    double: Loss
    single: Loss

    @classmethod
    def of(cls, posterior: Posterior) -> "Landscape":
        rows = posterior.rows.held()
        losses = (Loss.of(rows, dtype, 2 * CHAINS) for dtype in (float, np.float32))
        return cls(posterior, *losses)

    def energy(self, z: Array) -> Array:
        return self.double(z) + self.posterior.prior.energy(z.T)

    def gradient(self, z: Array) -> Array:
        return self.single.gradient(z) + self.posterior.prior.gradient(z.T).T

    @cached_property
    def walls(self) -> Walls | None:
        """None unless some rows are steep, and few."""
        rows, zero = self.posterior.rows, np.zeros(self.posterior.width)
        if not 0 < rows.sum(lambda block: _is_steep(block).sum()) < min(rows.count / 3, 20_000):
            return None
        steep = stack(rows.sum(lambda block: [block[_is_steep(block)]]))
        whole, (_, gradient, hessian, _) = (
            self.posterior.expand(zero),
            loss_derivatives(steep, zero),
        )
        at_zero = (whole.gradient - gradient)[:, None]
        return Walls(Loss.of(Rows.of(steep), np.float32, CHAINS), whole.hessian - hessian, at_zero)

    @cached_property
    def heavy_tails(self) -> tuple[Array, Array, Array, Array]:
        """For the Student-t terms: root, centre, a right inverse, and how loosely each is held."""
        prior = self.posterior.prior
        root, centre = prior.root[np.isfinite(prior.df)], prior.centre[np.isfinite(prior.df)]
        looseness = np.minimum((root**2).sum(axis=1), 1)
        return root, centre[:, None], np.linalg.pinv(root), looseness / looseness.sum()


class Chains(NamedTuple):
    """Where the chains are. They move by `turn` on average, with a kick about every `step`."""

    landscape: Landscape
    z: Array
    energy: Array
    step: float
    turn: float


def move(chains: Chains, rng: np.random.Generator) -> tuple[Chains, float]:
    """Move every chain once. Also gives the share of trajectories accepted."""
    if not chains.landscape.posterior.prior.gaussian:
        chains = stretch(stretch(chains, rng), rng)
    return trajectory(chains, rng)


def trajectory(chains: Chains, rng: np.random.Generator) -> tuple[Chains, float]:
    """Rotate, kick, rotate, with fresh momenta and each chain's step jittered."""
    z, landscape = chains.z, chains.landscape
    jitter = rng.random(z.shape[1] + 2)
    # Half a turn would only mirror the normal directions, so mix shorter and longer ones.
    turn = (
        TURN if chains.turn < TURN + jitter[0] * (LONG_TURN - TURN) else max(chains.turn, LONG_TURN)
    )
    kicks = min(max(int(turn / chains.step + jitter[1]), 1), MOST_KICKS)
    walls = landscape.walls if chains.step < MILD_STEP / 2.5 else None
    # Between walls, only the middle kick of each group reads all rows, and makes up for the others.
    group = 1 if walls is None else 2 * int(MILD_STEP / chains.step / 2) + 1
    kicks += -kicks % group
    usual = min(turn / kicks, 1.5 * chains.step)
    step = (jitter[2:] + 2) * (0.4 * usual)  # within a fifth of the usual
    momentum, half = rng.standard_normal(z.shape), np.exp(-0.5j * step)
    state = z.astype(complex)  # position and velocity, so that a product is a rotation
    position, velocity = state.real, state.imag
    velocity[:] = momentum
    for kick in range(kicks):
        state *= half * half if kick else half
        gradient = (walls or landscape).gradient(position)
        if walls is not None and kick % group == group // 2:
            gradient += group * (landscape.gradient(position) - gradient)
        velocity += step * (position - gradient)
    state *= half
    kinetic = 0.5 * (np.vecdot(momentum.T, momentum.T) - np.vecdot(velocity.T, velocity.T))
    return _metropolis(chains, position.copy(), kinetic, rng)


def stretch(chains: Chains, rng: np.random.Generator) -> Chains:
    """Multiply some Student-t terms' distances from their centres by a random factor.

    On separated data the posterior has the prior's heavy tails, too long for trajectories.
    A chain stretches one term, or that one and all that are held more loosely.
    """
    root, centre, inverse, looseness = chains.landscape.heavy_tails
    count = chains.z.shape[1]
    pick = rng.choice(len(root), count, p=looseness)
    alone = np.arange(len(root))[:, None] == pick
    chosen = np.where(rng.random(count) < 0.5, alone, looseness[:, None] >= looseness[pick])
    log_factor = rng.standard_normal(count) * rng.choice([0.4, 1.5], count)
    shift = chosen * (root @ chains.z - centre) * np.expm1(log_factor)
    jacobian = chosen.sum(axis=0) * log_factor
    return _metropolis(chains, chains.z + inverse @ shift, jacobian, rng)[0]


def jump(chains: Chains, modes: list[Mode], rng: np.random.Generator) -> Chains:
    """Carry each chain by the linear map that takes one mode's normal approximation to another's.

    A pair of modes is drawn as often as its reverse, whichever mode the chain is in. Each chain
    draws its own pair: chains that jumped together would not be independent.
    """
    posterior, count = chains.landscape.posterior, chains.z.shape[1]
    assert posterior.basis is not None
    centres, bases = np.array([m.coef for m in modes]), np.array([m.basis for m in modes])
    volumes = np.linalg.slogdet(bases)[1]
    for _ in modes:
        here = rng.integers(len(modes), size=count)
        there = (here + rng.integers(1, len(modes), size=count)) % len(modes)
        away = posterior.coefficients(chains.z.T) - centres[here]
        moved = (bases[there] @ np.linalg.solve(bases[here], away[..., None]))[..., 0]
        z = np.linalg.solve(posterior.basis, (moved + centres[there] - posterior.origin).T)
        chains = _metropolis(chains, z, volumes[there] - volumes[here], rng)[0]
    return chains


def _is_steep(block: Block) -> Array:
    return row_norms(block.x) > STEEP


def _metropolis(
    chains: Chains, z: Array, log_factor: Array, rng: np.random.Generator
) -> tuple[Chains, float]:
    energy = chains.landscape.energy(z)
    accept = rng.standard_exponential(len(energy)) + log_factor > energy - chains.energy
    z, energy = np.where(accept, z, chains.z), np.where(accept, energy, chains.energy)
    moved = Chains(chains.landscape, z, energy, chains.step, chains.turn)
    return moved, int(np.count_nonzero(accept)) / len(accept)
