"""What a reader must be told about the terms: their names, their units and how they combine."""

import math
from collections.abc import Collection
from itertools import combinations

import numpy as np
import pandas as pd

from bayeslogit.data.design import Design
from bayeslogit.data.variables import Variable
from bayeslogit.fit import Fit
from bayeslogit.reporting.numbers import exact


def odds_ratios(fit: Fit, prob: float = 0.95) -> pd.DataFrame:
    """The odds ratios under readable names, per a readable step, without the intercept's odds."""
    design, summary = fit.design, fit.summary(prob)
    rows, labels = [], []
    for column, (term, uses) in enumerate(zip(design.terms, design.uses, strict=True)):
        if column == design.intercept:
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
        with np.errstate(over="ignore"):
            rows.append([*np.exp(step * coef[["median", "lower", "upper"]]), coef["p_positive"]])
        labels.append(label)
    return pd.DataFrame(rows, labels, ["median", "lower", "upper", "above"], dtype=float)


def interactions(design: Design) -> list[tuple[str, str]]:
    """Each pair of variables that share a term, in the model's order."""
    order = list(design.variables)
    pairs = (
        pair for uses in design.uses for pair in combinations(sorted(uses, key=order.index), 2)
    )
    return list(dict.fromkeys(pairs))


def bent(design: Design) -> list[str]:
    """The numeric variables with several terms of their own, such as a spline or a square."""
    numeric = (name for name, variable in design.variables.items() if variable.kind == "numeric")
    return [name for name in numeric if design.uses.count(frozenset([name])) > 1]


def variables_in(design: Design, terms: Collection[str]) -> set[str]:
    """The variables that any of these terms is made from."""
    by_term = zip(design.terms, design.uses, strict=True)
    return {name for term, uses in by_term if term in terms for name in uses}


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
