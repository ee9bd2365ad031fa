"""The comparisons that a table's rows make, each as a difference between rows of the model matrix.

Such a difference is the same under any contrasts, centring or spline basis. A coefficient is not.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.scenarios import check_values
from bayeslogit.core.rows import Array
from bayeslogit.data.columns import RowError, read_column
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import AsFactor, Expression, Transformed
from bayeslogit.data.formula.layout import Coding
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError
from bayeslogit.reporting.numbers import exact

_LOGS = ("log", "log2", "log10")
_MOST_CROSSED = 10  # an interaction of k predictors has 2 ** k corners


@dataclass(frozen=True)
class Predictor:
    """A variable, or an `expression` that alone reads its variables, such as ``I(bmi > 30)``.

    Each of the `values` is compared with the first. A slope has two, and its `step` says in words
    how far apart they are. A `discrete` predictor takes no other values.
    """

    name: str
    variables: tuple[str, ...]
    values: tuple[Any, ...]
    discrete: bool = False
    step: str | None = None
    expression: Expression | None = None


class Contrast(NamedTuple):
    """The change in the matrix's row as one predictor moves from its reference to a value.

    For several predictors it is the difference of such differences. `given` are the others that it
    depends on, which stay at their references.
    """

    predictors: tuple[Predictor, ...]
    values: tuple[Any, ...]
    change: Array
    given: tuple[Predictor, ...]


def predictors_of(
    design: Design, per: Mapping[str, float], values: Mapping[str, Any]
) -> list[Predictor]:
    """The predictors that have coefficients, in the formula's order."""
    parts = design.parsed.components if isinstance(design, FormulaDesign) else ()
    readers = Counter(name for part in parts for name in part.variables)
    used, found = frozenset[str]().union(*design.uses), {}
    for name in (name for name in design.variables if name in used):
        own = [part for part in parts if name in part.variables]
        only = own[0] if len(own) == 1 and all(readers[v] == 1 for v in own[0].variables) else None
        if only and not only.column and name not in values and _stands_for_itself(only):
            assert isinstance(design, FormulaDesign)
            found[only.text] = _of_expression(design, only, per.get(only.text))
        else:
            found[name] = _of_variable(design, name, only, per.get(name), values.get(name))
    return list(found.values())


def contrasts_of(design: Design, predictors: Sequence[Predictor]) -> Iterator[Contrast]:
    """Each predictor's contrasts, and then those of the interactions."""
    owner = {name: k for k, predictor in enumerate(predictors) for name in predictor.variables}
    uses = [frozenset(owner[name] for name in names) for names in design.uses]
    crossed = [sorted(used) for used in dict.fromkeys(uses) if len(used) > 1]
    if any(len(used) > _MOST_CROSSED for used in crossed):
        raise DataError(f"A table shows interactions of at most {_MOST_CROSSED} variables.")
    within = (s for used in crossed for k in range(2, len(used) + 1) for s in combinations(used, k))
    for chosen in [
        *((k,) for k in range(len(predictors))),
        *sorted(dict.fromkeys(within), key=len),
    ]:
        columns = [j for j, used in enumerate(uses) if used.issuperset(chosen)]
        others = frozenset[int]().union(*(uses[j] for j in columns)).difference(chosen)
        own, given = (tuple(predictors[k] for k in sorted(some)) for some in (chosen, others))
        corners = list(product(*(predictor.values for predictor in own)))
        settings = dict(zip(own, zip(*corners, strict=True), strict=True))
        settings |= {other: other.values[:1] * len(corners) for other in given}
        grid = _matrix(design, columns, settings).reshape(*(len(p.values) for p in own), -1)
        for axis in range(len(own)):
            reference, rest = np.split(grid, [1], axis)
            grid = rest - reference
        changes = np.zeros((grid[..., 0].size, len(design.terms)))
        changes[:, columns] = grid.reshape(-1, len(columns))
        for values, change in zip(product(*(p.values[1:] for p in own)), changes, strict=True):
            yield Contrast(own, values, change, given)


def _stands_for_itself(part: Expression) -> bool:
    """Whether it makes levels or joins variables, so that no one variable's values describe it."""
    is_basis = isinstance(part, Transformed) and bool(part.transform.names)
    return part.is_test or isinstance(part, AsFactor) or (len(part.variables) > 1 and not is_basis)


def _of_expression(design: FormulaDesign, part: Expression, per: float | None) -> Predictor:
    predictor = partial(Predictor, part.text, part.variables, expression=part)
    if isinstance(part, AsFactor):
        levels = sorted(design.state[part.text], key=lambda level: level != part.options.base)
        return predictor(tuple(levels), discrete=True)
    if part.is_test:
        return predictor((False, True), discrete=True)
    step = per or _unit(_span(design, part))
    return predictor((0, step), step=exact(step))


def _span(design: FormulaDesign, part: Expression) -> float:
    """How far an expression of numbers moves, as each in turn goes through its range."""
    known = [design.variables[name] for name in part.variables]
    if any(variable.kind == "factor" for variable in known):
        return 1
    means, one = [variable.mean for variable in known], np.eye(len(known), dtype=bool)
    rows = np.vstack(
        [np.where(one, ends, means) for ends in np.transpose([(v.low, v.high) for v in known])]
    )
    with np.errstate(all="ignore"):
        found = part.compute(dict(zip(part.variables, rows.T, strict=True)), design.state)
    found = found[np.isfinite(found)]
    return float(np.ptp(found)) if len(found) else 1


def _of_variable(
    design: Design, name: str, only: Expression | None, per: float | None, stated: Any
) -> Predictor:
    variable = design.variables[name]
    values = [] if stated is None else list(dict.fromkeys(check_values(name, variable, stated)))
    if variable.kind != "numeric":
        if not set(values) <= set(variable.levels):
            raise DataError(f"{name} is 0 or 1, so its values cannot be {stated!r}.")
        values = values if len(values) > 1 else list(dict.fromkeys([*values, *variable.levels]))
        return Predictor(name, (name,), tuple(values), discrete=True)
    if len(values) > 1:
        return Predictor(name, (name,), tuple(values))
    spacing = _spacing(variable)
    start = values[0] if values else _rounded(variable, spacing)
    if shapes.is_straight(design, name):
        step = per or _unit(variable.high - variable.low)
        return Predictor(name, (name,), (start, start + step), step=exact(step))
    if only is not None and only.operation in _LOGS and only.arguments[0].column:
        if per is not None and (per < 0 or per == 1):
            raise DataError(f"{only.text} moves by a factor, such as 2 or 10, and not by {per}.")
        words = "doubling" if per in (None, 2) else f"{exact(per or 2)}-fold increase"
        return Predictor(name, (name,), (start, start * (per or 2)), step=words)
    around = (float(f"{start + k * (per or spacing):.12g}") for k in (-2, -1, 1, 2))
    others = [value for value in around if variable.low <= value <= variable.high]
    ends = [value for value in (variable.low, variable.high) if value != start]
    return Predictor(name, (name,), (start, *(others or ends)))


def _unit(span: float) -> float:
    """One, or a power of ten where one unit is beyond the data or too small to show."""
    if 0 < span < 1 or span >= 1000:
        return 10.0 ** (math.floor(math.log10(span)) - (span >= 1))
    return 1


def _spacing(variable: Variable) -> float:
    """A round distance that fits about twice between the mean and the nearer end of the data."""
    room = min(variable.mean - variable.low, variable.high - variable.mean) / 1.5
    if not room > 0:
        return 1
    power = 10.0 ** math.floor(math.log10(room))
    return max((k * power for k in (2, 5) if k * power <= room), default=power)


def _rounded(variable: Variable, spacing: float) -> float:
    value = float(f"{round(variable.mean / spacing) * spacing:.12g}")
    return min(max(value, variable.low), variable.high)


def _matrix(
    design: Design, columns: Sequence[int], settings: Mapping[Predictor, Sequence[Any]]
) -> Array:
    """Some columns of the model matrix, with a row for each place in the settings."""
    if not isinstance(design, FormulaDesign):
        return np.array([*settings.values()], float).T
    expressions = {p.expression: values for p, values in settings.items() if p.expression}
    variables = {
        p.name: design.variables[p.name].conform(
            p.name,
            read_column(pd.Series(values), as_labels=design.variables[p.name].kind == "factor"),
        )
        for p, values in settings.items()
        if not p.expression
    }

    @cache
    def coded(coding: Coding) -> Array:
        if (values := expressions.get(coding.expression)) is None:
            return coding.columns(variables, design.state)
        if coding.table is None:
            return np.array([values], float)
        return coding.table[:, [coding.levels.index(value) for value in values]]

    try:
        factors = [[coded(coding)[i] for coding, i in design.layout[j].factors] for j in columns]
    except RowError as error:
        raise DataError(
            f"{error.problem.rstrip(',')}. Say which values to compare, the reference "
            f"first, as in values={{{next(iter(settings)).name!r}: [1, 2]}}."
        ) from None
    return np.array([np.prod(each, axis=0) for each in factors]).T
