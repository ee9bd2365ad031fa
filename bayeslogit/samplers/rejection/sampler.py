"""Rejection sampling under a proved envelope: exact, independent draws, and the evidence.

Draw a point from the envelope (envelope.py), and keep it with probability density / envelope. In
logarithms: keep it if the energy there has risen from the mode by less than the envelope's floor
plus a standard exponential. Cheap bounds on the energy (squeeze.py) settle most points. The rest
share one pass over the data. Either way a point meets the same fate, so the draws stay exact.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslogit.core.posterior import Posterior
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import SamplingError
from bayeslogit.samplers import evidence
from bayeslogit.samplers.energy import Loss
from bayeslogit.samplers.rejection.envelope import Envelope
from bayeslogit.samplers.rejection.plan import Plan, enough_tries
from bayeslogit.samplers.rejection.squeeze import Squeeze
from bayeslogit.samplers.sample import Sample


class UnaffordableError(SamplingError):
    """Exact draws would take too long. The argument says why."""

    def __str__(self) -> str:
        return f"The rejection sampler {self.args[0]}. Use sampler='hmc', or the default, 'auto'."


class Candidates(NamedTuple):
    """Points, in columns, that are not yet rejected. Those that are `sure` are accepted."""

    points: Array
    floors: Array
    allowances: Array
    sure: Array


def sample(
    plan: Plan,
    draws: int,
    proposals: int | None,
    rng: np.random.Generator,
    budget: float,
) -> Sample:
    """Keep `draws` draws or, if `proposals` is given, as many as that number of tries yields.

    The run stops as soon as a kept draw proves to cost several times the `budget`.
    """
    posterior, envelope = plan.mode.posterior, plan.envelope
    screen = partial(_screen, envelope, Squeeze.of(posterior, plan.rise))
    kept, tried, rate = np.empty((0, posterior.width)), 0, plan.acceptance
    if rate < 0.35:  # Laplace's method then errs low, and a second round is cheaper than waste
        rate *= 1.4
    with progress("Exact draws", proposals or draws) as bar:
        while tried < proposals if proposals else len(kept) < draws:
            left = proposals - tried if proposals else enough_tries(draws - len(kept), rate)
            sizes = plan.batches(left)
            found = thread_map(screen, list(zip(sizes, rng.spawn(len(sizes)), strict=True)))
            accepted = _settle(posterior, Candidates(*map(np.hstack, zip(*found, strict=True))))
            kept, tried = np.vstack([kept, accepted]), tried + sum(sizes)
            rate = (len(kept) + 1) / (tried + 1)
            bar.update(sum(sizes) if proposals else len(accepted))
            if not proposals and len(kept) < draws and plan.draw_cost(rate) > 4 * budget:
                raise UnaffordableError(f"kept only {len(kept):,} of {tried:,} proposals")
    if not len(kept):
        raise UnaffordableError(f"kept none of {tried:,} proposals")

    log_rate, se = evidence.log_rate(len(kept), tried)
    log_evidence = evidence.log_height(plan.mode) + envelope.log_mass + log_rate
    order = rng.permutation(len(kept))[: None if proposals else draws]  # they came sorted by radius
    return Sample(
        "rejection",
        posterior.coefficients(kept[order]),
        acceptance_rate=len(kept) / tried,
        proposals=tried,
        evidence=evidence.Evidence(log_evidence, se) if posterior.prior.proper else None,
    )


def _screen(
    envelope: Envelope, squeeze: Squeeze, batch: tuple[int, np.random.Generator]
) -> Candidates:
    size, rng = batch
    points, floors = envelope.propose(rng, size)
    allowances = floors + rng.standard_exponential(size)
    low, high = squeeze.bounds(points, allowances)
    _check(high, floors)
    alive = np.flatnonzero(~(low > allowances))
    return Candidates(
        points[:, alive], floors[alive], allowances[alive], (high < allowances)[alive]
    )


def _settle(posterior: Posterior, candidates: Candidates) -> Array:
    """The accepted points, a row each."""
    accepted, doubt = candidates.sure.copy(), np.flatnonzero(~candidates.sure)
    if len(doubt):
        points = np.column_stack([candidates.points[:, doubt], np.zeros(posterior.width)])
        batch = min(len(doubt) + posterior.width, 32)
        loss = Loss.of(posterior.rows, posterior.family, float, batch, hold=False)
        energy = loss(points) + posterior.prior.energy(points.T)
        rise = energy[:-1] - energy[-1]
        _check(rise + 1e-13 * energy[-1], candidates.floors[doubt])
        accepted[doubt] = rise < candidates.allowances[doubt]
    return candidates.points.T[accepted]


def _check(rise: Array, floors: Array) -> None:
    if (rise < floors).any():
        raise SamplingError(
            "The posterior rose above its envelope, so these draws would not be exact. "
            "Please report this as a bug, and use sampler='hmc' meanwhile."
        )
