"""Encode usable rows as a `Dataset`. Training rows and held-out rows share these steps."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Block, Indexed, Rows
from bayeslogit.core.rows.coded import as_codes
from bayeslogit.data.borrowed import Borrowed
from bayeslogit.data.columns import as_numbers
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.design import Design
from bayeslogit.data.formula.reading import Reader
from bayeslogit.data.frames import Table
from bayeslogit.data.matching import (
    set_codes,
)
from bayeslogit.data.other_columns import OtherColumns
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.tally import Count, conclude
from bayeslogit.data.usable import Passes, Roles, Usable
from bayeslogit.data.weighting import cluster_names
from bayeslogit.errors import DataError


def normalised(passes: Passes, roles: Roles) -> tuple[Passes, Roles]:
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


def assemble(
    design: Design,
    outcome: Outcome,
    total: Count,
    passes: Passes,
    resolution: float = Rows.resolution,
    *,
    check: bool = False,
) -> Dataset:
    """Encode the rows. On Dask that is lazy, but `check` looks for bad rows now."""
    blocks = passes.map(
        partial(_usable_block, design, outcome, passes.parts.in_memory), check=check
    )
    shared = passes.parts.collect(lambda usable: usable.shared) if blocks.in_memory else []
    borrowed = Borrowed(array for arrays in shared for array in arrays)
    passes.parts, blocks = borrowed.guard(passes.parts), borrowed.guard(blocks)
    rows = Rows(blocks, total.rows, len(design.terms), resolution)
    frames = partial(passes.parts.map, partial(_usable_frame, design, outcome))
    return Dataset(design, outcome, conclude(total, outcome, rows), rows, frames, borrowed)


def with_others(data: Dataset, table: Table, reader: Reader) -> Dataset:
    """The same data, with access to the table's columns that the model does not use."""
    to_frame = partial(_usable_frame, data.design, data.outcome)
    return replace(data, others=OtherColumns((table.view(), reader, to_frame)))


def _sizes(usable: Usable) -> tuple[float, float]:
    """The cases in a part, without and with their weights."""
    trials, weighted = usable.amount(usable.roles.trials), usable.cases
    assert weighted is not None
    return len(usable) if trials is None else float(trials.sum()), float(weighted.sum())


def _usable_block(design: Design, outcome: Outcome, whole: bool, usable: Usable) -> Block:
    x, indexed = usable.x, []
    if x is not None and whole:  # other parts could be coded otherwise
        x = as_codes(x)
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
