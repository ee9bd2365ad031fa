"""The report's checks: of the fitted rows, and of new ones."""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bayeslogit.analysis.checks.calibration import Calibration, calibration
from bayeslogit.analysis.checks.cutpoints import proportional_odds
from bayeslogit.analysis.checks.decisions import decision_curve
from bayeslogit.analysis.checks.loo import influential, loo
from bayeslogit.analysis.checks.predictive import predictive_check
from bayeslogit.errors import BayesLogitWarning, DataError
from bayeslogit.fit import Fit
from bayeslogit.reporting import check_figures, curves
from bayeslogit.reporting.findings import Values
from bayeslogit.reporting.images import PANEL, Image, canvas, row_height
from bayeslogit.reporting.steering import Steering

CHECKED_ROWS = 20_000  # of more, the checks use a subsample
FEWEST_ROWS = 2_000
CHECKED_CELLS = 1_000_000  # rows by coefficients: a wide model gets fewer rows
LEVEL_COST = 10  # in columns, for each level of the outcome
MOST_CUT_TERMS = 8


@dataclass(frozen=True)
class Scores:
    """A calibration, with the part of it for each level under that level's label."""

    whole: Calibration
    parts: dict[str, Calibration]
    images: list[Image]


def internal(fit: Fit, steering: Steering) -> Values:
    """The checks of fit, which need the rows."""
    if not fit.has_rows:
        return {"checked": False}
    cases = fit.tally.cases
    if fit.outcome.weighting == "power" and not fit.outcome.trials:  # powers are not counts
        cases = fit.tally.rows
    bins = int(np.clip(cases / 15, 4, 10))  # the rate of a smaller group is mere noise
    width = max(len(fit.terms), LEVEL_COST * len(fit.outcome.levels))
    rows = min(CHECKED_ROWS, max(CHECKED_CELLS // width, FEWEST_ROWS))
    left_out = loo(fit, rows=rows)
    simulated = predictive_check(fit, bins=bins, rows=rows)
    pareto: list[Image] = []
    alt = f"Each {left_out.unit}'s Pareto k: {left_out.unreliable:,} lie above the limit."
    with canvas(pareto, alt, (350, 190)) as ax:
        check_figures.pareto_k(ax, left_out)
    images: list[Image] = []
    for level, title in _panels(fit, steering).items():
        table = simulated.table if level is None else simulated.table.loc[level]
        with canvas(images, "Observed rates by group, over the range of simulated ones.") as ax:
            check_figures.predictive_check(ax, table, title)
    return {
        "checked": True,
        "loo": left_out,
        "influential": influential(fit, rows).attrs["positions"],
        "scores": _scores(fit, steering, calibration(fit, bins=bins, rows=rows)),
        "simulated": simulated,
        "pareto_images": pareto,
        "simulated_images": images,
        "cutpoints": _cutpoints(fit, steering, rows),
    }


def external(fit: Fit, steering: Steering, new: object) -> Values | None:
    """The validation on new rows. With ordered levels, the decision is about the highest."""
    if new is None:
        return None
    try:
        found = calibration(fit, new, groups=(groups := "own"))
    except DataError:  # as when another cohort has no column of ids. Any other fault recurs.
        if not fit.design.groups:
            raise
        found = calibration(fit, new, groups=(groups := "new"))
    first = next(iter((found.by_level or {None: found}).values())).curve
    images: list[Image] = []
    if steering.absolute and fit.outcome.kind != "multinomial":
        with warnings.catch_warnings():  # the same rows have been warned of
            warnings.simplefilter("ignore", BayesLogitWarning)
            event = fit.outcome.levels[-1] if fit.outcome.levels else None
            benefit = decision_curve(fit, new, event=event, groups=groups)
        with canvas(images, "Net benefit by threshold, against treating all.", (380, 280)) as ax:
            check_figures.decision_curve(ax, benefit)
    return {
        "scores": _scores(fit, steering, found),
        "cases": first["cases"].sum(),
        "events": first["cases"] @ first["observed"],
        "groups": groups,
        "decisions": images,
    }


def _panels(fit: Fit, steering: Steering) -> dict[object, str]:
    """The title of each panel of rates, by level. There is none where rates mean nothing."""
    labels, name = steering.labels, fit.outcome.name
    titles: dict[object, str] = {
        level: f"{labels.variable(name)} = {labels.level(name, level)}"
        for level in curves.shown_levels(fit)
    }
    return (titles or {None: ""}) if steering.absolute else {}


def _scores(fit: Fit, steering: Steering, found: Calibration) -> Scores:
    each, images = found.by_level or {None: found}, list[Image]()
    for level, title in _panels(fit, steering).items():
        with canvas(images, "Observed rates against predicted ones, with the diagonal.") as ax:
            check_figures.reliability(ax, each[level], title)
    label = steering.labels.level
    parts = {"" if v is None else label(fit.outcome.name, v): part for v, part in each.items()}
    return Scores(found, parts, images)


def _cutpoints(fit: Fit, steering: Steering, rows: int) -> Values | None:
    """The check of proportional odds, where there is anything to check."""
    with suppress(DataError):
        found, images = proportional_odds(fit, rows=rows), list[Image]()
        for term in found.p_values.nsmallest(MOST_CUT_TERMS).index:
            table, alt = found.table.loc[term], f"The slope of {term} at each cutpoint."
            with canvas(images, alt, (PANEL[0], 80 + len(table) * row_height(table.index))) as ax:
                check_figures.cutpoints(ax, table, steering.labels.term(term))
        bar = 0.05 / len(found.p_values)
        differing = list(found.p_values.index[found.p_values < bar])
        return {"found": found, "images": images, "differing": differing}
    return None
