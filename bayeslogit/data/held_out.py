"""New rows with their outcomes, on which a fitted model can be checked."""

from dataclasses import replace
from functools import partial
from typing import Any

from bayeslogit.data.assembly import assemble, normalised, with_others
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.design import Design
from bayeslogit.data.formula.expressions import Expression, Name
from bayeslogit.data.formula.reading import Reader
from bayeslogit.data.formula.syntax import Source
from bayeslogit.data.formula.terms import parse_outcome
from bayeslogit.data.frames import Table
from bayeslogit.data.kinds import kind_of
from bayeslogit.data.new_rows import column_for
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.tally import Count, add_up
from bayeslogit.data.usable import Usable
from bayeslogit.errors import DataError


def held_out(
    design: Design,
    outcome: Outcome,
    new: Any,
    *,
    trials: Any = None,
    weights: Any = None,
    cluster: Any = None,
    offset: Any = None,
    strata: Any = None,
) -> Dataset:
    """New rows with their outcomes, coded as the training rows were.

    `new` is a table or, for a model made from arrays, also a pair of X and y. The
    keywords stand in for the columns that the training rows had, none of which may be left out.
    """
    rows = new[0] if isinstance(new, tuple) else new
    table = rows if isinstance(rows, Table) else design.table(rows)
    if isinstance(new, tuple):
        table.include("y", new[1], outcome.name)
    outcome = replace(
        outcome,
        trials=column_for("trials", trials, table, outcome),
        weights=column_for("weights", weights, table, outcome),
        cluster=column_for("cluster", cluster, table, outcome),
        strata=column_for("strata", strata, table, outcome),
    )
    if outcome.kind != "binomial" or outcome.strata:
        given = {role: getattr(outcome, role) for role in ("trials", "cluster", "strata")}
        family = outcome.kind if outcome.levels else "binomial"
        if kind_of(given | {"family": family, "link": outcome.link}) != outcome.kind:
            raise DataError("The model was fitted without strata, so it cannot take them.")
    if (column := design.offset_column(table, offset)) and column != design.offset:
        named = isinstance(offset, str)
        table.include("offset", table.frame([column])[column] if named else offset, design.offset)
    left: Expression = Name(outcome.name, (), outcome.name)
    if outcome.computed_from:
        source = Source(outcome.name, outcome.computed_from)
        left = parse_outcome(source, source.text)
    roles = outcome.roles(design.offset)
    factors = {name for name, variable in design.inputs.items() if variable.kind == "factor"}
    reader = Reader(roles, left, list(design.inputs), factors, design.ids, training=False)
    passes, roles = normalised(reader.passes(table), roles)
    outcome = replace(outcome, weight_scale=roles.weight_scale)
    total = add_up(passes.collect(partial(_recount, design, outcome)))
    return with_others(assemble(design, outcome, total, passes), table, reader)


def _recount(design: Design, outcome: Outcome, usable: Usable) -> Count:
    design.check(design.conform(usable.columns), len(usable))
    outcome.code(usable.columns[outcome.name])
    return Count.of(usable)
