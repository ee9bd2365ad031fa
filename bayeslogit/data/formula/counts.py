"""Which levels a column of labels has, counted in each part of the data and then merged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import NUMBER, Labels, Level, Origin
from bayeslogit.data.limits import MAX_COEFFICIENTS


class Seen(NamedTuple):
    """How many cases have a level, and the first row that does."""

    cases: float
    row: int


def is_number(level: Level) -> bool:
    """Whether text is a plain number."""
    return NUMBER.fullmatch(str(level).strip()) is not None


@dataclass(frozen=True)
class LevelCounts:
    """How often each level of a column occurs, in one part of the data or in all of them.

    Attributes
    ----------
    origin
        What kind of column it was: numbers, text, dates or a categorical.
    seen
        The levels that have usable rows.
    order
        The order in which to code them: a categorical's own, or else sorted by `merge`.
    unused
        Some text that occurs only in rows that were left out, such as a row of units.
    ranking
        An ordered factor's levels from the lowest up, including those without rows.
    """

    origin: Origin
    seen: dict[Level, Seen] = field(default_factory=dict)
    order: Sequence[Level] = ()
    unused: Level | None = None
    ranking: Sequence[Level] = ()

    @classmethod
    def of(cls, labels: Labels, cases: Array | None, kept: Array | None) -> "LevelCounts":
        codes = labels.codes.astype(np.intp, copy=False)
        totals = np.bincount(codes, cases)
        first = np.full(len(totals), len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        present = totals.nonzero()[0]
        # Past the limit the column will be refused, and only a cause for that is still of use.
        chosen = present[: MAX_COEFFICIENTS + 1].tolist()
        if len(present) > len(chosen) and labels.origin == "text":
            chosen += islice((i for i in present.tolist() if not is_number(labels.levels[i])), 1)
        rows = first[chosen] if kept is None else kept[first[chosen]]
        seen = {labels.levels[i]: Seen(totals[i], row) for i, row in zip(chosen, rows, strict=True)}
        if labels.origin == "category":
            return cls(labels.origin, seen, labels.levels, ranking=labels.order)
        others = () if kept is None else (v for v in labels.levels if v not in seen)
        unused = next((v for v in others if str(v).strip() and not is_number(v)), None)
        return cls(labels.origin, seen, (), unused)

    @classmethod
    def merge(cls, parts: Sequence[tuple[int, "LevelCounts"]]) -> "LevelCounts":
        """Join summaries, each given with the number of rows before its part."""
        origins = {part.origin for _, part in parts}
        kinds = {type(level) for _, part in parts for level in part.seen}
        common = next(kind for kind in (str, float, int, bool) if kind in kinds)
        seen: dict[Level, Seen] = {}
        for start, part in parts:
            for level, (cases, row) in part.seen.items():
                key = common(level)
                earlier = seen.get(key, Seen(0, start + row))
                seen[key] = Seen(earlier.cases + cases, earlier.row)
        orders = [[str(v) if common is str else v for v in part.order] for _, part in parts]
        origin = origins.pop() if len(origins) == 1 else "text"
        unused = next((part.unused for _, part in parts if part.unused is not None), None)
        ranking = max((part.ranking for _, part in parts), key=len)
        return cls(origin, seen, _order(orders, seen), unused, ranking)


def _order(orders: list[list[Level]], seen: dict[Level, Seen]) -> list[Level]:
    """The levels that have rows: sorted, unless the parts' categories say otherwise."""
    orders = [[level for level in order if level in seen] for order in orders]
    if all(order == sorted(order) for order in orders):
        return sorted(seen)
    longest_first = sorted(orders, key=len, reverse=True)
    return list(dict.fromkeys(level for order in (*longest_first, seen) for level in order))
