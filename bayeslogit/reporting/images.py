"""Turn a drawing into an image that lives inside a page."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from bayeslogit.reporting.style import LABEL_WIDTH, PAGE_STYLE, wrap

# In CSS pixels. A phone shows one panel or two tiles across, with the text near its full size.
PANEL = (350, 250)
TILE = (205, 165)
STRIP = (205, 130)

_STYLE_LOCK = threading.Lock()  # matplotlib's settings are global while a style is in force


@dataclass
class Image:
    """A figure's description, size and drawing."""

    alt: str
    width: int
    height: int
    svg: str = ""

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@contextmanager
def canvas(
    images: list[Image], alt: str, size: tuple[int, int] = PANEL, *, measure: bool = True
) -> Iterator[Axes]:
    """Yield axes in the pages' style, and add what is drawn on them to `images`.

    Where the labels are known to be short, not measuring them halves the time.
    """
    style = matplotlib.style.context(PAGE_STYLE, after_reset=True)
    with _STYLE_LOCK, style, warnings.catch_warnings():
        # Glyphs are only measured here. The reader's browser draws them.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        width, height = size
        figure = Figure((width / 72, height / 72), 144, layout="constrained" if measure else None)
        margins = {"left": 62 / width, "bottom": 40 / height, "right": 0.96, "top": 0.96}
        yield figure.subplots(gridspec_kw=None if measure else margins)
        text = io.StringIO()
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        # savefig would draw it twice.
        FigureCanvasSVG(figure).print_svg(text, metadata=unsigned)  # type: ignore[no-untyped-call]
    images.append(Image(alt, *size, _compact(text.getvalue())))


def _compact(svg: str) -> str:
    """Drop the preamble, the names of groups, the indents and digits too fine to see."""

    def shorten(tag: re.Match[str]) -> str:
        return re.sub(r"(\d\.\d\d)\d+", r"\1", " ".join(tag[0].split()))

    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r">\s+<", "><", re.sub(r"<(?:path|use|text) [^>]*>", shorten, svg))


def row_height(names: Iterable[object]) -> int:
    """The height of a figure's rows, so that the longest of their names fits."""
    lines = max(wrap(name, LABEL_WIDTH).count("\n") + 1 for name in names)
    return max(24, 13 * lines + 2)
