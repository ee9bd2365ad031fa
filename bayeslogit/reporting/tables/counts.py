"""The cases and their outcomes at each level of the predictors, in one pass over the rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design
from bayeslogit.data.formula import shapes
from bayeslogit.data.outcome import Outcome
from bayeslogit.fit import Fit
from bayeslogit.reporting.numbers import count
from bayeslogit.reporting.tables.contrasts import Predictor


def count_levels(fit: Fit, predictors: Sequence[Predictor]) -> dict[tuple[str, Any], Array]:
    """By predictor and level: the cases with each outcome, and then their weights."""
    discrete = [predictor for predictor in predictors if predictor.discrete]
    of_part = partial(_count, fit.design, fit.outcome, discrete)
    parts = [part for copy in fit.copies for part in copy.require_data().frames.collect(of_part)]
    keys = [(predictor.name, value) for predictor in discrete for value in predictor.values]
    return dict(zip(keys, np.sum(parts, axis=0) / len(fit.copies), strict=True))


def heading(outcome: Outcome) -> str:
    """What `cell` shows."""
    if outcome.strata:
        return "Cases/controls"
    if outcome.kind == "ordinal":
        return "Cases"
    return f"Events/cases ({'weighted ' * _is_weighted(outcome)}%)"


def cell(outcome: Outcome, counts: Array, event: int) -> str:
    """The counts at one level. `event` is the position of the outcome that counts as the event."""
    cases, weights = counts
    if outcome.strata:
        return f"{count(cases[1])}/{count(cases[0])}"
    if outcome.kind == "ordinal":
        return count(cases.sum())
    share = f" ({100 * weights[event] / weights.sum():.1f})" if weights.sum() else ""
    return f"{count(cases[event])}/{count(cases.sum())}{share}"


def _is_weighted(outcome: Outcome) -> bool:
    return outcome.weights is not None and outcome.weighting != "frequency"


def _count(
    design: Design, outcome: Outcome, predictors: Sequence[Predictor], frame: pd.DataFrame
) -> Array:
    ones = np.ones(len(frame))
    found, trials, weights = (
        frame[name].to_numpy(float) if name else ones
        for name in (outcome.name, outcome.trials, outcome.weights)
    )
    if outcome.levels:
        cases = [found == level for level in range(len(outcome.levels))]
    else:
        cases = [trials - found, found]
    scales = (ones if _is_weighted(outcome) else weights, weights)  # only frequencies are cases
    totals = [np.zeros((0, 2, len(cases)))]
    for predictor in predictors:
        part, size = predictor.expression, len(predictor.values)
        levels = shapes.levels_of(design, part, frame) if part else frame[predictor.name]
        codes, present = pd.factorize(levels)
        place = {value: i for i, value in enumerate(predictor.values)}
        codes = np.array([place.get(level, size) for level in present], int)[codes]
        sums = [[np.bincount(codes, each * by, size)[:size] for each in cases] for by in scales]
        totals.append(np.array(sums).transpose(2, 0, 1))
    return np.concatenate(totals)
