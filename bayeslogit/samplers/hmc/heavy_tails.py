"""Metropolis moves for Student-t priors, which can give long tails and several modes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.kernel import metropolis
from bayeslogit.samplers.hmc.target import Chains


class HeavyTails(NamedTuple):
    """For the Student-t terms: root, centre, a right inverse, and how loosely each is held."""

    root: Array
    centre: Array
    inverse: Array
    looseness: Array

    @classmethod
    def of(cls, prior: Prior) -> "HeavyTails":
        root, centre = prior.root[np.isfinite(prior.df)], prior.centre[np.isfinite(prior.df)]
        looseness = np.minimum((root**2).sum(axis=1), 1)
        return cls(root, centre[:, None], np.linalg.pinv(root), looseness / looseness.sum())

    def rescaling(self, coef: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A proposed shift, and its log Jacobian.

        It multiplies some terms' distances from their priors' centres by a random factor.

        On separated data the posterior has the prior's heavy tails, too long for trajectories.
        A chain rescales one term, or that one and all that are held more loosely, or every term.
        """
        looseness, count = self.looseness, coef.shape[1]
        which, kind, far = rng.random((3, count))
        pick = np.cumsum(looseness)[:-1].searchsorted(which)
        alone = np.arange(len(looseness))[:, None] == pick
        together = looseness[:, None] >= np.where(kind < 0.4, looseness[pick], 0)
        chosen = np.where(kind < 0.15, alone, together)
        log_factor = rng.standard_normal(count) * np.where(far < 0.5, 1, 2)
        shift = chosen * (self.root @ coef - self.centre) * np.expm1(log_factor)
        return self.inverse @ shift, chosen.sum(axis=0) * log_factor


def jump(
    chains: Chains, posterior: Posterior, modes: Sequence[Mode], rng: np.random.Generator
) -> Chains:
    """Carry each chain by the linear map that takes one mode's normal approximation to another's.

    A pair of modes is drawn as often as its reverse, whichever mode the chain is in. Each chain
    draws its own pair: chains that jumped together would not be independent.
    """
    assert posterior.basis is not None
    count = chains.z.shape[1]
    centres, bases = np.array([m.coef for m in modes]), np.array([m.basis for m in modes])
    volumes = np.linalg.slogdet(bases)[1]
    for _ in modes:
        here = rng.integers(len(modes), size=count)
        there = (here + rng.integers(1, len(modes), size=count)) % len(modes)
        away = posterior.coefficients(chains.z.T) - centres[here]
        moved = (bases[there] @ np.linalg.solve(bases[here], away[..., None]))[..., 0]
        z = np.linalg.solve(posterior.basis, (moved + centres[there] - posterior.origin).T)
        chains = metropolis(chains, z, volumes[there] - volumes[here], rng)[0]
    return chains
