"""Take a formula's columns apart into factors and numeric predictors, for the default prior."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bayeslogit.core.priors.structure import Crossing, Product
from bayeslogit.core.rows import Array
from bayeslogit.core.rows.coded import MANY_LEVELS
from bayeslogit.data.formula.expressions import (
    Compared,
    Expression,
    Name,
    Number,
    Transformed,
    transform_of,
)
from bayeslogit.data.formula.layout import Coding, Column
from bayeslogit.data.formula.transforms import Scale


def predictors(layout: Sequence[Column]) -> tuple[dict[str, int], list[Column]]:
    """Each numeric predictor's column by name, and the columns to add for those that have none."""
    places: dict[str, int] = {}
    extra: list[Column] = []
    alone = {column.name: j for j, column in enumerate(layout) if len(column.factors) == 1}
    for column in layout:
        for coding, i in column.factors:
            if not _has_levels(coding) and (name := coding.names[i]) not in places:
                places[name] = alone.get(name, len(layout) + len(extra))
                if name not in alone:
                    extra.append(Column(name, column.term, ((coding, i),)))
    return places, extra


def crossings(layout: Sequence[Column], places: Mapping[str, int]) -> list[Crossing]:
    """The columns, grouped by the codings and the numeric predictors that they multiply."""
    groups: dict[tuple[tuple[Coding, ...], Product], list[int]] = {}
    for position, column in enumerate(layout):
        codings = tuple(coding for coding, _ in column.factors if _has_levels(coding))
        product = sorted(places[c.names[i]] for c, i in column.factors if c not in codings)
        groups.setdefault((codings, tuple(product)), []).append(position)
    uses = Counter(coding.expression for codings, _ in groups for coding in codings)
    found = []
    for (codings, numbers), columns in groups.items():
        alone = len(codings) == 1 and not numbers and uses[codings[0].expression] == 1
        if alone and codings[0].marked is not None and len(codings[0].levels) > MANY_LEVELS:
            found.append(Crossing(columns, {}, (), (codings[0].expression.text, codings[0].marked)))
        else:
            tables = {coding.expression.text: _table(coding) for coding in codings}
            found.append(Crossing(columns, tables, numbers))
    return found


def parents(
    layout: Sequence[Column], places: Mapping[str, int], products: Collection[Product]
) -> dict[int, tuple[Product, ...]]:
    """By computed predictor: the simpler products of its own variables, in any order of terms."""
    parts = {j: layout[j].factors[0] for j in places.values()}
    computed = [j for j, (coding, _) in parts.items() if not coding.expression.column]
    if not computed:
        return {}
    uses = {j: set(coding.expression.variables) for j, (coding, _) in parts.items()}
    ranks = {j: _rank(*part) for j, part in parts.items()}

    def is_parent(product: Product, j: int) -> bool:
        if not product or not all(uses[k] <= uses[j] for k in product):
            return False
        if len(product) == 1:
            return ranks[product[0]] < ranks[j]
        return sum(ranks[k][0] for k in product) < ranks[j][0]

    candidates = sorted({*products, *((j,) for j in parts)})
    found = {j: tuple(p for p in candidates if is_parent(p, j)) for j in computed}
    return {j: products for j, products in found.items() if products}


def simpler_columns(layout: Sequence[Column]) -> dict[int, list[int]]:
    """By column: those of lower degree in its own variables, if any is more than the intercept."""
    degrees = [sum(_rank(*part)[0] for part in column.factors) for column in layout]
    uses = [set(column.variables) for column in layout]
    columns = range(len(layout))
    found = {
        j: [k for k in columns if uses[k] <= uses[j] and degrees[k] < degrees[j]] for j in columns
    }
    return {j: others for j, others in found.items() if any(uses[k] for k in others)}


def _has_levels(coding: Coding) -> bool:
    """A spline whose columns add up to one is like a factor, with a level at each knot."""
    return bool(coding.levels) or getattr(transform_of(coding.expression), "spans_intercept", False)


def _table(coding: Coding) -> Array:
    if coding.table is not None:
        return coding.table
    assert isinstance(coding.expression, Transformed)
    return np.eye(len(coding.expression.transform.names))[-len(coding.names) :]


def _rank(coding: Coding, i: int) -> tuple[float, int, bool, str]:
    """Simpler predictors sort first. The columns of one spline or orthogonal basis are equals."""
    part = coding.expression
    power = i + 1 if getattr(transform_of(part), "raw", False) else None
    degree = _degree(part) if power is None else power * _degree(part.arguments[0])
    return degree, len(part.variables), not part.column, part.text


def _degree(part: Expression) -> float:
    """A polynomial's degree. Any other function counts for a little more than its arguments."""
    degrees = [_degree(argument) for argument in part.arguments]
    if isinstance(part, Name | Compared | Number):
        return len(part.variables)
    match part.operation:
        case "Mult":
            return sum(degrees)
        case "square":
            return 2 * degrees[0]
        case "Pow" | "power" if isinstance(power := part.arguments[1], Number):
            return max(power.value, 1.5) * degrees[0]
        case "Div" if not degrees[1]:
            return degrees[0]
        case "I" | "Add" | "Sub" | "UAdd" | "USub":
            return max(degrees)
    return max(degrees, default=0) * (1 if isinstance(transform_of(part), Scale) else 1.5)
