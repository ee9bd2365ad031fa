"""The posterior of the event's probability for given rows."""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import tail_of
from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.estimands.summary import COLUMNS, describe
from bayeslogit.analysis.evaluate import SILENT, Evaluator, predictors
from bayeslogit.analysis.quadrature import Parabola
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import frame_of
from bayeslogit.core.progress import Progress, progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.threads import run_alone
from bayeslogit.data.design import Design
from bayeslogit.data.frames import is_dask
from bayeslogit.errors import DataError

MOST_CELLS = 2**30  # in a draws-by-rows array that the user asks for: 8 GB
ENCODED = 2**22  # numbers in a model matrix that is encoded at once


def predict(fit: Result, new: object = None, prob: float = 0.95, offset: object = None) -> Any:
    """Summarise each row's probability. Rows on Dask give a lazy frame."""
    tabulate = partial(_tabulate, fit.design, fit.evaluator, tail_of(prob))
    if is_dask(new):
        return _predict_lazily(fit.design, tabulate, new, offset)
    frame = rows_to_predict(fit, new, offset)
    with progress("Predicting", len(frame), " rows") as bar:
        return tabulate(frame, bar)


def predict_draws(fit: Result, new: object = None, offset: object = None) -> Array:
    """Each row's probability under each draw, as draws by rows."""
    frame = rows_to_predict(fit, new, offset)
    check_cells(len(fit.draws), len(frame))
    with progress("Predicting", len(frame), " rows") as bar:
        return fit.evaluator.whole(fit.design.block(frame), fit.evaluator.chance, bar).T


def rows_to_predict(fit: Result, new: object, offset: object = None) -> pd.DataFrame:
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
    design: Design, evaluator: Evaluator, tail: float, frame: pd.DataFrame, bar: Progress = SILENT
) -> pd.DataFrame:
    mean, z = evaluator.family.mean, NormalDist().inv_cdf(tail)
    count = len(evaluator.draws)

    def at_draws(tile: Block, eta: Array) -> Array:
        return describe(mean(eta), tail)

    def at_points(tile: Block, eta: Array) -> Array:
        p = Parabola.through(mean(eta))
        return p.checked(p.mean, p.sd * np.sqrt(count / (count - 1)), p.at(z), p.at(-z))

    table = np.full((len(frame), len(COLUMNS)), np.nan)
    for rows in slices(len(frame), ENCODED // len(design.terms)):
        block = design.block(frame.iloc[rows])
        complete = ~np.isnan(predictors(block)).any(axis=1)
        if complete.all():
            table[rows] = evaluator.by_row(block, at_draws, at_points, bar=bar)
        else:
            table[rows][complete] = evaluator.by_row(block[complete], at_draws, at_points, bar=bar)
    return pd.DataFrame(table, index=frame.index, columns=COLUMNS, copy=False)


def _predict_lazily(
    design: Design, tabulate: Callable[[pd.DataFrame], pd.DataFrame], new: Any, offset: object
) -> Any:
    import dask.dataframe as dd

    if not (offset is None or isinstance(offset, str) or np.isscalar(offset)):
        raise DataError("With rows on Dask, offset= must be a column's name or a single number.")
    is_array = not isinstance(new, dd.DataFrame)

    def of_part(part: pd.DataFrame) -> pd.DataFrame:
        frame = design.read(part.to_numpy() if is_array else part, offset)
        return tabulate(frame).set_axis(part.index)

    parts = dd.from_dask_array(new) if is_array else new
    return parts.map_partitions(partial(run_alone, of_part), meta=dict.fromkeys(COLUMNS, float))
