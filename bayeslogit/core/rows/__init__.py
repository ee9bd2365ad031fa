"""The model's rows, and the one way to touch them all.

Three words mean "some rows". A *part* is one of Dask's partitions, or all the rows if they are in
memory. A *block* is any rows, encoded as arrays. A *tile* is a block that fits in a core's cache.
"""

from bayeslogit.core.rows.block import ABSENT, Block, Indexed, spread, stack
from bayeslogit.core.rows.coded import Array
from bayeslogit.core.rows.sums import TILE, Rows

__all__ = ["ABSENT", "TILE", "Array", "Block", "Indexed", "Rows", "spread", "stack"]
