"""Whether predicted probabilities can be taken at their word, and how well they rank."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_count, check_fit, tail_of
from bayeslogit.analysis.checks import discrimination, recalibration
from bayeslogit.analysis.checks.forecasts import Forecasts, few_draws, forecasts
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.display import Layout, Shown, amount
from bayeslogit.analysis.imputations import rubin
from bayeslogit.analysis.result import Result
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block

MEASURES = {"slope": "Slope", "intercept": "Intercept", "observed_expected": "Observed / expected"}


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Shown):
    """The result of `calibration`.

    An outcome with several levels has each level set against the rest. Every table then has the
    level as its first index, each measure has a row a level, and the AUCs are Series.

    Attributes
    ----------
    curve
        By group of similar predictions: their mean (`predicted`), the event rate (`observed`), its
        Wilson interval (`lower`, `upper`) and the number of `cases`.
    smooth
        The same columns but `cases`, along a restricted cubic spline with its pointwise band.
    slope, intercept, observed_expected
        Each an `estimate` with `lower` and `upper`: ideally 1, 0 and 1. NaN where there is none.
    brier, brier_baseline
        The mean squared error of the predictions, and of the overall event rate used for everyone.
        With several levels it is summed over them.
    auc, auc_interval
        The chance that an event is ranked above a non-event, and its interval's two ends. NaN if
        either kind is absent.
    auc_in_sample
        For the fitted rows, the AUC of the fit's own predictions, which flatters it.
    kind, auc_kind
        "leave-one-out" and "leave-pair-out" for the fitted rows, or both "leave-one-set-out" in
        matched sets; both "held-out" for new rows.
    by_level
        With several levels, each one's own `Calibration`.
    note
        Says so if a subsample was used, or if new groups were taken as clusters.
    """

    curve: pd.DataFrame
    smooth: pd.DataFrame
    slope: pd.Series | pd.DataFrame
    intercept: pd.Series | pd.DataFrame
    observed_expected: pd.Series | pd.DataFrame
    brier: float
    brier_baseline: float
    auc: float | pd.Series
    auc_interval: tuple[float, float] | pd.DataFrame
    auc_in_sample: float | pd.Series | None
    kind: str
    auc_kind: str
    note: str | None
    by_level: dict[object, "Calibration"] | None = None

    def _layout(self) -> Layout:
        baseline = f"{self.brier_baseline:.4g} for the event rate alone"
        facts = [("Brier score", f"{self.brier:.4g} ({self.kind}), against {baseline}")]
        if self.by_level:
            table = pd.DataFrame({level: c._measures() for level, c in self.by_level.items()}).T
        else:
            facts += [fact for fact in self._measures().items() if fact[1]]
            table = self.curve.map("{:#.3g}".format).assign(cases=self.curve["cases"].map(amount))
        notes = (self.note,) if self.note else ()
        return Layout(f"Calibration of {self.kind} predictions", facts, table, notes)

    def _measures(self) -> dict[str, str]:
        auc = {f"AUC ({self.auc_kind})": _written(3, self.auc, *self.auc_interval)}
        return auc | {label: _written(2, *getattr(self, name)) for name, label in MEASURES.items()}


@progress("Checking calibration")
def calibration(
    fit: Result,
    new: object = None,
    *,
    bins: int = 10,
    prob: float = 0.95,
    rows: int | None = None,
    groups: str = "own",
    trials: object = None,
    weights: object = None,
    cluster: object = None,
    offset: object = None,
    strata: object = None,
) -> Calibration:
    """Set predicted probabilities against what happened.

    Every trial is one case, so counts, frequency weights and repeated rows give the same result.
    Under other weights, or with clusters, the band is for each group's effective number of cases.

    Parameters
    ----------
    fit
        The fit to check.
    new
        Held-out rows with their outcomes. Without them, each fitted case is predicted from all the
        others. For the AUC, each pair of an event and a non-event is left out together.
    bins
        The most groups in the reliability curve, of about equal size.
    prob
        The coverage of the intervals and bands.
    rows
        Use a subsample of this many rows. By default all are used, or 100,000 if they are on Dask.
    groups
        For new rows of a fit with group terms, as in `Fit.predict`.
    trials, weights, cluster, offset, strata
        For new rows that lack the fitted rows' own columns: a column's name, values, or one number.
        Whatever the fit was given is needed again. The weights are of the same kind as the fit's.

    Returns
    -------
    Calibration
        With `curve`, `smooth`, `slope`, `intercept`, `observed_expected`, `brier` and `auc`.
    """
    check_fit(fit, "calibration")
    bins, tail = check_count(bins, "bins"), tail_of(prob)
    beside = {"trials": trials, "weights": weights, "cluster": cluster, "offset": offset}

    def by_level(own: Result) -> list[Calibration]:
        found = forecasts(own, new, rows, groups, beside | {"strata": strata})
        return [_of_level(own, found, level, bins, tail) for level in range(len(found.predicted))]

    by_copy = map(by_level, fit.copies if new is None else [fit])
    each = [_pooled(same, tail) for same in zip(*by_copy, strict=True)]
    return _joined(dict(zip(fit.outcome.levels, each, strict=True))) if each[1:] else each[0]


def equal_groups(values: Array, cases: Array, bins: int) -> Array:
    """Number groups of about equally many cases from 0, by rising value. Ties stay together."""
    _, place = np.unique(values, return_inverse=True)
    sizes = np.bincount(place, cases)
    if len(sizes) <= bins:
        return place
    groups = ((np.cumsum(sizes) - sizes / 2) * bins / sizes.sum()).astype(int)
    return np.unique(groups, return_inverse=True)[1][place]


def _of_level(fit: Result, found: Forecasts, level: int, bins: int, tail: float) -> Calibration:
    block, units = replace(found.block, successes=found.outcomes[level]), found.units
    predicted, fitted, order = found.predicted[level], found.fitted[level], found.order[level]
    cases, outcomes, in_sets = block.cases, block.successes, block.sets is not None
    rate = block.events.sum() / cases.sum()
    if block.sets is not None:
        rate = np.bincount(block.sets, block.events)[block.sets]
        rate /= np.bincount(block.sets, cases)[block.sets]

    (auc, influence), auc_kind = discrimination.concordance(block, fitted), found.kind
    in_sample = None if found.shares is None else auc
    if found.shares is not None and in_sets:
        auc, influence = discrimination.concordance(block, predicted)
    elif found.shares is not None:
        auc = float(np.clip(auc - discrimination.optimism(few_draws(fit), found, level), 0, 1))
        auc_kind = "leave-pair-out"

    slope = intercept = ratio = recalibration.undefined()
    smooth, eta = recalibration.no_curve(), recalibration.log_odds(predicted)
    if outcomes.min() < outcomes.max():
        if not in_sets:  # whose numbers of cases are given
            intercept = recalibration.intercept(block, units, eta, tail)
            ratio = recalibration.observed_expected(block, units, predicted, tail)
        if fitted.min() < fitted.max():
            if found.shares is not None and not in_sets:
                # Leaving out an event lowers every prediction a little, which is no want of slope.
                eta = eta + found.shares * (outcomes - fitted) / (cases @ (fitted * (1 - fitted)))
            slope = recalibration.slope(block, units, eta, tail)
            smooth = recalibration.smooth(block, units, recalibration.log_odds(order), tail)
    if found.blur is not None:
        order = recalibration.log_odds(order) + found.blur[level]
    return Calibration(
        curve=_reliability(block, units, predicted, equal_groups(order, cases, bins), tail),
        smooth=smooth,
        slope=slope,
        intercept=intercept,
        observed_expected=ratio,
        brier=float(cases @ (outcomes - predicted) ** 2 / cases.sum()),
        brier_baseline=float(cases @ (outcomes - rate) ** 2 / cases.sum()),
        auc=auc,
        auc_interval=discrimination.interval(auc, influence, units, tail),
        auc_in_sample=in_sample,
        kind=found.kind,
        auc_kind=auc_kind,
        note=found.note,
    )


def _pooled(copies: Sequence[Calibration], tail: float) -> Calibration:
    """Join the imputed copies' results by Rubin's rules."""
    if len(copies) == 1:
        return copies[0]

    def each(name: str) -> list[Any]:
        return [getattr(copy, name) for copy in copies]

    def measure(rows: Iterable[Iterable[float]]) -> pd.Series:
        tables = [pd.DataFrame([list(row)], columns=recalibration.MEASURE) for row in rows]
        return rubin(tables, "estimate", tail).iloc[0].rename(None)

    curve, smooth = (rubin(each(n), "observed", tail, "predicted") for n in ("curve", "smooth"))
    for table in (curve, smooth):
        table[["lower", "upper"]] = table[["lower", "upper"]].clip(0, 1)
    auc, lower, upper = measure((copy.auc, *copy.auc_interval) for copy in copies).clip(0, 1)
    means = {n: float(np.mean(each(n))) for n in ("brier", "brier_baseline", "auc_in_sample")}
    others: dict[str, Any] = means | {name: measure(each(name)) for name in MEASURES}
    return replace(
        copies[0], curve=curve, smooth=smooth, auc=auc, auc_interval=(lower, upper), **others
    )


def _joined(by_level: dict[object, Calibration]) -> Calibration:
    levels, first = pd.Index(list(by_level), name="level"), next(iter(by_level.values()))

    def each(name: str) -> list[object]:
        return [getattr(result, name) for result in by_level.values()]

    return replace(
        first,
        curve=pd.concat(each("curve"), keys=levels),
        smooth=pd.concat(each("smooth"), keys=levels),
        brier=sum(result.brier for result in by_level.values()),
        brier_baseline=sum(result.brier_baseline for result in by_level.values()),
        auc=pd.Series(each("auc"), levels),
        auc_interval=pd.DataFrame(each("auc_interval"), levels, ["lower", "upper"]),
        auc_in_sample=None
        if first.kind == "held-out"
        else pd.Series(each("auc_in_sample"), levels),
        by_level=by_level,
        **{name: pd.DataFrame(each(name), levels) for name in MEASURES},
    )


def _written(digits: int, *values: float) -> str:
    """An estimate with its interval, or as much of that as there is."""
    estimate, *ends = (f"{value:z.{digits}f}" for value in values)
    return "" if estimate == "nan" else estimate + f" ({' to '.join(ends)})" * ("nan" not in ends)


def _reliability(
    block: Block, units: Units, predicted: Array, groups: Array, tail: float
) -> pd.DataFrame:
    cases = np.bincount(groups, block.cases)
    observed = np.bincount(groups, block.events) / cases
    pull = units.critical(tail) ** 2 / cases
    if not units.plain:
        members = (groups == group for group in range(len(cases)))
        pull = np.array([_pull(units[m], block.successes[m], tail) for m in members])
    centre = (observed + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4) / (1 + pull)
    table = {
        "predicted": np.bincount(groups, block.cases * predicted) / cases,
        "observed": observed,
        "lower": np.where(observed > 0, centre - reach, 0),
        "upper": np.where(observed < 1, centre + reach, 1),
        "cases": cases,
    }
    return pd.DataFrame(table, index=pd.RangeIndex(1, len(cases) + 1, name="group"))


def _pull(units: Units, outcomes: Array, tail: float) -> float:
    """Wilson's z^2 / n, with a t for z and the effective number of cases for n."""
    total = units.weights.sum()
    rate = units.weights @ outcomes / total
    if rate * (1 - rate) > 1e-12 and units.count > 1:
        variance = max(units.variance(outcomes), units.unclustered_variance(outcomes))
        size = total**2 * rate * (1 - rate) / max(variance, 1e-300)
        size = min(size, max(total, len(outcomes)))
    else:  # the outcomes show no spread, so each unit counts as one case
        size = total**2 / np.sum(np.bincount(units.cluster, units.weights) ** 2)
    return float(units.critical(tail) ** 2 / size)
