"""Leave out a whole group, or a whole matched set, at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeslogit.analysis.arguments import check_count
from bayeslogit.analysis.checks import psis
from bayeslogit.analysis.checks.marginal import Marginal
from bayeslogit.analysis.checks.pointwise import tail_for
from bayeslogit.analysis.checks.together import whole_groups
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import ROWS_FROM_DASK, frame_of, thinned
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block, spread
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.core.threads import thread_map
from bayeslogit.data.dataset import Dataset, restore
from bayeslogit.data.groups import Grouping
from bayeslogit.errors import DataError, did_you_mean

INTEGRATED_DRAWS = 1000  # each costs many evaluations of every row

type Identified = tuple[pd.DataFrame, pd.Series]  # some rows, and each one's group


@dataclass(frozen=True)
class Grouped:
    """Whole groups in memory: their rows, each row's group, and how many times more there are."""

    data: Dataset
    codes: Array
    labels: pd.Index
    growth: float
    note: str | None


def grouping_columns(fit: Result) -> dict[str, str | None]:
    """What a fit can leave out by, with the column of its frames that holds each, if one does."""
    own = [*fit.design.inputs, *filter(None, [fit.outcome.strata])]
    terms = {term.factor: term.grouping.column for term in fit.design.groups}
    others = dict.fromkeys(fit.copies[0].require_data().others.names)
    return others | {name: name for name in own} | terms


def grouped(fit: Result, name: str, rows: int | None, like: Result) -> Grouped:
    """The rows by `name`, or about `rows` of them. `like` has the same rows, and that column."""
    data, labels = fit.require_data(), _labels(like, name)
    default = data.tally.rows if data.frames.in_memory else ROWS_FROM_DASK
    share = (default if rows is None else check_count(rows, "rows", 2)) / data.tally.rows
    chosen = labels[spread(len(labels), min(max(share, 2 / len(labels)), 1))]
    if name in grouping_columns(fit):
        pairs = _with_ids(fit, name)
    elif data.frames.in_memory or share >= 1:
        ids = pd.concat(_with_ids(like, name).collect(lambda pair: pair[1]))
        pairs = InMemory([(frame_of(data), ids)])
    else:
        raise DataError(
            f"One fit has no column {name!r}, so whole groups cannot be sampled from its rows on "
            f"Dask. Pass rows={data.tally.rows} to use them all."
        )
    known = Grouping((name,), tuple(labels), name)
    wanted = pd.Index(known.labels_of(chosen.tolist()), object)

    def pick(pair: Identified) -> tuple[pd.DataFrame, Array]:
        places, ids = pd.factorize(pair[1])
        codes = wanted.get_indexer(known.labels_of(ids.tolist()))[places]
        return pair[0][codes >= 0], codes[codes >= 0]

    frames, codes = zip(*pairs.collect(pick), strict=True)
    note = f"From a subsample of {len(chosen):,} of the {len(labels):,} values of {name}."
    if not ((whole := len(chosen) == len(labels)) and data.frames.in_memory):
        data = restore(data.design, data.outcome, pd.concat(frames))
    growth = len(labels) / len(chosen)
    return Grouped(data, np.concatenate(codes), chosen, growth, None if whole else note)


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
        table = psis.from_log_likelihood(values, np.ones(len(values)), tail)
        if marginal.is_rough:  # so the points through the draws would overstate the density
            rng = np.random.default_rng([fit.seed, groups[rows[0]]])
            values = marginal.log_likelihood(block[rows], groups[rows], rng)
            table[:, 1] = logsumexp(values, axis=1) - np.log(values.shape[1])
        bar.update(len(rows))
        return table

    with progress("Leaving out groups", len(block), " rows") as bar:
        tables = thread_map(task, whole_groups(groups, *(block.indexed[k].codes for k in terms)))
    return np.vstack(tables), len(fit.draws)


def informative(block: Block, groups: Array) -> Array:
    """Which groups count. Matched sets with one outcome alone are certain under every model."""
    if block.sets is None:
        return np.ones(groups.max() + 1, bool)
    events, cases = (np.bincount(block.sets, n) for n in (block.events, block.cases))
    return np.asarray(np.bincount(groups, ((events > 0) & (events < cases))[block.sets]) > 0)


def _with_ids(fit: Result, name: str) -> Parts[Identified]:
    data = fit.require_data()
    if (column := grouping_columns(fit)[name]) is not None:
        return data.frames.map(lambda frame: (frame, frame[column]))
    return data.others.beside(data.frames, [name]).map(lambda pair: (pair[0], pair[1][name]))


def _labels(fit: Result, name: str) -> pd.Index:
    """The groups in sorted order."""
    for term in fit.design.groups:
        if term.factor == name:
            return pd.Index(term.levels, name=name)
    if not isinstance(name, str) or name not in grouping_columns(fit):
        raise DataError(
            f"leave_out must be 'row' or 'trial', or name a column of groups; got {name!r}."
            f"{did_you_mean(str(name), list(grouping_columns(fit)))}"
        )
    parts = _with_ids(fit, name).collect(lambda pair: pair[1].drop_duplicates())
    if (ids := pd.concat(parts)).isna().any():
        raise DataError(f"Some fitted rows have no {name!r}. Give each a group, or drop them.")
    labels = pd.Index(pd.factorize(ids, sort=True)[1].tolist())
    spelt = pd.Index(Grouping((name,), tuple(labels), name).labels_of(labels.tolist()))
    if spelt.nunique() < 2:
        raise DataError(f"All the rows have one {name!r}, so none would be left to predict it.")
    return labels[~spelt.duplicated()].rename(name)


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
