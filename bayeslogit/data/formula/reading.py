"""The columns that a formula names, read from each part of a table into its usable rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeslogit.data.columns import NUMBER, Labels, Level, read_column
from bayeslogit.data.formula import guards
from bayeslogit.data.formula.counts import LevelCounts, Seen, is_number
from bayeslogit.data.formula.expressions import Expression
from bayeslogit.data.frames import GLIMPSE, Table
from bayeslogit.data.groups import ids_in
from bayeslogit.data.limits import MAX_COEFFICIENTS, MAX_LEVELS
from bayeslogit.data.outcome import read_outcome
from bayeslogit.data.usable import Passes, Roles, Usable, check_counts, screen

_MANY_IDS = 3 * MAX_LEVELS  # rows that show far too many groups before a large table is read


@dataclass(frozen=True)
class Reader:
    """What to read of a table.

    `factors` are read as labels even if they hold numbers. `training` says that the text among
    the other `variables` is to become factors too. `ids` are the columns that name groups.
    """

    roles: Roles
    outcome: Expression
    variables: Sequence[str]
    factors: Collection[str]
    ids: Sequence[str]
    training: bool

    @property
    def names(self) -> list[str]:
        names = [*self.outcome.variables, *self.variables, *self.ids, *self.roles.beside]
        return list(dict.fromkeys(names))

    def passes(self, table: Table) -> Passes:
        return Passes(table.parts(self.names), self.usable)

    def _is_labels(self, name: str) -> bool:
        """A cluster's or a group's number is a label, which may be too long for a float."""
        numbers = (*self.outcome.variables, *self.variables, *self.roles.amounts)
        return name in self.factors or (
            name in (*self.roles.units, *self.ids) and name not in numbers
        )

    def usable(self, frame: pd.DataFrame) -> Usable:
        if len(frame) > 10 * GLIMPSE:
            self._refuse_early(frame)
        if self.training and len(frame) > _MANY_IDS:
            self._refuse_many_ids(frame.iloc[:_MANY_IDS])
        columns = {
            name: read_outcome(frame[name], counts=self.roles.trials is not None)
            if name == self.outcome.column
            else read_column(frame[name], as_labels=self._is_labels(name))
            for name in self.names
        }
        usable = screen(self.roles, columns, len(frame), labels=frame.index, source=frame)
        return usable if self.outcome.column else usable.apply(self._with_outcome)

    def _with_outcome(self, usable: Usable) -> Usable:
        values = self.outcome.evaluate(usable.columns, {}) if len(usable) else np.empty(0)
        if (trials := usable.amount(self.roles.trials)) is not None:
            check_counts(self.roles, values, trials)
        return replace(usable, columns=usable.columns | {self.outcome.text: values})

    def _refuse_early(self, frame: pd.DataFrame) -> None:
        """Refuse a predictor whose first rows alone have too many levels."""
        glimpse = self.usable(frame.iloc[:GLIMPSE])
        for name in self.variables if self.training else self.factors:
            if not isinstance(values := glimpse.columns[name], Labels):
                continue
            seen = LevelCounts.of(values, None, glimpse.kept).seen
            unasked = values.origin == "text" and name not in self.factors
            if unasked and len(seen) > MAX_COEFFICIENTS and any(map(is_number, seen)):
                counts = LevelCounts("text", seen | _first_stray(frame[name]))
                guards.check_is_factor(name, counts, len(frame))
            guards.check_levels(name, seen)

    def _refuse_many_ids(self, first: pd.DataFrame) -> None:
        for name in self.ids:
            if first[name].nunique() > 2 * MAX_LEVELS:  # but their rows may not all be usable
                ids_in((name,), self.usable(first).columns)


def _first_stray(column: pd.Series) -> dict[Level, Seen]:
    """The first text that is no number, found without listing millions of levels."""
    text = column.astype("string")
    fine = text.str.fullmatch(rf"\s*({NUMBER.pattern})?\s*", case=False)
    rows = np.flatnonzero(~fine.to_numpy(bool, na_value=True))
    return {text.iloc[row]: Seen(1, row) for row in rows[:1].tolist()}
