"""The report's section on group terms."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.fit import Fit
from bayeslogit.reporting import group_figures, groups
from bayeslogit.reporting.group_figures import MOST_DRAWN, MOST_NAMED
from bayeslogit.reporting.images import PANEL, Image, canvas, row_height
from bayeslogit.reporting.steering import Steering

MOST_PANELS = 4  # for one factor


@dataclass(frozen=True)
class Factor:
    """One factor: its `groups.spread` and `groups.slopes`, as odds ratios if there are any."""

    label: str
    count: int
    named: bool
    on_prior: bool
    baseline: bool
    rates: Array
    reach: Array
    slopes: dict[str, Array]
    effects: list[Image]
    shrinkage: list[Image]


def factors(fit: Fit, steering: Steering) -> list[Factor]:
    """What the page says and shows of each factor."""
    return [_factor(fit, steering, name, count) for name, count in groups.sizes(fit).items()]


def _factor(fit: Fit, steering: Steering, name: str, count: int) -> Factor:
    labels, family = steering.labels, fit.outcome.family
    label, named = labels.variable(name), count <= MOST_NAMED and groups.are_large(fit, name)
    effects: list[Image] = []
    for column in list(groups.columns(fit, name))[:MOST_PANELS]:
        table = groups.ranked(fit, name, column, MOST_DRAWN).rename(
            index=lambda level: labels.level(name, level)
        )
        title = f"{'Baseline' if column == 'Intercept' else labels.term(column)}, by {label}"
        height = 80 + count * (row_height(table.index) - 7 * (count > 15)) if named else PANEL[1]
        with canvas(effects, f"{title}: ranked, with intervals.", (PANEL[0], height)) as ax:
            group_figures.caterpillar(ax, table, title, family.scale, named)
    shrinkage: list[Image] = []
    if fit.has_rows and steering.absolute:
        with canvas(shrinkage, f"Raw and estimated rates by {label}.", (420, 280)) as ax:
            group_figures.shrinkage(ax, groups.shrinkage(fit, name, MOST_DRAWN), f"By {label}")
    spread, shown = groups.spread(fit, name), np.exp if family.has_odds_ratios else np.asarray
    with np.errstate(over="ignore"):
        slopes = {labels.term(k): shown(ends) for k, ends in groups.slopes(fit, name).items()}
        reach = shown(spread["reach"])
    baseline = "Intercept" in groups.columns(fit, name)
    on_prior = any(sd.endswith(f" | {name})") for sd in groups.decided_by_prior(fit))
    return Factor(
        label, count, named, on_prior, baseline, spread["rates"], reach, slopes, effects, shrinkage
    )
