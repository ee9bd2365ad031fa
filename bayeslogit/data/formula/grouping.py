"""Learn the groups of a formula's group terms, and refuse those whose sds cannot be learnt."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.data.columns import Level
from bayeslogit.data.formula.expressions import State
from bayeslogit.data.formula.layout import spanned
from bayeslogit.data.formula.terms import Formula
from bayeslogit.data.groups import Crossed, ids_in, learn_levels, too_many_levels
from bayeslogit.data.limits import MAX_LEVELS
from bayeslogit.data.usable import Usable
from bayeslogit.data.variables import Variable
from bayeslogit.errors import DataError, listed

type Levels = Mapping[Crossed, Sequence[Level]]

_STATA_MARKS = {".", *(f".{letter}" for letter in ascii_lowercase)}


class GroupsSeen(NamedTuple):
    """The groups in one part of the data, and whether any row there has several cases."""

    ids: dict[Crossed, list[list[Level]]]
    has_counts: bool

    @classmethod
    def of(cls, groupings: Sequence[Crossed], usable: Usable) -> "GroupsSeen":
        if not groupings:
            return cls({}, False)
        roles = usable.roles
        counts = usable.cases if roles.weighting == "frequency" else usable.amount(roles.trials)
        ids = {variables: ids_in(variables, usable.columns) for variables in groupings}
        return cls(ids, counts is not None and bool((counts > 1).any()))


def learn_groups(
    formula: Formula, parts: Sequence[GroupsSeen], rows: int, variables: Mapping[str, Variable]
) -> Levels:
    """The levels of each of the formula's groupings."""
    for name in formula.ids:
        if name in variables and variables[name].starts:  # frames would hold only its periods
            raise DataError(
                f"Column {name!r} is compared with a date, so it cannot name groups too. Copy it "
                "to another column for the groups."
            )
    levels = {key: learn_levels([part.ids[key] for part in parts]) for key in formula.groupings}
    for name in formula.ids:
        if marks := sorted(_STATA_MARKS.intersection(levels[name,])):
            raise DataError(
                f"Column {name!r} has Stata's mark for a missing value, {marks[0]!r}, which would "
                f"become a group. Make it missing, with data.mask(data.isin({marks}))."
            )
    sizes = {":".join(term.factor): len(levels[term.factor]) for term in formula.groups}
    if sum(sizes.values()) > MAX_LEVELS:
        raise too_many_levels(listed(f"{name} has {size:,}" for name, size in sizes.items()))
    for name, size in sizes.items():
        if size < 2:
            raise DataError(
                f"The usable rows have only one group of {name}, so nothing shows how much groups "
                "differ. Leave its group term out of the formula."
            )
        if size == rows and not any(part.has_counts for part in parts):
            raise DataError(
                f"Each of the {rows:,} groups of {name} has only one case, and a single yes or no "
                "cannot show how much groups differ. Leave its group term out of the formula, or "
                "name a column that several rows share."
            )
    return levels


def check_overlap(formula: Formula, levels: Levels, state: State, rows: Rows) -> None:
    """Refuse two terms that let one coefficient vary over the same groups, under any names."""
    covered = [spanned(term.formula, state) for term in formula.groups]
    for (i, first), (j, second) in combinations(enumerate(formula.groups), 2):
        size, shared = len(levels[first.factor]), covered[i] & covered[j]
        if not shared or size != len(levels[second.factor]):
            continue
        name, cause = ":".join(first.factor), ""
        if first.factor != second.factor:
            pairs = np.concatenate(rows.parts.collect(partial(_pairs, i, j, size)))
            if len(pd.unique(pairs)) > size:
                continue
            cause = f"{name} and {':'.join(second.factor)} are the same groups. "
        what = min((len(parts), ":".join(sorted(p.text for p in parts))) for parts in shared)[1]
        raise DataError(
            f"{cause}The formula lets {what or 'the intercept'} vary twice over the groups of "
            f"{name}, in {listed(dict.fromkeys([first.text, second.text]))}, and the data cannot "
            "tell the two apart. Keep it in one term. A term has an intercept unless it starts "
            "with 0 +, as in (1 | site) + (0 + x | site)."
        )


def _pairs(i: int, j: int, size: int, block: Block) -> Array:
    """The pairs of two terms' groups that share a row: enough to show if they outnumber `size`."""
    return np.asarray(pd.unique(block.indexed[i].codes * size + block.indexed[j].codes))[: size + 1]
