"""A checksum that recognises the fitted rows. Saved fits hold it, so it must never change.

Each row is hashed, and the hashes are added up, so neither the rows' order nor their split into
partitions matters. Only 32 bits are kept: enough to catch a mistake, and too few to hold the rows.
"""

import numpy as np
import pandas as pd

from bayeslogit.data.dataset import Dataset


def checksum(data: Dataset) -> str:
    """The checksum of the values that the model uses, without the rows' labels."""
    return f"{_sum_of_hashes(data, 32) % 2**32:08x}"


def secret(data: Dataset) -> str:
    """A key that only these rows give: it has the bits of their hashes that the checksum drops."""
    return f"{_sum_of_hashes(data, 0) % 2**64:016x}"


def _sum_of_hashes(data: Dataset, shift: int) -> int:
    def of_part(frame: pd.DataFrame) -> int:
        columns = pd.DataFrame(
            {name: _canonical(frame[name]) for name in sorted(frame)}, copy=False
        )
        return int((pd.util.hash_pandas_object(columns, index=False).to_numpy() >> shift).sum())

    return sum(data.frames.collect(of_part))


def _canonical(column: pd.Series) -> pd.Series:
    """Levels as text, and numbers in 32 bits, which a trip through CSV or Excel does not change."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(ascii)
    with np.errstate(over="ignore"):
        return column.astype(np.float32) + 0  # adding zero turns -0.0 into 0.0
