"""Tell a file's format by its first bytes."""

import re

from bayeslogit.errors import DataError

_SAS = rb"\0{12}\xc2\xea\x81"
_READ = {
    "gzip": rb"\x1f\x8b",
    "Parquet": rb"PAR1\x15",
    "Feather": rb"ARROW1\0\0|FEA1\0",
    "Arrow stream": rb"\xff{4}",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@",
    "SPSS portable": rb".{40}ASCII SPSS PORT FILE",
    "SAS": _SAS + rb"\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
_EXPORT = "Export its table as CSV or Parquet"
_REFUSED = {
    rb"RDX[23]\nX\n\0|X\n\0\0\0": "an R data file. Export its table with R's write.csv()",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": (
        "an archive (bzip2, xz, Zstandard, 7z, RAR or tar). Unpack it first or, if R wrote it, "
        "export its table with write.csv()"
    ),
    rb"\x89HDF|CDF[\x01\x02\x05]": "an HDF5 or netCDF file, such as a saved fit. Give a table",
    rb"SQLite format 3": f"an SQLite database. {_EXPORT}",
    rb".{8}DUCK.\0": f"a DuckDB database. {_EXPORT}",
    rb"\0\x01\0\0Standard (Jet|ACE)": f"an Access database. {_EXPORT}",
    rb"MATLAB \d\.\d MAT": f"a MATLAB file. {_EXPORT}",
    rb"ORC[\0-\x08\n\x11].{0,99}\0": f"an ORC file. {_EXPORT}",
    rb"Obj\x01": f"an Avro file. {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a Python pickle. {_EXPORT}",
    rb"\x93NUMPY": "a NumPy array. Load it with numpy.load(), for Model.from_arrays()",
    _SAS + rb"\x63": "a SAS catalog of formats. Give the .sas7bdat file that goes with it",
    rb"\*\*COMPRESSED\*\*": "a SAS CPORT file. Export its table as .sas7bdat or CSV",
    rb"%PDF-": "a PDF document. Give the table as CSV or xlsx",
    rb'(\xef\xbb\xbf)?\s*(\[\s*[{\[]|\{\s*")': "JSON. Read it with pandas.read_json()",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": (
        "HTML or XML. If a spreadsheet opens it, save it from there as xlsx or CSV"
    ),
}


def format_of(data: bytes) -> str:
    """The name of a format that can be read, or "text". Other well-known formats are refused."""
    head = data[:512]
    for name, signature in _READ.items():
        if re.match(signature, head, re.DOTALL):
            return name
    for signature, refusal in _REFUSED.items():
        if re.match(signature, head, re.DOTALL):
            raise DataError(f"it is {refusal}.")
    return "text"
