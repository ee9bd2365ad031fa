"""The levels of an ordinal or multinomial outcome, and their order."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

from bayeslogit.data.columns import (
    NUMBER,
    Level,
    RowError,
    as_labels,
    int_if_whole,
    meaning,
    plain,
    positions,
)
from bayeslogit.data.formula import guards
from bayeslogit.data.formula.counts import LevelCounts
from bayeslogit.data.limits import MAX_OUTCOME_LEVELS
from bayeslogit.data.usable import Passes, Usable
from bayeslogit.errors import DataError, listed


def learn_levels(
    passes: Passes, name: str, values: Collection[Level], declared: object, ordered: bool
) -> tuple[Level, ...]:
    """The `declared` levels, or else the column's own order, or else its `values` sorted."""
    _check_count(name, values)
    found = passes.collect(_counted)
    starts = accumulate((length for length, _ in found), initial=0)
    parts = [(at, part) for at, (_, part) in zip(starts, found, strict=False) if part.seen]
    counts = LevelCounts.merge(parts)
    if declared is not None:
        levels = _declared(declared)
    elif ordered and counts.ranking:
        levels = list(counts.ranking)
    else:
        levels = list(_inferred(name, counts, ordered))
    levels = list(map(int_if_whole, levels))
    _check_count(name, levels)
    for value, place in zip(counts.seen, positions(counts.seen, levels), strict=True):
        if place < 0:
            raise RowError(
                f"The outcome {name!r} has {value!r:.80}, which is not among its levels "
                f"({listed(map(repr, levels))}),",
                counts.seen[value].row,
                "Correct it, make it missing, or add it to levels=",
            )
    if len(levels) < 2:
        raise DataError(f"The outcome {name!r} has only the level {levels[0]!r}. It needs two.")
    return tuple(levels)


def _counted(usable: Usable) -> tuple[int, LevelCounts]:
    labels = as_labels(usable.columns[usable.roles.outcome])
    return usable.length, LevelCounts.of(labels, None, usable.kept)


def _check_count(name: str, levels: Collection[Level]) -> None:
    if len(levels) > MAX_OUTCOME_LEVELS:
        raise DataError(
            f"The outcome {name!r} has more than {MAX_OUTCOME_LEVELS} levels. Merge the rare ones "
            "or, if it is a measurement, cut it into classes."
        )


def _declared(given: object) -> list[Level]:
    if isinstance(given, str | bytes | set | frozenset | Mapping) or not isinstance(
        given, Iterable
    ):
        raise DataError(f"levels= must list the outcome's levels in order, not be {given!r:.80}.")
    levels = [plain(level) for level in given]
    if len({*levels}) < len(levels) or len({*map(str, levels)}) < len(levels):
        raise DataError(f"levels= has a level twice: {listed(map(repr, levels), 50)}.")
    return levels


def _inferred(name: str, counts: LevelCounts, ordered: bool) -> Sequence[Level]:
    """Numbers sort as numbers, even as text. Other text has no order of its own."""
    guards.check_levels(name, counts.seen)
    guards.check_missing_marks(name, counts.seen, "levels=")
    guards.check_spellings(name, counts.seen, compared=False, listing="levels=")
    declared = counts.origin == "category" and list(counts.order) != sorted(counts.order)
    numbers = all(NUMBER.fullmatch(meaning(level)) for level in counts.seen)
    if numbers and (ordered or not declared):
        return sorted(counts.seen, key=lambda level: float(meaning(level)))
    if ordered:
        raise DataError(
            f"The outcome {name!r} is text ({listed(map(repr, counts.order))}), so its order is "
            "not known. List its levels from the lowest up with levels= (--levels), or make it an "
            "ordered categorical."
        )
    return counts.order
