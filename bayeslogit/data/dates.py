"""Dates, which a formula can compare with a date in quotes: ``I(day > "1971-01-01")``.

Such comparisons cut time into a few periods, and the model knows a date only by its period. The
column is therefore a factor of periods, and a new row may have a date that no fitted row had.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

from bayeslogit.data.columns import Labels, Level, refuse

EARLIEST = -1  # before any instant
_ISO = re.compile(r"(\d{4}-\d\d-\d\d([ T][\d:.]+)?) ?(?P<zone>Z|UTC|[-+][\d:]+)?")


def instant(value: Level) -> int | None:
    """Microseconds since the year 1 on the local clock, or None unless this is an ISO date."""
    if found := _ISO.fullmatch(str(value).strip()):
        with suppress(ValueError):  # such as the 30th of February
            return (datetime.fromisoformat(found[1]) - datetime.min) // timedelta(microseconds=1)
    return None


def has_zone(date: str) -> bool:
    """Whether an ISO date names its time zone."""
    return bool((found := _ISO.fullmatch(date.strip())) and found["zone"])


def instants(name: str, labels: Labels, known: dict[Level, int]) -> list[int]:
    """The instant of each level. Those that are not `known` must be dates, if any row has them."""
    found = [known[level] if level in known else instant(level) for level in labels.levels]
    remedy = "It must hold dates written as 1971-01-31. Convert others with pandas.to_datetime"
    refuse(labels.translate([time is None for time in found], False), name, labels, remedy)
    return [time or 0 for time in found]


def periods(comparisons: Iterable[tuple[str, str]]) -> dict[Level, int]:
    """The name and first instant of each period that some comparisons, as (sign, date), cut out."""
    cuts: dict[int, tuple[str, str]] = {}  # the words for either side, by the first instant after
    for sign, date in comparisons:
        time = instant(date) or 0
        if sign in ("Lt", "GtE", "Eq"):
            cuts[time] = f"before {date}", f"from {date}"
        if sign in ("LtE", "Gt", "Eq"):
            cuts[time + 1] = f"up to {date}", f"after {date}"
    starts = sorted(cuts)
    lower, upper = ["", *(cuts[s][1] for s in starts)], [*(cuts[s][0] for s in starts), ""]
    names = [" ".join(ends).strip() for ends in zip(lower, upper, strict=True)]
    return dict(zip(names, [EARLIEST, *starts], strict=True))


def as_periods(name: str, labels: Labels, levels: Sequence[Level], starts: Sequence[int]) -> Labels:
    """Dates, or the periods' own names, as codes of the periods."""
    times = instants(name, labels, dict(zip(levels, starts, strict=True)))
    codes = labels.translate(np.searchsorted(starts, times, side="right") - 1, -1)
    return Labels(codes, levels, starts=starts)
