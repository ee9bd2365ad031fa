"""Read a folder or a pattern of files as one table, in parts that Dask holds."""

import glob
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, batched
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from bayeslogit.core.threads import run_alone
from bayeslogit.errors import BayesLogitError
from bayeslogit.io.tables.table import FileTable, refuse_doubts

if TYPE_CHECKING:
    import dask.dataframe as dd

PARQUET_ENDINGS = (".parquet", ".parq", ".pq")
TEXT_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


@dataclass(frozen=True)
class Part:
    """Some rows of one file. `read` takes the columns wanted, or None for all."""

    read: Callable[[list[str] | None], FileTable]
    rows: int


@dataclass(frozen=True)
class Folder:
    """A table in many files, read a part at a time. See `FileTable` for the last three fields."""

    parts: list[Part]
    schema: pa.Schema
    doubts: dict[str, str]
    sep: str | None = None
    marks: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def frame(self, needed: Collection[str] | None = None) -> "dd.DataFrame":
        """A Dask frame, indexed by the rows' positions in the whole."""
        import dask.dataframe as dd
        from dask.dataframe.utils import clear_known_categories

        refuse_doubts(self.doubts, needed)
        empty = self.schema.empty_table()
        return dd.from_map(
            _frame,
            list(zip(self.parts, self._starts(), strict=True)),
            meta=clear_known_categories(FileTable(empty, empty).frame()),
            enforce_metadata=False,
        )

    def stream[T](self, work: Callable[[FileTable, int], T]) -> Iterator[T]:
        """Do `work` on each part and its first row's position, holding few results at a time."""
        import dask

        client = getattr(dask.base.get_scheduler(), "__self__", None)
        at_once = sum(client.nthreads().values()) if client else dask.system.CPU_COUNT
        task = dask.delayed(partial(_work_on, work), pure=False)
        for some in batched(zip(self.parts, self._starts(), strict=True), at_once):
            yield from dask.compute(*[task(part.read, start) for part, start in some])

    def _starts(self) -> list[int]:
        return [0, *accumulate(part.rows for part in self.parts[:-1])]


def is_many(source: str) -> bool:
    return os.path.isdir(source) or (glob.has_magic(source) and not os.path.exists(source))


def files_of(source: str) -> list[Path]:
    """The tables in a folder and its subfolders, or the files that match a pattern."""
    if os.path.isfile(source):
        return [Path(source)]
    if not os.path.isdir(source):
        return [Path(name) for name in glob.glob(source, recursive=True) if os.path.isfile(name)]
    return [
        path
        for path in Path(source).rglob("*")
        if path.name.lower().endswith(PARQUET_ENDINGS + TEXT_ENDINGS)
        and path.is_file()
        and not any(name.startswith((".", "_")) for name in path.relative_to(source).parts)
    ]


def require_dask(module: str = "dask") -> None:
    if not find_spec(module):
        raise BayesLogitError(
            "Folders and clusters need Dask: pip install 'dask[dataframe,distributed]'"
        )


def _frame(placed: tuple[Part, int], columns: list[str] | None = None) -> pd.DataFrame:
    part, start = placed
    frame = run_alone(part.read, columns).frame()
    return frame.set_axis(pd.RangeIndex(start, start + part.rows))


def _work_on[T](
    work: Callable[[FileTable, int], T], read: Callable[[None], FileTable], start: int
) -> T:
    return run_alone(lambda table: work(table, start), run_alone(read, None))
