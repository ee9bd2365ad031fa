"""Metropolis chains whose proposals are independent, so that hundreds are weighed at once.

References
----------
Tierney (1994), Markov chains for exploring posterior distributions, Annals of Statistics 22.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import SamplingError
from bayeslogit.samplers.convergence import Kept, converged_sample
from bayeslogit.samplers.evidence import Evidence
from bayeslogit.samplers.levels.arrow import ArrowPosterior
from bayeslogit.samplers.levels.laws import Laws
from bayeslogit.samplers.sample import Sample

CHAINS = 4
AT_ONCE = 512  # proposals
ROWS = 512  # in a tile
WARM_UP = 24  # steps. Each one forgets the start with a chance of one over the greatest weight
MOST_WEIGHT = 12  # of 4,000, over their mean. More shows a tail that proposals seldom reach
MOST_DOUBT = 0.08  # about the groups' log sd. With more, its tail towards zero is too long to reach
MOST_THINNING = 8


class PoorProposalError(SamplingError):
    """The proposals are too unlike the posterior for their chains to be trusted."""


@dataclass(frozen=True)
class Proposal:
    arrow: ArrowPosterior
    laws: Laws

    @np.errstate(all="ignore")
    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
        """The shared unknowns and the effects, in columns, and the log of posterior over proposal.

        Both densities leave out their powers of 2 pi.
        """
        arrow, laws, width = self.arrow, self.laws, len(self.laws.root)
        df = 25 * math.sqrt(width + 1)  # tails a little heavier than normal, at a fixed price
        t = np.vstack([rng.standard_t(df, (width, count)), np.ones(count)])
        height = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df / 2) / 2
        log_weight = ((df + 1) / 2 * np.log1p(t[:-1] ** 2 / df) - height).sum(axis=0)
        log_weight += np.log(laws.root.diagonal()).sum()
        shared = laws.centre[:, None] + np.vstack([laws.root @ t[:-1], np.zeros(count)])

        effects, tighter = (
            np.empty((len(arrow.diagonal), count)),
            np.exp(arrow.tightening() @ shared),
        )
        for batch, tiles in zip(laws.batches, self._tiles, strict=True):
            log_weight += laws.draw(batch.at, t, rng, out=(r := effects[batch.at]))
            log_weight -= 0.5 * tighter * (arrow.diagonal[batch.at] @ (r * r))
            for tile, codes in tiles:
                log_weight -= self._loss(tile, codes, shared, r)
        log_weight -= arrow.own_energy(shared)[0] + (shared * (arrow.cross.T @ effects)).sum(axis=0)
        log_weight -= 0.5 * np.square(arrow.loose.T @ effects).sum(axis=0)
        return shared, effects, log_weight

    def _loss(self, tile: Block, codes: Array, shared: Array, effects: Array) -> Array:
        eta = tile.x @ shared
        eta += effects.take(codes, axis=0)
        loss = self.arrow.family.loss(tile, eta)
        if math.isfinite(loss.max()):
            return loss
        return self.arrow.family.careful_loss(tile, tile.x @ shared + effects[codes])

    @cached_property
    def _tiles(self) -> list[list[tuple[Block, Array]]]:
        return [
            [(block[i : i + ROWS], codes[i : i + ROWS]) for i in range(0, len(block), ROWS)]
            for _, block, codes in self.laws.batches
        ]


@dataclass
class Chain:
    """Where a chain is, and the log weights of all that it was offered."""

    proposal: Proposal
    rng: np.random.Generator
    last: list[Array] = field(default_factory=list)
    log_weight: float = -math.inf
    offered: list[Array] = field(default_factory=list)
    accepted: int = 0

    def advance(self, steps: Array, outs: list[Array]) -> None:
        """Take `AT_ONCE` steps, and write the draws after these of them."""
        shared, effects, log_weights = self.proposal.draw(self.rng, AT_ONCE)
        hurdles = log_weights + self.rng.standard_exponential(AT_ONCE)
        here, path = -1, []
        for step, (hurdle, own) in enumerate(np.column_stack([hurdles, log_weights]).tolist()):
            if hurdle > self.log_weight:
                here, self.log_weight, self.accepted = step, own, self.accepted + 1
            path.append(here)
        found, picks = self.proposal.arrow.parameters(shared, effects), np.take(path, steps)
        for out, values in zip(outs, found, strict=True):
            out[:] = values.take(picks, axis=1, mode="wrap")
        for out, last in zip(outs, self.last, strict=False):
            out[:, picks < 0] = last
        if here >= 0:
            self.last = [values[:, [here]] for values in found]
        self.offered.append(log_weights)


def sample(posterior: Posterior, mode: Mode, draws: int, rng: np.random.Generator) -> Sample | None:
    """Converged draws, and the evidence. None if this sampler does not suit the model."""
    arrow = ArrowPosterior.of(posterior, mode.coef)
    if arrow is None or (found := run_chains(arrow, draws, rng)) is None:
        return None
    sample, mass = found
    if not posterior.prior.has_evidence:
        return sample
    log = mass.log - arrow.log_prior_mass() + mode.log_likelihood + mode.loss
    return replace(sample, evidence=Evidence(log, mass.se))


def run_chains(
    arrow: ArrowPosterior, draws: int, rng: np.random.Generator
) -> tuple[Sample, Evidence] | None:
    """Converged draws, and the mass of the unscaled density. None if the proposals are poor."""
    with progress("Tabulating the levels"):
        if (laws := Laws.of(arrow)) is None:
            return None
    if np.linalg.norm(arrow.tightening()[:-1] @ laws.root) / 2 > MOST_DOUBT:
        return None
    # Once it has freed a large block, glibc keeps smaller ones instead of mapping each afresh.
    np.empty(2**25 - 2**16, np.uint8)
    proposal = Proposal(arrow, laws)
    chains = [Chain(proposal, own) for own in rng.spawn(CHAINS)]

    def weights() -> tuple[float, Array]:
        """The log of their mean, and each one over it."""
        logs = np.concatenate([each for chain in chains for each in chain.offered])
        if not math.isfinite(top := logs.max()):
            raise PoorProposalError
        mean = (ratios := np.exp(logs - top)).mean()
        if 1 / mean > MOST_WEIGHT * math.sqrt(max(len(logs) / 4000, 1)):
            raise PoorProposalError
        return float(top + np.log(mean)), ratios / mean

    def run(steps: Array) -> Kept:
        kinds = arrow.parameters(laws.centre[:, None], arrow.middle[:, None])
        kept = [np.empty((len(each), CHAINS, len(steps)), each.dtype) for each in kinds]
        steps = steps + WARM_UP

        def advance(first: int, k: int) -> None:
            slots = slice(*np.searchsorted(steps, [first, first + AT_ONCE]))
            chains[k].advance(steps[slots] - first, [each[:, k, slots] for each in kept])
            bar.update(AT_ONCE)

        firsts = range(0, steps[-1] + 1, AT_ONCE)
        with progress("Proposals", CHAINS * AT_ONCE * len(firsts)) as bar:
            for first in firsts:
                thread_map(partial(advance, first), range(CHAINS))
                weights()
        return Kept(kept[0].transpose(1, 2, 0), kept[1])

    try:
        found = converged_sample("metropolis", run, CHAINS, draws, MOST_THINNING, "")
    except SamplingError:
        return None
    log_mass, ratios = weights()
    rate = sum(chain.accepted for chain in chains) / len(ratios)
    mass = Evidence(log_mass, float(ratios.std() / np.sqrt(len(ratios))))
    return replace(found, acceptance_rate=rate), mass
