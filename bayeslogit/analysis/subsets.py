"""A fit's rows in memory, and fewer of its rows or draws where all of them would be slow."""

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_count
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array, Block, spread, stack
from bayeslogit.data.dataset import Dataset
from bayeslogit.errors import DataError

ROWS_FROM_DASK = 100_000


def in_memory(data: Dataset, rows: int | None) -> tuple[Dataset, str | None]:
    """The rows, or a subsample with the sentence that says so."""
    if rows is None and data.frames.in_memory:
        return data, None
    sample = data.sample(ROWS_FROM_DASK if rows is None else check_count(rows, "rows", 2))
    if sample.tally.rows == data.tally.rows:
        return sample, None
    return sample, f"From a subsample of {sample.tally.rows:,} of the {data.tally.rows:,} rows."


def positions(data: Dataset, rows: int | None) -> Array:
    """Where the rows of that subsample stand among all the rows."""
    sizes = data.frames.collect(len)
    share, starts = min((rows or ROWS_FROM_DASK) / sum(sizes), 1.0), np.cumsum([0, *sizes[:-1]])
    return np.concatenate([at + spread(n, share) for at, n in zip(starts, sizes, strict=True)])


def block_of(data: Dataset) -> Block:
    """All the encoded rows of a data set that is in memory."""
    return stack(data.rows.parts.collect(lambda block: block))


def frame_of(data: Dataset) -> pd.DataFrame:
    """The same rows, as variables."""
    return pd.concat(data.frames.collect(lambda frame: frame))


def thinned(fit: Result, draws: int | None) -> Result:
    """The fit with that many of its draws, evenly spaced, for averages that need no chains."""
    if draws is None:
        return fit
    if check_count(draws, "draws") > len(fit.draws):
        raise DataError(f"The fit has {len(fit.draws):,} draws, so draws={draws} is too many.")
    return fit.at_draws(np.arange(draws) * len(fit.draws) // draws)
