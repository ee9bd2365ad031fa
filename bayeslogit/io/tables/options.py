"""What a user can say about a file that the file itself leaves open."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from bayeslogit.data.frames import match_column
from bayeslogit.errors import DataError


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read_table`, which describes them."""

    encoding: str = "utf-8"
    sep: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    footer: int | None = None
    ragged: bool = False
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    text: Collection[str] = ()
    numeric: Collection[str] = ()
    totals: Sequence[int] | None = None  # the rows of totals, if an earlier reading found them
    marks: frozenset[str] = frozenset()  # the decimal marks seen in the table's other files
    earlier_decimal: str | None = None  # that of the file that a model was fitted to

    def __post_init__(self) -> None:
        one_byte = isinstance(self.sep, str) and len(self.sep) == 1 and self.sep.isascii()
        if self.sep is not None and (not one_byte or self.sep in '"\r\n'):
            raise DataError(f"The separator must be one character such as ';', not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if not _is_count(self.header, 1):
            raise DataError("The header is given by its line number, counting from 1.")
        if not _is_count(self.footer, 0):
            raise DataError("The footer is a number of rows, such as 0 or 2.")

    def spelled_as(self, names: Collection[str]) -> "Options":
        """The options, with the columns that they name spelled as this file spells them."""
        return replace(self, text=matching(self.text, names), numeric=matching(self.numeric, names))


def matching(wanted: Iterable[str | None], names: Collection[str]) -> set[str]:
    """The columns that these names mean, such as Age for age. Unknown names are passed over."""
    return {found for name in wanted if name and (found := match_column(name, names))}


def _is_count(value: object, least: int) -> bool:
    return value is None or (isinstance(value, Integral) and least <= int(value) < 2**31)
