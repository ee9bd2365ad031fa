"""The report's figures one at a time, for notebooks and papers. They follow the user's style."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from bayeslogit.analysis.arguments import check_fit
from bayeslogit.analysis.checks.calibration import calibration
from bayeslogit.analysis.checks.decisions import decision_curve
from bayeslogit.analysis.checks.loo import loo
from bayeslogit.analysis.checks.predictive import predictive_check
from bayeslogit.analysis.estimands import overview
from bayeslogit.analysis.estimands.marginals import prior_marginals
from bayeslogit.analysis.estimands.scenarios import name_of
from bayeslogit.analysis.estimands.summary import factor_of
from bayeslogit.errors import DataError, listed
from bayeslogit.fit import Fit
from bayeslogit.reporting import check_figures, curves, doses, figures, group_figures, groups, terms
from bayeslogit.reporting.images import row_height
from bayeslogit.reporting.labels import Labels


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
    ratios = terms.odds_ratios(fit, terms.slopes(fit, prob))
    if ratios.empty:
        if fit.design.variables:
            raise DataError(
                "The terms of a spline or a polynomial are not odds ratios, and the model has no "
                f"others. Draw bl.plot_curve(fit, {next(iter(fit.design.variables))!r})."
            )
        raise DataError("The model has only an intercept, so it has no odds ratio to plot.")
    ax = _axes(ax, height=1.2 + len(ratios) * row_height(ratios.index) / 72)
    figures.forest(ax, ratios, figures.forest_ends(ratios))
    if fit.design.groups or fit.outcome.strata:
        ax.set_xlabel(f"Odds ratio within a {'group' if fit.design.groups else 'set'} (log scale)")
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
        A predictor. The curve is `Fit.curve`: an average over the fitted rows. An outcome with
        several levels gets a curve for each, or for the six commonest.
    by
        A factor or a 0/1 column: draw one curve for each of its levels, to show an interaction.
        If the model has no other variable, as in an assay of several compounds, each curve covers
        its own range and has its own observed rates.
    prob
        The coverage of the band.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    check_fit(fit, "plot_curve")
    variable = name_of(fit.design, variable)
    if by is not None and doses.roles(fit) == (variable, by):
        table, seen = doses.curves(fit, variable, by, prob)
        figures.curves_by(ax := _axes(ax), table, True, seen)
        return ax
    if by is not None and fit.outcome.levels:
        raise DataError("Each level of the outcome already has a curve. Leave by= out.")
    table = fit.curve(variable, by=by, prob=prob)
    if by is not None:
        if table.index.nlevels != 2 or len(table.index.unique(0)) > 12:
            raise DataError(f"by= takes one variable with at most 12 levels, which {by!r} is not.")
        figures.curves_by(ax := _axes(ax), table, fit.design.variables[variable].kind == "numeric")
        return ax
    observed = overview.observed(fit, variable)
    curves.draw(ax := _axes(ax), fit, table, observed, Labels())
    if fit.outcome.levels:
        return ax
    note = observed.attrs["note"] and f"Observed: {observed.attrs['note'].lower()}"
    marks = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))  # once for two curves
    ax.legend(marks.values(), marks, title=note, ncols=3, fontsize="small", **figures.LEGEND_ABOVE)
    return ax


def plot_groups(
    fit: Fit,
    factor: str | None = None,
    term: str | None = None,
    *,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the groups' departures from a coefficient, in order, with their intervals.

    Up to 60 groups are named, if the axes have room. Of more than 200, that many are drawn, evenly
    spaced in rank.

    Parameters
    ----------
    fit
        A fit with group terms.
    factor
        What stands after the bar, such as "district". A model with one factor needs no name.
    term
        Which of the columns before the bar. By default the first, usually the intercept.
    prob
        The coverage of the intervals.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    check_fit(fit, "plot_groups")
    factor = factor_of(fit, factor)
    columns = list(groups.columns(fit, factor))
    if (term := term or columns[0]) not in columns:
        raise DataError(f"{term!r} does not vary by {factor}. These terms do: {listed(columns)}.")
    table = groups.ranked(fit, factor, term, group_figures.MOST_DRAWN, prob)
    named = groups.sizes(fit)[factor] <= group_figures.MOST_NAMED
    ax = _axes(ax, 1.4 + len(table) * (row_height(table.index) - 10) / 72 if named else 3.6)
    named &= 72 * ax.bbox.height / ax.figure.dpi >= 9 * len(table)  # points that a name needs
    group_figures.caterpillar(ax, table, f"{term}, by {factor}", fit.outcome.family.scale, named)
    return ax


def plot_calibration(
    fit: Fit, new: object = None, *, bins: int = 10, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw observed rates against predicted ones: a smooth curve with its band, and by group.

    Parameters
    ----------
    fit, new, bins, **options
        As for `calibration`: without `new`, the predictions are leave-one-out. The options include
        the new rows' `trials`, `weights`, `cluster` and `offset`.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    result = calibration(fit, new, bins=bins, **options)
    check_figures.reliability(ax := _axes(ax), result)
    if fit.outcome.strata:
        ax.set_xlabel("Predicted chance of being a set's case")
    return _noted(ax, result.note)


def plot_decision_curve(
    fit: Fit, new: object = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw the model's net benefit by threshold, with its band, against treating all or none.

    Parameters
    ----------
    fit, new, **options
        As for `decision_curve`: without `new`, the predictions are leave-one-out. The options
        include `thresholds`, and `event` for an outcome with several levels.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    table = decision_curve(fit, new, **options)
    check_figures.decision_curve(ax := _axes(ax), table)
    return _noted(ax, table.attrs["note"])


def plot_predictive_check(
    fit: Fit, *, bins: int = 10, level: object = None, ax: Axes | None = None
) -> Axes:
    """Draw observed event rates against those of data simulated from the posterior.

    Parameters
    ----------
    fit
        A fit that has its data.
    bins
        The most groups into which the rows are sorted by their predicted probability.
    level
        For an outcome with several levels, the one whose rates to draw. By default the last.
    ax
        The axes to draw on, which are returned. By default a new figure's.
    """
    result = predictive_check(fit, bins=bins)
    levels = fit.outcome.levels
    if level is not None and level not in levels:
        choices = f"Its levels are {listed(map(repr, levels))}" if levels else "Leave level= out"
        raise DataError(f"The outcome has no level {level!r}. {choices}.")
    level = levels[-1] if levels and level is None else level
    table = result.table.loc[level] if levels else result.table
    check_figures.predictive_check(ax := _axes(ax), table, str(level) if levels else "")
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
    check_figures.pareto_k(ax := _axes(ax), result)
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
    if term not in fit.draws:
        raise DataError(f"{term} is not a coefficient. Its prior is in model.prior_draws().")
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
    return terms.draws_of(fit, term)


def _axes(ax: Axes | None, height: float = 3.6) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=(5.5, height), layout="constrained").add_subplot()


def _noted(ax: Axes, note: str | None) -> Axes:
    if note:
        ax.set_title(note.split(". ")[0].rstrip("."), size="small")
    return ax
