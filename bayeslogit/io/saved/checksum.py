"""A checksum that recognises the fitted rows. Saved fits hold it, so it must never change.

Each row is hashed, and the hashes are added up, so neither the rows' order nor their split into
partitions matters. Only 32 bits are kept: enough to catch a mistake, and too few to hold the rows.
"""

import hashlib

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.dataset import Dataset

_DROPPED_BITS = 29  # what a 32-bit float lacks, so that a trip through CSV or Excel changes nothing
_TILE_ROWS = 2**14  # so that the steps of the hash stay in the cache


def checksum(data: Dataset) -> str:
    """The checksum of the values that the model uses, without the rows' labels."""
    total = sum(data.frames.collect(_sum_of_hashes)) % 2**64
    return hashlib.sha256(f"{data.rows.count} {total}".encode()).hexdigest()[:8]


def _sum_of_hashes(frame: pd.DataFrame) -> int:
    columns = [_values(frame[name]) for name in sorted(frame.columns)]
    hashes = np.zeros(len(frame), np.uint64)
    for start in range(0, len(frame), _TILE_ROWS):
        tile = hashes[start : start + _TILE_ROWS]
        for values in columns:
            tile += _bits(values[start : start + _TILE_ROWS])
            _mix(tile)
    return int(hashes.sum())


def _values(column: pd.Series) -> Array:
    """A column's numbers, or a hash of each row's level."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column, float)
    texts = (str(level).encode(errors="surrogatepass") for level in column.cat.categories)
    keys = [int.from_bytes(hashlib.sha256(text).digest()[:8]) for text in texts]
    return np.array(keys, np.uint64).take(np.asarray(column.cat.codes))


def _bits(values: Array) -> Array:
    if values.dtype == np.uint64:
        return values
    bits = (values + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    # To the nearest, and a tie to even, as a cast to 32 bits rounds. But nothing overflows.
    bits += (2 ** (_DROPPED_BITS - 1) - 1) + (bits >> _DROPPED_BITS & 1)
    bits >>= _DROPPED_BITS
    return bits


def _mix(bits: Array) -> None:
    """One step of SplitMix64 (Steele, Lea and Flood 2014), in place."""
    bits += 0x9E3779B97F4A7C15
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= multiplier
    bits ^= bits >> 31
