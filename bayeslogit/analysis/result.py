"""What a sampler's run leaves behind, as plain data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimate import Estimate
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.new_rows import Scorer
from bayeslogit.core.draws import Draws
from bayeslogit.core.estimation.separation import unidentified
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.groups import GroupPrior
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.design import Design
from bayeslogit.data.formula.shapes import knots_of
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.survey import Likelihood
from bayeslogit.data.tally import Tally
from bayeslogit.errors import DataError
from bayeslogit.samplers.bridge import bridge
from bayeslogit.samplers.evidence import Evidence


class Imputation(NamedTuple):
    """What one copy in a pooled fit has of its own. A default prior is scaled to its rows."""

    data: Dataset | None
    prior: Prior
    group_prior: GroupPrior | None
    seed: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Posterior draws, with all that is needed to interpret them.

    Attributes
    ----------
    draws
        A row a draw and a column a term, in the user's units.
    sampler
        The sampler that ran: ancestral, rejection, metropolis, hmc or nuts.
    chains
        The draws are this many equal chains end to end. Independent draws count as four.
    seed
        The seed that reproduces the draws, also when the user gave none.
    request
        The other arguments of the `fit` call: `sampler`, and `draws` or `proposals`.
    acceptance_rate, proposals
        The share of proposals kept and their number, for the exact samplers and metropolis.
    evidence
        `log_evidence` and its error, as the sampler or a saved fit recorded them.
    diagnostics
        For Markov chains: the worst `rhat`, `ess_bulk` and `ess_tail`, and the sampler's counts.
        For a design-based fit: the sampled `units` (clusters, or else rows), the t tails' degrees
        of freedom `df`, and the mean `design_effect`.
    mode
        The MAP estimate by IRLS. With group terms, penalised IRLS at the sds' posterior medians.
    group_draws
        A row a draw, and a column for each sd and correlation of the group terms, if there are any.
    level_effects
        For each group term, its columns by levels by draws, as departures from the coefficients.
    group_prior
        The prior of the sds and correlations, if there are any.
    data
        The rows that were fitted, unless the fit was saved without them.
    unidentified
        `held_by_prior` as a saved fit recorded it.
    pooled
        The imputed copies behind a pooled fit, which has no `data` of its own. They have equal
        shares of the draws, in order.
    """

    draws: pd.DataFrame
    sampler: str
    chains: int
    seed: int
    request: dict[str, str | int] = field(default_factory=dict)
    acceptance_rate: float | None = None
    proposals: int | None = None
    evidence: Evidence | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)
    mode: Estimate
    prior: Prior
    group_draws: pd.DataFrame = field(default_factory=pd.DataFrame)
    level_effects: tuple[Array, ...] = ()
    group_prior: GroupPrior | None = None
    design: Design
    outcome: Outcome
    tally: Tally
    data: Dataset | None
    unidentified: dict[str, str] | None = None
    pooled: tuple[Imputation, ...] = ()

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names, in order."""
        return self.outcome.family.terms(self.design.terms)

    @property
    def exact(self) -> bool:
        """Whether the draws are exact and independent: not chains, design-based or pooled."""
        return self.independent and not (self.design_based or self.pooled)

    @property
    def independent(self) -> bool:
        """Whether the draws are independent, as opposed to Markov chains."""
        return self.sampler in ("ancestral", "rejection")

    @property
    def design_based(self) -> bool:
        """Whether the draws were mapped to the sandwich covariance of a survey's design."""
        return self.outcome.design_based

    @property
    def knots(self) -> dict[str, list[float]]:
        """Each spline's knots in order, the two outer ones included."""
        return knots_of(self.design)

    @property
    def log_evidence(self) -> float | None:
        """The log marginal likelihood, under a proper prior that owes nothing to the outcomes.

        Markov chains get it by bridge sampling on first use, or None where that is unreliable.
        """
        return self.best_evidence and self.best_evidence.log

    @property
    def log_evidence_se(self) -> float | None:
        """The Monte Carlo standard error of `log_evidence`."""
        return self.best_evidence and self.best_evidence.se

    @cached_property
    def best_evidence(self) -> Evidence | None:
        """The recorded `evidence`, or else that of bridge sampling."""
        lacks_one = self.design_based or self.design.groups or self.data is None
        if self.evidence or self.independent or lacks_one:
            return self.evidence
        posterior = replace(Likelihood.of(data := self.require_data()).flat, prior=self.prior)
        with data.borrowed.trusted(), progress("Estimating the evidence"):
            return bridge(posterior, self.draws.to_numpy(), np.random.default_rng([self.seed, 1]))

    @cached_property
    def imputations(self) -> tuple[Self, ...]:
        """Of a pooled fit: the same fit with just one copy's rows, prior and draws, for each."""
        count = len(self.pooled)
        owners = np.arange(len(self.draws)) * count // len(self.draws)
        fits = (
            replace(self.at_draws(own), **copy._asdict(), pooled=(), chains=self.chains // count)
            for k, copy in enumerate(self.pooled)
            if len(own := np.flatnonzero(owners == k))  # a thinned fit may have none
        )
        return tuple(fits)

    @property
    def copies(self) -> tuple[Self, ...]:
        """The fits that have the rows: the `imputations`, or else this one."""
        return self.imputations or (self,)

    @property
    def has_rows(self) -> bool:
        """Whether the fitted rows are at hand."""
        return (self.pooled[0] if self.pooled else self).data is not None

    def at_draws(self, kept: Array) -> Self:
        """The fit with only the draws at these positions."""
        return replace(
            self,
            draws=self.draws.iloc[kept],
            group_draws=self.group_draws.iloc[kept] if self.level_effects else self.group_draws,
            level_effects=tuple(effects.take(kept, axis=-1) for effects in self.level_effects),
        )

    @cached_property
    def evaluator(self) -> Evaluator:
        """The draws as every analysis uses them."""
        draws = Draws(np.ascontiguousarray(self.draws.to_numpy().T), self.level_effects)
        return Evaluator(self.outcome.family, draws, self.tally.rows)

    @cached_property
    def scorer(self) -> Scorer:
        """The evaluator for rows that may be in other groups than the fitted ones."""
        return Scorer(self.design, self.evaluator, self.group_prior, self.group_draws, self.seed)

    @cached_property
    def remembered(self) -> dict[str, object]:
        """Work that several analyses of this fit share."""
        return {}

    @cached_property
    def held_by_prior(self) -> dict[str, str]:
        """The terms that only the prior holds in place, each marked separated or collinear."""
        if self.unidentified is not None:
            return self.unidentified
        with single_threaded_blas(), progress("Checking for separation"):
            reasons = unidentified(Likelihood.of(self.require_data()).comparisons)
        return {self.terms[column]: reason for column, reason in reasons.items()}

    def require_data(self) -> Dataset:
        """The fitted rows, for the calls that cannot do without them."""
        if self.pooled and self.has_rows:
            raise DataError(
                "This needs one set of fitted rows, and a pooled fit has a set for each imputed "
                "copy. Ask it of each fit in fit.imputations."
            )
        if self.data is None:
            raise DataError(
                "This needs the fitted rows, and the fit was saved without them. Give them again "
                "with bl.load(path, data=frame) or --data FILE, or keep them in the file "
                "with bl.save(fit, path, data=True)."
            )
        self.data.borrowed.require_unchanged()
        return self.data
