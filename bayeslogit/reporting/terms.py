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
    """The odds ratios under readable names, per a readable step.

    The intercept is left out, as are the terms of a spline or a polynomial: none is a ratio of odds
    that anyone could have. `alone` marks a term that involves no variable of an interaction.
    """
    design, summary = fit.design, fit.summary(prob)
    left_out = {design.intercept}.union(*shapes.bases(design).values())
    interacting = {name for pair in interactions(design) for name in pair}
    rows, labels, kept, alone = [], [], [], []
    for column, (term, uses) in enumerate(zip(design.terms, design.uses, strict=True)):
        if column in left_out:
            continue
        kept.append(term)
        alone.append(interacting.isdisjoint(uses))
        coef, label, step = summary.iloc[column], term, 1.0
        if len(uses) == 1:
            (name,) = uses
            variable = design.variables[name]
            if variable.kind == "factor":
                label = _contrast(term, name, variable)
            elif variable.kind == "numeric" and term.strip("`") == name:
                step = _step(variable, max(-coef["lower"], coef["upper"]))
                label = name if step == 1 else f"{name}, per {exact(step)}"
        with np.errstate(over="ignore"):
            rows.append([*np.exp(step * coef[["median", "lower", "upper"]]), coef["p_positive"]])
        labels.append(label)
    table = pd.DataFrame(rows, labels, ["median", "lower", "upper", "above"], dtype=float)
    return table.assign(term=kept, alone=np.array(alone, bool))


def interactions(design: Design) -> list[tuple[str, str]]:
    """Each pair of variables that share a term, in the model's order."""
    order = list(design.variables)
    pairs = (
        pair for uses in design.uses for pair in combinations(sorted(uses, key=order.index), 2)
    )
    return list(dict.fromkeys(pairs))


def stepped(design: Design) -> list[str]:
    """The numeric variables at some value of which the log odds jump."""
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
