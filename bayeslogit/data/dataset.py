"""A model's data, resolved once: the design, the outcome and the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array, Block, Indexed, Rows, spread
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.data.arrays.design import ArrayDesign
from bayeslogit.data.arrays.reading import Matrix, Scan
from bayeslogit.data.borrowed import Borrowed
from bayeslogit.data.columns import Level, as_numbers, read_column
from bayeslogit.data.design import Design
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import AsFactor, Expression, Name
from bayeslogit.data.formula.grouping import check_overlap, learn_groups
from bayeslogit.data.formula.learning import Survey, learn_transforms, learn_variables
from bayeslogit.data.formula.reading import Reader
from bayeslogit.data.formula.syntax import Source
from bayeslogit.data.formula.terms import parse_formula, parse_outcome
from bayeslogit.data.frames import Table, resolution, with_columns
from bayeslogit.data.groups import GroupCounts
from bayeslogit.data.kinds import asked_for, kind_of, refuse_groups
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.data.matching import (
    MANY_SETS,
    SMALL_SET,
    refuse_sets_as_factor,
    require_variation,
    set_codes,
)
from bayeslogit.data.new_rows import column_for
from bayeslogit.data.other_columns import OtherColumns
from bayeslogit.data.outcome import Outcome, learn_outcome
from bayeslogit.data.tally import Count, Tally, add_up, conclude, survey_like, warn
from bayeslogit.data.usable import Passes, Roles, Usable
from bayeslogit.data.variables import Variable
from bayeslogit.data.weighting import KEYWORDS, Weighting, cluster_names, scaled, weighting_of
from bayeslogit.errors import DataError, listed

__all__ = [
    "Dataset",
    "Tally",
    "from_arrays",
    "from_formula",
    "held_out",
    "restore",
    "restore_design",
]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The complete rows with positive trials and weight, in memory or on Dask."""

    design: Design
    outcome: Outcome
    tally: Tally
    rows: Rows
    _make_frames: Callable[[], Parts[pd.DataFrame]]
    borrowed: Borrowed = field(default_factory=Borrowed)
    others: OtherColumns = field(default_factory=OtherColumns)

    @cached_property
    def frames(self) -> Parts[pd.DataFrame]:
        """The same rows with the user's labels: variables, groups, outcome, amounts, units."""
        return self._make_frames()

    @cached_property
    def group_counts(self) -> tuple[GroupCounts, ...]:
        """The size of each fitted group, for each group term. It takes one pass."""
        sizes = [len(term.levels) for term in self.design.groups]
        parts = (
            self.rows.parts.collect(partial(_count_groups, sizes, bool(self.outcome.levels)))
            if sizes
            else []
        )
        totals = (np.sum(same, axis=0) for same in zip(*parts, strict=True))
        return tuple(GroupCounts(rows.astype(int), cases, events) for rows, cases, events in totals)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The coefficients' names. `Design.terms` are those of the matrix's columns."""
        return self.outcome.family.terms(self.design.terms)

    def block(self, frame: pd.DataFrame) -> Block:
        """Encode a frame like those of `frames`, perhaps with a variable changed."""
        return frame_block(self.design, self.outcome, frame)

    def sample(self, size: int) -> "Dataset":
        """About `size` rows in memory, spread evenly and the same every time; or all, if fewer."""
        if (self.rows.count <= size and self.rows.parts.in_memory) or self.outcome.strata:
            return self  # a sample of rows would break up matched sets
        share = min(size / self.rows.count, 1.0)
        picked = self.frames.collect(lambda frame: frame.iloc[spread(len(frame), share)])
        frame = pd.concat([part for part in picked if len(part)])
        return restore(self.design, self.outcome, frame, resolution=self.rows.resolution)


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
    passes, roles = _normalised(reader.passes(table), roles)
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
    dataset = _assemble(design, outcome, total, passes, rounding, check=design.computes)
    check_overlap(parsed, groups, state, dataset.rows)
    return _vetted(_with_others(dataset, table, reader))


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
    matrix.passes, matrix.roles = _normalised(matrix.passes, matrix.roles)
    scans = matrix.passes.collect(partial(Scan.of, matrix.terms, matrix.passes.parts.in_memory))
    total = add_up([scan.count for scan in scans])
    outcome = learn_outcome(matrix.passes, matrix.roles, total.outcomes, kind, options)
    design = matrix.design(scans, total.cases)
    return _vetted(_assemble(design, outcome, total, matrix.passes, matrix.resolution))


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
        if kind_of(given | _family_of(outcome)) != outcome.kind:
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
    passes, roles = _normalised(reader.passes(table), roles)
    outcome = replace(outcome, weight_scale=roles.weight_scale)
    total = add_up(passes.collect(partial(_recount, design, outcome)))
    return _with_others(_assemble(design, outcome, total, passes), table, reader)


def restore(
    design: Design, outcome: Outcome, frame: pd.DataFrame, *, resolution: float = Rows.resolution
) -> Dataset:
    """A dataset of rows in the form of `Dataset.frames`. Nothing is learnt anew."""
    names = [name for name in (outcome.name, outcome.trials, outcome.weights) if name is not None]
    typed = design.read(frame)
    columns = {name: _numbers(frame, name) for name in names}
    for name in outcome.roles(None).units:
        if name not in columns:
            columns[name] = cluster_names(read_column(frame[name], as_labels=True))
    frame = with_columns(typed, {n: v for n, v in columns.items() if n not in typed.columns})
    block = frame_block(design, outcome, frame)
    count = Count(len(block), len(block), float(block.cases.sum()), _values(outcome, block), 0, {})
    rows = Rows(InMemory([block]), len(block), len(design.terms), resolution)
    tally = conclude(add_up([count]), outcome, rows)
    return Dataset(design, outcome, tally, rows, partial(InMemory, [frame]))


def restore_design(saved: dict[str, Any]) -> Design:
    """The inverse of `Design.to_json`. The formula passes the same guard as a typed one."""
    try:
        variables = {name: Variable.from_json(v) for name, v in saved["variables"].items()}
        kind = ArrayDesign if saved["formula"] is None else FormulaDesign
        design = kind.rebuild(saved, variables)
        design.labels, design.withheld = (dict(saved.get(k, {})) for k in ("labels", "withheld"))
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"The saved model's design is damaged ({error!r:.80}).") from None
    return design


def _family_of(outcome: Outcome) -> dict[str, str]:
    return {"family": outcome.kind if outcome.levels else "binomial", "link": outcome.link}


def _values(outcome: Outcome, block: Block) -> dict[Level, float]:
    """Like `count_values`, for rows that are coded already."""
    if not outcome.levels:
        return {1 if outcome.level is None else outcome.level: float(block.events.sum())}
    cases = np.bincount(block.successes.astype(int), block.cases)
    return dict(zip(outcome.levels, cases, strict=False))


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
    """The variable labels that `read_table` has left on a frame."""
    found = data.attrs.get("labels") if isinstance(data, pd.DataFrame) else None
    labels = found if isinstance(found, dict) else {}
    return {name: labels[name] for name in names if isinstance(labels.get(name), str)}


def _normalised(passes: Passes, roles: Roles) -> tuple[Passes, Roles]:
    """Make sampling weights average one a case, before anything is learnt from them."""
    if roles.strata is not None and not passes.parts.in_memory:
        raise DataError(
            "strata= needs the rows in memory, as a matched set may span partitions. Call "
            ".compute() on the Dask data first."
        )
    if roles.weighting != "sampling" or roles.weights is None:
        return passes, roles
    cases, weighted = map(sum, zip(*passes.collect(_sizes), strict=True))
    roles = replace(roles, weight_scale=roles.weight_scale * cases / weighted if weighted else 1.0)
    return passes.in_roles(roles), roles


def _sizes(usable: Usable) -> tuple[float, float]:
    """The cases in a part, without and with their weights."""
    trials, weighted = usable.amount(usable.roles.trials), usable.cases
    assert weighted is not None
    return len(usable) if trials is None else float(trials.sum()), float(weighted.sum())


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
        for name in design.factors:
            count = len(design.variables[name].levels)
            if count >= MANY_SETS and data.tally.cases <= SMALL_SET * count:
                refuse_sets_as_factor(name, data.frames, rows.parts)
    if doubt := survey_like(data.outcome, data.tally):
        warn(doubt)
    return data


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


def _assemble(
    design: Design,
    outcome: Outcome,
    total: Count,
    passes: Passes,
    resolution: float = Rows.resolution,
    *,
    check: bool = False,
) -> Dataset:
    blocks = passes.map(partial(_usable_block, design, outcome), check=check)
    shared = passes.parts.collect(lambda usable: usable.shared) if blocks.in_memory else []
    borrowed = Borrowed(array for arrays in shared for array in arrays)
    passes.parts, blocks = borrowed.guard(passes.parts), borrowed.guard(blocks)
    rows = Rows(blocks, total.rows, len(design.terms), resolution)
    frames = partial(passes.parts.map, partial(_usable_frame, design, outcome))
    return Dataset(design, outcome, conclude(total, outcome, rows), rows, frames, borrowed)


def _with_others(data: Dataset, table: Table, reader: Reader) -> Dataset:
    to_frame = partial(_usable_frame, data.design, data.outcome)
    return replace(data, others=OtherColumns((table.view(), reader, to_frame)))


def _recount(design: Design, outcome: Outcome, usable: Usable) -> Count:
    design.check(design.conform(usable.columns), len(usable))
    outcome.code(usable.columns[outcome.name])
    return Count.of(usable)


def _usable_block(design: Design, outcome: Outcome, usable: Usable) -> Block:
    x, indexed = usable.x, []
    if x is None:
        columns = design.conform(usable.columns, finite=True)
        x, groups = design.matrix(columns, len(usable)), design.identify(usable.columns | columns)
        codes = (groups[term.grouping.column].codes.astype(np.intp) for term in design.groups)
        indexed = list(map(Indexed, codes, design.group_matrices(columns, len(usable))))
    amounts = map(usable.amount, (outcome.trials, design.offset))
    trials, offset = (None if amount is None else amount.copy() for amount in amounts)
    successes = outcome.code(usable.columns[outcome.name])
    sets = None if outcome.strata is None else set_codes(usable.columns[outcome.strata])
    return Block(x, successes, trials, usable.weights, offset, tuple(indexed), sets)


def _usable_frame(design: Design, outcome: Outcome, usable: Usable) -> pd.DataFrame:
    matrix = {} if usable.x is None else dict(zip(design.terms, usable.x.T, strict=True))
    columns: dict[str, Any] = design.conform(usable.columns | matrix, finite=True)
    columns |= design.identify(usable.columns | columns)
    columns[outcome.name] = outcome.code(usable.columns[outcome.name])
    for name in usable.roles.amounts:
        columns.setdefault(name, as_numbers(name, usable.columns[name]))
    for name in usable.roles.units:
        if name not in columns:
            columns[name] = cluster_names(usable.columns[name])
    return design.to_frame(columns, usable.index)


def _count_groups(sizes: Sequence[int], has_levels: bool, block: Block) -> list[Array]:
    events = block.cases * (block.successes > 0) if has_levels else block.events
    amounts = (None, block.cases, events)
    return [
        np.array([np.bincount(codes, amount, size)[:size] for amount in amounts])
        for (codes, _), size in zip(block.indexed, sizes, strict=True)
    ]


def _numbers(frame: pd.DataFrame, name: str) -> Array:
    return as_numbers(name, read_column(frame[name]))


def frame_block(design: Design, outcome: Outcome, frame: pd.DataFrame) -> Block:
    trials, weights = (_numbers(frame, n) if n else None for n in (outcome.trials, outcome.weights))
    if weights is not None:
        weights = scaled(weights, outcome.weighting, outcome.weight_scale)
    successes = _numbers(frame, outcome.name)
    block = replace(design.block(frame), successes=successes, trials=trials, weights=weights)
    if outcome.strata is None:
        return block
    return replace(block, sets=set_codes(read_column(frame[outcome.strata], as_labels=True)))
