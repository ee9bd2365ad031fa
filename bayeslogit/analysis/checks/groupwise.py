"""Leave out a whole group, or a whole matched set, at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_count
from bayeslogit.analysis.checks import psis
from bayeslogit.analysis.checks.marginal import Marginal
from bayeslogit.analysis.checks.pointwise import tail_for
from bayeslogit.analysis.checks.together import whole_groups
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import ROWS_FROM_DASK, frame_of, thinned
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block, spread
from bayeslogit.core.threads import thread_map
from bayeslogit.data.dataset import Dataset, restore
from bayeslogit.errors import DataError, did_you_mean

INTEGRATED_DRAWS = 1000  # each costs many evaluations of every row


@dataclass(frozen=True)
class Grouped:
    """Whole groups in memory: their rows, each row's group, and how many times more there are."""

    data: Dataset
    codes: Array
    labels: pd.Index
    growth: float
    note: str | None


def grouping_columns(fit: Result) -> dict[str, str]:
    """What a fit can leave out by, with the column of its frames that holds each."""
    names = [*fit.design.inputs, *filter(None, [fit.outcome.strata])]
    terms = {term.factor: term.grouping.column for term in fit.design.groups}
    return {name: name for name in names} | terms


def grouped(fit: Result, name: str, rows: int | None, like: Result) -> Grouped:
    """The rows by `name`, or about `rows` of them. `like` has the same rows, and that column."""
    columns = grouping_columns(like)
    if not isinstance(name, str) or name not in columns:
        factors = [repr(term.factor) for term in like.design.groups]
        raise DataError(
            "leave_out must be 'row' or 'trial', or name the model's groups"
            f"{f' ({", ".join(dict.fromkeys(factors))})' if factors else ''}; got {name!r}."
            f"{did_you_mean(str(name), list(columns))} A model that lacks a column can be left "
            "out by it in bl.compare, beside one that has it."
        )
    data, column = fit.require_data(), columns[name]
    parts = like.require_data().frames.collect(lambda frame: frame[column].array)
    codes, labels = pd.factorize(pd.concat(map(pd.Series, parts)), sort=True)
    known = {term.factor: term.levels for term in like.design.groups}
    labels = pd.Index(known.get(name, list(labels)), name=name)
    default = len(codes) if data.frames.in_memory else ROWS_FROM_DASK
    share = (default if rows is None else check_count(rows, "rows", 2)) / len(codes)
    if share >= 1 or len(labels) <= 2:
        return Grouped(data.sample(len(codes)), codes, labels, 1.0, None)
    chosen = spread(len(labels), max(share, 2 / len(labels)))
    kept = np.isin(codes, chosen)
    if data.frames.in_memory:
        frame = frame_of(data)[kept]
    elif own := grouping_columns(fit).get(name):
        ids = pd.concat(map(pd.Series, parts))[kept].astype(str).unique()
        frame = pd.concat(data.frames.collect(lambda part: part[part[own].astype(str).isin(ids)]))
    else:
        raise DataError(
            f"One fit has no column {name!r}, so whole groups cannot be sampled from its rows on "
            f"Dask. Pass rows={len(codes)} to use them all."
        )
    note = f"From a subsample of {len(chosen):,} of the {len(labels):,} values of {name}."
    sample, growth = restore(data.design, data.outcome, frame), len(labels) / len(chosen)
    return Grouped(sample, np.searchsorted(chosen, codes[kept]), labels[chosen], growth, note)


def leave_out_groups(fit: Result, block: Block, groups: Array) -> tuple[Array, int]:
    """Each group's elpd, log predictive density and Pareto k; and how many draws gave them."""
    if block.sets is not None and not _nested(block.sets, groups):
        raise DataError("Those groups cut through matched sets. Leave out leave_out=, for sets.")
    terms = _own_terms(fit, block, groups)
    if terms and len(fit.draws) > INTEGRATED_DRAWS:
        fit = thinned(fit, INTEGRATED_DRAWS)
    marginal, tail = (
        Marginal(fit.evaluator, {k: fit.scorer.roots[k] for k in terms}),
        tail_for(fit),
    )

    def task(rows: Array) -> Array:
        values = marginal.log_likelihood(block[rows], groups[rows])
        bar.update(len(rows))
        return psis.from_log_likelihood(values, np.ones(len(values)), tail)

    with progress("Leaving out groups", len(block), " rows") as bar:
        tables = thread_map(task, whole_groups(groups, *(block.indexed[k].codes for k in terms)))
    return np.vstack(tables), len(fit.draws)


def informative(block: Block, groups: Array) -> Array:
    """Which groups count. Matched sets with one outcome alone are certain under every model."""
    if block.sets is None:
        return np.ones(groups.max() + 1, bool)
    events, cases = (np.bincount(block.sets, n) for n in (block.events, block.cases))
    return np.asarray(np.bincount(groups, ((events > 0) & (events < cases))[block.sets]) > 0)


def _own_terms(fit: Result, block: Block, groups: Array) -> list[int]:
    """The terms whose levels go when a group goes, each nested in the one before.

    Any other term keeps its drawn effects. That is right too, but makes the ratios vary more.
    """
    terms, outer = [], groups
    counts = fit.require_data().group_counts
    for k in sorted(range(len(counts)), key=lambda k: len(counts[k].rows)):
        codes = block.indexed[k].codes
        if _nested(codes, outer) and (np.bincount(codes)[codes] == counts[k].rows[codes]).all():
            terms.append(k)
            outer = codes
    return terms


def _nested(inner: Array, outer: Array) -> bool:
    parent = np.empty(inner.max() + 1, outer.dtype)
    parent[inner] = outer
    return bool((parent[inner] == outer).all())
