"""Show a result as text in a terminal, and as HTML in a notebook."""

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

import pandas as pd

WIDTH = 100


@dataclass(frozen=True)
class Layout:
    """A title, labelled facts, a table of ready text and closing notes. All of it is plain text."""

    title: str
    facts: list[tuple[str, str]]
    table: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    def text(self) -> str:
        indent = max(len(label) for label, _ in self.facts) + 2
        facts = [_wrap(label.ljust(indent), fact) for label, fact in self.facts]
        blocks = ["\n".join([self.title, *facts])]
        if self.table is not None:
            with pd.option_context("display.unicode.east_asian_width", True):
                blocks.append(self.table.to_string(col_space=8))
        return "\n\n".join([*blocks, *(_wrap("", note) for note in self.notes)])

    def html(self) -> str:
        left = 'style="text-align: left"'
        facts = "".join(
            f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(fact)}</td></tr>"
            for label, fact in self.facts
        )
        table = "" if self.table is None else self.table.to_html(escape=True, border=0)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from setting text between two dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"<table>{facts}</table>{table}{notes}</div>"
        )


class Shown(ABC):
    """A result that prints its layout."""

    @abstractmethod
    def _layout(self) -> Layout: ...

    def __repr__(self) -> str:
        return self._layout().text()

    def _repr_html_(self) -> str:
        return self._layout().html()


class WideTable(pd.DataFrame):  # type: ignore[misc]
    """A frame that prints every column, where pandas would drop the middle ones to fit 80."""

    def __repr__(self) -> str:
        return str(self.to_string(float_format=_briefly))


def whole(table: pd.DataFrame) -> pd.DataFrame:
    """The table, printed with all its columns: pandas would hide the interval to fit 80."""
    copy = _EveryColumn(table)
    copy.attrs = table.attrs
    return copy


class _EveryColumn(pd.DataFrame):  # type: ignore[misc]
    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", None, "display.width", 2 * WIDTH):
            return repr(pd.DataFrame(self))


def to_precision(values: Iterable[float], error: float) -> list[str]:
    """Write numbers to the place at which `error` has three digits, whatever their magnitude."""
    values = list(values)
    if not 0 < error < math.inf:
        return [f"{value:.4g}" for value in values]
    place = math.floor(math.log10(error)) - 2
    if -8 <= place <= 3:
        return [f"{value:z,.{max(-place, 0)}f}" for value in values]
    return [_scientific(value, place) for value in values]


def _briefly(value: float) -> str:
    return f"{value:z.2f}" if value == 0 or 0.1 <= abs(value) < 1e9 else f"{value:.2g}"


def _scientific(value: float, place: int) -> str:
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    return f"{value:.{min(max(math.floor(math.log10(abs(value))) - place, 1), 15)}e}"


def amount(count: float) -> str:
    """A count, which weights may have made fractional."""
    return f"{count:,.2f}".rstrip("0").rstrip(".")


def plural(count: float, noun: str) -> str:
    """A count with its noun."""
    return f"{amount(count)} {noun}{'' if count == 1 else 's'}"


def _wrap(lead: str, text: str) -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
