"""The posterior of given rows' probabilities."""

from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.chances import Members, chances, members_of
from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.estimands.summary import COLUMNS, describe
from bayeslogit.analysis.evaluate import SILENT, Statistics
from bayeslogit.analysis.imputations import by_draw
from bayeslogit.analysis.new_rows import Scorer, check_groups
from bayeslogit.analysis.quadrature import Parabola
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, frame_of
from bayeslogit.core.progress import Progress, progress
from bayeslogit.core.rows import Array
from bayeslogit.core.rows.parts import OnDask
from bayeslogit.core.threads import run_alone
from bayeslogit.data.design import Design
from bayeslogit.data.frames import is_dask
from bayeslogit.errors import DataError

MOST_CELLS = 2**30  # in a draws-by-rows array that the user asks for: 8 GB


def predict(
    fit: Result,
    new: object = None,
    prob: float = 0.95,
    offset: object = None,
    groups: str = "own",
    strata: object = None,
) -> Any:
    """Summarise each row's probability. Rows on Dask give a lazy frame."""
    tabulate = partial(_tabulate, fit.scorer, _columns(fit), tail_of(prob), check_groups(groups))
    if is_dask(new) and fit.outcome.strata is not None:
        raise DataError("A matched set may span partitions. Call .compute() on the rows first.")
    if is_dask(new) and strata is None:
        return _predict_lazily(fit, tabulate, new, offset, groups)
    if new is None and fit.pooled:
        return _predict_imputed(fit, tail_of(prob), offset, groups, strata)
    frame = rows_to_predict(fit, new, offset, groups)
    with progress("Predicting", len(frame), " rows") as bar:
        return tabulate(frame, _members(fit, new, strata, len(frame)), bar)


def predict_draws(
    fit: Result,
    new: object = None,
    offset: object = None,
    groups: str = "own",
    strata: object = None,
) -> Array:
    """Each row's probability under each draw, as draws by rows, and by levels if there are any."""
    if new is None and fit.pooled:
        check_cells(len(fit.draws), fit.tally.rows, fit.outcome.family.levels)
        return by_draw(fit, lambda copy: predict_draws(copy, None, offset, groups, strata), axis=0)
    frame = rows_to_predict(fit, new, offset, check_groups(groups))
    check_cells(len(fit.draws), len(frame), fit.outcome.family.levels)
    with progress("Predicting", len(frame), " rows") as bar:
        return chances(fit.scorer, frame, groups, _members(fit, new, strata, len(frame)), bar=bar).T


def rows_to_predict(
    fit: Result, new: object, offset: object = None, groups: str = "own"
) -> pd.DataFrame:
    """The checked variables of new rows in memory, or else of the fitted ones."""
    if new is None and offset is not None:
        raise DataError("offset= goes with new rows. The fitted rows keep their own offset.")
    if is_dask(new) or (new is None and not fit.require_data().frames.in_memory):
        raise DataError(
            "These rows are on Dask and may not fit in memory. Pass some of them, such as "
            "frame.head(1000), or call predict(frame) for a lazy summary of them all."
        )
    if new is None:
        return frame_of(fit.require_data())
    return fit.scorer.read(new, offset, groups)


def check_cells(draws: int, rows: int, levels: int | None = None) -> None:
    """Refuse a draws-by-rows array that is too large, before it is allocated."""
    if draws * rows * (levels or 1) > MOST_CELLS:
        by_levels = f" by {levels} levels" if levels else ""
        raise DataError(
            f"{draws:,} draws by {rows:,} rows{by_levels} make more than {MOST_CELLS:,} numbers. "
            "Ask for fewer rows or draws at a time; predict() and bl.loo() take any number."
        )


def _members(fit: Result, new: object, strata: object, rows: int) -> Members | None:
    if new is not None or fit.outcome.strata is None:
        return members_of(fit.design, fit.outcome, new, strata, rows)
    if strata is not None:
        raise DataError("strata= goes with new rows. The fitted rows keep their own sets.")
    block = block_of(fit.require_data())
    assert block.sets is not None
    return Members(block.sets, block.cases)


def _columns(fit: Result) -> pd.Index:
    if not fit.outcome.levels:
        return pd.Index(COLUMNS)
    pairs = [(level, statistic) for level in fit.outcome.levels for statistic in COLUMNS]
    return pd.MultiIndex.from_tuples(pairs, names=["level", "statistic"])


def _tabulate(
    scorer: Scorer,
    columns: pd.Index,
    tail: float,
    groups: str,
    frame: pd.DataFrame,
    members: Members | None = None,
    bar: Progress = SILENT,
) -> pd.DataFrame:
    z, count = NormalDist().inv_cdf(tail), len(scorer.evaluator.draws)

    def of_parabola(p: Parabola) -> list[Array]:
        return [p.mean, p.sd * np.sqrt(count / (count - 1)), *p.ends(-z)]

    statistics = Statistics(len(COLUMNS), partial(describe, tail=tail), of_parabola)
    table = np.moveaxis(chances(scorer, frame, groups, members, statistics, bar), -2, 0)
    return pd.DataFrame(table.reshape(-1, len(columns)), frame.index, columns, copy=False)


def _predict_imputed(
    fit: Result, tail: float, offset: object, groups: str, strata: object
) -> pd.DataFrame:
    """The fitted rows of a pooled fit, each under every copy's own values and draws."""
    copies = [
        (c.scorer, rows_to_predict(c, None, offset), _members(c, None, strata, fit.tally.rows))
        for c in fit.copies
    ]
    index, columns, tables = copies[0][1].index, _columns(fit), []
    size = len(index) if fit.outcome.strata else max(2**24 // len(fit.draws) // len(columns), 1)
    check_cells(len(fit.draws), min(size, len(index)))
    for rows in slices(len(index), size):
        each = [chances(scorer, frame.iloc[rows], groups, sets) for scorer, frame, sets in copies]
        table = np.moveaxis(describe(np.concatenate(each, axis=-1), tail), -2, 0)
        tables.append(table.reshape(-1, len(columns)))
    return pd.DataFrame(np.vstack(tables), index, columns)


def _predict_lazily(
    fit: Result, tabulate: partial[pd.DataFrame], new: Any, offset: object, groups: str
) -> Any:
    import dask.dataframe as dd

    if not (offset is None or isinstance(offset, str) or np.isscalar(offset)):
        raise DataError("With rows on Dask, offset= must be a column's name or a single number.")
    is_array = not isinstance(new, dd.DataFrame)
    parts = dd.from_dask_array(new) if is_array else new
    read = partial(_read_part, fit.design, is_array, offset, groups == "own")
    if fit.design.groups and groups == "own":  # a pass now, or each partition would warn
        unseen = fit.mode.scorer.unseen  # which is far smaller to send
        fit.scorer.warn_of(set().union(*OnDask(parts.to_delayed()).map(read).collect(unseen)))

    def of_part(part: pd.DataFrame) -> pd.DataFrame:
        return tabulate(read(part)).set_axis(part.index)

    meta = pd.DataFrame(index=parts._meta.index, columns=_columns(fit), dtype=float)
    return parts.map_partitions(partial(run_alone, of_part), meta=meta)


def _read_part(
    design: Design, is_array: bool, offset: object, ids: bool, part: pd.DataFrame
) -> pd.DataFrame:
    return design.read(part.to_numpy() if is_array else part, offset, ids=ids)
