"""A column compared with text: ``g == "a"``, ``grade >= "mid"``, ``day > "1971-01-01"``."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.data import dates
from bayeslogit.data.columns import NUMBER, Labels, Level, Values, positions, refuse, same_level
from bayeslogit.errors import DataError, listed

SIGNS = {  # by their names in Python's syntax tree
    "Eq": operator.eq,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
MIRRORED = {"Lt": "Gt", "LtE": "GtE", "Gt": "Lt", "GtE": "LtE"}


class Comparison(NamedTuple):
    """What a column on the left is compared with, and by which of the `SIGNS`."""

    sign: str
    text: str

    @property
    def is_date(self) -> bool:
        return dates.instant(self.text) is not None

    def apply(self, name: str, values: Values) -> Array:
        """1 in the rows where the comparison holds, and 0 in the others."""
        if not isinstance(values, Labels):
            remedy = "Leave out the quotes" if NUMBER.fullmatch(self.text) else "Use a number"
            raise DataError(
                f"Column {name!r} holds numbers, but is compared with the text {self.text!r}. "
                f"{remedy}."
            )
        if self.sign == "Eq" and not values.starts:
            return values.translate([same_level(v, self.text) for v in values.levels], np.nan)
        ranks, threshold = self._ranks(name, values)
        return values.translate([SIGNS[self.sign](rank, threshold) for rank in ranks], np.nan)

    def _ranks(self, name: str, labels: Labels) -> tuple[Sequence[int], int]:
        """Numbers that put the levels, and the text, in order."""
        time = dates.instant(self.text)
        if labels.order and (time is None or self.text in labels.order):
            ranks = positions(labels.levels, labels.order)
            unranked = labels.translate([rank < 0 for rank in ranks], False)
            refuse(unranked, name, labels, "Give every partition the same ordered categories")
            return ranks, require_level(self.text, name, labels.order)
        if time is None:
            raise DataError(
                f"Column {name!r} cannot be ranked against {self.text!r}. Write a date as "
                "'1971-01-31'. For levels, make the column an ordered categorical, or name each "
                "one, as in I((g == 'mid') | (g == 'high'))."
            )
        if dates.has_zone(self.text):
            raise DataError(f"Write {self.text!r} in the local time of {name!r}, with no zone.")
        return labels.starts or dates.instants(name, labels, {}), time


def require_level(level: Level, name: str, levels: Sequence[Level]) -> int:
    """The position of a level that the formula names."""
    if (position := positions([level], levels)[0]) < 0:
        raise DataError(
            f"The formula names the level {level!r} of {name!r}, but no usable row has it. "
            f"The levels are {listed(map(repr, levels))}."
        )
    return position
