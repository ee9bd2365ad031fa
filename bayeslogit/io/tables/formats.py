"""Tell a file's format by its first bytes."""

import re

from bayeslogit.errors import DataError

_READ = {
    "gzip": rb"\x1f\x8b",
    "Parquet": rb"PAR1\x15",
    "Feather": rb"ARROW1\0\0|FEA1\0",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
_REFUSED = {
    "an R data file": rb"RDX[23]\nX\n\0|X\n\0\0\0",
    "an SPSS portable file": rb".{40}ASCII SPSS PORT FILE",
    "JSON": rb'(\xef\xbb\xbf)?\s*(\[\s*[{\[]|\{\s*")',
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
}


def format_of(data: bytes) -> str:
    """The name of a format that can be read, or "text". Some others are refused by name."""
    for name, signature in (_READ | _REFUSED).items():
        if re.match(signature, data[:512], re.DOTALL):
            if name in _REFUSED:
                raise DataError(f"it is {name}. Export its table as CSV or Parquet.")
            return name
    return "text"
