"""How many rows, cases and events the data have, and how many rows were left out."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from bayeslogit.core.rows import Rows
from bayeslogit.data.columns import Level
from bayeslogit.data.matching import count_sets
from bayeslogit.data.outcome import Outcome, count_values
from bayeslogit.data.usable import Usable
from bayeslogit.data.weighting import FOR_SURVEYS
from bayeslogit.errors import DataError, listed, warn

MANY_ROWS = 100
LARGE_WEIGHT = 20


@dataclass(frozen=True)
class Tally:
    """How many rows were used, and how many were left out as incomplete.

    `cases` and `events` count trials and weights. Sampling weights average one a case, so `cases`
    is then the sample's size. `missing` counts the gaps in each column.

    An outcome with several levels has their cases in `by_level`, and its `events` are the cases
    beyond the first. Matched `sets` have both a case and a control. The `idle_sets` do not, and so
    add nothing to the fit, though their rows are counted.
    """

    rows: int
    cases: float
    events: float
    left_out: int
    missing: dict[str, int]
    by_level: list[float] = field(default_factory=list)
    sets: int = 0
    idle_sets: int = 0


@dataclass(frozen=True)
class Count:
    """One part's share of a tally. `outcomes` are the cases with each value of the outcome."""

    length: int
    rows: int
    cases: float
    outcomes: dict[Level, float]
    left_out: int
    missing: dict[str, int]

    @classmethod
    def of(cls, usable: Usable) -> "Count":
        cases = len(usable) if usable.cases is None else float(usable.cases.sum())
        outcomes = count_values(usable)
        return cls(usable.length, len(usable), cases, outcomes, usable.left_out, usable.missing)


def add_up(counts: Sequence[Count]) -> Count:
    """The count of all parts, which must have some usable rows."""
    missing: Counter[str] = Counter()
    outcomes: Counter[Level] = Counter()
    for count in counts:
        missing.update(count.missing)
        outcomes.update(count.outcomes)
    total = Count(
        sum(count.length for count in counts),
        sum(count.rows for count in counts),
        sum(count.cases for count in counts),
        dict(outcomes),
        sum(count.left_out for count in counts),
        dict(sorted(missing.items(), key=lambda item: (-item[1], item[0]))),
    )
    if not total.length:
        raise DataError("The data have no rows.")
    if not total.rows:
        reason = _gaps(total) if missing else "all trials or weights are 0"
        raise DataError(f"No row of the data can be used ({reason}).")
    return total


def conclude(total: Count, outcome: Outcome, rows: Rows) -> Tally:
    """The tally, once nothing more can fail. Warns of the incomplete rows."""
    if total.left_out:
        some = f"{total.left_out:,} incomplete row{'s' * (total.left_out > 1)}"
        warn(f"Left out {some} ({_gaps(total)}).")
    by_level = [_tidy(cases) for cases in outcome.by_level(total.outcomes)]
    events = sum(by_level[1:]) if by_level else outcome.events(total.outcomes)
    sets = count_sets(rows.sample(rows.count)) if outcome.strata else (0, 0)
    sizes = total.rows, _tidy(total.cases), _tidy(events)
    return Tally(*sizes, total.left_out, total.missing, by_level, *sets)


def survey_like(outcome: Outcome, tally: Tally) -> str | None:
    """A caution if the frequencies may be a survey's weights, rounded to whole numbers.

    Nothing in the numbers can settle it. But a table of counts seldom has many rows and also many
    cases in each, and a survey nearly always has.
    """
    mean = tally.cases / tally.rows
    counted = outcome.weights and not outcome.trials and outcome.weighting == "frequency"
    if not counted or outcome.cluster or tally.rows < MANY_ROWS or mean < LARGE_WEIGHT:
        return None
    return (
        f"The weights {outcome.weights!r} are taken as counts: these {tally.rows:,} rows stand for "
        f"{tally.cases:,.0f} cases that were each observed. If they are survey weights, the "
        f"intervals are about {math.sqrt(mean):,.0f} times too narrow: give them as {FOR_SURVEYS}."
    )


def _gaps(total: Count) -> str:
    by_column = (f"{name} {count:,}" for name, count in total.missing.items())
    return f"missing values: {listed(by_column, most=20)}"


def _tidy(total: float) -> float:
    """A whole number as an integer, even if weights have left rounding error in it."""
    return round(total) if math.isclose(total, round(total), rel_tol=1e-12) else float(total)
