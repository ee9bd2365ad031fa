"""What a reader must be told about the terms: their names, their units and how they combine."""

import math
from itertools import combinations

import numpy as np
import pandas as pd

from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.variables import Variable
from bayeslogit.fit import Fit
from bayeslogit.reporting.numbers import exact


def odds_ratios(fit: Fit, prob: float = 0.95) -> pd.DataFrame:
    """The `slopes` as odds ratios. There are none under a link that does not give them."""
    table, ends = slopes(fit, prob), ["median", "lower", "upper"]
    with np.errstate(over="ignore"):
        table[ends] = np.exp(table[ends])
    return table if fit.outcome.family.has_odds_ratios else table.head(0)


def slopes(fit: Fit, prob: float = 0.95) -> pd.DataFrame:
    """The coefficients under readable names, per a readable step.

    The intercept is left out, as are the terms of a spline or a polynomial: none is a change that
    anyone could make. `alone` marks a term that involves no variable of an interaction.
    """
    design, summary = fit.design, fit.summary(prob)
    left_out = {design.intercept}.union(*shapes.bases(design).values())
    interacting = {name for pair in interactions(design) for name in pair}
    rows, labels = [], []
    for column, (term, uses) in enumerate(zip(design.terms, design.uses, strict=True)):
        if column in left_out:
            continue
        coef, label, step = summary.iloc[column], term, 1.0
        if len(uses) == 1:
            (name,) = uses
            variable = design.variables[name]
            if variable.kind == "factor":
                label = _contrast(term, name, variable)
            elif variable.kind == "numeric" and term.strip("`") == name:
                step = _step(variable, max(-coef["lower"], coef["upper"]))
                label = name if step == 1 else f"{name}, per {exact(step)}"
        ends = step * coef[["median", "lower", "upper"]]
        rows.append([*ends, coef["p_positive"], term, interacting.isdisjoint(uses)])
        labels.append(label)
    types = dict.fromkeys(["median", "lower", "upper", "above"], float)
    table = pd.DataFrame(rows, labels, [*types, "term", "alone"])
    return table.astype(types | {"alone": bool})


def interactions(design: Design) -> list[tuple[str, str]]:
    """Each pair of variables that share a term, in the model's order."""
    order = list(design.variables)
    pairs = (
        pair for uses in design.uses for pair in combinations(sorted(uses, key=order.index), 2)
    )
    return list(dict.fromkeys(pairs))


def stepped(design: Design) -> list[str]:
    """The numeric variables at some value of which the probability jumps."""
    numeric = (name for name, variable in design.variables.items() if variable.kind == "numeric")
    return [name for name in numeric if shapes.has_step(design, name)]


def _contrast(term: str, name: str, variable: Variable) -> str:
    reference, *others = variable.levels
    level = next((level for level in others if term.endswith(f"[T.{level}]")), None)
    return term if level is None else f"{name}: {level} vs {reference}"


def _step(variable: Variable, size: float) -> float:
    """One unit, or a power of ten where one unit is beyond the data or too small to show."""
    span = variable.high - variable.low
    if 0 < span < 1:
        return 10.0 ** math.floor(math.log10(span))
    if span >= 100 and 0 < size < 0.01:
        return 10.0 ** math.floor(math.log10(min(span / 10, 1 / size)))
    return 1.0
