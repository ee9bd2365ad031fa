"""Read tables from files as people save them, and write them out again."""

import os
from collections.abc import Iterable

import pandas as pd

from bayeslogit.core.progress import progress
from bayeslogit.data.frames import find_column
from bayeslogit.errors import DataError
from bayeslogit.io.tables.folder import Folder, is_many, require_dask
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.single import read_file
from bayeslogit.io.tables.table import FileTable


@progress("Reading the table")
def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    footer: int | None = None,
    ragged: bool = False,
    missing: str | float | Iterable[str | float] = (),
    not_missing: str | Iterable[str] = (),
    text: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
) -> pd.DataFrame:
    """Read a table from CSV, TSV, a workbook, Parquet, Feather, Stata, SPSS or SAS.

    The separator, the decimal mark and the header's place are worked out from the file. Spaces
    around names and values, empty rows and a title are dropped, and the usual marks for a missing
    value are missing. A column that holds any other text stays text. The options are needed only
    when an error asks for one.

    Parameters
    ----------
    path
        A file, or "-" for standard input. A folder or a pattern such as "logs/*.csv" gives a
        Dask frame of all its files.
    encoding
        The encoding of a text file.
    sep
        The separator of a text file.
    decimal
        The decimal mark, "." or ",". The other one then separates thousands.
    sheet
        The name of a workbook's sheet, or its number counting from 1.
    header
        The number of the line that holds the column names, counting from 1.
    footer
        The number of rows at the end that are not data. 0 keeps rows that look like totals.
    ragged
        Whether rows may lack their last cells.
    missing
        Further values that mean missing, such as -99.
    not_missing
        Usual marks for missing that are levels here, such as "NA" for North America.
    text
        Columns to keep as text even if they hold numbers.
    numeric
        Columns of a Stata, SPSS or SAS file to keep as numbers although their values have labels.

    Returns
    -------
    pandas.DataFrame
        With the variable labels of a Stata, SPSS or SAS file in `attrs["labels"]`.

    Raises
    ------
    DataError
        If the file cannot be read, or can be read in two ways.
    """
    options = Options(
        encoding=encoding,
        sep=sep,
        decimal=decimal,
        sheet=sheet,
        header=header,
        footer=footer,
        ragged=ragged,
        missing=_words(missing),
        not_missing=_words(not_missing),
        text=_words(text),
        numeric=_words(numeric),
    )
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read_table takes the name of a file, not a {type(path).__name__}.")
    return read(os.path.expanduser(path), options, (*options.text, *options.numeric)).frame()


@progress("Reading the table")
def read(
    source: str, options: Options, named: Iterable[str], on_dask: bool = False
) -> FileTable | Folder:
    """One file in memory, or many on Dask. It must have the columns that the user has `named`."""
    table: FileTable | Folder
    if on_dask or is_many(source):
        require_dask()
        from bayeslogit.io.tables.parts import read_folder

        table = read_folder(source, options)
    else:
        table = read_file(source, options)
    for name in named:
        find_column(name, table.names)
    return table


def _words(given: object) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return (str(given),)
