"""One fit's estimates as a column of a table, with its rows named in the reader's words."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.core.priors.groups import parameter_names
from bayeslogit.core.rows import Array
from bayeslogit.fit import Fit
from bayeslogit.reporting import numbers
from bayeslogit.reporting.labels import Labels
from bayeslogit.reporting.tables.contrasts import Contrast, Predictor, contrasts_of

GIVEN, ON_PRIOR = "†", "‡"


class Key(NamedTuple):
    """A row's place in any fit's column. A multinomial has a `block` for each level."""

    block: str
    section: tuple[str, ...]
    value: tuple[Any, ...]


class Cell(NamedTuple):
    """An estimate, with its section's title and its row's label."""

    title: str
    label: str
    text: str
    numbers: tuple[float, ...]  # the median, and the interval's ends


def blocks(fit: Fit, labels: Labels) -> list[str]:
    """The title of each set of coefficients. Only a multinomial has more than one."""
    if fit.outcome.kind != "multinomial":
        return [""]
    first, *others = (labels.level(fit.outcome.name, level) for level in fit.outcome.levels)
    return [f"{labels.variable(fit.outcome.name)}: {level} vs {first}" for level in others]


def measure(fit: Fit) -> str:
    """What the estimates are."""
    return "Odds ratio" if fit.outcome.family.has_odds_ratios else "Coefficient"


def estimates(
    fit: Fit, predictors: Sequence[Predictor], labels: Labels, tail: float
) -> Iterator[tuple[Key, Cell]]:
    """The predictors' rows with their references, and then the interactions'."""
    contrasts, width = list(contrasts_of(fit.design, predictors)), len(fit.design.terms)
    held = np.array([term in fit.held_by_prior for term in fit.terms])
    ratios = fit.outcome.family.has_odds_ratios
    for number, block in enumerate(blocks(fit, labels)):
        own = slice(number * width, (number + 1) * width)
        coef = fit.evaluator.draws.coef[own]
        for crossed, some in groupby(contrasts, lambda contrast: contrast.predictors):
            section, first = tuple(sorted(p.name for p in crossed)), crossed[0]
            title = " × ".join(labels.variable(p.name) for p in crossed)
            cells = {}
            if len(crossed) > 1:
                title = f"Interaction: {title}"
            elif not first.step:
                label, null = _label(labels, first, first.values[0]), int(ratios)
                cells[first.values[:1]] = Cell(title, label, f"{null} (reference)", (null,) * 3)
            for contrast in some:
                used = np.flatnonzero(contrast.change)
                text, found = _summary(contrast.change[used] @ coef[used], tail, ratios)
                text = text if len(used) else f"{int(ratios)} (fixed by the formula)"
                text += GIVEN * bool(contrast.given) + ON_PRIOR * bool(held[own][used].any())
                label = " × ".join(map(partial(_label, labels), crossed, contrast.values))
                cells[_place(contrast)] = Cell(title, label, text, found)
            along_curve = len(crossed) == 1 and not first.discrete
            for value in sorted(cells) if along_curve else cells:
                yield Key(block, section, value), cells[value]


def other_parameters(fit: Fit, labels: Labels, tail: float) -> Iterator[tuple[Key, Cell]]:
    """An ordinal model's cutpoints, and the group terms' sds and correlations."""
    scale = f"{fit.outcome.family.scale} scale"

    def row(title: str, label: str, draws: pd.Series) -> tuple[Key, Cell]:
        cell = Cell(title, label, *_summary(draws.to_numpy(), tail, ratios=False))
        return Key("", ("", title), (draws.name,)), cell

    if fit.outcome.kind == "ordinal":
        levels = [labels.level(fit.outcome.name, level) for level in fit.outcome.levels]
        for k, term in enumerate(fit.terms[len(fit.design.terms) :]):
            yield row(f"Cutpoints ({scale})", " | ".join(levels[k : k + 2]), fit.draws[term])
    for group in fit.design.groups:
        title = f"Variation by {' and '.join(map(labels.variable, group.variables))} ({scale})"
        columns = list(map(labels.term, group.columns))
        words = [f"SD of {column}" for column in columns]
        words += [f"Correlation of {a} and {b}" for a, b in combinations(columns, 2)]
        for name, label in zip(parameter_names(group), words, strict=False):
            yield row(title, label, fit.group_draws[name])


def _label(labels: Labels, predictor: Predictor, value: object) -> str:
    return f"per {predictor.step}" if predictor.step else labels.level(predictor.name, value)


def _place(contrast: Contrast) -> tuple[Any, ...]:
    """The same for ``a * b`` and ``b * a``, and for slopes that start from different values."""
    pairs = zip(contrast.predictors, contrast.values, strict=True)
    return tuple((p.step,) if p.step else v for p, v in sorted(pairs, key=lambda x: x[0].name))


def _summary(draws: Array, tail: float, ratios: bool) -> tuple[str, tuple[float, ...]]:
    found = np.quantile(draws, [0.5, tail, 1 - tail])
    with np.errstate(over="ignore"):
        median, lower, upper = map(float, np.exp(found) if ratios else found)
    if ratios:
        texts = [numbers.ratio(value, lower, upper) for value in (median, lower, upper)]
    else:
        places = max(numbers.places(lower, upper), 2)
        texts = [numbers.fixed(median, places), *(numbers.end(v, places) for v in (lower, upper))]
    return "{} ({} to {})".format(*texts), (median, lower, upper)
