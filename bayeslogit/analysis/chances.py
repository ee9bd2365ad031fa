"""The probabilities of given rows: of the event, of each level, or within a matched set."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.evaluate import SILENT, Evaluator, Statistics, predictors
from bayeslogit.analysis.new_rows import Scorer, amounts_in
from bayeslogit.core.progress import Progress
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.core.threads import thread_map
from bayeslogit.data.design import Design
from bayeslogit.data.matching import new_sets
from bayeslogit.data.outcome import Outcome
from bayeslogit.errors import DataError

ENCODED = 2**22  # numbers in a model matrix that is encoded at once


class Members(NamedTuple):
    """Each row's matched set, or -1 if that is missing, and how many members the row stands for."""

    sets: Array
    counts: Array


def members_of(
    design: Design, outcome: Outcome, new: object, strata: object, rows: int
) -> Members | None:
    """The matched sets of so many new rows, if the model has any."""
    if outcome.strata is None:
        if strata is not None:
            raise DataError("The model was fitted without strata, so it cannot take them.")
        return None
    sets = np.broadcast_to(new_sets(design, outcome, new, strata), rows)  # a dict may hold just one
    amounts = amounts_in(design.table(new), outcome).values()
    return Members(sets, reduce(np.multiply, amounts, np.ones(rows)))


def chances(
    scorer: Scorer,
    frame: pd.DataFrame,
    groups: str = "own",
    members: Members | None = None,
    statistics: Statistics | None = None,
    bar: Progress = SILENT,
) -> Array:
    """Rows by draws, or by statistics, after any axis of levels. An incomplete row has NaN."""
    family, draws = scorer.evaluator.family, scorer.evaluator.draws
    leading = () if family.levels is None else (family.levels,)
    width = len(draws) if statistics is None else statistics.width
    table = np.full((*leading, len(frame), width), np.nan)
    if members is not None:
        _within_sets(*scorer.encode(frame), members, statistics, table, bar)
        return table

    def evaluate(evaluator: Evaluator, block: Block) -> Array:
        if statistics is None:
            return evaluator.whole(block, evaluator.chance, bar)
        return evaluator.chance_table(block, statistics, bar)

    for rows in scorer.batches(frame, ENCODED // max(len(scorer.design.terms), width)):
        evaluator, block = scorer.encode(frame.iloc[rows], groups)
        if not (complete := _complete(block)).all():
            rows, block = np.r_[rows][complete], block[complete]
        if len(block):
            table[..., rows, :] = evaluate(evaluator, block)
    return table


def _complete(block: Block) -> Array:
    return ~np.isnan(predictors(block)).any(axis=1)


def _within_sets(
    evaluator: Evaluator,
    block: Block,
    members: Members,
    statistics: Statistics | None,
    out: Array,
    bar: Progress,
) -> None:
    """Each row's chance of being the one case among its set's complete rows."""
    sets, counts = members
    known = np.flatnonzero(_complete(block) & (sets >= 0) & (counts > 0))
    known = known[np.argsort(sets[known], kind="stable")]
    with np.errstate(divide="ignore"):  # a row of n members has n times the odds of one
        block = replace(
            block, offset=np.log(counts) + (0 if block.offset is None else block.offset)
        )

    def fill(rows: Array) -> None:
        found = evaluator.family.within_sets(sets[rows], evaluator.eta(block[rows]))
        out[rows] = found if statistics is None else statistics.of_chances(found)
        bar.update(len(rows))

    starts = np.flatnonzero(np.diff(sets[known], prepend=-1))  # a tile must hold whole sets
    cuts = starts[np.unique(starts * len(evaluator.draws) // TILE, return_index=True)[1]]
    thread_map(fill, np.split(known, cuts)[1:])
