"""What a reader is told about group terms: how much the groups differ, and how surely."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.scenarios import typical_row
from bayeslogit.analysis.estimands.summary import summary_table
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.imputations import averaged, by_draw
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, thinned
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.priors.groups import parameter_names
from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.data.groups import GroupTerm

REACH = NormalDist().inv_cdf(0.975)  # in sds, to hold 95% of the groups
FEW_GROUPS = 3
LARGE_GROUP = 20  # cases: a smaller group may be one person or one family


def sizes(fit: Result) -> dict[str, int]:
    """The number of groups in each factor."""
    return {term.factor: len(term.levels) for term in fit.design.groups}


def decided_by_prior(fit: Result) -> list[str]:
    """The sds of very few groups, and those whose upper end a prior twice as strong would cut."""
    found = []
    for _, term, prior, draws in _terms(fit):
        energies = prior.standard(draws)[0] ** prior.powers / prior.powers
        for name, sds, energy in zip(parameter_names(term), draws, energies.T, strict=False):
            weights = np.exp(energy.min() - energy)
            tighter = np.quantile(sds, 0.975, weights=weights, method="inverted_cdf")
            if len(term.levels) <= FEW_GROUPS or tighter < 0.8 * np.quantile(sds, 0.975):
                found.append(name)
    return found


def are_large(fit: Result, factor: str) -> bool:
    """Whether every group is known to be so large that naming it points to nobody."""
    k = next(_terms(fit, factor))[0]
    if (data := fit.copies[0].data) is None:
        return False
    counts = data.group_counts[k]
    cases = counts.cases if fit.outcome.weighting == "frequency" else counts.rows
    return bool(cases.min() >= LARGE_GROUP)


def spread(fit: Result, factor: str) -> dict[str, Array]:
    """How far apart the middle 95% of a factor's groups are, as posterior medians.

    `reach` is the distance to either end on the scale of eta, with its 95% interval. `rates` are
    the average probabilities if all the rows were in a group at the low end, in the middle or at
    the high end; with several levels, those of the last. Slopes count at their columns' means.
    """
    few = thinned(fit, min(len(fit.draws), 1000))
    reach, *rates = by_draw(few, partial(_spread_draws, factor=factor))
    ends = np.quantile(reach, [0.5, 0.025, 0.975])
    return {"reach": ends, "rates": np.sort(np.median(rates, axis=1))}


def _spread_draws(fit: Result, factor: str) -> Array:
    block = _some_rows(fit)
    indexed, variance = list(block.indexed), np.zeros(len(fit.draws))
    for k, _, prior, draws in _terms(fit, factor):
        z = np.average(indexed[k].z, axis=0, weights=block.cases)
        variance += z @ prior.covariance(draws) @ z
        indexed[k] = Indexed(0 * indexed[k].codes, 0 * indexed[k].z)
    if fit.data is None:  # the row is in no fitted group
        indexed = [Indexed(0 * each.codes, 0 * each.z) for each in indexed]
    reach = REACH * np.sqrt(variance.clip(0))
    eta = fit.evaluator.eta(replace(block, indexed=tuple(indexed)))
    chances = (_of_last(fit.outcome.family.mean(eta + side * reach)) for side in (-1, 0, 1))
    return np.array([reach, *(np.average(each, axis=0, weights=block.cases) for each in chances)])


def slopes(fit: Result, factor: str) -> dict[str, Array]:
    """For each column that varies by group: the ends of the middle 95% of the groups' slopes."""
    found = {}
    for _, term, _, draws in _terms(fit, factor):
        for column, uses, sds in zip(term.columns, term.uses, draws, strict=False):
            if uses:
                centre = fit.draws[column].to_numpy() if column in fit.draws else 0
                found[column] = np.median([centre - REACH * sds, centre + REACH * sds], axis=1)
    return found


def columns(fit: Result, factor: str) -> dict[str, Array]:
    """The draws of each column that varies by a factor, as groups by draws."""
    return {
        column: effects
        for k, term, _, _ in _terms(fit, factor)
        for column, effects in zip(term.columns, fit.level_effects[k], strict=True)
    }


def ranked(fit: Result, factor: str, column: str, most: int, prob: float = 0.95) -> pd.DataFrame:
    """The effects of up to `most` groups, evenly spaced in rank, from the lowest up."""
    effects, levels = columns(fit, factor)[column], next(_terms(fit, factor))[1].levels
    ranks = _evenly(len(levels), most)
    chosen = np.argsort(effects.mean(axis=1), kind="stable")[ranks]
    index = pd.Index([levels[i] for i in chosen], name=factor)
    return summary_table(effects[chosen], prob, index).assign(rank=ranks + 1)


def shrinkage(fit: Result, factor: str, most: int) -> pd.DataFrame:
    """Up to `most` groups, evenly spaced by size: their `cases`, `raw` rate and `fitted` rate."""
    if fit.pooled:
        return averaged([shrinkage(copy, factor, most) for copy in fit.imputations])
    k, data = next(_terms(fit, factor))[0], fit.require_data()
    cases = data.group_counts[k].cases
    chosen = np.argsort(cases, kind="stable")[_evenly(len(cases), most)]
    places = np.full(len(cases), -1)
    places[chosen] = np.arange(len(chosen))
    draws = int(np.clip(2e7 * len(cases) / len(chosen) / fit.tally.rows, 20, 1000))
    evaluator = thinned(fit, min(draws, len(fit.draws))).evaluator
    events = data.rows.sum(partial(_events, evaluator, k, places), per_row=draws)
    raw, fitted = events / cases[chosen]
    return pd.DataFrame({"cases": cases[chosen], "raw": raw, "fitted": fitted})


def _events(evaluator: Evaluator, k: int, places: Array, block: Block) -> Array:
    """The observed and the expected events in each group that has a place."""
    family, count = evaluator.family, places.max() + 1
    if not len(block := block[np.flatnonzero(places[block.indexed[k].codes] >= 0)]):
        return np.zeros((2, count))
    seen = block.cases * (block.successes == family.levels - 1) if family.levels else block.events
    expected = block.cases * _of_last(family.mean(evaluator.eta(block))).mean(axis=1)
    place = places[block.indexed[k].codes]
    return np.array([np.bincount(place, events, count) for events in (seen, expected)])


def _terms(
    fit: Result, factor: str | None = None
) -> Iterator[tuple[int, GroupTerm, CovariancePrior, Array]]:
    """Each term's position, itself, its prior, and its parameters by draws."""
    for k, term in enumerate(fit.design.groups):
        assert fit.group_prior is not None
        if factor in (None, term.factor):
            draws = fit.group_draws[parameter_names(term)].to_numpy().T
            yield k, term, fit.group_prior.terms[k], draws


def _some_rows(fit: Result) -> Block:
    if fit.data is not None:
        return block_of(fit.data.sample(2000))
    row = pd.DataFrame(typical_row(fit.design), [0])
    return fit.design.block(fit.design.read(row, ids=False))


def _evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _of_last(chances: Array) -> Array:
    return chances if chances.ndim == 2 else np.asarray(chances[-1])
