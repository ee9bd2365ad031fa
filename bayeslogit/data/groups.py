"""Group terms, and the ids that put each row in a group.

An id is known by its *label*, a text that is the same for 7, 7.0 and "7". In a frame, a grouping is
a categorical column of labels: first those of the fitted groups, then those of any unseen ones.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import (
    INFINITE,
    Labels,
    Level,
    Values,
    as_labels,
    int_if_whole,
    meaning,
    refuse,
)
from bayeslogit.data.frames import unused_name
from bayeslogit.data.limits import MAX_LEVELS
from bayeslogit.errors import DataError

type Crossed = tuple[str, ...]  # the columns whose ids together name a group

UNNAMED = "(new group)"  # the label of rows that were read without their ids


@dataclass(frozen=True, eq=False)
class Grouping:
    """The fitted groups of one column, or of several crossed. Frames hold it in `column`."""

    variables: Crossed
    levels: tuple[Level, ...]
    column: str

    @cached_property
    def dtype(self) -> pd.CategoricalDtype:
        return _categories(list(map(str, self.levels)))

    def coded(self, codes: Array, labels: Sequence[str]) -> pd.Categorical:
        """A column of a frame, given each row's position among some labels, or -1."""
        dtype, named = self.dtype, pd.Index(labels, dtype=object)
        if len(unseen := named[(places := dtype.categories.get_indexer(named)) < 0]):
            dtype = _categories([*dtype.categories, *sorted(set(unseen))])
            places = dtype.categories.get_indexer(named)
        return pd.Categorical.from_codes(np.append(places, -1)[codes], dtype=dtype, validate=False)

    def in_frame(self, frame: pd.DataFrame) -> pd.Categorical:
        """The frame's column, coded again if pandas has lost its categories, as `concat` may."""
        found, known = pd.Categorical(frame[self.column]), self.dtype.categories
        if found.categories is known or found.categories[: len(known)].equals(known):
            return found
        return self.coded(found.codes, self.labels_of(found.categories.tolist()))

    def labels_of(self, ids: Sequence[Level]) -> list[str]:
        """The ids' labels. A number matches its fitted text however that is spelt, as 7 does "007".

        Two texts match only as they are spelt, since "aB3" and "Ab3" may well be two people.
        """
        labels = list(map(_label, ids))
        fitted_text = isinstance(self.levels[0], str)
        places = self.dtype.categories.get_indexer(pd.Index(labels, object))
        for i in np.flatnonzero(places < 0).tolist():
            if isinstance(ids[i], str) != fitted_text:
                labels[i] = self._by_meaning.get(meaning(ids[i]), labels[i])
        return labels

    @cached_property
    def _by_meaning(self) -> dict[str, str]:
        found = pd.Series(self.dtype.categories, list(map(meaning, self.levels)))
        return dict(found[~found.index.duplicated(keep=False)].items())


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """One term such as ``(1 + urban | district)``.

    Attributes
    ----------
    columns
        The names of the columns whose coefficients differ from group to group.
    correlated
        Whether a group's effects are correlated. They never are in a term of one column.
    uses
        The variables that each of the columns depends on.
    """

    grouping: Grouping
    columns: tuple[str, ...]
    correlated: bool
    uses: tuple[frozenset[str], ...]

    @property
    def factor(self) -> str:
        """The groups' name, such as "district" or "school:class"."""
        return ":".join(self.variables)

    @property
    def variables(self) -> Crossed:
        """The columns of ids."""
        return self.grouping.variables

    @property
    def levels(self) -> tuple[Level, ...]:
        """The fitted groups in sorted order: numbers if their ids were, and otherwise text."""
        return self.grouping.levels

    def unseen(self, frame: pd.DataFrame) -> list[str]:
        """The labels of a frame's unseen groups, whose codes start at ``len(levels)``.

        Every slice of a frame gives the same list, whichever of the groups it has.
        """
        return list(self.grouping.in_frame(frame).categories[len(self.levels) :])


class GroupCounts(NamedTuple):
    """The rows, cases and events in each fitted group of a term."""

    rows: Array
    cases: Array
    events: Array


def identify(
    groupings: Mapping[Crossed, Grouping], columns: Mapping[str, Values]
) -> dict[str, pd.Categorical]:
    """The frame's column for each grouping, from the ids of complete rows."""
    found: dict[Crossed, pd.Categorical] = {}
    for variables, grouping in groupings.items():
        if len(variables) == 1:
            codes, (ids,) = distinct([_ids(variables[0], columns)])
            labels = grouping.labels_of(ids)
        else:
            own = (found[(name,)] for name in variables)
            codes, parts = distinct([Labels(c.codes, c.categories.tolist()) for c in own])
            labels = _joined(parts)
        found[variables] = grouping.coded(codes, labels)
    return {groupings[variables].column: column for variables, column in found.items()}


def distinct(columns: Sequence[Labels]) -> tuple[Array, list[list[Level]]]:
    """Number the combinations that occur. Give each row's number, and their ids by column."""
    codes = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes, found = pd.factorize(codes * len(column.levels) + column.codes)
    examples = np.empty(len(found), np.intp)
    examples[codes] = np.arange(len(codes))
    return codes, [[c.levels[code] for code in c.codes[examples].tolist()] for c in columns]


def ids_in(variables: Crossed, columns: Mapping[str, Values]) -> list[list[Level]]:
    """The groups that some complete rows have, as a list of ids for each column."""
    ids = distinct([_ids(name, columns) for name in variables])[1]
    if len(ids[0]) > 2 * MAX_LEVELS:  # far too many, even if some are one id in two spellings
        raise too_many_levels(f"{':'.join(variables)} alone has {len(ids[0]):,} or more")
    return ids


def learn_levels(parts: Sequence[list[list[Level]]]) -> tuple[Level, ...]:
    """The sorted groups, from what `ids_in` found in each part of the data."""
    columns = [[value for part in same for value in part] for same in zip(*parts, strict=True)]
    labels = [list(map(_label, ids)) for ids in columns]
    numeric = [set(map(type, ids)) <= {int, float} for ids in columns]
    order = np.lexsort(list(map(_ranks, columns, labels, numeric))[::-1]).tolist()
    names: Sequence[Level] = _joined(labels) if len(columns) > 1 else labels[0]
    if numeric == [True]:
        names = list(map(int_if_whole, columns[0]))
    return tuple(dict.fromkeys([names[i] for i in order]))


def groupings_of(
    levels: Mapping[Crossed, Sequence[Level]], taken: Collection[str]
) -> dict[Crossed, Grouping]:
    """Give each grouping a column in frames: under its own name, unless that has another role."""
    groupings, names = {}, set(taken)
    for variables in sorted(levels, key=len):
        names.add(column := unused_name(":".join(variables), names))
        groupings[variables] = Grouping(variables, tuple(levels[variables]), column)
    return groupings


def too_many_levels(cause: str) -> DataError:
    return DataError(
        f"The group terms may have at most {MAX_LEVELS:,} groups in all, but {cause}. Leave out "
        "a group term, or fit a sample of the groups with all of their rows."
    )


def _ids(name: str, columns: Mapping[str, Values]) -> Labels:
    ids = as_labels(columns[name])
    for infinity in (np.inf, -np.inf) if ids.origin != "text" else ():
        if infinity in ids.levels:
            refuse(ids.codes == ids.levels.index(infinity), name, ids, INFINITE)
    return ids


def _categories(labels: list[str]) -> pd.CategoricalDtype:
    """Python's own strings, which `Grouping.in_frame` can compare by their addresses."""
    return pd.CategoricalDtype(pd.Index(labels, dtype=object))


def _label(value: Level) -> str:
    return str(int_if_whole(value)).strip().removesuffix(" 00:00:00")


def _joined(columns: Sequence[Sequence[Level]]) -> list[str]:
    """Labels such as "x:y". A colon within an id is escaped, so that no two groups share one."""
    escaped = ([str(v).replace("\\", "\\\\").replace(":", "\\:") for v in ids] for ids in columns)
    return list(map(":".join, zip(*escaped, strict=True)))


def _ranks(ids: list[Level], labels: list[str], numeric: bool) -> Array:
    """Where each id sorts. Digits sort as numbers, so that 10 follows 9 in text too."""
    keys: Sequence[Level] = ids if numeric else labels
    if not numeric and all(map(str.isdecimal, labels)):
        keys = [f"{len(label):09}{label}" for label in labels]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    return np.array([places[key] for key in keys])
