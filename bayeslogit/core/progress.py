"""A progress bar for long calls: on a terminal only, and only once they prove slow."""

from typing import Any

from tqdm import tqdm


def progress(label: str, total: int | None = None, unit: str = "") -> Any:
    """A context manager whose `update(n)` advances a bar on standard error."""
    return tqdm(desc=label, total=total, unit=unit, disable=None, delay=1, leave=False)
