"""A fitted model: its draws, and the questions that they answer."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeslogit.analysis.display import Layout, Shown
from bayeslogit.analysis.estimands import dose, effects, prediction, summary
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array
from bayeslogit.reporting import printout

if TYPE_CHECKING:
    from xarray import DataTree


class Fit(Result, Shown):
    """Posterior draws of a logistic regression, as `Model.fit` returns them.

    Print it for an overview. `Result` lists its attributes, such as `draws` and `log_evidence`.
    In every method, `prob` is the coverage of the equal-tailed interval from `lower` to `upper`.
    """

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise the coefficients.

        Returns
        -------
        DataFrame
            By term: `mean`, `sd`, `lower`, `upper`, `median`, `p_positive` (the probability that
            it is above zero) and `map` (the posterior mode).
        """
        return summary.summary(self, prob)

    def group_summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Summarise how much groups differ: each sd and correlation of `group_draws`.

        The columns are those of `summary`. `map` is NaN, as no mode is sought for these.
        """
        return summary.group_summary(self, prob)

    def group_effects(self, factor: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        """Summarise each group's departures from the coefficients.

        Parameters
        ----------
        factor
            The groups, such as "district" or "school:class". If there is only one, leave it out.

        Returns
        -------
        DataFrame
            By level and term: `mean`, `sd`, `lower` and `upper`.
        """
        return summary.group_effects(self, factor, prob)

    def odds_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        """Exponentiate the coefficients. The intercept gives the baseline odds.

        This needs the logit link. Under another, use `effect` with ``scale="odds_ratio"``.
        With group terms or matched sets, an odds ratio compares cases in the same group or set.
        An ordinal outcome's are for a higher level, and leave out the cutpoints.

        Returns
        -------
        DataFrame
            By term: `median`, `lower`, `upper` and `P(OR > 1)`.
        """
        return summary.odds_ratios(self, prob)

    def predict(
        self,
        new: Any = None,
        prob: float = 0.95,
        *,
        offset: Any = None,
        groups: str = "own",
        strata: Any = None,
    ) -> Any:
        """Summarise the posterior of the event's probability, row by row.

        In matched sets, that is a row's chance of being the one case among its set's rows.

        Parameters
        ----------
        new
            Rows with the model's variables. By default, the fitted rows.
        offset, strata
            For a model with an offset or matched sets: the new rows' own, unless they have the
            fit's column.
        groups
            With group terms: "own" for each row's own group, "new" for one group that has not been
            seen, or "typical" for a group whose effects are zero. Under "own", each unseen group
            has its own draw of the effects, and a warning counts them.

        Returns
        -------
        DataFrame
            `mean`, `sd`, `lower` and `upper`, with the index of `new`; NaN for an incomplete row.
            An outcome with several levels has these columns under each. Rows on Dask give a lazy
            Dask frame.
        """
        return prediction.predict(self, new, prob, offset, groups, strata)

    def predict_draws(
        self, new: Any = None, *, offset: Any = None, groups: str = "own", strata: Any = None
    ) -> Array:
        """The probabilities that `predict` summarises: draws by rows, and by levels if any."""
        return prediction.predict_draws(self, new, offset, groups, strata)

    def effect(
        self,
        variable: str,
        scale: str = "difference",
        by: str | Sequence[str] | None = None,
        values: Sequence[Any] | None = None,
        prob: float = 0.95,
        *,
        contrast: bool = False,
        over: Any = None,
        groups: str = "own",
    ) -> pd.DataFrame:
        """How the average probability over the fitted rows changes with a variable.

        Each draw averages over the rows, by their trials and weights, with the variable set to a
        value in every term that uses it. The contrast is taken within the draw.

        Parameters
        ----------
        variable
            A column of the data that the model uses.
        scale
            "difference" (of risks), "ratio" (of risks) or "odds_ratio".
        by
            Average within each value of this column of the data, or of each of these.
        values
            The values to compare, the reference first. By default a factor's levels, or 1 against
            0 for a 0/1 column. Any other number gives the average slope, per unit, unless the
            formula has a step in it, such as ``I(bmi > 30)``: that needs `values`.
        contrast
            Give each subgroup's effect against the first's: a difference, or a ratio of ratios.
        over
            Rows to average over in place of the fitted ones. They need no outcome. They count by
            the fit's columns of trials and weights, if they have them.
        groups
            As in `predict`. By default each row stays in its own group.

        Returns
        -------
        DataFrame
            By contrast: `mean`, `sd`, `lower`, `upper`, `median` and `p_increase`, the probability
            that the risk rises. A ratio leads with the `median`, and its `mean` and `sd` are NaN
            if its 95% interval spans more than tenfold. If a contrast reaches a cell of an
            interaction that has no data, a warning names the cell, and `no_data` is the share of
            the cases put there. An outcome with several levels has these rows under each.
        """
        table = effects.effect(self, variable, scale, by, values, prob, contrast, over, groups)
        return effects.warn_of_note(table)

    def effect_draws(
        self,
        variable: str,
        scale: str = "difference",
        by: str | Sequence[str] | None = None,
        values: Sequence[Any] | None = None,
        *,
        contrast: bool = False,
        over: Any = None,
        groups: str = "own",
    ) -> pd.DataFrame:
        """The draws that `effect` summarises: a row a draw, and a column for each of its rows."""
        draws = effects.effect_draws(self, variable, scale, by, values, contrast, over, groups)
        return effects.warn_of_note(draws)

    def curve(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        values: Sequence[Any] | None = None,
        prob: float = 0.95,
        *,
        over: Any = None,
        groups: str = "own",
    ) -> pd.DataFrame:
        """The average probabilities that `effect` compares, along a variable.

        Parameters
        ----------
        variable, by, over, groups
            As in `effect`.
        values
            By default the variable's levels, or 25 points across its range and one on each side of
            a step.

        Returns
        -------
        DataFrame
            By value: `mean`, `sd`, `lower`, `upper` and `map` (the curve at the posterior mode),
            and `no_data` as in `effect`.
        """
        return effects.warn_of_note(effects.curve(self, variable, by, values, prob, over, groups))

    def dose_at(
        self,
        p: float | Sequence[float],
        variable: str,
        at: Mapping[str, Any] | None = None,
        *,
        between: tuple[float, float] | None = None,
        prob: float = 0.95,
        by: str | Sequence[str] | None = None,
        contrast: bool = False,
    ) -> pd.Series | pd.DataFrame:
        """The value of a variable at which the probability is `p`: 0.5 gives the LD50.

        Parameters
        ----------
        p
            The probability to reach, or several.
        variable
            A numeric column. The answer is in its units, whatever transform the formula applies.
        at
            A value for each of the model's other variables, and for its offset. The dose is that
            of a typical group, unless this names one.
        between
            Where to look, if the curve reaches `p` more than once.
        by
            Give a dose for each value of this variable, or for each of these groups.
        contrast
            Give each of those doses over the first, with `P(ratio > 1)`. A ratio of 2 means that
            it takes twice the dose.

        Returns
        -------
        Series
            `median`, `lower`, `upper` and `P(slope > 0)`. A warning says so if the slope's sign is
            in doubt. An infinite end means that many curves never reach `p`. Several values of
            `p` or `by` give a DataFrame, with a row for each. So does an ordinal outcome, where
            `p` is the probability of each level or a higher one.
        """
        return dose.dose_at(self, p, variable, at, between, prob, by, contrast)

    def dose_draws(
        self,
        p: float | Sequence[float],
        variable: str,
        at: Mapping[str, Any] | None = None,
        *,
        between: tuple[float, float] | None = None,
        by: str | Sequence[str] | None = None,
        contrast: bool = False,
    ) -> pd.DataFrame:
        """The draws that `dose_at` summarises: a row a draw, and a column for each of its rows.

        A draw is infinite if its curve never reaches `p`.
        """
        return dose.doses(self, p, variable, at, between, by, contrast).draws

    def posterior_predictive(
        self,
        new: Any = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
        trials: Any = None,
        offset: Any = None,
        groups: str = "own",
    ) -> Array:
        """Simulate outcomes from the posterior.

        Parameters
        ----------
        new, offset
            As in `predict`.
        draws
            How many data sets to simulate. By default, one for each draw.
        seed
            By default it follows from the fit's own.
        trials
            For new rows: a column's name, a number, or one for each row. By default, the fitted
            rows' column of trials, if they had one.
        groups
            As in `predict`. For the fitted rows, "new" gives each group fresh effects.

        Returns
        -------
        ndarray
            The number of events, as draws by rows. A weighted row is simulated once. An outcome
            with several levels is given as its position in `outcome.levels`.
        """
        from bayeslogit.analysis.checks import predictive  # slow to import

        return predictive.posterior_predictive(self, new, draws, seed, trials, offset, groups)

    def to_arviz(self, *, pointwise: bool = True) -> "DataTree":
        """Export to ArviZ. Independent draws become four chains, less up to three left over.

        Parameters
        ----------
        pointwise
            Include `log_likelihood`, `observed_data` and the prior and posterior predictives.
            Each takes memory only once it is read. They need the rows in memory, and a fit that
            is not design-based.

        Returns
        -------
        DataTree
            Always with `posterior` (`coef`, by chain, draw and term) and `log_prior`, and with
            `prior` if that is proper.
        """
        from bayeslogit.analysis.export import to_arviz

        return to_arviz(self, pointwise)

    def to_dict(self, prob: float = 0.95) -> dict[str, Any]:
        """What the printout says, as plain values that strict JSON can hold."""
        return printout.to_dict(self, prob)

    def _layout(self) -> Layout:
        return printout.layout(self)
