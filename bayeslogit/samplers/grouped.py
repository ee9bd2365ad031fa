"""A model with group terms: the prior in force, the samplers that suit it, and its limits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode, checked, find_mode
from bayeslogit.core.estimation.modes import find_modes
from bayeslogit.core.posterior import Observed, Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.belief import Belief
from bayeslogit.core.priors.groups import GroupPrior, NamedTerm
from bayeslogit.core.priors.stated import Law, Statement
from bayeslogit.core.priors.structure import Structure
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.errors import DataError, SamplingError, warn
from bayeslogit.samplers import hmc, nuts
from bayeslogit.samplers.convergence import LEAST_CHECKED, several_matter
from bayeslogit.samplers.hmc.groups.layout import FEW_LEVELS, Layout, Term
from bayeslogit.samplers.hmc.groups.mode import JointMode, penalised_irls
from bayeslogit.samplers.hmc.groups.start import group_target
from bayeslogit.samplers.hmc.groups.target import GroupTarget
from bayeslogit.samplers.levels.intercepts import Intercepts
from bayeslogit.samplers.levels.sampler import run_chains
from bayeslogit.samplers.sample import Sample

MOST_BYTES = 4 * 10**9  # of the effects' draws
MOST_PRODUCT = 20_000_000  # of effects and coefficients: several matrices of that size are held
USUAL_STEPS, OTHER_PASSES = 2, 30  # in a move; and for the start, the warm-up's shapes and the mode


class GroupSample(NamedTuple):
    """`sample` has the coefficients alone, and `parameters` the sds and correlations, a row a draw.

    `mode` and `modal_effects` are penalised IRLS at the medians of those.
    """

    sample: Sample
    parameters: Array
    effects: tuple[Array, ...]
    mode: Mode
    modal_effects: tuple[Array, ...]


class GroupBelief(Belief):
    """A `Belief` whose default prior gives way only to a conflict that the group terms leave.

    A fit without them would be far too sure of any predictor that differs between groups.
    """

    def __init__(
        self,
        stated: Law | list[Statement] | Prior | None,
        terms: Sequence[str],
        observed: Observed,
        likelihood: Posterior,
        structure: Callable[[], Structure],
        groups: Sequence[NamedTerm],
        group_prior: GroupPrior,
    ) -> None:
        super().__init__(stated, terms, observed, likelihood, structure)
        self.groups, self.group_prior = groups, group_prior
        sizes = [len(term.levels) for term in groups]
        self._layout = layout = Layout.of([*map(Term, sizes, group_prior.terms)], len(terms))
        effects, others = layout.size - len(terms), sum(term.size for term in group_prior.terms)
        if (layout.size + others) * (layout.core + others) > MOST_PRODUCT:
            raise DataError(
                f"The model has {effects:,} group effects, and {layout.core + others:,} "
                "coefficients, sds, correlations and effects of factors with at most "
                f"{FEW_LEVELS} groups. Their product may be at most about {MOST_PRODUCT:,}. Write "
                "a factor with many levels as a group term, such as (1 | site), or use fewer terms."
            )

    def sample(self, sampler: str, draws: int, rng: np.random.Generator) -> GroupSample:
        """Converged draws, or a `SamplingError`."""
        if sampler in ("rejection", "ancestral"):
            raise DataError(
                f"sampler={sampler!r} cannot fit group terms: with unknown sds there is no "
                "envelope that makes its draws exact. Leave out sampler=, which runs Markov chains."
            )
        self._check_size(max(draws, LEAST_CHECKED))
        if not self.posterior.prior.gaussian and several_matter(find_modes(self.posterior)):
            raise SamplingError(
                "The Student-t prior and the data disagree, so the posterior has several modes, "
                "and with group terms the chains could miss some. Use a wider or a normal prior."
            )
        if sampler == "nuts":
            nuts.require_memory(self.observed)
            found = nuts.sample(
                self.observed,
                self.posterior.prior,
                self.modes[0],
                [],
                draws,
                rng,
                self.groups,
                self.group_prior.terms,
            )
        else:
            if not self._likelihood.rows.parts.in_memory:
                passes = hmc.passes(self._layout.size, draws, USUAL_STEPS) + OTHER_PASSES
                warn(
                    f"HMC will read the data about {passes:,} times, or more if the groups are "
                    "small. If the rows fit in memory, call .compute() on them first."
                )
            posterior, target = self._started
            arrow = Intercepts.about(posterior, _centre(target)) if sampler == "auto" else None
            quick = arrow and run_chains(arrow, draws, rng)
            found = quick[0] if quick else hmc.sample(target, draws, rng)

        assert found.effects is not None
        coef, parameters = np.hsplit(found.draws, [len(self.terms)])
        shapes = [(term.prior.width, term.levels) for term in self._layout.terms]
        by_term = np.split(found.effects, np.cumsum(np.prod(shapes, axis=1))[:-1])
        effects = tuple(a.reshape(*shape, -1) for a, shape in zip(by_term, shapes, strict=True))
        start = _centre(self._started[1])
        theta = start.posterior.covariances.median(parameters.T)
        with progress("Penalised IRLS"):
            mode = penalised_irls(start.posterior, theta, start.w, tolerance=1e-3)
        modal = tuple(start.posterior.layout.effects(mode.w))
        sample = replace(found, draws=np.ascontiguousarray(coef), effects=None)
        return GroupSample(sample, parameters, effects, checked(mode.of_coefficients()), modal)

    def _check_size(self, draws: int) -> None:
        """Refuse to hold more draws of the effects than memory is likely to allow."""
        count = self._layout.size - len(self.terms)
        if draws > (most := MOST_BYTES // (count * self._layout.dtype.itemsize)):
            remedy = f"Ask for at most {most:,}" if most >= LEAST_CHECKED else "Use fewer slopes"
            raise DataError(
                f"{draws:,} draws of {count:,} group effects would take more than "
                f"{MOST_BYTES // 10**9} GB of memory. {remedy}."
            )

    @cached_property
    def _settled(self) -> tuple[Posterior, list[Mode]]:
        posterior, target = self._started
        return posterior, [_centre(target).of_coefficients()]

    @cached_property
    @single_threaded_blas()
    def _started(self) -> tuple[Posterior, GroupTarget]:
        posterior = self._first
        target = self._target(posterior)
        if self._defaults:
            # The check at the mode allows for the groups. Its confirmation holds them fixed.
            centre = _centre(target)
            effects = centre.posterior.layout.effects(centre.w)
            rows = posterior.rows.seen_through(partial(_with_effects, effects))
            given = Posterior.of(rows, posterior.family, posterior.prior)
            if wider := self._given_way(given, centre.of_coefficients()):
                posterior = replace(posterior, prior=wider)
                target = self._target(posterior)
        return posterior, target

    def _target(self, posterior: Posterior) -> GroupTarget:
        with progress("Finding where to start"):
            return group_target(find_mode(posterior).posterior, self._layout.terms)


def _centre(target: GroupTarget) -> JointMode:
    """The start's own estimate, which stands for the mode."""
    unknowns = target.unknowns(np.zeros((target.width, 1)))
    count = target.posterior.covariances.size
    return JointMode(target.posterior, unknowns[:count, 0], unknowns[count:], target.stages, True)


def _with_effects(effects: Sequence[Array], block: Block) -> Block:
    """The rows without group terms, but with one value of their effects added to the offset."""
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    for (codes, z), by_level in zip(block.indexed, effects, strict=True):
        offset = (offset.T + np.einsum("ij,ji->i", z, by_level[:, codes, 0])).T
    return replace(block, offset=offset, indexed=())
