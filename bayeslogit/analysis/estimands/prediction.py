"""The posterior of the event's probability for given rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.centred import Centred
from bayeslogit.analysis.estimands.summary import COLUMNS, describe
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import frame_of
from bayeslogit.analysis.tiles import (
    CHUNK,
    by_term,
    distinct,
    map_runs,
    probability_tiles,
    slices,
    with_offset,
)
from bayeslogit.core.logistic import sigmoid
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import run_alone
from bayeslogit.data.design import Design
from bayeslogit.data.frames import is_dask
from bayeslogit.errors import DataError

MOST_CELLS = 2**30  # in a draws-by-rows array that the user asks for: 8 GB


def predict(fit: Result, new: Any = None, prob: float = 0.95, offset: Any = None) -> Any:
    """Summarise each row's probability. Rows on Dask give a lazy frame."""
    statistics = partial(_describe_rows, Centred(by_term(fit.draws.to_numpy())), tail_of(prob))
    if is_dask(new):
        return _predict_lazily(fit.design, statistics, new, offset)
    frame = rows_to_predict(fit, new, offset)
    with progress("Predicting", len(frame), " rows") as bar:
        return _tabulate(fit.design, partial(statistics, advance=bar.update), frame)


def predict_draws(fit: Result, new: Any = None, offset: Any = None) -> Array:
    """Each row's probability under each draw, as draws by rows."""
    frame = rows_to_predict(fit, new, offset)
    check_cells(len(fit.draws), len(frame))
    x, coef = with_offset(*fit.design.encode(frame)), by_term(fit.draws.to_numpy())
    result = np.empty((len(x), len(fit.draws)))

    def fill(run: slice) -> None:
        for rows, tile in probability_tiles(x[run], coef):
            result[run][rows] = tile

    map_runs(fill, len(x), "Predicting")
    return result.T


def rows_to_predict(fit: Result, new: Any, offset: Any = None) -> pd.DataFrame:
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
    return fit.design.read(new, offset)


def check_cells(draws: int, rows: int) -> None:
    """Refuse a draws-by-rows array that is too large, before it is allocated."""
    if draws * rows > MOST_CELLS:
        raise DataError(
            f"{draws:,} draws by {rows:,} rows make more than {MOST_CELLS:,} numbers. "
            "Ask for fewer rows or draws at a time; predict() and bl.loo() take any number."
        )


def _tabulate(
    design: Design, statistics: Callable[[Array], Array], frame: pd.DataFrame
) -> pd.DataFrame:
    table = np.full((len(frame), len(COLUMNS)), np.nan)
    for rows in slices(len(frame), CHUNK // len(design.terms)):
        x = with_offset(*design.encode(frame.iloc[rows]))
        complete = ~np.isnan(x).any(axis=1)
        table[rows][complete] = statistics(x if complete.all() else x[complete])
    return pd.DataFrame(table, index=frame.index, columns=COLUMNS)


def _describe_rows(
    draws: Centred, tail: float, x: Array, advance: Callable[[float], Any] = float
) -> Array:
    first, place = distinct(x)
    unique = x.take(first, axis=0)
    single = draws.single(unique)

    def over_run(run: slice) -> Array:
        table, fast = np.empty((run.stop - run.start, len(COLUMNS))), single[run]
        if fast.any():
            table[fast] = _describe_moves(draws, tail, unique[run][fast])
        rest = np.flatnonzero(~fast)
        for rows, tile in probability_tiles(unique[run][rest], draws.coef):
            table[rest[rows]] = describe(tile, tail)
        advance(len(table) * len(x) // max(len(unique), 1))
        return table

    return np.concatenate(map_runs(over_run, len(unique)))[place]


def _describe_moves(draws: Centred, tail: float, x: Array) -> Array:
    """Describe how far each probability rises from p, that at the mean log odds, and add p back.

    With q = 1 - p and t the tanh of half the move, the rise is exactly 2pq t / (1 + (p - q) t).
    """
    centre = draws.centre(x)
    p, q, table = sigmoid(centre), sigmoid(-centre), np.empty((len(x), len(COLUMNS)))
    for rows, tile in draws.half_moves(x):
        divisor = np.tanh(tile, out=tile) * (p - q)[rows, None].astype(tile.dtype)
        divisor += 1
        table[rows] = describe(np.divide(tile, divisor, out=tile), tail)
    table *= 2 * (p * q)[:, None]
    table += np.outer(p, [name != "sd" for name in COLUMNS])
    return table


def _predict_lazily(
    design: Design, statistics: Callable[[Array], Array], new: Any, offset: Any
) -> Any:
    import dask.dataframe as dd

    if not (offset is None or isinstance(offset, str) or np.isscalar(offset)):
        raise DataError("With rows on Dask, offset= must be a column's name or a single number.")
    is_array = not isinstance(new, dd.DataFrame)

    def tabulate(part: pd.DataFrame) -> pd.DataFrame:
        frame = design.read(part.to_numpy() if is_array else part, offset)
        return _tabulate(design, statistics, frame).set_axis(part.index)

    parts = dd.from_dask_array(new) if is_array else new
    return parts.map_partitions(partial(run_alone, tabulate), meta=dict.fromkeys(COLUMNS, float))
