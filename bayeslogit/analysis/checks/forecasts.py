"""Predictions that owe nothing to the outcomes that they are set against."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslogit.analysis.checks.groupwise import grouped, informative
from bayeslogit.analysis.checks.pointwise import pointwise, single_trials
from bayeslogit.analysis.checks.psis import GENTLE
from bayeslogit.analysis.checks.together import each_tile, starts_of
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.distinct import distinct
from bayeslogit.analysis.evaluate import Evaluator, OfTile, predictors, weights_of
from bayeslogit.analysis.new_rows import check_groups
from bayeslogit.analysis.quadrature import Parabola
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, frame_of, in_memory, thinned
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.groups import UNNAMED
from bayeslogit.data.held_out import held_out
from bayeslogit.errors import DataError

ENOUGH_DRAWS = 1000
FEWEST_CLUSTERS = 5  # new groups, below which a check speaks of just those groups
LARGE_CELL = 0.05  # of the cases: half of one of ten bins
BLUR, MOST_BLUR = 40, 0.3  # times a trial's pull on the shared parameters, and in log odds


@dataclass(frozen=True)
class Forecasts:
    """Single trials and their predictions, with a row for each level or one for the event.

    Attributes
    ----------
    predicted
        For new rows, the posterior mean. For fitted ones, that without the trial or its set.
    fitted
        The posterior mean, from all the data.
    order
        What to sort the trials by, where `predicted` would part events from like non-events.
    shares
        For fitted rows, the power of each trial's likelihood that leaving it out takes away.
    blur
        What to add to the log odds of `order` before cutting it into groups, if anything.
    """

    block: Block
    units: Units
    predicted: Array
    fitted: Array
    order: Array
    shares: Array | None
    note: str | None
    blur: Array | None = None

    @property
    def kind(self) -> str:
        if self.shares is None:
            return "held-out"
        return "leave-one-out" if self.block.sets is None else "leave-one-set-out"

    @cached_property
    def outcomes(self) -> Array:
        """Whether each trial had the event, or each level, laid out like `predicted`."""
        count, successes = len(self.predicted), self.block.successes
        return successes[None] if count == 1 else (successes == np.arange(count)[:, None]) * 1.0


def forecasts(
    fit: Result, new: object, rows: int | None, groups: str, beside: Mapping[str, object]
) -> Forecasts:
    """Those of `new`, or else of the fitted rows. `beside` are the keywords of `held_out`."""
    if new is not None:
        return _held_out(fit, new, rows, check_groups(groups), beside)
    given = [name for name, values in beside.items() if values is not None]
    if given := given + ["groups"] * (groups != "own"):
        raise DataError(f"{given[0]}= goes with new rows. The fitted rows keep their own.")
    if fit.outcome.strata is None:
        return _left_out(fit, rows)
    sets = grouped(fit, fit.outcome.strata, rows, fit)
    return _in_sets(fit, sets.data, sets.note, left_out=True)


def few_draws(fit: Result) -> Evaluator:
    """Enough of the draws for a posterior mean."""
    return thinned(fit, min(len(fit.draws), ENOUGH_DRAWS)).evaluator


def ratios(log_likelihood: Array) -> Array:
    """Weights on the draws that take each row's likelihood out, truncated as by Ionides (2008)."""
    weights = np.exp(log_likelihood.min(axis=1, keepdims=True) - log_likelihood)
    weights = np.minimum(weights, weights.mean(axis=1, keepdims=True) * weights.shape[1] ** 0.5)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _left_out(fit: Result, rows: int | None) -> Forecasts:
    """Among like rows, leaving out an event lowers the prediction, so they are sorted as one.

    That common value holds a little of each one's outcome. With group terms there are many such
    cells, and it would add up. So small cells are sorted trial by trial, and count as clusters.
    Trials of like groups would still be parted by their pull on the coefficients and the sds. A
    blur that owes nothing to the outcomes drowns that.
    """
    done = pointwise(fit, rows)
    (block, source), units = done.trials, done.trial_units
    shares = done.shares[source]
    if fit.outcome.levels:
        with progress("Leaving out rows", len(block), " rows") as bar:
            both = few_draws(fit).by_row(replace(block, weights=shares), *_by_level(fit), bar=bar)
        predicted, fitted = both[..., 0], both[..., 1]
    else:
        predicted, fitted = (
            np.where(block.successes > 0, np.exp(logs), -np.expm1(logs)).clip(0, 1)[None]
            for logs in done.by_trial[:, :2].T
        )
    first, place = distinct(predictors(block))
    cases = np.bincount(place, block.cases)
    order, blur = _common(predicted, block.cases, place), None
    if block.indexed and (small := (cases < LARGE_CELL * cases.sum())[place]).any():
        order = np.where(small, predicted, order)
        shared = len(fit.terms) + fit.group_draws.shape[1]
        pull = shared / np.maximum((fitted * (1 - fitted)) @ block.cases, 1e-300)[:, None]
        noise = np.random.default_rng(0).uniform(-1, 1, len(first))[place]
        blur = np.minimum(BLUR * pull, MOST_BLUR) * noise * small
        if small.all() and cases.max() > 1:
            units = units.in_clusters(place)
    fitted = fitted[:, first[place]]
    return Forecasts(block, units, predicted, fitted, order, shares, done.note, blur)


def _common(predicted: Array, cases: Array, place: Array) -> Array:
    """The mean prediction of the trials that share each one's place."""
    total = np.bincount(place, cases)
    return np.array([(np.bincount(place, cases * own) / total)[place] for own in predicted])


def _by_level(fit: Result) -> tuple[OfTile, OfTile]:
    """Each level's mean chance without the row and with it: from the draws, and from the points."""
    family = fit.outcome.family

    def at_draws(tile: Block, eta: Array) -> Array:
        weights = ratios(weights_of(tile)[:, None] * family.log_probability(tile, eta.copy()))
        chances = family.mean(eta)
        return np.stack([np.vecdot(chances, weights), chances.mean(axis=-1)], axis=-1)

    def at_points(tile: Block, eta: Array) -> Array:
        logs = weights_of(tile)[:, None] * family.log_probability(tile, eta.copy())
        weights, chances = np.exp(logs[:, :1] - logs), family.mean(eta)
        both, weight, fitted = map(Parabola.through, (chances * weights, weights, chances))
        table = np.stack([both.mean / weight.mean, fitted.mean], axis=-1)
        table[:, weight.sd > GENTLE] = np.nan
        return table

    return at_draws, at_points


def _held_out(
    fit: Result, new: Any, rows: int | None, groups: str, beside: Mapping[str, object]
) -> Forecasts:
    if groups != "own" and hasattr(new, "assign"):
        new = new.assign(**{name: UNNAMED for name in fit.design.ids if name not in new.columns})
    data, note = in_memory(held_out(fit.design, fit.outcome, new, **beside), rows)
    if fit.outcome.strata is not None:
        return _in_sets(fit, data, note, left_out=False)
    block, source = single_trials(block_of(data))
    units, evaluator, scored = Units.of(data, block.weights, source), fit.evaluator, block
    if fit.design.groups:
        frame = frame_of(data)
        if groups == "own":
            fit.scorer.warn_of(fit.scorer.unseen(frame))
        units, clustering = _by_new_group(fit, block, units, groups)
        note = " ".join(filter(None, [note, clustering])) or None
        # Every unseen group has the same mean prediction, so one stands for them all.
        terms = zip(fit.design.groups, block.indexed, strict=True)
        merged = (Indexed(codes.clip(0, len(term.levels)), z) for term, (codes, z) in terms)
        evaluator, scored = fit.scorer.in_groups(
            replace(block, indexed=tuple(merged)), frame, groups
        )
    first, place = distinct(predictors(scored))  # so that rounding cannot break their ties
    with progress("Predicting", len(first), " rows") as bar:
        predicted = np.atleast_2d(evaluator.mean_chance(scored[first], bar))[:, place]
    return Forecasts(block, units, predicted, predicted, predicted, None, note)


def _by_new_group(fit: Result, block: Block, units: Units, groups: str) -> tuple[Units, str | None]:
    """The rows of a group whose effects are unknown all stray from their predictions together."""
    choices = []
    for term, (codes, _) in zip(fit.design.groups, block.indexed, strict=True):
        unknown = codes >= (len(term.levels) if groups == "own" else 0)
        if (count := len(np.unique(codes[unknown]))) >= FEWEST_CLUSTERS and not units.clustered:
            alone = codes.max() + 1 + units.row
            choices.append((count, term.factor, np.where(unknown, codes, alone)))
    if not choices:
        return units, None
    count, factor, clusters = min(choices, key=lambda choice: choice[0])
    note = f"The intervals allow for the rows' coming from {count:,} new groups of {factor}."
    return units.in_clusters(clusters), note


def _in_sets(fit: Result, data: Dataset, note: str | None, left_out: bool) -> Forecasts:
    """Each member's chance of being a case, given how many its set has."""
    whole, family = block_of(data), fit.outcome.family
    assert whole.sets is not None
    if not (used := informative(whole, whole.sets)[whole.sets]).any():
        raise DataError("No matched set has both a case and a control. Check the sets' column.")
    block, source = single_trials(whole[used])
    assert block.sets is not None
    both = np.empty((2, len(block)))

    def fill(rows: Array, tile: Block, eta: Array) -> None:
        assert tile.sets is not None
        chances, starts = family.expected(tile, eta), starts_of(tile.sets)
        both[:, rows] = chances.mean(axis=1)
        if left_out:
            weights = ratios(family.joint_log_probability(tile, eta, starts))
            weights = weights.repeat(np.diff(starts, append=len(tile)), axis=0)
            both[0, rows] = np.vecdot(chances, weights)

    each_tile(few_draws(fit), block, fill, lambda _: None)
    first, place = distinct(np.column_stack([predictors(block), block.sets]))
    predicted, fitted = both[:, None, first[place]].clip(0, 1)
    units = Units.of(data, block.weights, np.flatnonzero(used)[source]).in_clusters(block.sets)
    shares = np.ones(len(block)) if left_out else None
    order = _common(predicted, block.cases, np.unique(fitted[0].round(12), return_inverse=True)[1])
    return Forecasts(block, units, predicted, fitted, order, shares, note)
