"""Set a table of ready text in each format. Whatever the text is, it stays text."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Literal, NamedTuple
from unicodedata import east_asian_width

from bayeslogit.analysis.display import WIDTH
from bayeslogit.io.tables.writing import write_literally

if TYPE_CHECKING:
    from docx.table import _Cell

_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWER = str.maketrans(_RAISED, "-0123456789")


class Row(NamedTuple):
    """A `block` row heads several variables, and a `level` row stands under its variable."""

    kind: Literal["block", "variable", "level"]
    label: str
    cells: Sequence[str]


@dataclass(frozen=True)
class Grid:
    """Each column's heading is one or two lines, and the labels' column comes first."""

    headings: Sequence[Sequence[str]]
    rows: Sequence[Row]
    notes: Sequence[str]

    @property
    def widths(self) -> list[int]:
        """The longest line in each column, in characters."""
        body = zip(*map(_indented, self.rows), strict=True)
        return [max(map(_width, [*a, *b])) for a, b in zip(self.headings, body, strict=True)]

    @property
    def is_wide(self) -> bool:
        """Whether the figures need a page on its side."""
        return sum(self.widths[1:]) > 75


def one_line(text: str) -> str:
    """Text without line breaks, or the control characters that Word and TeX refuse."""
    return re.sub(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+", " ", text).strip()


def text(grid: Grid) -> str:
    widths, depth = grid.widths, max(map(len, grid.headings))

    def line(cells: Sequence[str]) -> str:
        padded = (c + " " * (width - _width(c)) for c, width in zip(cells, widths, strict=True))
        return "  ".join(padded).rstrip()

    head = zip(*([*[""] * (depth - len(lines)), *lines] for lines in grid.headings), strict=True)
    rule = "-" * (sum(widths) + 2 * len(widths) - 2)
    notes = (textwrap.fill(note, min(max(len(rule), 72), WIDTH)) for note in grid.notes)
    return "\n".join([*map(line, head), rule, *map(line, map(_indented, grid.rows)), rule, *notes])


def html(grid: Grid) -> str:
    """A fragment with its styles inline, which notebooks and word processors keep."""
    rule, plain = "1px solid currentColor", "text-align: left; font-weight: normal"
    labels = {"block": "text-align: left", "variable": plain, "level": f"{plain}; text-indent: 1em"}
    figure = "text-align: center; white-space: nowrap"

    def cell(tag: str, style: str, *lines: str) -> str:
        content = "<br>".join(map(escape, lines))
        return f'<{tag} style="padding: 0.2em 0.7em; {style}">{content}</{tag}>'

    head = "".join(
        cell("th", f"{figure if k else labels['block']}; vertical-align: bottom", *lines)
        for k, lines in enumerate(grid.headings)
    )
    rows = "\n".join(
        f"<tr>{cell('th', labels[row.kind], row.label)}"
        f"{''.join(cell('td', figure, text) for text in row.cells)}</tr>"
        for row in grid.rows
    )
    notes = "\n".join(
        f'<p style="font-size: 0.85em; margin: 0.4em 0; max-width: 60em">{escape(note)}</p>'
        for note in grid.notes
    )
    # The classes keep a notebook from setting text between two dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">\n'
        f'<table style="border-collapse: collapse; border-top: {rule}; border-bottom: {rule}">\n'
        f'<thead><tr style="border-bottom: {rule}">{head}</tr></thead>\n'
        f"<tbody>\n{rows}\n</tbody>\n</table>\n{notes}\n</div>"
    )


def _page(grid: Grid) -> bytes:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>Table</title>\n'
        f'<body style="font-family: system-ui, sans-serif; margin: 2em">\n{html(grid)}\n</html>\n'
    ).encode()


def _markdown(grid: Grid) -> bytes:
    def safe(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~$&#@^]|(?<=\w):(?=//)|(?<=www)\.", r"\\\g<0>", text)

    styles = {"block": "**{}**", "variable": "{}", "level": "&emsp;{}"}
    lines = [
        [safe(", ".join(lines)) for lines in grid.headings],
        [":--", *[":-:"] * (len(grid.headings) - 1)],
        *([styles[row.kind].format(safe(row.label)), *map(safe, row.cells)] for row in grid.rows),
    ]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    notes = (re.sub(r"^(\d*)([-+.)])", r"\1\\\2", safe(note)) for note in grid.notes)  # not a list
    return ("\n\n".join([table, *notes]) + "\n").encode()


def _latex(grid: Grid) -> bytes:
    """A longtable to ``\\input``. Letters that LaTeX has no name for are left to XeLaTeX."""
    from pylatexenc.latexencode import unicode_to_latex

    def safe(text: str) -> str:
        text = unicode_to_latex(text, unknown_char_warning=False).replace("|", r"\textbar{}")
        text = re.sub(r"(?<!\\)([-!?,'`])(?=[-,'`])", r"\1{}", text)  # no ligatures
        return re.sub(
            f"[{_RAISED}]", lambda m: rf"\textsuperscript{{{m[0].translate(_LOWER)}}}", text
        )

    def line(cells: Sequence[str]) -> str:
        return rf"{{}}{' & '.join(cells)} \\"  # a leading [ or * would belong to the \\ before it

    styles = {"block": r"\textbf{%s}", "variable": "%s", "level": r"\quad %s"}
    widths = _fitted(grid, 140 if grid.is_wide else 88)
    kinds = [r"\raggedright", *[r"\centering"] * (len(widths) - 1)]
    columns = (
        rf">{{{kind}\arraybackslash}}p{{\dimexpr {share:.3f}\linewidth - 2\tabcolsep}}"
        for kind, share in zip(kinds, widths, strict=True)
    )
    return "\n".join(
        [
            rf"% Needs \usepackage{{array,booktabs,longtable{',pdflscape' * grid.is_wide}}}",
            r"\begin{landscape}" if grid.is_wide else r"\begingroup",
            r"\footnotesize\setlength{\tabcolsep}{2pt}",
            rf"\begin{{longtable}}{{{' '.join(columns)}}}",
            r"\toprule",
            line([r"\par ".join(map(safe, lines)) for lines in grid.headings]),
            r"\midrule\endhead",
            *(line([styles[r.kind] % safe(r.label), *map(safe, r.cells)]) for r in grid.rows),
            r"\bottomrule",
            r"\end{longtable}",
            *(rf"\noindent {safe(note)}\par" for note in grid.notes),
            "\\end{landscape}\n" if grid.is_wide else "\\endgroup\n",
        ]
    ).encode()


def _word(grid: Grid) -> bytes:
    from docx import Document
    from docx.enum.section import WD_ORIENT
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.shared import Inches, Pt

    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    style, page = document.styles["Normal"], document.sections[0]
    style.font.name, style.font.size = "Times New Roman", Pt(10)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(2)
    style.paragraph_format.line_spacing = 1
    page.left_margin = page.right_margin = Inches(1)
    inches = 6.5
    if grid.is_wide:
        page.orientation, inches = WD_ORIENT.LANDSCAPE, 9
        page.page_width, page.page_height = page.page_height, page.page_width
    table = document.add_table(0, len(grid.headings))
    table.autofit = False
    for column, share in zip(table.columns, _fitted(grid, 15 * inches), strict=True):
        column.width = Inches(inches * share)
    first, *others = ("\n".join(lines) for lines in grid.headings)
    for number, row in enumerate([Row("block", first, others), *grid.rows]):
        for k, cell in enumerate(table.add_row().cells):
            paragraph = cell.paragraphs[0]
            paragraph.add_run([row.label, *row.cells][k]).bold = row.kind == "block"
            paragraph.paragraph_format.keep_with_next = not any(row.cells)
            if k:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            elif row.kind == "level":
                paragraph.paragraph_format.left_indent = Pt(12)
            if number in (0, len(grid.rows)):
                _rule(cell, ["bottom"] if number else ["top", "bottom"])
    table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # on every page
    for note in grid.notes:
        document.add_paragraph().add_run(note).font.size = Pt(9)
    document.save(packed := io.BytesIO())
    return packed.getvalue()


def _rule(cell: "_Cell", sides: Sequence[str]) -> None:
    """python-docx has no call for borders."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    cell._tc.get_or_add_tcPr().append(borders := OxmlElement("w:tcBorders"))
    for side in sides:
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))


def _excel(grid: Grid) -> bytes:
    from xlsxwriter import Workbook

    with Workbook(packed := io.BytesIO(), {"in_memory": True}) as book:
        sheet, widths = book.add_worksheet("Table"), grid.widths
        first, *others = ("\n".join(lines) for lines in grid.headings)
        for number, row in enumerate([Row("block", first, others), *grid.rows]):
            style = {"bold": row.kind == "block", "text_wrap": True, "num_format": "@"}
            style |= {"top": int(number == 0), "bottom": int(number in (0, len(grid.rows)))}
            for k, cell in enumerate([row.label, *row.cells]):
                place = {"align": "center"} if k else {"indent": int(row.kind == "level")}
                write_literally(sheet, number, k, cell, book.add_format(style | place))
        for k, width in enumerate(widths):
            sheet.set_column(k, k, min(width + 3, 60))
        lines = (line for note in grid.notes for line in textwrap.wrap(note, max(sum(widths), 72)))
        for number, note in enumerate(lines, len(grid.rows) + 2):
            write_literally(sheet, number, 0, note, None)
        sheet.freeze_panes(1, 0)
        sheet.fit_to_pages(1, 0)
    return packed.getvalue()


def _fitted(grid: Grid, room: float) -> list[float]:
    """Each column's share of a line of `room` characters. Labels wrap before figures do."""
    figures = [width + 3 for width in grid.widths[1:]]
    widths = [max(room - sum(figures), min(grid.widths[0] + 2, 25)), *figures]
    return [math.floor(1000 * width / sum(widths)) / 1000 for width in widths]


def _indented(row: Row) -> list[str]:
    return ["  " * (row.kind == "level") + row.label, *row.cells]


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(letter) in "WF") for letter in text)


WRITERS: dict[str, Callable[[Grid], bytes]] = {
    ".docx": _word,
    ".xlsx": _excel,
    ".tex": _latex,
    ".html": _page,
    ".md": _markdown,
}
