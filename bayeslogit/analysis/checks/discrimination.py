"""How well predictions rank events above non-events: the AUC, or c statistic.

References
----------
DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44(3), for the variance.
Airola and others (2011), Computational Statistics and Data Analysis 55(4), for leave-pair-out.
"""

import numpy as np
from scipy.special import expit, logit

from bayeslogit.analysis.checks.forecasts import Forecasts, ratios
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.core.rows import Array, Block

PAIRED = 500  # of each outcome, whose pairs measure the optimism
FEWEST_PAIRED = 100  # where there are many levels, each of which makes a row dearer


def concordance(block: Block, scores: Array) -> tuple[float, Array]:
    """The AUC, and each trial's influence on it. In matched sets, pairs are within a set."""
    events, others = block.events, block.cases - block.events
    place = np.unique(scores, return_inverse=True)[1]
    sets = np.zeros(1, int)
    if block.sets is not None:
        keys, place = np.unique(block.sets * len(block) + place, return_inverse=True)
        sets = keys // len(block)
    (beaten, rivals), (behind, all_events) = (
        _below(np.bincount(place, amounts), sets) for amounts in (others, events)
    )
    is_event = block.successes > 0
    pairs = np.where(is_event, rivals[place], all_events[place])
    right = np.where(is_event, beaten[place], (all_events - behind)[place])
    if not (total := events @ pairs):
        return np.nan, np.zeros(len(block))
    auc = float(events @ right / total)
    repeats = 1 if block.sets is None else 2  # a set holds both members of each of its pairs
    return auc, (right - auc * pairs) / (total * repeats)


def interval(auc: float, influence: Array, units: Units, tail: float) -> tuple[float, float]:
    """DeLong's, on the logit scale, so that it stays between zero and one."""
    if not (0 < auc < 1):
        return np.nan, np.nan
    reach = units.critical(tail) * np.sqrt(units.variance(influence)) / (auc * (1 - auc))
    return float(expit(logit(auc) - reach)), float(expit(logit(auc) + reach))


def optimism(evaluator: Evaluator, found: Forecasts, level: int) -> float:
    """How much lower the AUC is when each pair is ranked by the fit without both its members."""
    assert found.shares is not None
    scores, family, sides = found.fitted[level], evaluator.family, []
    most = max(PAIRED * 3 // max(family.levels or 0, 3), FEWEST_PAIRED)
    for outcome in (1, 0):
        cases = found.block.cases * (found.outcomes[level] == outcome)
        rows, weights = _spread(cases, scores, most)
        if not len(rows):
            return 0.0
        eta = evaluator.eta(block := found.block[rows])
        without = ratios(found.shares[rows, None] * family.log_probability(block, eta.copy()))
        chances = family.mean_of(level, eta)
        sides.append((weights / weights.sum(), scores[rows], without, without * chances))
    (left, high, event_ratios, event_sums), (right, low, other_ratios, other_sums) = sides
    gaps, before = event_sums @ other_ratios.T - event_ratios @ other_sums.T, high[:, None] - low
    return float(left @ ((np.sign(before) - np.sign(gaps)) * (before != 0)) @ right / 2)


def _below(amounts: Array, sets: Array) -> tuple[Array, Array]:
    """At each score: its set's amount below it, with half of any ties, and its set's total."""
    sets = np.broadcast_to(sets, amounts.shape)
    totals = np.bincount(sets, amounts)
    return np.cumsum(amounts) - amounts / 2 - (np.cumsum(totals) - totals)[sets], totals[sets]


def _spread(cases: Array, scores: Array, most: int) -> tuple[Array, Array]:
    """The rows with cases and their weights; or, if they are many, some at even quantiles."""
    rows = np.flatnonzero(cases > 0)
    if len(rows) <= most:
        return rows, cases[rows]
    rows = rows[np.argsort(scores[rows])]
    reached = np.cumsum(cases[rows])
    marks = np.arange(0.5, most) / most * reached[-1]
    return rows[np.searchsorted(reached, marks)], np.ones(most)
