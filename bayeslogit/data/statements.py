"""Find the coefficients that each key of a dict of priors stands for, and say what they mean."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from bayeslogit.core.priors.stated import Law, Statement
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import State, Transformed, options_of
from bayeslogit.data.formula.layout import Coding
from bayeslogit.data.formula.splines import BSpline, NaturalSpline
from bayeslogit.data.formula.transforms import Polynomial, Scale
from bayeslogit.data.frames import match_column
from bayeslogit.errors import DataError, did_you_mean, listed

_WAYS = _AT, _AVERAGED = "where", "averaged over"


def statements(stated: Mapping[str, Law], data: Dataset) -> list[Statement]:
    """A key is a term, or a variable for all its main effects. The narrower of two keys wins.

    Where each level of the outcome has its own terms, as in "level ~ age", a key without a level
    is for all of them.
    """
    terms, columns, family = data.terms, data.design.terms, data.outcome.family
    place = {term: j for j, term in enumerate(terms)}
    cutpoints = set(family.terms(()))

    @cache
    def coefficients(name: str) -> list[str]:
        return [term for term in family.terms([name]) if term not in cutpoints]

    def find(name: str) -> dict[str, str | None]:
        """The key's terms, each with its column of the matrix."""
        if name in cutpoints:
            return {name: None}
        levels = coefficients("") if isinstance(name, str) else []
        level = next((level for level in levels if level and name.startswith(level)), "")
        own = _columns(str(name).removeprefix(level), data)
        if not own:
            known = [*terms, *data.design.variables]
            raise DataError(
                f"The prior names {name!r}, which is not a term ({listed(terms)}) or a variable."
                f"{did_you_mean(name, known)}"
            )
        return {term: c for c in own for term in coefficients(c) if term.startswith(level)}

    found, owner = {name: find(name) for name in stated}, dict[str, str]()
    for name in sorted(found, key=lambda name: (name not in place, len(found[name]))):
        rivals = {owner[term] for term in found[name] if term in owner}
        clash = [rival for rival in rivals if not found[rival].keys() < found[name].keys()]
        if clash or found[name].keys() <= owner.keys():
            raise DataError(
                f"The prior gives a term two laws, under {name!r} and {min(clash or rivals)!r}. "
                "Leave one out."
            )
        owner |= {term: name for term in found[name] if term not in owner}

    def statement(name: str, law: Law) -> Statement:
        own = {term: column for term, column in found[name].items() if owner[term] == name}
        where = _where(data, [columns.index(column) for column in own.values() if column])
        return Statement(name, law, sorted(place[term] for term in own), where)

    return [statement(name, law) for name, law in stated.items()]


def _columns(name: str, data: Dataset) -> list[str]:
    """The column of that name, or the main effects of a variable or of a part such as C(race)."""
    design = data.design
    if name in design.terms:
        return [name]
    if not isinstance(design, FormulaDesign):
        return []
    alone = [column for column in design.layout if len(column.factors) == 1]
    if own := [column.name for column in alone if column.factors[0][0].expression.text == name]:
        return own
    if (variable := match_column(name, design.variables)) is None:
        return []
    if own := [column.name for column in design.layout if column.variables == (variable,)]:
        return own
    shared = [column.name for column in design.layout if variable in column.variables]
    raise DataError(
        f"The prior names {name!r}, which has no main effect of its own. "
        + (f"Name its terms: {listed(shared)}." if shared else "For a group term, use sd_prior=.")
    )


def _where(data: Dataset, columns: Sequence[int]) -> str:
    """Some columns' coefficients are their effect only where their interactions vanish."""
    if not isinstance(design := data.design, FormulaDesign):
        return ""
    own = {frozenset(design.layout[j].variables) for j in columns} - {frozenset()}
    partners = dict.fromkeys(
        coding
        for column in design.layout
        if len(column.factors) > 1
        for variables in own
        if variables < set(column.variables)
        for coding, _ in column.factors
        if variables.isdisjoint(coding.expression.variables)
    )
    found = dict.fromkeys(place for coding in partners for place in _origin(coding, design.state))
    phrases = ((how, [place for kind, place in found if kind == how]) for how in _WAYS)
    return " and ".join(f"{how} {' and '.join(places)}" for how, places in phrases if places)


def _origin(coding: Coding, state: State) -> Iterator[tuple[str, str]]:
    """Where a part's columns are all zero, or over what they average zero."""
    part = coding.expression
    if coding.table is not None:
        name, is_zero = part.column or part.text, ~coding.table.any(axis=0)
        if is_zero.any():
            base = options_of(part).base
            yield _AT, f"{name} = {coding.levels[0] if base is None else base}"
        elif np.allclose(coding.table.sum(axis=1), 0):
            yield _AVERAGED, f"the levels of {name}"
    elif not isinstance(part, Transformed):
        yield _AT, f"{part.text} = 0"
    else:
        name, learnt, transform = _shown(part), state[part.text], part.transform
        if isinstance(transform, Scale):
            yield _AT, f"{name} = {learnt['centre']:.6g}"
        elif isinstance(transform, BSpline | NaturalSpline):
            yield _AT, f"{name} = {learnt['knots'][0]:.6g}"
        elif isinstance(transform, Polynomial) and transform.raw:
            yield _AT, f"{name} = 0"
        elif getattr(transform, "centred", True):
            yield _AVERAGED, f"the rows' values of {name}"


def _shown(part: Transformed) -> str:
    return part.arguments[0].text or f"the argument of {part.text}"
