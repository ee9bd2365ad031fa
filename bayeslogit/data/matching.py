"""Matched sets: each row's set, and the mistakes that are made with and without them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeslogit.core.rows import Array, Block
from bayeslogit.core.rows.parts import Parts
from bayeslogit.data.columns import Values, read_column
from bayeslogit.data.design import Design
from bayeslogit.data.new_rows import column_for
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.weighting import cluster_names
from bayeslogit.errors import DataError, listed

MANY_SETS, SMALL_SET = 15, 25
ALIKE = 0.9  # of the levels: missing values cost a few sets their case


def set_codes(values: Values) -> Array:
    """Each row's set, numbered from zero in an order that the rows' own order does not change."""
    names = cluster_names(values)
    return np.asarray(np.argsort(names.categories.argsort())[names.codes])


def new_sets(design: Design, outcome: Outcome, new: Any, strata: Any = None) -> Array:
    """The sets of new rows, with -1 where one is missing. `strata` stands in for their column."""
    table = design.table(new)
    name = column_for("strata", strata, table, outcome)
    assert name is not None
    labels = read_column(table.frame([name])[name], as_labels=True)
    assert not isinstance(labels, np.ndarray)
    codes, known = np.full(len(labels), -1), labels.codes >= 0
    codes[known] = set_codes(labels[known])
    return codes


def count_sets(block: Block) -> tuple[int, int]:
    """How many sets have both a case and a control, and how many do not."""
    assert block.sets is not None
    events, cases = (np.bincount(block.sets, n) for n in (block.events, block.cases))
    used = int(np.count_nonzero((events > 0) & (events < cases)))
    return used, int(np.count_nonzero(cases)) - used


def require_variation(block: Block, terms: Sequence[str]) -> None:
    """Refuse outcomes and terms that are constant within every set, but for rounding."""
    assert block.sets is not None
    if not count_sets(block)[0]:
        raise DataError(
            "No matched set has both a case and a control, so there is nothing to compare. "
            "Check the column that is given as strata=."
        )
    one = np.empty(block.sets.max() + 1, int)
    one[block.sets] = np.arange(len(block))
    others = one[block.sets]
    constant = [
        term
        for term, x in zip(terms, block.x.T, strict=True)
        if (np.abs(x - x[others]) <= 1e-14 * np.abs(x)).all()
    ]
    if not terms:
        raise DataError("Matched sets have no intercept, so the formula needs a predictor.")
    if constant:
        raise DataError(
            f"These terms are constant within every matched set, so the sets say nothing about "
            f"them: {listed(constant)}. Leave them out. A matching variable can still modify "
            "another's effect, as in exposure + exposure:age."
        )


def refuse_sets_as_factor(name: str, codes: Array, blocks: Parts[Block]) -> None:
    """Refuse a factor or grouping whose many small levels all hold the same number of events."""
    amounts = np.hstack(blocks.collect(lambda block: np.array([block.events, block.cases])))
    events, cases = (np.bincount(codes, amount) for amount in amounts)
    numbers, counts = np.unique(events[(events > 0) & (events < cases)], return_counts=True)
    if counts.max(initial=0) >= max(MANY_SETS, ALIKE * len(events)):
        raise DataError(
            f"Column {name!r} looks like matched sets: {counts.max():,} of its {len(events):,} "
            f"levels have the same number of events, {numbers[counts.argmax()]:g}. A coefficient "
            "or a group effect for each set would bias the odds ratios. Take it out of the "
            f"formula, and pass strata={name!r} (--strata)."
        )
