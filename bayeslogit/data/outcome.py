"""The outcome: its kind, and its event or its levels."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayeslogit.core.families import Family, family_named
from bayeslogit.core.rows import Array
from bayeslogit.data.columns import (
    Column,
    Labels,
    Level,
    RowError,
    Values,
    as_numbers,
    int_if_whole,
    meaning,
    plain,
    positions,
    read_column,
    refuse,
)
from bayeslogit.data.levels import learn_levels
from bayeslogit.data.usable import Passes, Roles, Usable
from bayeslogit.data.weighting import Weighting
from bayeslogit.errors import DataError, listed

_SELF_EXPLAINING = ({"0": 0, "1": 1}, {"no": "no", "yes": "yes"})  # true and false mean 1 and 0
_TUPLES = ("computed_from", "levels", "empty")
_MOST_VALUES = 64  # that one part reports, which is plenty to refuse them


@dataclass(frozen=True)
class Outcome:
    """What is modelled.

    Attributes
    ----------
    name
        The outcome's column, or the expression that gives it.
    event
        A phrase for printouts, such as "low = 1" or "deaths out of animals". With several levels
        it lists them, as in "Sat: Low < Medium < High".
    trials, weights
        Their columns, if there are any.
    level, other
        The value that is the event, and the one that is not. None for counts, or if it is unknown.
    computed_from
        The columns that the expression reads, if the outcome is one.
    given
        The user's keywords, such as `event`, `trials` or `sampling_weights`: as they were given
        for a name or a single value, and None for an array.
    weighting
        What the weights mean: "frequency", "sampling" or "power".
    cluster
        The column that says which rows were sampled together, if there is one.
    weight_scale
        The factor that makes sampling weights average one a case. It is 1 for other weights.
    link
        The link's name.
    kind
        "binomial", "ordinal", "multinomial", or "matched" for a yes/no outcome in matched sets.
    levels
        An ordinal outcome's levels from the lowest up, or a multinomial's with the reference first.
    empty
        Those of the `levels` that no fitted case has.
    strata
        The column that names each row's matched set, if there is one.
    """

    name: str
    event: str
    trials: str | None = None
    weights: str | None = None
    level: Level | None = None
    other: Level | None = None
    computed_from: tuple[str, ...] = ()
    given: dict[str, Level | None] = field(default_factory=dict, compare=False)
    weighting: Weighting = "frequency"
    cluster: str | None = None
    weight_scale: float = field(default=1.0, compare=False)
    link: str = "logit"
    kind: str = "binomial"
    levels: tuple[Level, ...] = ()
    empty: tuple[Level, ...] = ()
    strata: str | None = None

    @cached_property
    def family(self) -> Family:
        """The outcome's law, given a row's linear predictor."""
        names, empty = ([str(level) for level in some] for some in (self.levels, self.empty))
        return family_named(self.link, self.kind, names, empty)

    @property
    def design_based(self) -> bool:
        """Whether uncertainty comes from how the rows were sampled, and not from the likelihood."""
        return self.weighting == "sampling" or self.cluster is not None

    def roles(self, offset: str | None) -> Roles:
        """The columns that are not predictors."""
        columns = (self.name, self.trials, self.weights, offset, self.cluster, self.strata)
        return Roles(*columns, self.weighting, self.weight_scale)

    def code(self, values: Values) -> Array:
        """The number of events in each row, or its level's position, as a new array."""
        if self.trials is not None:
            return as_numbers(self.name, values).copy()
        labels = _as_labels(values)
        if self.levels:
            coded = labels.translate(positions(labels.levels, self.levels), -1).astype(float)
            remedy = f"The model knows only the outcomes {listed(map(repr, self.levels))}"
            refuse(coded < 0, self.name, labels, remedy)
            return coded
        table = [self._code(level) for level in labels.levels]
        if table == [0, 1]:
            return labels.codes.astype(float)
        coded = labels.translate(table, np.nan)
        remedy = f"The model knows only the outcomes {self.other!r} and {self.level!r}"
        refuse(np.isnan(coded), self.name, labels, remedy)
        return coded

    def events(self, cases: dict[Level, float]) -> float:
        """The events among values counted by `count_values`."""
        return sum(count for value, count in cases.items() if self.trials or self._code(value) == 1)

    def by_level(self, cases: dict[Level, float]) -> list[float]:
        """The cases of each of the `levels`, among values counted by `count_values`."""
        if not self.levels:
            return []
        return list(np.bincount(positions(cases, self.levels), [*cases.values()], len(self.levels)))

    def _code(self, value: Level) -> float:
        if value == self.level or value == self.other:
            return float(value == self.level)
        if meaning(value) == meaning(str(self.level)):
            return 1.0
        return 0.0 if self.other is None or meaning(value) == meaning(self.other) else np.nan

    def to_json(self) -> dict[str, Any]:
        """The outcome as data that JSON can hold."""
        return asdict(self) | {name: list(getattr(self, name)) for name in _TUPLES}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Outcome":
        """The inverse of `to_json`."""
        tuples: dict[str, Any] = {name: tuple(saved.get(name, ())) for name in _TUPLES}
        return cls(**saved | tuples)


def read_outcome(column: Column, counts: bool) -> Values:
    """Read the outcome's column: as numbers if it holds counts, or else as labels."""
    if not counts and isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = np.asarray(column)
        ones = values == 1  # the usual coding needs no search for distinct values
        if np.count_nonzero(ones) + np.count_nonzero(values == 0) == len(values):
            levels = (False, True) if values.dtype.kind == "b" else (0, 1)
            return Labels(ones.view(np.int8), levels, "number")
    return read_column(column, as_labels=not counts)


def _as_labels(values: Values) -> Labels:
    labels = values if isinstance(values, Labels) else read_outcome(values, counts=False)
    assert isinstance(labels, Labels)
    return labels


def count_values(usable: Usable) -> dict[Level, float]:
    """The cases that have each value of the outcome. With trials, simply the events."""
    values, weights = usable.columns[usable.roles.outcome], usable.weights
    if usable.roles.trials is not None:
        counts = as_numbers(usable.roles.outcome, values)
        return {1: float(counts.sum() if weights is None else (counts * weights).sum())}
    labels = _as_labels(values)
    if len(labels.levels) == 2 and weights is None:
        second = int(np.count_nonzero(labels.codes))
        totals = np.array([len(labels) - second, second])
    else:
        totals = np.bincount(labels.codes, weights)
    return {labels.levels[i]: float(totals[i]) for i in totals.nonzero()[0][:_MOST_VALUES]}


def learn_outcome(
    passes: Passes,
    roles: Roles,
    cases: dict[Level, float],
    kind: str,
    options: dict[str, Any],
    computed_from: tuple[str, ...] = (),
) -> Outcome:
    """Decide on the event or the levels, from each value's cases and the user's choice."""
    name, trials, weights, event = roles.outcome, roles.trials, roles.weights, options["event"]
    link, usual = options["link"], {"link": "logit", "family": "binomial"}
    options = options | {key: None for key, value in usual.items() if options[key] == value}
    given = {k: plain(v) if np.isscalar(v) else None for k, v in options.items() if v is not None}
    outcome = partial(
        Outcome,
        name,
        trials=trials,
        weights=weights,
        computed_from=computed_from,
        given=given,
        weighting=roles.weighting,
        cluster=roles.cluster,
        weight_scale=roles.weight_scale,
        link=link,
        kind=kind,
        strata=roles.strata,
    )
    if kind in ("ordinal", "multinomial"):
        levels = learn_levels(passes, name, cases, options["levels"], kind == "ordinal")
        phrase = (" < " if kind == "ordinal" else ", ").join(map(str, levels))
        found = outcome(f"{name}: {phrase}", levels=levels)
        counts = zip(levels, found.by_level(cases), strict=True)
        return replace(found, empty=tuple(level for level, count in counts if not count))
    if trials is not None:
        if event is not None:
            raise DataError("With trials, the outcome counts the events. Leave out event=.")
        return outcome(f"{name} out of {trials}")
    values = _spellings(cases)
    if weights is not None and (event is None or len(values) > 2) and _are_proportions(cases):
        raise DataError(
            f"The outcome {name!r} holds proportions ({_found(values)}). Make the number of events "
            "the outcome, by multiplying each proportion by its total and rounding. Then give the "
            "totals as trials= (--trials), not as weights."
        )
    if len(values) > 2:
        passes.collect(partial(_refuse_rarest, values))
    level, other = _choose(name, values, None if event is None else plain(event))
    if computed_from and len(cases) == 1:
        raise DataError(f"The outcome {name} is the same in every row. Check how it is written.")
    return outcome(f"{name} = {str(level).strip()}", level=level, other=other)


def _are_proportions(cases: dict[Level, float]) -> bool:
    """R's glm takes these as the outcome, with the trials as weights."""
    numbers = [value for value in cases if not isinstance(value, str) and 0 <= value <= 1]
    return len(numbers) == len(cases) and any(0 < value < 1 for value in numbers)


def _spellings(cases: dict[Level, float]) -> dict[str, Level]:
    """The values by their meaning, each in its commonest spelling, and the commonest first."""
    values: dict[str, Level] = {}
    for value in sorted(cases, key=lambda value: (-cases[value], str(value))):
        values.setdefault(meaning(value), int_if_whole(value))
    return values


def _refuse_rarest(values: dict[str, Level], usable: Usable) -> None:
    """Refuse an outcome with too many values, if this part has the rarest of them."""
    name, rarest = usable.roles.outcome, list(values.values())[-1]
    labels = _as_labels(usable.columns[name])
    found = labels.translate([level == rarest for level in labels.levels], False)
    if found.any():
        raise RowError(
            f"The outcome {name!r} must have two values, but has {_found(values)}; "
            f"for example, {rarest!r:.40} is",
            int(found.argmax()),
            "Correct or recode it; if it counts events, give the column of totals as trials=. For "
            'several levels, pass family="ordinal" if they have an order, or else '
            'family="multinomial" (--family)',
        )


def _choose(name: str, values: dict[str, Level], event: Level | None) -> tuple[Level, Level | None]:
    """The event and the other value."""
    for pair in _SELF_EXPLAINING:
        if values.keys() <= pair.keys():
            values = {key: values.get(key, usual) for key, usual in pair.items()}
            event = list(pair)[1] if event is None else event
    if event is None:
        raise DataError(
            f"The outcome {name!r} has the values {_found(values)}. "
            "Say which is the event with event= (--event)."
        )
    if (key := meaning(event)) not in values:
        raise DataError(f"The event {event!r} is not a value of {name!r}: it has {_found(values)}.")
    return values.pop(key), next(iter(values.values()), None)


def _found(values: dict[str, Level]) -> str:
    ordered = sorted(values.values(), key=lambda value: (isinstance(value, str), value))
    return ", ".join(repr(value)[:40] for value in ordered[:10]) + " and more" * (len(ordered) > 10)
