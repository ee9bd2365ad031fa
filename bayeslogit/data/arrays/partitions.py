"""A Dask matrix and its vectors, cut into the same blocks of rows."""

from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows.parts import OnDask
from bayeslogit.data.frames import as_vector, is_dask
from bayeslogit.errors import DataError


def lazy_matrix(x: Any) -> Any:
    """A Dask frame, or a two-dimensional Dask array whose blocks hold whole rows."""
    if hasattr(x, "to_frame"):
        return x.to_frame()
    if x.ndim > 2:
        raise DataError(f"X must be a matrix with a row for each case, but has shape {x.shape}.")
    return x if hasattr(x, "columns") else x[:, None] if x.ndim == 1 else x.rechunk({1: -1})


def partitions(x: Any, vectors: dict[str, Any]) -> OnDask[Any]:
    """Dask's row blocks of the matrix, each with the same rows of the vectors."""
    import dask

    sizes = _part_sizes(x)
    blocks = _blocks(x)
    split = {name: _split(name, values, sizes, len(blocks)) for name, values in vectors.items()}
    starts = accumulate(sizes or [0] * len(blocks), initial=0)
    return OnDask(
        [
            dask.delayed((block, {name: parts[i] for name, parts in split.items()}, start))
            for i, (block, start) in enumerate(zip(blocks, starts, strict=False))
        ]
    )


def _blocks(values: Any) -> list[Any]:
    blocks = values.to_delayed()
    return list(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def _part_sizes(values: Any) -> tuple[int, ...] | None:
    sizes: Any = values.chunks[0] if hasattr(type(values), "chunks") else (np.nan,)
    return None if np.isnan(sum(sizes)) else tuple(sizes)


def _split(name: str, values: Any, sizes: tuple[int, ...] | None, count: int) -> list[Any]:
    import dask.array as da

    if pd.api.types.is_scalar(values):
        return [values] * count
    if sizes and not is_dask(values):
        values = da.from_array(np.asarray(as_vector(name, values, sum(sizes))), chunks=(sizes,))
    if sizes and (own := _part_sizes(values)):
        if sum(own) != sum(sizes):
            raise DataError(f"X has {sum(sizes):,} rows, but {name} has {sum(own):,}.")
        values = values.rechunk((sizes, *values.shape[1:]))
    blocks = _blocks(values) if is_dask(values) else []
    if len(blocks) != count:
        raise DataError(
            f"The partitions of X and {name} cannot be matched, as their sizes are unknown. Take "
            "both from one Dask frame, or use to_dask_array(lengths=True)."
        )
    return blocks
