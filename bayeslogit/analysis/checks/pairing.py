"""Whether two fits hold the same rows in the same order, as a comparison row by row needs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks.pointwise import Pointwise
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array
from bayeslogit.data.arrays.matrices import default_names
from bayeslogit.data.weighting import cluster_ids

LONG_RUN = 10  # rows with one outcome, which are not in order of a predictor by chance


def mismatch(fits: tuple[Result, Result], one: Pointwise, other: Pointwise) -> str:
    """Why the rows cannot be paired, or nothing if they can."""
    left, right = one.block, other.block
    ours, theirs = (pd.Index(list(map(str, fit.outcome.levels))) for fit in fits)
    if len(ours) and len(theirs):  # the same levels may be in another order
        right = replace(right, successes=ours.get_indexer(theirs)[right.successes.astype(int)])
    if not _same_sets(left.sets, right.sets):
        return "their matched sets differ, or only one has any"
    same = partial(np.allclose, rtol=1e-9, atol=0)  # sampling weights are rescaled, with rounding
    if not (same(left.events, right.events) and same(left.cases, right.cases)):
        return "their outcomes, trials or weights differ"
    if not np.array_equal(left.successes, right.successes):
        return "one has trials where the other has weights"
    kinds = {fit.outcome.weighting for fit in fits}
    if len(kinds) > 1 and ("sampling" in kinds or not same(one.units.weights, 1)):
        return "their weights are of different kinds"
    if not np.array_equal(one.units.cluster, other.units.cluster):
        return "their clusters differ"
    labelled = all(fit.design.formula is not None for fit in fits)
    if labelled and not one.frame.index.equals(other.frame.index):
        return "their rows have different labels"
    return _reordered(fits, one, other)


def _same_sets(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return one is other
    return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])


def _reordered(fits: tuple[Result, Result], one: Pointwise, other: Pointwise) -> str:
    """Labels that were reset hide a change of order, but the predictors can still show it."""
    ours, theirs = (_predictors(fit) for fit in fits)
    shared = [name for name in ours if name in theirs]
    for name in shared:
        if np.array_equal(_hashes(one.frame[name]), _hashes(other.frame[name])):
            continue
        # In two matrices, x0 may be two different dummies that happen to have as many ones.
        if name in default_names(len(ours) + 1) and not _varied(one.frame[name]):
            continue
        if _fingerprint(fits[0], name) == _fingerprint(fits[1], name):
            return f"their column {name!r} has the same values in another order"
    for term in fits[0].design.groups:
        for twin in (t for t in fits[1].design.groups if t.factor == term.factor):
            columns = one.frame[term.grouping.column], other.frame[twin.grouping.column]
            if not _same_sets(*(column.cat.codes.to_numpy() for column in columns)):
                return f"their rows are in different groups of {term.factor}"
    if not any(_varied(one.frame[name]) for name in shared):
        first, second = _sorted_by(one, ours), _sorted_by(other, theirs)
        if first and second and first != second:
            return (
                f"within each outcome, one is sorted by {first!r} and the other by {second!r} "
                "(if one of these is a function of the other, write it so in the formula)"
            )
    return ""


def _predictors(fit: Result) -> list[str]:
    names = [*fit.design.inputs, *filter(None, [fit.design.offset])]
    return list(dict.fromkeys(names))


def _hashes(column: pd.Series) -> Array:
    """Equal for equal values, also where one fit reads numbers and the other, with C(), levels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.categories.dtype.kind not in "biuf":
            return cluster_ids(column)
        column = column.astype(float)
    hashes: Array = pd.util.hash_array(column.to_numpy(float) + 0.0)
    return hashes


def _fingerprint(fit: Result, name: str) -> int:
    """Of a column's values in all the rows, whatever their order."""
    sums = fit.require_data().frames.collect(lambda frame: int(_hashes(frame[name]).sum()))
    return sum(sums) % 2**64


def _varied(column: pd.Series) -> bool:
    return bool(column.nunique() > len(column) / 2)


def _sorted_by(done: Pointwise, names: list[str]) -> str | None:
    """A varied predictor that is in order within each of a few long runs of one outcome."""
    within = np.diff(done.block.successes) == 0
    if len(within) < LONG_RUN * (1 + np.count_nonzero(~within)):
        return None
    for name in names:
        if (column := done.frame[name]).dtype == float:
            steps = np.diff(column.to_numpy())[within]
            if ((steps >= 0).all() or (steps <= 0).all()) and _varied(column):
                return name
    return None
