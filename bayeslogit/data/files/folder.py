"""Read a folder or a pattern of files as one table, in pieces that Dask holds."""

import glob
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, batched
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bayeslogit.core.threads import run_alone
from bayeslogit.data.files.options import Options
from bayeslogit.data.files.single import reading
from bayeslogit.data.files.table import Table, refuse_doubts
from bayeslogit.errors import BayesLogitError, DataError

PARQUET_ENDINGS = (".parquet", ".parq", ".pq")
TEXT_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


@dataclass(frozen=True)
class Piece:
    """Some rows of one file. `read` takes the columns wanted, or None for all."""

    read: Callable[[list[str] | None], Table]
    rows: int


@dataclass(frozen=True)
class Folder:
    """Files whose columns have been given one set of types."""

    pieces: list[Piece]
    schema: pa.Schema
    doubts: dict[str, str]
    sep: str | None = None

    def __len__(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    def frame(self, needed: Collection[str] | None = None) -> Any:
        """A Dask frame, indexed by the rows' positions in the whole."""
        import dask.dataframe as dd
        from dask.dataframe.utils import clear_known_categories

        refuse_doubts(self.doubts, needed)
        empty = self.schema.empty_table()
        return dd.from_map(
            _frame,
            list(zip(self.pieces, self._starts(), strict=True)),
            meta=clear_known_categories(Table(empty, empty).frame()),
            enforce_metadata=False,
        )

    def stream[T](self, work: Callable[[Table, int], T]) -> Iterator[T]:
        """Do `work` on each piece and its first row's position, holding few results at a time."""
        import dask

        client = getattr(dask.base.get_scheduler(), "__self__", None)
        at_once = sum(client.nthreads().values()) if client else dask.system.CPU_COUNT
        task = dask.delayed(partial(_work_on, work), pure=False)
        for batch in batched(zip(self.pieces, self._starts(), strict=True), at_once):
            yield from dask.compute(*[task(piece.read, start) for piece, start in batch])

    def _starts(self) -> list[int]:
        return [0, *accumulate(piece.rows for piece in self.pieces[:-1])]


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
        and not any(part.startswith((".", "_")) for part in path.relative_to(source).parts)
    ]


def require_dask(module: str = "dask") -> None:
    if not find_spec(module):
        raise BayesLogitError("Folders and clusters need Dask: pip install 'bayeslogit[dask]'")


def read_folder(source: str, options: Options) -> Folder:
    require_dask()
    from dask.utils import natural_sort_key

    from bayeslogit.data.files.pieces import parquet_pieces, text_pieces

    files = sorted((os.path.abspath(path) for path in files_of(source)), key=natural_sort_key)
    with reading(source):
        if _all_parquet(files):
            root = os.path.commonpath([os.path.abspath(source), *map(os.path.dirname, files)])
            return parquet_pieces(files, root, options)
    return text_pieces(files, options)


def _all_parquet(files: Sequence[str]) -> bool:
    kinds = {name.lower().endswith(PARQUET_ENDINGS) for name in files}
    if not kinds:
        raise DataError("no Parquet or CSV files were found.")
    if len(kinds) > 1:
        raise DataError("it mixes Parquet with other files. Give a pattern, such as '*.parquet'.")
    return kinds.pop()


def _frame(placed: tuple[Piece, int], columns: list[str] | None = None) -> pd.DataFrame:
    piece, start = placed
    frame = run_alone(piece.read, columns).frame()
    return frame.set_axis(pd.RangeIndex(start, start + piece.rows))


def _work_on[T](work: Callable[[Table, int], T], read: Callable[[None], Table], start: int) -> T:
    return run_alone(lambda table: work(table, start), run_alone(read, None))
