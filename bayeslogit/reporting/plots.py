"""The report's figures one at a time, for notebooks and papers. They follow the user's style."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from bayeslogit.analysis.arguments import check_fit
from bayeslogit.analysis.checks.calibration import calibration
from bayeslogit.analysis.checks.loo import loo
from bayeslogit.analysis.checks.predictive import predictive_check
from bayeslogit.analysis.estimands import overview
from bayeslogit.analysis.estimands.marginals import prior_marginals
from bayeslogit.analysis.estimands.scenarios import name_of
from bayeslogit.errors import DataError, listed
from bayeslogit.fit import Fit
from bayeslogit.reporting import figures, terms
from bayeslogit.reporting.images import row_height


def plot_odds_ratios(fit: Fit, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Draw a forest plot of the odds ratios, without the intercept or the terms of a spline.

    Parameters
    ----------
    fit
        A fit with the logit link.
    prob
        The coverage of the intervals. A dot is filled if its interval excludes 1.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    check_fit(fit, "plot_odds_ratios")
    if not (family := fit.outcome.family).has_odds_ratios:
        raise DataError(
            f"Under the {family.link} link the coefficients give no odds ratios. Use "
            "fit.effect(variable, scale='odds_ratio') for an average one, or draw bl.plot_curve."
        )
    ratios = terms.odds_ratios(fit, prob)
    if ratios.empty:
        if fit.design.variables:
            raise DataError(
                "The terms of a spline or a polynomial are not odds ratios, and the model has no "
                f"others. Draw bl.plot_curve(fit, {next(iter(fit.design.variables))!r})."
            )
        raise DataError("The model has only an intercept, so it has no odds ratio to plot.")
    ax = _axes(ax, height=1.2 + len(ratios) * row_height(ratios.index) / 72)
    figures.forest(ax, ratios, figures.forest_ends(ratios))
    return ax


def plot_curve(
    fit: Fit, variable: str, *, by: str | None = None, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw the probability along a variable, with its band, the MAP curve and the observed rates.

    Parameters
    ----------
    fit
        A fit that has its data.
    variable
        A predictor. The curve is `Fit.curve`: an average over the fitted rows.
    by
        A factor or a 0/1 column: draw one curve for each of its levels, to show an interaction.
    prob
        The coverage of the band.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    check_fit(fit, "plot_curve")
    variable = name_of(fit.design, variable)
    table = fit.curve(variable, by=by, prob=prob)
    numeric = fit.design.variables[variable].kind == "numeric"
    if by is not None and (table.index.nlevels != 2 or len(table.index.unique(0)) > 12):
        raise DataError(f"by= takes one variable with at most 12 levels, which {by!r} is not.")
    ax = _axes(ax)
    if by is not None:
        figures.curves_by(ax, table, numeric)
        return ax
    observed = overview.observed(fit, variable)
    figures.curve(ax, table, observed, numeric)
    note = observed.attrs["note"] and f"Observed: {observed.attrs['note'].lower()}"
    marks = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))  # once for two curves
    ax.legend(marks.values(), marks, title=note, ncols=3, fontsize="small", **figures.LEGEND_ABOVE)
    return ax


def plot_calibration(
    fit: Fit, new: object = None, *, bins: int = 10, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw observed event rates against predicted ones.

    Parameters
    ----------
    fit, new, bins, **options
        As for `calibration`: without `new`, the predictions are leave-one-out. The options include
        the new rows' `trials`, `weights`, `cluster` and `offset`.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    result = calibration(fit, new, bins=bins, **options)
    figures.reliability(ax := _axes(ax), result.curve)
    return _noted(ax, result.note)


def plot_predictive_check(fit: Fit, *, bins: int = 10, ax: Axes | None = None) -> Axes:
    """Draw observed event rates against those of data simulated from the posterior.

    Parameters
    ----------
    fit
        A fit that has its data.
    bins
        The most groups into which the rows are sorted by their predicted probability.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    result = predictive_check(fit, bins=bins)
    figures.predictive_check(ax := _axes(ax), result.table)
    ax.legend(frameon=False)
    return _noted(ax, result.note)


def plot_pareto_k(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Draw each row's Pareto k. A row above the line sways the fit too much for `loo`.

    Parameters
    ----------
    fit
        A fit that has its data.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    result = loo(fit)
    figures.pareto_k(ax := _axes(ax), result)
    return _noted(ax, result.note)


def plot_prior_posterior(fit: Fit, term: str, *, ax: Axes | None = None) -> Axes:
    """Draw a coefficient's posterior over its prior. A flat prior is not drawn.

    Parameters
    ----------
    fit
        Any fit.
    term
        The coefficient's name, as in `Fit.draws`.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    draws = _draws(fit, term)
    figures.prior_posterior(ax := _axes(ax), draws, prior_marginals(fit).loc[term])
    ax.legend(frameon=False)
    return ax


def plot_trace(fit: Fit, term: str, *, ax: Axes | None = None) -> Axes:
    """Draw a coefficient's draws chain after chain, to see whether Markov chains have mixed.

    Parameters
    ----------
    fit
        Any fit.
    term
        The coefficient's name, as in `Fit.draws`.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    draws = _draws(fit, term)
    figures.trace(ax := _axes(ax), draws, fit.chains)
    return ax


def _draws(fit: Fit, term: str) -> pd.Series:
    check_fit(fit, "This plot")
    if term not in fit.design.terms:
        raise DataError(f"The fit has no term {term!r}. Its terms are {listed(fit.design.terms)}.")
    return fit.draws[term]


def _axes(ax: Axes | None, height: float = 3.6) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=(5.5, height), layout="constrained").add_subplot()


def _noted(ax: Axes, note: str | None) -> Axes:
    if note:
        ax.set_title(note.split(". ")[0].rstrip("."), size="small")
    return ax
