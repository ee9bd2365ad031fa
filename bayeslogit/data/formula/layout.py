"""The columns that a formula's terms make, with formulaic's coding, order and names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.core.rows.coded import MANY_LEVELS, SOME_LEVELS
from bayeslogit.data.columns import Labels, Level, Values, as_levels, positions
from bayeslogit.data.formula.expressions import (
    AsFactor,
    Expression,
    Factor,
    Name,
    State,
    Transformed,
    options_of,
    transform_of,
)
from bayeslogit.data.formula.terms import Formula, Term
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError


@dataclass(frozen=True, eq=False)
class Coding:
    """The columns of one component.

    A factor has `levels`. If its columns are dummies, `marked` has each level's column, or one past
    the last for the reference. Otherwise it has a table of `contrasts`.
    """

    expression: Expression
    names: Sequence[str]
    levels: Sequence[Level] = ()
    marked: Array | None = None
    contrasts: Array | None = None

    def columns(self, values: Mapping[str, Values], state: State) -> Array:
        """An array with a row for each of the columns."""
        if self.table is None:
            return np.atleast_2d(self.expression.evaluate(values, state))[-len(self.names) :]
        return self.table.take(self.codes(values, state), axis=1)

    def codes(self, values: Mapping[str, Values], state: State) -> Array:
        """Each row's level of a factor."""
        name = self.expression.column
        labels = values[name] if name else self.expression.evaluate(values, state)
        if not isinstance(labels, Labels):
            labels = as_levels(self.expression.text, labels, self.levels)
        return labels.codes

    @cached_property
    def table(self) -> Array | None:
        """A factor's row for each column, with an entry for each level."""
        if self.marked is None:
            return self.contrasts
        return np.asarray(np.arange(len(self.names))[:, None] == self.marked, float)


class Column(NamedTuple):
    """A column of the model matrix: the product of one column of each of some codings."""

    name: str
    term: int
    factors: tuple[tuple[Coding, int], ...]

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(v for c, _ in self.factors for v in c.expression.variables))


class Dummies(NamedTuple):
    """Columns that cross some factors' dummies, the first changing fastest, times the `rest`."""

    positions: list[int]
    codings: tuple[Coding, ...]
    rest: Column

    def codes(self, values: Mapping[str, Values], state: State) -> Array:
        """Which of the columns each row has, or one past the last if it has none."""
        count, stride, codes = len(self.positions), 1, np.zeros((), np.intp)
        for coding in self.codings:
            assert coding.marked is not None
            steps = np.where(coding.marked < len(coding.names), coding.marked * stride, count)
            codes, stride = (
                codes + steps.take(coding.codes(values, state)),
                stride * len(coding.names),
            )
        return np.asarray(np.minimum(codes, count))


def many_dummies(layout: Sequence[Column]) -> list[Dummies]:
    """The sets of columns that are best held as codes. Most models have none."""
    if len(layout) < MANY_LEVELS:
        return []
    sets: dict[tuple[int, tuple[Coding, ...], tuple[tuple[Coding, int], ...]], list[int]] = {}
    for position, (_, term, factors) in enumerate(layout):
        codings = tuple([coding for coding, _ in factors if coding.marked is not None])
        rest = tuple([factor for factor in factors if factor[0].marked is None])
        sets.setdefault((term, codings, rest), []).append(position)
    if max(map(len, sets.values())) < MANY_LEVELS:
        return []
    return [
        Dummies(at, codings, Column(":".join(c.names[i] for c, i in rest), term, rest))
        for (term, codings, rest), at in sets.items()
        if len(at) >= SOME_LEVELS
    ]


def lay_out(formula: Formula, variables: Mapping[str, Variable], state: State) -> list[Column]:
    """All columns of the model matrix. Factors are coded so that no term repeats an earlier one."""
    found = products(formula, state)
    needed = {item for _, reduced in found for item in reduced.items()}
    codings = {item: _coding(*item, variables, state) for item in needed}
    columns = [
        column
        for number, reduced in found
        for column in _multiply(number, [codings[item] for item in reduced.items()])
    ]
    if len(names := {column.name for column in columns}) < len(columns):
        twice = next(name for name in names if sum(c.name == name for c in columns) > 1)
        raise DataError(f"Two terms would be named {twice!r}. Rename the column of that name.")
    return columns


def products(formula: Formula, state: State) -> list[tuple[int, dict[Expression, bool]]]:
    """The numbered terms' products of components, unless they make too many columns."""
    widths = {part: _width(part, state) for part in formula.components}
    spanning = {part for part in formula.components if _spans_intercept(part, state)}
    spanned: set[frozenset[Expression]] = set()
    found: list[tuple[int, dict[Expression, bool]]] = []
    total = 0
    for number, term in enumerate(formula.terms):
        _check_size(prod(widths[part] for part in term), formula, widths)
        for reduced in _new_products(term, spanning, spanned):
            found.append((number, reduced))
            total += prod(widths[part] - less for part, less in reduced.items())
        _check_size(total, formula, widths)
    return found


def spanned(formula: Formula, state: State) -> set[frozenset[Expression]]:
    """The main effects and interactions that the terms contain, however they are coded."""
    spanning = {part for part in formula.components if _spans_intercept(part, state)}
    found: set[frozenset[Expression]] = set()
    for term in formula.terms:
        _new_products(term, spanning, found)
    return found


def _width(part: Expression, state: State) -> int:
    if isinstance(part, Transformed):
        return len(part.transform.names) or 1
    return len(state[part.text]) if _is_factor(part, state) else 1


def _is_factor(part: Expression, state: State) -> bool:
    return isinstance(part, Name | AsFactor) and part.text in state


def _spans_intercept(part: Expression, state: State) -> bool:
    return _is_factor(part, state) or getattr(transform_of(part), "spans_intercept", False)


def _check_size(count: int, formula: Formula, widths: Mapping[Expression, int]) -> None:
    if count > MAX_COEFFICIENTS:
        widest = max(formula.terms, key=lambda term: prod(widths[part] for part in term))
        size = prod(widths[part] for part in widest)
        cause = f"{':'.join(part.text for part in widest):.200} alone has up to {size:,}"
        raise too_many_coefficients(
            cause if size > 1 else f"the formula has {len(formula.terms):,} terms",
            "Leave out terms, or merge rare levels",
        )


def _new_products(
    term: Term, spanning: set[Expression], spanned: set[frozenset[Expression]]
) -> list[dict[Expression, bool]]:
    """What a term adds to those before it: products of components, each reduced in rank or not.

    A full factor spans the constant and its contrasts, so a term spans one product for each way
    to leave factors out. Those that earlier terms span are dropped, and the rest are merged.
    """
    choices = [(True, None) if part in spanning else (False,) for part in term]
    fresh = []
    for choice in product(*choices):
        parts = {part: less for part, less in zip(term, choice, strict=True) if less is not None}
        if (key := frozenset(parts)) not in spanned:
            spanned.add(key)
            fresh.append(frozenset((term.index(part), less) for part, less in parts.items()))
    return [{term[i]: less for i, less in sorted(items)} for items in _merged(fresh)]


def _merged(products: list[frozenset[tuple[int, bool]]]) -> list[frozenset[tuple[int, bool]]]:
    """Join a product and the same times a factor's contrasts into one with the full factor."""
    done: dict[frozenset[tuple[int, bool]], int] = {}
    for turn, items in enumerate(sorted(products, key=len)):
        pairs = [
            (done[rest], i) for i, less in items if less and (rest := items - {(i, True)}) in done
        ]
        if not pairs:
            done[items] = turn
            continue
        factor = min(pairs)[1]
        del done[rest := items - {(factor, True)}]
        done = {item: rank for rank, item in enumerate(_merged([*done, rest | {(factor, False)}]))}
    return list(done)


def _coding(
    part: Expression, reduced: bool, variables: Mapping[str, Variable], state: State
) -> Coding:
    if not _is_factor(part, state):
        labels = part.transform.names if isinstance(part, Transformed) else ()
        return Coding(part, [f"{part.text}[{label}]" for label in labels][reduced:] or [part.text])
    levels = state[part.text]
    # Its codes follow the variable's order, which has the reference first.
    own = positions(variables[part.column].levels, levels) if part.column else range(len(levels))
    if (factor := options_of(part)).contrast == "treatment":
        base = 0 if factor.base is None else positions([factor.base], levels)[0]
        kept = [level for place, level in enumerate(levels) if not reduced or place != base]
        marked = np.array(own)
        if reduced:
            marked = np.where(marked == base, len(kept), marked - (marked > base))
        prefix = f"{part.text}[{'T.' * reduced}"
        return Coding(part, [f"{prefix}{level}]" for level in kept], levels, marked)
    contrasts = _contrasts(factor, levels)
    pattern = contrasts.get_factor_format(levels, reduced)
    labels = contrasts.get_coding_column_names(levels, reduced)
    table = contrasts.get_coding_matrix(levels, reduced).to_numpy(dtype=float)
    names = [pattern.format(name=part.text, field=label) for label in labels]
    return Coding(part, names, levels, contrasts=np.ascontiguousarray(table[own].T))


def _contrasts(factor: Factor, levels: Sequence[Level]) -> Any:
    from formulaic.transforms import ContrastsRegistry

    kind = getattr(ContrastsRegistry, factor.contrast)
    return kind() if factor.base is None else kind(levels[positions([factor.base], levels)[0]])


def _multiply(term: int, codings: list[Coding]) -> Iterator[Column]:
    """The columns of a product, with its first component changing fastest."""
    for choice in product(*([(c, i) for i in range(len(c.names))] for c in reversed(codings))):
        factors = choice[::-1]
        yield Column(":".join(c.names[i] for c, i in factors) or "Intercept", term, factors)
