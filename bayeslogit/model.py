"""Model: the data and the prior, resolved once, and every way to fit them."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, wraps
from typing import Any, Concatenate, Self

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.prediction import check_cells
from bayeslogit.analysis.estimate import Estimate
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.result import Result
from bayeslogit.core.draws import Draws
from bayeslogit.core.estimation.collinearity import collinear
from bayeslogit.core.estimation.existence import (
    require_independent,
    require_mode,
    require_sane_sizes,
)
from bayeslogit.core.estimation.firth import firth
from bayeslogit.core.estimation.irls import Mode, find_mode
from bayeslogit.core.estimation.sandwich import Sandwich
from bayeslogit.core.estimation.separation import separation
from bayeslogit.core.linalg import row_norms
from bayeslogit.core.posterior import Observed
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.belief import Belief
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.priors.groups import (
    CorrelationArgument,
    GroupPrior,
    SdArgument,
    parameter_names,
)
from bayeslogit.core.priors.stated import PriorArgument
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Indexed
from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.formula.shapes import knots_of
from bayeslogit.data.group_scales import group_prior_of
from bayeslogit.data.kinds import asked_for
from bayeslogit.data.statements import statements
from bayeslogit.data.structure import structure_of
from bayeslogit.data.survey import Likelihood
from bayeslogit.data.training import from_arrays, from_formula
from bayeslogit.errors import DataError
from bayeslogit.fit import Fit
from bayeslogit.samplers import choice, nuts
from bayeslogit.samplers.request import check_count, check_sampler, generator
from bayeslogit.samplers.sample import Sample


def _reads_rows[**P, T](
    method: Callable[Concatenate["Model", P], T],
) -> Callable[Concatenate["Model", P], T]:
    """For a method that makes many passes: BLAS on one thread, and one check of borrowed rows."""

    @wraps(method)
    def run(self: "Model", /, *args: P.args, **kwargs: P.kwargs) -> T:
        self.data.borrowed.require_unchanged()
        with single_threaded_blas(), self.data.borrowed.trusted():
            return method(self, *args, **kwargs)

    return run


class Model:
    """A Bayesian logistic regression.

    Parameters
    ----------
    formula
        Such as ``"low ~ age + smoke * C(race)"``, or with group terms ``"use ~ age + (1 | site)"``.
    data
        A pandas, Polars, PyArrow or Dask table, or a dict of columns.
    prior
        `Normal`, `StudentT` or `Flat` for all the coefficients as written, or a dict of them by
        term or variable. The default is weak, and does not depend on the predictors' units or
        origins.
    sd_prior
        `Exponential` or `HalfNormal` for all the group terms' sds as written, or a dict of them by
        factor or by sd. The default is ``Exponential(1)`` for a typical change in the variable.
    correlation_prior
        `LKJ` for the group terms' correlations, or a dict of them by factor. The default is
        ``LKJ(1)``.
    trials
        The column of trials, if the outcome counts events.
    weights
        The column that says how many times each row occurs, in whole numbers.
    sampling_weights
        The column of survey or inverse-probability weights. Their scale changes nothing, and the
        fit is design-based: its draws have the sandwich covariance.
    power_weights
        The column of powers to which each row's likelihood is raised.
    cluster
        The column that says which rows were sampled together. The fit is then design-based too.
    offset
        A column that is added to the linear predictor, at prediction too.
    event
        The outcome's value that counts as the event, unless it is 1, true or yes.
    link
        "logit", "probit" or "cloglog".
    family
        "binomial" for a yes/no outcome or counts of events, "ordinal" for ordered levels, or
        "multinomial" for unordered ones.
    levels
        An ordinal outcome's levels from the lowest up, or a multinomial's with the reference first.
    strata
        The column that names each row's matched set, for conditional logistic regression.

    Examples
    --------
    >>> model = Model("deaths ~ log_dose", assay, trials="animals")
    >>> model.fit(seed=1).summary()
    """

    @progress("Preparing the data")
    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        prior: PriorArgument = None,
        sd_prior: SdArgument = None,
        correlation_prior: CorrelationArgument = None,
        trials: Any = None,
        weights: Any = None,
        sampling_weights: Any = None,
        power_weights: Any = None,
        cluster: Any = None,
        offset: Any = None,
        event: Any = None,
        link: str = "logit",
        family: str = "binomial",
        levels: Sequence[object] | None = None,
        strata: Any = None,
    ) -> None:
        rows = from_formula(
            formula,
            data,
            trials=trials,
            weights=weights,
            sampling_weights=sampling_weights,
            power_weights=power_weights,
            cluster=cluster,
            offset=offset,
            event=event,
            link=link,
            family=family,
            levels=levels,
            strata=strata,
        )
        self._resolve(rows, prior, group_prior_of(rows, sd_prior, correlation_prior))

    @classmethod
    @progress("Preparing the data")
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        prior: PriorArgument = None,
        trials: Any = None,
        weights: Any = None,
        sampling_weights: Any = None,
        power_weights: Any = None,
        cluster: Any = None,
        offset: Any = None,
        event: Any = None,
        link: str = "logit",
        family: str = "binomial",
        levels: Sequence[object] | None = None,
        strata: Any = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """A model of a matrix as it is given: no intercept is added.

        The keywords are those of `Model`, with arrays in place of column names. `names` labels the
        columns of `X`. A column of ones is the intercept. Ordinal and matched models have none.
        """
        rows = from_arrays(
            X,
            y,
            trials=trials,
            weights=weights,
            sampling_weights=sampling_weights,
            power_weights=power_weights,
            cluster=cluster,
            offset=offset,
            event=event,
            link=link,
            family=family,
            levels=levels,
            strata=strata,
            names=names,
        )
        return cls.on(rows, prior)

    @classmethod
    def of(cls, fit: Result) -> Self:
        """The model behind a fit, which must still have its rows."""
        return cls.on(fit.require_data(), fit.prior, fit.group_prior)

    @classmethod
    def on(
        cls,
        data: Dataset,
        prior: PriorArgument | Prior,
        group_prior: GroupPrior | None = None,
    ) -> Self:
        """A model of rows that are resolved already."""
        model = cls.__new__(cls)
        model._resolve(data, prior, group_prior)
        return model

    def _resolve(
        self,
        data: Dataset,
        prior: PriorArgument | Prior,
        group_prior: GroupPrior | None = None,
    ) -> None:
        self.data, self.group_prior = data, group_prior
        with data.borrowed.trusted():
            require_sane_sizes(data.rows, data.design.terms)
        self._likelihood = Likelihood.of(data)
        observed = Observed(data.outcome.family, self._likelihood.rows)
        structure = partial(structure_of, data)
        stated = (statements(prior, data) or None) if isinstance(prior, Mapping) else prior
        dense = stated, self.terms, observed, self._likelihood.flat, structure
        if group_prior is None:
            self._belief = Belief(*dense)
        else:
            # Only here, as its parts of SciPy take longer to import than most models take to fit.
            from bayeslogit.samplers.grouped import GroupBelief

            self._belief = self._grouped = GroupBelief(*dense, data.design.groups, group_prior)

    @property
    def prior(self) -> Prior:
        """The prior in force. The default is worked out on first use, as `mle` does not need it."""
        return self._belief.prior

    @property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names, in order."""
        return self.data.terms

    @property
    def knots(self) -> dict[str, list[float]]:
        """Each spline's knots in order, the two outer ones included."""
        return knots_of(self.data.design)

    @_reads_rows
    @progress("Fitting")
    def fit(
        self,
        sampler: str = "auto",
        draws: int = 4000,
        seed: int | None = None,
        proposals: int | None = None,
    ) -> Fit:
        """Draw from the posterior.

        Parameters
        ----------
        sampler
            ``"auto"`` makes exact, independent draws (``"rejection"``) where they are affordable,
            and runs Markov chains elsewhere: independence Metropolis for many levels, or else
            ``"hmc"``. ``"ancestral"`` is exact, for a handful of rows, and ``"nuts"`` is PyMC's
            sampler. Group terms need Markov chains.
        draws
            How many draws to return.
        seed
            The same seed gives the same draws. Without one, `Fit.seed` records the one used.
        proposals
            For the two exact samplers: make this many tries, however many are kept.

        Raises
        ------
        SamplingError
            If the sampler is hopeless here, or its chains do not converge.
        SeparationError
            If a flat prior leaves no posterior.
        """
        check_sampler(sampler, proposals)
        check_count("draws", draws, len(self.terms))
        if proposals is not None:
            check_count("proposals", proposals, len(self.terms))
        seed = secrets.randbits(32) if seed is None else seed
        rng, data = generator(seed), self.data
        size = {"draws": int(draws)} if proposals is None else {"proposals": int(proposals)}
        sample, mode, of_groups = self._sample(sampler, draws, proposals, rng)
        facts = {name: value for name, value in vars(sample).items() if name != "effects"}
        return Fit(
            **facts | of_groups | {"draws": self._by_term(sample.draws)},
            seed=int(seed),
            request={"sampler": sampler} | size,
            mode=mode,
            prior=self.prior,
            group_prior=self.group_prior,
            design=data.design,
            outcome=data.outcome,
            tally=data.tally,
            data=data,
        )

    @_reads_rows
    @progress("Finding the mode")
    def map(self) -> Estimate:
        """The posterior's highest mode, by IRLS."""
        self._refuse_groups("map()")
        return self._estimate("MAP", self._belief.modes[0], self._sandwich)

    @_reads_rows
    @progress("Finding the MLE")
    def mle(self) -> Estimate:
        """The maximum-likelihood estimate, by IRLS.

        Raises
        ------
        SeparationError
            If the data are separated, so that none exists.
        DataError
            If columns are collinear, so that there are many.
        """
        self._refuse_groups("mle()")
        self.data.outcome.family.require_estimable()
        likelihood = self._likelihood.flat
        require_mode(likelihood, self.terms, "maximum-likelihood estimate")
        mode = find_mode(likelihood)
        return self._estimate("MLE", mode, self._likelihood.sandwich(mode))

    @_reads_rows
    @progress("Finding Firth's estimate")
    def firth(self) -> Estimate:
        """Firth's bias-reduced estimate, which is finite on separated data too."""
        self._refuse_groups("firth()")
        if (kind := self.data.outcome.kind) != "binomial":
            raise DataError(
                f"firth() cannot be used with {asked_for(kind)}: its penalty is worked out only "
                "for independent yes/no outcomes. Use map(), which is also finite on separated "
                "data."
            )
        require_independent(self.data.rows, self.terms, "Firth estimate")
        likelihood = self._likelihood.flat
        mode = firth(likelihood, find_mode(replace(likelihood, prior=self._belief.default())).coef)
        return self._estimate("Firth", mode, self._likelihood.sandwich(mode))

    @_reads_rows
    @progress("Checking for separation")
    def separation(self) -> dict[str, float]:
        """The terms with no finite MLE, each with inf, -inf, or nan if either sign will do."""
        found = separation(self._likelihood.comparisons)
        return {self.terms[column]: sign for column, sign in found.items()}

    @_reads_rows
    @progress("Checking for collinearity")
    def collinear(self) -> list[str]:
        """The terms whose columns are linear combinations of each other."""
        return [self.terms[column] for column in collinear(self._likelihood.comparisons)]

    def prior_draws(self, draws: int = 4000, seed: int | None = None) -> pd.DataFrame:
        """Draws from the prior, laid out like `Fit.draws` and then `Fit.group_draws`."""
        check_count("draws", draws, len(self.terms))
        rng = generator(seed)
        coef = self._by_term(self.prior.draw(rng, draws))
        if self.group_prior is None:
            return coef
        parameters = np.vstack([term.draw(rng, 0, draws)[0] for term in self.group_prior.terms])
        return coef.join(self._by_parameter(parameters.T)).rename_axis(columns="term")

    @progress("Simulating")
    def prior_predictive(
        self,
        new: Any = None,
        *,
        draws: int = 1000,
        seed: int | None = None,
        trials: Any = None,
        offset: Any = None,
    ) -> Array:
        """Outcomes simulated under the prior, draws by rows: of `new`, or of the model's data."""
        from bayeslogit.analysis.checks import predictive  # slow to import

        check_count("draws", draws, len(self.terms))
        rng = generator(seed)
        block = predictive.rows_to_simulate(self.data, new, trials, offset)
        check_cells(draws, len(block))
        coef, effects, indexed = self.prior.draw(rng, draws).T, [], []
        for prior, (codes, z) in zip(self._covariance_priors, block.indexed, strict=True):
            present, codes = np.unique(codes, return_inverse=True)  # fitted or new, all are alike
            effects.append(prior.draw(rng, len(present), draws)[1])
            indexed.append(Indexed(codes, z))
        evaluator = Evaluator(self.data.outcome.family, Draws(coef, tuple(effects)))
        return predictive.simulate(evaluator, replace(block, indexed=tuple(indexed)), rng)

    def to_pymc(self, *, likelihood: bool = True) -> Any:
        """The same model as a `pymc.Model`, with the coefficients `coef` and the outcome `y`.

        With ``likelihood=False`` it is left open, to be extended. In place of `y` it then has the
        linear predictor `eta`, and the data `observed`, `trials` and `weights`, all by usable row.
        Group terms add `group`, for their sds and correlations, and ``effects_<factor>``.
        """
        if self.data.outcome.design_based:
            raise DataError(
                "A design-based fit has no twin in PyMC, whose intervals would ignore how the rows "
                "were sampled. To check it against NUTS, use model.fit(sampler='nuts')."
            )
        return nuts.to_pymc(
            self._belief.observed,
            self._belief.posterior.prior,
            self.terms,
            self.data.design.groups,
            self._covariance_priors,
            likelihood=likelihood,
        )

    def __repr__(self) -> str:
        data, of_groups = self.data, self.group_prior.description if self.group_prior else ()
        return "\n".join(
            [
                f"Model: {data.design.formula or 'from arrays'}",
                f"{'Levels of' if data.outcome.levels else 'Event:'} {data.outcome.event}",
                f"Size:  {data.tally.rows:,} rows, {len(self.terms):,} coefficients",
                *(f"Prior: {line}" for line in self.prior.description + of_groups),
            ]
        )

    def _sample(
        self, sampler: str, draws: int, proposals: int | None, rng: np.random.Generator
    ) -> tuple[Sample, Estimate, dict[str, Any]]:
        """The coefficients' draws, the estimate to set beside them, and what group terms add."""
        belief = self._belief
        if self.group_prior is not None:
            found = self._grouped.sample(sampler, draws, rng)
            mode = replace(
                self._estimate("MAP", found.mode, None), level_effects=found.modal_effects
            )
            parameters = self._by_parameter(found.parameters)
            return found.sample, mode, {"group_draws": parameters, "level_effects": found.effects}
        sandwich = self._sandwich
        sample = choice.sample(
            sampler, belief.observed, belief.posterior, belief.modes, draws, proposals, rng
        )
        if sandwich is not None:
            sample = self._likelihood.design_based(sample, sandwich, rng)
        return sample, self.map(), {}

    def _refuse_groups(self, call: str) -> None:
        if self.data.design.groups:
            raise DataError(
                f"{call} cannot fit group terms. A point estimate has to approximate an integral "
                "over the groups' effects, and with small groups its sds can be far off. Use "
                "fit(): its `mode` is penalised IRLS at the sds' posterior medians."
            )

    @property
    def _covariance_priors(self) -> tuple[CovariancePrior, ...]:
        return () if self.group_prior is None else self.group_prior.terms

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.terms, name="term")

    @cached_property
    @single_threaded_blas()
    def _sandwich(self) -> Sandwich | None:
        return self._likelihood.sandwich(self._belief.modes[0])

    def _estimate(self, kind: str, mode: Mode, sandwich: Sandwich | None) -> Estimate:
        coef = pd.Series(mode.coef, self._index, name="coef")
        errors, df = (sandwich.se, sandwich.df) if sandwich else (row_norms(mode.basis), None)
        se = pd.Series(errors, self._index, name="se")
        deviance = mode.deviance / self._likelihood.power
        return Estimate(kind, coef, se, deviance, self.data.design, self.data.outcome, df)

    def _by_term(self, draws: Array) -> pd.DataFrame:
        return pd.DataFrame(draws, columns=self._index, copy=False)

    def _by_parameter(self, draws: Array) -> pd.DataFrame:
        names = [name for term in self.data.design.groups for name in parameter_names(term)]
        return pd.DataFrame(draws, columns=pd.Index(names, name="parameter"))
