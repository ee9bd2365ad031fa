"""What a reader must be told about the terms: their names, their units and how they combine."""

import math
import re
from collections.abc import Mapping
from functools import partial
from itertools import chain, combinations, product, repeat

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks.sensitivity import parameters
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError, listed
from bayeslogit.fit import Fit
from bayeslogit.reporting.labels import Labels
from bayeslogit.reporting.numbers import exact

_PARTS = re.compile(r"(?:`[^`]*`|\[[^]]*]|'[^']*'|[^:])+")  # of an interaction


def odds_ratios(fit: Fit, slopes: pd.DataFrame) -> pd.DataFrame:
    """A fit's `slopes` as odds ratios. There are none under a link that does not give them."""
    with np.errstate(over="ignore"):
        table = slopes.assign(**np.exp(slopes[["median", "lower", "upper"]]))
    return table if fit.outcome.family.has_odds_ratios else table.head(0)


def slopes(fit: Fit, prob: float = 0.95, labels: Labels | None = None) -> pd.DataFrame:
    """The coefficients under readable names, per a readable step.

    Intercepts and cutpoints are left out, as are the terms of a spline or a polynomial: none is a
    change that anyone could make. `alone` marks a term that involves no variable of an interaction,
    and `uses` has its variables.
    """
    design, summary, labels = fit.design, fit.summary(prob), labels or Labels()
    left_out = {design.intercept}.union(*shapes.bases(design).values())
    interacting = {name for pair in interactions(design) for name in pair}
    rows, names, coefs = [], [], list(summary.itertuples())
    for (block, suffix), column in product(
        enumerate(blocks(fit, labels)), range(len(design.terms))
    ):
        if column in left_out:
            continue
        term, uses = design.terms[column], design.uses[column]
        coef, step = coefs[block * len(design.terms) + column], 1.0
        if (name := term.strip("`")) in uses and design.variables[name].kind == "numeric":
            step = _step(design.variables[name], max(-coef.lower, coef.upper))
        ends = step * coef.median, step * coef.lower, step * coef.upper
        rows.append([*ends, coef.p_positive, coef.Index, interacting.isdisjoint(uses), uses])
        per = "" if step == 1 else f", per {exact(step)}"
        names.append(_in_words(term, {n: design.variables[n] for n in uses}, labels) + per + suffix)
    types = dict.fromkeys(["median", "lower", "upper", "above"], float)
    table = pd.DataFrame(rows, names, [*types, "term", "alone", "uses"])
    return table.astype(types | {"alone": bool})


def blocks(fit: Fit, labels: Labels) -> list[str]:
    """What ends the names in each set of coefficients. Only a multinomial has more than one."""
    if fit.outcome.kind != "multinomial":
        return [""]
    first, *others = (labels.level(fit.outcome.name, level) for level in fit.outcome.levels)
    return [f" ({level} over {first})" for level in others]


def uses_of(fit: Fit) -> dict[str, frozenset[str]]:
    """The variables that each coefficient depends on. A cutpoint has none."""
    uses = fit.design.uses * len(blocks(fit, Labels()))
    return dict(zip(fit.terms, chain(uses, repeat(frozenset[str]())), strict=False))


def draws_of(fit: Fit, term: str) -> pd.Series:
    """The draws of a coefficient, an sd or a correlation."""
    if term not in (draws := parameters(fit)):
        raise DataError(f"The fit has no term {term!r}. Its terms are {listed(draws.columns)}.")
    return draws[term]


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


def _in_words(term: str, uses: Mapping[str, Variable], labels: Labels) -> str:
    """A term under its variables' labels. An interaction without any keeps the model's name."""
    if (name := term.strip("`")) in uses:
        return labels.variable(name)
    if len(uses) > 1 and not any(map(labels.covers, uses)):
        return term
    words = []
    for part in _PARTS.findall(term) if len(uses) > 1 else [term]:
        named = [name for name in uses if len(uses) == 1 or _spelt([name]).search(part)]
        contrast = _contrast(part, named[0], uses[named[0]], labels) if len(named) == 1 else None
        words.append(contrast or _spelt(named).sub(partial(_label, labels), part))
    return " × ".join(words)


def _spelt(names: list[str]) -> re.Pattern[str]:
    """Where a term reads one of these columns, rather than a function or a level of that name."""
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"""(?<![\w.'"\[])(`?)(?P<name>{either})\1(?![\w.(]|=[^=])""")


def _label(labels: Labels, found: re.Match[str]) -> str:
    return labels.given.get(found["name"], found[0])


def _contrast(term: str, name: str, variable: Variable, labels: Labels) -> str | None:
    level = next((level for level in variable.levels[1:] if term.endswith(f"[T.{level}]")), None)
    if level is None or variable.kind != "factor":
        return None
    level, reference = (labels.level(name, each) for each in (level, variable.levels[0]))
    return f"{labels.variable(name)}: {level} vs {reference}"


def _step(variable: Variable, size: float) -> float:
    """One unit, or a power of ten where one unit is beyond the data or too small to show."""
    span = variable.high - variable.low
    if 0 < span < 1:
        return 10.0 ** math.floor(math.log10(span))
    if span >= 100 and 0 < size < 0.01:
        return 10.0 ** math.floor(math.log10(min(span / 10, 1 / size)))
    return 1.0
