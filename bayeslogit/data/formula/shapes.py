"""How a variable enters a model, read from its expressions: steps, poles, bases and cells.

A design made from arrays has no expressions, so each of its variables is a straight line.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import read_column
from bayeslogit.data.design import Design
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import AsFactor, Call, Expression, Name, Transformed

_ROUNDINGS = ("floor", "ceil", "sign", "FloorDiv", "Mod")
_SCANNED = 2049  # points across a variable's range, between which steps are looked for
_MOST_STEPS = 25  # of more, a curve does not trace each


def is_straight(design: Design, name: str) -> bool:
    """Whether the log odds are linear in a variable, with the others held fixed."""
    return all(len(own) == 1 and _is_rescaling(own[0]) for own in _readers(design, name))


def is_monotone(design: Design, name: str) -> bool:
    """Whether a variable has one smooth, monotone term, so that any two values show its effect."""
    if is_straight(design, name):
        return True
    part, *others = {part for own in _readers(design, name) for part in own}
    if others or _is_basis(part) or not _reads_one(part) or has_step(design, name):
        return False
    rises = np.sign(np.diff(_value(design, part, _scan(design, name))))
    return bool(rises.min() == rises.max())


def has_step(design: Design, name: str) -> bool:
    """Whether the log odds can jump as a numeric variable moves across its range."""
    if any(_deciders(design, name)):
        return True
    divisors = filter(_reads_one, _divisors(design, name))
    signs = (np.sign(_value(design, node, _scan(design, name))) for node in divisors)
    return any(sign.min() < sign.max() for sign in signs)


def is_entangled(design: Design, name: str) -> bool:
    """Whether an expression reads a variable with another, as ``log(end - start)`` does."""
    return not all(map(_reads_one, _nodes(design, name)))


def is_grouped(design: Design, name: str) -> bool:
    """Whether a number is made into levels, as in ``C(age // 10)``, so that some may be unseen."""
    return any(isinstance(node, AsFactor) for node in _nodes(design, name))


def bases(design: Design) -> dict[str, set[int]]:
    """By variable, the columns that mean something only together: a spline, or x and x**2."""
    columns, smooth = _columns(design)[: len(design.terms)], dict[str, set[Expression]]()
    for part in dict.fromkeys(part for parts in columns for part in parts):
        numeric = [name for name in part.variables if design.variables[name].kind == "numeric"]
        if _is_basis(part) or (_reads_one(part) and not any(map(_decider, part.walk()))):
            for name in numeric:
                smooth.setdefault(name, set()).add(part)
    return {
        name: {j for j, parts in enumerate(columns) if own.intersection(parts)}
        for name, own in smooth.items()
        if len(own) > 1 or any(map(_is_basis, own))
    }


def knots_of(design: Design) -> dict[str, list[float]]:
    """By spline, its knots in order, the two outer ones included."""
    states = design.state if isinstance(design, FormulaDesign) else {}
    return {
        text: list(s["knots"]) for text, s in states.items() if type(s) is dict and "knots" in s
    }


def traced(design: Design, name: str, points: Array, among: Array | None = None) -> Array:
    """Points for a curve: those that the formula takes, and one on each side of each step.

    The added points are chosen `among` some sorted values, or else close in on the step.
    """
    deciders = [node for node in _deciders(design, name) if _reads_one(node)]
    if not deciders:
        return points
    near = np.union1d(points, _scan(design, name)[name] if among is None else among)
    near = near[_has_level(design, name, near)]
    sides = np.array([_value(design, node, pd.DataFrame({name: near})) for node in deciders])
    steps = np.flatnonzero(np.diff(sides).any(axis=0))
    if len(steps) > _MOST_STEPS:
        steps = steps[:0]
    return np.union1d(np.intersect1d(points, near), near[[*steps, *(steps + 1)]])


def typical(design: Design, name: str) -> float:
    """A numeric variable's mean, or the nearest value to it that the formula has a level for."""
    mean = design.variables[name].mean
    if not is_grouped(design, name):
        return mean
    values = np.append(mean, _scan(design, name)[name])
    values = values[_has_level(design, name, values)]
    return float(values[np.abs(values - mean).argmin()])


def branches(design: Design, name: str, frame: pd.DataFrame) -> Array:
    """By row, the signs of the divisors that involve a variable. A pole lies where one changes."""
    signs = [np.sign(_value(design, node, frame)) for node in _divisors(design, name)]
    return np.reshape(signs, (len(signs), len(frame))).T


def crossings(design: Design, name: str) -> list[tuple[Expression, ...]]:
    """Each set of factors, one of which reads the variable, whose cells an interaction fits."""
    found: dict[frozenset[Expression], tuple[Expression, ...]] = {}
    for parts in _columns(design, name):
        factors = tuple(part for part in parts if _is_discrete(design, part))
        if len(factors) > 1 and any(name in part.variables for part in factors):
            found.setdefault(frozenset(factors), factors)
    return list(found.values())


def levels_of(design: Design, factor: Expression, frame: pd.DataFrame) -> Array:
    """Each row's level of one of the factors in `crossings`."""
    if factor.column:
        binary = design.variables[factor.column].kind == "binary"
        levels: Array = frame[factor.column].to_numpy(int if binary else object)
        return levels
    values = _value(design, factor, frame)
    return values.astype(bool) if factor.is_test else values


def _columns(design: Design, name: str | None = None) -> list[tuple[Expression, ...]]:
    """By column of the matrix and then of the group terms, the expressions whose product it is.

    With a `name`, the matrix's columns that do not read that variable are left out.
    """
    if not isinstance(design, FormulaDesign):
        return []
    columns = list(design.all_columns)
    if name is not None:
        own = [column for column, uses in zip(columns, design.uses, strict=False) if name in uses]
        columns = own + columns[len(design.uses) :]
    return [tuple(coding.expression for coding, _ in column.factors) for column in columns]


def _readers(design: Design, name: str) -> Iterator[list[Expression]]:
    """For each column that reads a variable, the expressions that do."""
    own = ([part for part in parts if name in part.variables] for parts in _columns(design, name))
    return filter(None, own)


def _nodes(design: Design, name: str) -> Iterator[Expression]:
    parts = dict.fromkeys(part for own in _readers(design, name) for part in own)
    return (node for part in parts for node in part.walk() if name in node.variables)


def _deciders(design: Design, name: str) -> Iterator[Expression]:
    found = map(_decider, _nodes(design, name))
    return (node for node in found if node is not None and name in node.variables)


def _decider(node: Expression) -> Expression | None:
    """If the node can jump, an expression that is constant between its jumps."""
    if node.operation == "Mod":
        return Call(node.text, node.arguments, "FloorDiv")
    if node.operation == "where":
        return Call(node.text, node.arguments[:1], "Not")
    return (
        node if node.is_test or isinstance(node, AsFactor) or node.operation in _ROUNDINGS else None
    )


def _divisors(design: Design, name: str) -> Iterator[Expression]:
    for node in _nodes(design, name):
        if node.operation == "Div":
            divisor = node.arguments[1]
        elif node.operation in ("Pow", "power") and node.arguments[1].operation == "USub":
            divisor = node.arguments[0]
        else:
            continue
        while divisor.operation in ("abs", "square", "Pow") and divisor.arguments[0].variables:
            divisor = divisor.arguments[0]  # it is zero where its argument is
        if name in divisor.variables:
            yield divisor


def _is_rescaling(node: Expression) -> bool:
    if node.operation == "I" or (isinstance(node, Transformed) and not _is_basis(node)):
        return _is_rescaling(node.arguments[0])
    moving = [argument for argument in node.arguments if argument.variables]
    if node.operation in ("Add", "Sub", "Mult", "Div", "USub") and len(moving) == 1:
        divides = node.operation == "Div" and moving[0] is node.arguments[1]
        return not divides and _is_rescaling(moving[0])
    return isinstance(node, Name)


def _is_basis(node: Expression) -> bool:
    return isinstance(node, Transformed) and bool(node.transform.names)


def _is_discrete(design: Design, part: Expression) -> bool:
    if part.column:
        return design.variables[part.column].kind != "numeric"
    return part.is_test or isinstance(part, AsFactor)


def _reads_one(node: Expression) -> bool:
    return len(node.variables) == 1


def _scan(design: Design, name: str) -> pd.DataFrame:
    variable = design.variables[name]
    return pd.DataFrame({name: np.linspace(variable.low, variable.high, _SCANNED)})


def _has_level(design: Design, name: str, values: Array) -> Array:
    """Whether each value falls in a level that the data had, of every factor made from it alone."""
    assert isinstance(design, FormulaDesign)
    frame, known = pd.DataFrame({name: values}), np.ones(len(values), bool)
    for node in _nodes(design, name):
        if isinstance(node, AsFactor) and _reads_one(node):
            known &= np.isin(_value(design, node, frame), design.state[node.text])
    return known


def _value(design: Design, node: Expression, frame: pd.DataFrame) -> Array:
    """A node's value in each row, which is NaN where it is undefined."""
    assert isinstance(design, FormulaDesign)
    columns = {}
    for name in node.variables:
        variable = design.variables[name]
        column = read_column(frame[name], as_labels=variable.kind == "factor")
        columns[name] = variable.conform(name, column)
    with np.errstate(all="ignore"):
        return np.asarray(node.compute(columns, design.state))
