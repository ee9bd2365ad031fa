"""The data that a model is fitted to: learn their design and outcome, and check them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array, Block
from bayeslogit.data.arrays.reading import Matrix, Scan
from bayeslogit.data.assembly import assemble, normalised, with_others
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import AsFactor
from bayeslogit.data.formula.grouping import check_overlap, learn_groups
from bayeslogit.data.formula.learning import Survey, learn_transforms, learn_variables
from bayeslogit.data.formula.reading import Reader
from bayeslogit.data.formula.terms import parse_formula
from bayeslogit.data.frames import Table, resolution
from bayeslogit.data.kinds import asked_for, kind_of, refuse_groups
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.data.matching import (
    MANY_SETS,
    SMALL_SET,
    refuse_sets_as_factor,
    require_variation,
)
from bayeslogit.data.outcome import learn_outcome
from bayeslogit.data.tally import add_up, survey_like
from bayeslogit.data.usable import Roles
from bayeslogit.data.weighting import KEYWORDS, Weighting, weighting_of
from bayeslogit.errors import DataError, listed, warn


def from_formula(
    formula: str,
    data: Any,
    *,
    event: object = None,
    link: str = "logit",
    family: str = "binomial",
    levels: object = None,
    **beside: Any,
) -> Dataset:
    """Resolve a formula on a table. The keywords of `_beside` are column names or values."""
    table = Table(data)
    given, weighting = _beside(**beside)
    options = given | {"event": event, "link": link, "family": family, "levels": levels}
    kind = kind_of(options)
    names = [table.include(role, value) for role, value in given.items()]
    parsed = parse_formula(formula, table.names, [name for name in names if name])
    if parsed.groups:
        refuse_groups(kind, parsed.groups[0].text)
    trials, weights, offset, cluster, strata = names
    roles = Roles(parsed.outcome.text, trials, weights, offset, cluster, strata, weighting)
    if roles.outcome in roles.beside:
        raise DataError(
            f"The outcome {roles.outcome!r} cannot also be the trials, weights, offset, cluster or "
            "strata."
        )
    factors = {part.column or "" for part in parsed.components if isinstance(part, AsFactor)}
    reader = Reader(roles, parsed.outcome, parsed.variables, factors, parsed.ids, training=True)
    passes, roles = normalised(reader.passes(table), roles)
    surveys = passes.collect(partial(Survey.of, parsed))
    total = add_up([survey.count for survey in surveys])
    computed_from = () if parsed.outcome.column else parsed.outcome.variables
    outcome = learn_outcome(passes, roles, total.outcomes, kind, options, computed_from)
    counted = weighting != "power" or roles.trials is not None
    variables, state = learn_variables(parsed, surveys, total, counted)
    groups = learn_groups(parsed, [survey.groups for survey in surveys], total.rows, variables)
    learn_transforms(parsed, passes, state)
    implied = outcome.family.implies_intercept
    design = FormulaDesign(parsed, variables, state, roles.offset, groups, implied)
    design.labels = _labels(data, [*parsed.columns, *roles.beside])
    rounding = resolution(table.dtypes(parsed.variables))
    dataset = assemble(design, outcome, total, passes, rounding, check=design.computes)
    check_overlap(parsed, groups, state, dataset.rows)
    return _vetted(with_others(dataset, table, reader))


def from_arrays(
    X: Any,
    y: Any,
    *,
    event: object = None,
    link: str = "logit",
    family: str = "binomial",
    levels: object = None,
    names: Sequence[str] | None = None,
    **beside: Any,
) -> Dataset:
    """Take a matrix as it is. A float64 one of more than 32 MB is used in place, not copied."""
    given, weighting = _beside(**beside)
    options = given | {"event": event, "link": link, "family": family, "levels": levels}
    kind = kind_of(options)
    matrix = Matrix(X, y, given, weighting, names)
    matrix.passes, matrix.roles = normalised(matrix.passes, matrix.roles)
    scans = matrix.passes.collect(partial(Scan.of, matrix.terms, matrix.passes.parts.in_memory))
    total = add_up([scan.count for scan in scans])
    outcome = learn_outcome(matrix.passes, matrix.roles, total.outcomes, kind, options)
    design = matrix.design(scans, total.cases)
    return _vetted(assemble(design, outcome, total, matrix.passes, matrix.resolution))


def _beside(
    trials: Any = None,
    weights: Any = None,
    sampling_weights: Any = None,
    power_weights: Any = None,
    cluster: Any = None,
    offset: Any = None,
    strata: Any = None,
) -> tuple[dict[str, Any], Weighting]:
    """The trials, weights, offset, cluster and strata by keyword, and the kind of weight."""
    kinds = dict(zip(KEYWORDS.values(), (weights, sampling_weights, power_weights), strict=True))
    weighting = weighting_of(kinds | {"cluster": cluster})
    chosen = {KEYWORDS[weighting]: kinds[KEYWORDS[weighting]]}
    units = {"cluster": cluster, "strata": strata}
    return {"trials": trials, **chosen, "offset": offset, **units}, weighting


def _labels(data: object, names: Sequence[str]) -> dict[str, str]:
    """The labels that `read_table` has left on a frame. A code's is under a key like "smoke=1"."""
    attrs = data.attrs if isinstance(data, pd.DataFrame) else {}
    titles, codes = (
        a if isinstance(a := attrs.get(k), dict) else {} for k in ("labels", "value_labels")
    )
    labels = {name: titles.get(name) for name in names}
    for name in names:
        if isinstance(own := codes.get(name), dict):
            labels |= {f"{name}={code}".removesuffix(".0"): text for code, text in own.items()}
    return {name: text for name, text in labels.items() if isinstance(text, str) and text}


def _vetted(data: Dataset) -> Dataset:
    """Refuse a model that its rows cannot support, and warn of what may be a mistake."""
    design, outcome, rows = data.design, data.outcome, data.rows
    if len(data.terms) > MAX_COEFFICIENTS:
        cause = f"it has {rows.width:,} columns and {len(outcome.levels)} levels of the outcome"
        raise too_many_coefficients(cause, "Use fewer terms, or merge rare levels")
    if len(set(data.terms)) < len(data.terms):
        raise DataError("Two coefficients would have the same name. Rename a column or a level.")
    if design.formula is None and outcome.family.implies_intercept:
        _refuse_constants(data)
    if outcome.strata is not None:
        require_variation(rows.sample(rows.count), design.terms)
    elif isinstance(design, FormulaDesign) and not outcome.levels:
        _refuse_sets(data, design)
    if doubt := survey_like(data.outcome, data.tally):
        warn(doubt)
    return data


def _refuse_sets(data: Dataset, design: FormulaDesign) -> None:
    def may_be_sets(levels: Sequence[object]) -> bool:
        return len(levels) >= MANY_SETS and data.tally.cases <= SMALL_SET * len(levels)

    blocks = data.rows.parts
    for name in design.factors:
        if may_be_sets(design.variables[name].levels):
            codes = data.frames.collect(partial(_level_codes, name))
            refuse_sets_as_factor(name, np.concatenate(codes), blocks)
    for k, term in enumerate(design.groups):
        if may_be_sets(term.grouping.levels):
            codes = blocks.collect(partial(_group_codes, k))
            refuse_sets_as_factor(term.factor, np.concatenate(codes), blocks)


def _level_codes(name: str, frame: pd.DataFrame) -> Array:
    return np.asarray(frame[name].cat.codes)


def _group_codes(term: int, block: Block) -> Array:
    return block.indexed[term].codes


def _refuse_constants(data: Dataset) -> None:
    first = data.rows.pilot.x[0]
    varies = data.rows.sum(lambda block: (block.x != first).any(axis=0))
    if len(constant := np.flatnonzero(~varies & (first != 0))):
        instead = "The cutpoints take" if data.outcome.levels else "Each set's own risk takes"
        raise DataError(
            f"X has a constant column ({listed(data.design.terms[j] for j in constant)}), but a "
            f"model with {asked_for(data.outcome.kind)} has no intercept. {instead} its place, so "
            "leave that column out."
        )
