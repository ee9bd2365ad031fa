"""Read the files of Stata, SPSS and SAS, whose columns and codes have labels."""

import io
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from bayeslogit.errors import DataError, listed
from bayeslogit.io.tables.cells import is_numeric, read_cells, reread
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.table import FileTable

type Code = float | str

_READERS = {
    "Stata": pyreadstat.read_dta,
    "SPSS": pyreadstat.read_sav,
    "SAS": pyreadstat.read_sas7bdat,
    "SAS transport": pyreadstat.read_xport,
}


def read_labelled(data: bytes, kind: str, path: Path, options: Options) -> FileTable:
    """The table, with the codes that the file declares to be missing as missing values."""
    encoding = {} if options.encoding == Options.encoding else {"encoding": options.encoding}
    if kind == "SAS transport" and len(data) % 80:  # the format has no count of rows
        raise DataError("it is a SAS transport file that was cut short. Copy it again.")
    try:
        columns, about = _READERS[kind](io.BytesIO(data), output_format="dict", **encoding)
        value_labels = about.variable_value_labels
        if kind == "SAS":
            formats = _catalog(path, encoding)
            styles = about.variable_to_label
            value_labels = {name: formats.get(_bare(styles[name]), {}) for name in styles}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as e:
        raise DataError(
            f"it is a {kind} file, but reading it failed ({e}). Copy or save it again or, if its "
            "text is at fault, name the encoding, such as cp1252, with encoding= (--encoding)."
        ) from None

    cells, values, notes, options = {}, {}, {}, options.spelled_as(columns)
    for name in list(columns):
        codes = _codes(columns.pop(name), about.readstat_variable_types[name])
        labels = value_labels.get(name, {})
        cells[name], _ = _decode(name, codes, labels, replace(options, missing=()))
        values[name], note = _decode(name, codes, labels, options)
        if note:
            notes[name] = note
    titles = {name: label for name, label in about.column_names_to_labels.items() if label}
    coded = {
        name: dict(own)
        for name, own in value_labels.items()
        if name in values and is_numeric(values[name])
    }
    return FileTable(
        pa.table(cells), pa.table(values), titles=titles, value_labels=coded, partly_labelled=notes
    )


def _catalog(path: Path, encoding: dict[str, str]) -> Mapping[str, Mapping[Code, str]]:
    """SAS keeps value labels in a second file, of the same name or called formats.sas7bcat."""
    for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalog.is_file():
            _, about = pyreadstat.read_sas7bcat(catalog, **encoding)
            return {_bare(style): labels for style, labels in about.value_labels.items()}
    return {}


def _bare(style: str) -> str:
    """The name of a SAS format without its width: SEX for sex6."""
    return style.upper().rstrip("0123456789.")


def _codes(cells: list[object], stored_as: str) -> pa.ChunkedArray:
    column = pa.chunked_array([pa.array(cells, from_pandas=True)])
    if stored_as == "string":
        column = column.cast(pa.string())
        return pc.if_else(pc.equal(column, ""), None, column)
    if not is_numeric(column) and column.null_count < len(column):
        return column  # dates and times
    column = read_cells(column.cast(pa.float64()), Options()).values  # whole numbers as integers
    single = stored_as == "float" and pa.types.is_floating(column.type)
    return column.cast(pa.float32()) if single else column


def _decode(
    name: str, codes: pa.ChunkedArray, labels: Mapping[Code, str], options: Options
) -> tuple[pa.ChunkedArray, str]:
    """A column as a factor or as it is. If it stays numbers, also the labels that this hides."""
    as_text, numeric = name in options.text, is_numeric(codes)
    # Among numbers, a code that is a letter is an extended missing value, such as Stata's .a.
    labels = {c: text.strip() for c, text in labels.items() if isinstance(c, str) != numeric}
    labels = {code: text for code, text in labels.items() if text}
    if not labels or not (numeric or pa.types.is_string(codes.type)):
        return reread(codes, options, as_text) if options.missing or as_text else codes, ""

    marks: set[Code] = {code for code, text in labels.items() if text in options.missing}
    for mark in options.missing:
        with suppress(ValueError):
            marks.add(float(mark) if numeric else mark)
    found = sorted(set(codes.unique().drop_null().to_pylist()) - marks)
    positions = pc.index_in(codes, pa.array(found, codes.type))
    labelled = [code for code in found if code in labels]
    indicator = set(found) <= {0, 1} and 2 not in labels.keys() - marks  # not a scale from 0 up
    if not as_text and numeric:
        numbers = pc.if_else(positions.is_null(), None, codes)
        if indicator or name in options.numeric:
            return numbers, ""
        if len(labelled) < len(found):
            return numbers, listed((f"{code} is {labels[code]!r}" for code in labelled), 3)
    uses = Counter(labels.values()) + Counter(str(code) for code in found if code not in labels)
    levels = [labels.get(code, str(code)) for code in found]
    levels = [x if uses[x] == 1 else f"{x} ({code})" for x, code in zip(levels, found, strict=True)]
    factor = pa.DictionaryArray.from_arrays(positions.combine_chunks(), pa.array(levels, "string"))
    return pa.chunked_array([factor]), ""
