"""A progress bar for long calls: in a terminal or a notebook, and only once they prove slow."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class Progress:
    """Counts work done. A copy that is sent to another process counts nothing."""

    def __init__(self, advance: Callable[[float], object] | None = None) -> None:
        self._advance = advance

    def update(self, amount: float = 1) -> None:
        if self._advance is not None:
            self._advance(amount)

    def __reduce__(self) -> tuple[type["Progress"], tuple[()]]:
        return Progress, ()


@contextmanager
def progress(label: str, total: int | None = None, unit: str = "") -> Iterator[Progress]:
    """Show a bar on standard error, if somebody is there to watch it."""
    if not _is_watched():
        yield Progress()
        return
    with _bar()(desc=label, total=total, unit=unit, delay=1, leave=False) as bar:
        yield Progress(bar.update)


def _is_watched() -> bool:
    """Under pythonw there is no stream at all, and a notebook's is not a terminal."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or bool(getattr(sys.stderr, "isatty", bool)())


@cache
def _bar() -> Any:
    from tqdm import tqdm

    # tqdm's own lock is a multiprocessing one, and making that fixes the program's start method.
    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar
