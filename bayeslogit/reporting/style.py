"""Colours and lettering that every figure shares."""

import re
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

# From Okabe and Ito's colour-blind-safe palette. Series differ in dash or marker as well.
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREEN = "#009e73"
PALE = "#c2ddec"
INK = "#1f2933"
GREY = "#7b8794"
FAINT = "#e4e7eb"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", INK)
DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 3)))
MARKERS = ("o", "s", "^", "D", "v", "P")
LABEL_WIDTH = 28  # characters in a line of a row's name
AXIS_WIDTH = 44

# For the pages only: the public plots follow the user's own style.
PAGE_STYLE: dict[str, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 12,
    "axes.titleweight": "bold",
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 12,
    "legend.borderaxespad": 0.2,
    "legend.fontsize": 11,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",  # text stays text, so the browser supplies any script
    "svg.hashsalt": "bayeslogit",  # the same figure gives the same bytes
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 11,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 11,
}


def series(i: int) -> tuple[str, Any, str]:
    """The colour, dash and marker of a series. When the colours come round, the others shift."""
    shape = (i + i // len(COLOURS)) % len(DASHES)
    return COLOURS[i % len(COLOURS)], DASHES[shape], MARKERS[shape]


def wrap(label: object, width: int) -> str:
    """Break a label into lines of about `width` characters, at its own joints if it has any."""
    text = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", str(label))  # SVG cannot hold these
    lines = [""]
    for piece in re.findall(rf"[^ _:]{{1,{width}}}[ _:]?|.", text):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def as_typed(*labels: str) -> dict[str, Any]:
    """Text properties that show these labels literally, in fonts that have their letters."""
    usual = font_manager.findfont(font_manager.FontProperties())
    letters = {c for label in labels for c in label if not c.isascii()}
    lacking = (c for c in letters if not font_manager.get_font(usual).get_char_index(ord(c)))
    extra = sorted({family for letter in lacking if (family := _family_with(letter))})
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *extra]}


def _family_with(letter: str) -> str | None:
    return next((name for name, font in _installed() if font.get_char_index(ord(letter))), None)


@cache
def _installed() -> list[tuple[str, FT2Font]]:
    """The regular face of each installed family, sans-serif ones first."""
    faces = {
        face.name: face.fname
        for face in font_manager.fontManager.ttflist
        if face.style == "normal" and face.weight == 400 and "Last Resort" not in face.name
    }
    names = sorted(faces, key=lambda name: ("Sans" not in name, name))
    return [(name, FT2Font(faces[name])) for name in names]
