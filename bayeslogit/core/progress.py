"""One line of progress for long calls: in a terminal or a notebook, and only once they prove slow.

Work only counts what it has done. A thread of its own draws the line, so the clock keeps moving
through a step that cannot be counted, and steps within steps share the line.
"""

import shutil
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

DELAY = 1.0  # seconds before the line appears
TICK = 0.25  # seconds between drawings, and for which a step must last to be named


class Progress:
    """Counts work done. A copy that is sent to another process starts afresh, and is not shown."""

    def __init__(self, label: str = "", total: int | None = None, unit: str = "") -> None:
        self.label, self.total, self.unit = label, total, unit
        self.done, self.started = 0.0, time.monotonic()

    def update(self, amount: float = 1) -> None:
        self.done += amount

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def __reduce__(self) -> tuple[type["Progress"], tuple[()]]:
        return Progress, ()


_steps: list[Progress] = []  # those under way, from the outermost in
_drawing = threading.Lock()  # held by the step that owns the line


@contextmanager
def progress(label: str, total: int | None = None, unit: str = "") -> Iterator[Progress]:
    """Show a step on standard error, if somebody is there to watch. It may decorate a function."""
    step = Progress(label, total, unit)
    if not _is_watched():
        yield step
        return
    _steps.append(step)
    over = threading.Event()
    painter = threading.Thread(target=_paint, args=(step, over), daemon=True)
    if owner := _drawing.acquire(blocking=False):
        painter.start()
    try:
        yield step
    finally:
        _steps.remove(step)
        if owner:
            over.set()
            _drawing.release()
            painter.join()


def counted[T](items: Collection[T], label: str, unit: str = "") -> Iterator[T]:
    """The items, as a step that counts them."""
    with progress(label, len(items), unit) as step:
        for item in items:
            yield item
            step.update()


def _is_watched() -> bool:
    """Under pythonw there is no stream at all, and a notebook's is not a terminal."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or bool(getattr(sys.stderr, "isatty", bool)())


def _paint(whole: Progress, over: threading.Event) -> None:
    """Redraw the line until the work is `over`, and then wipe it."""
    shown = ""
    with suppress(OSError, ValueError):  # the terminal has gone
        while not over.wait(TICK if shown else DELAY):
            line = _line(whole, shutil.get_terminal_size().columns - 1)
            _write(line.ljust(len(shown)))
            shown = line
        if shown:
            _write(" " * len(shown))


def _write(line: str) -> None:
    """The cursor goes back to the margin, so that a warning takes the line's place."""
    sys.stderr.write(f"\r{line}\r")
    sys.stderr.flush()


def _line(whole: Progress, width: int) -> str:
    """The innermost step that has lasted, after the name of the whole."""
    from tqdm import tqdm

    step = next((step for step in _steps[::-1] if step.elapsed > TICK), whole)
    label = ": ".join(dict.fromkeys([whole.label, step.label]))
    if step.total:
        amount = "{n:,.0f}/{total:,.0f}{unit} " * (len(label) < width - 55)
        layout = "{l_bar}{bar}| " + amount + "[{elapsed}<{remaining}]"
    else:
        layout = "{desc}: " + "{n:,.0f}{unit} " * bool(step.done) + "[{elapsed}]"
    line: str = tqdm.format_meter(
        step.done,
        step.total and max(step.total, step.done),
        step.elapsed,
        width,
        label,
        ascii="utf" not in str(sys.stderr.encoding).lower(),
        unit=step.unit,
        bar_format=layout,
    )
    return line
