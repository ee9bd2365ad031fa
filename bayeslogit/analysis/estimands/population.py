"""The rows that an effect averages over: the fitted ones or a target's, split into subgroups."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.new_rows import Unseen, amounts_in, check_groups
from bayeslogit.analysis.result import Result
from bayeslogit.core.progress import Progress, progress
from bayeslogit.core.rows import Array
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.core.rows.sums import add
from bayeslogit.core.threads import thread_map
from bayeslogit.data.columns import Labels, as_labels, read_column
from bayeslogit.data.design import Design
from bayeslogit.data.frames import Table, find_column, is_dask, match_column, with_columns
from bayeslogit.data.groups import distinct
from bayeslogit.data.outcome import Outcome
from bayeslogit.errors import DataError, did_you_mean, listed, warn

MOST_SUBGROUPS = 100
ENCODED = 2**18  # numbers in the model matrix that one task encodes

type By = str | Sequence[str] | None
type Key = tuple[Hashable, ...]  # a subgroup's value of each column of `by`
type Totals = tuple[Array, ...]
type Term = Callable[[pd.DataFrame], Totals]
type Sums = dict[Key, tuple[Totals, float]]


class Split(NamedTuple):
    """One part's rows by subgroup, how many are in none, and each column's declared order."""

    subgroups: dict[Key, pd.DataFrame]
    left_out: int = 0
    orders: tuple[Sequence[Hashable], ...] = ()


@dataclass(frozen=True)
class Population:
    """Rows like those of `Dataset.frames`, but perhaps without outcomes.

    The fitted rows of a pooled fit are those of its `copies`, and `parts` are the first one's.
    """

    fit: Result
    by: list[str]
    parts: Parts[Split]
    groups: str = "own"
    is_fitted: bool = True
    copies: Sequence["Population"] = ()

    @classmethod
    def of(
        cls,
        fit: Result,
        by: By = None,
        over: object = None,
        groups: str = "own",
        filled: Mapping[str, object] | None = None,
    ) -> "Population":
        """The fitted rows, or those of `over`, which need not have the variables of `filled`."""
        asked = names_in(by)
        if over is None and fit.pooled:
            copies = [cls.of(copy, by, None, groups) for copy in fit.imputations]
            return replace(copies[0], fit=fit, copies=copies)
        if over is None:
            return cls(fit, *_fitted(fit, asked), check_groups(groups))
        return cls(
            fit, *_target(fit, asked, over, check_groups(groups), filled or {}), groups, False
        )

    def average(self, term_of: Callable[[Result], Term]) -> dict[Key, Totals]:
        """Divide the sums of a fit's term by the cases, in each subgroup, in one pass."""
        found = [each._average(term_of(each.fit)) for each in self.copies or [self]]
        if any(own.keys() != found[0].keys() for own in found):
            raise DataError(
                f"by={listed(self.by)} makes other subgroups in one imputed copy than in another. "
                "Group by a column that was complete, or merge its rare values."
            )
        return {key: joined(own[key] for own in found) for key in found[0]}

    def _average(self, term: Term) -> dict[Key, Totals]:
        scorer, outcome = self.fit.scorer, self.fit.outcome
        size = max(ENCODED // max(len(scorer.design.terms), 1), 8192)

        def over_rows(bar: Progress, task: tuple[Key, pd.DataFrame, slice | Array]) -> Sums:
            key, rows = task[0], task[1].iloc[task[2]]
            totals = term(rows)
            bar.update(len(rows))
            return {key: (totals, cases_of(outcome, rows).sum())}

        def over_part(bar: Progress, split: Split) -> tuple[Sums, Split, Unseen]:
            frames = split.subgroups.items()
            tasks = [(key, f, rows) for key, f in frames for rows in scorer.batches(f, size)]
            some = (thread_map(partial(over_rows, bar), tasks[s]) for s in slices(len(tasks), 16))
            unseen: Unseen = set().union(*(scorer.unseen(f) for _, f in list(frames)[:1]))
            empty: Sums = {}
            sums = reduce(_merge, chain.from_iterable(some), empty)
            return sums, split._replace(subgroups={}), unseen

        with progress("Averaging", self.fit.tally.rows if self.is_fitted else None, " rows") as bar:
            by_part, splits, unseen = zip(*self.parts.collect(partial(over_part, bar)), strict=True)
        sums: Sums = reduce(_merge, by_part, {})
        keys = self._sorted(sums, splits)
        if self.groups == "own":
            scorer.warn_of(set().union(*unseen))
        if left_out := sum(split.left_out for split in splits):
            lack = listed(self.by) if self.is_fitted else "a column that is needed"
            warn(f"The average leaves out {left_out:,} of the rows, which have no value of {lack}.")
        return {key: tuple(total / sums[key][1] for total in sums[key][0]) for key in keys}

    def keys(self) -> list[Key]:
        """The subgroups that occur, in order."""
        found = self.parts.collect(lambda s: (list(s.subgroups), s._replace(subgroups={})))
        return self._sorted({key for keys, _ in found for key in keys}, [s for _, s in found])

    def _sorted(self, keys: Iterable[Key], splits: Sequence[Split]) -> list[Key]:
        """In each column's declared order, if the parts agree on one, and otherwise by value."""
        orders = [
            {value: place for place, value in enumerate(first)}
            if all(first == o for o in rest)
            else {}
            for first, *rest in zip(*(split.orders for split in splits), strict=True)
        ]

        def rank(key: Key) -> list[Any]:
            return [(o.get(v, 0), isinstance(v, str), v) for o, v in zip(orders, key, strict=True)]

        if not (ordered := sorted(keys, key=rank)):
            raise DataError("There is no complete row to average over. Check by= and over=.")
        check_subgroups(len(ordered), self.by)
        return ordered


def joined(by_copy: Iterable[Totals]) -> Totals:
    """The imputed copies' totals, with their draws end to end."""
    return tuple(np.concatenate(same, axis=-1) for same in zip(*by_copy, strict=True))


def names_in(by: By) -> list[str]:
    """A `by=` argument as a list."""
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(names, list | tuple | pd.Index) or not all(isinstance(n, str) for n in names):
        raise DataError(
            "by= takes a column's name, or a list of them. To group by values of your own, add "
            "them to the table as a column, and pass the table as over=."
        )
    return list(names)


def cases_of(outcome: Outcome, frame: pd.DataFrame) -> Array:
    """What each row counts for in an average: its trials times its weight."""
    amounts = (frame[name].to_numpy(float) for name in (outcome.trials, outcome.weights) if name)
    return reduce(np.multiply, amounts, np.ones(len(frame)))


def check_subgroups(count: int, by: Sequence[str]) -> None:
    if count > MOST_SUBGROUPS:
        raise DataError(
            f"by={listed(by)} makes more than {MOST_SUBGROUPS} groups. "
            "Group by a factor, or by a variable with few values."
        )


def _fitted(fit: Result, asked: Iterable[str]) -> tuple[list[str], Parts[Split]]:
    data, design = fit.require_data(), fit.design
    own = [*design.variables, *design.ids]
    known = list(dict.fromkeys([*own, *data.others.names]))
    by = list(dict.fromkeys(_column(name, known) for name in asked))
    if others := [name for name in by if name not in own]:
        paired = data.others.beside(data.frames, others)
        return by, paired.map(lambda pair: _split(design, by, *pair))
    return by, data.frames.map(partial(_split, design, by))


def _column(name: str, known: list[str]) -> str:
    if (found := match_column(name, known)) is None:
        raise DataError(
            f"by={name!r} is not one of the fit's columns ({listed(known)})."
            f"{did_you_mean(name, known)} For another, pass a table that has it as over=."
        )
    return found


def _target(
    fit: Result, asked: Iterable[str], over: object, groups: str, filled: Mapping[str, object]
) -> tuple[list[str], Parts[Split]]:
    design, outcome = fit.design, fit.outcome
    table, ids = design.table(over), groups == "own"
    own = list(design.variables)
    by = list(dict.fromkeys(match_column(n, own) or find_column(n, table.names) for n in asked))
    read = [*by, *(design.id_columns(table) if ids else ())]
    filled = {name: value for name, value in filled.items() if name not in read}
    if design.offset and design.offset not in filled and not table.has(design.offset):
        raise DataError(f"The model has an offset, so over= needs the column {design.offset!r}.")
    if outcome.weights and not table.has(outcome.weights):
        warn(f"over= has no column {outcome.weights!r}, so its rows all have the same weight.")
    amounts = [name for name in (outcome.trials, outcome.weights) if name]
    read += [name for name in (*design.inputs, design.offset) if name and name not in filled]
    read += filter(table.has, amounts)

    def split(raw: pd.DataFrame) -> Split:
        frame = design.read(with_columns(raw, filled), ids=ids)
        ones = dict.fromkeys(amounts, np.ones(len(raw)))
        frame = with_columns(frame, ones | amounts_in(Table(raw), outcome))
        complete = frame.notna().all(axis=1).to_numpy()
        kept = complete & (cases_of(outcome, frame) > 0)
        found = _split(design, by, frame[kept], raw[[n for n in by if n not in own]][kept])
        return found._replace(left_out=found.left_out + int((~complete).sum()))

    return by, (table.parts(read) if is_dask(over) else InMemory([table.frame(read)])).map(split)


def _split(
    design: Design, by: list[str], frame: pd.DataFrame, others: pd.DataFrame | None = None
) -> Split:
    if not by:
        return Split({(): frame} if len(frame) else {})
    columns = [_labels(design, name, frame, others) for name in by]
    orders = tuple(list(c.levels) if c.origin == "category" else [] for c in columns)
    known = np.flatnonzero(np.min([column.codes for column in columns], axis=0) >= 0)
    codes, values = distinct([column[known] for column in columns])
    check_subgroups(len(values[0]), by)
    keys: Iterable[tuple[int, Key]] = enumerate(zip(*values, strict=True))
    subgroups = {key: frame.iloc[known[codes == code]] for code, key in keys}
    return Split(subgroups, len(frame) - len(known), orders)


def _labels(design: Design, name: str, frame: pd.DataFrame, others: pd.DataFrame | None) -> Labels:
    if others is not None and name in others.columns:
        column = others[name]
    elif name in design.variables:
        column = frame[name].astype(int) if design.variables[name].kind == "binary" else frame[name]
    else:
        grouping = design.groupings[name,]
        return Labels(grouping.in_frame(frame).codes, grouping.levels)
    return as_labels(read_column(column, as_labels=True))


def _merge(left: Sums, right: Sums) -> Sums:
    for key, sums in right.items():
        left[key] = add(left[key], sums) if key in left else sums
    return left
